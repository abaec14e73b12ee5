"""The exports, errors and structures of each ROCm release, read from the tables beside this."""

import re
import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from e2e_harness.base.releases import Release, numbers, rows_in

OLDEST, NEWEST = (6, 0), (7, 0)


class StructureLayout(NamedTuple):
    size: int
    fields: dict[str, tuple[int, str]]  # each one's offset and format

    def pack(self, values: Mapping[str, Any], filler: bytes = b"\0") -> bytes:
        """A field with no value gets the library's mark for that: no text, or every bit set."""
        data = bytearray(filler * self.size)
        for name, (offset, form) in self.fields.items():
            value, size = values.get(name), struct.calcsize(form)
            if form.endswith("s"):
                packed = (value or "").encode()[: size - 1].ljust(size, b"\0")
            elif value is None:
                packed = b"\xff" * size
            else:
                items = value if isinstance(value, list) else [value]
                bits = 8 * struct.calcsize(form[-1])
                packed = struct.pack(f"{len(items)}{form[-1]}", *(n % 2**bits for n in items))
            data[offset : offset + len(packed)] = packed
        return bytes(data)


def exports(release: Release) -> list[str]:
    rows = map(" ".join, _rows("functions"))
    return [f"amdsmi_{name}" for name in rows_in(max(release, OLDEST), rows)]


@cache
def layouts(release: Release) -> dict[str, StructureLayout]:
    found = {}
    for name, first, size, *fields in _rows("layouts"):
        if numbers(first) <= release:
            parts = (re.split("[@:]", field) for field in fields)
            found[name] = StructureLayout(int(size), {n: (int(at), form) for n, at, form in parts})
    return found


def _rows(table: str) -> list[list[str]]:
    """An indented line continues the one before it."""
    text = Path(__file__).with_name(f"{table}.txt").read_text(encoding="utf-8")
    lines = text.replace("\n ", " ").splitlines()
    return [line.split() for line in lines if line and not line.startswith("#")]


ERRORS = {name: int(code) for code, name in _rows("errors")}
