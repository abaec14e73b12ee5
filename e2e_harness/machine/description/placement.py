"""Place boards and displays in a machine: give each the addresses and numbers that it lacks.

Devices are numbered as a kernel would: displays first, then the GPUs in the order given.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from e2e_harness.inputs.forms import BOOLEAN, Key, Keys, either, list_of, record
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, tables
from e2e_harness.machine.description.faults import read_gpu_state
from e2e_harness.machine.description.numa import read_cpu_node
from e2e_harness.machine.description.vendor_rules import (
    FIRST_RENDER,
    Board,
    NumberPool,
    Pool,
    digest,
    read_minor,
    read_render,
    vendor_rules,
)
from e2e_harness.machine.gpu import MIB, Gpu, GpuState, PciAddress
from e2e_harness.machine.model import Cpu, Display
from e2e_harness.machine.passthrough import is_for_guests
from e2e_harness.machine.pci import VENDOR_NAMES
from e2e_harness.machine.vendor import vendors

_SERVER_BUSES = (0x11, 0x2F, 0x46, 0x5D, 0x8B, 0xAA, 0xC2, 0xDA)
_PARTITION_GRAIN = 64 * MIB
MOST_DISPLAYS = 64


@fields.file_name.reader
def _driver(node: Node) -> str | None:
    return None if node.text().lower() == "false" else fields.file_name(node)


_DISPLAY_FACTS: Keys = {
    "name": Key(fields.line, "A short name for it."),
    "vendor_id": Key(fields.pci_id, "Its PCI vendor id, in hexadecimal."),
    "device_id": Key(fields.pci_id, "Its PCI device id, in hexadecimal."),
    "vendor_name": Key(fields.line, "Its vendor's name in lspci."),
    "driver": Key(_driver, "The kernel driver that holds it, or false for none."),
    "iommu_group": Key(read_minor, "The number of its IOMMU group."),
    **{key: tables.MODEL_FIELDS[key] for key in ("pci_name", "pci_class", "revision", "audio_id")},
}
_DISPLAY_NUMBERS: Keys = {
    "pci": Key(fields.pci_address, "Its PCI address."),
    "card": Key(either(read_minor, BOOLEAN), "N of /dev/dri/cardN, or false for no such node."),
    "render": Key(either(read_render, BOOLEAN), "N of /dev/dri/renderDN, or false for none."),
}
_display_name = tables.row_name(tables.display_rows, "display")
_DISPLAY_KEYS: Keys = {
    "model": Key(_display_name, "A known display or GPU to start from."),
    **_DISPLAY_NUMBERS,
    **_DISPLAY_FACTS,
}
DISPLAYS = list_of(either(_display_name, record(_DISPLAY_KEYS)))


class UnplacedDisplay(NamedTuple):
    facts: dict[str, Any]  # the fields of a Display, but for its numbers
    said: dict[str, list[Node]]  # the numbers that the description states
    nodes: tuple[str, ...]  # which of `card` and `render` it has


def read_displays(node: Node | None) -> list[UnplacedDisplay]:
    if node and len(node.items()) > MOST_DISPLAYS:
        raise node.error(f"this is over the limit of {MOST_DISPLAYS} displays", "Describe fewer.")
    return [_read_display(item) for item in (node.items() if node else [])]


def _read_display(item: Node) -> UnplacedDisplay:
    """Read a model's name, a map with a `model`, or a map that gives its own ids."""
    if item.is_map:
        own = item.mapping(_DISPLAY_KEYS)
        item = Node({"extends" if key == "model" else key: own[key] for key in own}, item.where)
    said = fields.given(tables.resolve_row(item, tables.display_rows(), "display"))
    facts = {key: read(said[key]) for key, read in _DISPLAY_FACTS.items() if key in said}
    if not {"vendor_id", "device_id"} <= facts.keys():
        raise item.error("this display has no model", "Give a model, or vendor_id and device_id.")
    vendor_id, device_id = facts["vendor_id"], facts["device_id"]
    defaults = {
        "name": f"{vendor_id:04x}-{device_id:04x}",
        "vendor_name": VENDOR_NAMES.get(vendor_id, f"Vendor {vendor_id:04x}"),
        "pci_name": f"Device {device_id:04x}",
        "pci_class": 0x0300,
        "revision": 0,
        "driver": "simple-framebuffer",
    }
    if "driver" not in said and facts.get("name") in tables.table("gpus"):
        remedy = 'List it under "gpus", or name the driver that holds it, such as vfio-pci.'
        raise item.error(f"{facts['name']} is a GPU", remedy)
    if is_for_guests(facts.get("driver")):  # whatever numbers an earlier `show` gave it
        said = {key: said[key] for key in said if key not in ("card", "render")}
    is_driven = facts.get("driver", "") is not None and not is_for_guests(facts.get("driver"))
    has_card = _has_node(said, "card", usually=is_driven)
    nodes = ("card",) * has_card + ("render",) * _has_node(said, "render", usually=has_card)
    numbers = {key: [said[key]] for key in _DISPLAY_NUMBERS if key in said}
    return UnplacedDisplay(defaults | facts, numbers, nodes)


def _has_node(said: dict[str, Node], key: str, *, usually: bool) -> bool:
    """Read `card` or `render`, which is a number or a switch. A switch is taken out of `said`."""
    if key not in said:
        return usually
    return said[key].text().strip()[:1].isdigit() or said.pop(key).boolean()


class Placement:
    """Hands out one machine's PCI addresses and device numbers."""

    def __init__(self, cpu: Cpu, memory: int) -> None:
        self._cpu = cpu
        self._memory = memory
        self._pci = Pool("PCI address", fields.pci_address)
        self._pools = {
            "card": NumberPool("card number", read_minor),
            "render": NumberPool("render number", read_render, FIRST_RENDER),
        }
        for rules in vendor_rules().values():
            self._pools |= rules.pools(cpu)

    def place(
        self, boards: list[Board], displays: list[UnplacedDisplay]
    ) -> tuple[tuple[Gpu, ...], tuple[Display, ...]]:
        pools: dict[str, Pool[Any]] = {"pci": self._pci, **self._pools}
        for said in (*(display.said for display in displays), *(board.said for board in boards)):
            for key in filter(pools.__contains__, said):
                for node in said[key]:
                    pools[key].claim(node)
        shown = tuple(map(self._display, displays))
        placed = [(board, self._gpus(board, n, len(boards))) for n, board in enumerate(boards)]
        # Each vendor sorts its own boards, within the places where they were listed.
        queues = {
            vendor: iter(rules.in_order([p for p in placed if p[0].model.vendor == vendor]))
            for vendor, rules in vendor_rules().items()
        }
        gpus = [gpu for board in boards for gpu in next(queues[board.model.vendor])[1]]
        firsts = _firsts_on_boards(gpus)
        numbered = (
            replace(gpu, index=index, first_on_board=firsts.get(gpu.pci))
            for index, gpu in enumerate(gpus)
        )
        return tuple(numbered), shown

    def _address(
        self, stated: list[Node] | None, buses: Iterator[int], usual: Sequence[PciAddress] = ()
    ) -> PciAddress:
        if stated:
            return fields.pci_address(stated[0])
        return self._pci.take(itertools.chain(usual, (PciAddress(*divmod(n, 256)) for n in buses)))

    def _display(self, display: UnplacedDisplay) -> Display:
        said = display.said
        numbers = {key: self._pools[key].run(said.get(key))[0] for key in display.nodes}
        return Display(
            **display.facts,
            pci=self._address(said.get("pci"), itertools.count(2)),
            card=numbers.get("card"),
            render=numbers.get("render"),
        )

    def _drm_numbers(self, key: str, board: Board) -> list[int]:
        numbers = self._pools[key].run(board.said.get(key), board.nodes)
        if board.said.get(key) and not board.entry.mapping()[key].is_list:
            self._pools[key].next = numbers[-1]
        return numbers

    def _gpus(self, board: Board, position: int, boards: int) -> list[Gpu]:
        """A board's devices: one for each partition that it exposes."""
        model, nodes = board.model, self._cpu.node_ids
        usual = vendor_rules()[model.vendor].usual_addresses(model)
        pci = self._address(board.said.get("pci"), _buses(position, boards), usual)
        if model.platform_device:
            pci = _off_the_bus(board, boards)
        numa_node = nodes[position * len(nodes) // boards]
        if stated := board.get("numa_node"):
            numa_node = read_cpu_node(stated, self._cpu)
        has_affinity = not stated or stated.integer(-1) != -1 or len(self._cpu.nodes) == 1
        serial = digest(f"{model.name} {pci}") >> 64 | 1
        board_vram = fields.optional(board.get("vram"), fields.size, model.vram)
        cards, renders = (self._drm_numbers(key, board) for key in ("card", "render"))
        spares = tuple(zip(cards, renders, strict=True))[board.exposed :]
        gpus = []
        for part in range(board.exposed):
            gpu = Gpu(
                index=0,
                model=model,
                module=vendors()[model.vendor].module,
                pci=pci,
                numa_node=numa_node,
                has_numa_affinity=has_affinity,
                card=cards[part],
                render=renders[part],
                spare_nodes=() if part else spares,
                unique_id=serial,
                uuid=f"GPU-{serial:016x}",
                board_vram=board_vram,
                vram=_share_of(board_vram, part, board.parts),
                vram_used=0,
                compute_units=model.compute_units // board.parts,
                partition=board.partition,
                memory_partition=board.memory_partition,
                partition_id=part,
                partition_count=board.parts,
                granted=fields.optional(board.get("granted", part), Node.boolean, True),
                state=fields.optional(board.get("state"), read_gpu_state, GpuState.OK),
            )
            gpus.append(replace(gpu, vram_used=_vram_used(board.get("vram_used", part), gpu)))
        return vendor_rules()[model.vendor].number(board, gpus, self._pools, self._memory)


def _off_the_bus(board: Board, boards: int) -> PciAddress:
    name = board.model.name
    if stated := board.get("pci"):
        raise stated.key_error(f"{name} is not on the PCI bus", "Remove its address.")
    if boards > 1:
        raise board.entry.error(f"{name} cannot have other GPUs beside it", "Describe it alone.")
    return PciAddress(0, 0)


def _firsts_on_boards(gpus: list[Gpu]) -> dict[PciAddress, PciAddress]:
    """Map each later device of a board to its first one. Neighbours on the bus share a board."""
    firsts: dict[PciAddress, PciAddress] = {}
    kinds = {gpu.pci: (gpu.model.device_id, gpu.model.devices_per_board) for gpu in gpus}
    for device_id, size in set(kinds.values()):
        addresses = sorted(pci for pci in kinds if kinds[pci] == (device_id, size))
        firsts |= {pci: addresses[n - n % size] for n, pci in enumerate(addresses) if n % size}
    return firsts


def usual_vram_used(gpu: Gpu) -> int:
    """The memory in use where a description gives no figure: none, unless the GPU is busy."""
    free = max(gpu.vram - gpu.model.vram_reserved, 0)
    return free * 98 // 100 // MIB * MIB if gpu.state is GpuState.BUSY else 0


def _vram_used(node: Node | None, gpu: Gpu) -> int:
    used = fields.optional(node, fields.size, usual_vram_used(gpu))
    if node and gpu.vram and used > gpu.vram:
        raise node.error(f"this GPU has only {gpu.vram // MIB} MiB", "Use no more than it has.")
    return used


def _share_of(vram: int, part: int, parts: int) -> int:
    """A partition's memory. All get an equal share, but the firmware takes some of the last."""
    share = -(-vram // parts // _PARTITION_GRAIN) * _PARTITION_GRAIN
    if share * (parts - 1) >= vram:
        share = vram // parts
    return share if part < parts - 1 else vram - share * (parts - 1)


def _buses(position: int, boards: int) -> Iterator[int]:
    """Rising bus numbers, which run on into further domains."""
    few = boards <= len(_SERVER_BUSES)
    start = _SERVER_BUSES[position] if few else 0x10 + position * max(240 // boards, 4)
    return itertools.count(start)
