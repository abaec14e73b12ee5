"""The ioctls of NVIDIA's nodes. nvidia-drm gives its name, and every other call is logged.

Programs reach the rest of the driver through its libraries, which are simulated.
"""

from e2e_harness.machine.running import observed_in
from e2e_harness.sandbox.traps.drivers import Ioctl, Unanswered
from e2e_harness.vendors.nvidia import VENDOR

_DRM_VERSION = ("d", 0x00)
_OTHER_NODES = ("/dev/nvidia", "/dev/nvgpu/", "/dev/nvhost-", "/dev/nvmap")  # how their paths begin


class NvidiaDriver:
    def read_machine(self, root: str) -> None:
        nodes = observed_in(root).nodes.values()
        self._drm_nodes = {
            node.path
            for node in nodes
            if node.path.startswith("/dev/dri/") and node.gpu and node.gpu.vendor == VENDOR.name
            if node.gpu.is_on_pci  # a Jetson's belong to the chip's host controller
        }

    def serves(self, device: str) -> bool:
        return device in self._drm_nodes or device.startswith(_OTHER_NODES)

    def answer(self, request: Ioctl) -> None:
        if (
            request.device not in self._drm_nodes
            or (request.letter, request.number) != _DRM_VERSION
        ):
            raise Unanswered
        request.put_drm_version((0, 0, 0), (b"nvidia-drm", b"20160202", b"NVIDIA DRM driver"))


DRIVER = NvidiaDriver()
