"""Do once in a worker what each of its forks would otherwise do again.

Modules are imported, and patterns compiled, when they are first needed. In a scenario's process
that work is lost as it ends, and is a fifth of the cost of a short scenario.
"""

import importlib
import re
import sys
import warnings
from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key")


class LazyWork(NamedTuple):
    """A module to import, or a pattern to compile with these flags."""

    text: str
    flags: int | None = None

    def do(self) -> None:
        if self.flags is None:
            importlib.import_module(self.text)
        else:
            with warnings.catch_warnings(action="ignore"):  # two scenarios have shown them
                re.compile(self.text, self.flags)


class LazyWorkWatch:
    """Notes what this process does from now on. It only counts, since a fork pays for each read."""

    def __init__(self) -> None:
        self._modules, self._patterns = len(sys.modules), len(_compiled())

    def done(self) -> list[LazyWork]:
        """The suite's imports are left out: one may start a GPU runtime, and no fork keeps that."""
        modules, patterns = _after(self._modules, sys.modules), _after(self._patterns, _compiled())
        return [
            *(LazyWork(name) for name in modules if name.startswith("e2e_harness.")),
            *(LazyWork(text, flags) for kind, text, flags in patterns if kind is str),
        ]


class Learner:
    """Repeats the work that a second scenario has needed, so that later forks inherit it."""

    def __init__(self) -> None:
        self._seen: set[LazyWork] = set()

    def learn(self, done: Iterable[LazyWork]) -> None:
        for work in done:
            if work in self._seen:
                work.do()
            self._seen.add(work)


def _compiled() -> dict[tuple[type, str, int], object]:
    """The cache of `re`. It is private, and if it goes we lose only speed."""
    return getattr(re, "_cache", {})


def _after(count: int, table: dict[Key, Any]) -> list[Key]:
    """The keys that were added since the table had `count`."""
    return list(islice(reversed(table), max(0, len(table) - count)))[::-1]
