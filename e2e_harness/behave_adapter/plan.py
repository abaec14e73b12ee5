"""Turn parsed features into cases, refusing all bad input before any scenario starts."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from behave.configuration import Configuration
from behave.model import Feature, Scenario
from behave.runner_util import collect_feature_locations

from e2e_harness.base.errors import BadInput, Unsupported
from e2e_harness.behave_adapter import catalog_rows, internals
from e2e_harness.behave_adapter.features import read_features
from e2e_harness.behave_adapter.identities import Identities, Identity
from e2e_harness.behave_adapter.switched_off import (
    misspelt_tags,
    refuse_switched_off,
    remarks_on_filters,
)
from e2e_harness.inputs.settings import FILE_NAME, Settings, find_settings
from e2e_harness.report.results import Result, Status
from e2e_harness.sandbox.isolation import (
    HOST_ROOT,
    choose_isolation,
    requested_isolation,
    trap_refusal,
)
from e2e_harness.scenario.case import Case
from e2e_harness.scenario.subject import ProgramUnderTest
from e2e_harness.selection.expectations import Expectations, Situation
from e2e_harness.selection.scopes import TEST_DEVICES
from e2e_harness.selection.selector import NEEDS_PROGRAM, NEEDS_REAL_MODE, Choice, Selector
from e2e_harness.selection.tags import HARDWARE

_NAMED_MACHINE = re.compile(r'the simulated machine "([\w.-]+)"')


class Plan:
    """The cases that behave's paths, tags and names select, each with its own scenario object.

    Planning changes the features: a scenario with several devices is replaced by its copies,
    and what is not selected is marked skipped.
    """

    def __init__(self, config: Configuration, features: list[Feature]) -> None:
        self._config = config
        self._base = Path(getattr(config, "base_dir", None) or os.getcwd())
        self.settings = _settings_for(self._base)
        refuse_switched_off(config, self._base)
        self.selector = Selector(
            self.settings, os.environ, self._in_host_root_mode, self._trap_refusal
        )
        requested_isolation(None)  # a misspelling is one message here, not one for each scenario
        self.subject = ProgramUnderTest(self.settings)
        self.cases: dict[Scenario, Case] = {}
        self._expectations = Expectations(self.settings)
        identities = Identities(self.settings.root)
        found = [list(identities.of(feature)) for feature in features]
        everything = [each for in_feature in found for each in in_feature]
        for each in everything:
            self.selector.validate(each.tags)
        self._tags_in_use = {name for each in everything for name in each.tags.names}
        self._check_expected_ids({each.id for each in everything})
        for feature, in_feature in zip(features, found, strict=True):
            self._plan(feature, in_feature)
        self._check_named_tags(everything)
        config.name = None  # it is applied, and would miss the copies under their new names

    def remarks(self, results: list[Result]) -> list[str]:
        """The last lines of a run: what was tested and how, and the skips counted by reason."""
        skips = Counter(result.reason for result in results if result.status is Status.SKIPPED)
        isolations = {result.isolation for result in results if result.isolation}
        lines = [f"Subject: {subject}"] if (subject := str(self.subject)) else []
        if isolations:
            lines.append(f"Isolation: {', '.join(sorted(isolations))}")
        lines += _folded(skips, self.settings.install_programs)
        lines += self.selector.remarks_on_tags(self._tags_in_use)
        lines += remarks_on_filters(self._config, self._tags_in_use)
        if NEEDS_REAL_MODE in skips:
            name = self.selector.gpus[0].gpu.name
            lines.append(f"This runner has a GPU ({name}). Set {HARDWARE}=real to run those on it.")
        return lines

    def _in_host_root_mode(self) -> bool:
        try:
            return choose_isolation(self.settings) == HOST_ROOT
        except Unsupported:
            return False

    def _trap_refusal(self) -> str | None:
        try:
            return trap_refusal(self.settings)
        except Unsupported:
            return None  # the scenario's own error gives the remedy

    def _check_expected_ids(self, ids: set[str]) -> None:
        """An expectation may name a scenario outside this run, so then read every feature."""
        if not ids.issuperset(self._expectations.ids):
            ids |= {each.id for each in self._whole_suite()}
        self._expectations.check_ids(ids)

    def _check_named_tags(self, everything: list[Identity]) -> None:
        """Refuse a slip in --tags that leaves scenarios out, while others run and may pass."""
        for tag, right in misspelt_tags(self._config, self._tags_in_use).items():
            meant = [each.tags.names for each in everything if right in each.tags.names]
            if not self.cases or all(map(self._config.tag_expression.check, meant)):
                continue
            if all(tag not in each.tags.names for each in self._whole_suite()):
                cause = f"--tags names @{tag}, which no scenario has, and leaves out @{right}"
                raise BadInput(cause, f"Write @{right}, or take @{tag} out.")

    def _whole_suite(self) -> Iterator[Identity]:
        identities = Identities(self.settings.root)
        locations = collect_feature_locations([str(self._base)])
        for feature in read_features(locations, self._config.lang):
            yield from identities.of(feature)

    def _plan(self, feature: Feature, identities: list[Identity]) -> None:
        copies: dict[Scenario, list[Scenario]] = {}
        busy: set[object] = set()
        for each in identities:
            if not each.scenario.should_run(self._config):
                each.scenario.mark_skipped()
                continue
            choices = self.selector.choose(each.tags)
            if choices[0].device:
                names = (f"{each.scenario.name.rstrip()} [{choice.device}]" for choice in choices)
                copies[each.scenario] = [internals.copy_scenario(each.scenario, n) for n in names]
            scenarios = copies.get(each.scenario, [each.scenario])
            for scenario, choice in zip(scenarios, choices, strict=True):
                self.cases[scenario] = self._case(each, choice)
            if not choices[0].skip:
                busy.update(internals.containers(each.scenario))
        for holder in (feature, *feature.rules):
            holder.should_skip = holder not in busy  # so that its hooks do not run for nothing
        if copies:
            internals.replace_scenarios(feature, copies)

    def _case(self, identity: Identity, choice: Choice) -> Case:
        scenario, tags = identity.scenario, identity.tags
        device = str(choice.device) if choice.device else None
        situation = Situation(self.selector, self.subject, tags, identity.row, device)
        return Case(
            id=identity.id,
            row=identity.row,
            device=device,
            name=identity.name,
            feature=identity.file,
            line=scenario.line,
            tags=tags.names,
            timeout=tags.timeout,
            gpus=choice.gpus,
            gpu=choice.device.gpu if choice.device else None,
            skip=choice.skip,
            error=choice.error,
            machine=_named_machine(scenario),
            expectations=() if choice.skip else self._expectations.of(identity.id, situation),
            rerun=self._rerun(identity, choice),
        )

    def _rerun(self, identity: Identity, choice: Choice) -> str:
        scenario = identity.scenario
        variables = self.selector.switches(identity.tags)
        if choice.device:
            variables[TEST_DEVICES] = choice.device.mask
        words = [f"{name}={value}" for name, value in variables.items()]
        words += ["e2e-harness", "run", str(scenario.location)]
        if catalog_rows.TAG in identity.tags.names and (row := internals.row_id(scenario)):
            words += ["--name", f"@{row} "]  # such rows share a line
        return shlex.join(words)


def _folded(skips: Counter[str], install: str | None) -> Iterator[str]:
    """A line for each reason to skip. Missing programs share one, which their remedy follows."""
    missing = sorted(reason for reason in skips if reason.startswith(NEEDS_PROGRAM))
    for reason, count in skips.most_common():
        if reason not in missing:
            yield f"Skipped {count:,}: {reason}"
    if missing:
        *others, last = (reason.removeprefix(NEEDS_PROGRAM) for reason in missing)
        names = f"{', '.join(others)} or {last}" if others else last
        yield f"Skipped {sum(skips[reason] for reason in missing):,}: {NEEDS_PROGRAM}{names}"
    if missing and install:
        yield f"To install what is missing, run: {install}"


def _settings_for(base: Path) -> Settings:
    settings = find_settings(base)
    if base.name == "features" and not (settings.root / FILE_NAME).is_file():
        return settings._replace(root=base.parent)
    return settings


def _named_machine(scenario: Scenario) -> str | None:
    background = scenario.background.all_steps if scenario.background else []
    found = (_NAMED_MACHINE.fullmatch(step.name) for step in (*background, *scenario.steps))
    return next((match[1] for match in found if match), None)
