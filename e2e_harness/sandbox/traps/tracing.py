"""The trap that logs every path that programs name. It only watches, and answers nothing."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import DEVICE_CALL, PATH_USE, Event, EventWriter
from e2e_harness.machine.running import SCRIPT_START
from e2e_harness.sandbox.root.layout import REAL_PROC
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.path_calls import (
    AT_EMPTY_PATH,
    PATH_CALLS,
    GivenPath,
    Use,
    open_flags,
    paths_of,
)
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted, proc_fields

# Takes an absolute path, whether to follow a link at its end, and the thread that asks. Returns
# the path with no links, and a path at which we can read it. Raises OSError if nothing is there.
Finder = Callable[[str, bool, int], tuple[str, str]]

READ, LIST, LOOK, RUN, WRITE = "read", "list", "look", "run", "write"
_ACTIONS = {  # any other use is a write
    **dict.fromkeys((Use.STAT, Use.ACCESS, Use.INSPECT, Use.WATCH, Use.ENTER), LOOK),
    Use.READ_LINK: LOOK,
    Use.EXECUTE: RUN,
}
_LETTER = 0xFF00  # of an ioctl's code
_OWN_FOLDER = re.compile(r"^/proc/(?:self|thread-self)(?=/|$)|^/dev(?=/fd/)")


class Tracing(Trap):
    """`letters` are those of the ioctls that `DriverCalls` answers, and logs itself."""

    def __init__(self, state: Path, find: Finder, letters: str) -> None:
        self._log = EventWriter(state).write
        self._find = find
        self._letters = letters
        self._logged: set[tuple[str, ...]] = set()
        self._stand_ins = _StandInProcesses()

    def wants(self) -> Iterable[Wanted]:
        yield Wanted("ioctl", 1, _LETTER, ord("T") << 8, equal=False)  # T is for terminals
        for name, (first, *_) in PATH_CALLS.items():
            if first.use is Use.STAT and first.flags:  # glibc's fstat, which names no path
                yield Wanted(name, first.flags, AT_EMPTY_PATH, 0)
            elif first.text is not None:
                yield Wanted(name)

    def do_without(self, reason: Unsupported) -> str:
        raise Unsupported(f"programs cannot be traced here: {reason}") from None

    def machine_changed(self) -> None:
        self._logged.clear()

    def answer(self, call: Trapped) -> bool:
        try:
            if call.name == "ioctl":
                self._log_ioctl(call)
            else:
                for given in paths_of(call):
                    self._log_path(call, given)
        except OSError:
            pass  # a bad pointer or file number, which the kernel will refuse
        return False

    def _log_ioctl(self, call: Trapped) -> None:
        code, device = call.arguments[1] & 0xFFFFFFFF, call.path_of(0)
        if device.startswith("/dev/") and chr((code & _LETTER) >> 8) not in self._letters:
            request = f"ioctl {code:#010x}"
            if self._is_new(device, request):
                self._log(Event(DEVICE_CALL, device, (request,), True, {}))

    def _log_path(self, call: Trapped, given: GivenPath) -> None:
        if not given.text:
            return
        path = call.inside(given.text)
        if given.start:
            path = os.path.join(call.inside(os.readlink(given.start)), given.text)
        actions = _actions(call, given)
        if actions == [RUN]:
            with suppress(OSError):  # there is no such program, so the caller stays what it is
                readable = self._find(path, True, call.thread)[1]
                self._stand_ins.starts(call.thread, os.path.basename(path), readable)
                if call.thread not in self._stand_ins.nested:
                    self._log_once(call, given, path, RUN)
                return
        if not self._stand_ins.name_of(call.thread):
            for action in actions:
                self._log_once(call, given, path, action)

    def _log_once(self, call: Trapped, given: GivenPath, path: str, action: str) -> None:
        if self._is_new(path, action):
            try:
                found = self._find(path, given.follows, call.thread)[0]
            except PermissionError:
                found = path  # it lies in a folder that the machine denies
            except OSError:
                found = self._new_place(call, path) if _creates(call, given) else ""
            self._log(Event(PATH_USE, path, (action, found), True, {}))

    def _new_place(self, call: Trapped, path: str) -> str:
        """Where a new file will be, or nothing if none can be made there."""
        folder, name = os.path.split(path.rstrip("/"))
        try:
            place = os.path.join(self._find(folder, True, call.thread)[0], name)
        except OSError:
            return ""
        return "" if place.startswith(("/sys/", "/proc/")) else place

    def _is_new(self, *key: str) -> bool:
        is_new = key not in self._logged
        self._logged.add(key)
        return is_new


def find_in_namespaces(path: str, follow: bool, thread: int) -> tuple[str, str]:
    """The `Finder` of a supervisor that sees what the programs see."""
    path = _OWN_FOLDER.sub(f"/proc/{thread}", path)
    file = os.open(path, os.O_PATH if follow else os.O_PATH | os.O_NOFOLLOW)
    try:
        found = os.readlink(f"/proc/self/fd/{file}")
    finally:
        os.close(file)
    return found.replace(REAL_PROC, "/proc", 1), found


class _StandInProcesses:
    """Knows which threads work for a stand-in. What they read is no doing of the program's."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}  # thread: its stand-in, or "" for the program's own
        self.nested: set[int] = set()  # those that a stand-in has made run another program

    def name_of(self, thread: int) -> str:
        if self._names and thread not in self._names:
            lineage = list(self._unknown_lineage(thread))
            self._names |= dict.fromkeys(lineage, self._names.get(lineage[-1], ""))
        return self._names.get(thread, "")

    def starts(self, thread: int, name: str, program: str) -> None:
        """Note that a thread is about to become the program of that name."""
        if not (current := self.name_of(thread)):
            if _is_stand_in(program):
                self._names[thread] = name
        elif name == current and not _is_stand_in(program):  # it hands over to the real tool
            self._names[thread] = ""
            self.nested.discard(thread)
        else:
            self.nested.add(thread)

    def _unknown_lineage(self, thread: int) -> Iterator[int]:
        """The thread, its process and their forebears, up to the first that we know."""
        yield thread
        while thread not in self._names and thread not in (0, os.getpid()):
            status = proc_fields(f"/proc/{thread}/status")
            process = int(status["Tgid"])
            yield (thread := int(status["PPid"]) if process == thread else process)


def _is_stand_in(program: str) -> bool:
    if not (os.path.isfile(program) and os.access(program, os.R_OK)):
        return False
    with open(program, "rb") as file:
        return file.read(len(SCRIPT_START)) == SCRIPT_START.encode()


def _creates(call: Trapped, given: GivenPath) -> bool:
    if given.argument.use is Use.OPEN:
        return bool(open_flags(call)[0] & os.O_CREAT)
    return given.argument.use in (Use.CREATE, Use.REPLACE)


def _actions(call: Trapped, given: GivenPath) -> list[str]:
    if given.argument.use is not Use.OPEN:
        return [_ACTIONS.get(given.argument.use, WRITE)]
    flags = open_flags(call)[0]
    if flags & os.O_PATH:
        return [LOOK]
    if flags & os.O_RDWR:
        return [READ, WRITE]
    if flags & (os.O_WRONLY | os.O_CREAT):
        return [WRITE]
    return [LIST if flags & os.O_DIRECTORY else READ]
