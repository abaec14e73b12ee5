"""200 trivial scenarios on two processes, reports included, here and under behavex.

behavex patches behave, so it is kept in an environment of its own. BEHAVEX names its program;
without that, it is installed into a temporary one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from measure import QUICK, Row, command, install, interleave, main
from suites import results_of, run_suite, write_suite

SCENARIOS = 20 if QUICK else 200
STEPS = """
import subprocess
from behave import then

@then("true succeeds")
def true_succeeds(context):
    assert subprocess.call(["true"]) == 0
"""


def rows(scratch: Path) -> Iterator[Row]:
    root = write_suite(scratch / "suite", SCENARIOS, ["Then true succeeds"], STEPS)
    options = ["--parallel-processes", "2", "--parallel-scheme", "scenario", "-o", "theirs"]
    behavex = os.environ.get("BEHAVEX") or install("behavex==4.6.8", scratch / "venv") / "behavex"
    peer = command([behavex, *options], cwd=root)
    ours, theirs = interleave(lambda: run_suite(root), peer, rounds=5)
    report = json.loads((root / "theirs/report.json").read_text(encoding="utf-8"))
    their_results = [each for feature in report["features"] for each in feature["scenarios"]]
    for results in (results_of(root)["scenarios"], their_results):
        if [each["status"] for each in results] != ["passed"] * SCENARIOS:
            raise SystemExit("The two did not both pass every scenario.")
    yield Row(f"{SCENARIOS} trivial scenarios on two processes", ours, theirs, "behavex", 1)


if __name__ == "__main__":
    main(rows)
