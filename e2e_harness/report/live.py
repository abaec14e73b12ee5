"""A progress bar at the foot of a terminal. Only this module imports rich."""

from __future__ import annotations

import time
from collections.abc import Mapping
from itertools import islice
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from e2e_harness.report.text import duration, first_line

_REDRAW_SECONDS = 0.1
_MOST_RUNNING = 8


class LiveBar:
    """Draws only when called: a refresh thread would make the runner unsafe to fork."""

    def __init__(self, total: int, stream: TextIO) -> None:
        self._total = total
        self._began = time.monotonic()
        self._drawn = 0.0
        self._console = Console(file=stream, highlight=False)
        self._live = Live(
            console=self._console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start()
        self._console.show_cursor()  # or a killed run would leave it hidden

    def draw(self, done: int, tally: str, running: Mapping[str, float], *, failing: bool) -> None:
        """`running` maps a title to its start on the monotonic clock, oldest first."""
        now = time.monotonic()
        if now - self._drawn < _REDRAW_SECONDS:
            return
        self._drawn = now
        colour = "red" if failing else "green"
        bar = ProgressBar(self._total, done, width=24, complete_style=colour, finished_style=colour)
        top = Table.grid(padding=(0, 2))
        top.add_row(bar, f"{done:,}/{self._total:,}", duration(now - self._began), Text(tally))
        rows = [
            Text(f"{duration(now - since):>12}  {first_line(title)}", "dim", no_wrap=True)
            for title, since in islice(running.items(), _MOST_RUNNING)
        ]
        self._live.update(Group(top, *rows), refresh=True)

    def print(self, text: str, style: str = "") -> None:
        """Print above the bar. The text is never read as markup."""
        self._console.print(Text(text, style), soft_wrap=True)

    def stop(self) -> None:
        self._live.stop()
