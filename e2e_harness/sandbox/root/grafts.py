"""Choose the entries to lay one by one: the *grafts* at boot, and the difference after a change."""

import os
import stat
from collections.abc import Iterable, Sequence
from functools import lru_cache

from e2e_harness.base.paths import parents
from e2e_harness.machine.render.entries import ABSENT, Entry, Kind
from e2e_harness.sandbox.root.layout import SHARED_MEMORY, needs_a_mount


def grafts_of(entries: Sequence[Entry]) -> list[Entry]:
    """Pick the grafts: entries that are laid one by one, since no mounted folder brings them.

    They are copied at each boot, so a file that can be read in the tree leaves its content there.
    """
    covered: set[str] = set()
    grafts = []
    for entry in entries:
        inside = _is_below(entry.path, covered) and not entry.path.startswith(f"{SHARED_MEMORY}/")
        if entry.kind is Kind.DIR and (inside or entry.exclusive):
            covered.add(entry.path)
        if not inside or needs_a_mount(entry):
            grafts.append(entry._replace(content=b"") if _is_readable_file(entry) else entry)
    return grafts


def with_content(entry: Entry, tree: str | None) -> Entry:
    """Give a graft its content again, from the file in `tree`."""
    if not (tree and _is_readable_file(entry)):
        return entry
    with open(tree + entry.path, "rb") as file:
        return entry._replace(content=file.read())


def _is_readable_file(entry: Entry) -> bool:
    return entry.kind is Kind.FILE and bool(entry.mode & stat.S_IRUSR)


def on_this_host(grafts: Sequence[Entry], home: str) -> list[Entry]:
    """The grafts, with each absent path or glob replaced by what it hides here, if anything.

    `home` counts as present on any host, since the sandbox makes it.
    """
    present = [entry for entry in grafts if entry.kind is not ABSENT]
    absent = [entry.path for entry in grafts if entry.kind is ABSENT]
    patterns: dict[str, list[str]] = {}
    for path in absent:
        folder, _, name = path.rpartition("/")
        patterns.setdefault(folder, []).append(name)
    hidden = [
        f"{folder}/{name}"
        for folder, globs in patterns.items()
        for name in _matching(folder or "/", globs)
    ]
    hidden += [path for path in (home, *parents(home)) if path in absent]
    named = {entry.path for entry in present}
    return [Entry(path, ABSENT) for path in hidden if path not in named] + present


def difference(old: Sequence[Entry], new: Sequence[Entry]) -> list[Entry]:
    """What to lay over `old` to get `new`, parents first.

    A folder is marked exclusive only if it has just become so, and must be emptied and refilled.
    """
    before = {entry.path: entry._replace(source="") for entry in old}
    after = {entry.path: entry for entry in new}
    needed = {parent for path in after for parent in parents(path)}
    gone = before.keys() - after.keys() - needed
    renewed = {e.path for e in new if e.exclusive} - {e.path for e in old if e.exclusive}
    removed = [Entry(path, ABSENT) for path in sorted(gone) if not _is_below(path, gone)]
    return removed + [
        entry._replace(exclusive=path in renewed)
        for path, entry in after.items()
        if before.get(path) != entry._replace(source="") or (renewed and _is_below(path, renewed))
    ]


def _matching(folder: str, globs: Sequence[str]) -> list[str]:
    try:
        return _listed(folder, tuple(globs), os.stat(folder).st_mtime_ns)
    except OSError:
        return []


@lru_cache
def _listed(folder: str, globs: tuple[str, ...], _changed_at: int) -> list[str]:
    if not any("*" in glob for glob in globs):  # so /usr/bin need not be listed
        return [name for name in globs if os.path.lexists(f"{folder}/{name}")]
    return fitting(os.listdir(folder), globs)


def fitting(names: Iterable[str], globs: Sequence[str]) -> list[str]:
    """Those of the names that fit any of the globs, in order."""
    starts = tuple(glob.partition("*")[0] for glob in globs)  # far cheaper to try than a glob
    names = [name for name in names if name.startswith(starts)]
    longest = {glob: max(glob.split("*"), key=len) for glob in globs}  # and so is this part of one
    found = (n for glob, part in longest.items() for n in names if part in n and fits(n, glob))
    return sorted(set(found))


def fits(name: str, glob: str) -> bool:
    """Our globs use `*` alone, which is quicker to try than fnmatch's patterns are to compile."""
    if "*" not in glob:
        return name == glob
    start, *middle, end = glob.split("*")
    return name.startswith(start) and name.endswith(end) and all(part in name for part in middle)


def _is_below(path: str, folders: set[str]) -> bool:
    return any(parent in folders for parent in parents(path))
