"""Write a sweep's outcomes as the reports that `run` writes, with one result for each machine."""

import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from e2e_harness import __version__
from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.sweep import Sweep
from e2e_harness.explore.trials import REAL_MACHINE
from e2e_harness.probe.runner import probe_runner
from e2e_harness.report.results import Result, RunPlatform, Status
from e2e_harness.report.write import ReportWriter

_STATUSES = {
    OutcomeKind.CRASH: Status.FAILED,
    OutcomeKind.HANG: Status.TIMEOUT,
    OutcomeKind.FAILURE: Status.FAILED,
    OutcomeKind.OK: Status.PASSED,
    OutcomeKind.NOT_SIMULATED: Status.ERROR,
}


@contextmanager
def reporting(sweep: Sweep, out: Path, lane: str = "") -> Iterator[Callable[[Outcome], None]]:
    """Give a function that records an outcome. A machine that gets none is `not-run`."""
    unfinished = {machine: _not_run(sweep, machine) for machine in sweep.machines}
    with report_writer(out, lane, is_real=REAL_MACHINE in sweep.machines) as writer:
        try:
            yield lambda outcome: writer.add(_finished(unfinished.pop(outcome.machine), outcome))
        finally:
            for result in unfinished.values():
                writer.add(result)


def report_writer(out: Path, lane: str = "", *, is_real: bool = False) -> ReportWriter:
    runner = probe_runner()
    platform = RunPlatform(
        hardware=runner.hardware,
        os=runner.system,
        lane=lane,
        mode="real" if is_real else "simulated",
        harness=__version__,
    )
    return ReportWriter(out, platform)


def _not_run(sweep: Sweep, machine: str) -> Result:
    command = shlex.join(sweep.trial.argv)
    return Result(
        id=command,
        row=None if machine == REAL_MACHINE else machine,
        name=command,
        feature=os.path.basename(sweep.trial.argv[0]),
        machine=machine,
        status=Status.NOT_RUN,
        reason="the run stopped early",
    )


def _finished(result: Result, outcome: Outcome) -> Result:
    streams = {"stdout": outcome.stdout, "stderr": outcome.stderr}
    return replace(
        with_details(result, outcome),
        status=_STATUSES[outcome.kind],
        reason="" if outcome.kind is OutcomeKind.OK else f"{outcome.kind}: {outcome.summary}",
        output="\n".join(f"{name}:\n{text}" for name, text in streams.items() if text),
    )


def with_details(result: Result, outcome: Outcome) -> Result:
    """Add to a result how and when its command ran, and which tools it called."""
    return replace(
        result,
        calls=outcome.calls,
        notes=outcome.notes,
        rerun=outcome.rerun,
        started=outcome.began,
        seconds=outcome.seconds,
        isolation=outcome.isolation or None,
    )
