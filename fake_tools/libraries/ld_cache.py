"""Read and write /etc/ld.so.cache, in which glibc's loader looks a library up by its name."""

import bisect
import os
import re
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

LD_CACHE = "/etc/ld.so.cache"
FLAGS = {"x86_64": 0x0303, "aarch64": 0x0A03}  # of a 64-bit glibc library

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER = struct.Struct("<20sIIB19x")
_ROW = struct.Struct("<iIIIQ")
_LITTLE_ENDIAN = 2


class CachedLibrary(NamedTuple):
    name: str
    path: str
    flags: int


def read_cache(data: bytes) -> list[CachedLibrary]:
    """The cache's rows, in order. Those for particular CPUs are left out: each has a plain twin."""
    if (start := data.find(_MAGIC)) < 0:
        return []
    data = data[start:]  # before glibc 2.32, a table in an older format comes first

    def text(offset: int) -> str:
        return os.fsdecode(data[offset : data.index(0, offset)])

    table = data[_HEADER.size :][: _HEADER.unpack_from(data)[1] * _ROW.size]
    rows = _ROW.iter_unpack(table)
    return [CachedLibrary(text(n), text(p), flags) for flags, n, p, _, cpus in rows if not cpus]


def write_cache(kept: Sequence[CachedLibrary], added: Iterable[CachedLibrary]) -> bytes:
    """A cache with the rows `kept`, which are in order. Those `added` win over equal names."""
    rising = list(reversed(kept))
    for row in added:
        bisect.insort(rising, row, key=_order)
    start = _HEADER.size + _ROW.size * len(rising)
    table, strings = bytearray(), bytearray()
    for name, path, flags in reversed(rising):
        name_at = start + len(strings)
        strings += os.fsencode(name) + b"\0"
        table += _ROW.pack(flags, name_at, start + len(strings), 0, 0)
        strings += os.fsencode(path) + b"\0"
    return _HEADER.pack(_MAGIC, len(rising), len(strings), _LITTLE_ENDIAN) + table + strings


def _order(row: CachedLibrary) -> list[tuple[bool, int]]:
    """The loader compares runs of digits as numbers, and puts them after all other characters."""
    parts = re.findall(r"([0-9]+)|(.)", row.name)
    return [(True, int(digits)) if digits else (False, ord(other)) for digits, other in parts]
