"""A machine's GPU device nodes, and whether its user may open them."""

from collections.abc import Iterator
from dataclasses import dataclass

from e2e_harness.machine.model import Gpu, GpuState, Machine, MigSlice

DRM_MAJOR = 226
KFD_MAJOR = 235  # the kernel picks this one and the next at boot
NVIDIA_UVM_MAJOR = 510
NVIDIA_MAJOR = 195
NVIDIA_CAPS_MAJOR = 511
MISC_MAJOR = 10


@dataclass(frozen=True)
class DeviceNode:
    """A character device, owned by root."""

    path: str
    major: int
    minor: int
    group: str = "root"
    mode: int = 0o666
    gpu: Gpu | None = None  # None for a node that serves all GPUs, or none
    granted: bool = True  # False: the device cgroup refuses it


def device_nodes(machine: Machine) -> list[DeviceNode]:
    """The nodes in /dev. A container lacks the withheld ones; a scheduler leaves them there."""
    if machine.wsl:
        return [DeviceNode("/dev/dxg", MISC_MAJOR, 127)] if machine.wsl.dxg else []
    nodes = [*_kfd(machine), *_drm(machine), *_nvidia(machine)]
    if not machine.container:
        return nodes
    served = {gpu.vendor for gpu in machine.gpus if gpu.granted}
    return [node for node in nodes if _in_container(node, served)]


def open_error(machine: Machine, node: DeviceNode) -> str | None:
    """The name of the errno with which the user's open(2) fails, or None if it succeeds."""
    user = machine.user
    by_mode = node.mode & 0o006 or user.uid == 0 or node.group in user.groups
    if not by_mode:
        return "EACCES"
    return None if node.granted else "EPERM"


def mig_minor(gpu: Gpu, piece: MigSlice) -> int:
    """The capability of a GPU instance; that of its compute instance is the next.

    After three of its own, the driver numbers 15 instances a GPU, with 9 capabilities each.
    """
    return 3 + ((gpu.minor or 0) * 15 + piece.gpu_instance) * 9


def _in_container(node: DeviceNode, served: set[str]) -> bool:
    if node.major == DRM_MAJOR:
        return node.gpu is not None and node.granted
    return node.granted and ("amd" if node.major == KFD_MAJOR else "nvidia") in served


def _kfd(machine: Machine) -> Iterator[DeviceNode]:
    if machine.drivers["amd"].loaded:
        yield DeviceNode("/dev/kfd", KFD_MAJOR, 0, "render", 0o660)


def _drm(machine: Machine) -> Iterator[DeviceNode]:
    for display in machine.displays:
        yield from _drm_pair(display.card, display.render, None)
    for gpu in machine.gpus:
        if machine.drivers[gpu.vendor].loaded and gpu.state is not GpuState.LOST:
            yield from _drm_pair(gpu.card, gpu.render, gpu)
            for card, render in gpu.spare_nodes:
                yield from _drm_pair(card, render, None)


def _drm_pair(card: int, render: int | None, gpu: Gpu | None) -> Iterator[DeviceNode]:
    granted = gpu is None or gpu.granted
    yield DeviceNode(f"/dev/dri/card{card}", DRM_MAJOR, card, "video", 0o660, gpu, granted)
    if render is not None:
        path = f"/dev/dri/renderD{render}"
        yield DeviceNode(path, DRM_MAJOR, render, "render", 0o660, gpu, granted)


def _nvidia(machine: Machine) -> Iterator[DeviceNode]:
    if not machine.drivers["nvidia"].loaded:
        return
    for gpu in machine.gpus_of("nvidia"):
        assert gpu.minor is not None
        path = f"/dev/nvidia{gpu.minor}"
        yield DeviceNode(path, NVIDIA_MAJOR, gpu.minor, gpu=gpu, granted=gpu.granted)
        for minor in (mig_minor(gpu, piece) + n for piece in gpu.mig for n in (0, 1)):
            path = f"/dev/nvidia-caps/nvidia-cap{minor}"
            yield DeviceNode(path, NVIDIA_CAPS_MAJOR, minor, "root", 0o444, gpu, gpu.granted)
    yield DeviceNode("/dev/nvidiactl", NVIDIA_MAJOR, 255)
    yield DeviceNode("/dev/nvidia-modeset", NVIDIA_MAJOR, 254)
    yield DeviceNode("/dev/nvidia-uvm", NVIDIA_UVM_MAJOR, 0)
    yield DeviceNode("/dev/nvidia-uvm-tools", NVIDIA_UVM_MAJOR, 1)
