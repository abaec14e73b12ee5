"""Write files on other cores while this process goes on, which Python's threads cannot do."""

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from e2e_harness.base import interrupts, linux

_MOST_FORKS = 8
_in_a_fork = False  # where the cores are taken already


@contextmanager
def in_parallel(work: Callable[[], object], copies: int = 1) -> Iterator[None]:
    """Have `work` done by the end of the block, in forks of this process if that is safe.

    Otherwise, or if a fork fails, it is done here after the block, and raises what it must.
    So it may only write files, and must be safe to repeat.
    """
    ours = []
    try:
        if not _in_a_fork and _cores() > 1 and len(os.listdir("/proc/self/task")) == 1:
            with interrupts.Held(), suppress(OSError):
                for _ in range(copies):
                    ours.append(_start(work))
        yield
        is_done = bool(ours) and all(map(_has_succeeded, ours))
    finally:
        for child in ours:
            _stop(child)
    if not is_done:
        work()


def share_out(work: Callable[[str], object], items: Sequence[str]) -> None:
    """Do `work` for each item, in a fork on each core. If a fork fails, its item is left out."""
    with open(linux.memory_file(), "w+b", 0) as turns:
        turns.write(b"".join(number.to_bytes(4) for number in range(len(items))))
        turns.seek(0)

        def take_turns() -> None:
            while turn := turns.read(4):  # the forks share the position in the file
                work(items[int.from_bytes(turn)])

        with in_parallel(take_turns, copies=min(_cores(), len(items), _MOST_FORKS)):
            pass


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _start(work: Callable[[], object]) -> int:
    global _in_a_fork
    if child := os.fork():
        return child
    try:
        gc.disable()
        _in_a_fork = True
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so drafts are removed
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGTERM)
        interrupts.release()
        work()
        os._exit(0)
    finally:
        os._exit(1)


def _has_succeeded(child: int) -> bool:
    """Wait for it, but leave it to `_stop` to reap, so that its id cannot become another's."""
    with suppress(ChildProcessError):  # this process ignores SIGCHLD
        ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        return bool(ended and ended.si_status == 0)
    return False


def _stop(child: int) -> None:
    with suppress(ChildProcessError):
        if not os.waitpid(child, os.WNOHANG)[0]:
            os.kill(child, signal.SIGTERM)
            os.waitpid(child, 0)
