"""The functions that return a device's values. All but a few are rows of getters.txt."""

from collections.abc import Iterator

from e2e_harness.fake_tools.libraries.interface import LibraryCall, Pointer, UInt, Word
from e2e_harness.fake_tools.programs.layout import cells, layout
from e2e_harness.fake_tools.programs.nvidia.nvml.library import (
    NVML,
    AnyDevice,
    NvmlDevice,
    WholeGpu,
    as_number,
    put_list,
    put_whole_text,
    require,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import (
    checked_version,
    packed,
    structure,
)
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus

# The word for each value of an enum, from 0. A device lacks the values that some words name.
CHOICES = {
    "capability": "nvlink.state 0 nvlink.state 0 0 nvlink.state",
    "cause": "single_bit_ecc double_bit",
    "clock": "graphics sm memory video",
    "direction": "tx rx",
    "error": "corrected uncorrected",
    "fan": "fan",
    "inforom": "oem ecc pwr den",
    "link_error": "replay recovery crc_flit crc_data ecc_data",
    "place": "l1_cache l2_cache dram register_file texture_memory texture_shm cbu sram",
    "sensor": "gpu",
    "setting": "current applications default_applications max",
    "since": "volatile aggregate",
    "threshold": "shutdown slowdown memory_max gpu_max acoustic_min acoustic acoustic_max gps",
}
GETTERS = {
    f"nvmlDevice{name}": [argument.split() for argument in arguments]
    for names, *arguments in map(cells, layout("nvidia/nvml/getters"))
    for name in names.split()
}
LAYOUTS = {"uint": "I", "u64": "Q"}
_GSP_VERSION_SIZE = 64


@NVML.function(*GETTERS)
def get(call: LibraryCall, device: AnyDevice, a: Word, b: Word, c: Word, d: Word) -> None:
    words = iter((a, b, c, d))
    chosen: dict[str, str] = {}
    for kind, *names in GETTERS[call.function]:
        if kind == "link":
            check_link(device, _uint(words))
        elif kind == "fan":
            require(_uint(words) < device.number("fans"))
        elif kind in CHOICES:
            choices, number = CHOICES[kind].split(), _uint(words)
            require(number < len(choices))
            chosen[kind] = choices[number]
        else:
            pointer = Pointer(call, next(words))
            values = [_value(device, name.format_map(chosen)) for name in names]
            if kind == "text":
                put_whole_text(pointer, _uint(words), str(values[0]))
            elif kind in LAYOUTS:
                pointer.put(LAYOUTS[kind], as_number(values[0]))
            else:
                _put_structure(pointer, kind, values)


def check_link(device: NvmlDevice, link: int) -> None:
    require(device.number("nvlink.count"), NvmlStatus.NOT_SUPPORTED)
    require(link < device.number("nvlink.count"))


def _uint(words: Iterator[int]) -> int:
    return next(words) & 0xFFFFFFFF


def _value(device: NvmlDevice, name: str) -> int | str:
    return int(name) if name.isdigit() else device.value(name)


def _put_structure(pointer: Pointer, name: str, values: list[int | str]) -> None:
    version = [checked_version(pointer, name)] if "_v" in name else []
    fields = [value.encode() if isinstance(value, str) else value for value in values]
    pointer.write(packed(name, *version, *fields))


@NVML.function("nvmlDeviceGetPciInfo", "nvmlDeviceGetPciInfo_v2")
def older_pci_info(call: LibraryCall, device: AnyDevice, info: Pointer) -> None:
    """Before the third version, the structure ended where the long bus id now starts."""
    [(name, *names)] = GETTERS["nvmlDeviceGetPciInfo_v3"]
    short_id, *numbers, _ = names
    whole = packed(name, str(device.value(short_id)).encode(), *map(device.number, numbers))
    info.write(whole[: structure(name).busId.offset])


@NVML.function("nvmlDeviceGetCudaComputeCapability")
def compute_capability(call: LibraryCall, gpu: WholeGpu, major: Pointer, minor: Pointer) -> None:
    for pointer, part in zip((major, minor), str(gpu.value("compute_cap")).split("."), strict=True):
        pointer.put("i", int(part))


@NVML.function("nvmlDeviceGetGspFirmwareVersion")
def gsp_firmware_version(call: LibraryCall, gpu: WholeGpu, version: Pointer) -> None:
    version.put_text(str(gpu.value("driver_version")), _GSP_VERSION_SIZE)


@NVML.function("nvmlDeviceGetTemperatureV")
def temperature(call: LibraryCall, gpu: WholeGpu, asked: Pointer) -> None:
    version = checked_version(asked, "Temperature_v1")
    require(asked.get_struct(structure("Temperature_v1")).sensorType == 0)
    asked.write(packed("Temperature_v1", version, 0, gpu.number("temperature.gpu")))


@NVML.function("nvmlDeviceGetSupportedMemoryClocks")
def memory_clocks(call: LibraryCall, gpu: WholeGpu, count: Pointer, clocks: Pointer) -> None:
    put_list(count, clocks, [gpu.number("clocks.max.memory").to_bytes(4, "little")])


@NVML.function("nvmlDeviceGetSupportedGraphicsClocks")
def graphics_clocks(
    call: LibraryCall, gpu: WholeGpu, memory_clock: UInt, count: Pointer, clocks: Pointer
) -> None:
    """A simulated GPU has two clock rates: its highest, and then its idle one."""
    require(memory_clock == gpu.number("clocks.max.memory"), NvmlStatus.NOT_FOUND)
    known = {gpu.number("clocks.max.graphics"), gpu.number("clocks.idle")}
    put_list(count, clocks, [mhz.to_bytes(4, "little") for mhz in sorted(known, reverse=True)])
