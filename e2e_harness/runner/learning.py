"""Do once in a worker what each of its forks would otherwise do again.

Modules are imported and patterns are compiled when they are first needed. A scenario's process
loses that work when it ends, so it reports what it did, and its worker repeats it.
"""

import importlib
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, NamedTuple


class _Kind(NamedTuple):
    table: dict[Any, Any]  # in which Python keeps the results, oldest first
    is_shared: Callable[[Any], bool]  # whether later forks may inherit the result for this key
    redo: Callable[[Any], object]


_KINDS = {
    # The suite's own imports are left alone: one may start a GPU runtime, which no fork survives.
    "module": _Kind(
        sys.modules, lambda name: name.startswith("e2e_harness."), importlib.import_module
    ),
    # A private cache, with keys of a type, a pattern and flags. Without it we lose only speed.
    "pattern": _Kind(
        getattr(re, "_cache", {}), lambda key: key[0] is str, lambda key: re.compile(*key[1:])
    ),
}


class LazyWork(NamedTuple):
    kind: str
    key: object


class LazyWorkWatch:
    """Notes what this process does from now on.

    It keeps the tables' lengths. To copy them would touch, and so copy, many pages of a fork.
    """

    def __init__(self) -> None:
        self._counts = {name: len(kind.table) for name, kind in _KINDS.items()}

    def done(self) -> list[LazyWork]:
        found = []
        for name, (table, is_shared, _) in _KINDS.items():
            newest = list(islice(reversed(table), max(0, len(table) - self._counts[name])))
            found += [LazyWork(name, key) for key in reversed(newest) if is_shared(key)]
        return found


class Learner:
    """Repeats the work that a second scenario has needed, so that later forks inherit it."""

    def __init__(self) -> None:
        self._seen: set[LazyWork] = set()

    def learn(self, done: Iterable[LazyWork]) -> None:
        for work in done:
            if work in self._seen:
                with warnings.catch_warnings(action="ignore"):  # two scenarios have shown them
                    _KINDS[work.kind].redo(work.key)
            self._seen.add(work)
