"""The folders that root may write: /etc, /opt, /usr and /var, each an overlay of the host's.

The user sees them read-only. The same mounts are writable below WRITABLE, and `sudo` puts those
in their place in a mount namespace of its own. Nothing may be imported here after boot.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from e2e_harness.base import linux
from e2e_harness.machine.render.entries import Entry, Kind, write_entry
from e2e_harness.machine.running import FOR_ROOT
from e2e_harness.sandbox.orders import DiskOrders

_MACHINE, _HIDDEN = f"{FOR_ROOT}/machine", f"{FOR_ROOT}/hidden"  # two of the layers
_ON_DISK, _IN_MEMORY = f"{FOR_ROOT}/changes", f"{FOR_ROOT}/changes-in-memory"


def as_roots(entry: Entry) -> Entry:
    """The entry as root may edit it. Root has no capability here, so the mode must allow it."""
    return entry._replace(mode=entry.mode and entry.mode | stat.S_IWUSR)


class DiskLayers:
    """From the top: root's changes, the machine's files, what it hides, and the host's files."""

    def __init__(self, orders: DiskOrders, host: str) -> None:
        self._host = host
        self._owned = orders.owned_tree and host + orders.owned_tree
        self._mounted = 0
        for folder in (_MACHINE, _HIDDEN, _ON_DISK, _IN_MEMORY):
            os.makedirs(folder)
        linux.bind(host + orders.store, _ON_DISK)
        linux.set_writable(_ON_DISK)
        for entry in orders.entries:
            _add(entry)

    def mount(self, path: str, target: str) -> Iterator[str]:
        """Show the folder `path` at `target`, and yield each path that has become an overlay."""
        ours = [_MACHINE + path, _HIDDEN + path]
        for layer in ours:
            with suppress(FileExistsError):  # as a whiteout: the machine has all of the folder
                os.makedirs(layer, exist_ok=True)
        if not os.path.isdir(_HIDDEN + path):
            ours.pop()
        owned = [self._owned + path] if self._owned and os.path.isdir(self._owned + path) else []
        if len(ours) == 1 or not os.path.isdir(self._host + path):
            self._overlay(target, ours)
        elif owned and path == "/etc":  # a whole copy
            self._overlay(target, [*ours, *owned])
        else:
            try:
                self._overlay(target, [*ours, *owned, self._host + path])
            except OSError:  # as the kernel does if the host has a mount below the folder
                yield from self._mount_in_parts(path, target, ours)
        yield path

    def _mount_in_parts(self, path: str, target: str, layers: list[str]) -> Iterator[str]:
        """Make each folder in `path` an overlay of its own. The host's files stay read-only."""
        self._overlay(target, layers)
        for child in list(os.scandir(self._host + path)):
            inside, place = f"{path}/{child.name}", f"{target}/{child.name}"
            is_folder = child.is_dir(follow_symlinks=False)
            is_replaced = os.path.lexists(place) and not (is_folder and os.path.isdir(place))
            if is_replaced or _is_whiteout(_HIDDEN + inside):
                continue
            if child.is_symlink():
                os.symlink(os.readlink(child.path), place)
            elif is_folder and os.access(child.path, os.R_OK | os.X_OK):
                os.makedirs(place, exist_ok=True)
                yield from self.mount(inside, place)
            elif not os.path.lexists(place):
                (os.mkdir if is_folder else os.mknod)(place)
                linux.bind(child.path, place)

    def _overlay(self, target: str, layers: Sequence[str]) -> None:
        try:
            linux.mount_overlay(target, layers, self._changes_in(_ON_DISK))
        except OSError:  # a store that is itself on an overlay cannot hold changes
            linux.mount_overlay(target, layers, self._changes_in(_IN_MEMORY))

    def _changes_in(self, store: str) -> tuple[str, str]:
        self._mounted += 1
        upper, work = f"{store}/upper{self._mounted}", f"{store}/work{self._mounted}"
        os.mkdir(work)
        os.mkdir(upper)
        os.chmod(upper, 0o755)
        return upper, work


def _add(entry: Entry) -> None:
    """Put an entry in its layer. Whatever lies below a whiteout is hidden already."""
    if entry.kind is Kind.ABSENT or entry.exclusive:
        with suppress(FileExistsError, NotADirectoryError):
            os.makedirs(os.path.dirname(_HIDDEN + entry.path), exist_ok=True)
            os.mknod(_HIDDEN + entry.path, stat.S_IFCHR)
    if entry.kind is not Kind.ABSENT:
        os.makedirs(os.path.dirname(_MACHINE + entry.path), exist_ok=True)
        with suppress(FileExistsError):  # it was described twice, once through a link
            write_entry(as_roots(entry), _MACHINE + entry.path)


def _is_whiteout(path: str) -> bool:
    return os.path.lexists(path) and stat.S_ISCHR(os.lstat(path).st_mode)
