"""MIG devices, their GPU and compute instances, and the profiles that a board offers."""

from typing import Annotated

from e2e_harness.fake_tools.libraries.interface import LibraryCall, LibraryError, Pointer, UInt
from e2e_harness.fake_tools.programs.nvidia.nvml.library import (
    NVML,
    AnyDevice,
    NvmlDevice,
    WholeGpu,
    device_at,
    devices,
    parent_of,
    require,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import packed, version_of
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus
from e2e_harness.machine.gpu import MIB, MigSlice
from e2e_harness.vendors.nvidia.mig_shapes import (
    COMPUTE_PROFILE_NUMBERS,
    WITH_MEDIA,
    MigShape,
    board_slices,
    compute_profiles,
    free_starts,
    placed,
    profiles,
    shapes,
)

_PROFILE_NUMBERS, _COMPUTE_PROFILE_NUMBERS = 17, 8
# An instance's handle is that of its first MIG device, plus one of these.
_GPU_INSTANCE, _COMPUTE_INSTANCE = 1 << 48, 2 << 48

_GpuInstance = Annotated[NvmlDevice, lambda call, word: device_at(call, word - _GPU_INSTANCE)]
_ComputeInstance = Annotated[
    NvmlDevice, lambda call, word: device_at(call, word - _COMPUTE_INSTANCE)
]


def _shape_with_id(gpu: NvmlDevice, profile_id: int) -> MigShape:
    require(gpu.gpu.in_mig_mode, NvmlStatus.NOT_SUPPORTED)
    matching = [shape for shape in shapes(gpu.gpu.model).values() if shape.id == profile_id]
    require(matching)
    return matching[0]


def _piece_of(device: NvmlDevice) -> MigSlice:
    if not device.piece:
        raise LibraryError(NvmlStatus.INVALID_ARGUMENT)
    return device.piece


def _shape_of(device: NvmlDevice) -> MigShape:
    return shapes(device.gpu.model)[_piece_of(device).instance_profile]


def _slices(call: LibraryCall, gpu: NvmlDevice) -> list[NvmlDevice]:
    return [devices(call).by_handle[gpu.handle + 1 + piece.index] for piece in gpu.gpu.mig]


def _engines(piece: MigSlice) -> tuple[int, ...]:
    """Copy engines, decoders, encoders, JPEG decoders and optical flow accelerators."""
    count = piece.instance_slices
    return count, count, 0, count, piece.profile.endswith(WITH_MEDIA)


@NVML.function("nvmlDeviceIsMigDeviceHandle")
def is_mig_device(call: LibraryCall, device: AnyDevice, answer: Pointer) -> None:
    answer.put("I", device.piece is not None)


@NVML.function("nvmlDeviceGetMaxMigDeviceCount")
def most_devices(call: LibraryCall, gpu: WholeGpu, count: Pointer) -> None:
    count.put("I", board_slices(gpu.gpu.model) if gpu.gpu.in_mig_mode else 0)


@NVML.function("nvmlDeviceGetMigDeviceHandleByIndex")
def by_index(call: LibraryCall, gpu: WholeGpu, index: UInt, handle: Pointer) -> None:
    require(gpu.gpu.model.mig_profiles, NvmlStatus.NOT_SUPPORTED)
    require(index < board_slices(gpu.gpu.model))
    require(index < len(gpu.gpu.mig), NvmlStatus.NOT_FOUND)
    handle.put("Q", _slices(call, gpu)[index].handle)


@NVML.function("nvmlDeviceGetDeviceHandleFromMigDeviceHandle")
def parent(call: LibraryCall, device: AnyDevice, handle: Pointer) -> None:
    require(device.piece)
    handle.put("Q", parent_of(call, device).handle)


@NVML.function("nvmlDeviceGetAttributes", "nvmlDeviceGetAttributes_v2")
def attributes(call: LibraryCall, device: AnyDevice, answer: Pointer) -> None:
    multiprocessors, slices = device.number("multiprocessors"), device.number("engines")
    sizes = slices, device.number("compute_slices"), device.number("memory.total") // MIB
    whole = packed("DeviceAttributes", multiprocessors, *_engines(_piece_of(device)), *sizes)
    answer.write(whole if call.function.endswith("_v2") else whole[:-16])  # v2 added the sizes


@NVML.function("nvmlDeviceGetGpuInstanceProfileInfo", "nvmlDeviceGetGpuInstanceProfileInfoV")
def profile_info(call: LibraryCall, gpu: WholeGpu, number: UInt, info: Pointer) -> None:
    require(number < _PROFILE_NUMBERS)
    offered = shapes(gpu.gpu.model)
    names = [name for name in offered if offered[name].number == number]
    require(names, NvmlStatus.NOT_SUPPORTED)
    kind, version = "GpuInstanceProfileInfo", 0
    if call.function.endswith("V"):
        kinds = {version_of(kind + suffix): kind + suffix for suffix in ("_v2", "_v3")}
        require((version := info.get("I")) in kinds, NvmlStatus.ARGUMENT_VERSION_MISMATCH)
        kind = kinds[version]
    shape, profile = offered[names[0]], profiles(gpu.gpu.model)[names[0]]
    slices, has_media = int(names[0][0]), names[0].endswith(WITH_MEDIA)
    fields: dict[str, int | bytes] = {
        "version": version,
        "id": shape.id,
        "name": f"MIG {names[0]}".encode(),
        "instanceCount": 1 if has_media else len(shape.starts),
        "ofaCount": has_media,
        "multiprocessorCount": profile.multiprocessors,
        "memorySizeMB": profile.vram // MIB,
        **dict.fromkeys(("sliceCount", "copyEngineCount", "decoderCount", "jpegCount"), slices),
    }
    info.write(packed(kind, **fields))


@NVML.function(
    "nvmlDeviceGetGpuInstancePossiblePlacements", "nvmlDeviceGetGpuInstancePossiblePlacements_v2"
)
def placements(call: LibraryCall, gpu: WholeGpu, id_: UInt, rows: Pointer, count: Pointer) -> None:
    shape = _shape_with_id(gpu, id_)
    count.put("I", len(shape.starts))
    if rows:
        rows.write(b"".join(packed("GpuInstancePlacement", at, shape.size) for at in shape.starts))


@NVML.function("nvmlDeviceGetGpuInstanceRemainingCapacity")
def remaining_capacity(call: LibraryCall, gpu: WholeGpu, id_: UInt, count: Pointer) -> None:
    shape = _shape_with_id(gpu, id_)
    free = len(free_starts(shape, placed(gpu.gpu)[1]))
    if any(name.endswith(WITH_MEDIA) for name, it in shapes(gpu.gpu.model).items() if it == shape):
        free = min(free, not any(piece.profile.endswith(WITH_MEDIA) for piece in gpu.gpu.mig))
    count.put("I", free)


@NVML.function("nvmlDeviceGetGpuInstances")
def instances(call: LibraryCall, gpu: WholeGpu, id_: UInt, found: Pointer, count: Pointer) -> None:
    shape = _shape_with_id(gpu, id_)
    firsts = [one for one in _slices(call, gpu) if one.number("compute_instance") == 0]
    handles = [one.handle + _GPU_INSTANCE for one in firsts if _shape_of(one) == shape]
    count.put("I", len(handles))
    found.put(f"{len(handles)}Q", *handles)


@NVML.function("nvmlDeviceGetGpuInstanceById")
def instance_by_id(call: LibraryCall, gpu: WholeGpu, id_: UInt, handle: Pointer) -> None:
    require(gpu.gpu.in_mig_mode, NvmlStatus.NOT_SUPPORTED)
    matching = [one for one in _slices(call, gpu) if one.number("gpu_instance") == id_]
    require(matching, NvmlStatus.NOT_FOUND)
    handle.put("Q", matching[0].handle + _GPU_INSTANCE)


@NVML.function("nvmlGpuInstanceGetInfo")
def instance_info(call: LibraryCall, device: _GpuInstance, info: Pointer) -> None:
    shape, id_ = _shape_of(device), device.number("gpu_instance")
    place = placed(device.gpu)[0][id_], shape.size
    info.write(packed("GpuInstanceInfo", parent_of(call, device).handle, id_, shape.id, *place))


def _within(call: LibraryCall, instance: NvmlDevice) -> list[NvmlDevice]:
    """The compute instances of a GPU instance."""
    id_ = instance.number("gpu_instance")
    return [d for d in _slices(call, parent_of(call, instance)) if d.number("gpu_instance") == id_]


def _compute_profile(device: NvmlDevice) -> int:
    """The number of a compute instance's profile, which is also its id."""
    return COMPUTE_PROFILE_NUMBERS[device.number("compute_slices")]


@NVML.function("nvmlGpuInstanceGetComputeInstanceProfileInfo")
def compute_profile_info(
    call: LibraryCall, device: _GpuInstance, number: UInt, engines: UInt, info: Pointer
) -> None:
    require(number < _COMPUTE_PROFILE_NUMBERS and engines == 0)
    offered = compute_profiles(device.gpu.model, _piece_of(device).instance_profile)
    names = [name for name in offered if COMPUTE_PROFILE_NUMBERS.get(int(name[0])) == number]
    require(names, NvmlStatus.NOT_SUPPORTED)
    slices, whole = int(names[0][0]), device.number("engines")
    figures = number, slices, whole // slices, offered[names[0]], *_engines(_piece_of(device))
    info.write(packed("ComputeInstanceProfileInfo", *figures))


@NVML.function("nvmlGpuInstanceGetComputeInstances")
def compute_instances(
    call: LibraryCall, device: _GpuInstance, id_: UInt, found: Pointer, count: Pointer
) -> None:
    matching = [one for one in _within(call, device) if _compute_profile(one) == id_]
    count.put("I", len(matching))
    found.put(f"{len(matching)}Q", *(one.handle + _COMPUTE_INSTANCE for one in matching))


@NVML.function("nvmlGpuInstanceGetComputeInstanceById")
def compute_by_id(call: LibraryCall, device: _GpuInstance, id_: UInt, handle: Pointer) -> None:
    within = _within(call, device)
    require(id_ < len(within), NvmlStatus.NOT_FOUND)
    handle.put("Q", within[id_].handle + _COMPUTE_INSTANCE)


@NVML.function("nvmlComputeInstanceGetInfo", "nvmlComputeInstanceGetInfo_v2")
def compute_info(call: LibraryCall, device: _ComputeInstance, info: Pointer) -> None:
    within, id_ = _within(call, device), device.number("compute_instance")
    handles = parent_of(call, device).handle, within[0].handle + _GPU_INSTANCE
    sizes = [one.number("compute_slices") for one in within]
    place = sum(sizes[:id_]), sizes[id_]
    whole = packed("ComputeInstanceInfo", *handles, id_, _compute_profile(device), *place)
    info.write(whole if call.function.endswith("_v2") else whole[:-8])  # v2 added the placement
