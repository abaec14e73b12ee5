"""How NVIDIA's GPUs are joined to each other and to the CPUs, for nvidia-smi and for NVML."""

import re
from typing import NamedTuple

from e2e_harness.machine.model import Gpu, Machine, PciAddress
from e2e_harness.machine.processors import Processor, processors


class NvLinks(NamedTuple):
    links: int = 0
    speed: int = 0  # of each, in MB/s
    version: int = 0  # as nvmlNvlinkVersion_t counts


# By architecture, the links of a GPU that sits on a baseboard. Each leads to an NVSwitch.
_NVLINKS = {
    "Volta": NvLinks(6, 25781, 2),
    "Ampere": NvLinks(12, 25000, 4),
    "Hopper": NvLinks(18, 26562, 6),
    "Blackwell": NvLinks(18, 53125, 7),
}
_NOT_ON_BASEBOARD = re.compile(r"(?i)PCIe|NVL$|A30|GH200")  # in the name of a board with HBM
_BUS_ID = re.compile(r"(?i)(?:([0-9a-f]+):)?([0-9a-f]+):([0-9a-f]+)(?:\.([0-7]))?")
_SWITCH = 2  # of nvmlIntNvLinkDeviceType_t


def nvlinks(gpu: Gpu) -> NvLinks:
    """A GPU's active links. MIG turns them off, and a vGPU has none."""
    if gpu.in_mig_mode or gpu.model.virtual_function or _NOT_ON_BASEBOARD.search(gpu.name):
        return NvLinks()
    found = _NVLINKS.get(gpu.model.architecture or "", NvLinks())
    return found if "HBM" in gpu.model.vram_type else NvLinks()


def nvlink_values(gpu: Gpu) -> dict[str, int | str | None]:
    found = nvlinks(gpu)
    of_each = {"speed": found.speed, "version": found.version, "remote_type": _SWITCH}
    of_each |= {"state": 1, "errors": 0, "bytes": 0}
    return {
        "nvlink.count": found.links,
        **{f"nvlink.{name}": value if found.links else None for name, value in of_each.items()},
    }


def links_between(one: Gpu, other: Gpu) -> int:
    return min(nvlinks(one).links, nvlinks(other).links)


def pcie_path(one: Gpu, other: Gpu) -> str:
    """What lies between two GPUs on PCIe, as `nvidia-smi topo -m` abbreviates it."""
    return "PHB" if one.numa_node == other.numa_node else "SYS"


def parse_bus_id(text: str) -> PciAddress | None:
    """Read a PCI address as NVML and libcuda do, where the domain and the function are optional."""
    found = _BUS_ID.fullmatch(text)
    return PciAddress(*(int(part, 16) for part in found.groups("0"))) if found else None


def nearest_cpu(machine: Machine, gpu: Gpu) -> Processor:
    """The first CPU of the GPU's NUMA node."""
    return next(cpu for cpu in processors(machine.cpu) if cpu.node == gpu.numa_node)
