"""AMD's GPUs, with the amdgpu driver and ROCm."""

from collections.abc import Mapping, Sequence

from e2e_harness.machine.masks import NO_UUID, D, apply_mask
from e2e_harness.machine.vendor import Vendor

ROCR = "ROCR_VISIBLE_DEVICES"
HIP = "HIP_VISIBLE_DEVICES"
CUDA = "CUDA_VISIBLE_DEVICES"


def uuid_of(serial: int) -> str:
    return f"GPU-{serial:016x}" if serial else NO_UUID


def rocr_gpus(gpus: Sequence[D], env: Mapping[str, str]) -> list[D]:
    """What ROCr shows, and so `rocminfo`: only ROCR_VISIBLE_DEVICES counts."""
    return apply_mask(gpus, env.get(ROCR), "stop")


class Amd(Vendor):
    name = "amd"
    title = "AMD"
    pci_id = 0x1002
    pci_name = "Advanced Micro Devices, Inc. [AMD/ATI]"
    module = "amdgpu"
    driver_version = "6.12.12"
    windows_driver_version = "32.0.21025.10016"
    is_default = True
    usual_software = (("rocm", "6.4.1"),)
    ioctl_letters = "Kd"

    mask_variables = (ROCR, HIP, CUDA)
    variables = (
        *("ROCM_PATH", "ROCM_HOME", "ROCM_ROOT", "ROCM_SDK_ROOT", "ROCM_VERSION", "GPU_TARGETS"),
        *("GPU_DEVICE_ORDINAL", "PYTORCH_ROCM_ARCH", "HCC_AMDGPU_TARGET", "AMDGPU_TARGETS"),
        "ROCM_TARGET_LST",
    )
    variable_prefixes = ("HSA_", "HIP_", "ROCR_")

    tools = ("rocminfo", "rocm_agent_enumerator", "rocm-smi", "amd-smi")
    monitors = ("rocm-smi", "amd-smi")

    software_names = ("rocm", "amdgpu")
    hidden_paths = ("/opt/rocm*", "/opt/amdgpu*", "/usr/local/rocm*")
    repository_names = (*software_names, "radeon")
    opencl_driver, vulkan_driver = "libamdocl64.so", "libvulkan_radeon.so"
    drm_libraries = ("libdrm.so.2", "libdrm_amdgpu.so.1")
    captured_files = (
        r"/opt/rocm[^/]*/\.info/[\w-]+",
        r"/opt/rocm[^/]*/lib/rocblas/library/TensileLibrary_lazy_gfx[\w-]+\.dat",
    )
    templates = ("amdgpu", "management", "kfd", "rocm")

    def visible(self, gpus: Sequence[D], env: Mapping[str, str]) -> list[D]:
        """HIP's mask, or else CUDA's, indexes what ROCr's leaves: `2,3` in both shows nothing."""
        return apply_mask(rocr_gpus(gpus, env), env.get(HIP, env.get(CUDA)), "skip", as_text=True)


VENDOR = Amd()
