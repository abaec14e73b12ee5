"""A format for plain `behave` that prints only failures, each in full, above a progress bar.

To use it, put these lines in behave.ini:

    [behave]
    default_format = e2e_harness.behave_adapter.brief:Brief
"""

from collections import Counter
from typing import Any

from behave.formatter.base import Formatter

from e2e_harness.report.progress import LiveBar, live_bar, printable, with_margin
from e2e_harness.report.results import Result, Status, describe_counts


class Brief(Formatter):  # type: ignore[misc]
    """It follows the harness's results, which know more than behave's own events do."""

    name = "e2e-harness-brief"
    description = "Shows only failures, above a progress bar."

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.open()
        self._counts: Counter[Status] = Counter()
        self._bar: LiveBar | None = None

    def start(self, total: int) -> None:
        self._bar = live_bar(total, self.stream)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
        super().close()

    def finished(self, result: Result) -> None:
        self._counts[result.status] += 1
        if result.status.is_failure:
            self._say(f"{result.status}: {result.title} ({result.location})", "bold red")
            self._say(with_margin(result.evidence()) + "\n")
        if self._bar:
            failing = any(status.is_failure for status in self._counts)
            self._bar.draw(self._counts.total(), describe_counts(self._counts), {}, failing=failing)

    def _say(self, text: str, style: str = "") -> None:
        if self._bar:
            self._bar.print(printable(text, self.stream), style)
        else:
            print(printable(text, self.stream), file=self.stream, flush=True)
