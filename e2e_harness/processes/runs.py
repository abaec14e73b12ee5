"""Each run on this host has a folder, named by its process id and that process's start time.

Everything that a run starts inherits the same name in a variable. That is how `reclaim` tells
what a dead run left behind from anything that only looks like it.
"""

import _thread
import atexit
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.folders import USER_ID, private_folder, remove_tree, temporary_folder
from e2e_harness.processes.trees import start_time

MARK = "E2E_RUN"
KEY = "E2E_SCENARIO_KEY"  # narrows the mark to one attempt at one scenario
_PREFIX = "run-"
ID_PATTERN = r"\d+-\d+"
_choosing = _thread.allocate_lock()


class Run(NamedTuple):
    id: str
    folder: Path

    def is_alive(self) -> bool:
        return self.id == run_id(int(self.id.partition("-")[0]))

    def remove(self) -> None:
        remove_tree(self.folder)


_begun: dict[tuple[str | None, ...], tuple[Run, int]] = {}  # by `_variables`, with its process id


def run_id(pid: int) -> str:
    """Name a process by its id and its start time, which no later process can share."""
    return f"{pid}-{start_time(pid)}"


def runs_folder() -> Path:
    if chosen := os.environ.get("E2E_RUNS_DIR"):
        return private_folder(Path(chosen, f"user-{USER_ID}"))
    return temporary_folder()


def recorded_runs() -> list[Run]:
    folders = sorted(runs_folder().glob(f"{_PREFIX}*"))
    runs = [Run(folder.name.removeprefix(_PREFIX), folder) for folder in folders]
    return [run for run in runs if re.fullmatch(ID_PATTERN, run.id) and not run.folder.is_symlink()]


def current_run() -> Run:
    """The live run that started this process. With none, this process becomes one."""
    with _choosing:
        run, owner = _begun.get(_variables(), (None, 0))
        if run and owner in (os.getpid(), os.getppid()) and os.path.isdir(run.folder):
            return run  # as it is for each of a worker's forks
        base = runs_folder()
        inherited = os.environ.get(MARK, "")
        run = Run(inherited, base / f"{_PREFIX}{inherited}")
        if re.fullmatch(ID_PATTERN, run.id) and run.folder.is_dir() and run.is_alive():
            return run
        own = run_id(os.getpid())
        run = Run(own, private_folder(base / f"{_PREFIX}{own}"))
        os.environ[MARK] = run.id
        _begun[_variables()] = run, os.getpid()
        atexit.register(_finish, run, os.getpid())
        return run


def _variables() -> tuple[str | None, ...]:
    """The values that choose a run and its folder."""
    return tuple(map(os.environ.get, (MARK, "E2E_RUNS_DIR", "TMPDIR")))


def _finish(run: Run, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            run.folder.rmdir()
            return
        run.remove()
