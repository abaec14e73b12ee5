"""The exports, errors and structures of each ROCm release, read from the .txt files here."""

import re
import struct
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from e2e_harness.base.releases import Release, rows_in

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
    return [f"amdsmi_{name}" for name in rows_in(max(release, OLDEST), _rows("functions"))]


@cache
def layouts(release: Release) -> dict[str, StructureLayout]:
    found = {}
    for heading, _, fields in (row.partition("\n") for row in _rows("layouts")):
        for name, size in map(str.split, rows_in(release, [heading])):
            parts = (re.split("[@:]", field) for field in fields.split())
            found[name] = StructureLayout(int(size), {n: (int(at), form) for n, at, form in parts})
    return found


def _rows(table: str) -> list[str]:
    """Each row is a line, with the indented lines that follow it."""
    text = Path(__file__).with_name(f"{table}.txt").read_text(encoding="utf-8")
    return re.findall(r"(?m)^\w.*(?:\n .*)*", text)


ERRORS = {name: int(code) for code, name in map(str.split, _rows("errors"))}
