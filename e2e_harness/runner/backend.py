"""The interface between the coordinator and where scenarios run: this machine or a cluster."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Protocol

from e2e_harness import __version__
from e2e_harness.probe.gpus import Runner, Slot
from e2e_harness.report.results import Result, RunPlatform
from e2e_harness.runner.task import Selection
from e2e_harness.scenario.case import Case
from e2e_harness.selection.selector import why_no_gpu


class Options(NamedTuple):
    """How to run, as the command line and the lane say."""

    out: Path
    jobs: int | None  # None leaves it to the back end
    timeout: float  # for a scenario that has no @timeout
    retries: int = 0
    fail_fast: bool = False
    spawn: bool = False
    shard_gpus: bool = False
    lane: str = ""
    seconds: float | None = None  # for the whole run


class Survey(NamedTuple):
    """A suite as one machine sees it. That machine's hardware decides which cases are skipped."""

    cases: list[Case]
    runner: Runner
    slots: list[Slot]
    no_gpu: str | None  # the reason for which it skips what needs a GPU
    platform: RunPlatform


def survey(selection: Selection) -> Survey:
    suite = selection.load()
    runner, slots = suite.selector.runner, suite.selector.gpus
    platform = RunPlatform(
        hardware=runner.hardware,
        os=runner.system,
        mode=suite.selector.hardware,
        subject=str(suite.subject),
        harness=__version__,
    )
    return Survey(suite.cases, runner, slots, why_no_gpu(suite.selector), platform)


class Started(NamedTuple):
    case: Case


class Finished(NamedTuple):
    case: Case
    result: Result


News = Started | Finished | str  # a text is a message for the user


class Backend(Protocol):
    """Every case that is submitted comes back once: as `Finished`, or from `withdraw`."""

    cases: list[Case]
    platform: RunPlatform

    @property
    def busy(self) -> bool:
        """Whether any case is waiting or running."""

    def submit(self, case: Case, *, again: bool = False) -> None:
        """Queue a case. One that runs `again` goes to the head of the queue."""

    def advance(self, seconds: float) -> Iterable[News]:
        """Start what can start, then wait up to `seconds` for something to finish."""

    def withdraw(self) -> list[Case]:
        """Take back the cases that have not started."""

    def interrupt(self) -> None:
        """End the running cases early. They still finish, as `not-run`."""

    def remarks(self, skipped: list[Result]) -> list[str]:
        """The lines to print at the end of the run, before its counts."""

    def close(self) -> None:
        """Leave nothing running."""
