"""Show a hunt's findings as text, and write them as a feature file and the usual reports."""

import itertools
import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2e_harness.base.folders import whole_file
from e2e_harness.explore.hunt.counts import without_colour
from e2e_harness.explore.hunt.findings import Bug, BugKind
from e2e_harness.explore.outcome import Outcome
from e2e_harness.explore.scenario_steps import program_name
from e2e_harness.explore.trials import Trial
from e2e_harness.report.text import encodable, visible

FEATURE_FILE = "findings.feature"
_COLUMN = 58
_MOST_LINES = 12
_CONTEXT = 2


def describe(bug: Bug, trial: Trial) -> Iterator[str]:
    """The lines below a finding's heading."""
    variation = bug.variation
    if bug.kind is BugKind.CRASH:
        yield f"when {variation.when}" + (f", at {bug.place}" if bug.place else "")
    if variation.source:
        yield f"seen on real machines: {variation.source}"
    yield from ("", *_side_by_side(bug), "", f"$ {bug.outcome.rerun}", "", bug.scenario(trial))


def _side_by_side(bug: Bug) -> Iterator[str]:
    """Show both outputs from just above their first difference, but a crash's from its end."""
    healthy, wrong = _lines(bug.healthy) if bug.healthy else [], _lines(bug.outcome)
    pairs = enumerate(itertools.zip_longest(healthy, wrong))
    start = max(next((at for at, (good, bad) in pairs if good != bad), 0) - _CONTEXT, 0)
    left = _column("healthy", bug.healthy, healthy, start)
    start = max(len(wrong) - _MOST_LINES, 0) if bug.kind is BugKind.CRASH else start
    right = _column("on this machine", bug.outcome, wrong, start)
    width = min(max(map(len, left), default=0), _COLUMN)
    for good, bad in itertools.zip_longest(left, right, fillvalue=""):
        yield f"{_cut(good, width):<{width}} | {_cut(bad, 2 * _COLUMN - width)}".rstrip()


def _lines(outcome: Outcome) -> list[str]:
    texts = (without_colour(text).expandtabs() for text in (outcome.stdout, outcome.stderr))
    return [visible(line) for text in texts for line in text.splitlines() if line.strip()]


def _column(title: str, outcome: Outcome | None, lines: Sequence[str], start: int) -> list[str]:
    if not outcome:
        return []
    ending = "still running" if outcome.exit_status is None else f"status {outcome.exit_status}"
    before, after = start > 0, len(lines) > start + _MOST_LINES
    shown = [*["..."] * before, *lines[start : start + _MOST_LINES], *["..."] * after]
    return [f"{title} ({ending})", *shown]


def _cut(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 3]}..."


def write_reports(bugs: Sequence[Bug], trial: Trial, out: Path, verdict: str, passed: bool) -> None:
    """Write a failed result for each finding, or else one result that says how the hunt ended."""
    from e2e_harness.explore.reports import report_writer, with_details  # slow to import
    from e2e_harness.report.results import Result, Status

    command = shlex.join(trial.argv)
    with report_writer(out) as writer:
        for number, bug in enumerate(bugs, 1):
            result = Result(
                id=f"{command}: finding {number}",
                name=f"{bug.kind} when {bug.variation.when}",
                feature=FEATURE_FILE,
                machine=bug.outcome.machine,
                status=Status.TIMEOUT if bug.kind is BugKind.HANG else Status.FAILED,
                reason=bug.summary,
                output="\n".join(describe(bug, trial)),
            )
            writer.add(with_details(result, bug.outcome))
        if not bugs:
            status = Status.PASSED if passed else Status.ERROR
            writer.add(Result(id=command, name=command, status=status, reason=verdict))
    _write_feature(bugs, trial, out / FEATURE_FILE)


def _write_feature(bugs: Sequence[Bug], trial: Trial, path: Path) -> None:
    if not bugs:
        path.unlink(missing_ok=True)  # an earlier hunt's
        return
    scenarios = (textwrap.indent(bug.scenario(trial), "  ") for bug in bugs)
    title = f"Feature: What a hunt found in {visible(program_name(trial.argv))}"
    with whole_file(path) as file:
        file.write(encodable("\n\n".join([title, *scenarios])) + "\n")
