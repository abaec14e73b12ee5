"""A host root while it is being built: entries by path, with their parents made as needed."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase

from e2e_harness.machine.entries import Entry, Kind

FOLDER_MODE = 0o755
_MOST_LINKS = 40  # as in the kernel


class LeavesRoot(ValueError):
    """A path climbs above the root, or goes round in links."""


class NotAFolder(ValueError):
    """A path goes through a file."""


class Tree:
    """The root's own path is the empty string, so that every other path is parent + "/" + name."""

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._children: dict[str, dict[str, None]] = {"": {}}  # ordered sets of paths
        self._hidden: list[str] = []

    def copy(self) -> "Tree":
        tree = Tree()
        tree._entries = dict(self._entries)
        tree._children = {path: dict(children) for path, children in self._children.items()}
        tree._hidden = list(self._hidden)
        return tree

    def get(self, path: str) -> Entry | None:
        """The entry at a path that goes through no link, if the machine has one."""
        entry = self._entries.get(path)
        return entry if entry and entry.kind is not Kind.ABSENT else None

    def children(self, path: str) -> list[str]:
        return [child for child in self._children.get(path, ()) if self.get(child)]

    def walk(self, path: str = "") -> Iterator[Entry]:
        """Everything below `path`, parents first."""
        pending = list(reversed(self._children.get(path, {})))
        while pending:
            child = pending.pop()
            yield self._entries[child]
            pending += reversed(self._children.get(child, {}))

    def put(self, entry: Entry) -> None:
        """Add or replace an entry. A folder that replaces a folder keeps what is in it."""
        path = entry.path
        parent = path[: path.rindex("/")]
        if parent not in self._children:
            if self.get(parent):
                raise NotAFolder(parent)
            self.put(Entry(parent, Kind.DIR, FOLDER_MODE, source=entry.source))
        if entry.kind is Kind.DIR:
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
        self._hidden.append(pattern)
        if not self.get(pattern):
            self.put(Entry(pattern, Kind.ABSENT, source=source))

    def remove(self, path: str, source: str) -> None:
        """Take a path away with all below it, whether it is the machine's or the host's."""
        above = list(_parents(path))
        if any(p in self._entries and p not in self._children for p in above):
            return
        owned = any((entry := self.get(p)) and entry.exclusive for p in above)
        if not owned or path in self._entries:
            self.put(Entry(path, Kind.ABSENT, source=source))
        if owned and self._entries.pop(path, None):
            del self._children[path[: path.rindex("/")]][path]

    def empty(self, path: str) -> None:
        for entry in list(self.walk(path)):
            del self._entries[entry.path]
            self._children.pop(entry.path, None)
        self._children[path] = {}

    def resolve(self, path: str, *, follow: bool = True) -> str:
        """Where a path leads, as the kernel would walk it. It need not exist."""
        pending = path.split("/")[::-1]
        here, links = "", 0
        while pending:
            name = pending.pop()
            if name == ".." and not here:
                raise LeavesRoot(path)
            if name in ("", ".", ".."):
                here = here[: here.rindex("/")] if name == ".." else here
                continue
            entry = self._entries.get(f"{here}/{name}")
            if entry and entry.kind is Kind.LINK and (follow or any(pending)):
                if (links := links + 1) > _MOST_LINKS:
                    raise LeavesRoot(path)
                pending += os.fsdecode(entry.content).split("/")[::-1]
            else:
                here = f"{here}/{name}"
        return here

    def _replaces_the_hosts(self, path: str) -> bool:
        if old := self._entries.get(path):
            return old.kind is not Kind.DIR or old.exclusive
        return not path.startswith("/sys/") and any(
            path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)
            for pattern in self._hidden
        )


def relative_target(link: str, target: str) -> str:
    """The way from a link to an absolute path. Like sysfs's, it ends in the target's name."""
    start, end = link.split("/")[1:-1], target.split("/")[1:]
    shared = 0
    while shared < min(len(start), len(end) - 1) and start[shared] == end[shared]:
        shared += 1
    return "/".join([".."] * (len(start) - shared) + end[shared:]) or "."


def _parents(path: str) -> Iterator[str]:
    while path := path[: path.rindex("/")]:
        yield path
