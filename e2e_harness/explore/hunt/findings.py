"""Describe a finding in words, as JSON, and as a scenario that fails until the bug is fixed."""

import math
import shlex
import signal
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from e2e_harness.explore.hunt.baseline import Baseline
from e2e_harness.explore.hunt.checks import check_of_count
from e2e_harness.explore.hunt.spelling import tidied
from e2e_harness.explore.hunt.variations import Variation, right_counts
from e2e_harness.explore.outcome import EXCERPT_BYTES, Outcome
from e2e_harness.explore.scenario_steps import program_name, steps_to_run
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
        right = right_counts(self.variation)
        return check_of_count(self.baseline, self.healthy, self.outcome, right)


def _output(outcome: Outcome) -> dict[str, Any]:
    streams = {"stdout": outcome.stdout, "stderr": outcome.stderr}
    kept = {name: clip(text, EXCERPT_BYTES) for name, text in streams.items()}
    return {"machine": outcome.machine, "exit_status": outcome.exit_status, **kept}
