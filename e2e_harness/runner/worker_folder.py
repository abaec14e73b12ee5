"""A worker's folder, which is cleared after each scenario, however the scenario ended."""

import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.folders import remove_tree
from e2e_harness.host.spool import Spool
from e2e_harness.report.results import Result
from e2e_harness.runner.learning import LazyWork

_OUTPUT = "output"
_MOST_SALVAGED = 4
_STREAMS = {".out": "stdout", ".err": "stderr"}
_KEPT_BYTES = 16 * 1024  # at each end
_LARGEST_FILE = 64 * 2**20


class OutputFile:
    """Collects all that a scenario's process prints, in bounded memory and on bounded disk.

    Both streams go to one file, so neither can block and their order is kept.
    """

    def __init__(self, path: Path) -> None:
        self._writer = path.open("ab", buffering=0)
        self._reader = path.open("rb", buffering=0)
        self._head = self._tail = b""
        self._size = 0

    def fileno(self) -> int:
        return self._writer.fileno()

    def trim(self) -> None:
        """Empty the file if it has grown large. Call this often, or a flood could fill the disk."""
        if os.fstat(self.fileno()).st_size > _LARGEST_FILE:
            self._absorb()

    def take(self) -> str:
        """Return the start and the end of what was printed since the last call."""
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


class ScenarioReport(NamedTuple):
    """What a scenario's process leaves for its worker."""

    result: Result
    lazy_work: list[LazyWork]


class WorkerFolder:
    """Holds a scenario's output and result, and the files of the machine that it starts."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.report_file = folder / "report"
        self.output = OutputFile(folder / _OUTPUT)
        self.clear()

    def report(self) -> ScenarioReport | None:
        try:
            report: ScenarioReport = pickle.loads(self.report_file.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):  # never written, or cut short
            return None
        return report

    def salvage(self) -> list[str]:
        """What the last commands printed, for a scenario that died before it could tell."""
        paths = [path for path in self._folder.iterdir() if path.suffix in _STREAMS]
        printed = [path for path in paths if path.stat().st_size]
        printed.sort(key=lambda path: (len(path.stem), path.stem))
        return [
            f"{_STREAMS[each.suffix]} of command {each.stem.split('.')[-1]}:\n"
            + Spool(each).excerpt()
            for each in printed[-_MOST_SALVAGED:]
        ]

    def clear(self) -> None:
        for entry in list(os.scandir(self._folder)):
            if entry.is_dir(follow_symlinks=False):
                remove_tree(entry.path)
            elif entry.name != _OUTPUT:
                with suppress(OSError):  # on Windows, a process that we could not end may hold it
                    os.unlink(entry.path)
