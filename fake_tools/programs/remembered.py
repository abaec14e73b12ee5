"""Keep what a stand-in works out of a machine, since the harness answers many calls from one."""

from collections.abc import Callable
from typing import TypeVar

from e2e_harness.machine.observed import Observed

_Result = TypeVar("_Result")


def once_per_machine(work: Callable[[Observed], _Result]) -> Callable[[Observed], _Result]:
    """Remember the result for the latest machine. Callers must not change it.

    It may depend on the machine and its stacks, but not on `files`, which root can edit.
    """
    latest: tuple[Observed, _Result] | None = None

    def remembered(seen: Observed) -> _Result:
        nonlocal latest
        kept = latest
        if not (kept and kept[0].machine is seen.machine and kept[0].stacks is seen.stacks):
            kept = latest = seen, work(seen)
        return kept[1]

    return remembered
