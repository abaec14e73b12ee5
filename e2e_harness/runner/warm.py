"""Do once, before forking, what every scenario's process would otherwise do for itself."""

from __future__ import annotations

import importlib
import sys
from collections import Counter
from collections.abc import Iterable
from functools import cache

from e2e_harness.host.start import warm
from e2e_harness.runner.job import Selection


@cache
def warm_up(selection: Selection) -> None:
    """Load the suite, and boot the machine that it names most, which fills the shared caches."""
    suite = selection.load()
    named = Counter(case.machine for case in suite.cases if case.machine and not case.skip)
    for machine, scenarios in named.most_common(1):
        if machine and scenarios > 1:
            warm(machine, settings=suite.settings)


def modules_since(count: int) -> list[str]:
    """Those of ours that were imported after the first `count` modules."""
    if len(sys.modules) == count:
        return []
    return [name for name in list(sys.modules)[count:] if name.startswith("e2e_harness.")]


class Imports:
    """Learns which of the harness's lazy imports a suite keeps needing, and makes them ahead.

    The suite's own are left alone: importing one may start a GPU runtime, which no fork survives.
    """

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def note(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._seen:
                importlib.import_module(name)
            self._seen.add(name)
