"""Do once in a worker what each of its forks would otherwise do again.

Modules are imported, patterns compiled and source files read when they are first needed. In a
scenario's process that work is lost as it ends, and is a tenth of the cost of a short scenario.
"""

import importlib
import linecache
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
    # behave reads the caller's source whenever something is put into `context`.
    "source": _Kind(linecache.cache, lambda name: name.endswith(".py"), linecache.getlines),
}


class LazyWork(NamedTuple):
    kind: str
    key: object


class LazyWorkWatch:
    """Notes what this process does from now on. It only counts, since a fork pays for each read."""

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
