"""What NVIDIA puts on a machine: its driver's modules, nodes, libraries and nvidia-smi."""

import re
from collections.abc import Collection, Iterator

from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import DriverState, Gpu, Machine, MigSlice
from e2e_harness.machine.software import library_folder, packages, paths_in
from e2e_harness.machine.stack import DeviceNode, Module, Package, Stack
from e2e_harness.vendors.nvidia import tegra

_MAJOR = 195
_UVM_MAJOR, _CAPS_MAJOR = 510, 511  # the kernel picks these at boot
_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")
# The links for `ld`, and the libraries for video, graphics, OpenCL and debugging.
_OPTIONAL = (
    "libcuda.so libcudadebugger.so.1 libnvcuvid.so libnvcuvid.so.1 libnvidia-encode.so"
    " libnvidia-encode.so.1 libnvidia-opticalflow.so libnvidia-opticalflow.so.1 libnvoptix.so.1"
)
_OPTIONAL_ON_LINUX = (
    "libnvidia-cfg.so.1 libnvidia-fbc.so.1 libnvidia-ml.so libnvidia-nvvm.so.4"
    " libnvidia-opencl.so.1 libnvidia-ptxjitcompiler.so.1 libGLX_nvidia.so.0"
    " libEGL_nvidia.so.0 libnvidia-ngx.so.1"
)
_RELEASES = ("535.261.03", "550.163.01", "570.172.08", "575.64.03", "580.95.05")  # one a branch
_FIRST_FOR_BLACKWELL = 570
_OF_A_BRANCH = re.compile(r"nvidia-(driver|utils)-(\d+)")
_HAS_FILES = re.compile(r"nvidia-(driver|utils)(-\d+)?(-server)?(-open)?$")


class NvidiaStack(Stack):
    in_tree_folder = "updates/dkms"  # no kernel ships it
    wsl_libraries = _LIBRARIES
    optional_wsl_libraries = tuple(_OPTIONAL.split())
    wsl_tools = ("nvidia-smi",)

    def modules(self) -> Iterator[Module]:
        version, above = self.driver.version, ["nvidia_modeset"]
        if self.machine.jetson:  # where the module `nvidia` serves only the display
            yield from tegra.modules()
        else:
            yield Module("nvidia_uvm", 2097152, (), version, out_of_tree=True)
            above.insert(0, "nvidia_uvm")
        for name, size, used_by in (
            ("nvidia_drm", 131072, ()),
            ("nvidia_modeset", 1716224, ("nvidia_drm",)),
            ("nvidia", 11636736, tuple(above)),
        ):
            yield Module(name, size, used_by, version, out_of_tree=True)

    def nodes(self) -> Iterator[DeviceNode]:
        for gpu in self.gpus:
            assert gpu.minor is not None
            path = f"/dev/nvidia{gpu.minor}"
            yield DeviceNode(path, _MAJOR, gpu.minor, gpu=gpu, granted=gpu.granted)
            firsts = {piece: self.mig_minor(gpu, piece) for piece in gpu.mig}
            minors = {first + 1 + piece.compute_instance for piece, first in firsts.items()}
            for minor in sorted(minors.union(firsts.values())):
                path = f"/dev/nvidia-caps/nvidia-cap{minor}"
                yield DeviceNode(path, _CAPS_MAJOR, minor, "root", 0o444, gpu, gpu.granted)
        yield DeviceNode("/dev/nvidiactl", _MAJOR, 255)
        yield DeviceNode("/dev/nvidia-modeset", _MAJOR, 254)
        if self.machine.jetson:
            yield from tegra.nodes(self.gpus[0])
        else:
            yield DeviceNode("/dev/nvidia-uvm", _UVM_MAJOR, 0)
            yield DeviceNode("/dev/nvidia-uvm-tools", _UVM_MAJOR, 1)

    def packages(self) -> Iterator[Package]:
        machine, version = self.machine, self.driver.version
        if machine.jetson:
            yield from tegra.packages(machine, machine.jetson)
            return
        chosen = [name for name, has in machine.packages.items() if has and _HAS_FILES.match(name)]
        if self.driver.state is not DriverState.ABSENT and not any("driver" in n for n in chosen):
            usual = {"deb": f"nvidia-driver-{version.partition('.')[0]}", "pacman": "nvidia-utils"}
            chosen.append(usual.get(machine.os.packaging, "nvidia-driver"))
        files = paths_in(library_folder(machine), " ".join(_LIBRARIES))
        more = paths_in(library_folder(machine), f"{_OPTIONAL} {_OPTIONAL_ON_LINUX}")
        for name in chosen:
            tools = ("/usr/bin/nvidia-smi",)
            yield Package(name, f"{version}-1", "NVIDIA driver", files, tools, more)
        if self.gpus and machine.os.release.get("ID") == "ubuntu" and not machine.container:
            summary, tools = "Detect and install additional drivers", ("/usr/bin/ubuntu-drivers",)
            yield Package("ubuntu-drivers-common", "1:0.9.7.6", summary, tools=tools)

    def library_files(self) -> dict[str, str]:
        """Container toolkits read the driver's version from these names."""
        if self.machine.wsl:
            return {}
        if self.machine.jetson:
            return {"libcuda.so.1": "libcuda.so.1.1"}
        is_upgraded = self.machine.fault_of("nvidia-smi") is ToolFaultKind.VERSION_MISMATCH
        version = upgraded_version(self.machine) if is_upgraded else self.driver.version
        return {soname: soname.removesuffix("1") + version for soname in _LIBRARIES}

    def editions(self) -> list[dict[str, str]]:
        """A package with no branch in its name has the described version."""
        versions = [*_RELEASES, *([] if self.machine.wsl else [self.driver.version])]
        return [{"driver": version, "branch": version.partition(".")[0]} for version in versions]

    def doubt_about(self, installing: Collection[str]) -> str | None:
        found = list(filter(None, map(_OF_A_BRANCH.match, packages(self.machine))))
        new = [each for each in found if each.string in installing]
        if new and len({each[2] for each in found}) > 1:
            names = " and ".join(each.string for each in found)
            return f"{names} are of different branches, which conflict on a real machine."
        if needs_open_modules(self.machine):
            for each in (each for each in new if each[1] == "driver"):
                if int(each[2]) < _FIRST_FOR_BLACKWELL or not each.string.endswith("-open"):
                    needed = f"an -open driver of branch {_FIRST_FOR_BLACKWELL} or later"
                    return f"{each.string} cannot drive a Blackwell GPU, which needs {needed}."
        return None

    def mig_minor(self, gpu: Gpu, piece: MigSlice) -> int:
        """The minor of a GPU instance's capability node. Its compute instances have the next.

        After three of its own, the driver numbers 15 instances a GPU, with 9 capabilities each.
        """
        return 3 + ((gpu.minor or 0) * 15 + piece.gpu_instance) * 9

    def mig_minors(self) -> str:
        """The driver's list of those minors, which has every instance that 32 GPUs could hold."""
        parts = ["", *(f"ci{number}/" for number in range(8))]
        names = [f"gpu{n}/gi{gi}/{ci}access" for n in range(32) for gi in range(15) for ci in parts]
        return "".join(f"{name} {n}\n" for n, name in enumerate(["config", "monitor", *names], 1))


def upgraded_version(machine: Machine) -> str:
    """The version of libraries that refuse the loaded module: DKMS's, or else a later one."""
    driver = machine.drivers["nvidia"]
    if (build := machine.dkms.get(driver.module)) and build.version != driver.version:
        return build.version
    major, minor = [*re.findall(r"\d+", driver.version), "0", "0"][:2]
    return f"{major}.{int(minor) + 10}"


def needs_open_modules(machine: Machine) -> bool:
    return any(gpu.model.architecture == "Blackwell" for gpu in machine.gpus_of("nvidia"))


def banner(machine: Machine) -> str:
    """How the module names itself, in /proc/driver/nvidia/version and in the kernel's log."""
    module = f"NVIDIA UNIX Open Kernel Module for {machine.arch}"
    build = "Release Build  (builder@buildhost)  Tue Jul  8 18:08:21 UTC 2025"
    return f"{module}  {machine.drivers['nvidia'].version}  {build}"


STACK = NvidiaStack
