"""Tell the user how a run is going: a live bar on a terminal, else a plain line for each result."""

import os
import sys
import time
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Self, TextIO

from e2e_harness.report.contents import Contents
from e2e_harness.report.results import Result, Status, describe_counts
from e2e_harness.report.text import duration, first_line, visible

_MOST_TOLD = 25  # failures in full; later ones get a line
_LONGEST_SECTION = 4000
_MARGIN = "  | "  # so that no line of a program's output reads as a command to the CI system
_REDRAW_SECONDS = 0.1
_MOST_RUNNING = 8
_COLOUR_CODES = {"red": 31, "green": 32, "yellow": 33, "cyan": 36}


class Progress:
    """Prints a run's progress. It starts no thread and flushes each line, so forking is safe."""

    def __init__(self, total: int, stream: TextIO | None = None) -> None:
        self._total = total
        self._stream = stream or sys.stdout
        self._counts: Counter[Status] = Counter()
        self._failures = 0
        self._running: dict[str, float] = {}
        self._notes: set[int] = set()
        self._bar: LiveBar | None = None

    def __enter__(self) -> Self:
        self._bar = live_bar(self._total, self._stream)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def started(self, title: str) -> None:
        self._running[title] = time.monotonic()
        self.tick()

    def finished(self, result: Result) -> None:
        self._running.pop(result.title, None)
        self._counts[result.status] += 1
        self._failures += result.status.is_failure
        if result.status.is_failure and self._failures > _MOST_TOLD:
            self.say(self._line(result), "red")
        elif result.status.is_failure:
            self.say(self._line(result, with_reason=False), "bold red")
            self.say(with_margin(result.evidence(_LONGEST_SECTION)) + "\n")
        elif result.flaky or not (self._bar or result.status is Status.NOT_RUN):
            self.say(self._line(result), "yellow")
        for note in result.notes:
            if hash(note) not in self._notes:
                self._notes.add(hash(note))
                self.say(f"note from {first_line(result.title)}:\n{with_margin(note)}")
        self.tick()

    def tick(self) -> None:
        """Keep the clocks moving. It is cheap to call often."""
        if self._bar:
            tally = describe_counts(self._counts) if self._counts else ""
            self._bar.draw(self._counts.total(), tally, self._running, failing=self._failures > 0)

    def say(self, text: str, style: str = "") -> None:
        """Print a message without tearing the bar. `style` is rich's, and is for terminals only."""
        if self._bar:
            self._bar.print(printable(text, self._stream), style)
        else:
            print(printable(text, self._stream), file=self._stream, flush=True)

    def _line(self, result: Result, *, with_reason: bool = True) -> str:
        total = str(self._total)
        count = f"[{self._counts.total():>{len(total)}}/{total}]"
        facts = [first_line(result.location), duration(result.seconds) * result.status.ran]
        if result.flaky:
            facts.append(f"flaky: {result.attempts} attempts" if result.attempts > 1 else "flaky")
        line = f"{count} {result.status:<7} {first_line(result.title)}"
        line += f" ({', '.join(filter(None, facts))})"
        return f"{line}: {first_line(result.reason)}" if with_reason and result.reason else line


def print_verdict(contents: Contents, out: Path, seconds: float | None = None) -> None:
    """The last lines of a run: its problems, its totals, and where the reports are."""
    lines = [f"problem: {first_line(problem, 1000)}" for problem in contents.problems]
    took = "" if seconds is None else f" in {duration(seconds)}"
    modes = f" (isolation: {', '.join(sorted(contents.isolations))})" if contents.isolations else ""
    lines.append(f"{contents.verdict}: {describe_counts(contents.counts)}{took}{modes}")
    lines.append(f"Report: {out / 'report.html'}")
    print(printable("\n".join(lines), sys.stdout), flush=True)


def in_colour(text: str, colour: str) -> str:
    """Make the text bold and coloured, if stdout is a terminal and NO_COLOR is not set."""
    is_wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[1;{_COLOUR_CODES[colour]}m{text}\x1b[0m" if is_wanted else text


def with_margin(text: str) -> str:
    return "\n".join((_MARGIN + line).rstrip() for line in visible(text).rstrip().split("\n"))


class LiveBar:
    """A progress bar at the foot of a terminal.

    It draws only when called, since a refresh thread would make the runner unsafe to fork.
    """

    def __init__(self, total: int, stream: TextIO) -> None:
        from rich.console import Console  # slow to import, so only when a bar is drawn
        from rich.live import Live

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
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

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
        self._console.print(text, style=style, markup=False, emoji=False, soft_wrap=True)

    def stop(self) -> None:
        self._live.stop()


def live_bar(total: int, stream: TextIO) -> LiveBar | None:
    """A bar if the stream is a terminal that can redraw one."""
    return LiveBar(total, stream) if stream.isatty() and os.environ.get("TERM") != "dumb" else None


def printable(text: str, stream: TextIO) -> str:
    """The text with nothing that a terminal would obey or the stream could not encode."""
    encoding = stream.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)
