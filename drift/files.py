"""Walk every path that the templates made, and look for it on the live side."""

import posixpath
import re

from e2e_harness.drift.contents import ContentComparison
from e2e_harness.drift.fields import notation_of_file, parse
from e2e_harness.drift.findings import Difference, DriftReport, Level
from e2e_harness.drift.places import Places
from e2e_harness.drift.rules import is_skipped, rule_for, subject_of
from e2e_harness.machine.description.capture import INFERRED_FILE
from e2e_harness.machine.model import Machine
from e2e_harness.machine.processors import NAMED_ARCHES
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.render.host_root import render
from e2e_harness.probe.live import RenderedTree
from e2e_harness.probe.pci import DRM
from e2e_harness.probe.tree import FileTree, parse_number, reason

_ID_BYTES = 4  # of a binary file; in PCI's config space, the vendor and the device
_PCI_ROOT = re.compile(r"/sys/devices/pci[^/]+")
_COUNTED = re.compile(r"(/sys/.+/nodes/\d+)/(caches|io_links|p2p_links)/(\d+)")
_OF_A_GPU = re.compile(r"/sys/class/\w+/.+|/sys/bus/pci/devices/.+|/proc/driver/.+|/dev/dri")
_KIND_NAMES = {"dir": "a folder", "file": "a file", "link": "a link", "device": "a device node"}


def compare_files(report: DriftReport, machine: Machine, live: FileTree) -> None:
    _Walk(report, machine, live).run()


class _Walk:
    """Compares two trees. `entry` is always the twin's, and `path` its place on the live side."""

    def __init__(self, report: DriftReport, machine: Machine, live: FileTree) -> None:
        self._report = report
        self._twin = RenderedTree(render(machine))
        self._live = live
        self._places = Places(machine, self._twin, live)
        self._has_driver = any(driver.loaded for driver in machine.drivers.values())
        self._arch = machine.arch
        cpu_nodes = "|".join(map(str, range(machine.cpu.numa_nodes)))
        self._cpu_node = re.compile(f"/nodes/({cpu_nodes})/")

    def run(self) -> None:
        for folder, path in [*self._places.ways.items(), ("", "")]:
            self._folder(folder, path)

    def _find(
        self, level: Level, entry: Entry, path: str, problem: str, *sides: str | None
    ) -> None:
        ContentComparison(self._report, path, "", entry.source).find(level, problem, "", sides)

    def _folder(self, folder: str, path: str) -> None:
        names = self._twin.names(folder)
        for name in names:
            entry = self._twin.entries[f"{folder}/{name}"]
            if not self._is_left_out(entry):
                self._compare(entry, f"{path}/{name}")
        if _OF_A_GPU.fullmatch(path):
            for name in sorted(set(self._live.names(path)).difference(names)):
                note = Difference(Level.NOTE, f"{path}/{name}", "only the live side has it")
                self._report.findings.append(note)

    def _is_left_out(self, entry: Entry) -> bool:
        """Whether the entry is compared under another path, or is invented or inferred."""
        target = self._twin.resolve(entry.path) if entry.kind is Kind.LINK else None
        return (
            entry.path in self._places.ways
            or bool(_PCI_ROOT.fullmatch(entry.path))
            or bool({entry.path, target} & self._places.invented)
            or entry.path == INFERRED_FILE
            or is_skipped(entry.path)
            or self._twin.is_inferred(entry.path)
        )

    def _compare(self, entry: Entry, path: str) -> None:
        kind = self._live.kind(path)
        if kind is None or self._live.is_inferred(path):
            self._missing(entry, path)
            return
        self._report.compared += self._live.covers(path)
        if not path.startswith("/sys/"):  # out here, distributions link as they please
            kind = self._live.kind(self._live.resolve(path) or path)
            if entry.kind is Kind.LINK and kind != "link":
                entry = self._twin.entries.get(self._twin.resolve(entry.path) or "", entry)
                if entry.kind is Kind.DIR and kind == "dir":
                    return
        if entry.kind is Kind.LINK and kind == "link":
            self._link(entry, path)
        elif entry.kind is Kind.LINK and kind == "dir" and not self._live.whole:
            self._report.compared -= 1
            self._find(Level.UNCHECKED, entry, path, "not in the recording")
        elif entry.kind != kind and not self._stands_for_device(entry, path):
            kinds = _KIND_NAMES.get(entry.kind), _KIND_NAMES.get(kind or "")
            self._find(_level_at(path), entry, path, "the kind differs", *kinds)
        elif entry.kind is Kind.DIR:
            self._enter(entry, path)
        elif entry.kind is Kind.FILE and entry.content and not entry.mode & 0o111:
            self._file(entry, path)

    def _stands_for_device(self, entry: Entry, path: str) -> bool:
        """Only root can make a device node, so a tree on disk has an empty file there."""
        is_file = self._live.kind(self._live.resolve(path) or path) == "file"
        return entry.kind is Kind.DEVICE and is_file and not self._live.text(path)

    def _enter(self, entry: Entry, path: str) -> None:
        if self._live.may_list(path):
            self._folder(entry.path, path)
        else:
            self._find(Level.UNCHECKED, entry, path, "the folder cannot be read")

    def _missing(self, entry: Entry, path: str) -> None:
        # Archives and git repositories, where recordings come from, drop these.
        is_empty = entry.kind is Kind.DIR and not self._twin.names(entry.path)
        dropped = is_empty or entry.kind is Kind.LINK or entry.path in self._places.linked
        if self._live.is_inferred(path):
            self._find(Level.UNCHECKED, entry, path, "the capture only inferred it")
        elif not self._live.covers(path) or (dropped and not self._live.whole):
            self._find(Level.UNCHECKED, entry, path, "not in the recording")
        elif self._may_be_missing(entry, path):
            self._find(Level.NOTE, entry, path, "only the simulation has it, which is no drift")
        else:
            self._report.compared += 1
            text = entry.content.decode(errors="replace").strip()
            is_text = entry.kind is Kind.FILE and text and not _is_binary(entry.content)
            simulated = text if is_text else _KIND_NAMES[entry.kind]
            self._find(Level.DRIFT, entry, path, "the live side lacks it", simulated, None)

    def _may_be_missing(self, entry: Entry, path: str) -> bool:
        rule = rule_for(subject_of(path))
        if counted := _COUNTED.fullmatch(path):  # the node's own count says how many there are
            count = self._live.pairs(f"{counted[1]}/properties").get(f"{counted[2]}_count", "")
            return int(counted[3]) >= (parse_number(count) or 0) and count.isdecimal()
        if entry.kind is Kind.LINK and path.startswith("/sys/devices/system/"):
            # Firmware deals CPUs out to NUMA nodes in its own order.
            folder = posixpath.dirname(path)
            return _count_links(self._live, folder) >= _count_links(self._twin, folder)
        if path == DRM:  # the kernel makes it for the first driver that needs it
            return self._twin.names(DRM) == ["version"]
        return rule.optional or (rule.optional_without_driver and not self._has_driver)

    def _link(self, entry: Entry, path: str) -> None:
        """Compare two links. They must lead to the same thing, and the live one be relative."""
        ours, theirs = entry.content.decode(errors="replace"), self._live.target(path) or ""
        target, found = self._twin.resolve(entry.path), self._live.resolve(path)
        if found is None and not self._live.whole:
            self._find(Level.UNCHECKED, entry, path, "its target is not in the recording")
        elif target and not (found and self._leads_alike(target, found, ours, theirs)):
            self._find(_level_at(path), entry, path, "the link leads elsewhere", ours, theirs)
        elif theirs.startswith("/"):
            self._find(Level.DRIFT, entry, path, "the link is absolute", ours, theirs)

    def _leads_alike(self, target: str, found: str, ours: str, theirs: str) -> bool:
        """Whether two links agree. If a recording made a link a copy, compare only names."""
        way = self._places.way_to(target)
        if not self._live.whole and (self._twin.kind(way), self._live.kind(way)) == ("link", "dir"):
            return posixpath.basename(found) == posixpath.basename(target)
        same_name = posixpath.basename(ours) == posixpath.basename(theirs.rstrip("/"))
        return same_name and found == (self._live.resolve(way) or found)

    def _file(self, entry: Entry, path: str) -> None:
        try:
            content = self._live.read(path)
        except OSError as error:
            self._report.compared -= 1
            self._find(Level.UNCHECKED, entry, path, f"it cannot be read: {reason(error)}")
            return
        if content == entry.content:
            self._report.compared += content.count(b"\n")
        elif _is_binary(entry.content):
            ours, theirs = (data[:_ID_BYTES].hex(" ") for data in (entry.content, content))
            if ours != theirs and not rule_for(subject_of(path)).free:
                self._find(Level.DRIFT, entry, path, "its first bytes differ", ours, theirs)
        else:
            self._text(entry, path, content.decode(errors="replace"))

    def _text(self, entry: Entry, path: str, live: str) -> None:
        if path == "/proc/cpuinfo" and self._arch in NAMED_ARCHES:
            self._find(Level.UNCHECKED, entry, path, f"{self._arch} is simulated only by name")
            return
        subject = subject_of(self._cpu_node.sub("/nodes/cpu/", path))
        simulated = entry.content.decode(errors="replace")
        notation = notation_of_file(simulated, free=rule_for(subject).free)
        contents = ContentComparison(self._report, path, subject, entry.source)
        contents.compare(parse(simulated, notation), parse(live, notation))


def _level_at(path: str) -> Level:
    return Level.NOTE if rule_for(subject_of(path)).optional else Level.DRIFT


def _is_binary(content: bytes) -> bool:
    return bool(re.search(rb"[\0-\x08]", content.rstrip(b"\0\n")))


def _count_links(tree: FileTree, folder: str) -> int:
    return sum(bool(re.fullmatch(r"(cpu|node)\d+", name)) for name in tree.names(folder))
