"""Capture and drift of a 63-partition KFD topology, each beside `cp -r` of it.

The tree is the catalog's mi300x-cpx-63. Set TREE to a folder to measure a recording instead.
"""

from __future__ import annotations

import itertools
import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from measure import HARNESS, QUICK, Row, command, interleave, main

MEMORY_LIMIT = 200  # MB


def rows(scratch: Path) -> Iterator[Row]:
    tree = Path(os.environ.get("TREE") or _topology(scratch))
    copies = (scratch / f"copy-{number}" for number in itertools.count())
    for name, *options in (("capture", "--out", scratch / "capture.json"), ("drift",)):
        argv = [HARNESS, name, "--root", tree, *options]
        peaks: list[float] = []
        ours, start_up, peer = interleave(
            lambda argv=argv, peaks=peaks: peaks.append(_peak_megabytes(argv)),
            command([HARNESS, name, "--help"]),
            lambda: command(["cp", "-r", tree, next(copies)])(),
            rounds=5,
        )
        yield Row(f"{name} of 63 partitions, less start-up", ours - start_up, peer, "cp -r", 10)
        yield Row(f"{name} of 63 partitions, memory", max(peaks), MEMORY_LIMIT, "limit", 1, "MB")


def _topology(scratch: Path) -> Path:
    machine = "mi300x-dpx-qpx" if QUICK else "mi300x-cpx-63"
    command([HARNESS, "render", machine, scratch / "root"])()
    return (scratch / "root/sys/class/kfd/kfd/topology").resolve()


def _peak_megabytes(argv: Sequence[str | Path]) -> float:
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):  # a recording may show drift
        raise subprocess.CalledProcessError(process.returncode, argv)
    return usage.ru_maxrss / 1000


if __name__ == "__main__":
    main(rows)
