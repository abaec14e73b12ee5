"""Time our work beside a peer's, in turns, so that both meet the same load.

A benchmark is a module here with `rows(scratch: Path) -> Iterator[Row]`, ending in
`if __name__ == "__main__": main(rows)`. With QUICK=1 it runs small, to show that it works.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

QUICK = os.environ.get("QUICK") == "1"
HARNESS = str(Path(sys.executable).with_name("e2e-harness"))
TESTBED_FILES = 330

Work = Callable[[], object]


class Row(NamedTuple):
    """`ours` divided by `peer` must not pass `target`."""

    work: str
    ours: float
    peer: float
    peer_name: str
    target: float
    unit: str = "s"  # any other unit is printed as it is

    @property
    def met(self) -> bool:
        return self.ours <= self.target * self.peer

    def __str__(self) -> str:
        cells = (
            self.work,
            self._amount(self.ours),
            f"{self.peer_name}: {self._amount(self.peer)}",
            f"{self.ours / self.peer:.2f}",
            f"{self.target:.3g}" + ("" if self.met else " **missed**"),
        )
        return f"| {' | '.join(cells)} |"

    def _amount(self, value: float) -> str:
        if self.unit != "s":
            return f"{value:.0f} {self.unit}"
        return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def interleave(
    *works: Work,
    rounds: int = 30,
    warm_up: bool = True,
    average: Callable[[list[float]], float] = statistics.median,
) -> list[float]:
    """The average seconds of each work, run in turns."""
    if warm_up:
        for work in works:
            work()
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(min(rounds, 2) if QUICK else rounds):
        for work, times in zip(works, samples, strict=True):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return [average(times) for times in samples]


def command(argv: Sequence[str | Path], **options: Any) -> Work:
    """Work that runs a command, which must succeed."""
    return lambda: subprocess.run(argv, check=True, stdout=subprocess.DEVNULL, **options)


def program(name: str) -> str:
    return shutil.which(name) or sys.exit(f"This benchmark needs {name} on PATH.")


def install(package: str | Path, venv: Path) -> Path:
    """Install the package into a new environment, and return the folder of its programs."""
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", package], check=True)
    return venv / "bin"


def umockdev_run(scratch: Path) -> Work:
    """One `umockdev-run -- true` on a testbed of 330 attribute files, over 33 devices."""
    attributes = "".join(f"A: attribute{n}={n}\\n\n" for n in range(10))
    testbed = scratch / "testbed.umockdev"
    testbed.write_text(
        "\n".join(
            f"P: /devices/pci0000:00/0000:{bus:02x}:00.0\nE: SUBSYSTEM=pci\n{attributes}"
            for bus in range(TESTBED_FILES // 10)
        ),
        encoding="utf-8",
    )
    return command([program("umockdev-run"), "--device", testbed, "--", "true"])


def main(*benchmarks: Callable[[Path], Iterable[Row]]) -> None:
    """Print a Markdown table, and exit 1 if a target was missed."""
    print("| work | ours | beside | ratio | at most |\n| --- | --- | --- | --- | --- |")
    met = True
    for rows in benchmarks:
        with tempfile.TemporaryDirectory(prefix="e2e-benchmark-") as scratch:
            for row in rows(Path(scratch)):
                print(row, flush=True)
                met &= row.met
    sys.exit(0 if met else 1)
