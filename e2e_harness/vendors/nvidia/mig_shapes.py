"""What each MIG profile is on every board, whatever its memory."""

from typing import NamedTuple

from e2e_harness.machine.gpu import Gpu, GpuModel, MigProfile


class MigShape(NamedTuple):
    number: int  # by which NVML's callers ask for it: an NVML_GPU_INSTANCE_PROFILE
    id: int
    size: int  # in memory slices
    starts: tuple[int, ...]  # where it may lie
    instance_ids: tuple[int, ...]  # those that the driver hands out, in its order


_OF_ONE_IN_SEVEN = (9, 10, 11, 12, 13, 7, 8)
# By the board's compute slices, and then by the profile's.
_SHAPES = {
    4: {
        1: MigShape(0, 14, 1, (0, 1, 2, 3), (3, 4, 5, 6)),
        2: MigShape(1, 5, 2, (0, 2), (1, 2)),
        4: MigShape(3, 0, 4, (0,), (0,)),
    },
    7: {
        1: MigShape(0, 19, 1, (0, 1, 2, 3, 4, 5, 6), _OF_ONE_IN_SEVEN),
        2: MigShape(1, 14, 2, (0, 2, 4), (3, 4, 5)),
        3: MigShape(2, 9, 4, (0, 4), (2, 1)),
        4: MigShape(3, 5, 4, (0,), (1,)),
        7: MigShape(4, 0, 8, (0,), (0,)),
    },
}
_ONE_SLICE_DOUBLED = MigShape(9, 15, 2, (0, 2, 4, 6), _OF_ONE_IN_SEVEN)
WITH_MEDIA = "+me"  # ends the name of a profile that has the media engines
# The number and id of such a profile, by the board's compute slices and its own.
_MEDIA_IDS = {(7, 1): (7, 20), (4, 1): (7, 21), (4, 2): (8, 6)}
COMPUTE_PROFILE_NUMBERS = {1: 0, 2: 1, 3: 2, 4: 3, 7: 4}  # by compute slices; also their ids


def board_slices(model: GpuModel) -> int:
    """How many compute slices a board has: four if its 4g profile fills it, and otherwise seven."""
    largest = max(model.mig_profiles, default="7")
    is_whole = largest[0] == "4" and model.mig_profiles[largest].vram > model.vram * 3 // 4
    return 4 if is_whole else 7


def shapes(model: GpuModel) -> dict[str, MigShape]:
    """The shape of each of a board's profiles, by its name."""
    table, found = model.mig_profiles, dict[str, MigShape]()
    for name in sorted(table, key=table.__getitem__):
        if shape := _SHAPES[board_slices(model)].get(int(name[0])):
            found[name] = _ONE_SLICE_DOUBLED if shape in found.values() else shape
    for name, shape in list(found.items()):
        ids = _MEDIA_IDS.get((board_slices(model), int(name[0])))
        is_offered = name[0] == "1" or model.architecture == "Ampere"
        if ids and is_offered and shape != _ONE_SLICE_DOUBLED:
            found[name + WITH_MEDIA] = shape._replace(number=ids[0], id=ids[1])
    return found


def profiles(model: GpuModel) -> dict[str, MigProfile]:
    """A board's profiles: those in the GPU table, and their variants with the media engines."""
    table = model.mig_profiles
    return table | {name: table[name.removesuffix(WITH_MEDIA)] for name in shapes(model)}


def instance_ids(model: GpuModel, profile: str) -> tuple[int, ...]:
    shape = _SHAPES[board_slices(model)].get(int(profile[0]))
    return shape.instance_ids if shape else (0,)


def free_starts(shape: MigShape, taken: set[int]) -> list[int]:
    return [at for at in shape.starts if taken.isdisjoint(range(at, at + shape.size))]


def placed(gpu: Gpu) -> tuple[dict[int, int], set[int]]:
    """Where each GPU instance starts, by its id, and the memory slices that they take."""
    starts, taken = {}, set[int]()
    by_id = {piece.gpu_instance: shapes(gpu.model)[piece.instance_profile] for piece in gpu.mig}
    for id_, shape in sorted(by_id.items(), key=lambda pair: len(pair[1].starts)):
        start = starts[id_] = max(free_starts(shape, taken), default=0)
        taken.update(range(start, start + shape.size))
    return starts, taken


def compute_profiles(model: GpuModel, profile: str) -> dict[str, int]:
    """The compute instances that fit in a GPU instance, with the multiprocessors of each.

    One that does not fill it has at most half of its slices, rounded up.
    """
    each_slice = min(row.multiprocessors // int(n[0]) for n, row in model.mig_profiles.items())
    slices = int(profile[0])
    parts = range(1, min(slices, (slices + 1) // 2 + 1))
    smaller = {f"{part}c.{profile}": part * each_slice for part in parts}
    return smaller | {profile: profiles(model)[profile].multiprocessors}
