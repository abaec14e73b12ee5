"""Add and remove names anywhere in a mount namespace, without touching what lies beneath.

A name that exists is covered by a mount. To add or remove a name, its folder is *opened up*:
replaced by a tmpfs that shows each of its old entries again. So one mechanism serves the host's
/etc at boot and the cached /sys part-way through a scenario.
"""

import errno
import os
import stat
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from e2e_harness.base import linux
from e2e_harness.base.folders import remove_tree
from e2e_harness.base.paths import is_within
from e2e_harness.machine.running import ROOTS_FOLDERS
from e2e_harness.sandbox.root import procfs
from e2e_harness.sandbox.root.layout import REAL_PROC, STAGE
from e2e_harness.sandbox.root.mirror import make_mount_point, mirror, mount_point_type


class MountEditor:
    """The part of `View` that knows which mounts are ours, and makes room among them."""

    def __init__(self) -> None:
        self._opened = {"/"}  # our own tmpfs mounts, read-only between changes
        self._unsealed = {"/"}  # those of them that the present change has made writable
        self._writable: set[str] = set()  # the scenario's folders, in which we simply write
        # Where the host's paths are shown: that path if it may be written, else None.
        self._sources: dict[str, str | None] = {}
        self._overlaid: set[str] = set()
        self._roots: set[str] = set()  # the overlays in which only root and we may write
        self._is_shared = False  # whether our mounts reach the namespaces that sudo makes
        self._new_in_sys: set[str] = set()  # folders that the present change has made
        self._has_disk = False

    @contextmanager
    def changing(self) -> Iterator[None]:
        """All changes are made in this block, whose end makes the view read-only again."""
        try:
            for folder in self._roots:
                linux.set_writable(folder)
            yield
        finally:
            self._seal()
            for folder in self._roots:
                linux.set_read_only(folder)

    def _seal(self) -> None:
        for folder in self._unsealed & self._opened:
            linux.set_read_only(folder)
        self._unsealed.clear()
        self._new_in_sys.clear()

    def _mount_point(self, path: str, mode: int) -> None:
        """Get `path` ready for the mount of a file that has this mode."""
        wanted = mount_point_type(path, mode)
        if is_a(path, lambda old: not stat.S_ISLNK(old) and mount_point_type(path, old) == wanted):
            self._forget(path)
        else:
            self._make_room(path)
            make_mount_point(path, wanted)

    def _make_room(self, path: str) -> None:
        """Remove what is at `path`, and make its folder writable."""
        self._remove(path)
        parent = os.path.dirname(path)
        self._make_folders(parent)
        self._open_up(parent)

    def _make_folders(self, path: str) -> None:
        if not os.path.isdir(path):
            self._make_room(path)
            os.mkdir(path)
            if not self._in_writable(path):
                linux.mount_tmpfs(path)
                self._adopt(path)
                self._new_in_sys.update([path] if path.startswith("/sys/") else [])

    def _empty(self, folder: str) -> None:
        if folder in self._writable:  # it must stay the scenario's own
            for name in os.listdir(folder):
                self._remove(f"{folder}/{name}")
        else:
            self._remove(folder)

    def _remove(self, path: str) -> None:
        if not os.path.lexists(path):
            return
        self._open_up(os.path.dirname(path), leave_out=os.path.basename(path))
        # First of all, or what we remove below could be the host's own.
        for mounted in (*(p for p in self._sources if is_within(p, path)), path):
            while linux.unmount(mounted):
                pass
        self._forget(path)
        if is_a(path, stat.S_ISDIR) and self._in_writable(path):
            remove_tree(path)
        try:
            if os.path.lexists(path):  # of a folder that would not go, this raises the reason
                (os.rmdir if is_a(path, stat.S_ISDIR) else os.unlink)(path)
        except OSError as error:
            is_held = error.errno in (errno.EBUSY, errno.ENOTEMPTY)
            if not is_held or os.path.dirname(path) not in self._opened:
                raise
            self._open_up_again(*os.path.split(path))

    def _open_up_again(self, folder: str, leave_out: str) -> None:
        """Remove a name that is still a mount point in a covered copy of `folder`.

        Opening up a folder leaves such a copy of each one below it that was opened earlier.
        A full folder that an earlier change wrote in /sys is removed in this way too.
        """
        linux.set_read_only(folder)
        self._opened.remove(folder)
        self._unsealed.remove(folder)
        self._open_up(folder, leave_out)

    def _open_up(self, folder: str, leave_out: str = "") -> None:
        """Make `folder` one in which we can add and remove names."""
        if self._in_writable(folder) or folder in self._unsealed:
            return
        if folder in self._opened:
            linux.set_writable(folder)
            self._unsealed.add(folder)
            return
        # Filled aside and then moved, so that a running program never sees it half made.
        if self._is_shared:  # no mount can be moved off a shared one
            linux.mount_tmpfs(STAGE)
            linux.mount("", STAGE, flags=linux.MS_PRIVATE)
        linux.mount_tmpfs(STAGE)
        if folder == "/proc" and not os.path.exists(f"{REAL_PROC}/self"):
            linux.bind(folder, REAL_PROC)
            procfs.fill_with_links(STAGE, REAL_PROC, leave_out=[leave_out])
        elif folder == os.path.dirname(STAGE):
            mirror(folder, STAGE, leave_out=[leave_out, os.path.basename(STAGE)])
            os.mkdir(f"{STAGE}/{os.path.basename(STAGE)}")
        else:
            mirror(folder, STAGE, leave_out=[leave_out])
        if not stat.S_IMODE(os.stat(folder).st_mode):  # it is denied, and must stay so
            os.chmod(STAGE, 0)
        linux.mount(STAGE, folder, flags=linux.MS_MOVE)
        linux.unmount(STAGE)
        self._adopt(folder)

    def _adopt(self, folder: str) -> None:
        self._opened.add(folder)
        self._unsealed.add(folder)

    def _forget(self, path: str) -> None:
        """Drop our records of the mounts at or below `path`, which is about to be covered."""
        records = self._opened, self._unsealed, self._writable, self._overlaid, self._roots
        inside = f"{path.rstrip('/')}/"
        for known in self._opened.union(self._writable, self._sources):  # these hold all the rest
            if known == path or known.startswith(inside):
                self._sources.pop(known, None)
                for folders in records:
                    folders.discard(known)

    def _in_writable(self, path: str) -> bool:
        """Whether `path` is on one of the scenario's own mounts, not on one shown inside it."""
        top = nearest(self._writable, path)
        if not top:
            return False
        while not os.path.exists(path):
            path = os.path.dirname(path)
        shown = len(nearest(self._sources, path)) > len(top)
        if self._has_disk and nearest(ROOTS_FOLDERS, top):
            if os.lstat(path).st_uid != os.getuid():
                return False  # the host's, which no overlay can change
            path = path if os.path.isdir(path) else os.path.dirname(path)  # files keep their st_dev
        return not shown and os.stat(path).st_dev == os.stat(top).st_dev


def nearest(folders: Container[str], path: str) -> str:
    """Return the deepest of `folders` that holds `path`, or an empty string."""
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return path or ("/" if "/" in folders else "")


def is_a(path: str, test: Callable[[int], bool]) -> bool:
    try:
        return test(os.lstat(path).st_mode)
    except OSError:
        return False
