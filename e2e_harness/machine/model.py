"""`Machine`: the one value from which files, tool answers and driver answers all derive.

It holds what a description decides. What follows from that is derived once, in `pci`
(the devices on the bus), `nodes` (device nodes), `kernel` (banner, modules), `software`
(packages, libraries, tools, groups, environment) and `sensors`.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from e2e_harness.machine.faults import FunctionFault, PathFault, ToolFault, ToolFaultKind
from e2e_harness.machine.gpu import Gpu, GpuModel, GpuState, MigSlice, PciAddress

# The parts of a Machine that `gpu` defines can be imported from here too.
__all__ = ["Gpu", "GpuModel", "GpuState", "Machine", "MigSlice", "PciAddress"]

FELL_OFF_THE_BUS = 79  # the Xid of a GPU that is lost
_DEBIAN_ARCHES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "ppc64le": "ppc64el",
    "armv7l": "armhf",
    "loongarch64": "loong64",
}


class Mark(NamedTuple):
    """What a package manager remembers about an installed package."""

    is_automatic: bool = False  # it was installed only because another package needs it
    is_held: bool = False

    def __str__(self) -> str:
        if self.is_automatic:
            return "auto-hold" if self.is_held else "auto"
        return "hold" if self.is_held else "manual"


class Platform(StrEnum):
    BARE_METAL = "bare-metal"
    WSL2 = "wsl2"
    CONTAINER = "container"


class DriverState(StrEnum):
    DKMS = "dkms"
    IN_TREE = "in-tree"
    BUILT_IN = "built-in"
    NOT_LOADED = "not-loaded"  # installed, but not in the running kernel
    ABSENT = "absent"


@dataclass(frozen=True)
class Driver:
    """A vendor's kernel driver. On WSL it is absent, and `version` is that of Windows' driver."""

    module: str  # its kernel module
    state: DriverState
    version: str
    signed: bool = False  # Secure Boot lets it be loaded; one that is loaded counts as signed
    unloaded: tuple[str, ...] = ()  # its other modules that are not in the kernel, though it is

    @property
    def loaded(self) -> bool:
        return self.state not in (DriverState.NOT_LOADED, DriverState.ABSENT)

    @property
    def has_module_file(self) -> bool:
        return self.state not in (DriverState.BUILT_IN, DriverState.ABSENT)


@dataclass(frozen=True)
class Os:
    name: str  # "ubuntu-24.04"
    release: dict[str, str]  # os-release, in its order, unquoted
    packaging: str  # "deb", "rpm" or "pacman"
    compiler: str  # the part of /proc/version that names it
    build: str  # `uname -v`


class NumaNode(NamedTuple):
    """None stands for an even share of what the other nodes leave."""

    id: int
    cores: int | None = None
    memory: int | None = None


@dataclass(frozen=True)
class Cpu:
    model: str
    vendor: str  # a key of `processors.CPU_VENDORS`
    sockets: int
    cores: int  # in each socket
    threads: int  # in each core
    numa_nodes: int  # those with CPUs, in all sockets; they are also KFD's first nodes
    clock: int  # MHz
    listed_nodes: tuple[NumaNode, ...] = ()  # if the description lists them, by rising id

    @property
    def nodes(self) -> tuple[NumaNode, ...]:
        """Every NUMA node, with CPUs or without."""
        return self.listed_nodes or tuple(map(NumaNode, range(self.numa_nodes)))

    @property
    def node_ids(self) -> list[int]:
        """The ids of the nodes that have CPUs. They may have gaps."""
        return [node.id for node in self.nodes if node.cores != 0]

    @property
    def count(self) -> int:
        """Logical CPUs."""
        return self.sockets * self.cores * self.threads


@dataclass(frozen=True)
class Display:
    """A display device that no compute runtime of ours sees: a BMC, or a GPU kept for a guest."""

    name: str  # "aspeed"
    vendor_id: int
    device_id: int
    vendor_name: str
    pci_name: str
    pci_class: int
    revision: int
    driver: str | None
    pci: PciAddress
    card: int | None
    render: int | None
    audio_id: int | None = None  # the device id of the audio function at .1
    iommu_group: int | None = None  # if the description states it


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    groups: tuple[str, ...]  # beyond the user's own; `software.groups` has their ids
    home: str
    shell: str = "/bin/bash"


@dataclass(frozen=True)
class Wsl:
    distro: str = "Ubuntu"
    dxg: bool = True  # /dev/dxg and /usr/lib/wsl/lib: Windows passes its GPUs in
    rocdxg: bool = True  # ROCm's bridge to /dev/dxg is installed
    interop: bool = True  # Windows' shells can be run


@dataclass(frozen=True)
class Cgroup:
    """The control group of the user's programs. A limit of None is no limit."""

    version: int = 2
    memory: int | None = None
    memory_used: int = 0  # its whole charge, of which `cache` could be reclaimed
    cache: int = 0
    cpus: float | None = None  # a quota of time, in CPUs
    cpuset: str | None = None  # "0-3,8"
    pids: int | None = None
    path: str | None = None  # None: a container sees its own group as the top one
    limits_at: str | None = None  # the group that has the limits, if it is one above `path`


@dataclass(frozen=True)
class Jetson:
    """What marks the board around a Tegra chip."""

    model: str  # as the device tree names it
    compatible: tuple[str, ...]
    l4t: str  # the release of Linux for Tegra: "36.4.3"


@dataclass(frozen=True)
class Planted:
    """An answer that a description plants. In `args`, "*" is one word and "..." the rest."""

    args: tuple[str, ...]
    stdout: str = ""
    stderr: str = ""
    exit: int = 0
    then: dict[str, Any] = field(default_factory=dict)  # laid over the machine by the call


@dataclass(frozen=True)
class Tool:
    """What `tools:` says of one tool. `software.tools` lists all that the machine has."""

    mode: str = "stand-in"  # or "absent", or "real"
    answers: tuple[Planted, ...] = ()


LibraryAnswer = str | dict[str, str]  # an error's name, or the values that a function wrote


@dataclass(frozen=True)
class LibrarySetting:
    """What `libraries:` says of one library. `software.gpu_libraries` lists all the machine's."""

    mode: str = "simulated"  # or "absent", or "real"
    faults: dict[str, FunctionFault] = field(default_factory=dict)  # by function
    recorded: dict[str, LibraryAnswer] = field(default_factory=dict)  # a real one's, by question


@dataclass(frozen=True)
class File:
    """What `files:` says of one path."""

    kind: str  # "file", "link", "dir", "absent", or "mode" to change only that
    content: bytes = b""
    target: str = ""
    mode: int | None = None  # None: that of the file that it replaces, else the usual


@dataclass(frozen=True)
class Available:
    """What `available:` says of a package that can be installed."""

    version: str = "1.0"
    depends: tuple[str, ...] = ()
    files: dict[str, File] = field(default_factory=dict)


@dataclass(frozen=True)
class Download:
    """What `urls:` says that a URL serves."""

    content: bytes = b""
    status: int = 200


class BuildState(StrEnum):
    ABSENT = "absent"
    ADDED = "added"  # DKMS has its source
    FAILED = "failed"  # added, by a package whose script then failed to build it
    BUILT = "built"
    INSTALLED = "installed"  # where modprobe finds it


@dataclass(frozen=True)
class Build:
    """How far DKMS has got with a module, whichever module is loaded now."""

    version: str
    state: BuildState


class Xid(NamedTuple):
    """An error that a GPU has reported, by the number that its driver gives it."""

    gpu: int  # in Machine.gpus
    code: int


@dataclass(frozen=True)
class Machine:
    """A resolved description. It holds nothing of where it was described."""

    platform: Platform
    os: Os
    kernel: str  # `uname -r`
    arch: str  # `uname -m`
    hostname: str
    cpu: Cpu
    memory: int
    drivers: dict[str, Driver]  # by vendor; every vendor has one
    gpus: tuple[Gpu, ...]  # in KFD order
    displays: tuple[Display, ...]
    rocm: str | None
    user: User
    cmdline: str = ""
    secure_boot: bool = False
    container: str | None = None  # "docker", "podman" or "kubernetes"; set only in a container
    wsl: Wsl | None = None  # set only on WSL
    xcp_separator: str = "_"  # kernels name partition devices amdgpu_xcp_N or amdgpu_xcp.N
    has_drivers_layouts: bool = False  # of metrics files, even where old tools abort at them
    xids: tuple[Xid, ...] = ()  # since boot, oldest first
    env: dict[str, str] = field(default_factory=dict)  # `software.environment` has them all
    packages: dict[str, str | None] = field(default_factory=dict)  # as said; None removes one
    tools: dict[str, Tool] = field(default_factory=dict)
    files: dict[str, File] = field(default_factory=dict)
    path_faults: dict[str, PathFault] = field(default_factory=dict)  # by path or glob
    tool_faults: dict[str, ToolFault] = field(default_factory=dict)
    libraries: dict[str, LibrarySetting] = field(default_factory=dict)
    available: dict[str, Available | None] = field(default_factory=dict)  # None: it does not exist
    urls: dict[str, Download] = field(default_factory=dict)
    dkms: dict[str, Build] = field(default_factory=dict)  # by module; `Stack.build` has the default
    package_marks: dict[str, Mark] = field(default_factory=dict)
    cgroup: Cgroup | None = None  # as said; `cgroups.cgroup_of` gives every container one
    jetson: Jetson | None = None  # set only where the GPU is a Tegra chip's

    def is_same(self, other: "Machine") -> bool:
        """Whether they render alike. `==` ignores the order of files and faults, which matters."""
        return self is other or (self == other and repr(self) == repr(other))

    def mark_of(self, package: str) -> Mark:
        return self.package_marks.get(package, Mark())

    def gpus_of(self, vendor: str) -> tuple[Gpu, ...]:
        """All of a vendor's devices, whether or not a program can reach them."""
        return tuple(gpu for gpu in self.gpus if gpu.vendor == vendor)

    def reaches(self, vendor: str) -> bool:
        """Whether anything connects this vendor's runtime to its GPUs: a driver, or /dev/dxg."""
        return self.wsl.dxg if self.wsl else self.drivers[vendor].loaded

    def runtime_gpus(self, vendor: str) -> tuple[Gpu, ...]:
        """For users' steps: what a runtime would list, before masks, permissions and path faults.

        The harness itself asks `Observed.usable`, which follows the machine's files.
        """
        gpus = self.gpus_of(vendor) if self.reaches(vendor) else ()
        return tuple(gpu for gpu in gpus if gpu.granted and gpu.state is not GpuState.LOST)

    def fault_of(self, tool: str) -> ToolFaultKind | None:
        """The kind of the tool's fault, if it has one."""
        return self.tool_faults[tool].kind if tool in self.tool_faults else None

    @property
    def boards(self) -> tuple[Gpu, ...]:
        """One Gpu for each PCI device: its first partition."""
        return tuple(gpu for gpu in self.gpus if gpu.partition_id == 0)

    @property
    def kfd_gpus(self) -> tuple[Gpu, ...]:
        """The GPU nodes of the KFD topology, the withheld and the lost among them."""
        return self.gpus_of("amd") if self.drivers["amd"].loaded else ()

    @property
    def debian_arch(self) -> str:
        return _DEBIAN_ARCHES.get(self.arch, self.arch)

    @property
    def is_guest(self) -> bool:
        """Whether it runs under a hypervisor."""
        return self.wsl is not None or any(gpu.model.virtual_function for gpu in self.gpus)

    def numa_affinity(self, gpu: Gpu) -> int:
        """A GPU's `numa_node` file, which reads -1 where there is only one node."""
        return gpu.numa_node if gpu.has_numa_affinity and len(self.cpu.nodes) > 1 else -1

    @property
    def rocm_path(self) -> str | None:
        """The install itself; /opt/rocm is a link to it."""
        return f"/opt/rocm-{self.rocm}" if self.rocm else None
