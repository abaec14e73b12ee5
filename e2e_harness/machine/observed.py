"""`Observed`: what a program can see of a machine, once its `files` and faults are applied.

Stand-ins, driver answers and fake-vllm read only this, so they agree with the files and with each
other. `render.host_root` works it out once, and every computed stand-in call loads it.
"""

import errno
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from e2e_harness.base.errors import ReadHangs
from e2e_harness.machine.model import Gpu, Machine
from e2e_harness.machine.pci import PciDevice
from e2e_harness.machine.render.entries import HANG
from e2e_harness.machine.stack import DeviceNode

EFI_VARIABLES = "/sys/firmware/efi/efivars"
SECURE_BOOT = f"{EFI_VARIABLES}/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
MODULE_SETTINGS = "/etc/modprobe.d"  # in `Observed.files`, the text of all the folders' settings
MODULE_FOLDERS = ("/usr/lib/modprobe.d", "/run/modprobe.d", MODULE_SETTINGS)  # the last name wins


def waited_for(error: int) -> int:
    """Return the errno that a read gives, or raise ReadHangs if it never returns."""
    if error == HANG:
        raise ReadHangs
    return error


class FileRead(NamedTuple):
    """What came of reading a file. The text is empty if there is an error."""

    text: str = ""
    error: int = 0  # an errno, or HANG


class MonitoredGpu(NamedTuple):
    """A GPU as its vendor's monitoring tools find it."""

    gpu: Gpu  # with what its files say in place of what was described
    readings: dict[str, int | None]  # named and scaled as in `sensors`; None if unreadable
    texts: dict[str, str]  # of the settings whose files are changed or absent; "" if unreadable
    hung: frozenset[str] = frozenset()  # the readings and texts that never come

    def read(self, name: str) -> int | None:
        if name in self.hung:
            raise ReadHangs
        return self.readings[name]

    def text(self, name: str, usual: object) -> object:
        """A setting as its file has it, or None if that is unreadable."""
        if name in self.hung:
            raise ReadHangs
        return (self.texts[name] or None) if name in self.texts else usual


class GpuStack(NamedTuple):
    """One vendor's GPUs, as each layer of its software finds them. Errors are errnos, or HANG."""

    listed: tuple[Gpu, ...] = ()  # by the driver, whether or not their nodes open
    usable: tuple[Gpu, ...] = ()  # by the compute runtime, in its order, before any mask
    monitored: tuple[MonitoredGpu, ...] = ()  # in the monitoring tools' order
    runtime_error: int = 0  # why the runtime does not start
    monitor_error: int = 0  # why the monitoring tools do not start
    driven: tuple[MonitoredGpu, ...] = ()  # as the driver answers for them, found by tools or not


@dataclass(frozen=True)
class Observed:
    machine: Machine  # for what no file can change, such as the packages and the CPU
    files: Mapping[str, FileRead]  # the few that tools parse themselves, by their usual path
    pci: tuple[PciDevice, ...]  # as /sys/bus/pci/devices lists them
    pci_errors: dict[str, int]  # the files there that could not be read
    nodes: dict[str, DeviceNode]  # those that are in /dev
    libraries: dict[str, str]  # soname to path, of those that would load
    broken: frozenset[str]  # the tools and libraries whose files were taken away or spoilt
    replaced_tools: frozenset[str]  # those whose own path the description has changed
    open_errors: dict[str, int]  # of each node, for this user: 0 if it opens
    stacks: dict[str, GpuStack]  # by vendor, for this user
    as_root: "Observed | None" = None  # what root sees; None if this is it
    without_drivers: "Observed | None" = None  # only if a tool has the `driver-not-loaded` fault

    def read(self, path: str) -> FileRead:
        """Read one of `files`. Raises ReadHangs where the real read would never return."""
        waited_for(self.files[path].error)
        return self.files[path]

    def groups_of(self, user: str) -> list[str]:
        """The groups that list this user in /etc/group, which they get at their next login."""
        rows = (row.split(":") for row in self.files["/etc/group"].text.splitlines())
        return [row[0] for row in rows if row[1:] and user in row[-1].split(",")]

    def open_error(self, path: str) -> int:
        """The errno with which the user fails to open a device node, or 0."""
        return self.open_errors.get(path, errno.ENOENT)

    def usable(self, vendor: str) -> tuple[Gpu, ...]:
        """The GPUs on which the user can compute, in the runtime's order, before any mask."""
        return self.stacks[vendor].usable
