"""How the live side asks a vendor about a machine.

Each vendor's folder has a `probe` module, whose `PROBE` is a `VendorProbe`. What drift and capture
need to know of a vendor is a table beside it, `drift.yaml`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import cache

from e2e_harness.machine.model import DriverState
from e2e_harness.machine.vendor import Vendor, vendors
from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.gpus import MemoryRow, Runner, RunnerGpu, Slot
from e2e_harness.probe.pci import Card
from e2e_harness.probe.tree import FileTree
from e2e_harness.probe.values import Data

Call = tuple[str, tuple[str, ...]]  # a tool and its arguments


class VendorProbe(ABC):
    """The defaults suit a vendor with no tools and no masks. Only `boards` must be written."""

    in_every_kernel = True  # every distribution's kernel comes with its module
    driver_folder = ""  # exists only while its driver works
    gpu_folder = ""  # lists its GPUs and their partitions, even in a recording without PCI
    gpu_tool = ""  # lists its GPUs and their slices, even on WSL
    signs: tuple[str, ...] = ()  # globs of files that alone show a tree to be a machine's
    recorded_alone: Mapping[str, str] = {}  # folders that people copy alone, by a name in each
    memory_tools: Mapping[str, Callable[[Tools], Iterator[MemoryRow]]] = {}  # the best first

    def __init__(self, vendor: Vendor) -> None:
        self.vendor = vendor

    def gpus_among(self, tree: FileTree, cards: list[Card]) -> list[Card]:
        """This vendor's cards, except those that another driver holds, such as vfio-pci."""
        drivers = ("", *self.vendor.modules)
        return [c for c in cards if c.vendor_id == self.vendor.pci_id and c.driver in drivers]

    @abstractmethod
    def boards(self, tree: FileTree, tools: Tools, cards: list[Card], host: Data) -> list[Data]:
        """A description's `gpus`, given its PCI devices and the description of the host."""

    def other_keys(self, tree: FileTree) -> Data:
        """More keys of the description, which only this vendor's files tell."""
        return {}

    def guessed_keys(self, tools: Tools, description: Data) -> list[str]:
        """Those of its own keys for which a replay has only a guess, such as `gpus.0.mig`."""
        return []

    def driver_versions(self, tree: FileTree, tools: Tools) -> list[str]:
        """Versions to try where /sys/module gives none."""
        return []

    def guess_driver(self, tree: FileTree) -> DriverState:
        """How a loaded driver was built, judged from a recording without /sys/module."""
        return DriverState.IN_TREE if self.in_every_kernel else DriverState.DKMS

    def numa_cpus(self, tree: FileTree) -> list[int]:
        """The number of CPUs in each NUMA node, if its driver reports that."""
        return []

    def host_memory(self, tree: FileTree) -> int:
        """The host's memory in bytes, if its driver reports that, else zero."""
        return 0

    def extra_calls(self, stdout_of: Callable[[Call], str]) -> list[Call]:
        """The probe's own calls, for a capture to record. `stdout_of` asks the simulated twin."""
        return []

    def runner_gpus(
        self, runner: Runner, tree: FileTree, tools: Tools, problems: list[str]
    ) -> Iterator[RunnerGpu]:
        """The GPUs that tags and masks count. Only this decides whether a live GPU is usable."""
        return iter(())

    def slots(self, runner: Runner, masks: Mapping[str, str]) -> list[Slot]:
        """What the masks leave of its GPUs. Raises BadInput for an entry that names none."""
        return []

    def mask_for(self, runner: Runner, names: list[str]) -> dict[str, str]:
        """The variables that leave only the slots with these names visible."""
        return {}

    def memory_in_files(self, tree: FileTree, gpu: RunnerGpu) -> list[MemoryRow]:
        """A GPU's memory as its driver's files give it, for a runner without `memory_tools`."""
        return []


@cache
def probes() -> dict[str, VendorProbe]:
    """Every vendor's probe, by the vendor's name."""
    return {name: vendor.part("probe").PROBE for name, vendor in vendors().items()}
