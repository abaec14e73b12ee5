"""Compare what one file holds, or what one command prints, on the two sides."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from e2e_harness.drift.fields import Fields
from e2e_harness.drift.findings import Difference, DriftReport, Level
from e2e_harness.drift.rules import Rule, disagreement, is_unavailable, rule_for

_REPEAT = re.compile(r"\[\d+\]")
_UNIT = re.compile(
    r"(?<![\w.:-])[\d.]+ ?(%|°?C|W|[KMG]i?B|M[Hh]z)(?![A-Za-z])"  # a unit after a reading
    r"|(?<!\S)((?:[A-Za-z]+ )?[A-Za-z]+:)(?!\S)"  # or a label
)


@dataclass
class ContentComparison:
    """Compares one file or answer. Findings name it as `path`, and rules find it as `subject`."""

    report: DriftReport
    path: str
    subject: str
    template: str
    of_tool: bool = False

    def compare(self, simulated: Fields, live: Fields) -> None:
        self.report.compared += len(simulated.values) + len(simulated.rows)
        for key, value in simulated.values.items():
            if live.values.get(key) != value:
                self._value(key, value, live.values)
        for key in live.values:
            if key not in simulated.values and not _REPEAT.search(key):
                self.find(Level.NOTE, "only the live side has it", key)
        if simulated.rows != live.rows:
            (self._table if self.of_tool else self._rows)(simulated.rows, live.rows)

    def find(
        self, level: Level, problem: str, key: str = "", sides: tuple[str | None, ...] = ()
    ) -> None:
        simulated, live = sides or (None, None)
        template = self.template if level is Level.DRIFT else ""
        self.report.findings.append(
            Difference(level, self.path, problem, key, simulated, live, template)
        )

    def _rule(self, key: str = "") -> Rule:
        return rule_for(self.subject, _REPEAT.sub("", key))

    def _value(self, key: str, simulated: str, live: dict[str, str]) -> None:
        found = live.get(key)
        if self.of_tool and _has_no_figure(key, simulated, live):
            self.find(Level.NOTE, "one side has no figure", key, (simulated, found))
        elif found is None:
            level = Level.NOTE if self._rule(key).optional else Level.DRIFT
            self.find(level, "the live side lacks this key", key, (simulated, None))
        elif problem := disagreement(simulated, found, self._rule(key), of_tool=self.of_tool):
            self.find(Level.DRIFT, problem, key, (simulated, found))

    def _rows(self, simulated: list[str], live: list[str]) -> None:
        """A file's rows may differ in number, but each must have the shape of one of ours."""
        for row in live if simulated else ():
            problems = [disagreement(ours, row, self._rule()) for ours in simulated]
            if all(problems):
                self.find(Level.DRIFT, problems[0] or "", "", (simulated[0], row))
                return

    def _table(self, simulated: list[str], live: list[str]) -> None:
        """A plain list is compared row by row; in a table, each of our rows needs a like one."""
        rule = self._rule()
        if rule.fixed or rule.near or rule.free or len(simulated) == len(live) == 1:
            if len(simulated) != len(live) and not rule.free:
                sides = "\n".join(simulated), "\n".join(live)
                self.find(Level.DRIFT, "the number of lines differs", "", sides)
            for ours, theirs in zip(simulated, live, strict=False):
                self._value("", ours, {"": theirs})
            return
        outlines = {(_outline(row), _blanks(row)) for row in live}
        for outline, row in {_outline(row): row for row in simulated}.items():
            if not any(_fits(outline, other, blanks - _blanks(row)) for other, blanks in outlines):
                level = Level.NOTE if self._rule(row).optional else Level.DRIFT
                self.find(level, "the live side has no such line", outline, (row, None))


def _has_no_figure(key: str, simulated: str, live: dict[str, str]) -> bool:
    """`N/A` stands for a value, or for a whole group of values, on either side."""
    if is_unavailable(simulated):
        return key in live or any(other.startswith(f"{key}.") for other in live)
    while key and key not in live:
        key = key.rpartition(".")[0]
    return bool(live.get(key)) and is_unavailable(live[key])


def _outline(row: str) -> str:
    """Reduce a heading to its words, and a row of readings to its labels and units."""
    if not any(map(str.isdigit, row)):
        return " ".join(re.findall(r"[A-Za-z%]+", row))
    return " ".join(unit or label for unit, label in _UNIT.findall(row)) + " #"


def _blanks(row: str) -> int:
    return len(re.findall(r"N/A|None|Unsupported", row))


def _fits(ours: str, theirs: str, blanks: int) -> bool:
    """Whether the live outline has our words. It may lack a unit for each of its `blanks`."""
    words = ours.split()
    shared = SequenceMatcher(None, words, theirs.split()).get_matching_blocks()
    return len(words) - sum(block.size for block in shared) <= max(blanks, 0) * ours.endswith("#")
