"""Describe the limits of the container in which the probe runs."""

import re

from e2e_harness.machine.cgroups import TOP
from e2e_harness.machine.description.cgroup import CGROUP_FIELDS
from e2e_harness.machine.description.fields import spell_size
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import Data, accepted_by, within

_LARGEST_LIMIT = 2**60  # version 1 spells "no limit" as a larger number


def limits(tree: FileTree, cpu_count: int) -> Data | None:
    """The container's `cgroup`, unless it is of version 2 and has no limit, as is usual.

    What it has in use changes by the moment, and its path names the container, so both stay out.
    """
    is_old = tree.exists(f"{TOP}/memory/memory.limit_in_bytes")
    cpuset = "cpuset/cpuset.cpus" if is_old else "cpuset.cpus.effective"
    if is_old:
        memory, pids = tree.text(f"{TOP}/memory/memory.limit_in_bytes"), f"{TOP}/pids/pids.max"
        quota, period = (tree.text(f"{TOP}/cpu/cpu.cfs_{name}_us") for name in ("quota", "period"))
    else:
        memory, pids = tree.text(f"{TOP}/memory.max"), f"{TOP}/pids.max"
        quota, _, period = tree.text(f"{TOP}/cpu.max").partition(" ")
    size, time, whole = (
        within(parse_number(n), 1, _LARGEST_LIMIT) for n in (memory, quota, period)
    )
    found = {
        "memory": size and spell_size(size),
        "cpus": round(time / whole, 3) if time and whole else None,
        "cpuset": _cpuset(tree, cpuset, cpu_count),
        "pids": tree.number(pids),
    }
    said = accepted_by(CGROUP_FIELDS, found)
    return {"version": 1 if is_old else 2} | said if said or is_old else None


def _cpuset(tree: FileTree, name: str, cpu_count: int) -> str | None:
    """The group's CPUs, if they are only some of those that the description has."""
    cpus, online = tree.text(f"{TOP}/{name}"), tree.text("/sys/devices/system/cpu/online")
    fits = all(int(number) < cpu_count for number in re.findall(r"[0-9]{1,9}", cpus))
    return cpus if fits and cpus not in ("", online, f"0-{cpu_count - 1}") else None
