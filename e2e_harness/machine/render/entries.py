"""What rendering returns: one entry per path. Disk, pyfakefs and drift all consume these."""

import _pickle as pickle
import marshal
import os
import stat
from _blake2 import blake2b
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from itertools import repeat
from typing import NamedTuple

FOLDER_MODE = 0o755
HANG = -1  # as a read fault: the read never returns


class Kind(StrEnum):
    FILE = "file"
    DIR = "dir"
    LINK = "link"
    DEVICE = "device"  # a character device; an empty file on disk
    ABSENT = "absent"  # the machine lacks this path, whatever the host has there


# For loops over every entry: Python 3.11 is slow to look up a member in its enum.
FILE, DIR, LINK, DEVICE, ABSENT = Kind.FILE, Kind.DIR, Kind.LINK, Kind.DEVICE, Kind.ABSENT


class Entry(NamedTuple):
    """One path of a host root.

    `mode` is the access that the machine's user gets, in the owner's bits: the program under
    test owns every simulated file, so a device that its user may not open has mode 0.
    """

    path: str  # absolute, and through no link
    kind: Kind
    mode: int = 0o444
    content: bytes = b""  # a file's bytes, or a link's target
    source: str = ""  # the template, or the description key, that made it
    exclusive: bool = False  # of a directory: nothing of the host's shows through it
    read_fault: int = 0  # of a file: the errno that reading it gives, or HANG


class Entries(list[Entry]):
    """A list that is pickled by columns, which is several times as fast."""

    def __reduce__(self) -> tuple[object, ...]:
        return _from_columns, tuple(zip(*self, strict=True))


def _from_columns(*columns: Sequence[object]) -> Entries:
    return Entries(map(tuple.__new__, repeat(Entry), zip(*columns, strict=True)))


def pack(entries: Sequence[Entry]) -> bytes:
    import zlib

    return zlib.compress(pickle.dumps(Entries(entries)), level=1)


def unpack(packed: bytes) -> list[Entry]:
    import zlib

    entries: Entries = pickle.loads(zlib.decompress(packed))
    return entries


def digest(entries: Iterable[Entry]) -> str:
    """A name for the tree that `write_tree` would make of the entries."""
    paths, kinds, modes, contents, *_ = zip(*entries, strict=True)
    columns = paths, "".join(kinds), modes, contents
    plain = marshal.dumps(columns, 2)  # later versions depend on which objects are the same one
    return blake2b(plain, digest_size=12).hexdigest()


def write_tree(
    entries: Iterable[Entry],
    root: str | os.PathLike[str],
    write_file: Callable[[str, bytes, int], None] | None = None,
) -> None:
    """Write the entries below `root`, where only their folders may exist yet.

    `write_file`, if given, makes each plain file from its path, content and mode.
    """
    base = os.fspath(root)
    os.makedirs(base, exist_ok=True)
    known = {""}
    usual_mode = None  # that which a new folder gets here
    wrong_modes = {}
    for entry in entries:
        path, kind, mode, content = entry[:4]
        if kind is ABSENT:
            continue
        if (parent := path.rpartition("/")[0]) not in known:
            _make_parents(base, parent)
            known.add(parent)
        if kind is DIR:
            known.add(path)
            is_new = _make_folder(base + path)
            if is_new and not usual_mode:
                usual_mode = stat.S_IMODE(os.stat(base + path).st_mode)
            if not is_new or mode != usual_mode:
                wrong_modes[base + path] = mode and mode | 0o700
        elif kind is FILE and write_file:
            write_file(base + path, content, mode)
        else:
            write_entry(entry, base + path)
    # Last, and deepest first, since a denied folder could not have been filled.
    for folder in sorted(wrong_modes, reverse=True):
        os.chmod(folder, wrong_modes[folder])


def write_entry(entry: Entry, target: str) -> None:
    """Create one entry at `target`. A folder's mode is left to the caller."""
    if entry.kind is DIR:
        os.makedirs(target, exist_ok=True)
    elif entry.kind is LINK:
        os.symlink(os.fsdecode(entry.content), target)
    else:
        with open(target, "xb") as file:
            file.write(entry.content)
        os.chmod(target, entry.mode)


def _make_folder(path: str) -> bool:
    """Return whether it is new."""
    try:
        os.mkdir(path, FOLDER_MODE)
    except FileExistsError:
        if not os.path.isdir(path):
            raise
        return False
    return True


def _make_parents(base: str, parent: str) -> None:
    """Make the folders that no entry names, and never through a link: it could lead out."""
    path = base
    for name in parent.split("/")[1:]:
        path = f"{path}/{name}"
        if name == ".." or os.path.islink(path):
            raise ValueError(f"{parent} leads through a link or out of the root")
        os.makedirs(path, exist_ok=True)
