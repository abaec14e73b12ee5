"""What Intel puts on a machine beside its driver: Level Zero, OpenCL and Vulkan, all gaps."""

from collections.abc import Iterator

from e2e_harness.machine.model import DriverState
from e2e_harness.machine.software import library_folder, paths_in
from e2e_harness.machine.stack import Package, Stack
from e2e_harness.vendors.intel import VENDOR

# Debian's name, the others' name, version, summary, library
_PACKAGES = (
    ("libze1", "level-zero", "1.21.9", "Level Zero loader", "libze_loader.so.1"),
    ("libze-intel-gpu1", "intel-level-zero", "25.18.33578", "Level Zero", "libze_intel_gpu.so.1"),
)
_OPTIONAL = {"libze-intel-gpu1": "intel-opencl/libigdrcl.so"}  # which is built from one source


class IntelStack(Stack):
    def packages(self) -> Iterator[Package]:
        machine = self.machine
        if not self.gpus or (self.driver.state is DriverState.ABSENT and not machine.wsl):
            return
        for deb_name, other_name, version, summary, library in _PACKAGES:
            name = deb_name if machine.os.packaging == "deb" else other_name
            paths = paths_in(library_folder(machine), library)
            more = paths_in(library_folder(machine), _OPTIONAL.get(deb_name, ""))
            yield Package(name, f"{version}-1", summary, paths, optional_libraries=more)

    def mesa_drivers(self) -> list[str]:
        return [VENDOR.vulkan_driver] if self.gpus else []


STACK = IntelStack
