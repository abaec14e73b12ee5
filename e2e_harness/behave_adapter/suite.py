"""Load a suite once, so that each forked child can run one of its cases."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from behave import exception
from behave.configuration import Configuration
from behave.runner import Context, Runner
from behave.runner_util import collect_feature_locations

from e2e_harness.base.errors import BadInput
from e2e_harness.behave_adapter.features import read_features
from e2e_harness.behave_adapter.internals import behaves_run_model, containers, siblings_hidden
from e2e_harness.behave_adapter.listener import Listener
from e2e_harness.behave_adapter.plain import install
from e2e_harness.behave_adapter.plan import Plan
from e2e_harness.behave_adapter.step_errors import explain
from e2e_harness.behave_adapter.switched_off import refuse_misspelt_hooks
from e2e_harness.report.results import Result, Status
from e2e_harness.scenario.case import Case

_UNCAPTURED = ("--no-capture", "--no-capture-hooks", "--no-summary", "--no-junit")


class Suite:
    """A loaded suite. `cases` lists the selected cases in file order, skipped ones included."""

    def __init__(self, runner: Runner, plan: Plan) -> None:
        self.cases = list(plan.cases.values())
        self.settings = plan.settings
        self.subject = plan.subject
        self.remarks = plan.remarks
        self.selector = plan.selector
        self._runner = runner
        self._listener = Listener(runner, plan, supervised=True)
        self._scenarios = {case.key: scenario for scenario, case in plan.cases.items()}
        self._troubles: list[str] = []
        self._has_usual_logging = runner.hooks.get("before_all") == runner.before_all_default_hook
        for name in ("before_all", "after_all"):
            if name in runner.hooks:
                runner.hooks[name] = self._watched(name, runner.hooks[name])

    def set_up_logging(self) -> None:
        """Do once, for all forks, what behave does in a suite that has no `before_all` hook."""
        if self._has_usual_logging:
            with suppress(Exception):  # then the hook stays, and each scenario reports its error
                self._runner.before_all_default_hook(self._runner.context)
                del self._runner.hooks["before_all"]

    def run(self, case: Case, artifacts: Path | None = None) -> Result:
        """Run one case, with the suite's hooks from `before_all` to `after_all` around it.

        Call it once in a process. The time limit and the visibility masks are the caller's.
        """
        scenario = self._scenarios[case.key]
        self._listener.artifacts = artifacts
        with siblings_hidden(scenario):
            failed = behaves_run_model(self._runner, [scenario.feature])
        result = self._listener.results.get(case.key)
        if result and (result.status.is_failure or not failed):
            return result
        troubles = self._troubles + [each.error_message for each in containers(scenario)]
        troubles += [each.reason for each in self._listener.results.values() if each is not result]
        reason = "\n".join(dict.fromkeys(filter(None, troubles)))
        reason = reason or "a hook or a clean-up outside the scenario failed, or was interrupted"
        result = result or case.result(Status.ERROR)
        return dataclasses.replace(result, status=Status.ERROR, reason=reason)

    def _watched(self, name: str, hook: Callable[[Context], None]) -> Callable[[Context], None]:
        """Record this hook's errors, which behave only prints."""

        def run(context: Context) -> None:
            try:
                hook(context)
            except Exception as error:
                self._troubles.append(f"HOOK-ERROR in {name}: {explain(error)}")
                raise

        return run


def load_suite(paths: Sequence[str], tags: Sequence[str], names: Sequence[str]) -> Suite:
    """Load what `behave PATHS --tags ... --name ...` would run. Raises BadInput.

    behave keeps step definitions for the life of a process, so load one suite in each.
    """
    install()
    with _behaves_refusals():
        runner = Runner(_configuration(paths, tags, names))
        collect_feature_locations(runner.config.paths)  # else a typo is told as missing steps
        runner.path_manager.__enter__()  # for good: steps may import from the suite as they run
        try:
            runner.setup_paths()
        except exception.ConfigError as error:
            if "No feature files" not in str(error):
                raise
            return Suite(runner, Plan(runner.config, []))
        locations = [each for each in runner.feature_locations() if not runner.config.exclude(each)]
    runner.context = Context(runner)
    _load_code(runner)
    refuse_misspelt_hooks(runner.hooks)
    runner.features = read_features(locations, runner.config.lang)
    return Suite(runner, Plan(runner.config, runner.features))


def _configuration(
    paths: Sequence[str], tags: Sequence[str], names: Sequence[str]
) -> Configuration:
    options = [f"--tags={tag}" for tag in tags] + [f"--name={name}" for name in names]
    config = Configuration([*_UNCAPTURED, *options, "--", *paths])
    config.capture = config.capture_stdout = config.capture_stderr = config.capture_log = False
    config.dry_run = False
    config.reporters = []
    return config


@contextmanager
def _behaves_refusals() -> Iterator[None]:
    try:
        yield
    except exception.TagExpressionError as error:
        remedy = 'Write it like "@gpu and not @slow".'
        raise BadInput(f"not a tag expression: {error}", remedy) from None
    except re.error as error:
        remedy = "Put a backslash before a character that stands for itself."
        raise BadInput(f"the name is not a regular expression: {error}", remedy) from None
    except exception.ConfigError as error:
        remedy = (
            "A feature file must lie in a suite's features/ folder, which also holds steps/.\n"
            "Move it there, name that folder, or start a suite with `e2e-harness init .`"
        )
        raise BadInput(str(error), remedy) from None
    except (OSError, exception.InvalidFilenameError) as error:
        remedy = "Name a folder, FILE.feature or FILE.feature:LINE."
        raise BadInput(f"no features at {error}", remedy) from None


def _load_code(runner: Runner) -> None:
    try:
        runner.load_hooks()
        runner.load_step_definitions()
    except BadInput:
        raise
    except (Exception, SystemExit) as error:
        cause = f"cannot load the suite's hooks and steps: {explain(error)}"
        raise BadInput(cause) from None
