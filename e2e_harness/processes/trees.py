"""Find, signal and reap processes, and whole trees of them."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from e2e_harness.base.folders import read_file

GRACE_SECONDS = 2.0  # between SIGTERM and SIGKILL
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows every signal kills
_POLL_SECONDS = 0.005
_UNKILLABLE_SECONDS = 10.0  # a process stuck in a driver outlasts even SIGKILL
_START_TIME = 19  # among the fields of /proc/PID/stat that follow the name


def start_time(pid: int) -> int | None:
    """When the process started, which tells it from a later one with its id. None if it ended."""
    if sys.platform != "linux":
        import psutil

        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                return int(process.create_time() * 100)
        return None
    try:
        fields = read_file(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    except OSError:
        return None
    return None if fields[0] in (b"Z", b"X") else int(fields[_START_TIME])


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends, so that none can slip away."""
    if sys.platform == "linux":
        from e2e_harness.base import linux

        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)


def descendants(pid: int) -> list[int]:
    """The running processes below `pid`, parents first."""
    if not os.path.exists("/proc/thread-self/children"):
        import psutil

        try:
            found = [child.pid for child in psutil.Process(pid).children(recursive=True)]
        except psutil.Error:
            return []
    else:
        found = children(pid)
        for child in found:
            found.extend(children(child))
    return [child for child in found if start_time(child) is not None]


def with_variables(variables: Mapping[str, str]) -> list[int]:
    """The processes whose environment holds all of these."""
    import psutil

    found = []
    for process in psutil.process_iter():
        with unless_unreadable():
            if variables.items() <= process.environ().items():
                found.append(process.pid)
    return found


def unless_unreadable() -> suppress:
    """Pass over a process that has gone or is not ours. On macOS that can be a SystemError."""
    import psutil

    return suppress(psutil.Error, OSError, SystemError)


def end_descendants(grace: float = GRACE_SECONDS) -> None:
    """End all processes below this one, without reaping them."""
    end_processes(lambda: descendants(os.getpid()), grace)


def end_processes(find: Callable[[], list[int]], grace: float = GRACE_SECONDS) -> list[int]:
    """Send SIGTERM, wait `grace` seconds, then SIGKILL all that `find` finds. Returns survivors."""
    if not (left := find()):
        return []
    if grace:
        signal_all(left, signal.SIGTERM)
        wait_until_gone(find, grace)
    deadline = time.monotonic() + _UNKILLABLE_SECONDS
    while (left := find()) and time.monotonic() < deadline:
        signal_all(left, KILL)
        time.sleep(_POLL_SECONDS)
    return left


def wait_until_gone(find: Callable[[], list[int]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while find() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def signal_tree(pid: int, number: int, *, reaped: bool = False) -> None:
    """Signal a process, its descendants and its group. Once it is reaped, signal only the group."""
    signal_all([] if reaped else [pid, *descendants(pid)], number)
    if sys.platform != "win32":
        signal_all([-pid], number)


def signal_name(number: int, unknown: str = "") -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return unknown or f"signal {number}"


def reap(child: int, *, wait: bool = False) -> int | None:
    """Collect a child's exit status (-N for signal N), or return None while it runs."""
    ended, status = os.waitpid(child, 0 if wait else os.WNOHANG)
    return os.waitstatus_to_exitcode(status) if ended else None


def reap_all(*, wait: bool = False) -> dict[int, int]:
    """Collect the exit status of each child that has ended."""
    statuses = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, 0 if wait else os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return statuses


@contextmanager
def exit_files(pid: int) -> Iterator[list[int]]:
    """Yield a file that becomes readable when the process ends, or none if the OS has none."""
    try:
        files = [os.pidfd_open(pid)]
    except (AttributeError, OSError):
        files = []
    try:
        yield files
    finally:
        for file in files:
            os.close(file)


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def children(pid: int) -> list[int]:
    """The processes that `pid` started itself, or has adopted. Linux only."""
    found: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError):
                found += map(int, read_file(f"/proc/{pid}/task/{thread}/children").split())
    return found
