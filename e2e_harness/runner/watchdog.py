"""Watch a scenario's process from its worker, and give a result however that process ends."""

import os
import sys
import time
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from subprocess import Popen

from e2e_harness.base.folders import is_full
from e2e_harness.processes import leftovers
from e2e_harness.processes.runs import current_run
from e2e_harness.processes.trees import adopt_orphans, descendants, end_processes, exit_files
from e2e_harness.report.results import Result, Status
from e2e_harness.runner.learning import Learner
from e2e_harness.runner.scenario_process import Forked, describe_ending, fork, spawn
from e2e_harness.runner.task import Selection, Task
from e2e_harness.runner.worker_folder import WorkerFolder
from e2e_harness.sandbox.supervisor import fork_server

INTERRUPTED = "it was running when the run was stopped"

_TICK_SECONDS = 0.25
_POLL_SECONDS = 0.01  # where nothing tells us that a child has ended


class Watchdog:
    """Runs one task at a time, and stops it early if `runner` sends anything or dies."""

    def __init__(self, selection: Selection, runner: Connection, forks: bool) -> None:
        self._selection = selection
        self._runner = runner
        self._fork = forks
        self._run = current_run()
        self._folder = WorkerFolder(self._run.folder)
        self._learner = Learner()
        self._spared = descendants(os.getpid())  # what the suite's modules started on import
        adopt_orphans()

    def run(self, task: Task) -> Result:
        started, began = time.time(), time.monotonic()
        try:
            orders = self._selection, task, self._folder
            child = fork(*orders, self._runner.close) if self._fork else spawn(*orders)
        except OSError as error:
            return task.case.result(Status.ERROR, f"cannot start the scenario's process: {error}")
        try:
            ending = self._watch(child, began + task.timeout)
        finally:
            survivors = self._end_tree(child, task)
        seconds, report = time.monotonic() - began, self._folder.report()
        result = _judge(task, ending, child.poll(), report.result if report else None)
        output = [result.output, self._folder.output.take()]
        output += [] if report else self._folder.salvage()
        notes = [f"These processes outlived SIGKILL: {survivors}"] if survivors else []
        if not report and is_full(self._run.folder):
            notes.append(f"The disk of {self._run.folder} is full. Free some space, or set TMPDIR.")
        self._folder.clear()
        if report and self._fork:
            self._learner.learn(report.lazy_work)
        return replace(
            result,
            started=started,
            seconds=seconds,
            output="\n".join(filter(None, output)),
            notes=(*result.notes, *notes),
        )

    def _watch(self, child: Forked | Popen[bytes], deadline: float) -> Status | None:
        """Wait for the child to end. If it has to be ended instead, return the verdict on it."""
        with exit_files(child.pid) as exited:
            pause = _TICK_SECONDS if exited else _POLL_SECONDS
            while (left := deadline - time.monotonic()) > 0:
                ready = wait([self._runner, *exited], min(pause, left))
                if child.poll() is not None:
                    return None
                if self._runner in ready:
                    return Status.NOT_RUN
                self._folder.output.trim()
        return Status.TIMEOUT

    def _end_tree(self, child: Forked | Popen[bytes], task: Task) -> list[int]:
        """End all of the scenario's processes, and return those that even SIGKILL did not end."""

        def find() -> list[int]:
            self._folder.output.trim()
            unrelated = leftovers.marked(self._run, task.key) if sys.platform != "linux" else []
            below = leftovers.below(self._spared, fork_server.pid())
            return list(dict.fromkeys([*below, *unrelated]))

        if child.poll() is None and sys.platform != "win32":
            leftovers.end_in_turn(child.pid, find)
        elif leftovers.reap() and find():
            end_processes(find)
        else:
            return []
        if child.poll() is not None:
            leftovers.reap()
        return find()


def _judge(
    task: Task, ending: Status | None, status: int | None, reported: Result | None
) -> Result:
    """The scenario's own verdict stands only if its process gave one and then ended well."""
    if ending is Status.TIMEOUT:
        verdict, reason = Status.TIMEOUT, f"over the time limit of {task.timeout:g} s"
    elif reported and status == 0:
        return reported
    elif ending is Status.NOT_RUN or status is None:
        verdict, reason = Status.NOT_RUN, INTERRUPTED
    else:
        verdict, reason = Status.ERROR, f"the scenario's process {describe_ending(status)}"
        reason += " before it gave a result" if status >= 0 and not reported else ""
    if reported is None:
        return task.case.result(verdict, reason)
    reason = f"{reason}\n\n{reported.reason}".rstrip()
    return replace(reported, status=verdict, reason=reason, flaky=False)
