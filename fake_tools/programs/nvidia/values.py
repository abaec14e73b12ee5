"""What NVIDIA's driver says of a GPU. nvidia-smi prints these values, and NVML returns them.

A value has the name of its `nvidia-smi --query-gpu` field, if it has one, and NVML's unit: memory
is in bytes, and power in milliwatts. Where there is no value, there is the status that says why.
"""

from collections.abc import Iterator
from functools import cache

from e2e_harness.fake_tools.outcomes import unavailable
from e2e_harness.fake_tools.programs import workload
from e2e_harness.fake_tools.programs.nvidia import links
from e2e_harness.fake_tools.programs.nvidia.status import SMI, NvmlStatus
from e2e_harness.machine.gpu import MIB
from e2e_harness.machine.model import Gpu, GpuState, Machine, MigSlice
from e2e_harness.machine.observed import MonitoredGpu
from e2e_harness.machine.pci_config import LINK_SPEEDS
from e2e_harness.machine.sensors import IDLE_CLOCK, readings
from e2e_harness.vendors.nvidia import xids
from e2e_harness.vendors.nvidia.smi_fields import expand, nvidia_fields

Value = NvmlStatus | int | str
Values = dict[str, Value]

NOT_AVAILABLE = "[N/A]"  # how smi_fields.txt and CSV spell NOT_SUPPORTED
_HOTTEST = 87  # degrees Celsius; tlimit is the distance to it
_THRESHOLDS = {"gpu_max": _HOTTEST, "slowdown": _HOTTEST + 2, "shutdown": _HOTTEST + 5}
_HOTTEST_MEMORY = 95
_FIRST_IRQ = 100
# The CUDA cores in a multiprocessor, by compute capability. The later ones all have 128.
_CORES = {"6.0": 64, "7.0": 64, "7.2": 64, "7.5": 64, "8.0": 64}
_VGPU_BRANDS = {  # by the letter that ends a vGPU's name
    "A": "NVIDIA Virtual Applications",
    "B": "NVIDIA Virtual PC",
    "C": "NVIDIA Virtual Compute Server",
    "Q": "NVIDIA RTX Virtual Workstation",
}
# What the hypervisor does not tell a vGPU's guest.
_KEPT_FROM_GUESTS = [
    *("power", "enforced", "temperature", "fan", "fans", "clocks", "clocks_event_reasons"),
    *("serial", "inforom", "remapped_rows", "pcie"),
]
# A Jetson's driver gives only these values and the UUID.
_OF_A_JETSON = ("index", "name", "brand", "architecture", "compute_cap", "driver_version")

_Known = dict[str, int | str | None]  # None: this board has no such thing


def gpu_values(machine: Machine, found: MonitoredGpu, number: int) -> Values:
    """Every value of the GPU whose index is `number`."""
    gpu = found.gpu
    known: _Known = {"index": number, **_identity(machine, gpu), **_bus(gpu), **_memory(gpu)}
    known |= _readings(found) | _health(machine, gpu) | links.nvlink_values(gpu)
    values = _fixed() | {
        name: NvmlStatus.NOT_SUPPORTED if value is None else value for name, value in known.items()
    }
    if machine.jetson:
        values |= {name: NvmlStatus.NOT_SUPPORTED for name in values if name not in _OF_A_JETSON}
        values["uuid"] = gpu.uuid.removeprefix("GPU-")
    return _without(values, _missing(machine, gpu))


def mig_values(machine: Machine, gpu: Gpu, piece: MigSlice) -> Values:
    """Every value of one MIG device."""
    used, window = used_by(gpu, piece), _bar1(piece.vram) // 2
    values: Values = {
        "index": piece.index,
        "name": f"{gpu.name} MIG {piece.profile}",
        "uuid": piece.uuid,
        "gpu_instance": piece.gpu_instance,
        "compute_instance": piece.compute_instance,
        "multiprocessors": piece.multiprocessors,
        "engines": piece.instance_slices,
        "compute_slices": piece.compute_slices,
        "memory.total": piece.vram,
        "memory.reserved": 0,
        "memory.used": used,
        "memory.used_or_reserved": used,
        "memory.free": piece.vram - used,
        "bar1.total": window,
        "bar1.free": window,
        "bar1.used": 0,
    }
    return _without(values, _taken_by_fault(machine))


def processes(machine: Machine, gpu: Gpu) -> list[Values]:
    """The work on a busy GPU: one process, which uses each of its GPU instances if it has any."""
    if machine.jetson or not workload.is_shown(machine, gpu):
        return []
    process: Values = {
        "pid": workload.PID,
        "process_name": workload.NAME,
        "used_gpu_memory": gpu.vram_used,
        **dict.fromkeys(("gpu_instance", "compute_instance"), NvmlStatus.NOT_SUPPORTED),
    }
    in_slices: list[Values] = [
        process
        | {"gpu_instance": piece.gpu_instance, "compute_instance": 0}
        | {"used_gpu_memory": used_by(gpu, piece)}
        for piece in gpu.mig
        if piece.compute_instance == 0
    ]
    return in_slices or [process]


def is_consumer(gpu: Gpu) -> bool:
    return "GeForce" in gpu.name or gpu.model.integrated


@cache
def _fixed() -> Values:
    """The values that are the same on every GPU."""
    texts = {field.name: field.value for field in nvidia_fields().values() if field.value != "?"}
    numbers = {name: int(text) for name, text in texts.items() if text.isdigit()}
    missing = [name for name, text in texts.items() if text == NOT_AVAILABLE]
    return {**texts, **numbers, **dict.fromkeys(missing, NvmlStatus.NOT_SUPPORTED)}


def _each(pattern: str, value: int | str | None) -> _Known:
    return dict.fromkeys(expand(pattern), value)


def _identity(machine: Machine, gpu: Gpu) -> _Known:
    model = gpu.model
    first = next((other for other in machine.gpus if other.pci == gpu.first_on_board), gpu)
    mig = "Enabled" if gpu.in_mig_mode else "Disabled" if model.mig_profiles else None
    return {
        "name": gpu.name,
        "brand": _brand(gpu),
        "architecture": model.architecture,
        "serial": None if is_consumer(gpu) else f"{first.unique_id % 10**13:013d}",
        "uuid": gpu.uuid,
        "pdi": f"{gpu.unique_id:#018x}",
        "minor": None if machine.wsl else gpu.minor,
        **_each("{gpu,compute}_instance", NvmlStatus.INVALID_ARGUMENT),  # a MIG device has them
        "irq": None if machine.wsl else _FIRST_IRQ + gpu.index,
        "board_part_number": None,
        "memory_node": gpu.memory_node,
        "c2c.mode": None if gpu.memory_node is None else "Enabled",
        "vbios_version": model.vbios or None,
        "compute_cap": model.compute_capability,
        "cores": model.multiprocessors * _CORES.get(model.compute_capability or "", 128),
        "virtualization": "VGPU" if model.virtual_function else "None",
        **_each("{driver,kmd}_version", machine.drivers["nvidia"].version),
        **_each("driver_model.{current,pending}", "WDDM" if machine.wsl else None),
        **_each("mig.mode.{current,pending}", mig),
    }


def _brand(gpu: Gpu) -> str:
    if gpu.model.virtual_function:
        return _VGPU_BRANDS.get(gpu.name[-1:], _VGPU_BRANDS["C"])
    return "GeForce" if "GeForce" in gpu.name else "NVIDIA"


def _bus(gpu: Gpu) -> _Known:
    model, pci, first = gpu.model, gpu.pci, gpu.first_on_board or gpu.pci
    return {
        "board_id": first.bus << 8 | first.device,
        "multi_gpu_board": "Yes" if model.devices_per_board > 1 else "No",
        "pci.bus_id": f"0000{pci}".upper()[-len("00000000:00:00.0") :],
        "pci.short_bus_id": str(pci).upper(),
        "pci.domain": pci.domain,
        "pci.bus": pci.bus,
        "pci.device": pci.device,
        "pci.baseClass": model.pci_class >> 8,
        "pci.subClass": model.pci_class & 0xFF,
        "pci.device_id": model.device_id << 16 | model.vendor_id,
        "pci.sub_device_id": model.subsystem_id << 16 | model.subsystem_vendor_id,
        "pcie.speed": int(float(LINK_SPEEDS[model.pcie_generation]) * 1000),  # MT/s
        **_each("pcie.link.gen.{current,gpucurrent,max,gpumax,hostmax}", model.pcie_generation),
        **_each("pcie.{replays,replay_rollovers,tx,rx}", 0),
    }


def _memory(gpu: Gpu) -> _Known:
    reserved = gpu.model.vram_reserved
    return {
        "memory.total": gpu.vram,
        "memory.reserved": reserved,
        "memory.used": gpu.vram_used,
        "memory.used_or_reserved": min(gpu.vram, gpu.vram_used + reserved),
        "memory.free": max(0, gpu.vram - reserved - gpu.vram_used),
        "memory_bus_width": gpu.model.vram_width,
        "bar1.used": 0,
        **_each("bar1.{total,free}", _bar1(gpu.vram)),
    }


def _readings(found: MonitoredGpu) -> _Known:
    """A suspended board reads as an idle one: the driver wakes it to answer."""
    gpu, model, now = found.gpu, found.gpu.model, found.read
    busy, celsius, watts = gpu.state is GpuState.BUSY, now("edge_temperature"), now("power")
    has_hbm = "HBM" in model.vram_type
    return {
        "utilization.gpu": now("utilization"),
        "utilization.memory": now("memory_utilization"),
        "fans": int(now("fan") is not None),
        "fan.speed": now("fan"),
        "fan.slowest": 30,
        "fan.fastest": 100,
        "fan.policy": 0,
        "pstate": "P8" if is_consumer(gpu) and not busy else "P0",
        "temperature.gpu": celsius,
        "temperature.gpu.tlimit": celsius and _HOTTEST - celsius,
        "temperature.memory": now("memory_temperature") if has_hbm else None,
        "temperature.threshold.memory_max": _HOTTEST_MEMORY if has_hbm else None,
        **{f"temperature.threshold.{name}": limit for name, limit in _THRESHOLDS.items()},
        **{f"temperature.margin.{name}": _HOTTEST - limit for name, limit in _THRESHOLDS.items()},
        "clocks_event_reasons.active": int(not busy),
        "clocks_event_reasons.gpu_idle": "Not Active" if busy else "Active",
        "clocks.current.memory": now("memory_clock"),
        "clocks.idle": IDLE_CLOCK,
        "power.min_limit": model.power_cap * 2 // 7 * 1000,
        **_each("power.draw{,.average,.instant}", watts and watts * 1000),
        **_each("{enforced.power.,power.,power.default_,power.max_}limit", model.power_cap * 1000),
        **_each("clocks.current.{graphics,sm,video}", now("clock")),
        **_each("clocks.max.{sm,graphics,video}", model.clock),
        **_each("clocks.{,default_}applications.graphics", model.clock),
        **_each("clocks.{max,applications,default_applications}.memory", model.memory_clock),
    }


def _health(machine: Machine, gpu: Gpu) -> _Known:
    """The error counts and the flags that the GPU's Xids have set."""
    effects = [xids.effect_of(code) for code in xids.reported_by(machine, gpu)]
    errors, rows = sum(e.ecc_errors for e in effects), sum(e.remapped_rows for e in effects)
    return {
        **_each("ecc.errors.uncorrected.{volatile,aggregate}.{device_memory,dram,total}", errors),
        "remapped_rows.uncorrectable": rows,
        "remapped_rows.pending": "Yes" if rows else "No",
        "remapped_rows.failure": "Yes" if any(e.remapping_failed for e in effects) else "No",
        "reset_required": "Yes" if any(e.needs_reset for e in effects) else "No",
        "gpu_recovery_action": "Reset" if any(e.needs_reset for e in effects) else "None",
    }


def used_by(gpu: Gpu, piece: MigSlice) -> int:
    """The memory that a MIG device uses: its share, by size, of what the whole GPU uses."""
    whole = sum(each.vram for each in gpu.mig if each.compute_instance == 0)
    return min(gpu.vram_used, whole) * piece.vram // whole // MIB * MIB


def _bar1(vram: int) -> int:
    """The size of the PCI range that maps this much memory, which is the next power of two."""
    return 1 << max(vram - 1, 0).bit_length()


def _missing(machine: Machine, gpu: Gpu) -> Iterator[tuple[NvmlStatus, list[str]]]:
    """Which values, or families of values, the driver does not give, and why."""
    if is_consumer(gpu):
        yield NvmlStatus.NOT_SUPPORTED, ["ecc", "remapped_rows"]
    if readings(gpu).fan is None:
        yield NvmlStatus.NOT_SUPPORTED, ["fan"]
    if not gpu.vram:
        limits = ["enforced", *expand("power.{,default_,min_,max_}limit")]
        yield NvmlStatus.NOT_SUPPORTED, ["memory", "bar1", "clocks.current.memory", *limits]
    if gpu.model.virtual_function:
        yield NvmlStatus.NOT_SUPPORTED, _KEPT_FROM_GUESTS
    if gpu.in_mig_mode:
        yield NvmlStatus.NOT_SUPPORTED, ["utilization"]
    if gpu.in_mig_mode and machine.container:
        yield NvmlStatus.NO_PERMISSION, ["memory"]
    yield from _taken_by_fault(machine)


def _taken_by_fault(machine: Machine) -> Iterator[tuple[NvmlStatus, list[str]]]:
    if taken := unavailable(machine, SMI):
        yield NvmlStatus.NOT_SUPPORTED, [*taken, *(["enforced.power"] if "power" in taken else [])]


def _without(values: Values, missing: Iterator[tuple[NvmlStatus, list[str]]]) -> Values:
    for status, names in missing:
        families = tuple(f"{name}." for name in names)
        values |= {name: status for name in values if f"{name}.".startswith(families)}
    return values
