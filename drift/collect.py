"""Read the files of a tree that allowed.yaml and the vendors' tables let a capture keep."""

import errno
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from e2e_harness.base.paths import parents
from e2e_harness.drift.places import Places
from e2e_harness.drift.rules import is_binary_file, is_emptied, is_skipped, listed, mapped
from e2e_harness.machine.description.capture import may_hold, may_link, may_remove
from e2e_harness.machine.faults import PathFault
from e2e_harness.machine.model import Machine
from e2e_harness.machine.pci_config import bare_device
from e2e_harness.machine.render.entries import Kind
from e2e_harness.machine.render.entry_tree import relative_target
from e2e_harness.machine.render.host_root import render
from e2e_harness.probe.host import CPUS
from e2e_harness.probe.live import RenderedTree
from e2e_harness.probe.numa import NODES
from e2e_harness.probe.pci import PCI
from e2e_harness.probe.tree import FileTree, reason

_CONFIG_BYTES = 64  # all that a plain user gets; root's 4,096 hold the board's serial
# sysfs says that each file is a page long, so archivers pad it with NULs, which lspci refuses.
_PAGE_PADDING = re.compile(rb"(?<=\n)\0+\Z")


@dataclass
class Collected:
    """What was read. None in `files` marks a path that the twin has and the machine lacks."""

    files: dict[str, bytes | dict[str, object] | None] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # make a failed read fail again
    unread: dict[str, str] = field(default_factory=dict)
    inferred: list[str] = field(default_factory=list)


def collect(machine: Machine, live: FileTree) -> Collected:
    """Read `live`. A whole tree replaces the twin's /sys, and a partial one is laid over it."""
    return _Collector(machine, live).run()


class _Collector:
    def __init__(self, machine: Machine, live: FileTree) -> None:
        self._live = live
        self._twin = RenderedTree(render(machine))
        self._places = Places(machine, self._twin, live)
        self._whole = live.whole and not any(path.startswith("/") for path in live.inferred)
        self._found = Collected()

    def run(self) -> Collected:
        if self._whole:
            self._found.files["/sys"] = None
        for path in self._paths():
            if self._live.kind(path) and not self._live.is_inferred(path) and not is_skipped(path):
                self._keep(path)
        if self._whole:
            self._found.files |= dict.fromkeys(self._lacking(""))
        else:
            self._complete()
            self._drop_other_cpus()
        return self._found

    def _paths(self) -> Iterator[str]:
        for folders, names in mapped("files"):
            for folder, name in product(folders.split(), names.text().split()):
                yield from self._live.glob(f"{folder}/{name}")
        if self._whole:
            simulated = (path for path in self._twin.entries if path.startswith("/sys/"))
            yield from map(self._places.way_to, simulated)
        else:
            for folder, way in self._places.ways.items():
                yield from (way + path.removeprefix(folder) for path in self._below(folder))

    def _below(self, folder: str) -> Iterator[str]:
        for name in self._twin.names(folder):
            yield (path := f"{folder}/{name}")
            if self._twin.entries[path].kind is Kind.DIR:
                yield from self._below(path)

    def _keep(self, path: str) -> None:
        if self._whole and path.startswith("/sys/"):
            self._keep_with_links(path)
        elif self._live.kind(self._live.resolve(path) or path) == "file":
            self._keep_file(path)

    def _keep_with_links(self, path: str) -> None:
        """Keep a path where it really lies, with each link on the way to it."""
        place = self._live.locate(path)
        folder = posixpath.dirname(path)
        if place is None or not may_hold(place):
            return
        if self._live.locate(folder) not in self._found.files:
            self._keep_with_links(folder)
        kind = self._live.kind(place)
        if place in self._found.files:
            return
        if kind == "link":
            self._keep_link(place)
        elif kind == "file":
            self._keep_file(place)
        elif kind == "dir":
            self._found.files[place] = {"dir": True}

    def _keep_link(self, place: str) -> None:
        target = self._live.resolve(place)
        if target is None or not may_hold(target) or not target.startswith("/sys/"):
            self._found.unread[place] = "the link leads nowhere, or out of /sys"
            return
        text = self._live.target(place) or ""
        direct = posixpath.normpath(f"{posixpath.dirname(place)}/{text}") == target
        as_found = direct and may_link(place, text)
        self._found.files[place] = {"link": text if as_found else relative_target(place, target)}
        if self._live.kind(target) == "dir":  # a file is kept only under an allowed name
            self._keep_with_links(target)

    def _keep_file(self, path: str) -> None:
        if path in self._found.files or not may_hold(path):
            return
        if is_emptied(path):
            self._found.files[path] = b""
            return
        name = posixpath.basename(self._live.resolve(path) or "")
        if name != posixpath.basename(path):
            self._found.unread[path] = f"it is a link to {name}, which is not on the allow-list"
            return
        try:
            self._found.files[path] = _allowed_part(path, self._live.read(path))
        except OSError as error:
            self._found.unread[path] = reason(error)
            self._found.files[path] = b""
            self._found.faults[path] = _fault(error)

    def _lacking(self, folder: str) -> Iterator[str]:
        """What the twin has outside /sys, and the machine has not."""
        for name in self._twin.names(folder):
            path = f"{folder}/{name}"
            if may_remove(path) and not self._live.kind(path):
                yield path
            elif path != "/sys" and self._twin.entries[path].kind is Kind.DIR:
                yield from self._lacking(path)

    def _complete(self) -> None:
        """List what only the twin has as inferred, and drop its surplus caches and links."""
        landed = {self._landing(path) for path in self._found.files}
        recorded = landed.union(*map(parents, landed))
        for path in self._twin.entries:
            folder, _, name = path.rpartition("/")
            if path != "/" and path not in recorded and (folder in recorded or not folder):
                surplus = name.isdecimal() and folder.endswith(("/caches", "_links"))
                if surplus:
                    self._found.files[self._places.way_to(path)] = None
                else:
                    self._found.inferred.append(path)
        for folder in self._live.glob(f"{PCI}/*"):
            if not self._twin.exists(folder):
                self._complete_device(folder)
        self._found.inferred.sort()

    def _drop_other_cpus(self) -> None:
        """Where the recording numbers its CPUs differently, the twin's must not mix with them."""
        recorded, ours = (set(tree.glob(f"{CPUS}/cpu[0-9]*")) for tree in (self._live, self._twin))
        if recorded and recorded != ours:
            links = self._twin.glob(f"{NODES}/node[0-9]*/cpu[0-9]*")
            self._found.files |= dict.fromkeys([CPUS, "/sys/bus/cpu", *links])

    def _complete_device(self, folder: str) -> None:
        """Add the files that lspci reads of every device, to a device that the twin lacks."""
        if f"{folder}/vendor" in self._found.files:
            files = bare_device(lambda id_: self._live.number(f"{folder}/{id_}"))
            for name, content in files.items():
                if (path := f"{folder}/{name}") not in self._found.files:
                    self._found.files[path] = content
                    self._found.inferred.append(path)

    def _landing(self, path: str) -> str:
        """Where a recorded file comes to lie, once the twin's links are followed."""
        folder, _, name = path.rpartition("/")
        return f"{self._twin.resolve(folder) or self._landing(folder)}/{name}"


def _allowed_part(path: str, content: bytes) -> bytes:
    """The part of a file that a capture may keep."""
    if path.endswith("/config"):
        return content[:_CONFIG_BYTES]
    if path == "/proc/cmdline":
        allowed = re.compile(f"({'|'.join(listed('boot_words'))})(=.*)?")
        words = filter(allowed.fullmatch, content.decode(errors="replace").split())
        return f"{' '.join(words)}\n".encode()
    return content if is_binary_file(path) else _PAGE_PADDING.sub(b"", content)


def _fault(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return PathFault.HANGS.value
    name = errno.errorcode.get(error.errno or 0, "")
    by_name = {"EACCES": PathFault.DENIED} | {fault.value: fault for fault in PathFault}
    return by_name.get(name, PathFault.EIO).value
