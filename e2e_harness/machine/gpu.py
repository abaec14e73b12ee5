"""A GPU as the table lists it (`GpuModel`), and as it sits in one machine (`Gpu`)."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from e2e_harness.machine.vendor import vendors

MIB = 2**20
GIB = 2**30

VENDOR_IDS = {name: vendor.pci_id for name, vendor in vendors().items()}
PARTITION_MODES = {"spx": 1, "dpx": 2, "tpx": 3, "qpx": 4, "cpx": None}  # None: a part for each die


class PciAddress(NamedTuple):
    """Sorts as the kernel enumerates, and prints as sysfs spells it: `0000:c7:00.0`."""

    domain: int
    bus: int
    device: int = 0
    function: int = 0

    def __str__(self) -> str:
        return f"{self.domain:04x}:{self.bus:02x}:{self.device:02x}.{self.function:x}"

    @property
    def location_id(self) -> int:
        """Bus, device and function in the 16 bits that PCI gives them."""
        return self.bus << 8 | self.device << 3 | self.function


class GpuState(StrEnum):
    """Whether a board is healthy, and if not, what is wrong with it."""

    OK = "ok"
    LOST = "lost"  # fell off the bus: still listed, but nothing on it answers
    SUSPENDED = "suspended"  # runtime power management: sensors give EBUSY
    BUSY = "busy"  # another process holds all of its compute and nearly all of its memory


class MigProfile(NamedTuple):
    vram: int
    multiprocessors: int


@dataclass(frozen=True)
class GpuModel:
    """One row of the GPU table. Sizes are bytes, clocks MHz, and counts those of a PCI device."""

    name: str  # "mi300x"
    vendor: str  # a key of VENDOR_IDS
    device_id: int
    product: str  # the name in the vendor's tools: "AMD Instinct MI300X"
    pci_name: str  # the name in pci.ids: "Aqua Vanjaram [Instinct MI300X]"
    vram: int  # of an integrated GPU, the carve-out; 0 where there is no figure at all
    pci_class: int = 0x0300  # base class and subclass
    revision: int = 0
    subsystem_vendor_id: int = 0
    subsystem_id: int = 0
    integrated: bool = False  # shares the system's memory
    virtual_function: bool = False
    audio_id: int | None = None  # the device id of the audio function at .1
    vbios: str = ""
    vram_type: str = "GDDR6"
    vram_width: int = 256
    clock: int = 2000
    memory_clock: int = 1000
    power_cap: int = 300  # watts
    pcie_generation: int = 4
    # AMD
    gfx: str | None = None  # "gfx942"
    gc_version: str | None = None  # "9.4.3": the graphics IP, which is not the target
    compute_units: int = 0
    shader_engines: int = 1
    shader_arrays: int = 1  # in each engine
    l1_cache: int = 32 * 1024
    l2_cache: int = 4 * MIB  # in each die
    l3_cache: int = 0
    dies: int = 1  # compute dies (XCCs); a board with several can be partitioned
    xgmi: bool = False  # boards of this model link to each other
    kfd: dict[str, int] = field(default_factory=dict)  # KFD properties that differ from the usual
    # NVIDIA
    architecture: str | None = None  # "Hopper"
    compute_capability: str | None = None  # "9.0"
    vram_reserved: int = 0  # held by the driver: free = total - reserved - used
    multiprocessors: int = 0
    mig_profiles: dict[str, MigProfile] = field(default_factory=dict)  # by name: "3g.40gb"
    devices_per_board: int = 1  # each has its own PCI address, and all the figures above
    platform_device: str | None = None  # "17000000.gpu", if it is part of a chip and not on PCI
    compatible: str | None = None  # "nvidia,ga10b": how the device tree then names it

    @property
    def vendor_id(self) -> int:
        return VENDOR_IDS[self.vendor]

    @property
    def is_igpu(self) -> bool:
        """Whether it is a laptop's kind, with few sensors and no serial. An MI300A is not."""
        return self.integrated and self.dies == 1

    @property
    def partition_modes(self) -> dict[str, int]:
        """Each compute partition mode that suits its dies, with the parts that the mode makes."""
        parts = {mode: n or self.dies for mode, n in PARTITION_MODES.items()}
        return {mode: n for mode, n in parts.items() if self.dies % n == 0}

    @property
    def gfx_version(self) -> tuple[int, int, int]:
        """Major, minor and stepping: gfx90a is (9, 0, 10). Zeros on other vendors' GPUs."""
        digits = (self.gfx or "gfx000").removeprefix("gfx")
        return int(digits[:-2]), int(digits[-2], 16), int(digits[-1], 16)

    @property
    def gfx_target_version(self) -> int:
        major, minor, stepping = self.gfx_version
        return major * 10000 + minor * 100 + stepping

    @property
    def wavefront_size(self) -> int:
        return 32 if self.gfx_version[0] >= 10 else 64

    @property
    def simd_per_cu(self) -> int:
        return 2 if self.gfx_version[0] >= 10 else 4


@dataclass(frozen=True)
class MigSlice:
    """One MIG device: a compute instance. Those of one GPU instance share its `vram`."""

    index: int  # on its GPU
    profile: str  # "3g.40gb", or "1c.3g.40gb" if it has only a part of its GPU instance
    uuid: str  # "MIG-..."
    vram: int
    multiprocessors: int
    gpu_instance: int
    compute_instance: int = 0  # within its GPU instance

    @property
    def compute_slices(self) -> int:
        """Its share of the GPU's compute: the 3 of `3g.40gb`, or the 1 of `1c.3g.40gb`."""
        return int(self.profile[0])

    @property
    def instance_profile(self) -> str:
        """The profile of its GPU instance."""
        return self.profile.rpartition("c.")[2]

    @property
    def instance_slices(self) -> int:
        return int(self.instance_profile[0])


@dataclass(frozen=True)
class Gpu:
    """One device as a runtime sees it. Partitions of one board share `pci` and `unique_id`."""

    index: int  # in Machine.gpus
    model: GpuModel
    pci: PciAddress
    numa_node: int
    card: int  # /dev/dri/cardN
    render: int  # /dev/dri/renderDN
    unique_id: int  # the board's 64-bit serial; 0 on an integrated AMD GPU
    uuid: str  # what a visibility mask calls it: "GPU-..."; "GPU-XX" where AMD has none
    vram: int  # this device's share
    vram_used: int
    board_vram: int = 0  # what its PCI device reports: all partitions together
    hwmon: int = 0  # /sys/class/hwmon/hwmonN
    gtt: int = 0  # AMD: the system memory that it may map
    compute_units: int = 0  # AMD: this device's share
    kfd_node: int | None = None  # AMD
    gpu_id: int | None = None  # AMD: KFD's handle, also called GUID
    partition: str | None = None  # "spx", "dpx", "tpx", "qpx" or "cpx"; None if it cannot be split
    memory_partition: str | None = None  # "nps1", "nps2", "nps4" or "nps8"
    partition_id: int = 0  # which part of its board
    partition_count: int = 1  # the parts that its mode makes, even if fewer are exposed
    spare_nodes: tuple[tuple[int, int], ...] = ()  # (card, render) kept for unmade partitions
    minor: int | None = None  # NVIDIA: /dev/nvidiaN
    mig: tuple[MigSlice, ...] = ()
    granted: bool = True  # False: a container or scheduler withholds it
    state: GpuState = GpuState.OK
    memory_node: int | None = None  # NVIDIA: the NUMA node that its own memory is
    first_on_board: PciAddress | None = None  # set on the other devices of a board with several
    has_numa_affinity: bool = True  # False: firmware names no node, so it counts as on the first
    module: str = ""  # the kernel module that drives it
    in_mig_mode: bool = False  # NVIDIA: it may be, and still have no `mig` devices

    @property
    def vendor(self) -> str:
        return self.model.vendor

    @property
    def name(self) -> str:
        return self.model.product

    @property
    def gfx(self) -> str | None:
        return self.model.gfx

    @property
    def is_on_pci(self) -> bool:
        """If not, its `pci` is all zeros, which is what runtimes report."""
        return self.model.platform_device is None

    @property
    def location_id(self) -> int:
        """KFD's id for its place, in which a partition's number replaces the PCI function."""
        return self.pci.location_id | self.partition_id

    @property
    def usable_memory(self) -> int:
        """What KFD offers a runtime: on an integrated GPU the GTT, if that beats the carve-out."""
        return max(self.vram, self.gtt) if self.model.is_igpu else self.vram

    @property
    def dies(self) -> int:
        return self.model.dies // self.partition_count
