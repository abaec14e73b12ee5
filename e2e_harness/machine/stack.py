"""What a vendor puts on a machine: kernel modules, device nodes and packages."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from e2e_harness.machine.model import Build, BuildState, DriverState, Gpu, Machine
from e2e_harness.machine.vendor import Vendor, vendors


@dataclass(frozen=True)
class Module:
    name: str
    size: int
    used_by: tuple[str, ...] = ()
    version: str | None = None  # an in-tree module has none
    out_of_tree: bool = False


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


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    summary: str = ""
    libraries: tuple[str, ...] = ()  # paths
    tools: tuple[str, ...] = ()  # paths
    optional_libraries: tuple[str, ...] = ()  # paths that a real install may lack


class Stack:
    """One vendor's driver and software on one machine. Its `stack.py` names a subclass `STACK`.

    The defaults suit a driver that comes with the kernel and has only DRM nodes.
    """

    in_tree_folder = "kernel/drivers/gpu/drm/{module}"  # unless DKMS built the module
    wsl_libraries: tuple[str, ...] = ()  # what its Windows driver puts in /usr/lib/wsl/lib
    optional_wsl_libraries: tuple[str, ...] = ()
    wsl_tools: tuple[str, ...] = ()

    def __init__(self, vendor: Vendor, machine: Machine) -> None:
        self.machine = machine
        self.driver = machine.drivers[vendor.name]
        self.gpus = machine.gpus_of(vendor.name)

    def modules(self) -> Iterable[Module]:
        """Its lines in /proc/modules. Asked only when the driver is loaded as a module."""
        by_dkms = self.driver.state is DriverState.DKMS
        version = self.driver.version if by_dkms else None
        names = dict.fromkeys(gpu.module for gpu in self.gpus) or [self.driver.module]
        return [Module(name, 4194304, version=version, out_of_tree=by_dkms) for name in names]

    def nodes(self) -> Iterable[DeviceNode]:
        """Its nodes outside /dev/dri. Asked only when the driver is loaded."""
        return ()

    def packages(self) -> Iterable[Package]:
        return ()

    def mesa_drivers(self) -> Iterable[str]:
        """The names of the distribution's Vulkan drivers that can use its GPUs."""
        return ()

    def library_files(self) -> dict[str, str]:
        """For each soname that is only a link, the name of the file beside it."""
        return {}

    def editions(self) -> Iterable[dict[str, str]]:
        """Values for its `packages.toml`, which is read once with each. The last has priority."""
        return [{"driver": self.driver.version}]

    def doubt_about(self, installing: Collection[str]) -> str | None:
        """If the effect of installing these packages is unknown, say why. That makes it a gap."""
        return None

    def misleads(self, hosts_library: str) -> bool:
        """Whether the host's library at this path would miss GPUs that the machine's own finds."""
        return False

    def build(self) -> Build:
        """What DKMS holds of its module: as `dkms:` says, or else as the driver's state implies."""
        driver = self.driver
        needs_dkms = driver.has_module_file and "dkms" in self.in_tree_folder
        is_there = (driver.state is DriverState.DKMS or needs_dkms) and not self.machine.container
        implied = Build(driver.version, BuildState.INSTALLED if is_there else BuildState.ABSENT)
        return self.machine.dkms.get(driver.module, implied)

    def install_folders(self) -> Iterable[str]:
        """The folders that it has to itself. The libraries and tools in them become files."""
        return ()


def stacks(machine: Machine) -> dict[str, Stack]:
    """Every vendor's stack, by name, whether or not the machine has its GPUs."""
    return {name: vendor.part("stack").STACK(vendor, machine) for name, vendor in vendors().items()}
