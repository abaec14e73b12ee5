"""Lay out a tool's output. The layouts are plain text files, so that no call waits for Jinja."""

import os
from collections.abc import Iterable, Sequence
from functools import cache


@cache
def layout(name: str) -> tuple[str, ...]:
    """The lines of `programs/NAME.txt`, without blank ones and comments."""
    path = os.path.join(os.path.dirname(__file__), f"{name}.txt")
    with open(path, encoding="utf-8") as file:
        return tuple(line.rstrip() for line in file if line.strip() and not line.startswith("#"))


def cells(line: str) -> list[str]:
    """The columns of a line, which `|` divides."""
    return [cell.strip() for cell in line.split("|")]


def column_widths(rows: Iterable[Sequence[str]]) -> list[int]:
    """The length of the longest cell in each column."""
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def indent(line: str) -> int:
    """How deep in its outline a line is: two spaces a level."""
    return (len(line) - len(line.lstrip())) // 2
