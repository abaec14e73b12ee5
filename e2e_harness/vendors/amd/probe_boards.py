"""Describe AMD's boards, from KFD's nodes and PCI's devices, matched by address, or either."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from e2e_harness.machine.description import tables
from e2e_harness.machine.description.boards import NODES_PER_BOARD
from e2e_harness.machine.description.vendor_rules import LARGEST_MINOR
from e2e_harness.machine.gpu import GpuModel, GpuState
from e2e_harness.probe import pci
from e2e_harness.probe.pci import Card
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import Data, accepted_by, find_model, hex_id, known, model_of, within
from e2e_harness.vendors.amd.probe_topology import KfdNode, kfd_nodes, memory_of, shared_caches
from e2e_harness.vendors.amd.topology import TUNABLE_PROPERTIES

_MODES = {1: "spx", 2: "dpx", 3: "tpx", 4: "qpx"}  # and cpx, which makes one for each die
_LARGEST_SIZE = 2**50


@dataclass
class _AmdBoard:
    card: Card | None = None
    nodes: list[KfdNode] = field(default_factory=list)  # the readable ones

    @property
    def node(self) -> KfdNode:
        return self.nodes[0] if self.nodes else KfdNode(0, {})

    @property
    def render(self) -> int:
        return (self.card.numbers.get("renderD") if self.card else 0) or self.node.render


def amd_boards(tree: FileTree, cards: list[Card], *, container: bool) -> list[Data]:
    """An entry of `gpus` for each board, in KFD's order."""
    nodes = kfd_nodes(tree)
    reader = _BoardReader(tree, [node for node in nodes if not node.properties], container)
    boards = _join([node for node in nodes if node.is_gpu], cards)
    return [reader.entry(board, boards) for board in boards]


def _join(nodes: list[KfdNode], cards: list[Card]) -> list[_AmdBoard]:
    boards: list[_AmdBoard] = []
    for node in nodes:
        peers = (b for b in boards if b.node.pci == node.pci and node.can_be_split)
        if board := next(peers, None):
            board.nodes.append(node)
        else:
            boards.append(_AmdBoard(nodes=[node]))
    for card in cards:
        free = [board for board in boards if board.nodes and board.card is None]
        same = [board for board in free if board.node.pci == card.address]
        same += [board for board in free if board.node.render == card.numbers.get("renderD")]
        same += [b for b in free if not card.address and b.node["device_id"] == card.device_id]
        if same:
            same[0].card = card
        else:
            boards.append(_AmdBoard(card))
    # The driver numbers render nodes and KFD nodes alike as it meets the boards.
    return sorted(boards, key=lambda board: board.render or LARGEST_MINOR)


class _BoardReader:
    def __init__(self, tree: FileTree, unreadable: list[KfdNode], container: bool) -> None:
        self._tree = tree
        self._unreadable = {node.number: node for node in unreadable}
        self._container = container
        nodes = pci.drm_numbers(tree).values()
        self._cards = {each.get("renderD"): each.get("card") for each in nodes}

    def entry(self, board: _AmdBoard, boards: list[_AmdBoard]) -> Data:
        said = self._model(board, boards)
        model = model_of(said)
        mode, parts = self._partition(board, model)
        nodes = self._nodes(board, parts)
        renders = self._renders(board, nodes, parts)
        cards = [self._cards.get(render) for render in renders] if len(renders) > 1 else []
        entry = {
            "model": said,
            "pci": self._address(board),
            "numa_node": self._numa_node(board),
            "partition": mode,
            "memory_partition": self._memory_partition(board, parts) if mode else None,
            "exposed": len(nodes) if 0 < len(nodes) < parts else None,
            "spare_nodes": len(renders) > max(len(nodes), 1) if mode and self._cards else None,
            "card": _all_or_none(cards) or (board.card and board.card.numbers.get("card")),
            "render": _all_or_none([pci.render_minor(n) for n in renders]),
            "kfd_node": [node.number for node in nodes],
            "gpu_id": _all_or_none([self._gpu_id(node) for node in nodes]),
            "granted": _all_or_none([*map(self._granted, nodes, renders)]),
            "unique_id": hex_id(self._unique_id(board), 16),
        }
        return known(entry | self._memory(board, model, parts) | self._from_sysfs(board))

    def _file(self, board: _AmdBoard, name: str) -> str:
        return self._tree.text(f"{board.card.path}/{name}") if board.card else ""

    def _size(self, board: _AmdBoard, name: str) -> int | None:
        return within(parse_number(self._file(board, f"mem_info_{name}")), 1, _LARGEST_SIZE)

    def _address(self, board: _AmdBoard) -> str | None:
        address = board.card and board.card.address
        return str(address or board.node.pci) if address or board.nodes else None

    def _model(self, board: _AmdBoard, boards: list[_AmdBoard]) -> str | Data:
        node, name = board.node, self._file(board, "product_name")
        device_id = board.card.device_id if board.card else node["device_id"] & 0xFFFF
        vram = self._size(board, "vram_total") or 0
        row = find_model("amd", device_id, name, simds=node["simd_count"], vram=vram)
        if row and not self._is_another_cut(board, row):
            return row.name
        parts = max(len(b.nodes) for b in boards if b.node["device_id"] == node["device_id"]) or 1
        banks = (memory_of(self._tree, node) or 0) * parts
        facts: Data = {
            "vendor": "amd",
            "device_id": hex_id(device_id),
            "product": name,
            "vram": vram or (0 if node.looks_integrated else within(banks, 1, _LARGEST_SIZE) or 0),
            "vbios": self._file(board, "vbios_version"),
            "integrated": node.looks_integrated or self._has_apu_sensor(board) or None,
        }
        facts |= dict(_kfd_facts(node, parts)) if board.nodes else {}
        facts |= {f"l{level}_cache": size for level, size in shared_caches(self._tree, node)}
        facts |= pci.card_facts(self._tree, board.card) if board.card else {}
        return accepted_by(tables.MODEL_FIELDS, facts)

    def _is_another_cut(self, board: _AmdBoard, row: GpuModel) -> bool:
        """An RX 9070 has the XT's id, but a revision of its own and fewer compute units."""
        revision = parse_number(self._file(board, "revision"))
        same_size = board.node["simd_count"] in (0, row.compute_units * row.simd_per_cu)
        return row.dies == 1 and not same_size and revision not in (None, row.revision)

    def _has_apu_sensor(self, board: _AmdBoard) -> bool:
        """Only an APU has a north bridge whose voltage can be read."""
        labels = self._tree.glob(f"{board.card.path}/hwmon/*/in1_label") if board.card else ()
        return any(self._tree.text(label) == "vddnb" for label in labels)

    def _partition(self, board: _AmdBoard, model: GpuModel) -> tuple[str | None, int]:
        if model.dies == 1:
            return None, 1
        modes = {mode: n for n, mode in _MODES.items() if model.dies % n == 0}
        modes = {"cpx": model.dies} | modes
        said = self._file(board, "current_compute_partition").lower()
        by_dies = model.dies // (board.node["num_xcc"] or model.dies)
        fitting = [mode for mode, n in modes.items() if n == max(by_dies, len(board.nodes))]
        mode = said if modes.get(said, 0) >= max(len(board.nodes), 1) else [*fitting, "cpx"][0]
        return mode, modes[mode]

    def _memory_partition(self, board: _AmdBoard, parts: int) -> str | None:
        said = self._file(board, "current_memory_partition").lower()
        return said if said in [f"nps{n}" for n in (1, 2, 4, 8) if parts % n == 0] else None

    def _nodes(self, board: _AmdBoard, parts: int) -> list[KfdNode]:
        """A board's nodes are numbered in a row, which places those that cannot be read."""
        readable = {node.number: node for node in board.nodes[:parts]}
        first = board.node.number - (board.node["location_id"] & 7 if parts > 1 else 0)
        first = first if readable else min(self._unreadable, default=0)
        hidden = (self._unreadable.pop(n, None) for n in range(first, first + parts))
        return sorted([*readable.values(), *filter(None, hidden)], key=lambda node: node.number)

    def _renders(self, board: _AmdBoard, nodes: list[KfdNode], parts: int) -> list[int]:
        """The partitions' render nodes, then those that the driver keeps for other modes."""
        first = board.render
        if board.nodes and not (board.card and "renderD" in board.card.numbers):
            first -= nodes.index(board.node)
        renders = [node.render or first + place for place, node in enumerate(nodes)] or [first]
        block = list(range(first, first + NODES_PER_BOARD))
        spares = (f"/sys/class/drm/renderD{n}/device" for n in block[1:])
        has_block = all("amdgpu_xcp" in (self._tree.resolve(path) or "") for path in spares)
        return block if has_block and len(nodes) == parts and renders == block[:parts] else renders

    def _gpu_id(self, node: KfdNode) -> int | None:
        return within(self._tree.number(f"{node.path}/gpu_id"), 1, 2**32 - 1)

    def _granted(self, node: KfdNode, render: int) -> bool:
        if self._container and not self._tree.exists(f"/dev/dri/renderD{render}"):
            return False
        return not isinstance(self._tree.error(f"{node.path}/properties"), PermissionError)

    def _numa_node(self, board: _AmdBoard) -> int | None:
        """Without sysfs, the CPU node to which the GPU has its first link."""
        said = parse_number(self._file(board, "numa_node"))
        link = self._tree.pairs(f"{board.node.path}/io_links/0/properties") if board.nodes else {}
        return parse_number(link.get("node_to", "")) if said is None else said

    def _unique_id(self, board: _AmdBoard) -> int | None:
        in_sysfs = parse_number(self._file(board, "unique_id"), 16)
        return within(board.node.properties.get("unique_id", in_sysfs), 0, 2**64 - 1)

    def _memory(self, board: _AmdBoard, model: GpuModel, parts: int) -> Data:
        """An APU's bank is the system memory that it may map, not its carve-out."""
        banks = [memory_of(self._tree, node) or 0 for node in board.nodes]
        total = within(sum(banks), 1, _LARGEST_SIZE) if all(banks) and len(banks) == parts else None
        return {
            "vram": self._size(board, "vram_total") or (None if model.is_igpu else total),
            "gtt": self._size(board, "gtt_total") or (total if model.is_igpu else None),
        }

    def _from_sysfs(self, board: _AmdBoard) -> Data:
        if not board.card:
            return {}
        state = pci.card_state(self._tree, board.card)
        return {
            "hwmon": pci.hwmon_number(self._tree, board.card),
            "state": None if state is GpuState.OK else str(state),
        }


def _kfd_facts(node: KfdNode, parts: int) -> Iterator[tuple[str, object]]:
    """A whole board's figures, from those of one of its `parts`."""
    arrays = node["simd_arrays_per_engine"] or 1
    yield "gfx", node.gfx
    yield "compute_units", node["simd_count"] // (node["simd_per_cu"] or 4) * parts
    yield "shader_engines", node["array_count"] // arrays * parts
    yield "shader_arrays", arrays
    yield "dies", (node["num_xcc"] or 1) * parts
    yield "xgmi", bool(node["hive_id"])
    yield "clock", node["max_engine_clk_fcompute"]
    yield "kfd", {key: node[key] for key in TUNABLE_PROPERTIES if key in node.properties}


def _all_or_none(values: list[int | None] | list[bool]) -> object:
    return None if None in values else values
