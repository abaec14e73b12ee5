"""Collect all that a scenario's process prints, in bounded memory and on bounded disk."""

from __future__ import annotations

import os
from pathlib import Path

_KEPT_BYTES = 16 * 1024  # at each end
_LARGEST_FILE = 64 * 2**20


class Output:
    """Both streams go to one file, so neither can block and their order is kept."""

    def __init__(self, path: Path) -> None:
        self._writer = path.open("ab", buffering=0)
        self._reader = path.open("rb", buffering=0)
        self._head = self._tail = b""
        self._size = 0

    def fileno(self) -> int:
        return self._writer.fileno()

    def trim(self) -> None:
        """Call this now and then, or a flood would fill the disk before its time is up."""
        if os.fstat(self.fileno()).st_size > _LARGEST_FILE:
            self._absorb()

    def take(self) -> str:
        """Both ends of what was printed since the last call."""
        self._absorb()
        missing = self._size - len(self._head) - len(self._tail)
        gap = f"\n[... {missing:,} bytes left out ...]\n".encode() if missing else b""
        text = (self._head + gap + self._tail).decode("utf-8", "backslashreplace")
        self._head, self._tail, self._size = b"", b"", 0
        return text

    def _absorb(self) -> None:
        size = os.fstat(self.fileno()).st_size
        if not size:
            return
        self._reader.seek(0)
        self._head += self._reader.read(min(size, _KEPT_BYTES - len(self._head)))
        start = self._reader.seek(max(self._reader.tell(), size - _KEPT_BYTES))
        self._tail = (self._tail + self._reader.read(size - start))[-_KEPT_BYTES:]
        self._size += size
        self._writer.truncate(0)
        self._writer.seek(0)  # Windows does not append for a process that inherits the file
