"""The machines that a hunt tries: the rows of the hunt.yaml tables, laid over a plain machine."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from e2e_harness.machine.vendor import vendors
from e2e_harness.report.text import plural

Description = dict[str, Any]
Row = dict[str, Any]

USUAL_GPUS = 3
_MOST_COMBINED = 4


class Realism(IntEnum):
    """How sure it is that real machines do this. Only the first two are findings by default."""

    STATE = 1
    RECORDED = 2
    POSSIBLE = 3
    INVENTED = 4

    def __str__(self) -> str:
        return self.name.lower()


class CountRule(Enum):
    """Which GPU counts are right on a machine. Each value names a section of the tables."""

    SAME = "must_not_matter"
    NO_MORE = "no_more_gpus"
    ANY = "states"


class PlainMachine(NamedTuple):
    """A healthy server with some GPUs of one model, and their vendor's usual software."""

    vendor: str
    model: str

    def with_gpus(self, count: int) -> Description:
        return self.varied({"gpu": {"count": count}})

    def in_words(self, count: int) -> str:
        if not count:
            return "there is no GPU"
        return f"the machine has {plural(count, f'{self.model} GPU')}"

    def varied(self, row: Row) -> Description:
        model = {"extends": self.model, **row["board"]} if row.get("board") else self.model
        entry = {"model": model, "count": USUAL_GPUS, **row.get("gpu", {})}
        gpus = [*row.get("before", []), *[entry] * bool(entry["count"]), *row.get("after", [])]
        keys = {"gpus": gpus or None, **dict(vendors()[self.vendor].usual_software)}
        return {k: v for k, v in (keys | row.get("machine", {})).items() if v is not None}


@dataclass(frozen=True)
class Variation:
    """A machine to try, and what may be concluded from it."""

    plain: PlainMachine
    description: Description
    when: str  # it completes "it crashes when ..."
    kinds: tuple[str, ...] = ()  # what it varies, and then what changes with that
    rule: CountRule = CountRule.ANY
    realism: Realism = Realism.STATE
    source: str = ""  # where its fault was recorded
    parts: tuple["Variation", ...] = ()  # of a combination
    blind: tuple[str, ...] = ()  # tools and functions that see no GPU here

    @property
    def blamed(self) -> set[str]:
        """The kinds of variation to blame for a wrong count on this machine."""
        return {part.kinds[0] for part in self.parts or [self] if part.kinds}

    def on(self, description: Description) -> "Variation":
        """Move this variation to a smaller machine. Its `when` then names only what is left."""
        keys, plain_keys = _keys(description), _keys(self.plain.with_gpus(1))
        left = [
            part
            for part in self.parts or [self]
            if keys & _keys(part.description) - plain_keys or description == part.description
        ]
        models = {str(entry["model"]) for entry in _own_entries(description)}
        if not left and models <= {self.plain.model}:
            how_many = self.plain.in_words(own_gpus(description))
            return replace(self, description=description, when=how_many, source="")
        return replace(_combined(left) if self.parts and left else self, description=description)


def _combined(parts: Sequence[Variation]) -> Variation:
    when = ", and ".join(part.when for part in parts)
    kinds = tuple(kind for part in parts for kind in part.kinds)
    blind = tuple(tool for part in parts for tool in part.blind)
    return replace(parts[0], when=when, kinds=kinds, parts=tuple(parts), blind=blind)


def _own_entries(description: Description) -> list[Description]:
    return [entry for entry in description.get("gpus", []) if isinstance(entry, dict)]


def _keys(value: Any) -> set[str]:
    """The keys at every depth, and the names in lists."""
    if isinstance(value, dict):
        return set(value).union(*map(_keys, value.values()))
    if isinstance(value, list):
        return {item for item in value if isinstance(item, str)}.union(*map(_keys, value))
    return set()


def own_gpus(description: Description) -> int:
    """Count the GPUs that a program must show. Optional ones are bare names, and are left out."""
    return sum(entry["count"] for entry in _own_entries(description))


def right_counts(variation: Variation) -> range:
    own = own_gpus(variation.description)
    others = sum(isinstance(entry, str) for entry in variation.description.get("gpus", []))
    return range(own if variation.rule is CountRule.SAME else 0, own + others + 1)


def plain_machines(vendor: str) -> list[PlainMachine]:
    return [PlainMachine(vendor, model) for model in table_rows(vendor, "models")]


def variations(plain: PlainMachine) -> list[Variation]:
    """Make a variation from each row of the tables, in their order."""
    return [
        _variation(plain, row, rule)
        for rule in CountRule
        for row in table_rows(plain.vendor, rule.value)
    ]


def in_rounds(found: Sequence[Variation], chance: random.Random) -> list[list[Variation]]:
    """Deal the variations into four rounds. In each, those that vary the fewest things come first.

    Round one has the first variation of each kind, and round three has the rest. A variation that
    an earlier vendor has too waits for the next round, which is two or four.
    """
    rounds: list[list[Variation]] = [[], [], [], []]
    kinds_begun = set()
    vendor_of: dict[str, PlainMachine] = {}
    for each in found:
        is_later = (each.plain, each.kinds[0]) in kinds_begun
        is_repeat = vendor_of.setdefault(each.when, each.plain) != each.plain
        rounds[2 * is_later + is_repeat].append(each)
        kinds_begun.add((each.plain, each.kinds[0]))
    for own in rounds:
        chance.shuffle(own)
        own.sort(key=lambda each: len(each.kinds))
    return rounds


def combinations(plain: PlainMachine, chance: random.Random) -> Iterator[Variation]:
    """Yield machines endlessly. Each varies several things that should not change the count."""
    rows = table_rows(plain.vendor, CountRule.SAME.value)
    rows = [row for row in rows if "count" not in row.get("gpu", {})]
    while True:
        chosen: list[Row] = []
        for row in chance.sample(rows, chance.randint(2, _MOST_COMBINED)):
            if not any(_overlap(row, other) for other in chosen):
                chosen.append(row)
        merged: Row = {key: row[key] for row in chosen for key in row}
        for part in ("gpu", "board", "machine"):
            merged[part] = {k: v for row in chosen for k, v in row.get(part, {}).items()}
        parts = [_variation(plain, row, CountRule.SAME) for row in chosen]
        yield replace(_combined(parts), description=plain.varied(merged))


def _variation(plain: PlainMachine, row: Row, rule: CountRule) -> Variation:
    blind = tuple(row.get("blind", ()))
    return Variation(plain, plain.varied(row), row["when"], _kinds(row), rule, blind=blind)


def _kinds(row: Row) -> tuple[str, ...]:
    return row["kind"], *row.get("also", ())


def _overlap(row: Row, other: Row) -> bool:
    shared_keys = row.get("gpu", {}).keys() & other.get("gpu", {}).keys()
    return bool(shared_keys or set(_kinds(row)) & set(_kinds(other)))


def table_rows(vendor: str, section: str) -> list[Any]:
    """A section of the vendor's table, and then of the shared one."""
    folders = Path(vendors()[vendor].folder), Path(__file__).parent
    return [row for folder in folders for row in _table(folder / "hunt.yaml").get(section, [])]


@cache
def _table(path: Path) -> dict[str, list[Any]]:
    return yaml.safe_load(path.read_bytes()) if path.exists() else {}
