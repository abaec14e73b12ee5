"""What libamd_smi reads of a device as it runs: memory in use, heat, power, clocks and fans."""

from e2e_harness.fake_tools.libraries.interface import LibraryCall, NotAnswered, Pointer, UInt
from e2e_harness.fake_tools.programs.amd import values
from e2e_harness.fake_tools.programs.amd.devices import FAN_LEVELS, SmiGpu
from e2e_harness.fake_tools.programs.amd.library.session import (
    LIBRARY,
    Device,
    failure,
    packed,
    supported,
)
from e2e_harness.machine.model import GpuState

_NOT_AVAILABLE = 0xFFFF  # in the fields that come from the metrics table, however wide they are
_CURRENT = 0  # the kind of temperature or voltage that is the reading itself
_TEMPERATURE_LIMITS = {5: 110, 7: 115}  # critical and emergency, as the hwmon files give them
_CLOCKS = {0: "clock", 4: "memory_clock"}
_UNKNOWN_LEVEL = 0x100
_LEVELS = ["auto", "low", "high", "manual"]
_LEVELS += [f"profile_{name}" for name in ("standard", "peak", "min_mclk", "min_sclk")]


def _reading(device: SmiGpu, value: int | None) -> int:
    if value is None and device.gpu.state is GpuState.SUSPENDED:
        raise failure("BUSY")
    return supported(value)


def _marked(fields: values.Fields) -> values.Fields:
    return {name: _NOT_AVAILABLE if value is None else value for name, value in fields.items()}


@LIBRARY.function("amdsmi_get_gpu_memory_total", "amdsmi_get_gpu_memory_usage")
def get_memory(call: LibraryCall, device: Device, kind: UInt, size: Pointer) -> None:
    sources = list(values.MEMORIES.values())
    if kind >= len(sources):
        raise failure("INVAL")
    suffix = "_used" if call.function.endswith("usage") else ""
    size.put("Q", supported(device.read(sources[kind] + suffix)))


@LIBRARY.function("amdsmi_get_gpu_vram_usage")
def get_vram_usage(call: LibraryCall, device: Device, usage: Pointer) -> None:
    total, used = (values.megabytes(supported(device.read(n))) for n in ("vram", "vram_used"))
    usage.write(packed(call, "vram_usage", {"vram_total": total, "vram_used": used}))


@LIBRARY.function("amdsmi_get_gpu_activity")
def get_activity(call: LibraryCall, device: Device, usage: Pointer) -> None:
    usage.write(packed(call, "engine_usage", _marked(values.engine_usage(device))))


@LIBRARY.function("amdsmi_get_gpu_busy_percent")
def get_busy_percent(call: LibraryCall, device: Device, percent: Pointer) -> None:
    percent.put("I", _reading(device, device.read("utilization")))


@LIBRARY.function("amdsmi_get_temp_metric")
def get_temperature(
    call: LibraryCall, device: Device, sensor: UInt, metric: UInt, degrees: Pointer
) -> None:
    name = supported(dict(enumerate(values.TEMPERATURES.values())).get(sensor))
    now = _reading(device, device.read(name))
    limits = {} if device.gpu.model.is_igpu else _TEMPERATURE_LIMITS
    degrees.put("q", now if metric == _CURRENT else supported(limits.get(metric)))


@LIBRARY.function("amdsmi_get_gpu_volt_metric")
def get_voltage(
    call: LibraryCall, device: Device, sensor: UInt, metric: UInt, millivolts: Pointer
) -> None:
    if sensor or metric != _CURRENT:
        raise failure("NOT_SUPPORTED")
    millivolts.put("q", _reading(device, device.read("voltage")))


@LIBRARY.function("amdsmi_get_power_info")
def get_power(call: LibraryCall, device: Device, info: Pointer) -> None:
    info.write(packed(call, "power_info", _marked(values.power_info(device))))


@LIBRARY.function("amdsmi_get_power_info_v2")
def get_power_v2(call: LibraryCall, device: Device, sensor: UInt, info: Pointer) -> None:
    get_power(call, device, info)


@LIBRARY.function("amdsmi_get_power_cap_info")
def get_power_cap(call: LibraryCall, device: Device, sensor: UInt, info: Pointer) -> None:
    fields = values.power_cap_info(device)
    _reading(device, fields["power_cap"])
    info.write(packed(call, "power_cap_info", fields))


@LIBRARY.function("amdsmi_is_gpu_power_management_enabled")
def is_power_managed(call: LibraryCall, device: Device, enabled: Pointer) -> None:
    enabled.put("?", True)


@LIBRARY.function("amdsmi_get_clock_info")
def get_clock(call: LibraryCall, device: Device, kind: UInt, info: Pointer) -> None:
    if kind not in _CLOCKS:
        raise NotAnswered(f"clock type {kind}")
    fields = values.clk_info(device, _CLOCKS[kind])
    fields |= {"cur_clk": _reading(device, fields["clk"]), "clk_locked": False}
    info.write(packed(call, "clk_info", fields))


@LIBRARY.function("amdsmi_get_gpu_perf_level")
def get_performance_level(call: LibraryCall, device: Device, level: Pointer) -> None:
    name = device.performance_level
    level.put("I", _LEVELS.index(name) if name in _LEVELS else _UNKNOWN_LEVEL)


@LIBRARY.function(
    "amdsmi_get_gpu_fan_speed", "amdsmi_get_gpu_fan_speed_max", "amdsmi_get_gpu_fan_rpms"
)
def get_fan(call: LibraryCall, device: Device, sensor: UInt, value: Pointer) -> None:
    level = _reading(device, None if sensor else device.fan_level)
    by_ending = {"speed": level, "max": FAN_LEVELS, "rpms": device.fan_rpm}
    value.put("q", supported(by_ending[call.function.rpartition("_")[2]]))


@LIBRARY.function("amdsmi_get_gpu_total_ecc_count")
def get_errors(call: LibraryCall, device: Device, counts: Pointer) -> None:
    counts.write(packed(call, "error_count", values.error_count()))


@LIBRARY.function("amdsmi_get_gpu_metrics_info")
def get_metrics(call: LibraryCall, device: Device, table: Pointer) -> None:
    """Give all the readings in one table, whose other fields are marked as not available."""
    usage, power = values.engine_usage(device), values.power_info(device)
    pcie, clock = values.pcie_info(device), device.read("clock")
    fields = {
        **{f"temperature_{n}": device.read(sensor) for n, sensor in values.TEMPERATURES.items()},
        **{f"average_{name}": percent for name, percent in usage.items()},
        **power,
        "voltage_gfx": power["gfx_voltage"],
        "current_gfxclk": clock,
        "current_gfxclks": None if clock is None else [clock] * min(device.gpu.dies, 8),
        "current_uclk": device.read("memory_clock"),
        "pcie_link_width": pcie["pcie_width"],
        "pcie_link_speed": pcie["pcie_speed"] // 100,
    }
    table.write(packed(call, "gpu_metrics", fields, filler=b"\xff"))
