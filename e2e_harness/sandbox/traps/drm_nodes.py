"""Give the nodes in /dev/dri the device numbers by which libdrm tells them apart.

We may not make device nodes, so at boot each is /dev/zero, and all share its number. But a
terminal's minor number can be chosen, by opening new ones until it comes up. Each node can
therefore become a terminal with the node's minor, which a link in /sys/dev/char leads from.

That takes milliseconds, and the kernel has only some 3,000 terminals for all scenarios. So it
waits until a program loads libdrm or libudev, which shows as a mapping of their code.

A libdrm that is linked in statically shows no such sign. It takes each node for /dev/zero, looks
for that device's `device/drm` in /sys, and finds no GPU. That is a gap, and we notice it with no
trap: the path is a dangling link of ours, whose time of access the kernel sets on following it.
"""

import mmap
import os
import re
import stat
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import MISLED, NO_NUMBERS, Event, log_event
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.running import STATE
from e2e_harness.sandbox.root.layout import STORE, ZERO_IN_SYSFS
from e2e_harness.sandbox.root.view import View
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_NODES, _NUMBERS = "/dev/dri", "/sys/dev/char"
_TERMINALS = f"{STORE}/terminals"  # apart from /dev/pts, whose numbers are the programs' to take
_DRM_MAJOR, _TERMINAL_MAJOR = 226, 136
_READERS_OF_NUMBERS = ("drm", "udev")  # in a library's name, however a wheel has renamed it
_PROTECTION, _FLAGS, MAPPED_FILE = 2, 3, 4  # the places of mmap's arguments
MAPPING_CODE = Wanted("mmap", _PROTECTION, mmap.PROT_EXEC, mmap.PROT_EXEC)
_SHARED_FILE = Wanted("mmap", _FLAGS, mmap.MAP_SHARED | mmap.MAP_ANONYMOUS, mmap.MAP_SHARED)
_TRIPWIRE = f"{ZERO_IN_SYSFS}/device/drm"
_UNNUMBERED = (
    "a copy that is linked in statically found no GPU",
    "Link to libdrm.so.2, or start the program with `env LD_PRELOAD=libudev.so.1 env PROGRAM`.",
)


class DrmNodes(Trap):
    def __init__(self, view: View) -> None:
        self._view = view
        self._needed = False
        self._terminals: dict[int, int] = {}  # minor: the other end, without which it would go
        self._mappable: dict[str, int] = {}  # path: the node, opened while it was /dev/zero
        os.makedirs(os.path.dirname(_TRIPWIRE), 0o300)  # unreadable, so that no walk trips it
        os.symlink("nothing", _TRIPWIRE)
        os.utime(_TRIPWIRE, (0, 0), follow_symlinks=False)

    def wants(self) -> Iterable[Wanted]:
        return [MAPPING_CODE, _SHARED_FILE] if os.path.isdir(_NODES) else []

    def do_without(self, reason: Unsupported) -> str:
        return f"libdrm finds no GPU: {reason}."

    def machine_changed(self) -> None:
        if not self._needed:
            return
        try:
            with self._view.changing():
                self._number_nodes()
        except OSError as error:
            log_event(STATE, Event(NO_NUMBERS, _NODES, (str(error.strerror),), False, {}))

    def take_stock(self) -> None:
        if not self._needed and os.lstat(_TRIPWIRE).st_atime:
            os.utime(_TRIPWIRE, (0, 0), follow_symlinks=False)
            log_event(STATE, Event(MISLED, "libdrm", _UNNUMBERED, False, {}))

    def answer(self, call: Trapped) -> bool:
        """The kernel always does the mapping. We only prepare for it."""
        with suppress(OSError):  # it maps no file, or its caller has ended
            path = call.path_of(MAPPED_FILE)
            name = os.path.basename(path)
            if path in self._mappable:  # a terminal cannot be mapped
                call.replace_file(call.integer(MAPPED_FILE), self._mappable[path])
            elif any(part in name for part in _READERS_OF_NUMBERS):
                if not self._needed:
                    self.take_stock()
                    self._needed = True
                    self.machine_changed()
                self._reopen_nodes(call)
        return False

    def _reopen_nodes(self, call: Trapped) -> None:
        """Give their numbers to the nodes that the caller opened while they were /dev/zero."""
        for link in Path(f"/proc/{call.thread}/fd").iterdir():
            with suppress(OSError):  # another thread has closed it
                path = os.readlink(link)
                if path in self._mappable and link.stat().st_rdev != os.stat(path).st_rdev:
                    with open(os.open(path, os.O_RDWR | os.O_NOCTTY), "rb", 0) as node:
                        call.replace_file(int(link.name), node.fileno())

    def _number_nodes(self) -> None:
        names = os.listdir(_NODES) if os.path.isdir(_NODES) else []
        found = filter(None, (re.fullmatch(r"(?:card|renderD)(\d+)", name) for name in names))
        minors = {f"{_NODES}/{each[0]}": int(each[1]) for each in found}
        self._open_terminals(set(minors.values()))
        ours = os.stat(_TERMINALS).st_dev
        for path, minor in minors.items():
            node = os.lstat(path)
            if stat.S_ISCHR(node.st_mode) and node.st_dev != ours:
                self._become_terminal(path, minor, opens=bool(node.st_mode & stat.S_IRUSR))
        if os.path.isdir(_NUMBERS) and os.stat(_NUMBERS).st_mode & stat.S_IRUSR:
            for minor in self._terminals:
                self._link_number(minor)

    def _open_terminals(self, minors: set[int]) -> None:
        """The kernel gives out the lowest free number. Those that are not needed close again."""
        if not os.path.exists(_TERMINALS):
            os.mkdir(_TERMINALS)
            linux.mount("devpts", _TERMINALS, "devpts", options="newinstance,ptmxmode=0600")
        last = max(minors - self._terminals.keys(), default=-1)
        with ExitStack() as unneeded:
            for minor in sorted(set(range(last + 1)) - self._terminals.keys()):
                terminal = os.open(f"{_TERMINALS}/ptmx", os.O_RDWR | os.O_NOCTTY)
                if minor in minors:
                    self._terminals[minor] = terminal
                    linux.call("unlockpt", terminal)
                else:
                    unneeded.callback(os.close, terminal)

    def _become_terminal(self, path: str, minor: int, *, opens: bool) -> None:
        if path in self._mappable:
            os.close(self._mappable.pop(path))
        if opens:
            self._mappable[path] = os.open(path, os.O_RDWR)
        os.chmod(f"{_TERMINALS}/{minor}", 0o660 if opens else 0o060)
        linux.bind(f"{_TERMINALS}/{minor}", path)

    def _link_number(self, minor: int) -> None:
        """Lead from the terminal's number to wherever the real number leads."""
        real, ours = (f"{_NUMBERS}/{major}:{minor}" for major in (_DRM_MAJOR, _TERMINAL_MAJOR))
        if not os.path.islink(real):
            self._view.lay(Entry(ours, Kind.ABSENT))
        elif not os.path.islink(ours) or os.readlink(ours) != os.readlink(real):
            self._view.lay(Entry(ours, Kind.LINK, content=os.fsencode(os.readlink(real))))
