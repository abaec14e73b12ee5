"""A machine's GPU device nodes, and whether its user may open them."""

from collections.abc import Iterator

from e2e_harness.machine.model import Gpu, GpuState, Machine
from e2e_harness.machine.passthrough import is_vfio
from e2e_harness.machine.pci import pci_devices
from e2e_harness.machine.stack import DeviceNode, stacks
from e2e_harness.machine.vendor import vendors

DRM_MAJOR = 226
MISC_MAJOR = 10
_VFIO_MAJOR = 241  # the kernel picks it at boot
_READ_AND_WRITE = 0o6


def device_nodes(machine: Machine) -> list[DeviceNode]:
    """The nodes in /dev. A container lacks the withheld ones; a scheduler leaves them there."""
    if machine.wsl:
        return [DeviceNode("/dev/dxg", MISC_MAJOR, 127)] if machine.wsl.dxg else []
    nodes = [node for node in _drm(machine) if node.gpu or not machine.container]
    nodes += [] if machine.container else _vfio(machine)
    for stack in stacks(machine).values():
        if stack.driver.loaded and (not machine.container or any(g.granted for g in stack.gpus)):
            nodes += stack.nodes()
    return [node for node in nodes if node.granted or not machine.container]


def has_drm_nodes(machine: Machine, gpu: Gpu) -> bool:
    """Whether the module that makes this GPU's nodes in /dev/dri is loaded."""
    driver = machine.drivers[gpu.vendor]
    is_left_out = gpu.is_on_pci and vendors()[gpu.vendor].drm_module in driver.unloaded
    return driver.loaded and not is_left_out


def open_error(machine: Machine, node: DeviceNode) -> str | None:
    """The name of the errno with which the user's open(2) fails, or None if it succeeds."""
    user = machine.user
    access = node.mode >> 3 if node.group in user.groups else node.mode
    if user.uid != 0 and access & _READ_AND_WRITE != _READ_AND_WRITE:
        return "EACCES"
    return None if node.granted else "EPERM"


def _vfio(machine: Machine) -> list[DeviceNode]:
    """Root's node for each IOMMU group that VFIO holds, and the node through which it is used."""
    if not any(is_vfio(display.driver) for display in machine.displays):
        return []
    groups = {device.iommu_group for device in pci_devices(machine) if is_vfio(device.driver)}
    numbered = enumerate(sorted(group for group in groups if group is not None))
    own = (DeviceNode(f"/dev/vfio/{group}", _VFIO_MAJOR, n, mode=0o600) for n, group in numbered)
    return [DeviceNode("/dev/vfio/vfio", MISC_MAJOR, 196), *own]


def _drm(machine: Machine) -> Iterator[DeviceNode]:
    for display in machine.displays:
        yield from _drm_pair(display.card, display.render, None)
    for gpu in machine.gpus:
        if has_drm_nodes(machine, gpu) and gpu.state is not GpuState.LOST:
            yield from _drm_pair(gpu.card, gpu.render, gpu)
            for card, render in gpu.spare_nodes:
                yield from _drm_pair(card, render, None)


def _drm_pair(card: int | None, render: int | None, gpu: Gpu | None) -> Iterator[DeviceNode]:
    granted = gpu is None or gpu.granted
    if card is not None:
        yield DeviceNode(f"/dev/dri/card{card}", DRM_MAJOR, card, "video", 0o660, gpu, granted)
    if render is not None:
        path = f"/dev/dri/renderD{render}"
        yield DeviceNode(path, DRM_MAJOR, render, "render", 0o660, gpu, granted)
