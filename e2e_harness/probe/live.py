"""Open the files and tools of this machine, of a folder that holds a tree, or of a capture."""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.machine.description.capture import INFERRED_TOOLS, is_capture
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.model import LibrarySetting, Tool
from e2e_harness.machine.render.entries import HANG, Entry, Kind
from e2e_harness.machine.render.host_root import render
from e2e_harness.probe.deadline import ToolOutput, Tools
from e2e_harness.probe.disk import DiskTree
from e2e_harness.probe.pci import DRM, PCI
from e2e_harness.probe.runner import live_root
from e2e_harness.probe.tree import FileTree
from e2e_harness.probe.vendor import probes

_SIGNS = (
    *("/proc/version", "/proc/cpuinfo", "/etc/os-release"),
    *(f"{PCI}/*/vendor", f"{DRM}/*/device/vendor", f"{DRM}/*/device/uevent"),
)


class Live(NamedTuple):
    tree: FileTree
    tools: Tools
    name: str
    environ: Mapping[str, str] | None = None  # in which to load its libraries; None if we cannot
    libraries: Mapping[str, LibrarySetting] = {}  # a capture's, with their recorded answers


class RecordedTools(Tools):
    """The answers that a capture holds. Nothing is run."""

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        super().__init__({})
        self._tools = tools

    def find(self, tool: str) -> str | None:
        return tool if self._tools.get(tool, Tool()).answers else None

    def run(self, tool: str, args: Sequence[str]) -> ToolOutput:
        for answer in self._tools.get(tool, Tool()).answers:
            if answer.args == tuple(args):
                return ToolOutput(answer.stdout, answer.stderr, answer.exit)
        raise FileNotFoundError("no answer was recorded")


def require_evidence(live: Live, verb: str) -> None:
    """Refuse a tree that holds none of a machine's files."""
    signs = [*_SIGNS, *(sign for probe in probes().values() for sign in probe.signs)]
    if not any(live.tree.text(path) for sign in signs for path in live.tree.glob(sign)):
        remedy = (
            "Give a Linux host's root (with sys/ and proc/), a /sys/class/drm (with card0/), "
            "or a KFD topology (with nodes/)."
        )
        raise BadInput(f"there is nothing to {verb} here", remedy, Location(live.name))


@contextmanager
def open_live(root: Path | None = None) -> Iterator[Live]:
    """Open this machine, or the folder or capture at `root`. A folder comes with no tools."""
    if root is not None and is_capture(root):
        machine = load_machine(root)
        rendered, recorded = RenderedTree(render(machine)), RecordedTools(machine.tools)
        yield Live(rendered, recorded, str(root), libraries=machine.libraries)
        return
    if root is not None and not os.path.isdir(root):
        remedy = (
            "Give a folder that holds a machine's tree (unpack an archive first), or a capture."
        )
        raise BadInput("this is neither a folder nor a capture", remedy, Location(str(root)))
    here = root is None or root.resolve() == live_root().resolve()
    with DiskTree(root or live_root()) as tree:
        name = "this machine" if here else str(root)
        if here and INFERRED_TOOLS not in tree.inferred:
            yield Live(tree, Tools(os.environ), name, os.environ)
        else:
            yield Live(tree, RecordedTools({}), name)


class RenderedTree(FileTree):
    """A simulated machine's entries, read in memory. Reads fail as in the simulation."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        super().__init__()
        self.entries = {"/": Entry("/", Kind.DIR, 0o555)}
        self._children: dict[str, list[str]] = {"/": []}
        for entry in entries:
            if entry.kind is not Kind.ABSENT:
                self._add(entry)

    def may_open(self, path: str) -> bool:
        resolved = self.resolve(path)
        return resolved is not None and self.entries[resolved].mode & 0o600 == 0o600

    def _add(self, entry: Entry) -> None:
        folder, _, name = entry.path.rpartition("/")
        if entry.path not in self.entries:
            if folder and folder not in self.entries:
                self._add(Entry(folder, Kind.DIR, 0o555, source=entry.source))
            self._children.setdefault(folder or "/", []).append(name)
        self.entries[entry.path] = entry

    def _kind(self, path: str) -> str | None:
        entry = self.entries.get(path)
        return entry.kind if entry else None

    def _names(self, path: str) -> list[str]:
        return self._children.get(path, [])

    def _target(self, path: str) -> str:
        return os.fsdecode(self.entries[path].content)

    def _read(self, path: str) -> bytes:
        entry = self.entries[path]
        if entry.read_fault == HANG:
            raise TimeoutError("the read hangs")
        fault = entry.read_fault if entry.mode & 0o400 else errno.EACCES
        if fault:
            raise OSError(fault, os.strerror(fault), path)
        return entry.content
