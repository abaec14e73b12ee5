"""The trap for programs as they start. It sees the calls that go round the stand-ins on PATH."""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import pairwise

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import LOST_ROOT, TOOL_CALL, Event, log_event
from e2e_harness.base.folders import read_file
from e2e_harness.machine.running import BIN, LOGGED_VARIABLES, SCRIPT_START, STATE
from e2e_harness.sandbox.orders import Watched
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted


class Execs(Trap):
    """`real_path` turns a program's path into the one at which the supervisor finds that file."""

    def __init__(self, watched: Watched, real_path: Callable[[str], str]) -> None:
        self._real_path = real_path
        self._watched = watched
        self._own = tuple(f"{folder}/" for folder in watched.own_folders)
        self._state = watched.root + STATE

    def wants(self) -> Iterable[Wanted]:
        # Syscalls mode redirects an execve to an execveat from file 0, which is no second call.
        return [Wanted("execve"), Wanted("execveat", 0, 0xFFFFFFFF, 0, equal=False)]

    def do_without(self, reason: Unsupported) -> str:
        return f"A host's tool that is run by its own path goes unlogged: {reason}."

    def answer(self, call: Trapped) -> bool:
        with suppress(OSError):  # a bad pointer, or no such file: the kernel will say which
            path = _program(call)
            name = os.path.basename(path)
            if name in self._watched.subjects and self._lost_root(call, path):
                log_event(self._state, Event(LOST_ROOT, name, (), False, {}))
                call.fail(errno.EPERM)
                return True
            if not self._is_tool(name):  # but it may be a link to one
                path = call.inside(linux.real_path(self._real_path(path)))
                name = os.path.basename(path)
            if self._is_tool(name) and self._is_the_hosts(call, path):
                variables = _environment(call).items()
                masks = {each: value for each, value in variables if each in LOGGED_VARIABLES}
                _, *args = list(map(call.text, call.pointers(_arguments(call)[1]))) or [name]
                log_event(self._state, Event(TOOL_CALL, name, tuple(args), True, masks))
        return False

    def _lost_root(self, call: Trapped, path: str) -> bool:
        root = _environment(call).get(self._watched.root_variable, "")
        return not root.strip("/") and os.access(path, os.X_OK)

    def _is_tool(self, name: str) -> bool:
        return name in self._watched.tools or os.path.isfile(f"{self._watched.root}{BIN}/{name}")

    def _is_the_hosts(self, call: Trapped, path: str) -> bool:
        """Whether a program of the host's is about to start, and nothing else logs that."""
        if path.startswith(self._own):
            return False
        if not (os.path.isfile(real := self._real_path(path)) and os.access(real, os.X_OK)):
            return False
        with open(real, "rb") as file:
            if file.read(len(SCRIPT_START)) == SCRIPT_START.encode():
                return False
        return not self._is_handed_over(call, os.path.basename(path))

    def _is_handed_over(self, call: Trapped, name: str) -> bool:
        """Whether the caller is a launcher or a stand-in of ours that is starting the real tool."""
        caller = os.fsdecode(read_file(f"/proc/{call.thread}/cmdline")).split("\0")
        script = "".join(caller[1:2])
        is_ours = script.endswith(f"{BIN}/{name}") or os.path.dirname(script).endswith("/programs")
        if is_ours and script.startswith(self._own):
            return True
        return any("host_tool import main" in code and to == name for code, to in pairwise(caller))


def _arguments(call: Trapped) -> tuple[int, ...]:
    """The path, the words and the environment. Before them, execveat has an open file."""
    return call.arguments[1:] if call.name == "execveat" else call.arguments


def _program(call: Trapped) -> str:
    """The program's path in full. With no path, execveat runs the open file itself."""
    has_file = call.name == "execveat" and call.integer(0) >= 0
    start = os.readlink(call.file(0) if has_file else f"/proc/{call.thread}/cwd")
    path = call.text(_arguments(call)[0])
    return call.inside(os.path.join(start, path) if path else start)


def _environment(call: Trapped) -> dict[str, str]:
    pairs = (call.text(each).partition("=") for each in call.pointers(_arguments(call)[2]))
    return {name: value for name, _, value in pairs}
