"""Describe a finding in words, as JSON, and as a scenario that fails until the bug is fixed."""

import itertools
import math
import shlex
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from e2e_harness.explore.hunt.baseline import Baseline
from e2e_harness.explore.hunt.counts import STREAMS, Gauge, Shows, without_colour
from e2e_harness.explore.hunt.spelling import tidied
from e2e_harness.explore.hunt.variations import USUAL_GPUS, Variation, right_counts
from e2e_harness.explore.outcome import EXCERPT_BYTES, Outcome
from e2e_harness.explore.scenario_steps import can_be_expected, program_name, steps_to_run
from e2e_harness.explore.trials import Trial
from e2e_harness.host.command import as_shell_status
from e2e_harness.report.text import clip, plural


class BugKind(StrEnum):
    CRASH = "crash"
    HANG = "hang"
    WRONG_ANSWER = "wrong-answer"


@dataclass
class Bug:
    """A cause, with the smallest machine on which a fresh run has confirmed it."""

    kind: BugKind
    key: str  # equal for all outcomes of one cause
    variation: Variation
    outcome: Outcome
    baseline: Baseline | None  # None if the program sees no GPU of the machine's vendor
    healthy: Outcome | None = None
    is_shrunk: bool = False
    needs_folder: bool = False  # the command behaves differently outside the current folder

    @property
    def summary(self) -> str:
        if self.kind is BugKind.WRONG_ANSWER:
            return f"{self._miscount()} when {self.variation.when}"
        if self.kind is BugKind.HANG:
            return f"does not end when {self.variation.when}"
        return self.outcome.summary

    @property
    def place(self) -> str:
        return self.outcome.crash.place if self.outcome.crash else ""

    def to_json(self, trial: Trial) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "summary": self.summary,
            "when": self.variation.when,
            "place": self.place,
            "rank": str(self.variation.realism),
            "source": self.variation.source,
            "machine": tidied(self.variation.description),
            "shrunk": self.is_shrunk,
            "healthy": self.healthy and _output(self.healthy),
            "wrong": _output(self.outcome),
            "exec": self.outcome.rerun,
            "scenario": self.scenario(trial),
        }

    def scenario(self, trial: Trial) -> str:
        does = {BugKind.CRASH: "does not crash", BugKind.HANG: "ends"}.get(self.kind)
        title = f"{program_name(trial.argv)} {does or 'finds the GPUs'}"
        lines = [f"@timeout:{math.ceil(trial.timeout)}"] if self.kind is BugKind.HANG else []
        lines.append(f"Scenario: {title} when {self.variation.when}")
        if flags := trial.settings.flags:
            lines.append(f"  # It needs these as keys in e2e-harness.yaml: {shlex.join(flags)!r}")
        lines += steps_to_run(self.outcome.machine, trial.argv, needs_folder=self.needs_folder)
        if self.kind is BugKind.HANG:
            lines.append("  # The time limit is the real check. Any way of ending passes.")
        return "\n".join([*lines, f"  Then {self._check()}"])

    def _miscount(self) -> str:
        assert self.baseline
        reader, right = self.baseline.reader, right_counts(self.variation)
        if not reader:
            return "answers as if there were no GPU"
        shown = (
            0 if self.baseline.sees_none(self.outcome) else reader.wrong_count(self.outcome, right)
        )
        if shown is None:
            return f"does not show its {plural(right[-1], 'GPU')}"
        return f"shows {plural(shown, 'GPU')} of {right[-1]}"

    def _check(self) -> str:
        """Write the Then step. A fixed program may exit with an error where it used to crash."""
        crash, status = self.outcome.crash, self.outcome.exit_status
        if crash and crash.last_words:
            return f'the stderr should not contain "{crash.last_words}"'
        if crash and status:
            return f"the exit status should not be {as_shell_status(status)}"
        if self.kind is BugKind.HANG:
            return f"the exit status should not be {as_shell_status(-signal.SIGKILL)}"
        assert self.baseline
        assert self.healthy
        counted = self._count_checks(self.baseline, self.healthy)
        told_apart = _checks_that_tell_apart(self.baseline, self.healthy, self.outcome)
        return next(itertools.chain(counted, told_apart))

    def _count_checks(self, baseline: Baseline, healthy: Outcome) -> Iterator[str]:
        """A check for each gauge that the healthy run passes and the wrong one fails."""
        if not (reader := baseline.reader):
            return
        stream, right = reader.stream, right_counts(self.variation)
        good, bad, usual = (getattr(o, stream) for o in (healthy, self.outcome, baseline.healthy))
        for gauge in reader.clearest_first():
            figures = [gauge.figure_for(gpus) for gpus in right]
            is_sound = gauge.figure_in(usual) == gauge.figure_for(USUAL_GPUS)
            is_readable = is_sound and gauge.figure_in(good) is not None
            if is_readable and gauge.figure_in(bad) not in figures:
                yield from _checks_of(gauge, figures, stream, usual)


def _checks_of(gauge: Gauge, figures: list[int], stream: str, example: str) -> Iterator[str]:
    """The step that holds a gauge to these figures, if there is one."""
    only = figures[0] if len(figures) == 1 else None
    if gauge.shows is Shows.NUMBER:
        numbers = f"(?:{'|'.join(map(str, figures))})" if only is None else str(only)
        if 0 in figures:  # then it may as well print no number
            wrong = gauge.with_number(rf"(?!{numbers}\b)\d+")
            yield f"the {stream} should not match /{wrong}/"
        else:
            yield f"the {stream} should match /{gauge.with_number(numbers)}/"
    elif gauge.shows is Shows.ITEMS:
        if only and stream == "stdout":
            yield f'the JSON output at "{gauge.pattern}" should have {plural(only, "item")}'
    elif only and gauge.is_once_a_line(example):
        pattern = gauge.pattern.replace('"', r"\x22")
        yield f'the {stream} should have {plural(only, "line")} matching "{pattern}"'
    else:
        other, times = rf"(?:(?!{gauge.pattern})[\s\S])*+", f"{figures[0]},{figures[-1]}"
        yield rf"the {stream} should match /\A(?:{other}(?>{gauge.pattern})){{{times}}}{other}\Z/"


def _checks_that_tell_apart(baseline: Baseline, healthy: Outcome, wrong: Outcome) -> Iterator[str]:
    """Checks that the healthy run passes and the wrong one fails.

    First come texts that also tell every run with GPUs from every run with none. Any other may be
    a time or the name of the OS, which a program that is fixed would not print either.
    """
    if healthy.exit_status != wrong.exit_status:
        yield f"the exit status should be {healthy.exit_status}"
    all_good, all_bad = [healthy, *baseline.with_gpus], [wrong, *baseline.without_gpus]
    for good, bad in ((all_good, all_bad), ([healthy], [wrong])):
        for stream in STREAMS:
            for should, has, lacks in (("should not", bad, good), ("should", good, bad)):
                for part in _only_in(has, lacks, stream):
                    yield f'the {stream} {should} contain "{part}"'
    lines = len(healthy.stdout.splitlines())
    yield f'the stdout should have {plural(lines, "line")} matching "^"'


def _only_in(these: Sequence[Outcome], others: Sequence[Outcome], stream: str) -> Iterator[str]:
    """Yield the lines, and then the words, that all of `these` print and none of the `others` do.

    Those with digits come last, since a number may be a process id.
    """
    ours, theirs = ([getattr(outcome, stream) for outcome in runs] for runs in (these, others))
    parts = [*map(str.strip, ours[0].splitlines()), *without_colour(ours[0]).split()]
    for part in sorted(filter(can_be_expected, parts), key=lambda p: any(map(str.isdigit, p))):
        if all(part in text for text in ours) and not any(part in text for text in theirs):
            yield part


def _output(outcome: Outcome) -> dict[str, Any]:
    streams = {"stdout": outcome.stdout, "stderr": outcome.stderr}
    kept = {name: clip(text, EXCERPT_BYTES) for name, text in streams.items()}
    return {"machine": outcome.machine, "exit_status": outcome.exit_status, **kept}
