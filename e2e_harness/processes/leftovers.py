"""End what a scenario started, wherever it has gone.

On Linux a daemon cannot get away: once its parent has ended, it is the worker's child. Elsewhere,
and when the worker itself has died, it is known by the variables that it inherited.
"""

import os
import signal
import sys
from collections.abc import Callable, Collection
from contextlib import suppress

from e2e_harness.processes import trees
from e2e_harness.processes.runs import KEY, MARK, Run

ENDING_SECONDS = 2 * trees.GRACE_SECONDS  # the longest that a scenario and its programs can resist


def below(spared: Collection[int], fork_server: int | None) -> list[int]:
    """This process's descendants, except the spared processes and their own descendants.

    The fork server's children end by themselves, but what they have started is a scenario's.
    """
    if fork_server and trees.children(os.getpid()) == [fork_server]:  # as after most scenarios
        return [pid for each in trees.children(fork_server) for pid in trees.descendants(each)]
    found = trees.descendants(os.getpid())
    kept = set(spared).union(
        *(trees.children(pid) if pid == fork_server else trees.descendants(pid) for pid in spared)
    )
    return [pid for pid in found if pid not in kept]


def marked(run: Run, key: str | None = None) -> list[int]:
    """The processes that carry a worker's mark; given a key, only those of that attempt."""
    return trees.with_variables({MARK: run.id} | ({KEY: key} if key else {}))


def end_in_turn(scenario: int, find: Callable[[], list[int]]) -> None:
    """End a running scenario's programs, then its own process. Each has the whole grace period.

    The scenario is paused while its programs end. If it were signalled first, it would close its
    machine and so kill them. If it ran on, a step could take its command's end for a normal one.
    """
    own = _command_line(scenario)  # its forks have the same, and a supervisor may be one of them
    trees.signal_all([scenario], signal.SIGSTOP)
    trees.end_processes(lambda: [pid for pid in find() if _command_line(pid) != own])
    trees.signal_all(find(), signal.SIGTERM)
    trees.signal_all([scenario], signal.SIGCONT)
    trees.wait_until_gone(find, trees.GRACE_SECONDS)
    trees.end_processes(find, grace=0)


def _command_line(pid: int) -> list[str]:
    import psutil

    with trees.unless_unreadable():
        return psutil.Process(pid).cmdline()
    return []


def reap() -> bool:
    """Collect the children that have ended, and say whether any may be left."""
    if sys.platform != "linux":
        return True
    trees.reap_all()
    return trees.has_children()


def end_adopted(spared: Collection[int], fork_server: int | None) -> None:
    """End and reap the processes that a dead worker left to us, except those in `spared`."""
    if sys.platform != "linux":
        return
    import psutil

    trees.end_processes(lambda: below(spared, fork_server), grace=0)
    for child in psutil.Process().children():
        if child.pid not in spared:
            with suppress(ChildProcessError):
                trees.reap(child.pid)
