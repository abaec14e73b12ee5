"""A stand-in's fixed answer, logging included, beside the real `uname`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from measure import QUICK, Row, main, program

from e2e_harness import simulate

# Timed inside the scenario, as the program under test meets them, and with no shell between.
_TIMER = """
import os, statistics, sys, time
rounds, *programs = sys.argv[1:]
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
samples = {program: [] for program in programs}
for _ in range(int(rounds)):
    for program, times in samples.items():
        start = time.perf_counter()
        child = os.posix_spawn(program, [program, "-r"], os.environ, file_actions=quiet)
        assert os.waitpid(child, 0)[1] == 0
        times.append(time.perf_counter() - start)
print(*map(statistics.median, samples.values()))
"""


def rows(scratch: Path) -> Iterator[Row]:
    rounds = 20 if QUICK else 1000
    with simulate("mi300x-x8") as host:
        stand_in = host.run(["sh", "-c", "command -v uname"]).stdout.strip()
        timed = host.run([sys.executable, "-c", _TIMER, str(rounds), stand_in, program("uname")])
        if timed.exit_status != 0 or len(host.calls("uname")) != rounds:
            sys.exit(f"The stand-in did not answer and log every call.\n{timed.stderr}")
        ours, real = map(float, timed.stdout.split())
    yield Row("a stand-in's fixed answer", ours, real, "the real `uname`", 1.5)


if __name__ == "__main__":
    main(rows)
