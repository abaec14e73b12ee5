"""The folder on disk that holds one scenario's home, working directory, logs and output."""

import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from e2e_harness.base.errors import HarnessError
from e2e_harness.base.folders import can_hold_programs, remove_tree
from e2e_harness.host.command import Command
from e2e_harness.inputs.settings import Settings
from e2e_harness.processes.runs import current_run
from e2e_harness.sandbox.launch import write_launcher

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class ScenarioFolder:
    def __init__(self, settings: Settings, artifacts: Path | None) -> None:
        self._settings = settings
        self._numbers = itertools.count(1)
        self.path = current_run().folder / os.urandom(4).hex()
        self.artifacts = Path(os.path.realpath(artifacts or self.path / "artifacts"))
        try:
            for name in ("", "home", "work", "tmp", "state"):
                os.mkdir(os.path.join(self.path, name))
            for folder in (self.artifacts, *settings.writable):
                if not folder.exists():
                    folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            self.remove()
            raise HarnessError(f"cannot make {error.filename}: {error.strerror}") from None

    def programs(self) -> Path:
        """A folder with a launcher for each of the suite's programs."""
        folder = self.path / "programs"
        folder.mkdir(exist_ok=True)
        if self._settings.programs:
            self.check_can_hold_programs()
        for name, program in self._settings.programs.items():
            write_launcher(folder / name, program.argv)
        return folder

    def check_can_hold_programs(self) -> None:
        """Refuse a `noexec` folder: a search of PATH would skip it, and find another program."""
        if not can_hold_programs(self.path):
            raise HarnessError(
                f"a scenario's folder holds programs, but {self.path.parent} is mounted noexec.\n"
                "Set E2E_RUNS_DIR to a folder whose programs may run."
            )

    def may_write(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        ours = (self.path, self.artifacts, *(each.resolve() for each in self._settings.writable))
        inside = any(real.is_relative_to(folder) for folder in ours)
        return inside and not path.is_relative_to(self.path / "root")

    @contextmanager
    def streams(self, stdin: str | bytes | None) -> Iterator[tuple[list[int], Path, Path]]:
        """Open files for one command's stdin, stdout and stderr, and the paths of the last two."""
        stem = f"{self.path}.{next(self._numbers)}"
        out, err = Path(f"{stem}.out"), Path(f"{stem}.err")
        source: str | Path = os.devnull
        if stdin is not None:
            source = self.path / f"{out.stem}.in"
            source.write_bytes(stdin.encode() if isinstance(stdin, str) else stdin)
        with ExitStack() as opened:
            files = []
            for path, flags in ((source, os.O_RDONLY), (out, _NEW_FILE), (err, _NEW_FILE)):
                files.append(os.open(path, flags, 0o600))
                opened.callback(os.close, files[-1])
            yield files, out, err

    def keep_output_while(self, commands: Iterable[Command]) -> None:
        """Delete each command's output files only when nothing refers to them any more."""
        import weakref

        for command in commands:
            for spool in (command.out, command.err):
                weakref.finalize(spool, _discard, spool.path, os.getpid())

    def remove(self) -> None:
        remove_tree(self.path)


def _discard(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OSError):
            path.unlink()
