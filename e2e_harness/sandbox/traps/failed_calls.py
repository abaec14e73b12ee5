"""Log the calls of simulated libraries that failed on their way to the service.

Such a caller may have no free file and no /run. But it keeps our seccomp filter whatever it does,
so the library makes one system call that nothing else makes: this ioctl, with its soname.
"""

import errno
from collections.abc import Iterable

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import MISLED, Event, log_event
from e2e_harness.machine.running import STATE
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_REQUEST = 0xE2E00000  # as in the libraries' listings
_CAUSE = "a call had a bad pointer, or could not reach the simulation"
_REMEDY = "Check the program's pointers. Leave it a free file descriptor, and /run/e2e-harness."


class FailedLibraryCalls(Trap):
    def __init__(self, root: str) -> None:
        self._state = root + STATE
        self._logged: set[str] = set()

    def wants(self) -> Iterable[Wanted]:
        return [Wanted("ioctl", 1, 0xFFFFFFFF, _REQUEST)]

    def do_without(self, reason: Unsupported) -> str:
        return f"A library call that cannot reach the simulation is no gap: {reason}."

    def answer(self, call: Trapped) -> bool:
        try:
            soname = call.text(call.arguments[2])
        except OSError:  # the caller forbids us its memory
            soname = "library"
        if soname not in self._logged:
            self._logged.add(soname)
            log_event(self._state, Event(MISLED, soname, (_CAUSE, _REMEDY), False, {}))
        call.fail(errno.EBADF)
        return True
