"""Drive one run on any back end, so that every planned case ends as exactly one result."""

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from e2e_harness.base import interrupts
from e2e_harness.base.errors import ExitStatus
from e2e_harness.report.progress import Progress, print_verdict
from e2e_harness.report.results import Result, Status
from e2e_harness.report.text import duration, first_line
from e2e_harness.report.write import ReportWriter
from e2e_harness.runner.backend import Backend, Finished, Options, Started
from e2e_harness.runner.ledger import Ledger
from e2e_harness.runner.results_folder import claimed, clear_artifacts
from e2e_harness.scenario.case import Case
from e2e_harness.scenario.verdict import is_bad_input

_TICK_SECONDS = 0.1
_RETRIED = (Status.FAILED, Status.ERROR, Status.TIMEOUT)
_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def run_suite(backend: Backend, options: Options) -> ExitStatus:
    """Run the back end's cases, write the reports whatever happens, and close the back end."""
    began = time.monotonic()
    platform = replace(backend.platform, lane=options.lane)
    with (
        _noting_signals() as signals,
        closing(backend),
        claimed(options.out),
        ReportWriter(options.out, platform) as writer,
        Progress(len(backend.cases)) as progress,
    ):
        clear_artifacts(options.out)
        coordinator = _Coordinator(backend, options, writer, progress)
        try:
            coordinator.run(lambda: _why_stop(signals, options, time.monotonic() - began))
        except Exception:  # such as a terminal that has gone, so this prints nothing
            for case in coordinator.ledger.open:
                writer.add(case.result(Status.NOT_RUN, "the run stopped early"))
            raise
        for remark in backend.remarks(coordinator.skipped):
            progress.say(remark)
    print_verdict(writer.contents, options.out, time.monotonic() - began)
    if signals:
        return ExitStatus.INTERRUPTED
    return ExitStatus.BAD_INPUT if coordinator.met_bad_input else writer.contents.exit_status


class _Coordinator:
    def __init__(
        self, backend: Backend, options: Options, writer: ReportWriter, progress: Progress
    ) -> None:
        self.skipped: list[Result] = []
        self.met_bad_input = False
        self._backend = backend
        self._options = options
        self._writer = writer
        self._progress = progress
        self.ledger = Ledger(backend.cases, self._record, writer.problem)
        self._failures: defaultdict[object, list[Result]] = defaultdict(list)  # being retried
        self._stopped = ""  # why no more cases start

    def run(self, why_stop: Callable[[], str]) -> None:
        for case in self._backend.cases:
            if case.skip:
                self.ledger.enter(case.result(Status.SKIPPED, case.skip))
            else:
                self._backend.submit(case)
        interrupted = False
        while self._backend.busy:
            if not interrupted and (reason := why_stop()):
                interrupted = True
                self._stop(reason)
                self._backend.interrupt()
            else:
                self._advance()
        self.ledger.close()

    def _advance(self) -> None:
        for event in self._backend.advance(_TICK_SECONDS):
            if isinstance(event, Started):
                self._progress.started(event.case.title)
            elif isinstance(event, Finished):
                self._finished(event.case, event.result)
            else:
                self._progress.say(event)
        self._progress.tick()

    def _finished(self, case: Case, result: Result) -> None:
        retriable = result.status in _RETRIED and not is_bad_input(result) and not self._stopped
        if retriable and len(self._failures[case.key]) < self._options.retries:
            self._failures[case.key].append(result)
            self._progress.say(f"retrying {case.title}: {first_line(result.reason)}", "yellow")
            self._backend.submit(case, again=True)
            return
        self._settle(case, result)
        if self._options.fail_fast and result.status.is_failure and not self._stopped:
            self._stop(f"--fail-fast stopped the run after {case.title}")

    def _stop(self, reason: str) -> None:
        self._stopped = reason
        self._progress.say(reason, "yellow")
        for case in self._backend.withdraw():
            self._settle(case, case.result(Status.NOT_RUN, reason))

    def _settle(self, case: Case, result: Result) -> None:
        """Record a case's final result. If a retry never ran, the failure before it counts."""
        earlier = self._failures.pop(case.key, [])
        if earlier and not result.status.ran:
            result = earlier.pop()
        if earlier:
            notes = [
                f"Attempt {number} was {each.status}: {each.reason}"
                for number, each in enumerate(earlier, 1)
            ]
            result = replace(
                result,
                attempts=len(earlier) + 1,
                flaky=not result.status.is_failure,
                notes=(*notes, *result.notes),
            )
        self.ledger.enter(result)

    def _record(self, result: Result) -> None:
        if sdk := os.environ.get("E2E_SDK_VERSION"):
            result = replace(result, sdk=sdk)
        self._writer.add(result)
        self._progress.finished(result)
        self.met_bad_input |= is_bad_input(result)
        if result.status is Status.SKIPPED:
            self.skipped.append(result)


def _why_stop(signals: list[int], options: Options, elapsed: float) -> str:
    if signals:
        return f"the run was interrupted by {signal.Signals(signals[0]).name}"
    if options.seconds is not None and elapsed > options.seconds:
        return f"the lane's time ran out after {duration(elapsed)}"
    return ""


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Collect signals in a list, so that none interrupts the recording of a result.

    One that the caller ignores, as `nohup` does, stays ignored.
    """
    noted = list(interrupts.noted)  # one that the suite's code caught as it was loaded
    numbers = [getattr(signal, name) for name in _STOPPING_SIGNALS if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, _: noted.append(number))
        for number in numbers
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
