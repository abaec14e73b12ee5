"""Decide from a scenario's tags whether it runs here, on which devices, and with how many GPUs.

Every `@requires-...` check, ours or the suite's own, asks about the runner and not a simulation.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from e2e_harness.base.errors import BadInput, quoted, unknown
from e2e_harness.inputs.located import Node
from e2e_harness.inputs.misspellings import refuse_misspelt_variables
from e2e_harness.inputs.settings import Settings, search_path
from e2e_harness.inputs.variables import expand
from e2e_harness.selection.scopes import TEST_DEVICES, Device, Scope, runtime_scope, why_no_device
from e2e_harness.selection.tags import (
    HARDWARE,
    Requirement,
    Tags,
    gate_meant,
    hardware_mode,
    tiers,
    why_off,
)

if TYPE_CHECKING:
    from e2e_harness.probe.gpus import Runner, Slot

REQUIRE_PROGRAMS = "E2E_REQUIRE_PROGRAMS"

_DEMANDED = ("program", "namespaces", "traps")  # a CI job sets these up, and must not lose them
SYSTEMS = ("linux", "windows", "macos")
NEEDS_REAL_MODE = f"needs {HARDWARE}=real"
NEEDS_PROGRAM = "needs the program "
GPUS_IMPLIED = {"gpu": 1, "real-gpu": 1, "multi-gpu": 2}

_CHECK_SECONDS = 60
_NOT_FOUND = 127  # from a shell or `env`, for a program that is not there
_ISOLATION = "E2E_ISOLATION"
_VALUE = "${VALUE"


class Choice(NamedTuple):
    """One run of a scenario, which does not start if it has a `skip` or an `error`."""

    device: Device | None
    gpus: int
    skip: str | None
    error: str | None


class _Unmet(NamedTuple):
    reason: str
    demanded: bool  # E2E_REQUIRE_PROGRAMS=1 forbids this skip


class Selector:
    """Chooses how scenarios run. It probes the runner only if a tag asks, and only once."""

    def __init__(
        self,
        settings: Settings,
        environ: Mapping[str, str] = os.environ,
        in_host_root_mode: Callable[[], bool] = lambda: False,
        trap_refusal: Callable[[], str | None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.environ = dict(environ)
        self.in_host_root_mode = in_host_root_mode
        self.trap_refusal = trap_refusal
        self.hardware = hardware_mode(environ)
        self._runtime = runtime_scope(environ)
        self._tiers = tiers(settings)
        self._answers: dict[tuple[str, str | None], _Unmet | None] = {}
        ours = (HARDWARE, REQUIRE_PROGRAMS, TEST_DEVICES, _ISOLATION, *self._tiers.values())
        refuse_misspelt_variables(environ, ours)
        strict = environ.get(REQUIRE_PROGRAMS) or "0"
        if strict not in ("0", "1"):
            raise unknown(f"{REQUIRE_PROGRAMS} value", strict, ("0", "1"))
        self._programs_required = strict == "1"

    @cached_property
    def runner(self) -> Runner:
        from e2e_harness.probe.runner import probe_runner

        return probe_runner(self.environ)

    @cached_property
    def gpus(self) -> list[Slot]:
        """The runner's usable GPUs that the visibility masks leave."""
        from e2e_harness.selection.gpus import visible_slots

        return visible_slots(self.runner, self.environ)

    def validate(self, tags: Tags) -> None:
        for requirement in tags.requires:
            validate(requirement, self.settings)

    def remarks_on_tags(self, names: Iterable[str]) -> Iterator[str]:
        """Point out a tag that is nearly a tier or a requirement, and so gates nothing."""
        for name in sorted(names):
            if right := gate_meant(name, self._tiers, (*_CHECKS, *self.settings.requires)):
                yield f"The tag @{name} has no effect. Did you mean @{right}?"

    def choose(self, tags: Tags) -> list[Choice]:
        """One choice, or one for each device in scope. The tags must have been validated."""
        skip, error = self._tier_skip(tags), None
        if not skip:
            skip, error = self._unmet(tags)
        implied = (GPUS_IMPLIED.get(each.name, 0) for each in tags.requires)
        gpus = tags.gpus or max(implied, default=0)
        if tags.devices is None:
            return [Choice(None, gpus, skip, error)]
        devices, why_none = self.devices(tags.devices)
        if why_none:
            return [Choice(None, 0, skip or why_none, None)]
        gpus = tags.gpus or 1
        return [Choice(each, 0 if each.gpu is None else gpus, skip, error) for each in devices]

    def devices(self, scope: Scope) -> tuple[list[Device], str | None]:
        """The devices that this run has in `scope`, and if there is none, why."""
        devices = scope.devices(self._runtime, len(self.gpus) if scope.has_gpus else 0)
        return devices, None if devices else why_no_device(scope, self._runtime, len(self.gpus))

    def switches(self, tags: Tags) -> dict[str, str]:
        """The variables without which a scenario with these tags is skipped."""
        needed = {self._tiers[tag]: "1" for tag in tags.names if tag in self._tiers}
        return needed | ({HARDWARE: "real"} if "requires-real-gpu" in tags.names else {})

    def _tier_skip(self, tags: Tags) -> str | None:
        gates = (tag for tag in tags.names if tag in self._tiers)
        return next(filter(None, (why_off(t, self._tiers[t], self.environ) for t in gates)), None)

    def _unmet(self, tags: Tags) -> tuple[str | None, str | None]:
        """The reason to skip, or else the error for a requirement that may not be skipped."""
        error = None
        for requirement in tags.requires:
            unmet = self._why_unmet(requirement)
            if unmet and unmet.demanded and self._programs_required:
                error = error or f"{unmet.reason}; {REQUIRE_PROGRAMS}=1 does not let it skip"
            elif unmet:
                return unmet.reason, None
        if tags.gpus and not tags.devices and not self.gpus:
            return why_no_gpu(self), None
        return None, error

    def _why_unmet(self, requirement: Requirement) -> _Unmet | None:
        """None if the runner meets it. A suite's own check replaces ours of the same name."""
        key = name, value = requirement.name, requirement.value
        if key not in self._answers:
            if name in self.settings.requires:
                self._answers[key] = _own_check(requirement, self)
            else:
                reason = _CHECKS[name](self, value or "")
                self._answers[key] = _Unmet(reason, name in _DEMANDED) if reason else None
        return self._answers[key]


def validate(requirement: Requirement, settings: Settings) -> None:
    """Refuse an unknown requirement, and a value that is missing, misspelt or not wanted."""
    name, value, tag = requirement
    if name in settings.requires:
        command = settings.requires[name]
        allowed, needed = _VALUE in command, _VALUE + "}" in command
    elif name in _CHECKS:
        allowed, needed = name in ("os", "program", "gfx-target"), name in ("os", "program")
    else:
        accepted = [f"@requires-{known}" for known in (*_CHECKS, *settings.requires)]
        error = unknown("tag", f"@requires-{name}", accepted, tag.where)
        remedy = f"{error.remedy}\nA suite declares its own under `requires` in e2e-harness.yaml."
        raise tag.error(error.cause, remedy)
    if needed and not value:
        raise tag.error(f"@requires-{name} needs a value", f"Write @requires-{name}:VALUE.")
    if value and not allowed:
        raise tag.error(f"@requires-{name} takes no value", f"Write @requires-{name}.")
    if name == "os" and name not in settings.requires:
        Node(value, tag.where).choice(SYSTEMS, "operating system")


def why_no_gpu(selector: Selector) -> str | None:
    if selector.gpus:
        return None
    if selector.runner.usable_gpus:
        return "needs a GPU, and the visibility masks leave none"
    problems = "".join(f" ({problem})" for problem in selector.runner.problems[:1])
    return f"needs a GPU, and this runner has no usable one{problems}"


def _gfx_target(selector: Selector, pattern: str) -> str | None:
    targets = [gpu.gfx for gpu in selector.runner.gpus if gpu.gfx]
    if any(fnmatchcase(target, pattern.lower() or "*") for target in targets):
        return None
    return f"needs a GPU whose gfx target is {pattern or 'known'}"


def _program(selector: Selector, name: str) -> str | None:
    declared = selector.settings.programs.get(name)
    path = declared.argv[0] if declared else selector.settings.find_program(name)
    return None if path and os.path.isfile(path) else NEEDS_PROGRAM + name


def _unless(met: object, reason: str) -> str | None:
    return None if met else reason


# Each check gets the runner and the tag's value, and gives the reason to skip, if there is one.
_CHECKS: dict[str, Callable[[Selector, str], str | None]] = {
    "gpu": lambda s, _: why_no_gpu(s),
    "real-gpu": lambda s, _: why_no_gpu(s) or _unless(s.hardware == "real", NEEDS_REAL_MODE),
    "multi-gpu": lambda s, _: _unless(
        len(s.gpus) > 1, f"needs more than one GPU, and this runner has {len(s.gpus)}"
    ),
    "no-gpu": lambda s, _: _unless(not s.gpus, "needs a runner with no usable GPU"),
    "gfx-target": _gfx_target,
    "wsl": lambda s, _: _unless(s.runner.wsl, "needs WSL"),
    "bare-metal": lambda s, _: _unless(
        s.runner.bare_metal, "needs bare metal, and this runner is WSL"
    ),
    "os": lambda s, name: _unless(
        s.runner.os == name.lower(), f"needs {name}, and this runner has {s.runner.os}"
    ),
    "program": _program,
    # If no isolation works here, this counts as met. The scenario then fails, and names the remedy.
    "namespaces": lambda s, _: _unless(
        not s.in_host_root_mode(), "needs namespaces, not host-root mode"
    ),
    "traps": lambda s, _: (why := s.trap_refusal()) and f"needs traps, and {why}",
}


def _own_check(requirement: Requirement, selector: Selector) -> _Unmet | None:
    """Run the suite's command on the runner. The value stays one word, and no shell runs."""
    import shlex
    import subprocess

    name, value, tag = requirement
    variables = {**selector.environ, "VALUE": value or ""}
    words = shlex.split(selector.settings.requires[name])
    argv = [expand(word, variables, tag.where) for word in words]
    try:
        status = subprocess.call(
            argv,
            cwd=selector.settings.root,
            env=variables | {"PATH": os.pathsep.join(search_path(variables))},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_CHECK_SECONDS,
        )
    except FileNotFoundError:
        return _Unmet(f"@{tag.text()} is not met: there is no {argv[0]}", demanded=True)
    except subprocess.TimeoutExpired:
        raise _broken(requirement, f"it did not end within {_CHECK_SECONDS} seconds") from None
    except (OSError, ValueError) as error:
        raise _broken(requirement, str(error)) from None
    lacks_program = status == _NOT_FOUND or argv[0] == "which"
    reason = f"@{tag.text()} is not met: `{shlex.join(argv)}` exited {status}"
    return _Unmet(reason, lacks_program or name in _DEMANDED) if status else None


def _broken(requirement: Requirement, why: str) -> BadInput:
    cause = f"the check for {quoted(requirement.name)} gave no answer: {why}"
    return requirement.tag.error(cause, "Correct its command under `requires` in e2e-harness.yaml.")
