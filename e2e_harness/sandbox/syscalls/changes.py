"""Decide where a write goes. In an overlay, the first write to a path makes it a copy."""

import errno
import os
import stat

from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.places import Access, Place, PlaceTable


class Changes:
    """The copies lie at their own paths below the real folder `store`."""

    def __init__(self, places: PlaceTable, store: str, *, is_root: bool) -> None:
        self._is_root = is_root
        self._places = places
        self._store = store
        self._overlays: tuple[str, ...] = ()
        places.add_origin(store, "")

    def add_overlay(self, path: str) -> None:
        self._overlays += (f"{path}/",)

    def is_overlaid(self, place: Place) -> bool:
        """Whether it lies in an overlay, and has not been copied yet."""
        return place.access is Access.READ_ONLY and self.is_in_overlay(place.path)

    def is_in_overlay(self, path: str) -> bool:
        return f"{path}/".startswith(self._overlays)

    def is_copy(self, place: Place) -> bool:
        return place.real == self._store + place.path

    def can_write(self, place: Place) -> bool:
        return place.access is not Access.READ_ONLY or self.is_overlaid(place)

    def check_folder_of(self, place: Place) -> None:
        """Raise EACCES if the mode of an overlaid folder forbids a change to this name in it.

        The kernel would allow it, since it sees only the folder that holds the copies.
        """
        folder = self._places.at(os.path.dirname(place.path))
        is_bound = not self._is_root and f"{folder.path}/" not in self._overlays
        if (
            is_bound
            and self.is_overlaid(folder)
            and not os.stat(folder.real).st_mode & stat.S_IWUSR
        ):
            raise error(errno.EACCES)

    def writable(self, place: Place, *, with_content: bool = True) -> Place:
        """Return the place at which to make a change. Raises EROFS if there is none."""
        if place.access is not Access.READ_ONLY:
            return place
        if not self.is_overlaid(place):
            raise error(errno.EROFS, place.path)
        if self.is_copy(present := self._places.at(place.path)):  # it was opened before that
            return present
        copy = self._store + place.path
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        self._copy(place, copy, with_content)
        if os.path.isdir(copy):
            self._places.mount_under(place.path, copy, Access.OWN, self._is_written_elsewhere)
        else:
            self._places.mount(place.path, copy, Access.OWN)
        return Place(place.path, copy, Access.OWN)

    def _is_written_elsewhere(self, place: Place) -> bool:
        """Whether it is a writable or a scratch folder, and so no part of an overlay around it."""
        return place.access is not Access.READ_ONLY and not self.is_copy(place)

    def _copy(self, place: Place, copy: str, with_content: bool) -> None:
        import shutil

        if place.access is not Access.READ_ONLY or not os.path.lexists(place.real):
            return
        real = os.path.realpath(place.real) if place.real.startswith("/proc/") else place.real
        kind = stat.S_IFMT(os.lstat(real).st_mode)
        if kind == stat.S_IFDIR:
            os.makedirs(copy, exist_ok=True)
            for name, _ in self._places.listing(place):
                self._copy(self._places.child(place, name), f"{copy}/{name}", True)
        elif kind == stat.S_IFLNK:
            os.symlink(os.readlink(real), copy)
        elif kind == stat.S_IFREG and with_content:
            shutil.copyfile(real, copy)
        else:
            os.mknod(copy, kind)
        shutil.copystat(real, copy, follow_symlinks=False)
        if self._is_root and kind == stat.S_IFREG:  # root has no capability to get past a mode
            os.chmod(copy, os.stat(copy).st_mode | stat.S_IWUSR)
