"""Follow behave as it runs a planned suite, and record one Result for each scenario."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from behave.capture import Captured
from behave.model import Scenario
from behave.model_type import Status as Behave
from behave.runner import ModelRunner

from e2e_harness.base import interrupts
from e2e_harness.behave_adapter import internals
from e2e_harness.behave_adapter.attempt import Attempt
from e2e_harness.behave_adapter.plan import Plan
from e2e_harness.host.scenario_state import ScenarioState
from e2e_harness.report.results import Result, Status
from e2e_harness.scenario.case import DEFAULT_TIMEOUT, Case
from e2e_harness.scenario.verdict import Verdict
from e2e_harness.selection.gpus import mask_for, set_variables
from e2e_harness.selection.scopes import DEVICE

_UNPLANNED = "a hook added or changed this scenario after the run was planned"
_SHOWN_AS = {
    Status.XFAILED: Behave.skipped,  # behave has no such status
    Status.XPASSED: Behave.failed,
    Status.TIMEOUT: Behave.error,
    Status.NOT_RUN: Behave.untested,
}


class Listener:
    """Stands in for `Scenario.run`, which leaves the suite's own hooks as they are.

    When `supervised`, another process keeps the time and hands out the GPUs.
    """

    def __init__(self, runner: ModelRunner, plan: Plan, *, supervised: bool) -> None:
        self.plan = plan
        self.results: dict[object, Result] = {}
        self.artifacts: Path | None = None
        self.followers: list[Callable[[Result], None]] = []
        self._runner = runner
        self._supervised = supervised
        self._failed = False
        internals.wrap_scenarios(runner, self.run)

    def run(self, scenario: Scenario, behave_run: Callable[[], bool]) -> bool:
        """Run a scenario in place of `Scenario.run`, and return whether it fails the run."""
        case = self.plan.cases.get(scenario)
        if interrupts.noted and not self._runner.aborted:  # a step or a hook caught it
            self._runner.abort(reason="KeyboardInterrupt")
        if self._runner.aborted or (case is None and not scenario.should_run(self._runner.config)):
            return behave_run()
        case = case or Case(id=str(scenario.location), name=scenario.name, error=_UNPLANNED)
        if verdict := _verdict_in_advance(scenario, case):
            scenario.skip()  # given the reason, it would log a warning for each scenario
            scenario.skip_reason = verdict.reason if verdict.status is Status.SKIPPED else None
            behave_run()
            result = case.result(verdict.status, verdict.reason)
        else:
            seconds = None if self._supervised else case.timeout or DEFAULT_TIMEOUT
            with _variables(self._variables_for(case)):
                state = ScenarioState(self.plan.settings, self.artifacts)
                attempt = Attempt(self._runner, scenario, case, state)
                verdict, result = attempt.run(behave_run, seconds)
        self.results[case.key] = result
        for follower in self.followers:
            follower(result)
        _tell_behave(scenario, verdict)
        self._failed |= verdict.status.is_failure
        internals.set_failed(self._runner.context, self._failed)
        return verdict.status.is_failure

    def _variables_for(self, case: Case) -> dict[str, str | None]:
        variables: dict[str, str | None] = {DEVICE: case.device}
        if case.gpus and not self._supervised:
            selector, first = self.plan.selector, case.gpu or 0
            slots = selector.gpus[first:] + selector.gpus[:first]
            variables |= mask_for(slots[: case.gpus], selector.runner)
        return variables


def _verdict_in_advance(scenario: Scenario, case: Case) -> Verdict | None:
    """The verdict on a scenario that is not to start."""
    if case.skip or scenario.should_skip:
        return Verdict(Status.SKIPPED, case.skip or scenario.skip_reason or "a hook skipped it")
    return Verdict(Status.ERROR, case.error) if case.error else None


def _tell_behave(scenario: Scenario, verdict: Verdict) -> None:
    """Make behave's own summary and reports agree with the verdict."""
    if not verdict.status.is_failure:
        for step in scenario.all_steps:
            if step.status.has_failed():
                step.status = Behave.skipped
    elif unsaid := verdict.reason if verdict.unsaid is None else verdict.unsaid:
        scenario.error_message = verdict.reason
        scenario.captured.add_captured(Captured(stderr=unsaid, name="e2e-harness"))
    scenario.set_status(_SHOWN_AS.get(verdict.status) or Behave[verdict.status])


@contextmanager
def _variables(changes: Mapping[str, str | None]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    set_variables(os.environ, changes)
    try:
        yield
    finally:
        set_variables(os.environ, before)
