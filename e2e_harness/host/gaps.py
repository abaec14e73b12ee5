"""Gaps: what a scenario's programs asked for that the simulation could not answer."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from e2e_harness.base.errors import NotSimulated
from e2e_harness.base.events import (
    DRIVER_CALL,
    LIBRARY_CALL,
    LIBRARY_LOAD,
    MISLED,
    TOOL_CALL,
    Event,
)

_CAUSES = {
    TOOL_CALL: "the program made calls that have no answer, and got exit 127",
    LIBRARY_LOAD: "the program loaded libraries that have no functions here",
    LIBRARY_CALL: "the program called library functions that have no answer, and got an error",
    MISLED: "a library could not give the program the machine's answer",
}


class Gap(NamedTuple):
    event: Event
    asked: str  # as messages spell it
    allowed: bool  # by the setting `allow_gaps`

    @property
    def is_error(self) -> bool:
        """A driver call is only a note, since runtimes try many that real drivers refuse too."""
        return not self.allowed and self.event.kind != DRIVER_CALL

    @property
    def note(self) -> str:
        if self.event.kind == DRIVER_CALL:
            return f"This driver call is not simulated, and got EINVAL: {self.asked}"
        return f"This is not simulated, and `allow_gaps` lets it pass: {self.asked}"


def gaps_among(events: Iterable[Event], allowed: Sequence[str]) -> list[Gap]:
    """List each gap once, oldest first. `allowed` holds the globs of `allow_gaps`."""
    found = {}
    for event in events:
        if not event.answered and (event.kind in _CAUSES or event.kind == DRIVER_CALL):
            names = _names(event)
            matched = any(fnmatchcase(name, glob) for name in names for glob in allowed)
            found[names[0]] = Gap(event, names[0], matched)
    return list(found.values())


def refuse_gaps(gaps: Iterable[Gap]) -> None:
    """Raise NotSimulated if any is an error, with what was asked and the remedy."""
    errors = [gap for gap in gaps if gap.is_error]
    if errors:
        raise NotSimulated("\n".join(_explained(errors)))


def _names(event: Event) -> list[str]:
    """How messages spell what was asked, and then the other names that a glob may match."""
    if event.kind == TOOL_CALL:
        return [shlex.join([event.name, *event.args]), event.name]
    if event.kind == DRIVER_CALL:
        return [f"{event.name}: {event.args[0]}", event.name]
    if event.kind == LIBRARY_LOAD:
        return [event.name, _library(event.name)]
    if event.kind == MISLED:
        return [f"{event.name}: {event.args[0]}", event.name, _library(event.name)]
    soname, case = event.args
    asked = f"{event.name} in {soname}" + (f": {case}" if case else "")
    return [asked, event.name, soname, _library(soname)]


def _library(soname: str) -> str:
    return soname.partition(".so")[0]


def _explained(gaps: Sequence[Gap]) -> Iterator[str]:
    for kind, cause in _CAUSES.items():
        if own := [gap for gap in gaps if gap.event.kind == kind]:
            yield f"not simulated: {cause}:"
            yield from (f"    {gap.asked}" for gap in own)
            yield _remedy(own[0].event)


def _remedy(event: Event) -> str:
    if event.kind == TOOL_CALL:
        from e2e_harness.fake_tools.calls import REMEDY
        from e2e_harness.fake_tools.host_tool import how_to_plant

        return (event.env.get(REMEDY) or how_to_plant(event.name, event.args)).rstrip()
    name = _library(event.name)
    if event.kind == MISLED:
        remedy = event.args[1]
    elif event.kind == LIBRARY_LOAD:
        setting = f"`libraries: {{{name}: absent}}`"
        remedy = f"Describe the machine with {setting}, or `real` for the host's own."
    else:
        setting = f"`libraries: {{{_library(event.args[0])}: {{{name}: ERROR}}}}`"
        remedy = f"Describe the machine with {setting}, with the name of an error."
    return f"{remedy}\nTo accept the gap instead, add `allow_gaps: [{name}]` to e2e-harness.yaml."
