"""A machine's files, read by their paths on that machine, wherever they lie now.

Links are followed as if the tree were the root, so nothing outside it is ever read.
"""

import errno
import fnmatch
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

from e2e_harness.machine.description.capture import INFERRED_FILE

MAX_LINKS = 40  # as in the kernel


class FileTree(ABC):
    """A machine's files. A kind is "file", "dir", "link" or "device". Only `read` raises."""

    whole = True
    """False for a recording of a few folders, whose links may have become copies."""

    def __init__(self) -> None:
        self._resolved: dict[str, str | None] = {"/": "/", "": "/"}

    @abstractmethod
    def _kind(self, path: str) -> str | None:
        """Subclasses write these four methods. Only the last name in `path` may be a link."""

    @abstractmethod
    def _names(self, path: str) -> list[str]: ...

    @abstractmethod
    def _target(self, path: str) -> str: ...

    @abstractmethod
    def _read(self, path: str) -> bytes: ...

    def covers(self, path: str) -> bool:
        """Whether the tree records this place, so that a file missing here is really missing."""
        return not self.is_inferred(path)

    @cached_property
    def inferred(self) -> frozenset[str]:
        """In the replay of a capture, the parts that the capture did not record."""
        return frozenset(self.text(INFERRED_FILE).splitlines())

    def is_inferred(self, path: str) -> bool:
        path = (self.locate(path) or path) if self.inferred else ""
        while path and path not in self.inferred:
            path = path.rpartition("/")[0]
        return bool(path)

    def may_open(self, path: str) -> bool:
        """Whether this user could open a device node to read and write. It opens nothing."""
        return self.exists(path)

    def may_list(self, path: str) -> bool:
        """Whether this user can see into a folder."""
        return self.exists(path)

    def locate(self, path: str) -> str | None:
        """`path` with the links before its last name followed; None if its folder is missing."""
        folder, _, name = path.rpartition("/")
        parent = self.resolve(folder)
        return None if parent is None else f"{parent.rstrip('/')}/{name}"

    def resolve(self, path: str) -> str | None:
        """`path` with every link followed; None if nothing is there."""
        if path not in self._resolved:
            folder, _, name = path.rpartition("/")
            parent = self.resolve(folder)
            self._resolved[path] = None if parent is None else self._follow(parent, name)
        return self._resolved[path]

    def _follow(self, here: str, name: str) -> str | None:
        ahead, links = [name], 0
        while ahead:
            step = posixpath.normpath(posixpath.join(here, ahead.pop()))
            kind = self._kind(step)
            links += kind == "link"
            if kind is None or links > MAX_LINKS:
                return None
            if kind == "link":
                target = self._target(step)
                ahead.extend(reversed(target.split("/")))
                step = "/" if target.startswith("/") else here
            here = step
        return here

    def kind(self, path: str) -> str | None:
        located = self.locate(path)
        return None if located is None else self._kind(located)

    def exists(self, path: str) -> bool:
        return self.resolve(path) is not None

    def target(self, path: str) -> str | None:
        """A link's text; None for anything else."""
        located = self.locate(path)
        return self._target(located) if located and self._kind(located) == "link" else None

    def names(self, path: str) -> list[str]:
        """What a folder holds, with `card2` before `card10`; nothing if missing or denied."""
        resolved = self.resolve(path)
        if resolved is None or self._kind(resolved) != "dir":
            return []
        return sorted(self._names(resolved), key=lambda name: (len(name), name))

    def glob(self, pattern: str) -> Iterator[str]:
        """The paths that match, spelled as the pattern spells them. `*` stays within one name."""
        folder, _, last = pattern.rpartition("/")
        for parent in self.glob(folder) if folder else [""]:
            if any(wild in last for wild in "*?["):
                names = (n for n in self.names(parent) if fnmatch.fnmatchcase(n, last))
                yield from (f"{parent}/{name}" for name in names)
            elif self.kind(f"{parent}/{last}"):
                yield f"{parent}/{last}"

    def read(self, path: str) -> bytes:
        """A file's bytes. Raises OSError, which is a TimeoutError if the read hung."""
        resolved = self.resolve(path)
        if resolved is None:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", path)
        return self._read(resolved)

    def error(self, path: str) -> OSError | None:
        """Why a file cannot be read; None if it can."""
        try:
            self.read(path)
        except OSError as error:
            return error
        return None

    def text(self, path: str) -> str:
        """A file's text, stripped; empty if it is missing or cannot be read."""
        try:
            return self.read(path).decode("utf-8", "replace").strip("\0 \t\r\n")
        except OSError:
            return ""

    def number(self, path: str) -> int | None:
        return parse_number(self.text(path))

    def pairs(self, path: str, separator: str = " ") -> dict[str, str]:
        """A file of `key<separator>value` lines. Of a repeated key, the first counts."""
        lines = (line.partition(separator) for line in reversed(self.text(path).splitlines()))
        return {key.strip(): value.strip() for key, found, value in lines if found}


def reason(error: OSError) -> str:
    """Why a read or a tool failed, without the path."""
    return error.strerror or str(error)


def parse_number(text: str, base: int = 10) -> int | None:
    """A whole number in `base`, or in hex after `0x`; None for anything else."""
    try:
        return int(text, 16 if text.startswith("0x") else base)
    except ValueError:
        return None
