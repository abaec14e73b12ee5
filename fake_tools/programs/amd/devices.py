"""What rocm-smi and amd-smi can read. Both go by sysfs, list GPUs by bus, and obey no mask."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from e2e_harness.fake_tools.outcomes import unavailable
from e2e_harness.fake_tools.programs.amd.driver import rocm_release
from e2e_harness.machine.model import Gpu, Machine
from e2e_harness.machine.observed import MonitoredGpu, Observed, waited_for
from e2e_harness.vendors.amd import topology

_Fact = TypeVar("_Fact")

# Earlier releases repeat the files of a board's first partition for its others, which have none.
FIRST_WITH_BARE_PARTITIONS = (6, 4, 1)
_IN_THE_TOPOLOGY = ("vram", "vram_used")  # the readings that KFD has for each partition
FAN_LEVELS, _FAN_RPM = 255, 3200  # at full speed
# The readings that each kind of the `not-available` fault takes away.
_KINDS = {
    "clocks": "clock",
    "fan": "fan",
    "memory": "vram|gtt",
    "power": "power|voltage",
    "temperature": "temperature",
    "utilization": "utilization",
}


class SmiGpu(NamedTuple):
    """A GPU under the index that the tools give it. `read` gives None for no reading."""

    number: int
    gpu: Gpu
    read: Callable[[str], int | None]
    text: Callable[[str, object], object]  # as `MonitoredGpu.text`
    numa_affinity: int
    is_bare: bool  # a partition for which the tools find none of its board's files

    def of_board(self, fact: _Fact) -> _Fact | None:
        """A fact that only the board's files give."""
        return None if self.is_bare else fact

    @property
    def bdf(self) -> str:
        """A partition's number takes the place of the PCI function."""
        return str(self.gpu.pci._replace(function=self.gpu.location_id & 7))

    @property
    def performance_level(self) -> str:
        if self.is_bare:
            return "n/a"
        level = str(self.text("performance_level", "auto"))
        return level if re.fullmatch("auto|low|high|manual|p[a-z]+_[a-z_]+", level) else "unknown"

    @property
    def fan_level(self) -> int | None:
        percent = self.read("fan")
        return percent and math.ceil(percent * FAN_LEVELS / 100)

    @property
    def fan_rpm(self) -> int | None:
        percent = self.read("fan")
        text = "" if percent is None else str(self.text("fan_rpm", percent * _FAN_RPM // 100))
        return int(text) if re.fullmatch("[0-9]{1,9}", text) else None

    @property
    def power_is_current(self) -> bool:
        """Boards with several dies report the socket's power now; the others an average."""
        return self.gpu.model.dies > 1


class SmiLink(NamedTuple):
    kind: str
    hops: int
    weight: int


def devices_for(seen: Observed, tool: str) -> list[SmiGpu]:
    stack = seen.stacks["amd"]
    waited_for(stack.monitor_error)
    repeats_boards = rocm_release(seen.machine) < FIRST_WITH_BARE_PARTITIONS

    def device(number: int, found: MonitoredGpu) -> SmiGpu:
        is_bare = bool(found.gpu.partition_id) and not repeats_boards

        def read(name: str) -> int | None:
            taken = any(re.search(_KINDS[kind], name) for kind in unavailable(seen.machine, tool))
            return None if taken or (is_bare and name not in _IN_THE_TOPOLOGY) else found.read(name)

        def text(name: str, usual: object) -> object:
            return None if is_bare else found.text(name, usual)

        return SmiGpu(number, found.gpu, read, text, seen.machine.numa_affinity(found.gpu), is_bare)

    return [device(number, found) for number, found in enumerate(stack.monitored)]


def links(machine: Machine, device: SmiGpu, others: list[SmiGpu]) -> list[SmiLink]:
    """How a device reaches each of the others, as the KFD topology has it."""
    gpu = device.gpu
    direct, indirect = topology.gpu_links(machine, gpu)
    known: dict[int | None, SmiLink] = {gpu.kfd_node: SmiLink("SELF", 0, 0)}
    known |= {link.to: SmiLink("XGMI", 1, link.weight) for link in direct}
    weights: dict[int | None, int] = {link.to: link.weight for link in indirect}

    def through_cpus(other: Gpu) -> SmiLink:
        hops = 2 if other.numa_node == gpu.numa_node else 3
        return SmiLink("PCIE", hops, weights.get(other.kfd_node, 2 * direct[0].weight))

    return [known.get(other.gpu.kfd_node) or through_cpus(other.gpu) for other in others]
