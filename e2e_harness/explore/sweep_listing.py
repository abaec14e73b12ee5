"""Show a sweep's groups as text."""

import textwrap
from collections.abc import Iterator, Sequence

from e2e_harness.explore.groups import Group
from e2e_harness.explore.outcome import FINDINGS, OutcomeKind
from e2e_harness.machine.description.catalog import catalog
from e2e_harness.report.progress import in_colour
from e2e_harness.report.text import first_line, plural, visible

_WIDTH = 100
_MOST_LINES = 10
_MOST_STRICT_LINES = 60  # a test runner tells its failures at the end, and at length
_MOST_EXPLAINED = 3  # a crash or hang on so few machines is shown with each one's summary
_COLOURS = {
    OutcomeKind.CRASH: "red",
    OutcomeKind.HANG: "red",
    OutcomeKind.FAILURE: "yellow",
    OutcomeKind.OK: "green",
    OutcomeKind.NOT_SIMULATED: "cyan",
}


def listing(groups: Sequence[Group], *, strict: bool) -> Iterator[str]:
    """Yield each group's text. With `strict`, only failed groups are shown, with more output."""
    stderr_above = None
    for each in groups:
        kind = each.example.kind
        if strict and kind is OutcomeKind.OK:
            continue
        heading = f"{kind.in_words.upper()} on {plural(len(each.machines), 'machine')}"
        heading = f"{in_colour(heading, _COLOURS[kind])}: {first_line(each.example.summary, 1000)}"
        body = _strict_body(each) if strict else _body(each, stderr_above)
        yield heading + "\n" + textwrap.indent(visible("\n".join(body)), "  ")
        stderr_above = each.example.stderr or stderr_above


def _body(group: Group, stderr_above: str | None) -> Iterator[str]:
    example = group.example
    if example.kind in FINDINGS and len(group.machines) <= _MOST_EXPLAINED:
        summaries = catalog()
        yield from (f"{m}: {summaries[m]}" if m in summaries else m for m in group.machines)
    else:
        yield from textwrap.wrap(", ".join(group.machines), _WIDTH, break_on_hyphens=False)
    yield from example.summary.splitlines()[1:]
    lines = example.stdout.rstrip().splitlines()
    if len(lines) > _MOST_LINES and group.telling:
        yield from _excerpt("stdout, where it differs", group.telling)
    else:
        yield from _excerpt("stdout", lines)
    if example.stderr == stderr_above:
        yield "stderr: as above"
    else:
        yield from _excerpt("stderr", example.stderr.rstrip().splitlines(), from_end=True)
    if example.kind is OutcomeKind.NOT_SIMULATED:
        yield "This is a gap in the simulation, and says nothing about the program."
    yield from ("", f"$ {example.rerun}", "", group.scenario)


def _strict_body(group: Group) -> Iterator[str]:
    example = group.example
    yield from textwrap.wrap(", ".join(group.machines), _WIDTH, break_on_hyphens=False)
    yield from example.summary.splitlines()[1:]
    for title, text in (("stdout", example.stdout), ("stderr", example.stderr)):
        yield from _excerpt(title, text.rstrip().splitlines(), _MOST_STRICT_LINES, from_end=True)
    yield from ("", f"$ {example.rerun}")


def _excerpt(
    title: str, lines: Sequence[str], most: int = _MOST_LINES, *, from_end: bool = False
) -> Iterator[str]:
    if lines:
        part = f" ({'last' if from_end else 'first'} {most} lines)"
        yield f"{title}{part if len(lines) > most else ''}:"
        shown = lines[-most:] if from_end else lines[:most]
        cut = (line if len(line) <= 2 * _WIDTH else f"{line[: 2 * _WIDTH]}..." for line in shown)
        yield from (f"  | {line}".rstrip() for line in cut)
