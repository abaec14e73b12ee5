"""Find AMD's GPUs in the files that ROCm reads.

The runtime reads the whole KFD topology and opens each render node. The monitoring tools take the
KFD nodes that they can read, and go on to each one's card in /sys/class/drm.
"""

import errno
import re
from dataclasses import replace
from typing import Any, TypeVar

from e2e_harness.machine.gpu import GpuModel
from e2e_harness.machine.model import Gpu, GpuState, PciAddress
from e2e_harness.machine.observed import GpuStack, MonitoredGpu, Observed
from e2e_harness.machine.render.entries import HANG
from e2e_harness.machine.render.entry_tree import EntryTree, TreeReader
from e2e_harness.vendors.amd import uuid_of

_Frozen = TypeVar("_Frozen", Gpu, GpuModel)

PARSED_BY_TOOLS = tuple(f"/sys/module/amdgpu{name}" for name in ("", "/initstate", "/version"))
_RUNTIMES_TOPOLOGY = "/sys/devices/virtual/kfd/kfd/topology"
_TOOLS_TOPOLOGY = "/sys/class/kfd/kfd/topology"
# Each reading's file, below the PCI device, and how many of the file's units make one of ours.
_READINGS = {
    "utilization": ("gpu_busy_percent", 1),
    "memory_utilization": ("mem_busy_percent", 1),
    "edge_temperature": ("{hwmon}/temp1_input", 1000),
    "junction_temperature": ("{hwmon}/temp2_input", 1000),
    "memory_temperature": ("{hwmon}/temp3_input", 1000),
    "power": ("{hwmon}/power1_average", 10**6),
    "power_cap": ("{hwmon}/power1_cap", 10**6),
    "voltage": ("{hwmon}/in0_input", 1),
    "fan": ("{hwmon}/pwm1", 2.55),
    "clock": ("pp_dpm_sclk", 1),
    "memory_clock": ("pp_dpm_mclk", 1),
    "vram": ("mem_info_vram_total", 1),
    "vram_used": ("mem_info_vram_used", 1),
    "vis_vram": ("mem_info_vis_vram_total", 1),
    "vis_vram_used": ("mem_info_vis_vram_used", 1),
    "gtt": ("mem_info_gtt_total", 1),
    "gtt_used": ("mem_info_gtt_used", 1),
}
# The tools find these sensors by the label beside each one's file.
_LABELS = {
    "edge_temperature": "edge",
    "junction_temperature": "junction",
    "memory_temperature": "mem",
    "voltage": "vddgfx",
}
# The files whose text the tools repeat. They have a usual text for each, until it is changed.
_TEXTS = {
    "performance_level": "power_dpm_force_performance_level",
    "overdrive": "pp_sclk_od",
    "memory_overdrive": "pp_mclk_od",
    "memory_vendor": "mem_info_vram_vendor",
    "replays": "pcie_replay_count",
    "serial": "serial_number",
    "numa_node": "numa_node",
    "fan_rpm": "{hwmon}/fan1_input",
}


def observe(seen: Observed, tree: EntryTree) -> GpuStack:
    machine = seen.machine
    if machine.wsl:
        loads = seen.libraries.keys() >= {"librocdxg.so", "libdxcore.so"}
        error = seen.open_error("/dev/dxg") if loads else errno.ENOENT
        there = (g for g in machine.gpus_of("amd") if g.granted and g.state is not GpuState.LOST)
        return GpuStack(usable=() if error else tuple(there), runtime_error=error)
    runtime, tools = TreeReader(tree), TreeReader(tree)
    try:
        usable, error = _start_runtime(seen, runtime), 0
    except OSError as failure:
        usable, error = (), HANG if runtime.hung else failure.errno or errno.EINVAL
    listed, monitored, driven = [], [], []
    cards = {gpu.pci: f"/sys/class/drm/card{gpu.card}/device" for gpu in machine.boards}
    for gpu in machine.kfd_gpus:
        node = f"{_TOOLS_TOPOLOGY}/nodes/{gpu.kfd_node}"
        in_topology, gpu_id = _kfd_gpu(tools, node, gpu), tools.number(f"{node}/gpu_id")
        with_id = _with(gpu, gpu_id=gpu_id or gpu.gpu_id)
        driven.append(_monitored(seen, TreeReader(tree), cards[gpu.pci], with_id))
        listed += [in_topology] if in_topology else []
        has_card = tools.names(f"/sys/class/drm/card{gpu.card}")
        vendor_id = tools.number(f"{cards[gpu.pci]}/vendor", 16)
        if in_topology and gpu_id and has_card and vendor_id == gpu.model.vendor_id:
            monitored.append(driven[-1])
    used = {found.gpu.index: found.readings["vram_used"] for found in driven}
    usable = tuple(g if (n := used[g.index]) is None else _with(g, vram_used=n) for g in usable)
    monitored.sort(key=lambda found: (found.gpu.pci, found.gpu.partition_id))
    monitor_error = HANG if tools.hung else 0
    return GpuStack(tuple(listed), usable, tuple(monitored), error, monitor_error, tuple(driven))


def _start_runtime(seen: Observed, reader: TreeReader) -> tuple[Gpu, ...]:
    """The runtime passes over a GPU that is withheld or has no render node.

    Any other trouble with any node stops it altogether, which raises OSError.
    """

    def need(condition: object, error: int = errno.EINVAL) -> None:
        if not condition:
            raise OSError(error, "the runtime does not start")

    need(not seen.open_error("/dev/kfd"), seen.open_error("/dev/kfd"))
    need(reader.read(f"{_RUNTIMES_TOPOLOGY}/system_properties").text)
    need(reader.number(f"{_RUNTIMES_TOPOLOGY}/generation_id") is not None)
    fitted = {gpu.kfd_node: gpu for gpu in seen.machine.kfd_gpus}
    usable = []
    for number in range(len(reader.names(f"{_RUNTIMES_TOPOLOGY}/nodes"))):
        node = f"{_RUNTIMES_TOPOLOGY}/nodes/{number}"
        if reader.read(f"{node}/gpu_id").error == errno.EPERM:
            continue
        gpu_id, properties = reader.number(f"{node}/gpu_id"), _properties(reader, node)
        need(gpu_id is not None and properties)
        if gpu_id:
            error = seen.open_error(f"/dev/dri/renderD{properties.get('drm_render_minor')}")
            if error == errno.ENOENT:  # a node with any other fault opens as if it were denied
                continue
            need(not error, error)
        for kind in ("mem_banks", "caches", "io_links", "p2p_links"):
            parts = range(properties.get(f"{kind}_count", 0))
            need(all(reader.read(f"{node}/{kind}/{part}/properties").text for part in parts))
        if gpu_id and number in fitted and (gpu := _kfd_gpu(reader, node, fitted[number])):
            usable.append(_with(gpu, gpu_id=gpu_id % 2**32))
    return tuple(usable)


def _properties(reader: TreeReader, folder: str) -> dict[str, int]:
    rows = re.findall(r"(?m)^(\w+) ([0-9]{1,20})$", reader.read(f"{folder}/properties").text)
    return {key: int(value) for key, value in rows}


def _kfd_gpu(reader: TreeReader, node: str, gpu: Gpu) -> Gpu | None:
    """A GPU as its KFD node gives it, or None if that cannot be read."""
    said, model = _properties(reader, node), gpu.model
    if "location_id" not in said:
        return None
    target = said.get("gfx_target_version", 0)
    if target != model.gfx_target_version:
        major, minor, stepping = target // 10000, target // 100 % 100, target % 100
        model = replace(model, gfx=f"gfx{major}{minor % 16:x}{stepping % 16:x}")
    if (location := said["location_id"]) != gpu.location_id:
        address = location >> 8 & 0xFF, location >> 3 & 0x1F, location & 7
        gpu = replace(gpu, pci=PciAddress(said.get("domain", 0), *address))
    if (serial := said.get("unique_id", 0)) != gpu.unique_id:
        gpu = replace(gpu, unique_id=serial, uuid=uuid_of(serial))
    size = _properties(reader, f"{node}/mem_banks/0").get("size_in_bytes", 0)
    if size != gpu.usable_memory:
        gpu = replace(gpu, vram=size, gtt=min(size, gpu.gtt))
    clock = said.get("max_engine_clk_fcompute", 0)
    return _with(
        gpu,
        model=_with(model, device_id=said.get("device_id", 0), clock=clock),
        compute_units=said.get("simd_count", 0) // model.simd_per_cu,
    )


def _monitored(seen: Observed, reader: TreeReader, device: str, gpu: Gpu) -> MonitoredGpu:
    """`device` is the folder of the board, which all of its partitions share."""

    def line(name: str) -> str:
        return reader.read(f"{device}/{name}").text.partition("\n")[0]

    def hexadecimal(name: str) -> int:
        return reader.number(f"{device}/{name}", 16) or 0

    hwmon = "hwmon/" + min(reader.names(f"{device}/hwmon"), default="hwmon0")
    patterns = {name: file for name, (file, _) in _READINGS.items()} | _TEXTS
    files = {name: file.format(hwmon=hwmon) for name, file in patterns.items()}
    paths = {name: f"{device}/{file}" for name, file in files.items()}
    values = {name: _reading(reader, paths[name], unit) for name, (_, unit) in _READINGS.items()}
    for name, label in _LABELS.items():
        if line(files[name].replace("_input", "_label")) != label:
            values[name] = None
    if gpu.first_on_board and values["power"] == 0:  # the board's first device has the figure
        values["power"] = None
    texts = {name: line(files[name]) for name in _TEXTS if reader.is_changed(paths[name])}
    texts |= {name: "" for name in _TEXTS if reader.read(paths[name]).error == errno.ENOENT}
    hung = frozenset(name for name, path in paths.items() if reader.read(path).error == HANG)
    used = sum(other.vram_used for other in seen.machine.kfd_gpus if other.pci == gpu.pci)
    for kind in ("vram", "vis_vram"):  # the files are the board's, and a partition has a share
        described = (kind, gpu.board_vram, gpu.vram), (f"{kind}_used", used, gpu.vram_used)
        for name, usual, own in described:
            if (said := values[name]) is not None:
                values[name] = own if said == usual else said * gpu.vram // (gpu.board_vram or 1)
    model = _with(
        gpu.model,
        device_id=hexadecimal("device"),
        revision=hexadecimal("revision"),
        subsystem_vendor_id=hexadecimal("subsystem_vendor"),
        subsystem_id=hexadecimal("subsystem_device"),
        product=line("product_name") or gpu.name,
        vbios=line("vbios_version"),
    )
    gpu = _with(
        gpu,
        model=model,
        unique_id=hexadecimal("unique_id"),
        partition=line("current_compute_partition").lower() or None,
        memory_partition=line("current_memory_partition").lower() or None,
    )
    return MonitoredGpu(gpu, values, texts, hung)


def _reading(reader: TreeReader, path: str, unit: float) -> int | None:
    if "/pp_dpm_" in path:  # a list of levels, with a star on the current one
        level = re.search(r"([0-9]{1,9})M[hH]z \*", reader.read(path).text)
        return int(level[1]) if level else None
    number = reader.number(path)
    return None if number is None else int(number // unit)


def _with(value: _Frozen, **fields: Any) -> _Frozen:
    """`replace`, but the same object if nothing differs, which keeps `Observed` small."""
    same = all(getattr(value, name) == new for name, new in fields.items())
    return value if same else replace(value, **fields)
