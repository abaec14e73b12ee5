"""Break what the program was seen to use: each path, tool and function, as the tables say."""

import os
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from e2e_harness.explore.hunt.spelling import in_one_line
from e2e_harness.explore.hunt.variations import (
    Description,
    PlainMachine,
    Realism,
    Row,
    Variation,
    table_rows,
)
from e2e_harness.explore.outcome import Outcome
from e2e_harness.explore.usage import Origin, UsedKind, without_numbers
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.running import FOLDER
from e2e_harness.machine.software import library_name
from e2e_harness.sandbox.traps.tracing import READ

_PLAIN_WORDS = {HUNG: "hangs", "absent": "is not installed", "missing": "is missing"}


class Target(NamedTuple):
    """Something that the program used on a plain machine with one GPU."""

    route: str  # "path", "tool" or "function", as the tables spell it
    name: str
    library: str = ""  # of a function


def targets_of(traced: Outcome) -> Iterator[Target]:
    """The stand-ins and functions that a traced run called, and the simulated files it read."""
    tools = {call.split()[0] for call in traced.calls}
    yield from (Target("tool", name) for name in sorted(tools))
    for used in traced.used:
        if used.origin is not Origin.SIMULATED:
            continue
        if used.kind is UsedKind.FUNCTION:
            yield Target("function", used.name, library_name(used.place))
        elif used.kind is UsedKind.PATH and READ in used.how and not used.place.startswith(FOLDER):
            yield Target("path", used.place if ".." in used.name else os.path.normpath(used.name))


def faults_on(targets: Iterable[Target], plain: PlainMachine) -> list[Variation]:
    """List the faults to try, with the most realistic first.

    Among paths that differ only in their numbers, only the last is broken.
    """
    shapes = {(each.route, without_numbers(each.name)): each for each in targets}
    found: dict[str, Variation] = {}
    for variation in sorted(_every_fault(list(shapes.values()), plain), key=lambda v: v.realism):
        found.setdefault(variation.when, variation)
    return list(found.values())


def hung_tool(variation: Variation) -> str | None:
    faults = variation.description.get("faults", {})
    return next((name for name, fault in faults.items() if fault == HUNG), None)


def _every_fault(targets: list[Target], plain: PlainMachine) -> Iterator[Variation]:
    for row in table_rows(plain.vendor, "faults"):
        realism = Realism[row.get("rank", "recorded").upper()]
        for target in targets:
            if any(fnmatchcase(target.name, glob) for glob in row.get(target.route, ())):
                description = plain.with_gpus(1) | _keys(target, row)
                when, source = f"{target.name} {_in_words(row)}", row.get("source", "")
                yield Variation(plain, description, when, realism=realism, source=source)


def _in_words(row: Row) -> str:
    if "text" in row:
        return f"reads {row['text']!r}"
    fault = in_one_line(row["fault"])
    if fault.isupper():  # an error's name
        return f"gives {fault}"
    return _PLAIN_WORDS.get(fault, f"has the fault {fault}")


def _keys(target: Target, row: Row) -> Description:
    if "text" in row:
        return {"files": {target.name: row["text"]}}
    fault = {target.name: row["fault"]}
    return {"libraries": {target.library: fault}} if target.library else {"faults": fault}
