"""Quick answers to the commonest calls, which are nine in ten of those that a program makes.

Whatever is unusual, an error included, is left to `Files`, which would give the same answers.
"""

import errno
import os
from collections.abc import Iterable

from e2e_harness.sandbox.syscalls.places import is_link
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.syscalls.status import FileStatus
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.path_calls import AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_STAT_FLAGS = {"newfstatat": 3, "statx": 2}  # the position of that argument
_MAY_CHANGE = os.O_ACCMODE | os.O_TRUNC | os.O_CREAT


class QuickStats(Trap):
    """The status of an open file, or of an absolute path whose last name needs no following."""

    def __init__(self, root: TrappedRoot, status: FileStatus) -> None:
        self._places = root.places
        self._status = status

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, _STAT_FLAGS)

    def answer(self, call: Trapped) -> bool:
        arguments, status = call.arguments, self._status
        flags = arguments[_STAT_FLAGS[call.name]]
        try:
            if not (text := call.raw_text(arguments[1])):
                file = b"/proc/%d/fd/%d" % (call.thread, arguments[0])
                return flags & AT_EMPTY_PATH != 0 and not status.answer(call, file, follow=True)
            if not (real := self._places.real_name(text)):
                return False
            of_link = flags & AT_SYMLINK_NOFOLLOW != 0
            failure = status.answer(call, real, follow=False, of_link=of_link)
        except OSError:
            return False
        if failure == errno.ENOENT:
            call.fail(failure)
            return True
        return not failure


class QuickOpens(Trap):
    """Lets the kernel open one of the host's files for reading."""

    def __init__(self, root: TrappedRoot) -> None:
        self._places = root.places

    def wants(self) -> Iterable[Wanted]:
        return [Wanted("openat")]

    def answer(self, call: Trapped) -> bool:
        if call.arguments[2] & _MAY_CHANGE:
            return False
        try:
            text = call.raw_text(call.arguments[1])
            if not text or self._places.real_name(text) != text or is_link(text):
                return False
        except OSError:
            return False
        call.leave_to_kernel()
        return True
