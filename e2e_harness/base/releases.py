"""Tables whose rows hold for some releases only.

A row may end in `since 6.2`, the first release that has it, and in `until 7.0`, the first that
lacks it. A row that came back has a second `since`.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache

Release = tuple[int, ...]

_BOUNDS = re.compile(r"(\s+(since|until) [\d.]+)+\s*$")


def numbers(version: str) -> Release:
    """The first three numbers of a version."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


@cache
def dated(row: str, release: Release | None) -> tuple[str, bool]:
    """The row without its bounds, and whether the release has it. None has every row."""
    bounds = _BOUNDS.search(row)
    if not bounds:
        return row, True
    words = bounds[0].split()
    holds = words[0] == "until"
    for word, version in zip(words[::2], words[1::2], strict=True):
        if release is not None and release >= numbers(version):
            holds = word == "since"
    return row[: bounds.start()], holds or release is None


def rows_in(release: Release | None, rows: Iterable[str]) -> Iterator[str]:
    """The rows that the release has, without their bounds."""
    return (row for row, holds in (dated(row, release) for row in rows) if holds)


def latest_in(release: Release, history: str) -> str:
    """What holds for the release, from a history such as `35, 36 since 5.6, 37 since 5.7`."""
    *_, last = rows_in(release, history.split(","))
    return last.strip()
