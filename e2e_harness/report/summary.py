"""summary.md: the verdict, then what went wrong, then tables by lane, shard and feature file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from e2e_harness.report.contents import Contents, Stub
from e2e_harness.report.results import Result, Status, describe_counts
from e2e_harness.report.text import clip, duration, markdown_block, markdown_line

# GitHub drops a step summary above 1 MiB, so every list ends, and says what it left out.
_MOST_TOLD = 20  # failures or notes in full
_MOST_ROWS = 150
_LONGEST_SECTION = 1500

_ICONS = {"Passed": "✅", "Failed": "❌"}


def render_summary(contents: Contents) -> str:
    return "".join(f"{block}\n\n" for block in _blocks(contents))


def _blocks(contents: Contents) -> Iterator[str]:
    verdict = contents.verdict
    yield f"# {_ICONS.get(verdict, '⚠️')} {verdict}: {describe_counts(contents.counts)}"
    if facts := _facts(contents):
        yield facts
    if contents.problems:
        yield "## Problems with the run"
        yield "\n".join(f"- {markdown_line(text, 500)}" for text in contents.problems[:_MOST_ROWS])
        yield from _left_out(len(contents.problems) - _MOST_ROWS)
    if len(contents.columns) > 1:
        yield from _lanes(contents)
    yield from _failures(contents)
    yield from _notes(contents)
    yield from _listing(contents, "Passed, but flaky", [s for s in contents.stubs() if s.flaky])
    if any(stub.shard for stub in contents.stubs()):
        yield from _totals(contents, "Shard", lambda stub: _shard(contents, stub))
    yield from _totals(contents, "Feature file", lambda stub: stub.feature)
    yield from _reasons(contents)


def _facts(contents: Contents) -> str:
    platforms = [column.platform for column in contents.columns]
    facts = {
        "Ran on": {platforms[0].title} if len(platforms) == 1 and any(platforms[0].column) else (),
        "Subject": {platform.subject for platform in platforms},
        "Hardware mode": {platform.mode for platform in platforms},
        "Isolation": contents.isolations,
    }
    listed = {name: ", ".join(sorted(filter(None, values))) for name, values in facts.items()}
    return " · ".join(f"**{name}:** {markdown_line(text)}" for name, text in listed.items() if text)


def _lanes(contents: Contents) -> Iterator[str]:
    yield "## By lane"
    rows = [
        (
            *(column.platform.lane, column.platform.hardware, column.platform.os),
            "missing: sent no results" if column.missing else describe_counts(column.counts),
        )
        for column in contents.columns
    ]
    yield from _table(("Lane", "Hardware", "OS", "Results"), rows)


def _failures(contents: Contents) -> Iterator[str]:
    failed = [stub for stub in contents.stubs() if stub.status.is_failure]
    if failed:
        yield "## Failures"
    for column, result in contents.load(failed[:_MOST_TOLD]):
        yield f"### {result.status}: {markdown_line(result.title)}"
        yield f"In {markdown_line(_place(contents, column, result))}"
        yield markdown_block(result.evidence(_LONGEST_SECTION) or "No reason was recorded.")
    yield from _listing(contents, "More failures", failed[_MOST_TOLD:])


def _notes(contents: Contents) -> Iterator[str]:
    """A note that many scenarios share is told once."""
    first: dict[str, str] = {}
    counts: Counter[str] = Counter()
    untold = 0
    for column, result in contents.load(stub for stub in contents.stubs() if stub.has_notes):
        for note in result.notes:
            if note in first or len(first) < _MOST_TOLD:
                first.setdefault(note, f"{result.title}, {_place(contents, column, result)}")
                counts[note] += 1
            else:
                untold += 1
    if first:
        yield "## Notes"
    for note, source in first.items():
        others = f", and {counts[note] - 1:,} more" if counts[note] > 1 else ""
        yield f"From {markdown_line(source)}{others}:"
        yield markdown_block(clip(note, 4 * _LONGEST_SECTION))
    yield from _left_out(untold)


def _listing(contents: Contents, heading: str, stubs: list[Stub]) -> Iterator[str]:
    if stubs:
        yield f"## {heading}"
        rows = [
            (result.title, _place(contents, column, result), result.status, result.reason)
            for column, result in contents.load(stubs[:_MOST_ROWS])
        ]
        yield from _table(("Scenario", "Where", "Status", "Reason"), rows)
        yield from _left_out(len(stubs) - _MOST_ROWS)


def _totals(contents: Contents, heading: str, name: Callable[[Stub], str]) -> Iterator[str]:
    counts: dict[str, Counter[Status]] = defaultdict(Counter)
    seconds: dict[str, float] = defaultdict(float)
    for stub in contents.stubs():
        counts[name(stub)][stub.status] += 1
        seconds[name(stub)] += stub.seconds
    if counts:
        yield f"## By {heading.lower()}"
        statuses = [status for status in Status if contents.counts[status]]
        failing_first = sorted(counts, key=lambda n: (not any(s.is_failure for s in counts[n]), n))
        rows = [
            (key, *(f"{counts[key][status]:,}" for status in statuses), duration(seconds[key]))
            for key in failing_first
        ]
        yield from _table((heading, *statuses, "Time"), rows, numbers=True)


def _reasons(contents: Contents) -> Iterator[str]:
    unchecked = (Status.SKIPPED, Status.NOT_RUN, Status.XFAILED)
    stubs = (stub for stub in contents.stubs() if stub.status in unchecked)
    reasons = Counter((result.status, result.reason[:200]) for _, result in contents.load(stubs))
    if reasons:
        yield "## Skipped, not run, or expected to fail"
        rows = [(status, f"{n:,}", reason) for (status, reason), n in reasons.most_common()]
        yield from _table(("Status", "Scenarios", "Reason"), rows)


def _shard(contents: Contents, stub: Stub) -> str:
    shard = stub.shard or "unsharded"
    lane = contents.columns[stub.column].platform.title
    return f"{shard} of {lane}" if len(contents.columns) > 1 else shard


def _place(contents: Contents, column: int, result: Result) -> str:
    lane = contents.columns[column].platform.title if len(contents.columns) > 1 else None
    machine = result.machine and f"the machine {result.machine}"
    return " on ".join(part for part in (result.location, machine, lane) if part)


def _table(
    headings: Sequence[str], rows: Sequence[Iterable[str]], *, numbers: bool = False
) -> Iterator[str]:
    rule = ["---", *["---:" if numbers else "---"] * (len(headings) - 1)]
    lines = [headings, rule, *(map(markdown_line, row) for row in rows[:_MOST_ROWS])]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield from _left_out(len(rows) - _MOST_ROWS)


def _left_out(count: int) -> Iterator[str]:
    if count > 0:
        yield f"{count:,} more are in report.html and results.json."
