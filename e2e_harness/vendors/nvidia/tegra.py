"""A Jetson: NVIDIA's GPU inside a Tegra chip, with the nvgpu driver and Linux for Tegra."""

from collections.abc import Iterator

from e2e_harness.base.releases import numbers
from e2e_harness.machine.model import Gpu, Jetson, Machine
from e2e_harness.machine.nodes import MISC_MAJOR
from e2e_harness.machine.software import library_folder, paths_in
from e2e_harness.machine.stack import DeviceNode, Module, Package

RELEASE_FILE = "/etc/nv_tegra_release"
DEVICE_TREE = "/sys/firmware/devicetree/base"
# CUDA opens these. The nodes /dev/nvidia* serve only the display.
MEMORY_NODE, CONTROL_NODE = "/dev/nvmap", "/dev/nvgpu/igpu0/ctrl"

_FIRST_WITH_NVML = 36
_CUDA = {(0, 0): "10.2", (34, 0): "11.4", (36, 0): "12.2", (36, 4): "12.6"}  # by first release
_NVGPU_MAJOR = 488  # the kernel picks it at boot
_NODES = {  # each under its name in /dev/nvgpu/igpu0, and under its older one
    "power": "nvhost-power-gpu",
    "channel": "nvhost-gpu",
    "as": "nvhost-as-gpu",
    "ctrl": "nvhost-ctrl-gpu",
    "tsg": "nvhost-tsg-gpu",
}


def cuda_version(jetson: Jetson) -> str:
    return _CUDA[max(first for first in _CUDA if first <= numbers(jetson.l4t))]


def modules() -> list[Module]:
    return [
        Module("nvgpu", 2654208, out_of_tree=True),
        Module("nvmap", 204800, ("nvgpu",), out_of_tree=True),
    ]


def nodes(gpu: Gpu) -> Iterator[DeviceNode]:
    yield DeviceNode(MEMORY_NODE, MISC_MAJOR, 122, "video", 0o660)
    paths = [*(f"nvgpu/igpu0/{name}" for name in _NODES), *_NODES.values()]
    for minor, path in enumerate(paths):
        yield DeviceNode(f"/dev/{path}", _NVGPU_MAJOR, minor, "video", 0o660, gpu, gpu.granted)


def packages(machine: Machine, jetson: Jetson) -> Iterator[Package]:
    version, is_recent = f"{jetson.l4t}-1", numbers(jetson.l4t)[0] >= _FIRST_WITH_NVML
    lib = library_folder(machine)
    folder = f"{lib}/{'nvidia' if is_recent else 'tegra'}"
    yield Package("nvidia-l4t-core", version, "NVIDIA Core Package")
    cuda, link = paths_in(folder, "libcuda.so.1"), paths_in(folder, "libcuda.so")
    yield Package("nvidia-l4t-cuda", version, "NVIDIA CUDA Package", cuda, (), link)
    graphics = f"{folder}/libGLX_nvidia.so.0", f"{lib}/tegra-egl/libEGL_nvidia.so.0"
    yield Package("nvidia-l4t-3d-core", version, "NVIDIA GL EGL Package", (), (), graphics)
    if is_recent:
        files = paths_in(folder, "libnvidia-ml.so.1"), ("/usr/sbin/nvidia-smi",)
        yield Package("nvidia-l4t-nvml", version, "NVIDIA NVML Package", *files)
