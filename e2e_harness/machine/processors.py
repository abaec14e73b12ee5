"""A machine's NUMA nodes and logical CPUs.

CPUs are numbered as Linux does: every core's first thread, then the next.
"""

import os
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from e2e_harness.machine.model import Cpu, Machine

with open(os.path.join(os.path.dirname(__file__), "data", "cpus.toml"), "rb") as _file:
    _TABLE = tomllib.load(_file)
NAMED_ARCHES: dict[str, str] = _TABLE["named_arches"]
# For each accepted spelling of an architecture, what `uname -m` prints.
ARCHES: dict[str, str] = _TABLE["arches"] | {name: name for name in NAMED_ARCHES}
CPU_VENDORS: dict[str, dict[str, Any]] = _TABLE["vendors"]
_TO_ITSELF, _TO_MEMORY_ALONE = 10, 80  # NUMA distances


class CpuSet(NamedTuple):
    """A set of CPUs, in both of the kernel's spellings."""

    list: str  # 0-3,8
    mask: str  # 10f
    numbers: tuple[int, ...]


class Processor(NamedTuple):
    number: int
    socket: int
    core: int  # in its socket
    node: int
    apic_id: int
    in_core: CpuSet
    in_socket: CpuSet
    in_node: CpuSet


class NodeContents(NamedTuple):
    """What a NUMA node holds, once the cores and the memory are shared out."""

    id: int
    cpus: CpuSet
    memory: int
    distances: list[int]  # to each node, by rising id


@lru_cache(maxsize=4)
def processors(cpu: Cpu) -> tuple[Processor, ...]:
    cores = cpu.sockets * cpu.cores

    def threads_of(chosen: Iterable[int]) -> CpuSet:
        numbers = (core + thread * cores for core in chosen for thread in range(cpu.threads))
        return cpu_set(numbers, cpu.count)

    counts = _shared_out([node.cores for node in cpu.nodes], cores)
    node_of = [node.id for node, count in zip(cpu.nodes, counts, strict=True) for _ in range(count)]
    nodes = {node: threads_of(group) for node, group in groupby(range(cores), node_of.__getitem__)}
    sockets = [threads_of(range(n, n + cpu.cores)) for n in range(0, cores, cpu.cores)]
    found = []
    for number in range(cpu.count):
        thread, core = divmod(number, cores)
        socket, node = core // cpu.cores, node_of[core]
        sets = threads_of([core]), sockets[socket], nodes[node]
        apic_id = core * cpu.threads + thread
        found.append(Processor(number, socket, core % cpu.cores, node, apic_id, *sets))
    return tuple(found)


def node_contents(machine: Machine) -> dict[int, NodeContents]:
    """Every NUMA node, by its id."""
    cpu = machine.cpu
    cpus = {processor.node: processor.in_node for processor in processors(cpu)}
    sizes = _shared_out([node.memory for node in cpu.nodes], machine.memory)

    def distance(one: int, other: int) -> int:
        if one == other:
            return _TO_ITSELF
        between_cpus: int = CPU_VENDORS[cpu.vendor]["numa_distance"]
        return between_cpus if one in cpus and other in cpus else _TO_MEMORY_ALONE

    ids, no_cpus = [node.id for node in cpu.nodes], cpu_set((), cpu.count)
    return {
        node: NodeContents(node, cpus.get(node, no_cpus), size, [distance(node, n) for n in ids])
        for node, size in zip(ids, sizes, strict=True)
    }


def _shared_out(stated: list[int | None], total: int) -> list[int]:
    """The stated amounts, with an even share of the rest in the place of each None."""
    rest, takers = total - sum(filter(None, stated)), stated.count(None)
    ends = [-(-rest * taker // takers) for taker in range(1, takers + 1)]
    shares = (end - start for start, end in pairwise([0, *ends]))
    return [next(shares) if amount is None else amount for amount in stated]


def ranges_in(text: str) -> list[range]:
    """Read a list in the kernel's spelling, such as 0-3,8. A range that runs downwards is empty."""
    spans = (span.split("-") for span in text.split(","))
    return [range(int(ends[0]), int(ends[-1]) + 1) for ends in spans]


def cpu_set(numbers: Iterable[int], total: int) -> CpuSet:
    members = tuple(sorted(numbers))
    spans = []
    for _, run in groupby(enumerate(members), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    digits = f"{sum(1 << number for number in members):0{-(-total // 4)}x}"
    words = [digits[max(end - 8, 0) : end] for end in range(len(digits), 0, -8)]
    return CpuSet(",".join(spans), ",".join(reversed(words)), members)
