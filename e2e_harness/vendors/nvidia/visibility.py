"""The devices that CUDA shows a program, and their order.

The rules are those of the CUDA Programming Guide's "Environment Variables" and the MIG User
Guide's "CUDA Device Enumeration". What those leave open follows PyTorch's reading of the mask.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from e2e_harness.machine.gpu import Gpu, MigSlice
from e2e_harness.machine.masks import apply_mask
from e2e_harness.vendors.nvidia import CUDA

_SEVERAL_SLICES = 570  # the first driver branch that shows a process more than one MIG device
_MOST_SLICES = 64
_INDEX = re.compile(r"(?:\+|-(?=0+(?![0-9])))?([0-9]+)")  # as strtoul reads it, to the last digit
_BY_INSTANCE = re.compile(r"MIG-(GPU-[^/]+)/([0-9]{1,9})/([0-9]{1,9})")


class RepeatedDevice(Exception):
    """The mask names a device twice, so CUDA does not start."""


class CudaDevice(NamedTuple):
    """A whole GPU, or one MIG device of it."""

    gpu: Gpu
    piece: MigSlice | None = None

    @property
    def uuid(self) -> str:
        return (self.piece or self.gpu).uuid

    @property
    def capability(self) -> tuple[int, int]:
        major, _, minor = (self.gpu.model.compute_capability or "0.0").partition(".")
        return int(major), int(minor)


def devices_of(gpus: Sequence[Gpu]) -> list[CudaDevice]:
    """A GPU in MIG mode stands for its MIG devices."""
    return [
        CudaDevice(gpu, piece) for gpu in gpus for piece in (gpu.mig if gpu.in_mig_mode else [None])
    ]


def visible_devices(gpus: Sequence[Gpu], env: Mapping[str, str], branch: int) -> list[CudaDevice]:
    """What a driver of this branch shows of these GPUs, under the variables in `env`."""
    ordered = sorted(gpus, key=lambda gpu: gpu.pci)
    if env.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        ordered.sort(key=_speed, reverse=True)
    devices = _masked(ordered, env[CUDA]) if CUDA in env else devices_of(ordered)
    devices = _one_of_each_instance(devices)
    slices = [device for device in devices if device.piece]
    if slices and branch < _SEVERAL_SLICES:
        return slices[:1]
    return [device for device in devices if device not in slices[_MOST_SLICES:]]


def _one_of_each_instance(devices: list[CudaDevice]) -> list[CudaDevice]:
    """A process gets only the first compute instance of each GPU instance."""
    firsts: dict[object, CudaDevice] = {}
    for device in devices:
        firsts.setdefault((device.gpu.index, device.piece and device.piece.gpu_instance), device)
    return list(firsts.values())


def _speed(gpu: Gpu) -> tuple[tuple[int, int], int]:
    """NVIDIA does not publish its measure. Ours is the generation, and then the throughput."""
    return CudaDevice(gpu).capability, gpu.model.multiprocessors * gpu.model.clock


def _masked(gpus: list[Gpu], mask: str) -> list[CudaDevice]:
    chosen: dict[str, CudaDevice] = {}
    for entry in mask.split(","):
        if not (named := _named(gpus, entry.strip())):
            break
        if any(device.uuid in chosen for device in named):
            raise RepeatedDevice
        chosen |= {device.uuid: device for device in named}
    return list(chosen.values())


def _named(gpus: list[Gpu], entry: str) -> list[CudaDevice]:
    if found := _BY_INSTANCE.fullmatch(entry):
        ids = int(found[2]), int(found[3])
        return [
            device
            for device in _named(gpus, found[1])
            if device.piece and (device.piece.gpu_instance, device.piece.compute_instance) == ids
        ]
    if entry.upper().startswith("MIG-"):
        return apply_mask(devices_of(gpus), entry, "stop")
    index = _INDEX.match(entry)
    return devices_of(apply_mask(gpus, index[1] if index else entry, "stop"))
