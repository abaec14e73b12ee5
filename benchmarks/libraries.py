"""What the simulated libraries cost: one call, and a scenario that loads none.

The scenario's peer is this harness as it was just before it had libraries. That commit and
HEAD are installed alike, each into a temporary environment, and run at once with a worker each.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from measure import QUICK, Row, main, together
from suites import ONE_TRUE, run_suite, write_suite

from e2e_harness import simulate
from e2e_harness.inputs.settings import Settings

MACHINES = ("h100-x8", "mi300x-x8", "no-gpu")
BEFORE = "3db9e65"
SCENARIOS = 20 if QUICK else 300
_CHECKOUT = Path(__file__).resolve().parents[1]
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

    harnesses = install("HEAD", scratch / "new"), install(BEFORE, scratch / "old")
    for machine in MACHINES:
        steps = (f'Given the simulated machine "{machine}"', *ONE_TRUE[1:])
        suites = (
            write_suite(scratch / machine / name, SCENARIOS, steps) for name in ("new", "old")
        )
        pairs = zip(suites, harnesses, strict=True)
        runs = (partial(run_suite, suite, harness=harness, jobs=1) for suite, harness in pairs)
        ours, peer = (seconds / SCENARIOS for seconds in together(*runs, rounds=5))
        work = f"a scenario on {machine} that loads no library"
        yield Row(work, ours, peer, f"the same at {BEFORE}", 1.05)


def install(commit: str, folder: Path) -> str:
    """Install the harness as it is at one of this checkout's commits, and return its program."""
    source, venv = folder / "source.tar.gz", folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    archive = ["git", "archive", "--prefix=source/", "--output", source, commit]
    subprocess.run(archive, cwd=_CHECKOUT, check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", source], check=True)
    return str(venv / "bin/e2e-harness")


if __name__ == "__main__":
    main(rows)
