"""What AMD puts on a machine: the amdgpu driver, /dev/kfd and ROCm."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from e2e_harness.base.releases import latest_in, numbers, rows_in
from e2e_harness.machine.model import DriverState, Gpu, Machine
from e2e_harness.machine.software import library_name, paths_in
from e2e_harness.machine.stack import DeviceNode, Module, Package, Stack
from e2e_harness.vendors.amd import VENDOR

_RELEASE_CODE = re.compile(r"\.(\d)(\d\d)(\d\d)-")  # the 60204 of 6.2.60204-1 is ROCm 6.2.4
# The major number in a management library's name, by release of ROCm.
_MAJORS = {
    "librocm_smi64.so": "none, 5 since 5.0, 6 since 6.0, 7 since 6.1, 1 since 7.1",
    "libamd_smi.so": "none, 24 since 6.1, 25 since 6.4, 26 since 7.0",
}
# The libraries that a full install adds to HIP, and their major numbers. A release with `none`
# lacks the library. Programs such as Ollama and TensorFlow use no GPU unless they find some.
_BESIDE_HIP = {
    "libMIOpen.so": "1",
    "libamd_comgr.so": "2, 3 since 6.4",
    "libhipblas.so": "0, 1 since 5.6, 2 since 6.0, 3 since 7.0",
    "libhipblaslt.so": "none, 0 since 5.5, 1 since 7.0",
    "libhipfft.so": "0",
    "libhiprand.so": "1",
    "libhiprtc.so": "none, 5 since 5.3, 6 since 6.0, 7 since 7.0",
    "libhipsolver.so": "0, 1 since 7.0",
    "libhipsparse.so": "0, 1 since 6.0, 4 since 7.0",
    "libhipsparselt.so": "none, 0 since 5.7",
    "libmigraphx_c.so": "3",
    "librccl.so": "1",
    "librocblas.so": "0, 3 since 5.6, 4 since 6.0, 5 since 7.0",
    "librocfft.so": "0",
    "librocprofiler-register.so": "none, 0 since 6.1",
    "librocprofiler-sdk.so": "none, 0 since 6.2, 1 since 7.0",
    "librocrand.so": "1",
    "librocsolver.so": "0",
    "librocsparse.so": "0, 1 since 6.0",
    "libroctracer64.so": "1, 4 since 5.3",
    "libroctx64.so": "1, 4 since 5.3",
}
# The GPUs for which rocBLAS's own build makes kernels, less those that AMD's packages dropped.
_ROCBLAS_TARGETS = (
    "gfx908, gfx90a, gfx1030, gfx1100, gfx1101, gfx1102,"
    " gfx900 until 6.4, gfx906 until 6.4, gfx1010 until 6.4, gfx1012 until 6.4,"
    " gfx942 since 5.7, gfx1151 since 6.3, gfx1200 since 6.3, gfx1201 since 6.3,"
    " gfx950 since 7.0, gfx1150 since 7.0, gfx1103 since 7.1"
)
_CDNA = ("gfx908", "gfx90a", "gfx94", "gfx95")
_FIRST_WITH_PARTITIONS, _PARTITION_FUNCTION = (6, 2), b"rsmi_dev_partition_id_get"  # of rocm_smi


class AmdStack(Stack):
    in_tree_folder = "kernel/drivers/gpu/drm/amd/amdgpu"
    kfd = DeviceNode("/dev/kfd", 235, 0, "render", 0o660)  # the kernel picks its major at boot

    def modules(self) -> Iterator[Module]:
        if self.driver.state is DriverState.DKMS:
            yield Module("amdgpu", 19730432, version=self.driver.version, out_of_tree=True)
            for name in ("amdxcp", "amdttm", "amd_sched", "amdkcl"):
                yield Module(name, 61440, ("amdgpu",), out_of_tree=True)
        else:
            yield Module("amdgpu", 17133568)
            for name in ("amdxcp", "ttm", "gpu_sched"):
                yield Module(name, 61440, ("amdgpu",))

    def nodes(self) -> list[DeviceNode]:
        return [self.kfd]

    def packages(self) -> Iterator[Package]:
        if self.driver.state is DriverState.DKMS and not self.machine.container:
            version = f"1:{self.driver.version}-1"
            yield Package("amdgpu-dkms", version, "amdgpu driver in DKMS format")
        yield from _rocm(self.machine)

    def mesa_drivers(self) -> list[str]:
        return [VENDOR.vulkan_driver] if any(map(has_vulkan, self.gpus)) else []

    def editions(self) -> list[dict[str, str]]:
        """The repository has the installed ROCm, or else that of the package that adds it."""
        code = _RELEASE_CODE.search(self.machine.packages.get("amdgpu-install") or "")
        chosen = code and ".".join(str(int(part)) for part in code.groups())
        rocm = self.machine.rocm or chosen or dict(VENDOR.usual_software)["rocm"]
        return [{"driver": self.driver.version, "rocm": rocm}]

    def misleads(self, hosts_library: str) -> bool:
        """The host's ROCr needs /dev/kfd, which WSL lacks. An old rocm_smi counts only boards."""
        machine, name = self.machine, library_name(hosts_library)
        if name == "libhsa-runtime64":
            return bool(machine.wsl and machine.wsl.rocdxg and machine.runtime_gpus(VENDOR.name))
        if name == "librocm_smi64" and any(gpu.partition_id for gpu in self.gpus):
            is_old = numbers(machine.rocm or "0") < _FIRST_WITH_PARTITIONS
            return not is_old and _PARTITION_FUNCTION not in Path(hosts_library).read_bytes()
        return False

    def rocblas_targets(self) -> list[str]:
        rows = rows_in(numbers(self.machine.rocm or "0"), _ROCBLAS_TARGETS.split(","))
        return [row.strip() for row in rows]

    def install_folders(self) -> list[str]:
        return [self.machine.rocm_path] if self.machine.rocm_path else []


def has_vulkan(gpu: Gpu) -> bool:
    """Mesa's Vulkan driver refuses the CDNA boards, which have no graphics engine."""
    return not (gpu.model.gfx or "").startswith(_CDNA)


def _rocm(machine: Machine) -> Iterator[Package]:
    if not machine.rocm:
        return
    hip = f"libamdhip64.so libamdhip64.so.{machine.rocm.partition('.')[0]}"
    hsa = "libhsa-runtime64.so libhsa-runtime64.so.1"
    rows = [
        ("rocm-core", "ROCm release information", "librocm-core.so.1", ""),
        ("hsa-rocr", "HSA runtime", hsa, ""),
        ("rocm-hip-runtime", "HIP runtime", hip, ""),
        ("rocminfo", "ROCm agent listing", "", "rocminfo rocm_agent_enumerator"),
    ]
    if not machine.wsl:  # both need the kernel driver, and AMD leaves them out on WSL
        rows.append(("rocm-smi-lib", "ROCm system management", "librocm_smi64.so", "rocm-smi"))
        rows.append(("amd-smi-lib", "AMD system management", "libamd_smi.so", "amd-smi"))
    elif machine.wsl.rocdxg:
        rows.append(("rocdxg-roct", "ROCm over /dev/dxg", "librocdxg.so", ""))
    root = machine.rocm_path
    for name, summary, sonames, programs in rows:
        files = paths_in(f"{root}/lib", sonames), paths_in(f"{root}/bin", programs)
        optional = _full_install(machine.rocm) if sonames == hip else _soname(sonames, machine.rocm)
        yield Package(name, f"{machine.rocm}-1", summary, *files, paths_in(f"{root}/lib", optional))


@cache
def _full_install(rocm: str) -> str:
    """The names of the libraries that a full install adds to HIP."""
    pairs = (f"{name} {soname}" for name in _BESIDE_HIP if (soname := _soname(name, rocm)))
    return " ".join(["libamdocl64.so", *pairs])


def _soname(library: str, rocm: str) -> str:
    """The name by which programs are linked to the library, if the tables have one."""
    major = latest_in(numbers(rocm), (_MAJORS | _BESIDE_HIP).get(library, "none"))
    return "" if major == "none" else f"{library}.{major}"


STACK = AmdStack
