"""A stand-in's fixed answer beside the real `uname`, and a computed one beside `/bin/true`."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import islice, permutations
from pathlib import Path

from measure import QUICK, Row, main, program

from e2e_harness import Host, simulate

_FIELDS = """
    index name uuid serial pci.bus_id driver_version memory.total memory.used utilization.gpu
    power.draw temperature.gpu clocks.sm compute_cap pstate
"""
_BATCH = 20  # calls, after which the other side has its turn
# Timed as the program under test meets them, with no shell between.
_TIMER = """
import json, os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
for argv in json.load(sys.stdin):
    start = time.perf_counter()
    child = os.posix_spawn(argv[0], argv, os.environ, file_actions=quiet)
    assert os.waitpid(child, 0)[1] == 0
    print(time.perf_counter() - start)
"""


def rows(scratch: Path) -> Iterator[Row]:
    rounds = 20 if QUICK else 1000
    yield _fixed(rounds)
    yield _computed(rounds)


def _fixed(rounds: int) -> Row:
    with simulate("mi300x-x8") as host:
        pair = [[_path_of(host, "uname"), "-r"], [program("uname"), "-r"]]
        times = _timed(pair * rounds, host)
        _require_logged(host, "uname", 2 * rounds)  # a call to the real one is logged too
    ours, real = statistics.median(times[::2]), statistics.median(times[1::2])
    return Row("a stand-in's fixed answer", ours, real, "the real `uname`", 1.5)


def _computed(rounds: int) -> Row:
    """No query comes twice. `/bin/true` starts on the host, where no trap slows it."""
    queries = (f"--query-gpu={','.join(fields)}" for fields in permutations(_FIELDS.split(), 4))
    ours, true = [], []
    with simulate("h100-x8") as host:
        smi = _path_of(host, "nvidia-smi")
        for _ in range(rounds // _BATCH):
            ours += _timed([[smi, each, "--format=csv"] for each in islice(queries, _BATCH)], host)
            true += _timed([["/bin/true"]] * _BATCH)
        _require_logged(host, "nvidia-smi", rounds)
    medians = statistics.median(ours), statistics.median(true)
    return Row("a stand-in's computed answer", *medians, "`/bin/true`", 10)


def _timed(commands: Sequence[Sequence[str]], host: Host | None = None) -> list[float]:
    """The seconds that each command takes, in the scenario if one is given."""
    timer, listed = [sys.executable, "-S", "-c", _TIMER], json.dumps(commands)
    if host is None:
        printed = subprocess.check_output(timer, input=listed, encoding="ascii")
    elif (done := host.run(timer, stdin=listed)).exit_status == 0:
        printed = done.stdout
    else:
        sys.exit(f"The stand-in did not answer every call.\n{done.stderr}")
    return list(map(float, printed.split()))


def _path_of(host: Host, tool: str) -> str:
    return host.run(["sh", "-c", f"command -v {tool}"]).stdout.strip()


def _require_logged(host: Host, tool: str, calls: int) -> None:
    if len(host.calls(tool)) != calls:
        sys.exit(f"Not every call to {tool} was logged.")


if __name__ == "__main__":
    main(rows)
