"""One planned run of a scenario: what a scheduler needs to know, and nothing of behave's."""

from dataclasses import dataclass, fields
from typing import Any

from e2e_harness.report.results import Heading, Result, Status
from e2e_harness.selection.expectations import Expectation

DEFAULT_TIMEOUT = 300.0
_SHARED = (*(each.name for each in fields(Heading)), "machine", "rerun")  # with a Result


@dataclass(frozen=True, kw_only=True)
class Case(Heading):
    """A planned run, which ends as one Result with the same `key`. Steps see `context.case`."""

    timeout: float | None = None
    gpus: int = 0  # how many of the runner's GPUs it uses
    gpu: int | None = None  # which one, if its device is a GPU
    skip: str | None = None  # why it is skipped
    error: str | None = None  # why it is an error without having started
    machine: str | None = None  # the machine that a step names, if that can be read ahead
    expectations: tuple[Expectation, ...] = ()
    rerun: str = ""

    def expectation(self, machine: str | None) -> Expectation | None:
        """The first known failure that applies when the scenario runs on `machine`."""
        return next((each for each in self.expectations if each.covers(machine)), None)

    def result(self, status: Status, reason: str = "", **more: Any) -> Result:
        known = {name: getattr(self, name) for name in _SHARED}
        return Result(status=status, reason=reason, **known | more)
