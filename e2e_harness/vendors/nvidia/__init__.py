"""NVIDIA's GPUs, with its own driver."""

from collections.abc import Mapping, Sequence

from e2e_harness.machine.masks import D, apply_mask
from e2e_harness.machine.vendor import Vendor

CUDA = "CUDA_VISIBLE_DEVICES"
_LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64")


class Nvidia(Vendor):
    name = "nvidia"
    title = "NVIDIA"
    pci_id = 0x10DE
    pci_name = "NVIDIA Corporation"
    module = "nvidia"
    optional_modules = ("nvidia_drm", "nvidia_modeset", "nvidia_uvm")
    drm_module = "nvidia_drm"
    loads_without_gpu = False
    ioctl_letters = "Fdm\0GN"  # of nvidia, nvidia-drm, -modeset and -uvm, nvgpu and nvmap
    driver_version = "570.172.08"
    windows_driver_version = "572.60"

    mask_variables = (CUDA,)
    variable_prefixes = ("CUDA_", "NVIDIA_")
    variables = (  # they would lead the loaders of OpenCL, Vulkan and EGL past the GPU's driver
        *("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH"),
        *("VK_ICD_FILENAMES", "VK_DRIVER_FILES"),
        *("VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"),
        *("__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"),
    )

    tools = monitors = version_checkers = ("nvidia-smi",)

    software_names = repository_names = ("cuda", "nvidia")
    hidden_paths = (
        *("/usr/local/cuda*", "/opt/cuda", "/usr/local/nvidia", "/etc/nv_tegra_release"),
        *(f"{lib}/lib{name}.so*" for lib in _LIBRARY_FOLDERS for name in ("cuda", "nvidia-ml")),
    )
    driver_libraries = (
        *("libcuda.so*", "libcudadebugger.so*", "libnvidia-*.so*", "libnvcuvid.so*"),
        *("libnvoptix.so*", "libGL*_nvidia.so*", "libEGL_nvidia.so*"),
    )
    opencl_driver, vulkan_driver = "libnvidia-opencl.so.1", "libGLX_nvidia.so.0"
    egl_driver = "libEGL_nvidia.so.0"
    captured_files = ("/proc/driver/nvidia.*",)
    templates = ("nvidia", "tegra")

    def visible(self, gpus: Sequence[D], env: Mapping[str, str]) -> list[D]:
        return apply_mask(gpus, env.get(CUDA), "hide all")


VENDOR = Nvidia()
