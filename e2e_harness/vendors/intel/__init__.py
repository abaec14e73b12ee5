"""Intel's Arc and integrated GPUs, with the kernel's own i915 and xe drivers."""

from e2e_harness.base.releases import numbers
from e2e_harness.machine.vendor import Vendor

I915, XE = "i915", "xe"
# The first bytes of the PCI ids that only xe claims (Lunar Lake, Panther Lake and Battlemage), and
# of those that both modules do (Tiger Lake to Arrow Lake, DG1 and Alchemist).
ONLY_ON_XE = (0x64, 0xB0, 0xE2)
_ON_BOTH = (0x46, 0x49, 0x4C, 0x56, 0x7D, 0x9A, 0xA7, 0xB6)
_FIRST_LINUX_WITH_XE = (6, 8)


class Intel(Vendor):
    name = "intel"
    title = "Intel"
    pci_id = 0x8086
    pci_name = "Intel Corporation"
    module = I915
    other_modules = (XE,)
    usual_state = "in-tree"
    driver_version = "1.24.10.1"
    windows_driver_version = "32.0.101.6790"
    ioctl_letters = "d"
    memory_bar = 2
    is_counted = False  # nearly every desktop has one, whatever it is meant to compute on

    variables = ("ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER")
    variable_prefixes = ("ZE_", "ZES_")

    driver_libraries = ("libze_loader.so*", "libze_intel_gpu.so*")
    opencl_driver, vulkan_driver = "libigdrcl.so", "libvulkan_intel.so"
    templates = ("intel",)

    def modules_for(self, device_id: int, module: str, kernel: str) -> tuple[str, ...]:
        has_xe = module == XE or numbers(kernel) >= _FIRST_LINUX_WITH_XE
        return (I915, XE) if has_xe and device_id >> 8 in _ON_BOTH else (module,)


VENDOR = Intel()
