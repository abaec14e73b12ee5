"""What a traced program used: paths, tools, libraries, their functions, and driver calls."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from e2e_harness.base import events as log
from e2e_harness.base.events import Event
from e2e_harness.sandbox.traps.tracing import LOOK, READ, RUN

_GAP = "not simulated"
_NUMBER = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}(?::[0-9a-f]{2}\.\d)?|\d+")  # or a PCI address
_LIBRARY = re.compile(r"lib[^/]*\.so(\.[\d.]+)?")


class UsedKind(StrEnum):
    TOOL = "tool"
    LIBRARY = "library"
    FUNCTION = "function"
    DRIVER_CALL = "driver-call"
    PATH = "path"


class Origin(StrEnum):
    MISSING = "missing"  # the machine lacks it, or the simulation has no answer for it
    SIMULATED = "simulated"
    HOST = "host"


class Used(NamedTuple):
    kind: UsedKind
    name: str  # a path is as the program spelled it, joined to its folder if it was relative
    origin: Origin
    place: str = ""  # its path with no links; a function's soname; a driver call's device
    how: tuple[str, ...] = ()  # of a path: read, list, look or write. Of a tool: command lines.
    note: str = ""

    @property
    def is_gap(self) -> bool:
        return self.note.startswith(_GAP)


def without_numbers(path: str) -> str:
    """A key that is equal for paths which differ only in their numbers or PCI addresses."""
    return _NUMBER.sub("N", path)


def used_in(
    events: Sequence[Event], is_simulated: Callable[[str], bool], search_path: Collection[str]
) -> tuple[Used, ...]:
    """List each thing once, in the order of its first use. A search gives only its result."""
    usage = _Usage(is_simulated, search_path, events)
    for event in events:
        usage.add(event)
    return tuple(usage.found.values())


class _Usage:
    def __init__(
        self,
        is_simulated: Callable[[str], bool],
        search_path: Collection[str],
        events: Sequence[Event],
    ) -> None:
        self.found: dict[tuple[str, ...], Used] = {}
        self._is_simulated = is_simulated
        self._search_path = search_path
        self._library_folders: set[str] = set()  # in which the loader has looked in vain
        paths = {os.path.split(e.name) for e in events if e.kind == log.PATH_USE}
        on_path = Counter(name for folder, name in paths if folder in search_path)
        self._sought = {name for name, folders in on_path.items() if folders > 1}
        read = {e.name for e in events if e.kind == log.PATH_USE and e.args[0] == READ}
        self._tries = Counter(map(os.path.basename, read))  # in how many folders each was opened
        self._faults = {e.name: e.args[0] for e in events if e.kind == log.READ_FAULT}

    def add(self, event: Event) -> None:
        kind, name, args, answered, _ = event
        origin, note = (Origin.SIMULATED, "") if answered else (Origin.MISSING, _GAP)
        if kind == log.PATH_USE:
            self._add_path(name, *args)
        elif kind == log.TOOL_CALL:
            line = shlex.join([name, *args])
            note = note and f"{_GAP}: {line}"
            self._merge(Used(UsedKind.TOOL, name, origin, how=(line,), note=note))
        elif kind == log.LIBRARY_LOAD and not answered:
            self._merge(Used(UsedKind.LIBRARY, name, origin, note=note))
        elif kind == log.MISLED:
            self._merge(Used(UsedKind.LIBRARY, name, origin, note=f"{note}: {args[0]}"))
        elif kind == log.LIBRARY_CALL:
            self._merge(Used(UsedKind.FUNCTION, name, origin, args[0], note=note))
        elif kind == log.DRIVER_CALL:
            self._merge(Used(UsedKind.DRIVER_CALL, args[0], origin, name, note=note), name)
        elif kind == log.DEVICE_CALL:  # the host's kernel answered it
            origin, note = (Origin.MISSING, _GAP) if self._is_simulated(name) else (Origin.HOST, "")
            self._merge(Used(UsedKind.DRIVER_CALL, args[0], origin, name, note=note), name)

    def _add_path(self, path: str, action: str, place: str) -> None:
        folder, name = os.path.split(path)
        origin = Origin.MISSING
        if place:
            origin = Origin.SIMULATED if self._is_simulated(place) else Origin.HOST
        is_probe = action in (LOOK, RUN)
        if action == RUN and place:  # the last to run wins: a stand-in may hand over to the host's
            self._merge(Used(UsedKind.TOOL, name, origin, place), wins=True)
        elif is_probe and folder in self._search_path and (place or name in self._sought):
            self._merge(Used(UsedKind.TOOL, name, origin, place))
        elif action == RUN:
            self._merge(Used(UsedKind.TOOL, path, origin))
        elif action == READ and _LIBRARY.fullmatch(name):
            is_search = place or self._tries[name] > 1
            self._merge(Used(UsedKind.LIBRARY, name if is_search else path, origin, place))
            self._library_folders.add(folder)
        elif not (action == LOOK and path.rstrip("/") in self._library_folders):
            fault = self._faults.get(place)
            note = f"reading it {fault if fault == 'hangs' else f'gives {fault}'}" if fault else ""
            self._merge(Used(UsedKind.PATH, path, origin, place, (action,), note))

    def _merge(self, new: Used, *scope: str, wins: bool = False) -> None:
        """Record a use. A gap replaces any other record, and a find replaces a search's misses."""
        key = (new.kind, new.name, *scope)
        old = self.found.get(key, new)
        wins = wins or new.is_gap or old.origin is Origin.MISSING
        kept = new if wins and not old.is_gap else old
        how = tuple(dict.fromkeys(old.how + new.how))
        self.found[key] = kept._replace(place=kept.place or old.place, how=how)
