"""Run a hunt's trials, several at once, and keep them to its budget."""

import math
import multiprocessing
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from e2e_harness.base import linux
from e2e_harness.base.errors import BadInput
from e2e_harness.explore.hunt.spelling import in_one_line, tidied
from e2e_harness.explore.hunt.variations import Description
from e2e_harness.explore.outcome import WHOLE_BYTES, Outcome, OutcomeKind
from e2e_harness.explore.trials import POLL_SECONDS, Trial
from e2e_harness.explore.waiting import as_they_end
from e2e_harness.host.image import OneOff
from e2e_harness.sandbox.supervisor import fork_server

_MOST_PATIENT = 12  # trials at once that only wait to see whether the command ever ends
_SLOWER_THAN_USUAL = 5  # a run that takes this many times as long as a healthy one may have hung
_SHORTEST_LIMIT = 2.0
_SPARE_STALLS = 3
_Item = TypeVar("_Item")
_in_worker: list[Trial] = []


class Budget(NamedTuple):
    seconds: float = math.inf
    trials: float = math.inf


class BudgetSpent(Exception):
    """No more trials may run."""


class Lab:
    """Runs the trials. They run in processes, since threads could not render machines in parallel.

    A machine is thrown away after its trial. With `cached`, it stays for hunts of other programs.
    """

    def __init__(self, trial: Trial, budget: Budget, jobs: int, *, cached: bool = False) -> None:
        self._began = time.monotonic()
        self._forking = multiprocessing.get_context("fork")
        self.trial = replace(
            trial,
            deadline=self._began + budget.seconds,
            stop=self._forking.Event(),  # type: ignore[arg-type]
            kept_bytes=WHOLE_BYTES,
        )
        self.trials = 0
        self.broke = False  # the harness itself failed in some trial
        self.on_progress: Callable[[], None] = lambda: None
        self._budget = budget
        self._jobs = jobs
        self._usual_limit = trial.timeout
        self._spelled = str if cached else OneOff
        self._threads = ThreadPoolExecutor(_MOST_PATIENT + 1)
        self._workers: Executor | None = None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self._budget.seconds - self.seconds

    @property
    def has_time_to_spare(self) -> bool:
        """Whether a few runs can stall, and still leave the whole time limit for one more."""
        return self.seconds_left > self.trial.timeout + _SPARE_STALLS * self._usual_limit

    @property
    def share_spent(self) -> float:
        return max(self.seconds / self._budget.seconds, self.trials / self._budget.trials)

    def open(self, description: Description) -> Outcome:
        """Run the first trial in this process, so that workers start with all that it loaded."""
        fork_server.start()
        outcome = self.trial.on(self._spell(description))
        self.trials += 1
        if self._jobs > 1:
            self._workers = ProcessPoolExecutor(self._jobs, self._forking, _enter, (self.trial,))
            self._workers.submit(int).result()  # they fork now, before there are threads
        return outcome

    def expect_runs_of(self, seconds: float) -> None:
        """Shorten the time limit to a few healthy runs, so that a hang is suspected early.

        With only a budget of trials the limit stays, so that the load cannot change the findings.
        """
        if self._budget.seconds < math.inf:
            limit = max(_SLOWER_THAN_USUAL * seconds, _SHORTEST_LIMIT)
            self._usual_limit = min(limit, self.trial.timeout)

    def close(self) -> None:
        self.trial.stop.set()
        for pool in filter(None, (self._threads, self._workers)):
            pool.shutdown(cancel_futures=True)

    def run(self, description: Description, **changes: bool) -> Outcome:
        """Run one trial and wait for it. `changes` set fields of the trial, such as `traced`."""
        return self._result(self._start(description, **changes))

    def each(
        self, items: Iterable[_Item], machine_of: Callable[[_Item], Description]
    ) -> Iterator[tuple[_Item, Outcome]]:
        """Outcomes in the order of the items, so that timing never changes what a seed finds."""
        started: deque[tuple[_Item, Future[Outcome]]] = deque()
        try:
            for item in items:
                started.append((item, self._start(machine_of(item))))
                if len(started) >= self._jobs:
                    item, future = started.popleft()
                    yield item, self._result(future)
            while started:
                item, future = started.popleft()
                yield item, self._result(future)
        finally:
            for _, future in started:
                future.cancel()

    def start_patiently(self, description: Description) -> Future[Outcome]:
        """Start a trial with the whole time limit, beside the others."""
        self._check_budget()
        self.trials += 1
        return self._threads.submit(_try, self.trial, self._spell(description))

    def wait_for(self, future: Future[Outcome]) -> Outcome:
        """Wait for a trial. Raise BudgetSpent if the budget cut it short, as it may not hang."""
        for done in as_they_end([future]):
            if not done:
                self.on_progress()
        outcome = future.result()
        self.broke |= outcome.broke
        ended = (outcome.began or 0) + outcome.seconds
        if outcome.exit_status is None and ended >= time.time() + self.seconds_left - POLL_SECONDS:
            raise BudgetSpent
        return outcome

    def _result(self, future: Future[Outcome]) -> Outcome:
        self._check_budget()
        outcome = self.wait_for(future)
        self.trials += 1
        self.on_progress()
        return outcome

    def _start(self, description: Description, **changes: Any) -> Future[Outcome]:
        self._check_budget()
        machine = self._spell(description)
        changes = changes or {"timeout": self._usual_limit}
        if self._workers:
            return self._workers.submit(_try_in_worker, machine, changes)
        return self._threads.submit(_try, replace(self.trial, **changes), machine)

    def _spell(self, description: Description) -> str:
        return self._spelled(in_one_line(tidied(description)))

    def _check_budget(self) -> None:
        if self.share_spent >= 1:
            raise BudgetSpent


def _enter(trial: Trial) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # commands would inherit SIG_IGN
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
    _in_worker.append(trial)


def _try_in_worker(machine: str, changes: dict[str, Any]) -> Outcome:
    return _try(replace(_in_worker[0], **changes), machine)


def _try(trial: Trial, machine: str) -> Outcome:
    """Give no verdict on an invalid machine. Shrinking can leave a fault on a removed GPU."""
    try:
        return trial.on(machine)
    except BadInput as error:
        return Outcome(machine, OutcomeKind.NOT_SIMULATED, error.cause, "", started=False)
