"""Learn how a program's output shows the GPU count, and read it from another output.

A *gauge* is a pattern whose matches, or whose number, rose in step with the GPUs on plain
machines. An output has many, and most also move for other reasons: a suspended GPU has no
temperature, and a BMC adds a line. So a count is wrong only when no gauge reads it right, or when
all those that call themselves a count of GPUs read it wrong.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from e2e_harness.explore.outcome import Outcome

STREAMS = ("stdout", "stderr")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_WORD = re.compile(r"\w+")
_WHOLE_NUMBER = r"(?<![\w.])(?<!\d:)(\d{1,6})(?!\w|[.:]\d)"
_GAP = r"[^\w\n]"
_AFTER_A_WORD = re.compile(rf"\b([A-Za-z_]+){_GAP}+{_WHOLE_NUMBER}")
_BEFORE_A_WORD = re.compile(rf"{_WHOLE_NUMBER}{_GAP}+([A-Za-z_]+)\b")
_ALONE = rf"^{_GAP}*(\d{{1,6}}){_GAP}*$"
# Numbers that no word tells apart: "3", "3x MI210", "MI210 x3", and "3 1002:740f" as uniq has it.
_BARE_NUMBERS = (
    _ALONE,
    r"\b(\d{1,6})[x\xd7](?!\w)",
    r"(?<!\w)[x\xd7](\d{1,6})\b",
    r"^ *(\d{1,6}) ",
)
_NUMBERED_LINE = re.compile(rf"^{_GAP}*([A-Za-z_]+){_GAP}*\d", re.MULTILINE)
_LINES, _ALL_WORDS = r"^.*\S", r"\w+"
_TOTALS = (_LINES, ",", r"\{", _ALL_WORDS)
_FIRST_GROUP = re.compile(r"(?<!\\)\((?:\?P<\w+>|(?!\?))[^()]*\)")
_COUNTS_GPUS = re.compile("gpu|accelerator|count|total|found|detected|device", re.IGNORECASE)
_COUNTS_OTHERS = re.compile(  # more than the GPUs, or only some of them
    "(?<![a-z])(?:drm|pcie?|vga|display|node|sensor|hwmon|awake|active|idle|free)s?(?![a-z])",
    re.IGNORECASE,
)
_MOST_EXTRA = 2


class Shows(IntEnum):
    """What a gauge reads, from the clearest to the vaguest."""

    NUMBER = 1  # the number in its group, as in "found 3"
    ITEMS = 2  # a list in JSON; the pattern is its path
    NUMBERED_LINES = 3  # lines such as "GPU 0: ..."
    WORDS = 4
    TOTAL = 5  # all lines, commas, braces or words


_Mark = tuple[Shows, str]


class Gauge(NamedTuple):
    shows: Shows
    pattern: str
    each: int = 1  # how much it rises with each GPU
    extra: int = 0  # what it would be with none
    phrase: str = ""  # around a number, as in "found 3 DRM devices"

    def figure_for(self, gpus: int) -> int:
        return self.each * gpus + self.extra

    def gpus_for(self, figure: int | None) -> int | None:
        if figure is None:
            return None
        gpus, rest = divmod(figure - self.extra, self.each)
        return None if rest or gpus < 0 else gpus

    @property
    def is_a_claim(self) -> bool:
        """Whether the output itself calls this the GPUs, and not, say, the DRM cards."""
        if self.shows is Shows.NUMBERED_LINES:
            return "gpu" in self.pattern.lower() and (self.each, self.extra) == (1, 0)
        is_named = self.pattern in (_ALONE, "") or bool(_COUNTS_GPUS.search(self.pattern))
        if _COUNTS_OTHERS.search(self.phrase):
            return False
        return self.shows <= Shows.ITEMS and is_named and (self.each, self.extra) == (1, 0)

    def figure_in(self, text: str) -> int | None:
        """The figure as a step would find it, with any colours left in."""
        figures = _figures(text) if self.shows is Shows.ITEMS else _given_figure(self.pattern, text)
        return figures.get((self.shows if self.shows <= Shows.ITEMS else Shows.WORDS, self.pattern))

    def with_number(self, number: str) -> str:
        """The pattern, with this one in the place of its first group."""
        whole = number if self.pattern in _BARE_NUMBERS else rf"\b{number}\b"
        return _FIRST_GROUP.sub(lambda _: whole, self.pattern, count=1)

    def among_several(self, text: str, right: range) -> int | None:
        """Find a right count in one match or in their sum, as when each model has its own line."""
        matches = re.finditer(self.pattern, without_colour(text), re.MULTILINE)
        numbers = [int(match[1]) for match in matches if (match[1] or "").isdecimal()]
        counts = map(self.gpus_for, [*numbers, sum(numbers)] if len(numbers) > 1 else [])
        return next((gpus for gpus in counts if gpus in right), None)

    def is_once_a_line(self, text: str) -> bool:
        return all(len(re.findall(self.pattern, line)) <= 1 for line in text.splitlines())


class CountReader:
    """Reads the count from one stream, with gauges that were learned or given."""

    def __init__(self, stream: str, gauges: Sequence[Gauge], *, given: bool = False) -> None:
        self.stream = stream
        self._gauges = gauges
        self._given = given
        self._misled: Counter[Gauge] = Counter()  # how often each was wrong while another was right

    def clearest_first(self) -> list[Gauge]:
        """Order the gauges by trust. Lines rank above words, which may be part of a GPU's name."""

        def vagueness(gauge: Gauge) -> tuple[object, ...]:
            is_a_list = (gauge.pattern, gauge.each) == (_LINES, 1)
            shows = Shows.NUMBERED_LINES if is_a_list else gauge.shows
            return not gauge.is_a_claim, self._misled[gauge], shows, gauge.extra != 0, gauge.each

        return sorted(self._gauges, key=vagueness)

    def reads(self, outcome: Outcome, right: range) -> bool:
        """Whether the output shows a right count."""
        readings = self._readings(outcome)
        for gauge, gpus in readings.items():
            if gauge.shows is Shows.NUMBER and gpus is None:
                readings[gauge] = gauge.among_several(getattr(outcome, self.stream), right)
        if outcome.exit_status:  # an error message has lines and words too
            readings = {g: gpus for g, gpus in readings.items() if g.shows is not Shows.TOTAL}
        wrong = [gauge for gauge, gpus in readings.items() if gpus not in right]
        if len(wrong) == len(readings) or _claims_otherwise(readings, right):
            return False
        self._misled.update(wrong)
        return True

    def reads_one(self, outcome: Outcome) -> bool:
        """Whether most gauges read one GPU."""
        readings = list(self._readings(outcome).values())
        return readings.count(1) > len(readings) / 2

    def claimed(self, outcome: Outcome) -> int:
        """How many GPUs it plainly claims, or 0."""
        readings = self._readings(outcome).items()
        claimed = [gpus or 0 for gauge, gpus in readings if self._given or gauge.is_a_claim]
        return 0 if outcome.exit_status else min(claimed, default=0)

    def wrong_count(self, outcome: Outcome, right: range) -> int | None:
        """The count that the clearest gauge reads, of those that read a wrong one."""
        readings = self._readings(outcome)
        counts = (readings[gauge] for gauge in self.clearest_first())
        return next((gpus for gpus in counts if gpus is not None and gpus not in right), None)

    def _readings(self, outcome: Outcome) -> dict[Gauge, int | None]:
        text = getattr(outcome, self.stream)
        figures = _given_figure(self._gauges[0].pattern, text) if self._given else _figures(text)
        return {
            g: g.gpus_for(figures.get((g.shows, g.pattern), None if g.shows <= Shows.ITEMS else 0))
            for g in self._gauges
        }


def _claims_otherwise(readings: Mapping[Gauge, int | None], right: range) -> bool:
    """Whether every gauge that calls itself a count of GPUs is wrong.

    Too few numbered lines do not count as wrong, since a GPU may be listed in other words.
    """
    claims = {g: gpus for g, gpus in readings.items() if g.is_a_claim and gpus is not None}
    if any(gpus in right for gpus in claims.values()):
        return False
    return any(g.shows <= Shows.ITEMS or gpus > right[-1] for g, gpus in claims.items())


def learn(runs: Sequence[tuple[int, Outcome]], pattern: str | None = None) -> CountReader | None:
    """What rises in step with the GPUs in these runs, each of which comes with its count.

    With a `pattern`, only its group's number, or else the number of its matches, is considered.
    """
    sizes = [gpus for gpus, _ in runs]
    for stream in STREAMS:
        texts = [getattr(outcome, stream) for _, outcome in runs]
        figures = [_given_figure(pattern, text) if pattern else _figures(text) for text in texts]
        gauges = list(_in_step(sizes, figures))
        if not pattern:
            gauges = [_with_phrase(gauge, texts[0]) for gauge in _trusted(gauges)]
        if gauges:
            return CountReader(stream, gauges, given=bool(pattern))
    return None


def _in_step(sizes: Sequence[int], figures: Sequence[Mapping[_Mark, int]]) -> Iterator[Gauge]:
    low, high = sizes.index(min(sizes)), sizes.index(max(sizes))
    for mark in figures[low]:
        each = (figures[high].get(mark, 0) - figures[low][mark]) // (sizes[high] - sizes[low])
        gauge = Gauge(*mark, each, figures[low][mark] - each * sizes[low])
        if each > 0 and [own.get(mark) for own in figures] == list(map(gauge.figure_for, sizes)):
            yield gauge


def _trusted(gauges: Sequence[Gauge]) -> list[Gauge]:
    """Keep the best gauges. A number other than the count, such as a sum, is a last resort."""
    exact = [g for g in gauges if g.shows is not Shows.NUMBER or (g.each, g.extra) == (1, 0)]
    if any(gauge.shows is not Shows.TOTAL for gauge in exact):
        exact = [gauge for gauge in exact if gauge.pattern != _ALL_WORDS]
    return exact or [g for g in gauges if g.each <= _MOST_EXTRA and 0 <= g.extra <= _MOST_EXTRA]


def _with_phrase(gauge: Gauge, text: str) -> Gauge:
    if gauge.shows is not Shows.NUMBER:
        return gauge._replace(phrase=gauge.pattern) if gauge.shows is Shows.ITEMS else gauge
    around = rf"(?:\b\w+{_GAP}+)?{gauge.pattern}(?:{_GAP}+\w+)?"
    found = re.search(around, without_colour(text), re.MULTILINE)
    return gauge._replace(phrase=found[0] if found else "")


def _given_figure(pattern: str, text: str) -> dict[_Mark, int]:
    compiled = re.compile(pattern, re.MULTILINE)
    matches = list(compiled.finditer(text))
    numbers = [match[1] for match in matches if compiled.groups and (match[1] or "").isdecimal()]
    if len(matches) == len(numbers) == 1:
        return {(Shows.NUMBER, pattern): int(numbers[0]), (Shows.WORDS, pattern): 1}
    return {(Shows.WORDS, pattern): len(matches)}


@lru_cache(maxsize=8)
def _figures(text: str) -> dict[_Mark, int]:
    """Every figure of an output that could show a count, by the pattern that finds it."""
    text = without_colour(text)
    figures: Counter[_Mark] = Counter()
    for word, times in Counter(_WORD.findall(text)).items():
        if not word.isdecimal():
            for spelling in dict.fromkeys((word, re.sub(r"\d+", r"\\d+", word))):
                figures[Shows.WORDS, rf"\b{spelling}\b"] += times
    for word in _NUMBERED_LINE.findall(text):
        figures[Shows.NUMBERED_LINES, rf"^{_GAP}*{word}{_GAP}*\d"] += 1
    for pattern in _TOTALS:
        figures[Shows.TOTAL, pattern] = len(re.findall(pattern, text, re.MULTILINE))
    with suppress(ValueError, RecursionError):
        figures.update({(Shows.ITEMS, path): items for path, items in _lists(json.loads(text))})
    return dict(figures) | {(Shows.NUMBER, pattern): n for pattern, n in _lone_numbers(text)}


def _lists(value: object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, int]]:
    if isinstance(value, list):
        yield ".".join(path), len(value)
    elif isinstance(value, dict):
        for key in filter(_WORD.fullmatch, value):
            yield from _lists(value[key], (*path, key))


def _lone_numbers(text: str) -> Iterator[tuple[str, int]]:
    """The numbers that the word before or after them tells apart. A plural's s may be missing."""
    found = defaultdict(list)
    for word, number in _AFTER_A_WORD.findall(text):
        found[rf"\b{word.removesuffix('s') or word}s?{_GAP}+(\d+)"].append(number)
    for number, word in _BEFORE_A_WORD.findall(text):
        found[rf"(\d+){_GAP}+{word.removesuffix('s') or word}s?\b"].append(number)
    found.update({pattern: re.findall(pattern, text, re.MULTILINE) for pattern in _BARE_NUMBERS})
    return ((pattern, int(own[0])) for pattern, own in found.items() if len(own) == 1)


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)
