"""What rocm-smi and amd-smi can read. Both go by sysfs, list GPUs by bus, and obey no mask."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from e2e_harness.fake_tools.outcomes import unavailable
from e2e_harness.machine.model import Gpu, Machine
from e2e_harness.machine.observed import MonitoredGpu, Observed, waited_for
from e2e_harness.vendors.amd import topology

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

    @property
    def bdf(self) -> str:
        """A partition's number takes the place of the PCI function."""
        return str(self.gpu.pci._replace(function=self.gpu.location_id & 7))

    @property
    def performance_level(self) -> str:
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

    def read(found: MonitoredGpu, name: str) -> int | None:
        taken = any(re.search(_KINDS[kind], name) for kind in unavailable(seen.machine, tool))
        return None if taken else found.read(name)

    return [
        SmiGpu(n, it.gpu, partial(read, it), it.text, seen.machine.numa_affinity(it.gpu))
        for n, it in enumerate(stack.monitored)
    ]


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
