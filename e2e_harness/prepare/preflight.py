"""Wait, up to a ceiling, until every GPU that a run will use has enough free memory."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from e2e_harness.base.errors import HarnessError
from e2e_harness.machine.gpu import GIB, PciAddress
from e2e_harness.prepare.notices import say, warn
from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.disk import DiskTree
from e2e_harness.probe.gpus import Memory, MemoryRow, Runner, RunnerGpu
from e2e_harness.probe.pci import parse_address
from e2e_harness.probe.runner import live_root
from e2e_harness.probe.vendor import probes


class Trouble(StrEnum):
    TOO_LITTLE = "too little free memory"
    NO_ANSWER = "no answer"
    NO_FIGURES = "no figures"


class MemoryCheck(NamedTuple):
    """The outcome of checking one GPU's free memory once."""

    trouble: Trouble | None
    detail: str
    lasting: bool = False  # waiting cannot cure it


@dataclass(frozen=True)
class Wait:
    floor: int
    ceiling: float = 90.0
    interval: float = 5.0
    tool_seconds: float = 15.0
    advisory: bool = False  # only warn if there are no figures; a full GPU still fails
    source: str | None = None  # ask this tool alone about its vendor's GPUs


def preflight(
    runner: Runner, gpus: Sequence[RunnerGpu], wait: Wait, environ: Mapping[str, str]
) -> None:
    """Wait until all of `gpus` have enough free memory at once. Raise if time runs out."""
    if not gpus:
        raise HarnessError("\n  ".join(["preflight: no usable GPU", *runner.problems]))
    deadline = time.monotonic() + wait.ceiling
    checks: dict[RunnerGpu, MemoryCheck] = {}
    while True:
        for gpu, check in _look(runner, gpus, wait, environ):
            checks[gpu] = _newest(checks.get(gpu), check)
        left = deadline - time.monotonic()
        curable = [gpu for gpu, found in checks.items() if found.trouble and not found.lasting]
        if not curable or left <= 0:
            return _conclude(checks, wait)
        say("preflight", f"waiting for {_line(curable[0], checks[curable[0]])}")
        time.sleep(min(wait.interval, left))


def _newest(earlier: MemoryCheck | None, check: MemoryCheck) -> MemoryCheck:
    """Take the new check, unless it has no figures and the earlier one found the GPU full."""
    was_full = earlier and earlier.trouble is Trouble.TOO_LITTLE
    unread = check.trouble in (Trouble.NO_ANSWER, Trouble.NO_FIGURES)
    return earlier if earlier and was_full and unread else check


def _look(
    runner: Runner, gpus: Sequence[RunnerGpu], wait: Wait, environ: Mapping[str, str]
) -> Iterator[tuple[RunnerGpu, MemoryCheck]]:
    """Check each GPU once. Files are read only if no tool is installed, not if one is silent."""
    tools = Tools(environ, wait.tool_seconds)
    for gpu in gpus:
        peers, probe = runner.gpus_of(gpu.vendor), probes()[gpu.vendor]
        sources, memory = list(probe.memory_tools), None
        if not wait.source and not any(map(tools.find, sources)):
            with DiskTree(live_root(environ)) as tree:
                memory = memory_of(gpu, peers, probe.memory_in_files(tree, gpu))
        if memory:
            yield gpu, _judge(memory, wait.floor, "sysfs")
        else:
            chosen = [source for source in sources if source == wait.source] or sources
            yield gpu, _ask(gpu, peers, chosen, wait.floor, tools)


def _ask(
    gpu: RunnerGpu, peers: list[RunnerGpu], sources: Sequence[str], floor: int, tools: Tools
) -> MemoryCheck:
    """Ask each source until one has figures. `tools` runs each command once for all GPUs."""
    trouble = Trouble.NO_ANSWER
    details = []
    for source in sources:
        try:
            rows = read_rows(source, tools)
        except OSError as error:
            details.append(str(error))
            continue
        if memory := memory_of(gpu, peers, rows):
            return _judge(memory, floor, source)
        trouble = Trouble.NO_FIGURES
        details.append(f"{source} answers, but not with this GPU's memory")
    return MemoryCheck(trouble, "; ".join(details), lasting=not any(map(tools.find, sources)))


def _judge(memory: Memory, floor: int, source: str) -> MemoryCheck:
    figures = f"{_gib(memory.free)} of {_gib(memory.total)} free, says {source}"
    if memory.free >= floor:
        return MemoryCheck(None, figures)
    if memory.total < floor:
        hint = "it can never reach the floor, so lower that or mask this GPU"
        return MemoryCheck(Trouble.TOO_LITTLE, f"{figures}; {hint}", lasting=True)
    return MemoryCheck(Trouble.TOO_LITTLE, figures)


def _conclude(checks: Mapping[RunnerGpu, MemoryCheck], wait: Wait) -> None:
    troubles = {check.trouble for check in checks.values() if check.trouble}
    shown = [_line(gpu, found) for gpu, found in checks.items() if found.trouble or not troubles]
    floor = f"the floor of {_gib(wait.floor)}"
    if not troubles:
        say("preflight", "\n  ".join([f"every GPU is at {floor}", *shown]))
    elif wait.advisory and Trouble.TOO_LITTLE not in troubles:
        warn("preflight", f"going on, though {floor} is unchecked. {' '.join(shown)}")
    else:
        raise HarnessError("\n  ".join([f"preflight: not every GPU reached {floor}", *shown]))


def _line(gpu: RunnerGpu, check: MemoryCheck) -> str:
    name = ", ".join(filter(None, [gpu.name, gpu.pci]))
    return ": ".join(filter(None, [f"GPU {gpu.index} ({name})", check.trouble, check.detail]))


def _gib(size: int) -> str:
    """Rounded down, so that a GPU just under the floor never seems to be at it."""
    return f"{size * 10 // GIB / 10:g} GiB"


def memory_tools() -> dict[str, Callable[[Tools], Iterator[MemoryRow]]]:
    """Every tool that reports free memory, with the function that asks it."""
    return {name: ask for probe in probes().values() for name, ask in probe.memory_tools.items()}


def read_rows(source: str, tools: Tools) -> list[MemoryRow]:
    """Raises OSError if the tool does not answer. An answer that makes no sense has no rows."""
    try:
        return list(memory_tools()[source](tools))
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def memory_of(
    gpu: RunnerGpu, peers: Sequence[RunnerGpu], rows: Sequence[MemoryRow]
) -> Memory | None:
    """The figures of `gpu`, one of its vendor's `peers`.

    Tools number GPUs by PCI address and masks in the driver's order, so rows are found by address.
    A board's partitions come in order. If they cannot be paired, each gets the fullest's figures.
    """
    if gpu.pci:
        rows = [row for row in rows if _board(row.address) == _board(gpu.pci)]
        peers = [peer for peer in peers if peer.pci == gpu.pci]
    pools = [row.pool(gpu.integrated) for row in rows]
    if len(pools) == len(peers):
        own = pools[peers.index(gpu)]
        if own or not gpu.pci:
            return own
    return min(filter(None, pools), key=lambda pool: pool.free, default=None)


def _board(address: str) -> PciAddress | None:
    """The address without its function, which is where tools put a partition's number."""
    return parse_address(f"{address.rpartition('.')[0]}.0")
