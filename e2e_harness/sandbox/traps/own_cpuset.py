"""The trap that gives a process the CPUs of the machine's cpuset, whichever the host has."""

import errno
from collections.abc import Iterable
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.machine.running import identity_in
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted, proc_fields

_WORD = 8  # bytes; a mask is a whole number of these


class OwnCpuset(Trap):
    """Remembers the affinity that each thread sets, without changing its real one.

    `root` comes before each of the machine's paths.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._cpuset = self._count = self._size = 0
        # The masks that each thread was given, oldest first. With each is the newest thread id of
        # that moment, since only the threads and children that start later inherit it.
        self._given: dict[int, list[tuple[int, int]]] = {}

    def machine_changed(self) -> None:
        self._cpuset, self._count = identity_in(self._root).cpuset or (0, 0)
        self._size = (self._count + 8 * _WORD - 1) // (8 * _WORD) * _WORD

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, ("sched_getaffinity", "sched_setaffinity") if self._cpuset else ())

    def do_without(self, reason: Unsupported) -> str:
        return f"CPU affinity is the host's, and not the cpuset's: {reason}."

    def answer(self, call: Trapped) -> bool:
        if not self._cpuset:
            return False
        handler = self._get if call.name == "sched_getaffinity" else self._set
        try:
            handler(call, call.integer(0) or call.thread, call.integer(1))
        except FileNotFoundError:
            call.fail(errno.ESRCH)
        except OSError as error:
            call.fail(error.errno or errno.EFAULT)
        return True

    def status_lines(self, thread: int) -> str:
        """A thread's affinity, as its status file has it. Nothing, if the machine has no cpuset."""
        if not self._cpuset:
            return ""
        from e2e_harness.machine.processors import cpu_set

        mask = self._affinity(thread)
        cpus = cpu_set((cpu for cpu in range(self._count) if mask >> cpu & 1), self._count)
        return f"Cpus_allowed:\t{cpus.mask}\nCpus_allowed_list:\t{cpus.list}\n"

    def _get(self, call: Trapped, thread: int, size: int) -> None:
        if size < self._size or size % _WORD:
            call.fail(errno.EINVAL)
        else:
            call.write(call.arguments[2], self._affinity(thread).to_bytes(self._size, "little"))
            call.finish(self._size)

    def _set(self, call: Trapped, thread: int, size: int) -> None:
        asked = call.read(call.arguments[2], min(max(size, 0), self._size))
        mask = int.from_bytes(asked, "little")
        if not Path(f"/proc/{thread}").exists():
            call.fail(errno.ESRCH)
        elif not mask & self._cpuset:
            call.fail(errno.EINVAL)
        else:
            newest = int(Path("/proc/loadavg").read_bytes().split()[-1])
            earlier = [each for each in self._given.get(thread, ()) if each[0] != newest]
            self._given[thread] = [*earlier, (newest, mask)]
            call.succeed()

    def _affinity(self, thread: int) -> int:
        """The mask that it was given last, or else the one that it inherited."""
        heir = float("inf")
        while thread:
            status = proc_fields(f"/proc/{thread}/status")
            if masks := [mask for newest, mask in self._given.get(thread, ()) if newest < heir]:
                return masks[-1] & self._cpuset or self._cpuset
            if not self._given:
                break
            process = int(status["Tgid"])
            heir, thread = thread, process if process != thread else int(status["PPid"])
        return self._cpuset
