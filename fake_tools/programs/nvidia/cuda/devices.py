"""libcuda's devices: their names, UUIDs, memory and attributes."""

from uuid import UUID

from e2e_harness.fake_tools.libraries.interface import Int, LibraryCall, NotAnswered, Pointer
from e2e_harness.fake_tools.programs.nvidia.cuda.attributes import attribute_names, attributes
from e2e_harness.fake_tools.programs.nvidia.cuda.library import (
    LIBRARY,
    Device,
    Ordinal,
    device_at,
    failure,
    started,
)
from e2e_harness.fake_tools.programs.nvidia.links import parse_bus_id
from e2e_harness.fake_tools.programs.nvidia.values import is_consumer, used_by
from e2e_harness.machine.model import Machine
from e2e_harness.vendors.nvidia.visibility import CudaDevice

# The attributes that make up a CUdevprop, in its order.
_PROPERTIES = """
    MAX_THREADS_PER_BLOCK MAX_BLOCK_DIM_X MAX_BLOCK_DIM_Y MAX_BLOCK_DIM_Z MAX_GRID_DIM_X
    MAX_GRID_DIM_Y MAX_GRID_DIM_Z MAX_SHARED_MEMORY_PER_BLOCK TOTAL_CONSTANT_MEMORY WARP_SIZE
    MAX_PITCH MAX_REGISTERS_PER_BLOCK CLOCK_RATE TEXTURE_ALIGNMENT
"""


def memory(machine: Machine, device: CudaDevice) -> tuple[int, int]:
    """The free and the total bytes. CUDA's total leaves out what the driver reserves."""
    gpu, piece = device
    if piece:
        return piece.vram - used_by(gpu, piece), piece.vram
    total = max(0, (gpu.vram or machine.memory) - gpu.model.vram_reserved)
    return max(0, total - gpu.vram_used), total


def put_size(call: LibraryCall, place: Pointer, size: int) -> None:
    """Write a size. Only a function's second version has room for more than 32 bits."""
    if call.function.endswith("_v2"):
        place.put("N", size)
    else:
        place.put("I", min(size, 2**32 - 1))


@LIBRARY.function("cuDeviceGetCount")
def get_count(call: LibraryCall, count: Pointer) -> None:
    count.put("i", len(started(call).uuids))


@LIBRARY.function("cuDeviceGet")
def get_device(call: LibraryCall, device: Pointer, ordinal: Ordinal) -> None:
    device.put("i", ordinal)


@LIBRARY.function("cuDeviceGetName")
def get_name(call: LibraryCall, name: Pointer, size: Int, device: Device) -> None:
    if size <= 0:
        raise failure("INVALID_VALUE")
    gpu, piece = device
    whole = gpu.name.removesuffix(" (nvgpu)")  # only NVML names a Jetson's driver
    name.put_text(f"{whole} MIG {piece.profile}" if piece else whole, size)


@LIBRARY.function("cuDeviceGetUuid", "cuDeviceGetUuid_v2")
def get_uuid(call: LibraryCall, uuid: Pointer, device: Device) -> None:
    """Only the second version tells a MIG device from its GPU."""
    text = device.uuid if call.function.endswith("_v2") else device.gpu.uuid
    uuid.write(UUID(text.partition("-")[2]).bytes)


@LIBRARY.function("cuDeviceTotalMem", "cuDeviceTotalMem_v2")
def get_total_memory(call: LibraryCall, size: Pointer, device: Device) -> None:
    put_size(call, size, memory(call.seen.machine, device)[1])


@LIBRARY.function("cuDeviceGetAttribute")
def get_attribute(call: LibraryCall, value: Pointer, number: Int, device: Device) -> None:
    if number <= 0:
        raise failure("INVALID_VALUE")
    name = attribute_names().get(number, f"attribute {number}")
    values = attributes(call.seen.machine, device)
    if name not in values:
        raise NotAnswered(name)
    value.put("i", values[name])


@LIBRARY.function("cuDeviceComputeCapability")
def get_capability(call: LibraryCall, major: Pointer, minor: Pointer, device: Device) -> None:
    major.put("i", device.capability[0])
    minor.put("i", device.capability[1])


@LIBRARY.function("cuDeviceGetProperties")
def get_properties(call: LibraryCall, properties: Pointer, device: Device) -> None:
    values = attributes(call.seen.machine, device)
    properties.put("14i", *(values[name] for name in _PROPERTIES.split()))


@LIBRARY.function("cuDeviceGetPCIBusId")
def get_bus_id(call: LibraryCall, text: Pointer, size: Int, device: Device) -> None:
    text.put_text(str(device.gpu.pci).upper(), size)


@LIBRARY.function("cuDeviceGetByPCIBusId")
def get_by_bus_id(call: LibraryCall, device: Pointer, text: Pointer) -> None:
    count = len(started(call).uuids)
    if not (wanted := parse_bus_id(text.get_text())):
        raise failure("INVALID_VALUE")
    ordinal = next((n for n in range(count) if device_at(call, n).gpu.pci == wanted), None)
    if ordinal is None:
        raise failure("INVALID_DEVICE")
    device.put("i", ordinal)


@LIBRARY.function("cuDeviceCanAccessPeer")
def can_access_peer(call: LibraryCall, answer: Pointer, one: Device, other: Device) -> None:
    """Two whole data-centre boards of one model can. MIG devices and GeForce boards cannot."""
    alike = one.gpu.model == other.gpu.model and one != other
    whole = not (one.piece or other.piece or is_consumer(one.gpu) or call.seen.machine.wsl)
    answer.put("i", alike and whole)
