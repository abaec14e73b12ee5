"""A host root in memory: built entry by entry, and read as the machine's user would read it."""

import errno
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from e2e_harness.base.paths import parents
from e2e_harness.machine.observed import FileRead
from e2e_harness.machine.render.entries import (
    ABSENT,
    DIR,
    FOLDER_MODE,
    HANG,
    LINK,
    Entry,
    pack,
    unpack,
)

DESCRIBED = ("files", "faults")  # the sources of the entries that a description made or changed
_MOST_LINKS = 40  # as in the kernel


class LeavesRoot(ValueError):
    """A path climbs above the root, or goes round in links."""


class NotAFolder(ValueError):
    """A path goes through a file."""


class EntryTree:
    """Entries by path. The root's path is "", so that every other is parent + "/" + name."""

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._children: dict[str, dict[str, None]] = {"": {}}  # ordered sets of paths
        self._hidden: dict[str, Entry] = {}
        self._hidden_globs: list[str] = []

    def packed(self) -> bytes:
        return pack([*self.walk(""), *self._hidden.values()])

    @classmethod
    def unpacked(cls, packed: bytes) -> "EntryTree":
        tree = cls()
        entries, children = tree._entries, tree._children
        for entry in unpack(packed):
            path, kind = entry[:2]
            if kind is ABSENT:
                tree.hide(path, entry.source)
                continue
            entries[path] = entry
            children[path.rpartition("/")[0]][path] = None
            if kind is DIR:
                children[path] = {}
        return tree

    def copy(self) -> "EntryTree":
        tree = EntryTree()
        tree._entries = dict(self._entries)
        tree._children = {path: dict(children) for path, children in self._children.items()}
        tree._hidden = dict(self._hidden)
        tree._hidden_globs = list(self._hidden_globs)
        return tree

    def entries(self) -> list[Entry]:
        """The machine's entries, parents first, then an ABSENT one for each hidden host path."""
        lacking = (entry for path, entry in self._hidden.items() if self._could_show(path))
        return [*self.walk(""), *lacking]

    def get(self, path: str) -> Entry | None:
        """The entry at a path that goes through no link."""
        return self._entries.get(path)

    def hidden(self, path: str) -> Entry | None:
        """The entry that says that the machine lacks this path, if it does."""
        return self._hidden.get(path)

    def children(self, path: str) -> list[str]:
        return list(self._children.get(path, ()))

    def walk(self, path: str) -> Iterator[Entry]:
        """Everything below `path`, parents first."""
        pending = list(reversed(self._children.get(path, {})))
        while pending:
            child = pending.pop()
            yield self._entries[child]
            if children := self._children.get(child):
                pending += reversed(children)

    def put(self, entry: Entry) -> None:
        """Add or replace an entry. A folder that replaces a folder keeps what is in it."""
        path = entry.path
        parent = path[: path.rindex("/")]
        if parent not in self._children:
            if parent in self._entries:
                raise NotAFolder(parent)
            self.put(Entry(parent, DIR, FOLDER_MODE, source=entry.source))
        if entry.kind is DIR:
            self._children.setdefault(path, {})
            if self._replaces_the_hosts(path):
                entry = entry._replace(exclusive=True)
        elif path in self._children:
            self.empty(path)
            del self._children[path]
        self._children[parent][path] = None
        self._entries[path] = entry

    def hide(self, pattern: str, source: str) -> None:
        """Keep what the host has at a path from showing. Its last name may be a glob."""
        self._hidden[pattern] = Entry(pattern, ABSENT, source=source)
        if "*" in pattern:
            self._hidden_globs.append(pattern)

    def remove(self, path: str, source: str) -> None:
        """Take a path away with all below it, whether it is the machine's or the host's."""
        if self._entries.pop(path, None):
            self.empty(path)
            del self._children[path], self._children[path[: path.rindex("/")]][path]
        self.hide(path, source)

    def empty(self, path: str) -> None:
        for entry in list(self.walk(path)):
            del self._entries[entry.path]
            self._children.pop(entry.path, None)
        self._children[path] = {}

    def resolve(self, path: str, *, follow: bool = True) -> str:
        """Where a path leads, as the kernel would walk it. It need not exist."""
        here, _, name = path.rpartition("/")
        pending, links = [name], 0
        if here not in self._children:  # else it is a folder's own path, with no link in it
            here, pending = "", path.split("/")[::-1]
        while pending:
            name = pending.pop()
            if name == ".." and not here:
                raise LeavesRoot(path)
            if name in ("", ".", ".."):
                here = here[: here.rindex("/")] if name == ".." else here
                continue
            entry = self._entries.get(f"{here}/{name}")
            if entry and entry.kind is LINK and (follow or any(pending)):
                if (links := links + 1) > _MOST_LINKS:
                    raise LeavesRoot(path)
                pending += os.fsdecode(entry.content).split("/")[::-1]
            else:
                here = f"{here}/{name}"
        return here

    def _replaces_the_hosts(self, path: str) -> bool:
        """Whether a folder at `path` stands where the host's own must not show."""
        if old := self._entries.get(path):
            return old.kind is not DIR or old.exclusive
        if path.startswith("/sys/"):  # most paths, and nothing of the host's shows there anyway
            return False
        alike = (glob for glob in self._hidden_globs if glob.count("/") == path.count("/"))
        return path in self._hidden or any(fnmatchcase(path, glob) for glob in alike)

    def _could_show(self, path: str) -> bool:
        """Whether the host's file at `path` would be seen if no entry hid it."""
        above = (self._entries.get(parent) for parent in parents(path))
        covered = any(entry and (entry.exclusive or entry.kind is not DIR) for entry in above)
        return not covered and path not in self._entries


def relative_target(link: str, target: str) -> str:
    """The relative path from a link to `target`. As in sysfs, it ends in the target's name."""
    start, end = link.split("/")[1:-1], target.split("/")[1:]
    shared = 0
    while shared < min(len(start), len(end) - 1) and start[shared] == end[shared]:
        shared += 1
    return "/".join([".."] * (len(start) - shared) + end[shared:]) or "."


class TreeReader:
    """Reads through links, and is stopped by modes."""

    def __init__(self, tree: EntryTree) -> None:
        self._tree = tree
        self._found: dict[str, Entry | int] = {"": Entry("", DIR, FOLDER_MODE)}
        self.hung = False  # whether any read so far would never have returned

    def find(self, path: str) -> Entry | int:
        """The entry that a path leads to, or the errno of stat(2)."""
        if path not in self._found:
            self._found[path] = self._look_up(path)
        return self._found[path]

    def read(self, path: str) -> FileRead:
        entry = self.find(path)
        if isinstance(entry, int):
            return FileRead(error=entry)
        if not entry.mode & 0o400:
            return FileRead(error=errno.EACCES)
        error = errno.EISDIR if entry.kind is DIR else entry.read_fault
        self.hung |= error == HANG
        return FileRead("" if error else entry.content.decode("utf-8", "surrogateescape"), error)

    def number(self, path: str, base: int = 10) -> int | None:
        """The number with which a file starts, or None if it has none or cannot be read."""
        digits = r"(0x)?[0-9a-fA-F]{1,20}" if base == 16 else r"-?[0-9]{1,20}"
        found = re.match(digits, self.read(path).text.lstrip())
        return int(found[0], base) if found else None

    def names(self, folder: str) -> list[str]:
        """What is in a folder, or nothing if it cannot be listed."""
        entry = self.find(folder)
        if isinstance(entry, int) or not entry.mode:
            return []
        return [path.rpartition("/")[2] for path in self._tree.children(entry.path)]

    def is_broken(self, path: str) -> bool:
        """Whether the description has taken away or spoilt a path, which may be the host's."""
        place = self._tree.resolve(path)
        while place:
            entry = self._tree.get(place) or self._tree.hidden(place)
            spoilt = entry and (entry.source == "faults" or entry.kind is ABSENT)
            if entry and entry.source in DESCRIBED and (spoilt or not entry.mode):
                return True
            place = place.rpartition("/")[0]
        return False

    def is_changed(self, path: str) -> bool:
        """Whether the description has broken a path, or put something of its own there."""
        entry = self.find(path)
        return self.is_broken(path) or (isinstance(entry, Entry) and entry.source in DESCRIBED)

    def _look_up(self, path: str) -> Entry | int:
        parent, _, name = path.rpartition("/")
        folder = self.find(parent)
        if isinstance(folder, int):
            return folder
        if folder.kind is not DIR or not folder.mode:
            return errno.EACCES if folder.kind is DIR else errno.ENOTDIR
        entry = self._tree.get(f"{folder.path}/{name}")
        if entry is None or entry.kind is not LINK:
            return entry or errno.ENOENT
        try:
            return self.find(self._tree.resolve(entry.path))
        except LeavesRoot:
            return errno.ELOOP
