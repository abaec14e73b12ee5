"""Every private name of behave that we use, and every function of its own that we replace.

When the pinned version of behave changes, check this module against it.
"""

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace

import behave.runner
from behave.matchers import Match
from behave.model import Feature, Scenario, ScenarioOutline
from behave.runner import Context, ContextMode, ModelRunner

behaves_run_model = ModelRunner.run_model
_behaves_scenario_run = Scenario.run
_location_of_step = cache(Match.make_location)  # behave asks again at every match


def replace_run(parse: Callable[..., list[Feature]], run_model: Callable[..., bool]) -> None:
    """Have behave parse and run features through us, since an import cannot add hooks.

    behave looks these up as it calls them, so a step file can patch the run that is loading it.
    """
    behave.runner.parse_features = parse
    ModelRunner.run_model = run_model
    Scenario.run = _run_scenario
    Match.make_location = staticmethod(_location_of_step)
    behave.runner.traceback = SimpleNamespace(**vars(traceback) | {"extract_stack": _who_sets})


def _who_sets(limit: int) -> list[tuple[str, int, None, str]]:
    """Tell behave which file, line and function is setting an attribute of `context`.

    It asks many times in each scenario, and `extract_stack` would check the source file each time.
    """
    frame = sys._getframe(limit)
    return [(frame.f_code.co_filename, frame.f_lineno, None, frame.f_code.co_name)]


def wrap_scenarios(runner: ModelRunner, wrapper: Callable[..., bool]) -> None:
    """Pass each of this runner's scenarios to `wrapper`, with a function that runs it."""
    runner.e2e_wrapper = wrapper


def _run_scenario(scenario: Scenario, runner: ModelRunner) -> bool:
    run = partial(_behaves_scenario_run, scenario, runner)
    wrapper = getattr(runner, "e2e_wrapper", None)
    return bool(wrapper(scenario, run) if wrapper else run())


def wrap_step(match: Match, wrapper: Callable[..., None]) -> None:
    """Call `wrapper(run, function, context)` in place of the matched step's `run(context)`."""
    match.arguments = match.arguments or []  # the JSON formatter trips over a bad argument
    match.run = partial(wrapper, partial(_call_step, match), match.func)


def _call_step(match: Match, context: Context) -> object:
    """Do what `Match.run` does, and also return the step's result."""
    returned = []
    twin = copy(match)
    twin.func = lambda *args, **named: returned.append(match.func(*args, **named))
    type(match).run(twin, context)
    return returned[0] if returned else None


def in_users_code(context: Context) -> bool:
    return context._mode is ContextMode.USER


def set_failed(context: Context, failed: bool) -> None:
    context._set_root_attribute("failed", failed)


def row_id(scenario: Scenario) -> str | None:
    """The number that behave puts in the name of an outline's row, such as "1.2"."""
    return scenario._row.id if scenario._row else None


def copy_scenario(scenario: Scenario, name: str) -> Scenario:
    twin = Scenario(
        scenario.filename,
        scenario.line,
        scenario.keyword,
        name,
        tags=scenario.tags,
        steps=deepcopy(scenario.steps),
        description=scenario.description,
        parent=scenario.parent,
        background=scenario.background,
        background_steps=deepcopy(scenario._background_steps),
    )
    twin.feature, twin._row = scenario.feature, scenario._row
    return twin


def replace_scenarios(feature: Feature, copies: Mapping[Scenario, list[Scenario]]) -> None:
    def expanded(items: list[Scenario]) -> list[Scenario]:
        return [twin for item in items for twin in copies.get(item, [item])]

    for holder in (feature, *feature.rules):
        holder.run_items, holder.scenarios = expanded(holder.run_items), expanded(holder.scenarios)
        for outline in holder.scenarios:
            if isinstance(outline, ScenarioOutline):
                outline._scenarios = expanded(outline._scenarios)


def containers(scenario: Scenario) -> list[Feature]:
    """The outline, the rule and the feature that a scenario is in, innermost first."""
    return [scenario.parent, *containers(scenario.parent)] if scenario.parent is not None else []


@contextmanager
def siblings_hidden(scenario: Scenario) -> Iterator[None]:
    """Make behave see only this scenario in its feature.

    The full lists are kept. To free them would touch, and so copy, many pages of a forked child.
    """
    kept = []
    for child, holder in pairwise([scenario, *containers(scenario)]):
        attribute = "_scenarios" if isinstance(holder, ScenarioOutline) else "run_items"
        kept.append((holder, attribute, getattr(holder, attribute)))
        setattr(holder, attribute, [child])
    try:
        yield
    finally:
        for holder, attribute, items in kept:
            setattr(holder, attribute, items)
