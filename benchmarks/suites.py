"""Generated suites, and measured runs of them, for the runner's benchmarks."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from measure import HARNESS, Row

MOST_MEGABYTES = 300
SCENARIOS_IN_A_FILE = 20
HARNESS_STEPS = "import e2e_harness.steps\n"
ONE_TRUE = (
    'Given the simulated machine "mi300x-x8"',
    "When I run `true`",
    "Then the exit status should be 0",
)


def write_suite(root: Path, count: int, steps: Iterable[str], code: str = HARNESS_STEPS) -> Path:
    (root / "features/steps").mkdir(parents=True)
    (root / "features/steps/steps.py").write_text(code, encoding="utf-8")
    body = "".join(f"    {step}\n" for step in steps)
    for first in range(0, count, SCENARIOS_IN_A_FILE):
        numbers = range(first, min(first + SCENARIOS_IN_A_FILE, count))
        text = f"Feature: from {first}\n" + "".join(f"  Scenario: s{n}\n{body}" for n in numbers)
        (root / f"features/{first:05}.feature").write_text(text, encoding="utf-8")
    return root


def run_suite(
    root: Path, meanwhile: Callable[[int], None] | None = None, harness: str = HARNESS
) -> float:
    """Run it on two processes. Answers with the peak megabytes of the run's largest process.

    With no `meanwhile`, which is given the runner's pid, the run must pass.
    """
    argv = [harness, "run", "-j", "2"]
    with subprocess.Popen(argv, cwd=root, stdout=subprocess.DEVNULL) as runner:
        if meanwhile:
            meanwhile(runner.pid)
        _, status, usage = os.wait4(runner.pid, 0)
    if status and not meanwhile:
        raise SystemExit(
            f"The suite failed: {(root / 'e2e-results/summary.md').read_text()[:2000]}"
        )
    return usage.ru_maxrss * 1024 / 1e6


def results_of(root: Path) -> Any:
    return json.loads((root / "e2e-results/results.json").read_text(encoding="utf-8"))


def memory_row(work: str, megabytes: float) -> Row:
    return Row(f"{work}: peak memory", megabytes, MOST_MEGABYTES, "the limit", 1, "MB")
