"""Host-root mode's tree: the machine in a folder, for a program that can be told to look there."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.folders import remove_tree
from e2e_harness.base.paths import is_within
from e2e_harness.machine.render.entries import Entry, Kind, write_tree

_SHARED = "/sys"  # nearly all of a machine's files: a link into the cache until it is changed


class HostRootTree:
    def __init__(self, root: Path, cached: str, entries: Sequence[Entry]) -> None:
        _refuse_read_faults(entries)
        self.root = root
        self._shared = [entry for entry in entries if is_within(entry.path, _SHARED)]
        write_tree([entry for entry in entries if not is_within(entry.path, _SHARED)], root)
        os.symlink(f"{cached}{_SHARED}", f"{root}{_SHARED}")
        if any(e.kind is Kind.FILE and e.mode & stat.S_IWUSR for e in self._shared):
            self._copy_shared()

    def lay(self, entries: Sequence[Entry]) -> None:
        _refuse_read_faults(entries)
        if self._shared and any(is_within(entry.path, _SHARED) for entry in entries):
            self._copy_shared()
        for entry in entries:
            path = f"{self.root}{entry.path}"
            if os.path.islink(path) or os.path.isfile(path):
                os.unlink(path)
            elif entry.kind is not Kind.DIR:
                remove_tree(path)
            elif os.path.isdir(path):
                os.chmod(path, 0o700)
        write_tree(entries, self.root)

    def _copy_shared(self) -> None:
        os.unlink(f"{self.root}{_SHARED}")
        write_tree(self._shared, self.root)
        self._shared = []

    @contextmanager
    def canary(self) -> Iterator[str]:
        """Give the OS a random name during the block, and yield that name."""
        name = f"canary-{os.urandom(8).hex()}"
        release = (self.root / "etc/os-release").resolve()
        if not (release.is_relative_to(self.root) and release.is_file()):
            raise Unsupported("host-root mode plants its canary in os-release, which is missing")
        original = Entry(
            f"/{release.relative_to(self.root)}", Kind.FILE, 0o444, release.read_bytes()
        )
        others = re.sub(rb"(?m)^(PRETTY_)?NAME=.*\n?", b"", original.content)
        planted = f'PRETTY_NAME="{name}"\nNAME="{name}"\n'.encode() + others
        self.lay([original._replace(content=planted)])
        try:
            yield name
        finally:
            self.lay([original])


def _refuse_read_faults(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if entry.read_fault:
            raise Unsupported(
                f"host-root mode cannot make reads of {entry.path} fail or hang.\n"
                "This machine needs namespaces: see `e2e-harness doctor`."
            )
