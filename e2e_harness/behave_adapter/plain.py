"""A run that plain `behave` started: plan it, let behave drive, and give the exit status."""

import io
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from behave.model import Feature
from behave.runner import ModelRunner

from e2e_harness.base import interrupts
from e2e_harness.base.errors import BadInput, ExitStatus
from e2e_harness.behave_adapter import internals
from e2e_harness.behave_adapter.features import read_features
from e2e_harness.behave_adapter.listener import Listener
from e2e_harness.behave_adapter.plan import Plan
from e2e_harness.behave_adapter.switched_off import refuse_misspelt_hooks
from e2e_harness.report.results import Result, Status, describe_counts
from e2e_harness.scenario.verdict import is_bad_input

_BRIEF = "e2e-harness-brief"  # the name of brief.Brief, which is imported only if it is chosen
_PRINTING_FORMATS = {"pretty", "plain", "progress2", "progress3", _BRIEF}  # they show errors


def install() -> None:
    """Take part in this process's behave runs. The suite's own hooks run as they always did."""
    internals.replace_run(_exiting_on_bad_input()(read_features), _run_model)


@contextmanager
def _exiting_on_bad_input() -> Iterator[None]:
    """Print the error and exit with 2, where behave would print a traceback and exit with 1."""
    try:
        yield
    except BadInput as error:
        print(error, file=sys.stderr)
        sys.exit(int(ExitStatus.BAD_INPUT))


def _run_model(runner: ModelRunner, features: list[Feature] | None = None) -> bool:
    """Run the features in place of behave's `run_model`, and return whether the run failed."""
    features = runner.features if features is None else features
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name or an output that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    with _exiting_on_bad_input():
        refuse_misspelt_hooks(runner.hooks)
        plan = Plan(runner.config, features)
    if runner.config.dry_run:
        return bool(internals.behaves_run_model(runner, features))
    listener = Listener(runner, plan, supervised=False)
    formats = {formatter.name: formatter for formatter in runner.formatters}
    if brief := formats.get(_BRIEF):
        brief.start(len(plan.cases))
        listener.followers.append(brief.finished)
    failed = bool(internals.behaves_run_model(runner, features) or interrupts.noted)
    results = list(listener.results.values())
    stream = sys.stdout if runner.config.summary else sys.stderr  # or stdout may be all JSON
    with _exiting_on_bad_input():
        print(*_summary(plan, results), sep="\n", file=stream)
    if refusals := dict.fromkeys(each.reason for each in results if is_bad_input(each)):
        if _PRINTING_FORMATS.isdisjoint(formats):
            print(*refusals, sep="\n", file=sys.stderr)
        sys.exit(int(ExitStatus.BAD_INPUT))
    if failed and not interrupts.noted and not any(each.status.is_failure for each in results):
        print("The run failed outside its scenarios. The cause is above.", file=sys.stderr)
    if not failed and not any(result.status.ran for result in results):
        print("No scenario ran, so nothing was checked.", file=sys.stderr)
        sys.exit(int(ExitStatus.NOTHING_RAN))
    return failed


def _summary(plan: Plan, results: list[Result]) -> Iterator[str]:
    yield ""
    for result in results:
        if result.status in (Status.XFAILED, Status.XPASSED, Status.TIMEOUT):
            yield f"{result.status}: {result.title}: {result.reason.splitlines()[0]}"
        yield from (f"Note on {result.title}: {note}" for note in result.notes)
    yield from plan.remarks(results)
    yield f"e2e-harness: {describe_counts(Counter(result.status for result in results))}"
