"""Starting NVML, its versions, and finding devices."""

from collections.abc import Iterable

from e2e_harness.fake_tools.libraries.interface import (
    LibraryCall,
    LibraryError,
    NotAnswered,
    Pointer,
    UInt,
)
from e2e_harness.fake_tools.programs.nvidia.driver import cuda_version, cuda_version_number
from e2e_harness.fake_tools.programs.nvidia.links import parse_bus_id
from e2e_harness.fake_tools.programs.nvidia.nvml.library import (
    NVML,
    NvmlDevice,
    WholeGpu,
    devices,
    put_whole_text,
    require,
    session_of,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import (
    checked_version,
    packed,
    version_of,
)
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus, start_status


@NVML.function("nvmlInit", "nvmlInit_v2", "nvmlInitWithFlags")
def start(call: LibraryCall) -> None:
    if status := start_status(call.seen):
        raise LibraryError(status)
    session_of(call).starts += 1


@NVML.function("nvmlShutdown")
def shut_down(call: LibraryCall) -> None:
    session_of(call).starts -= 1


@NVML.function("nvmlErrorString")
def error_string(call: LibraryCall, code: UInt) -> str:
    return next((status for status in NvmlStatus if status == code), NvmlStatus.UNKNOWN).text


@NVML.function("nvmlSystemGetDriverVersion")
def driver_version(call: LibraryCall, buffer: Pointer, size: UInt) -> None:
    put_whole_text(buffer, size, call.seen.machine.drivers["nvidia"].version)


@NVML.function("nvmlSystemGetNVMLVersion")
def nvml_version(call: LibraryCall, buffer: Pointer, size: UInt) -> None:
    """NVML's version is CUDA's major version, followed by the driver's version."""
    machine = call.seen.machine
    major = cuda_version(machine).partition(".")[0]
    put_whole_text(buffer, size, f"{major}.{machine.drivers['nvidia'].version}")


@NVML.function("nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2")
def cuda_driver_version(call: LibraryCall, version: Pointer) -> None:
    if call.function.endswith("_v2"):  # it asks libcuda
        require("libcuda.so.1" in call.seen.libraries, NvmlStatus.LIBRARY_NOT_FOUND)
    version.put("i", cuda_version_number(call.seen.machine))


@NVML.function("nvmlUnitGetCount", "nvmlSystemGetHicVersion", "nvmlGetExcludedDeviceCount")
def count_of_none(call: LibraryCall, count: Pointer) -> None:
    """No machine has an S-class unit, a card that leads to one, or an excluded GPU."""
    count.put("I", 0)


@NVML.function("nvmlUnitGetHandleByIndex", "nvmlGetExcludedDeviceInfoByIndex")
def one_of_none(call: LibraryCall) -> int:
    return NvmlStatus.INVALID_ARGUMENT


@NVML.function("nvmlSystemGetConfComputeState")
def confidential_state(call: LibraryCall, state: Pointer) -> None:
    """A structure of zeros means that confidential computing is off."""
    state.write(packed("ConfComputeSystemState"))


@NVML.function("nvmlSystemGetConfComputeSettings")
def confidential_settings(call: LibraryCall, settings: Pointer) -> None:
    name = "SystemConfComputeSettings_v1"
    settings.write(packed(name, checked_version(settings, name)))


@NVML.function("nvmlDeviceGetConfComputeMemSizeInfo")
def confidential_memory(call: LibraryCall, gpu: WholeGpu, sizes: Pointer) -> None:
    sizes.write(packed("ConfComputeMemSizeInfo", 0, gpu.number("memory.total") // 1024))


@NVML.function("nvmlDeviceGetGpuFabricInfoV")
def fabric(call: LibraryCall, gpu: WholeGpu, info: Pointer) -> None:
    """No simulated machine is part of a fabric. Every version of the structure says so in zeros."""
    version = info.get("I")
    require(version >= version_of("GpuFabricInfo_v2"), NvmlStatus.ARGUMENT_VERSION_MISMATCH)
    if version >> 24 > 3:
        raise NotAnswered(f"version {version >> 24}")
    info.write(version.to_bytes(4, "little").ljust(version & 0xFF, b"\0"))


@NVML.function("nvmlDeviceGetCount", "nvmlDeviceGetCount_v2")
def device_count(call: LibraryCall, count: Pointer) -> None:
    count.put("I", len(devices(call).gpus))


@NVML.function("nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2")
def by_index(call: LibraryCall, index: UInt, handle: Pointer) -> None:
    gpus = devices(call).gpus
    require(index < len(gpus))
    _put_first(handle, [gpus[index]])


@NVML.function("nvmlDeviceGetHandleByUUID")
def by_uuid(call: LibraryCall, uuid: Pointer, handle: Pointer) -> None:
    wanted, known = uuid.get_text().lower(), devices(call).by_handle.values()
    by_name = {(each.piece or each.gpu).uuid.lower(): each for each in known}
    names = wanted, f"gpu-{wanted}" if call.seen.machine.jetson else ""  # its UUID has no prefix
    _put_first(handle, (by_name[name] for name in names if name in by_name))


@NVML.function("nvmlDeviceGetHandleBySerial")
def by_serial(call: LibraryCall, serial: Pointer, handle: Pointer) -> None:
    wanted = serial.get_text()
    _put_first(handle, (each for each in devices(call).gpus if each.values["serial"] == wanted))


@NVML.function("nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByPciBusId_v2")
def by_bus_id(call: LibraryCall, bus_id: Pointer, handle: Pointer) -> None:
    wanted = parse_bus_id(bus_id.get_text())
    require(wanted)
    _put_first(handle, (each for each in devices(call).gpus if each.gpu.pci == wanted))


def _put_first(handle: Pointer, matching: Iterable[NvmlDevice]) -> None:
    device = next(iter(matching), None)
    if device is None:
        raise LibraryError(NvmlStatus.NOT_FOUND)
    handle.put("Q", device.reached().handle)
