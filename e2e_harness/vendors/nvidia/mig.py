"""How MIG cuts a board into GPU instances, and those into compute instances."""

from itertools import groupby
from uuid import UUID

from e2e_harness.inputs.located import Node
from e2e_harness.machine.description.vendor_rules import digest
from e2e_harness.machine.gpu import Gpu, GpuModel, MigSlice
from e2e_harness.vendors.nvidia.mig_shapes import (
    WITH_MEDIA,
    board_slices,
    compute_profiles,
    instance_ids,
    profiles,
)

NO_INSTANCES = "enabled"  # in place of the list of profiles


def is_in_mig_mode(said: Node) -> bool:
    if not said.is_list and not (said.is_scalar and said.text().lower() == NO_INSTANCES):
        remedy = f'Write a list such as [3g.40gb], or "{NO_INSTANCES}" for no instances.'
        raise said.error("these are not MIG profiles", remedy)
    return not said.is_list or bool(said.items())


def read_mig(listed: Node | None, model: GpuModel, gpu_uuid: str) -> tuple[MigSlice, ...]:
    """A board's MIG devices, if they fit on it."""
    if not listed or not is_in_mig_mode(listed):
        return ()
    if not model.mig_profiles:
        raise listed.error(f"{model.name} has no MIG", "Use a model such as a100 or h100.")
    slices: list[MigSlice] = []
    for instance in _instances(listed, model) if listed.is_list else []:
        whole = _whole(instance[0][0])
        vram, number = profiles(model)[whole].vram, _free_id(instance[0], model, slices)
        for position, (name, _) in enumerate(instance):
            uuid = f"MIG-{UUID(int=digest(f'{gpu_uuid} {len(slices)}'))}"
            multiprocessors = compute_profiles(model, whole)[name]
            slices.append(
                MigSlice(len(slices), name, uuid, vram, multiprocessors, number, position)
            )
    return tuple(slices)


def describe_mig(gpu: Gpu) -> list[str | list[str]] | str | None:
    """The value of `mig`. A GPU instance that is split further is written as an inner list."""
    if not gpu.mig:
        return NO_INSTANCES if gpu.in_mig_mode else None
    instances = groupby(gpu.mig, lambda piece: piece.gpu_instance)
    names = [[piece.profile for piece in pieces] for _, pieces in instances]
    return [each[0] if each[0] == _whole(each[0]) else each for each in names]


_Stated = tuple[str, Node]  # a compute instance's profile, and where the description has it


def _instances(listed: Node, model: GpuModel) -> list[list[_Stated]]:
    """The compute instances of each GPU instance.

    Each joins the GPU instance before it if there is room. An inner list is one GPU instance.
    """
    known = [name for whole in profiles(model) for name in compute_profiles(model, whole)]
    instances: list[list[_Stated]] = []
    current: list[_Stated] = []
    for item in listed.items():
        if item.is_list:
            current = []
            if not item.items():
                remedy = f'List its compute instances, or write "mig: {NO_INSTANCES}" for none.'
                raise item.error("this GPU instance is empty", remedy)
        for node in item.items() if item.is_list else [item]:
            name = node.choice(known, f"MIG profile for {model.name}")
            if not _has_room(current, name):
                if item.is_list and current:
                    remedy = "An inner list is one GPU instance, which has as many c as g."
                    raise node.error(f"{name} does not fit in this GPU instance", remedy)
                instances.append(current := [])
            current.append((name, node))
        if item.is_list:
            current = []
    return instances


def _has_room(instance: list[_Stated], name: str) -> bool:
    names = [*(each for each, _ in instance), name]
    alike = bool(instance) and _whole(names[0]) == _whole(name)
    return alike and sum(int(each[0]) for each in names) <= int(_whole(name)[0])


def _free_id(stated: _Stated, model: GpuModel, earlier: list[MigSlice]) -> int:
    """The id of a new GPU instance. Raises BadInput if the board has no room for it."""
    name, node = stated
    whole, most = _whole(name), board_slices(model)
    others = {piece.gpu_instance: piece for piece in earlier}
    free = [number for number in instance_ids(model, whole) if number not in others]
    too_many = int(whole[0]) + sum(piece.instance_slices for piece in others.values()) > most
    size = profiles(model)[whole].vram + sum(piece.vram for piece in others.values())
    if whole.endswith(WITH_MEDIA) and any(p.profile.endswith(WITH_MEDIA) for p in earlier):
        raise node.error("a board has only one set of media engines", f"Drop this {WITH_MEDIA}.")
    if too_many or size > model.vram or not free:
        remedy = f"A board has {most} compute slices (the g), and only its memory."
        raise node.error(f"{name} does not fit beside the slices before it", remedy)
    return free[0]


def _whole(name: str) -> str:
    """The profile of a compute instance's GPU instance, such as 3g.40gb for 1c.3g.40gb."""
    return name.rpartition("c.")[2]
