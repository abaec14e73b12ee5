"""Find scenarios that no lane runs, and lanes that run no scenario.

The selector that decides a real run decides here too, on the runner that each lane declares.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.errors import Location, quoted
from e2e_harness.behave_adapter.features import tag_filter
from e2e_harness.inputs.settings import Settings
from e2e_harness.lanes.hardware import declared_runner
from e2e_harness.lanes.model import Lane, Lanes, Problem, Tier
from e2e_harness.probe.gpus import Slot
from e2e_harness.selection.selector import Selector
from e2e_harness.selection.tags import Tags

DEFAULT_PATH = "features"


class Scenario(NamedTuple):
    """A scenario, or one row of an outline."""

    name: str
    path: Path
    where: Location
    tags: Tags
    simulates: bool
    settings: Settings  # of its suite


def gaps(lanes: Lanes, scenarios: Sequence[Scenario]) -> Iterator[Problem]:
    reached: set[int] = set()
    for lane in (each for each in lanes.lanes if not each.command):
        runs = {tier: set(_run_by(lane, tier, lanes.root, scenarios)) for tier in lane.tiers}
        reached.update(*runs.values())
        for cause in _wasted(lane, lanes.root, runs, scenarios):
            yield Problem(lane.where, f"lane {lane.name}: {cause}")
    for number, scenario in enumerate(scenarios):
        if number not in reached:
            tags = "".join(f" @{name}" for name in scenario.tags.names) or " none"
            yield Problem(scenario.where, f"no lane runs {quoted(scenario.name)}. Its tags:{tags}")


def _wasted(
    lane: Lane, root: Path, runs: dict[Tier, set[int]], scenarios: Sequence[Scenario]
) -> Iterator[str]:
    """Say why a lane checks nothing. On a GPU lane, simulated scenarios do not count."""
    for path in lane.paths:
        if not (root / path).exists():
            yield f"its path {path} does not exist"
    useful = {n for n, each in enumerate(scenarios) if not (lane.has_gpu and each.simulates)}
    if idle := [tier for tier, numbers in runs.items() if not numbers & useful]:
        what = "no scenario on its real machine" if lane.has_gpu else "no scenario"
        yield f"it runs {what} in {', '.join(idle)}. Check its tags and paths."


def _run_by(lane: Lane, tier: Tier, root: Path, scenarios: Sequence[Scenario]) -> Iterator[int]:
    selects = tag_filter(lane.tags)
    folders = [root / path for path in lane.paths or [DEFAULT_PATH]]
    selectors: dict[Path, Selector] = {}
    for number, scenario in enumerate(scenarios):
        settings = scenario.settings
        if settings.root not in selectors:
            selectors[settings.root] = _selector(lane, tier, settings)
        if (
            any(map(scenario.path.is_relative_to, folders))
            and selects(scenario.tags.names)
            and not (scenario.simulates and lane.os in ("windows", "macos"))
            and not (lane.shard_gpus and scenario.tags.devices is None)
            and not selectors[settings.root].choose(_foreseeable(scenario))[0].skip
        ):
            yield number


def _selector(lane: Lane, tier: Tier, settings: Settings) -> Selector:
    """Select as on the lane's runner. Masks are not applied, since `gpus` counts what is left."""
    selector = Selector(settings, lane.environment(tier))
    selector.runner = declared_runner(lane)
    selector.gpus = [Slot(gpu) for gpu in selector.runner.gpus]
    return selector


def _foreseeable(scenario: Scenario) -> Tags:
    """The tags without the requirements on installed programs, which only a real runner knows."""
    unknowable = ("program", *scenario.settings.requires)
    requires = tuple(each for each in scenario.tags.requires if each.name not in unknowable)
    return scenario.tags._replace(requires=requires)
