"""What the simulated libraries cost: one call, and a scenario that loads none.

The scenario's peer is this harness as it was just before it had libraries. That commit and
HEAD are installed alike, each into a temporary environment.
"""

import socket
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from measure import QUICK, Row, Work, install, interleave, main
from suites import HARNESS_STEPS, ONE_TRUE, run_suite, write_suite

from e2e_harness import simulate
from e2e_harness.inputs.settings import Settings

MACHINES = ("h100-x8", "mi300x-x8", "no-gpu")
BEFORE = "3db9e65"
BATCH, ROUNDS = 20, 2 if QUICK else 100
_WORKERS = 2
_CHECKOUT = Path(__file__).resolve().parents[1]
_GATE = """
import socket
from behave import given
@given("its turn")
def wait(context):
    with socket.socket(socket.AF_UNIX) as gate:
        gate.connect("gate")
        gate.recv(1)
"""
# Timed inside the scenario, in turns. A monitor makes its calls in bursts, and so does this.
_TIMER = """
import ctypes, os, statistics, sys, time
nvml, gpu, memory = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), (ctypes.c_uint64 * 3)()
assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(gpu)) == 0
def timed(work):
    start = time.perf_counter()
    assert work() == 0
    return time.perf_counter() - start
calls, starts = [], []
for _ in range(int(sys.argv[1])):
    calls += [timed(lambda: nvml.nvmlDeviceGetMemoryInfo(gpu, memory)) for _ in range(10)]
    starts += [timed(lambda: os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)[1])]
print(statistics.median(calls), statistics.median(starts))
"""


def rows(scratch: Path) -> Iterator[Row]:
    with simulate("h100-x8", settings=Settings(scratch)) as host:
        timed = host.run([sys.executable, "-c", _TIMER, "5" if QUICK else "500"])
        if timed.exit_status != 0:
            sys.exit(f"The library did not answer every call.\n{timed.stderr}")
    ours, peer = map(float, timed.stdout.split())
    yield Row("a call of `nvmlDeviceGetMemoryInfo`", ours, peer, "starting /bin/true", 1 / 5)

    harnesses = harness_at("HEAD", scratch / "new"), harness_at(BEFORE, scratch / "old")
    for machine in MACHINES:
        with (
            in_batches(harnesses[0], machine, scratch / machine / "new") as new,
            in_batches(harnesses[1], machine, scratch / machine / "old") as old,
        ):
            ours, peer = interleave(new, old, rounds=ROUNDS, average=fmean)
        work = f"a scenario on {machine} that loads no library"
        yield Row(work, ours / BATCH, peer / BATCH, f"the same at {BEFORE}", 1.05)


@contextmanager
def in_batches(harness: str, machine: str, root: Path) -> Iterator[Work]:
    """Start `run -j 2`, and yield work that lets its next few scenarios run.

    A host's speed changes within seconds, so whole runs in turns cannot show a difference of 5%.
    """
    steps = ("Given its turn", f'And the simulated machine "{machine}"', *ONE_TRUE[1:])
    write_suite(root, BATCH * (ROUNDS + 1) + _WORKERS, steps, HARNESS_STEPS + _GATE)
    with socket.socket(socket.AF_UNIX) as gate, ThreadPoolExecutor(1) as beside:
        gate.bind(str(root / "gate"))
        gate.listen()
        gate.settimeout(60)
        passed = beside.submit(run_suite, root, harness=harness)
        waiting = deque(gate.accept()[0] for _ in range(_WORKERS))

        def batch() -> None:
            for started in range(BATCH + _WORKERS):
                if started >= _WORKERS:  # a worker has finished one, and is ready with its next
                    waiting.append(gate.accept()[0])
                if started < BATCH:
                    waiting.popleft().close()

        yield batch
        for scenario in waiting:
            scenario.close()
        passed.result()


def harness_at(commit: str, folder: Path) -> str:
    """Install the harness as it is at one of this checkout's commits, and return its program."""
    folder.mkdir()
    source = folder / "source.tar.gz"
    archive = ["git", "archive", "--prefix=source/", "--output", source, commit]
    subprocess.run(archive, cwd=_CHECKOUT, check=True)
    return str(install(source, folder / "venv") / "e2e-harness")


if __name__ == "__main__":
    main(rows)
