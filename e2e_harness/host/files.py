"""The files of a running machine, at the paths by which its programs know them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from e2e_harness.base.errors import BadInput, HarnessError, quoted
from e2e_harness.base.paths import for_the_os
from e2e_harness.host.folder import ScenarioFolder
from e2e_harness.inputs.located import Node
from e2e_harness.inputs.settings import Settings


class HostFiles:
    """The part of `Host` that finds and writes files."""

    settings: Settings
    home: str
    cwd: str
    is_used = False  # whether a path has been looked up, as one is for every command
    _folder: ScenarioFolder

    def absolute(self, path: str | os.PathLike[str]) -> str:
        """The path as a program would spell it in full. `~` is its home, and `%` the fixtures."""
        self.is_used = True
        text = for_the_os(os.fspath(path))
        first, _, rest = text.partition("/")
        if first == "%":
            if not self.settings.fixtures:
                remedy = "Name their folder in e2e-harness.yaml, as `fixtures: tests/fixtures`."
                raise BadInput(f"{quoted(text)} names a fixture, but the suite has none", remedy)
            text = os.path.join(self.settings.fixtures, rest)
        elif first == "~":
            text = os.path.join(self.home, rest)
        return os.path.normpath(os.path.join(self.cwd, text))

    def path(self, path: str | os.PathLike[str]) -> Path:
        """Where the harness finds what the program sees at `path`. Change it with `write`."""
        return Path(self.absolute(path))

    def write(
        self, path: str | os.PathLike[str], data: str | bytes, mode: int | None = None
    ) -> None:
        """Make a file, and the folders above it. The machine's own files can be written too."""
        content = data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data
        target = self.path(path)
        if not self.may_write(target):
            self.change({"files": {self.absolute(path): _described_file(content, mode)}})
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        if mode is not None:
            target.chmod(mode)

    def make_folder(self, path: str | os.PathLike[str]) -> None:
        if self.may_write(target := self.path(path)):
            target.mkdir(parents=True, exist_ok=True)
        elif not target.is_dir():
            self.change({"files": {self.absolute(path): {"dir": True}}})

    def is_still_empty(self, folder: str) -> bool:
        """A quick test for one of the scenario's own folders in which nothing has been put."""
        return False

    def may_write(self, found: Path) -> bool:
        """Whether a result of `self.path` lies in the scenario's own folders."""
        return self._folder.may_write(found)

    def change(self, description: Node | Mapping[str, Any]) -> None:
        """Lay more of a description, such as `tools`, `files` or `faults`, over the machine."""
        raise HarnessError(
            "the real machine's tools and files cannot be changed.\n"
            "Use a simulated one, or write below ~, the current directory or a `writable` path."
        )


def _described_file(content: bytes, mode: int | None) -> dict[str, str]:
    """A file, as a description's `files` spells it."""
    from base64 import b64encode

    file = {} if mode is None else {"mode": f"{mode:04o}"}
    try:
        return {"text": content.decode(), **file}
    except UnicodeDecodeError:
        return {"base64": b64encode(content).decode(), **file}
