"""What the traps of this mode share: none can be done without, and none may fail in silence."""

import errno
from abc import abstractmethod
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import REFUSED, Event, log_event
from e2e_harness.base.paths import is_within
from e2e_harness.machine.running import AS_ROOT, ROOTS_FOLDERS, STATE
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped


class RootTrap(Trap):
    def __init__(self, root: TrappedRoot) -> None:
        self._root = root
        self._places = root.places

    @abstractmethod
    def handle(self, call: Trapped) -> bool:
        """As `answer`. An OSError fails the call, and Unsupported fails the scenario too."""

    def answer(self, call: Trapped) -> bool:
        try:
            return self.handle(call)
        except OSError as error:
            if error.errno == errno.EROFS and _is_sudos_write(call, str(error.filename)):
                self.refuse(call, f"sudo cannot write to {error.filename}", errno.EROFS)
            else:
                call.fail(error.errno or errno.EIO)
        except Unsupported as reason:
            self.refuse(call, str(reason))
        return True

    def refuse(self, call: Trapped, reason: str, number: int = errno.EPERM) -> None:
        self.log(Event(REFUSED, call.name, (reason,), False, {}))
        call.fail(number)

    def log(self, event: Event) -> None:
        log_event(self._root.mirror + STATE, event)


def _is_sudos_write(call: Trapped, path: str) -> bool:
    """Whether root would have made this write. Python does without its bytecode in silence."""
    if "/__pycache__" in path or not any(is_within(path, top) for top in ROOTS_FOLDERS):
        return False
    try:
        variables = Path(f"/proc/{call.thread}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return f"{AS_ROOT}=1".encode() in variables
