"""One run of one scenario: set up its state, let behave run it, end its machine, and judge it."""

import inspect
import time
from collections.abc import Callable
from contextlib import closing

from behave.formatter.base import Formatter
from behave.matchers import Match, StepParseError
from behave.model import Scenario, Step
from behave.model_type import Status as Behave
from behave.runner import Context, ModelRunner

from e2e_harness.base.errors import (
    BadInput,
    HarnessError,
    NothingToCheck,
    NotSimulated,
    TooMuchOutput,
)
from e2e_harness.behave_adapter import internals
from e2e_harness.behave_adapter.features import step_definitions
from e2e_harness.behave_adapter.step_errors import (
    HAS_A_YIELD,
    bad_argument,
    explain,
    placed,
    undefined_step,
)
from e2e_harness.host.scenario_state import ScenarioState
from e2e_harness.report import results
from e2e_harness.report.results import Result, Status
from e2e_harness.sandbox.launch import CannotStart
from e2e_harness.scenario.case import Case
from e2e_harness.scenario.time_limit import TimeLimit
from e2e_harness.scenario.verdict import Mishap, ScenarioFacts, Verdict, judge


class Attempt(Formatter):  # type: ignore[misc]
    """Keeps a scenario's state from before the suite's first hook until after its last clean-up.

    It follows the steps as behave's first formatter, for as long as the scenario runs.
    """

    def __init__(
        self, runner: ModelRunner, scenario: Scenario, case: Case, state: ScenarioState
    ) -> None:
        self._runner = runner
        self._scenario = scenario
        self._case = case
        self._state = state
        self._inner: BaseException | None = None
        self._subject_ran = True
        self._their_after_step = runner.hooks.get("after_step", lambda *_: None)

    def run(
        self, behave_run: Callable[[], object], seconds: float | None
    ) -> tuple[Verdict, Result]:
        began = time.monotonic()
        limit = TimeLimit(seconds, lambda: internals.in_users_code(self._runner.context))
        self._runner.formatters.insert(0, self)
        self._runner.hooks["after_step"] = self._after_step
        try:
            with limit:
                behave_run()
            machine = self._state.host.name if self._state.host else None
            expected = self._case.expectation(machine)
            senseless = self._rehearse_the_rest() if expected else None
        finally:
            self._runner.formatters.remove(self)
            self._runner.hooks["after_step"] = self._their_after_step
            at_close = self._close()
        verdict = judge(self._facts(senseless), at_close, expected)
        if limit.exceeded:
            if str(limit.exceeded) not in verdict.reason:  # a step swallowed it
                verdict = Verdict(Status.TIMEOUT, str(limit.exceeded))
            verdict = verdict._replace(status=Status.TIMEOUT)
        return verdict, self._result(verdict, time.monotonic() - began)

    def scenario(self, scenario: Scenario) -> None:
        context = self._runner.context
        with context.use_with_user_mode():  # or behave warns when a step sets one of these
            context.e2e = self._state
            context.host = self._state.no_machine
            context.case = self._case
            if self._case.device or "device" not in context:
                context.device = self._case.device

    def match(self, match: Match) -> None:
        self._inner = None
        internals.wrap_step(match, _run_to_its_end)

    def _after_step(self, context: Context, step: Step) -> None:
        """Keep a nested step's error, which `execute_steps` would turn into a failed check."""
        if step.status.is_pending():  # which `@wip` would let pass
            cause = f"{step.location}: this step is pending: {step.keyword} {step.name}"
            step.exception = HarnessError(f"{cause}\nWrite it, or leave its scenario out by tag.")
            step.status = Behave.error
        error = step.exception
        unexcusable = isinstance(error, NotSimulated | NothingToCheck)
        if unexcusable or (error and not isinstance(error, AssertionError)):
            self._inner = self._inner or error
        self._their_after_step(context, step)

    def result(self, step: Step) -> None:
        """Rewrite a broken step's message, before any formatter prints it."""
        if step.status is Behave.undefined:
            step.error_message = undefined_step(step)
        elif step.status.has_failed() and step.exception:
            error = step.exception = self._real_cause(step)
            if step.status is Behave.failed and not isinstance(error, AssertionError):
                step.status = Behave.error
            host = self._state.host  # with none, the suite's own steps run the subject
            self._subject_ran &= bool(host.history) if host else step.step_type != "given"
            step.error_message = explain(error)
            if isinstance(error, CannotStart | TooMuchOutput | NothingToCheck):
                step.error_message = f"{step.location}: {step.error_message}"
            if not isinstance(error, BadInput):
                step.error_message = f"{step.error_message}\n\n{self._state.evidence()}".rstrip()

    def _real_cause(self, step: Step) -> BaseException:
        error: BaseException = step.exception
        if isinstance(error, AssertionError) and " SUB-STEP: " in str(error):
            undefined = "UNDEFINED SUB-STEP: " in str(error)
            error = self._inner or (HarnessError(str(error)) if undefined else error)
        if isinstance(error, StepParseError):
            error = bad_argument(error)
        if isinstance(error, BadInput):
            return placed(error, self._scenario.feature, step)
        return error

    def _rehearse_the_rest(self) -> Mishap | None:
        """Find a broken step among those that a failed check kept from running."""
        from e2e_harness.behave_adapter.rehearsal import first_senseless

        scenario = self._scenario
        if scenario.status is not Behave.failed:
            return None
        rest = [step for step in scenario.all_steps if step.status is Behave.skipped]
        if not (found := first_senseless(rest, scenario, self._runner.step_registry, self._state)):
            return None
        step, error = found
        if not isinstance(error, BadInput):
            return Mishap(Status.ERROR, f"{step.location}: {error}", error, printed=False)
        error = placed(error, scenario.feature, step)
        return Mishap(Status.ERROR, str(error), error, printed=False)

    def _close(self) -> Verdict | None:
        """End the machine. That deletes its evidence, so read that first if it may be needed."""
        host, evidence = self._state.host, ""
        try:
            with closing(self._state):
                has_gap = host and any(gap.is_error for gap in host.gaps())
                if has_gap and not self._scenario.status.has_failed():
                    evidence = self._state.evidence()
        except Exception as error:
            status = Status.FAILED if isinstance(error, AssertionError) else Status.ERROR
            return Verdict(status, f"{explain(error)}\n\n{evidence}".rstrip())
        return None

    def _facts(self, senseless: Mishap | None) -> ScenarioFacts:
        scenario = self._scenario
        hook = None
        if scenario.hook_failed or scenario.status is Behave.cleanup_error:
            hook = _mishap(scenario, Status.ERROR, "a hook was interrupted, or a clean-up raised")
        skip = scenario.skip_reason or "a hook or a step skipped it"
        # A Background's Then and `Then I run ...` are no checks.
        thens = (s for s in scenario.steps if s.step_type == "then")
        definitions = filter(None, map(self._runner.step_registry.find_step_definition, thens))
        return ScenarioFacts(
            steps=tuple(_broken(step) for step in scenario.all_steps if step.status.has_failed()),
            hook=hook,
            skip=skip if scenario.should_skip else None,
            stopped=scenario.status is Behave.untested,
            checks=any(not getattr(each.func, "checks_nothing", False) for each in definitions),
            subject_ran=self._subject_ran,
            senseless=senseless,
        )

    def _result(self, verdict: Verdict, seconds: float) -> Result:
        host = self._state.host
        return self._case.result(
            verdict.status,
            verdict.reason,
            flaky=verdict.flaky,
            seconds=seconds,
            steps=tuple(map(_record, self._scenario.all_steps)),
            notes=tuple(self._state.notes),
            machine=host.name if host else self._case.machine,
            isolation=host.isolation if host and host.simulated else None,
            calls=results.last_calls(host.calls()) if host else (),
        )


def _run_to_its_end(run: Callable[[Context], object], function: object, context: Context) -> None:
    """Refuse a step that yields, calls `sys.exit` or returns False, which behave would pass."""
    if inspect.isgeneratorfunction(function):
        raise HarnessError(HAS_A_YIELD)
    try:
        returned = run(context)
    except SystemExit as leaving:
        raise HarnessError(f"the step called sys.exit({leaving.code!r})") from None
    if returned is False and ("then", function) in ((k, d.func) for k, d in step_definitions()):
        raise HarnessError("the step returned False, which behave takes for a pass. Use `assert`.")


def _broken(step: Step) -> Mishap:
    status = Status.FAILED if step.status is Behave.failed else Status.ERROR
    return _mishap(step, status, f"{step.location}: undefined step: {step.keyword} {step.name}")


def _mishap(of: Scenario | Step, status: Status, otherwise: str) -> Mishap:
    return Mishap(status, of.error_message or otherwise, of.exception, bool(of.error_message))


def _record(step: Step) -> results.Step:
    return results.Step(f"{step.keyword} {step.name}", step.status.name, step.duration)
