"""Keep the end of a child process from failing its parent's trapped calls.

A signal interrupts a trapped call with EINTR unless its handler has SA_RESTART. Programs do not
expect that of `stat` or `exec`, so we add the flag to their handler of SIGCHLD.
"""

import os
import signal
import struct
from collections.abc import Iterable
from contextlib import suppress

from e2e_harness.base.errors import Unsupported
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_FRAGILE_SHELLS = ("dash", "busybox", "ash", "sh")
_FLAGS, _FLAGS_OFFSET = struct.Struct("=Q"), 8  # in the kernel's struct sigaction
_SA_RESTART = 0x10000000


class Restarts(Trap):
    """Adds the flag only in a few shells, unless `in_every_program` is set."""

    def __init__(self, *, in_every_program: bool) -> None:
        self.in_every_program = in_every_program

    def wants(self) -> Iterable[Wanted]:
        return [Wanted("rt_sigaction", 0, 0xFFFFFFFF, signal.SIGCHLD)]

    def do_without(self, reason: Unsupported) -> str:
        return ""  # with no trap, nothing is interrupted

    def answer(self, call: Trapped) -> bool:
        with suppress(OSError):  # the pointer is bad, or leads to read-only memory
            if (action := call.arguments[1]) and (self.in_every_program or _is_fragile(call)):
                (flags,) = _FLAGS.unpack(call.read(action + _FLAGS_OFFSET, _FLAGS.size))
                call.write(action + _FLAGS_OFFSET, _FLAGS.pack(flags | _SA_RESTART))
        return False


def _is_fragile(call: Trapped) -> bool:
    return os.path.basename(os.readlink(f"/proc/{call.thread}/exe")) in _FRAGILE_SHELLS
