"""Where each of a scenario's paths really is: a table of mounts that only the supervisor knows."""

import ctypes
import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum, auto
from typing import NamedTuple

from e2e_harness.base.linux import error
from e2e_harness.base.paths import is_within
from e2e_harness.sandbox.syscalls.family import is_in_scenario
from e2e_harness.sandbox.traps.path_calls import PATH_MAX

_MOST_LINKS = 40
DEEPEST_WALK = (_MOST_LINKS + 2) * PATH_MAX  # in nested calls: two for each name
_NOT_NAMES = ("", ".", "..")
# Links that the kernel follows to an open file, whatever their text says.
_MAGIC_LINK = re.compile(r"/proc/\d+(/task/\d+)?/(fd/\d+|cwd|root|exe)")
_read_link, _first_byte = ctypes.PyDLL(None).readlink, ctypes.byref(ctypes.c_char())


class Access(IntEnum):
    READ_ONLY = auto()
    OWN = auto()  # the scenario's, and thrown away with it
    SHARED = auto()  # the host's, which the scenario may write but we must not


class Place(NamedTuple):
    """A path with its links resolved. Nothing need exist there."""

    path: str  # as the scenario sees it
    real: str  # as the kernel does
    access: Access
    by_detour: bool = False  # the way here led through something that the host lacks
    personal: bool = False  # the way here depends on who asks

    @property
    def is_direct(self) -> bool:
        """Whether the kernel would reach the same file from the caller's own spelling."""
        return self.path == self.real and not self.by_detour

    @property
    def is_open_for_changes(self) -> bool:
        """Whether an open file may be changed. It may not if an overlay has copied it since."""
        return self.access is not Access.READ_ONLY and not self.by_detour

    def kind(self, *, follow: bool) -> int:
        """The type of the file, or 0 if there is none."""
        try:
            return stat.S_IFMT(os.stat(self.real, follow_symlinks=follow).st_mode)
        except OSError:
            return 0


def is_link(real: bytes) -> bool:
    """Quicker than `os.path.islink` and `os.readlink`, which build a status or an exception."""
    return bool(_read_link(real, _first_byte, 1) > 0)


class PlaceTable:
    """At first it shows the host, read-only. Hidden paths lead below the missing `nowhere`."""

    def __init__(self, nowhere: str) -> None:
        self._nowhere = f"{nowhere}/nothing"
        self._mounts = {"/": Place("/", "/", Access.READ_ONLY)}
        self._mounted_in: dict[str, set[str]] = {"/proc": set()}  # folder: the names of mounts
        self._origins: dict[str, str] = {}  # real folder: its path in the scenario
        self._real_folders: tuple[str, ...] = ()
        self._folders: dict[tuple[Place, str], Place] = {}  # by the start and the text
        self._on_host: set[str] = set()  # the paths for which `_is_on_host` was true
        self._plain_folders: set[bytes] = set()  # those of them that hold no mount
        self._real_names: dict[bytes, bytes] = {}  # what `real_name` said outside those

    def mount(self, path: str, real: str, access: Access = Access.READ_ONLY) -> None:
        """Show `real` at `path`, in place of all that was there."""
        covered = self.at(path).real
        if os.path.isdir(covered):
            self._unmount_below(path)
            self.forget()
        elif os.path.islink(covered):  # it may lead to a folder that only the scenario has
            self.forget()
        self._forget_names()
        folder, name = os.path.split(path)
        self._mounts[path] = Place(path, real, access)
        self._mounted_in.setdefault(folder, set()).add(name)

    def mount_under(
        self, path: str, real: str, access: Access, stays: Callable[[Place], bool]
    ) -> None:
        """As `mount`, but the mounts below `path` for which `stays` is true remain, whole."""
        below = [each for top, each in self._mounts.items() if top.startswith(f"{path}/")]
        kept = tuple(f"{each.path}/" for each in below if stays(each))
        self.mount(path, real, access)
        for each in sorted(below):
            if f"{each.path}/".startswith(kept):
                self.mount(each.path, each.real, each.access)

    def hide(self, path: str) -> None:
        self.mount(path, self._nowhere)

    def is_mount(self, path: str) -> bool:
        return path in self._mounts

    def forget(self) -> None:
        """Call this when a link may have been made, or a folder or a link moved or removed."""
        self._folders.clear()
        self._forget_names()

    def add_origin(self, real: str, path: str) -> None:
        """Say that what lies in the folder `real` is known in the scenario below `path`."""
        self._origins[real] = path
        self._real_folders = tuple(sorted(self._origins, key=len, reverse=True))

    def inside(self, real: str) -> str:
        """The scenario's path for a real one, such as that of an open file."""
        if real.startswith(self._real_folders):
            for folder in self._real_folders:  # the deepest first
                if is_within(real, folder):
                    return self._origins[folder] + real[len(folder) :] or "/"
        return real

    def at(self, path: str) -> Place:
        """The place of an absolute path that leads through no link."""
        top = path
        while top not in self._mounts:
            top = top.rpartition("/")[0] or "/"
        mount = self._mounts[top]
        return Place(path, mount.real + path[len(top) :], mount.access)

    def behind(self, link: str) -> Place:
        """The place of the open file or folder that a link in /proc leads to."""
        target = os.readlink(link)
        if target[:1] != "/":  # a pipe or a socket
            return Place(link, link, Access.SHARED)
        path, real, access, _, _ = self.at(self.inside(target))
        if os.path.isdir(link) and not target.endswith(" (deleted)"):
            return Place(path, real, access, by_detour=real != target)
        if "/fd/" in link and os.lstat(link).st_mode & stat.S_IWUSR:
            return Place(link, link, Access.SHARED)  # the caller can write it already
        return Place(path, link, access if real == target else Access.READ_ONLY)

    def resolve(
        self, text: str, *, follow: bool = True, start: Place | None = None, thread: int = 0
    ) -> Place:
        """Walk a path as the kernel would for `thread`. Raises OSError if its folder is missing."""
        if start and not start.is_direct:
            start = start._replace(by_detour=True)
        return self._walk(start or self._mounts["/"], text.rstrip("/") or "/", follow, thread, 0)

    def real_name(self, text: bytes) -> bytes:
        """A real path for an absolute one, with a link at its end left unfollowed.

        This is much quicker than `resolve`. An empty result means that `resolve` must be asked.
        """
        if text.rpartition(b"/")[0] in self._plain_folders:
            return text
        return self._real_names.get(text) or self._learn(text)

    def is_plain(self, folder: str) -> bool:
        """Whether this absolute path is the host's own, and no mount lies directly in it."""
        return self._is_on_host(folder) and folder not in self._mounted_in

    def is_mixed(self, path: str) -> bool:
        """Whether this folder holds other names than its real one."""
        return path in self._mounted_in

    def holds_mounts(self, path: str) -> bool:
        return any(is_within(folder, path) for folder in self._mounted_in)

    def listing(self, folder: Place) -> Iterator[tuple[str, os.stat_result]]:
        """The names in a folder, each with what lstat(2) says of its real file."""
        for name in {*os.listdir(folder.real), *self._mounted_in.get(folder.path, ())}:
            with suppress(OSError):  # it is hidden, or has just gone
                yield name, os.lstat(self.child(folder, name).real)

    def child(self, folder: Place, name: str) -> Place:
        path, real, access, by_detour, personal = folder
        is_process = path == "/proc" and name.isdecimal()
        path, real = (f"/{name}",) * 2 if path == "/" else (f"{path}/{name}", f"{real}/{name}")
        if mount := self._mounts.get(path):
            _, real, access, _, _ = mount
        elif is_process and not is_in_scenario(int(name)):
            real = self._nowhere
        return Place(path, real, access, by_detour, personal or is_process)

    def _forget_names(self) -> None:
        self._on_host.clear()
        self._plain_folders.clear()
        self._real_names.clear()

    def _learn(self, text: bytes) -> bytes:
        path = os.fsdecode(text)
        folder, _, name = path.rpartition("/")
        if path[:1] != "/" or name in _NOT_NAMES or len(text) >= PATH_MAX:
            return b""
        if self.is_plain(folder):
            self._plain_folders.add(text.rpartition(b"/")[0])
            return text
        place = self.resolve(path, follow=False)
        if place.personal or place.real.startswith("/proc/"):
            return b""
        self._real_names[text] = text if place.is_direct else os.fsencode(place.real)
        return self._real_names[text]

    def _is_on_host(self, path: str) -> bool:
        """Whether the path passes no link and no mount. Nothing need exist there."""
        if path in self._on_host:
            return True
        folder, _, name = path.rpartition("/")
        if name in _NOT_NAMES or path in self._mounts:
            return False
        if path == "/proc" or path.startswith(self._real_folders):
            return False
        if (folder and not self._is_on_host(folder)) or is_link(os.fsencode(path)):
            return False
        self._on_host.add(path)
        return True

    def _walk(self, start: Place, text: str, follow: bool, thread: int, links: int) -> Place:
        if text[0] == "/":
            spelled, text = text, self.inside(text)
            by_detour = start.by_detour or text != spelled
            start = Place("/", "/", Access.READ_ONLY, by_detour, start.personal)
        head, _, name = text.rpartition("/")
        folder = self._folder(start, head, thread, links) if head else start
        if name in ("", "."):
            return folder
        if name == "..":
            return _reached(self.at(os.path.dirname(folder.path)), through=folder)
        place = self.child(folder, name)
        if not follow:
            return place
        try:
            target = os.readlink(place.real)
        except OSError:
            return place
        if links == _MOST_LINKS:
            raise error(errno.ELOOP)
        if place.path in ("/proc/self", "/proc/thread-self"):
            own = f"/proc/{thread or os.getpid()}"
            return Place(own, own, Access.READ_ONLY, place.by_detour, personal=True)
        if place.personal and _MAGIC_LINK.fullmatch(place.real):
            return _reached(self.behind(place.real), through=place)
        return self._walk(_reached(folder, through=place), target, True, thread, links + 1)

    def _folder(self, start: Place, text: str, thread: int, links: int) -> Place:
        if known := self._folders.get((start, text)):
            return known
        folder = self._walk(start, text, True, thread, links)
        os.stat(f"{folder.real}/.")  # raises if it is missing, no folder, or denied
        if not folder.personal:
            self._folders[start, text] = folder
        return folder

    def _unmount_below(self, path: str) -> None:
        for folder in [each for each in self._mounted_in if is_within(each, path)]:
            for name in self._mounted_in.pop(folder):
                del self._mounts[f"{folder}/{name}"]


def _reached(place: Place, *, through: Place) -> Place:
    by_detour = place.by_detour or not through.is_direct
    return Place(place.path, place.real, place.access, by_detour, through.personal)
