"""Write the Then step of a wrong count, which a program passes only once it counts right."""

import itertools
from collections.abc import Iterator, Sequence

from e2e_harness.explore.hunt.baseline import Baseline
from e2e_harness.explore.hunt.counts import STREAMS, Gauge, Shows, without_colour
from e2e_harness.explore.hunt.variations import USUAL_GPUS
from e2e_harness.explore.outcome import Outcome
from e2e_harness.explore.scenario_steps import can_be_expected, how_many


def check_of_count(baseline: Baseline, healthy: Outcome, wrong: Outcome, right: range) -> str:
    """Check the count itself if a step can, and otherwise what sets the two outputs apart."""
    counted = _count_checks(baseline, healthy, wrong, right)
    return next(itertools.chain(counted, _checks_that_tell_apart(baseline, healthy, wrong)))


def _count_checks(
    baseline: Baseline, healthy: Outcome, wrong: Outcome, right: range
) -> Iterator[str]:
    """Yield a check for each gauge that the healthy run passes and the wrong one fails."""
    if not (reader := baseline.reader):
        return
    good, bad, usual = (getattr(run, reader.stream) for run in (healthy, wrong, baseline.healthy))
    for gauge in reader.clearest_first():
        figures = [gauge.figure_for(gpus) for gpus in right]
        is_sound = gauge.figure_in(usual) == gauge.figure_for(USUAL_GPUS)
        is_readable = is_sound and gauge.figure_in(good) is not None
        if is_readable and gauge.figure_in(bad) not in figures:
            yield from _checks_of(gauge, figures, reader.stream, usual)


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
            yield f'the JSON output at "{gauge.pattern}" should have {how_many(only, "item")}'
    elif only and gauge.is_once_a_line(example):
        pattern = gauge.pattern.replace('"', r"\x22")
        yield f'the {stream} should have {how_many(only, "line")} matching "{pattern}"'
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
    yield f'the stdout should have {how_many(lines, "line")} matching "^"'


def _only_in(these: Sequence[Outcome], others: Sequence[Outcome], stream: str) -> Iterator[str]:
    """Yield the lines, and then the words, that all of `these` print and none of the `others` do.

    Those with digits come last, since a number may be a process id.
    """
    ours, theirs = ([getattr(outcome, stream) for outcome in runs] for runs in (these, others))
    parts = [*map(str.strip, ours[0].splitlines()), *without_colour(ours[0]).split()]
    for part in sorted(filter(can_be_expected, parts), key=lambda p: any(map(str.isdigit, p))):
        if all(part in text for text in ours) and not any(part in text for text in theirs):
            yield part
