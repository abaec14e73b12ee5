"""End what a scenario started, wherever it has gone.

On Linux a daemon cannot get away: once its parent has ended, it is the worker's child. Elsewhere,
and when the worker itself has died, it is known by the variables that it inherited.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Collection
from contextlib import suppress

from e2e_harness.runner.job import KEY
from e2e_harness.sandbox import fork_server
from e2e_harness.sandbox.processes import children, descendants, end_processes
from e2e_harness.sandbox.runs import MARK, Run


def below(spared: Collection[int]) -> list[int]:
    """This process's descendants, but for the spared and theirs.

    The fork server's children end by themselves. What they have started is a scenario's.
    """
    found = descendants(os.getpid())
    kept = set(spared).union(
        *(children(pid) if pid == fork_server.pid() else descendants(pid) for pid in spared)
    )
    return [pid for pid in found if pid not in kept]


def marked(run: Run, key: str | None = None) -> list[int]:
    """The processes that carry a worker's mark; given a key, only those of that attempt."""
    import psutil

    marks = ({MARK: run.id} | ({KEY: key} if key else {})).items()
    processes = psutil.process_iter(["environ"])
    return [each.pid for each in processes if marks <= (each.info["environ"] or {}).items()]


def reap() -> bool:
    """Collect the children that have ended, and say whether any may be left."""
    if sys.platform != "linux":
        return True
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def end_adopted(spared: Collection[int]) -> None:
    """End and collect what a dead worker left to us. The spared keep their exit statuses."""
    if sys.platform != "linux":
        return
    import psutil

    end_processes(lambda: below(spared), grace=0)
    for child in psutil.Process().children():
        if child.pid not in spared:
            with suppress(ChildProcessError):
                os.waitpid(child.pid, os.WNOHANG)
