"""Check that each planned case gets exactly one result."""

from collections.abc import Callable, Iterable

from e2e_harness.report.results import Result, Status
from e2e_harness.scenario.case import Case


class Ledger:
    """Passes each planned case's first result to `record`, and names anything else to `problem`."""

    def __init__(
        self, plan: Iterable[Case], record: Callable[[Result], None], problem: Callable[[str], None]
    ) -> None:
        self._record = record
        self._problem = problem
        self._open = {case.key: case for case in plan}
        self._planned = set(self._open)

    def enter(self, result: Result) -> None:
        if self._open.pop(result.key, None):
            self._record(result)
        elif result.key in self._planned:
            self._problem(f"doubled: {_name(result)} has a second result ({result.status})")
        else:
            self._problem(f"orphaned: {_name(result)} has a result but was never planned")

    @property
    def open(self) -> list[Case]:
        return list(self._open.values())

    def close(self) -> None:
        """Record each case with no result as an error, so that reports list the whole plan."""
        for case in self.open:
            result = case.result(Status.ERROR, "the runner received no result for it")
            self._problem(f"unclaimed: {_name(result)} was planned but has no result")
            self.enter(result)


def _name(result: Result) -> str:
    return " ".join(filter(None, result.key))
