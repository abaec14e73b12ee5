"""Check the steps that a known failure kept from running, as far as can be without running them.

Each of the harness's own steps is called with a stand-in for the host, on which no program
starts and no file is written. A step that refuses its arguments there would refuse them once the
failure is mended. The suite's own steps could do anything, so they are never called.
"""

import copy
import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from behave.model import Scenario, Step
from behave.step_registry import StepRegistry

from e2e_harness.base.errors import BadInput, HarnessError, NothingToCheck
from e2e_harness.behave_adapter.step_errors import HAS_A_YIELD, bad_argument
from e2e_harness.fake_tools.registry import HIDDEN_TOOLS
from e2e_harness.host import never_ran
from e2e_harness.host.base import Host
from e2e_harness.host.command import Command
from e2e_harness.host.originals import Originals
from e2e_harness.host.scenario_state import ScenarioState
from e2e_harness.sandbox.launch import CannotStart, Launch

_HARMLESS = {
    *("name", "simulated", "isolation", "settings", "home", "cwd"),
    *("env", "clear_env", "expand", "absolute", "lacks", "called"),
}
_HARMLESS_WHILE_SURE = {"machine", "change"}


class _NeedsARealRun(Exception):
    """The step has read its arguments, and now wants what only a real run can give."""


class _Ended:
    """Stands for a process that has ended with status 0."""

    def wait(self, timeout: float | None) -> int:
        return 0

    def signal(self, number: int, *, tree: bool = False) -> None:
        pass

    def type(self, data: bytes) -> None:
        pass


class _NoOriginals(Originals):
    def note_new_files(self, host: Host) -> None:
        pass


class _RehearsalHost:
    """What steps find in `context.host` during a rehearsal."""

    def __init__(self, host: Host) -> None:
        self.sure = True  # no step that was left out can have changed the machine or variables
        self.checking = False  # the current step only looks
        self.stand_ins = (*host.stand_ins, *HIDDEN_TOOLS)  # a skipped command may install any
        self._host = host
        self._history = [_ended(each.argv, terminal=each.terminal) for each in host.history]

    def __getattr__(self, name: str) -> Any:
        if name == "history" and self.sure:
            return self._history
        allowed = name in _HARMLESS or (self.sure and name in _HARMLESS_WHILE_SURE)
        if allowed or (self.checking and name == "path"):
            return getattr(self._host, name)
        raise _NeedsARealRun

    @property
    def last(self) -> Command:
        return self._history[-1] if self.sure and self._history else _ended(["true"])

    def calls(self, tool: str | None = None) -> None:
        if self.sure:
            self._host.calls(tool)
        raise _NeedsARealRun

    def start(self, argv: list[str], *, terminal: bool = False, **_: object) -> Command:
        host, name = self._host, argv[0]
        if name in host.settings.programs:
            host.settings.programs[name].check()
        elif self.sure and "/" not in name and not self._may_gain_programs():
            found = never_ran.find_program(host, Launch(argv, host.env, host.cwd), name)
            if not (found or never_ran.is_known_tool(host, name)):
                raise CannotStart.because(name, FileNotFoundError())
        self._history.append(_ended(argv, terminal=terminal))
        return self._history[-1]

    def _may_gain_programs(self) -> bool:
        """Whether an earlier command, if it had worked, could have added a program to PATH."""
        host, settings = self._host, self._host.settings
        writable = settings.scratch or settings.overlay or settings.writable
        on_path = host.env.get("PATH", "").split(os.pathsep)
        own = (host.home, host.cwd, "/tmp/")
        new = [each for each in on_path if not os.path.isdir(each)]  # the host's are read-only
        gains = any(host.absolute(each).startswith(own) for each in new)
        return bool(writable or gains or not host.simulated)


def _ended(argv: list[str], *, terminal: bool = False) -> Command:
    return Command(Launch(argv, {}, "", terminal), _Ended(), Path(os.devnull), Path(os.devnull))


def first_senseless(
    steps: Iterable[Step], scenario: Scenario, registry: StepRegistry, state: ScenarioState
) -> tuple[Step, Exception] | None:
    """The first of these steps that could never pass, and why. The machine must still be up."""
    host = _RehearsalHost(state.host) if state.host else None
    state = copy.copy(state)
    state.notes, state.originals = [], _NoOriginals()
    for step in steps:
        if not (match := registry.find_match(step)):
            continue  # behave reports an undefined step itself
        if refusal := getattr(match, "stored_error", None):
            return step, bad_argument(refusal)
        if inspect.isgeneratorfunction(match.func):
            return step, HarnessError(HAS_A_YIELD)
        if host is None:
            continue
        if not hasattr(match.func, "checks_nothing"):
            host.sure &= step.step_type == "then"
            continue
        context = SimpleNamespace(host=host, e2e=state, text=step.text, table=step.table)
        context.scenario, context.feature = scenario, scenario.feature
        context.drift = _ended(["drift"])
        if error := _rehearse(step, match, context, host):
            return step, error
    return None


def _rehearse(step: Step, match: Any, context: object, host: _RehearsalHost) -> Exception | None:
    host.checking = not match.func.checks_nothing
    if not host.sure and "${" in step.name:
        return None
    try:
        match.func(context, **{each.name: each.value for each in match.arguments})
    except _NeedsARealRun:
        host.sure &= host.checking
    except (HarnessError, NothingToCheck) as error:
        return error if host.sure or isinstance(error, BadInput) else None
    except (AssertionError, OSError):
        pass  # nothing ran, so no check can hold
    return None
