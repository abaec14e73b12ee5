"""Run scenarios on this machine, with workers that all take from one queue."""

import os
import sys
from collections.abc import Iterator
from multiprocessing import resource_tracker
from multiprocessing.connection import wait

from e2e_harness.processes import leftovers
from e2e_harness.processes.runs import current_run
from e2e_harness.processes.trees import adopt_orphans, descendants
from e2e_harness.report.results import Result, Status
from e2e_harness.runner.backend import Finished, News, Options, Started, survey
from e2e_harness.runner.placement import GpuLease, GpuPool, Placer, Queue
from e2e_harness.runner.scenario_process import CAN_FORK
from e2e_harness.runner.task import Selection, Task
from e2e_harness.runner.worker import Worker, WorkerDied, WorkerSetup
from e2e_harness.sandbox.supervisor import fork_server
from e2e_harness.scenario.case import Case
from e2e_harness.selection.scopes import TEST_DEVICES


class LocalBackend:
    """Runs cases on this machine. It must start no thread, since it forks workers as it goes."""

    def __init__(self, selection: Selection, options: Options) -> None:
        current_run()  # first, so that whatever the suite starts carries the run's mark
        if options.shard_gpus:
            os.environ[TEST_DEVICES] = os.environ.get(TEST_DEVICES) or "non-default-gpu"
        found = survey(selection)
        self.cases = found.cases
        if options.shard_gpus:  # a scoped case that no shard can run stays, as a skip
            self.cases = [c for c in self.cases if any(t.startswith("devices:") for t in c.tags)]
        self.platform = found.platform
        self._runner = found.runner
        self._setup = WorkerSetup(selection, fork=CAN_FORK and not options.spawn)
        self._pool = GpuPool(enumerate(found.slots))
        self._queue = Queue(lambda case: (case.gpus, case.gpu))
        self._placer = Placer(options)
        self._workers: dict[int, Worker] = {}
        self._running: dict[int, tuple[Task, GpuLease]] = {}
        self._seats = options.jobs or _cores()
        if self._setup.fork:
            selection.warm_up(in_worker=False)
        elif sys.platform != "win32":
            resource_tracker.ensure_running()  # spawning needs it, so it must be among the spared
        self._spared = descendants(os.getpid())  # what the suite's modules started on import
        adopt_orphans()

    @property
    def busy(self) -> bool:
        return bool(self._running or self._queue)

    def submit(self, case: Case, *, again: bool = False) -> None:
        self._queue.add(case, first=again)

    def advance(self, seconds: float) -> Iterator[News]:
        while len(self._running) < self._seats and (case := self._start_next()):
            yield Started(case)
        seats = {self._workers[seat].connection: seat for seat in self._running}
        for connection in wait(seats, seconds):
            yield self._finish(seats[connection])

    def withdraw(self) -> list[Case]:
        return self._queue.drain()

    def interrupt(self) -> None:
        for seat in self._running:
            self._workers[seat].stop_task()

    def remarks(self, skipped: list[Result]) -> list[str]:
        return self._setup.selection.load().remarks(skipped)

    def close(self) -> None:
        self.interrupt()  # all at once, rather than each when its turn comes
        for seat in list(self._workers):
            self._dismiss(seat)

    def _start_next(self) -> Case | None:
        reserved: set[int] = set()
        for case in self._queue.heads():
            if (lease := self._pool.take(case, reserved)) is not None:
                self._queue.remove(case)
                self._start(case, lease)
                return case
        return None

    def _start(self, case: Case, lease: GpuLease) -> None:
        task = self._placer.task(case, lease, self._runner)
        seat = next(seat for seat in range(1, self._seats + 1) if seat not in self._running)
        if seat in self._workers and self._workers[seat].exit_status is not None:
            self._dismiss(seat)
        if seat not in self._workers:
            siblings = list(self._workers.values())
            self._workers[seat] = Worker(self._setup, fork=self._setup.fork, siblings=siblings)
        self._workers[seat].send(task)
        self._running[seat] = task, lease

    def _finish(self, seat: int) -> Finished:
        """Take a worker's result, and free its GPU slots once nothing can still be using them."""
        task, lease = self._running.pop(seat)
        try:
            result: Result = self._workers[seat].receive()
        except WorkerDied as death:
            self._dismiss(seat)
            result = task.case.result(Status.ERROR, str(death))
        self._pool.give_back(lease)
        return Finished(task.case, self._placer.stamp(result, task, lease, str(seat)))

    def _dismiss(self, seat: int) -> None:
        worker = self._workers.pop(seat)
        worker.close()
        if worker.exit_status:
            leftovers.end_adopted(
                [*self._spared, *(each.pid for each in self._workers.values())], fork_server.pid()
            )


def _cores() -> int:
    """Count the cores that this process may use, which in a container can be few."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
