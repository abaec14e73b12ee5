"""A stream's output in a file, searched a window at a time so that its size does not matter."""

import codecs
import os
import re
from collections.abc import Iterator
from pathlib import Path

_WINDOW_BYTES = 4 * 2**20
_OVERLAP = 2**20  # characters: the longest match that is sure to be found in a larger output
_EXCERPT_BYTES = 4000


class Spool:
    """Output in a file. Invalid UTF-8 reads as U+FFFD, and a terminal's line ends as "\\n"."""

    def __init__(self, path: Path, *, terminal: bool = False) -> None:
        self.path = path
        self._terminal = terminal

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def text(self) -> str:
        return self._decode(self.path.read_bytes())

    def digest(self) -> str:
        import hashlib  # slow to load, and most commands are never compared

        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "blake2b").hexdigest()

    def contains(self, text: str, start: int = 0) -> bool:
        return any(text in window for window, _, _ in self._windows(start))

    def search(self, pattern: re.Pattern[str]) -> bool:
        for window, is_first, is_last in self._windows(0):
            # A window's own edges are no place for ^ or $ to match; the overlap has that text.
            for match in pattern.finditer(window, 0 if is_first else 1):
                if match.start() == len(window) and window.endswith("\n"):
                    continue  # no line starts after the last line end
                clear_of_edge = match.end() < len(window) - 1
                if is_last or clear_of_edge or match.start() < len(window) - _OVERLAP:
                    return True
        return False

    def count_lines(self, pattern: re.Pattern[str]) -> int:
        with self.path.open("rb") as file:
            lines = iter(lambda: file.readline(_WINDOW_BYTES), b"")
            return sum(
                bool(pattern.search(self._decode(line).removesuffix("\n"))) for line in lines
            )

    def excerpt(self, limit: int = _EXCERPT_BYTES) -> str:
        """All of a short output; of a long one, its start and its end."""
        if not (size := self.size):
            return ""
        with self.path.open("rb") as file:
            if size <= limit:
                return self._decode(file.read(limit))
            head = self._decode(file.read(limit // 2))
            file.seek(size - limit // 2)
            tail = self._decode(file.read(limit // 2))
        return f"{head}\n[... {size - limit:,} bytes left out ...]\n{tail}"

    def _windows(self, start: int) -> Iterator[tuple[str, bool, bool]]:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        window, is_first, is_last = "", True, False
        with self.path.open("rb") as file:
            file.seek(start)
            while not is_last:
                data = file.read(_WINDOW_BYTES)
                is_last = len(data) < _WINDOW_BYTES
                window = self._lines(window[-_OVERLAP:] + decoder.decode(data, is_last))
                yield window, is_first, is_last
                is_first = False

    def _decode(self, data: bytes) -> str:
        return self._lines(data.decode("utf-8", "replace"))

    def _lines(self, text: str) -> str:
        return text.replace("\r\n", "\n") if self._terminal or os.linesep != "\n" else text
