"""The cost of one scenario beside one umockdev-run, and how it grows with the suite."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from measure import QUICK, Row, interleave, main, umockdev_run
from suites import ONE_TRUE, memory_row, run_suite, write_suite

SCENARIOS = 40 if QUICK else 1000
PEER_RUNS = 5 if QUICK else 50


def rows(scratch: Path) -> Iterator[Row]:
    small = write_suite(scratch / "small", SCENARIOS, ONE_TRUE)
    large = write_suite(scratch / "large", 10 * SCENARIOS, ONE_TRUE)
    peer = umockdev_run(scratch)
    ours, theirs = interleave(
        lambda: run_suite(small), lambda: [peer() for _ in range(PEER_RUNS)], rounds=3
    )
    work = f"{SCENARIOS:,} scenarios on mi300x-x8, `run -j 2`, for each"
    yield Row(work, ours / SCENARIOS, theirs / PEER_RUNS, "umockdev-run", 0.2)

    peaks: list[float] = []
    before, many, after = interleave(
        lambda: run_suite(small),
        lambda: peaks.append(run_suite(large)),
        lambda: run_suite(small),
        rounds=1,
        warm_up=False,
    )
    work = f"{10 * SCENARIOS:,} scenarios"
    yield Row(work, many, (before + after) / 2, f"{SCENARIOS:,} scenarios", 11)
    yield memory_row(work, max(peaks))


if __name__ == "__main__":
    main(rows)
