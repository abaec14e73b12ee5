"""Choose which waiting case starts next, and give it its GPU slots and its artifacts folder.

With `--shard-gpus`, device-scoped scenarios run once on each GPU but the default one.
"""

import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count

from e2e_harness.base.folders import private_folder
from e2e_harness.probe.gpus import Runner, Slot
from e2e_harness.processes.runs import current_run
from e2e_harness.report.results import Result
from e2e_harness.report.write import ARTIFACTS
from e2e_harness.runner.backend import Options
from e2e_harness.runner.results_folder import rename_for_upload
from e2e_harness.runner.task import Task, attempt_key
from e2e_harness.scenario.case import Case
from e2e_harness.selection.gpus import mask_for

_BELOW_HOME = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")

GpuLease = Mapping[int, Slot]  # by the number that `gpu:N` gives the slot


class GpuPool:
    """Hands out all of a request's slots at once.

    Taking them one by one would let two scenarios each hold half and wait for ever.
    """

    def __init__(self, slots: Iterable[tuple[int, Slot]]) -> None:
        self.slots = dict(slots)
        self._free = set(self.slots)

    def take(self, case: Case, reserved: set[int]) -> GpuLease | None:
        """The case's slots, its own device first. A request above the pool takes the whole pool.

        If they are not free, those that would serve are added to `reserved`, and no case
        that is offered with the same set gets them. That keeps a large request from starving.
        """
        wanted = min(case.gpus, len(self.slots))
        groups = self._groups(case, wanted)
        for group in groups:
            free = [number for number in group if number in self._free and number not in reserved]
            if len(free) >= wanted and (case.gpu is None or case.gpu in free):
                chosen = sorted(free, key=lambda number: number != case.gpu)[:wanted]
                self._free.difference_update(chosen)
                return {number: self.slots[number] for number in chosen}
        reserved.update(*groups)
        return None

    def give_back(self, lease: GpuLease) -> None:
        self._free.update(lease)

    def _groups(self, case: Case, wanted: int) -> list[list[int]]:
        """The sets of slots that could each serve the case: one vendor's, where that is enough."""
        if case.gpu is not None and wanted == 1:
            return [[case.gpu]]
        by_vendor = defaultdict(list)
        for number, slot in self.slots.items():
            by_vendor[slot.gpu.vendor].append(number)
        enough = [group for group in by_vendor.values() if len(group) >= wanted]
        return [group for group in enough if case.gpu in (None, *group)] or [list(self.slots)]


class Queue:
    """Cases in the order that they came. One that must wait holds up only those like it.

    Cases with equal `needs` share a line, so finding the next does not grow with the suite.
    """

    def __init__(self, needs: Callable[[Case], Hashable]) -> None:
        self._needs = needs
        self._lines: defaultdict[Hashable, deque[tuple[int, Case]]] = defaultdict(deque)
        self._tickets = count(1)

    def __bool__(self) -> bool:
        return any(self._lines.values())

    def add(self, case: Case, *, first: bool = False) -> None:
        """Queue a case. One that has already had its turn goes `first`."""
        line, ticket = self._lines[self._needs(case)], next(self._tickets)
        line.insert(0 if first else len(line), (-ticket if first else ticket, case))

    def heads(self) -> list[Case]:
        """The first case of each line, the longest waiting first."""
        return [case for _, case in sorted(line[0] for line in self._lines.values() if line)]

    def remove(self, head: Case) -> None:
        self._lines[self._needs(head)].popleft()

    def drain(self) -> list[Case]:
        waiting = sorted(entry for line in self._lines.values() for entry in line)
        self._lines.clear()
        return [case for _, case in waiting]


class Placer:
    """Makes the task for each attempt at a case, and records in its result where it ran."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._artifacts = os.path.abspath(options.out / ARTIFACTS)
        self._attempts: Counter[object] = Counter()

    def task(self, case: Case, lease: GpuLease, runner: Runner) -> Task:
        self._attempts[case.key] += 1
        key = attempt_key(case, self._attempts[case.key])
        variables = mask_for(list(lease.values()), runner) if lease else {}
        if self._options.shard_gpus:
            variables |= _shard_variables(case)
        timeout = case.timeout or self._options.timeout
        return Task(case, key, timeout, os.path.join(self._artifacts, key), variables)

    def stamp(self, result: Result, task: Task, lease: GpuLease, worker: str) -> Result:
        notes = list(result.notes)
        if len(lease) < task.case.gpus:
            wanted = task.case.gpus
            notes.append(f"It asked for {wanted} GPUs, and took the whole pool of {len(lease)}.")
        with suppress(OSError):
            os.rmdir(task.artifacts)  # if it is empty
        if os.environ.get("GITHUB_ACTIONS") == "true":
            notes += rename_for_upload(task.artifacts)
        if result.status.is_failure and os.path.exists(task.artifacts):
            notes.append(f"Its artifacts are in {ARTIFACTS}/{task.key}")
        return replace(
            result,
            worker=worker,
            gpus=tuple(slot.name for slot in lease.values()),
            shard=_shard_name(task.case) if self._options.shard_gpus else None,
            notes=tuple(notes),
        )


def _shard_name(case: Case) -> str | None:
    return case.device and case.device.replace(":", "-")


def _shard_variables(case: Case) -> dict[str, str | None]:
    """A HOME for the case's shard alone, so that two shards share no cache, lock or config."""
    home = str(private_folder(current_run().folder / f"home-{_shard_name(case)}"))
    homes = ("HOME", "USERPROFILE") if sys.platform == "win32" else ("HOME",)
    return (
        dict.fromkeys(_BELOW_HOME) | dict.fromkeys(homes, home) | {"E2E_SHARD": _shard_name(case)}
    )
