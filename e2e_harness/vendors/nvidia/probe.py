"""Find NVIDIA's GPUs on a live machine, from any of PCI, the driver's files and nvidia-smi."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

from e2e_harness.machine.description import tables
from e2e_harness.machine.gpu import GpuState, PciAddress
from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.gpus import Runner, RunnerGpu, Slot, check_found, mask_entries
from e2e_harness.probe.pci import Card, card_facts, card_state, parse_address, render_minor
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import (
    Data,
    accepted,
    accepted_by,
    find_model,
    hex_id,
    known,
    model_of,
    within,
)
from e2e_harness.probe.vendor import Call, VendorProbe
from e2e_harness.vendors.nvidia import CUDA, VENDOR, probe_smi
from e2e_harness.vendors.nvidia.description import JETSON_FIELDS
from e2e_harness.vendors.nvidia.mig import NO_INSTANCES, read_mig
from e2e_harness.vendors.nvidia.probe_smi import NvidiaGpu, nvidia_gpus
from e2e_harness.vendors.nvidia.probe_tegra import jetson, tegra_model

DRIVER = "/proc/driver/nvidia"
_VGPU = re.compile(r"GRID .*|.*-\d+[ABCQ]")  # a type of vGPU, such as NVIDIA A10-4Q
_UUID = re.compile(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class NvidiaProbe(VendorProbe):
    in_every_kernel = False
    driver_folder = DRIVER
    gpu_tool = "nvidia-smi"
    signs = (f"{DRIVER}/version",)
    memory_tools = MappingProxyType({"nvidia-smi": probe_smi.memory_rows})

    def boards(self, tree: FileTree, tools: Tools, cards: list[Card], host: Data) -> list[Data]:
        if model := tegra_model(tree):
            return [{"model": model}]
        return _boards(tree, cards, nvidia_gpus(tools)[0])

    def other_keys(self, tree: FileTree) -> Data:
        return {"jetson": jetson(tree)}

    def guessed_keys(self, tools: Tools, description: Data) -> list[str]:
        board = description.get("jetson")
        keys = [f"jetson.{key}" for key in JETSON_FIELDS if board and key not in board]
        in_mig_mode = {row.uuid for row in nvidia_gpus(tools)[0] if row.mig_enabled}
        for index, gpu in enumerate(description.get("gpus", ())):
            if gpu.get("uuid") in in_mig_mode and not _is_certain(gpu.get("mig")):
                keys.append(f"gpus.{index}.mig")
        return keys

    def driver_versions(self, tree: FileTree, tools: Tools) -> list[str]:
        in_banner = re.findall(r"  (\d[\d.]+)  ", tree.text(f"{DRIVER}/version"))
        return [*in_banner, *(row.driver for row in nvidia_gpus(tools)[0])]

    def extra_calls(self, stdout_of: Callable[[Call], str]) -> list[Call]:
        queries = probe_smi.QUERY, probe_smi.query_of_listed(stdout_of(("nvidia-smi", ("-L",))))
        return [("nvidia-smi", query) for query in queries if query]

    def runner_gpus(
        self, runner: Runner, tree: FileTree, tools: Tools, problems: list[str]
    ) -> Iterator[RunnerGpu]:
        rows, problem = nvidia_gpus(tools)
        problems.extend(filter(None, [problem]))
        for row in rows:
            pci = str(row.pci) if row.pci else None
            if is_empty := row.mig_enabled and not row.mig:
                problems.append(f"GPU {row.index} is in MIG mode, and has no MIG device")
            names = "nvidia", row.index, row.uuid, row.name
            gpu = RunnerGpu(*names, usable=not is_empty, mig=row.mig, pci=pci, memory=row.memory)
            yield gpu.of_model(find_model("nvidia", row.device_id, row.name))

    def slots(self, runner: Runner, masks: Mapping[str, str]) -> list[Slot]:
        """A GPU in MIG mode stands for all its slices, unless the mask names one of them."""
        gpus = runner.gpus_of(VENDOR.name)
        if CUDA not in masks:
            return _slots_of(gpus)
        slots: list[Slot] = []
        found = 0
        for entry in mask_entries(masks[CUDA]):
            named = _slots_of(VENDOR.visible(gpus, {CUDA: entry}))
            if entry.startswith("MIG-"):
                named = [slot for slot in named if slot.name.upper().startswith(entry.upper())]
            if not named or any(slot in slots for slot in named):
                break
            slots += named
            found += 1
        check_found(CUDA, masks, found, f"this machine has {len(gpus)}")
        return slots

    def mask_for(self, runner: Runner, names: list[str]) -> dict[str, str]:
        """CUDA numbers the fastest GPU first, unless it is told to count as nvidia-smi does."""
        return {CUDA: ",".join(names), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


PROBE = NvidiaProbe(VENDOR)


def _is_certain(profiles: list[str] | str | None) -> bool:
    """Whether `nvidia-smi -L` tells the whole MIG layout.

    It hides empty GPU instances, and does not say which compute instances share a GPU instance.
    """
    if not profiles or profiles == NO_INSTANCES:
        return False
    return sum("c." in name for name in profiles) < 2


def _slots_of(gpus: list[RunnerGpu]) -> list[Slot]:
    return [Slot(gpu, uuid or None) for gpu in gpus for uuid in [s.uuid for s in gpu.mig] or [""]]


@dataclass
class _NvidiaBoard:
    card: Card | None = None
    row: NvidiaGpu | None = None
    information: dict[str, str] = field(default_factory=dict)


def _boards(tree: FileTree, cards: list[Card], rows: list[NvidiaGpu]) -> list[Data]:
    """An entry of `gpus` for each board, by address."""
    boards: dict[PciAddress | None, _NvidiaBoard] = {
        card.address: _NvidiaBoard(card) for card in cards
    }
    for row in rows:
        boards.setdefault(row.pci, _NvidiaBoard()).row = row
    for name in tree.names(f"{DRIVER}/gpus"):
        information = tree.pairs(f"{DRIVER}/gpus/{name}/information", ":")
        boards.setdefault(parse_address(name), _NvidiaBoard()).information = information
    addresses = sorted(boards, key=lambda address: address or ())
    return [_entry(tree, address, boards[address], bool(rows)) for address in addresses]


def _entry(tree: FileTree, address: PciAddress | None, board: _NvidiaBoard, listed: bool) -> Data:
    """Describe one board. If nvidia-smi `listed` other GPUs and not this one, it is withheld."""
    card, row = board.card, board.row
    said = _model(tree, board)
    slices = row and row.mig_enabled and ([piece.profile for piece in row.mig] or NO_INSTANCES)
    uuid = row.uuid if row else board.information.get("GPU UUID", "")
    minor = within(parse_number(board.information.get("Device Minor", "")), 0, 254)
    state = card_state(tree, card) if card else GpuState.OK
    numa_status = tree.pairs(f"{DRIVER}/gpus/{address}/numa_status", ":")
    no_node = minor is not None and tree.exists("/dev/nvidiactl")
    no_node = no_node and not tree.exists(f"/dev/nvidia{minor}")
    withheld = not row and state is not GpuState.LOST and (listed or no_node)
    return known(
        {
            "model": said,
            "pci": address and str(address),
            "numa_node": card and tree.number(f"{card.path}/numa_node"),
            "card": card and card.numbers.get("card"),
            "render": card and render_minor(card.numbers.get("renderD")),
            "minor": minor,
            "memory_node": parse_number(numa_status.get("Node", "")),
            "uuid": uuid if _UUID.fullmatch(uuid) else None,
            "vram": row and row.memory,
            "mig": accepted(lambda mig: read_mig(mig, model_of(said), uuid), slices or []),
            "granted": False if withheld else None,
            "state": None if state is GpuState.OK else str(state),
        }
    )


def _model(tree: FileTree, board: _NvidiaBoard) -> str | Data:
    card, row = board.card, board.row
    device_id = card.device_id if card else row.device_id if row else None
    name = row.name if row else board.information.get("Model", "")
    model, is_vgpu = find_model("nvidia", device_id, name), bool(_VGPU.fullmatch(name))
    if model and is_vgpu and model.product != name:
        own = {"name": f"{model.name}-guest", "product": name, "virtual_function": True}
        return {"extends": model.name, **accepted_by(tables.MODEL_FIELDS, own)}
    if model:
        return model.name
    facts = {
        "vendor": "nvidia",
        "device_id": hex_id(device_id or 0),
        "product": name,
        "virtual_function": is_vgpu or None,
        "vram": (row.memory or 0) if row else 0,  # only nvidia-smi has the figure
        "vbios": board.information.get("Video BIOS"),
    }
    return accepted_by(tables.MODEL_FIELDS, facts | (card_facts(tree, card) if card else {}))
