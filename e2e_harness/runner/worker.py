"""A long-lived process that runs one scenario after another, each in a child of its own."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from e2e_harness.base import interrupts
from e2e_harness.base.errors import HarnessError
from e2e_harness.processes import leftovers
from e2e_harness.processes.runs import MARK, Run, current_run, recorded_runs, run_id
from e2e_harness.processes.trees import end_descendants, end_processes
from e2e_harness.runner.scenario_process import describe_ending, prepare_streams
from e2e_harness.runner.task import Selection, Task
from e2e_harness.runner.watchdog import Watchdog

_STOP = "stop"
_LAST_WORDS_SECONDS = 30  # a worker may need two grace periods, and to wait out SIGKILL after each

Question = Callable[[Selection], object]


class WorkerDied(HarnessError):
    """A worker's process ended while the runner still had use for it."""


class WorkerSetup(NamedTuple):
    """Where and how a worker runs scenarios."""

    selection: Selection
    fork: bool  # each scenario is a fork of the worker, which has the suite loaded
    cwd: Path | None = None
    variables: Mapping[str, str] | None = None


class Worker:
    """The runner's end of a worker. One question or task is open at a time."""

    def __init__(self, setup: WorkerSetup, *, fork: bool, siblings: Sequence[Worker] = ()) -> None:
        """Start a worker.

        A forked one closes its copies of our pipes, or no worker would notice the runner's death.
        """
        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        try:
            self.connection, theirs = context.Pipe()
            inherited = [each.connection for each in (self, *siblings)] if fork else []
            arguments = theirs, inherited, setup, current_run()
            self._process = context.Process(target=_serve, args=arguments)
            with theirs, interrupts.Held():
                self._process.start()
        except OSError as error:
            raise HarnessError(f"cannot start another worker: {error}. Try a lower -j.") from None
        self.pid: int = self._process.pid
        self._run_id = run_id(self.pid)

    @property
    def exit_status(self) -> int | None:
        """Its exit status, or None while it is running."""
        status: int | None = self._process.exitcode
        return status

    def send(self, request: Task | Question | str) -> None:
        """Send a request. If the worker has died, `receive` reports that."""
        with suppress(OSError):
            self.connection.send(request)

    def stop_task(self) -> None:
        """End the running scenario early. Its result still arrives."""
        self.send(_STOP)

    def receive(self) -> Any:
        try:
            reply = self.connection.recv()
        except (EOFError, OSError):
            self.close()
            raise WorkerDied(f"its worker {describe_ending(self._process.exitcode)}") from None
        if isinstance(reply, HarnessError):
            raise reply
        return reply

    def close(self) -> None:
        """Wait until the worker and everything that it was running have ended."""
        self.connection.close()
        self._process.join(_LAST_WORDS_SECONDS)
        self._process.kill()
        self._process.join()
        for run in recorded_runs():  # the worker's is left only if it was killed, or on Windows
            if run.id == self._run_id:
                end_processes(partial(leftovers.marked, run), grace=0)
                run.remove()


def _serve(
    runner: Connection, inherited: list[Connection], setup: WorkerSetup, parent: Run
) -> None:
    for connection in inherited:
        connection.close()
    _detach()
    os.chdir(setup.cwd or ".")
    os.environ.update(setup.variables or {})
    del os.environ[MARK]
    own = current_run()  # so that its folder and its mark cover its own scenarios and no others
    watchdog = None
    try:
        while True:
            request = runner.recv()
            if isinstance(request, Task):
                watchdog = watchdog or _watchdog(runner, setup)
                runner.send(watchdog.run(request))
            elif request != _STOP:  # which may cross with the result of the task that it is for
                try:
                    runner.send(request(setup.selection))
                except HarnessError as error:
                    runner.send(error)
    except (EOFError, ConnectionError):
        pass
    finally:
        end_descendants()
        leftovers.reap()
        own.remove()
        if not parent.is_alive():
            if inherited:  # a spawned worker would find its siblings, which began with that mark
                end_processes(partial(leftovers.marked, parent))
            parent.remove()


def _watchdog(runner: Connection, setup: WorkerSetup) -> Watchdog:
    if setup.fork:
        setup.selection.warm_up(in_worker=True)
        prepare_streams()
        setup.selection.load().set_up_logging()
        gc.freeze()  # a collection in a child would write to, and so copy, every page of objects
    return Watchdog(setup.selection, runner, setup.fork)


def _detach() -> None:
    """Leave the runner's terminal and process group, so that we survive to clean up after it."""
    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, no command inherits this
    if sys.platform != "win32":
        os.setsid()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    interrupts.release()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
