"""The trap that gives a process the CPUs of the machine's cpuset, whichever the host has."""

import errno
from collections.abc import Iterable

from e2e_harness.base.errors import Unsupported
from e2e_harness.machine.running import identity_in
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_WORD = 8  # bytes; a mask is a whole number of these


class OwnCpuset(Trap):
    """`root` comes before each of the machine's paths."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._mask = self._size = 0

    def machine_changed(self) -> None:
        cpuset = identity_in(self._root).cpuset
        digits = cpuset.mask.replace(",", "") if cpuset else "0"
        self._mask, self._size = int(digits, 16), -(-len(digits) // (2 * _WORD)) * _WORD

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, ("sched_getaffinity", "sched_setaffinity") if self._mask else ())

    def do_without(self, reason: Unsupported) -> str:
        return f"CPU affinity is the host's, and not the cpuset's: {reason}."

    def answer(self, call: Trapped) -> bool:
        if not self._mask:
            return False
        try:
            (self._get if call.name == "sched_getaffinity" else self._set)(call, call.integer(1))
        except OSError:
            call.fail(errno.EFAULT)
        return True

    def _get(self, call: Trapped, size: int) -> None:
        if size < self._size or size % _WORD:
            call.fail(errno.EINVAL)
        else:
            call.write(call.arguments[2], self._mask.to_bytes(self._size, "little"))
            call.finish(self._size)

    def _set(self, call: Trapped, size: int) -> None:
        """It succeeds where Linux would, and moves no thread."""
        asked = call.read(call.arguments[2], min(max(size, 0), self._size))
        if int.from_bytes(asked, "little") & self._mask:
            call.succeed()
        else:
            call.fail(errno.EINVAL)
