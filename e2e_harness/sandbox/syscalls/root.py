"""Lay a machine, and the scenario's own folders, into the table of places."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from e2e_harness.base.folders import remove_tree
from e2e_harness.machine.render.entries import Entry, Kind, write_entry
from e2e_harness.machine.running import STATE
from e2e_harness.sandbox.root.grafts import with_content
from e2e_harness.sandbox.root.layout import (
    HOST_DEVICES,
    OWN,
    STORE,
    Layout,
    Overlay,
    needs_a_mount,
)
from e2e_harness.sandbox.root.stages import lay_stages, names_to_show, stages_of
from e2e_harness.sandbox.syscalls.changes import Changes
from e2e_harness.sandbox.syscalls.hosts_own import HostsOwnLog
from e2e_harness.sandbox.syscalls.places import Access, Place, PlaceTable

# A device node is a sparse file of this size, which reads and maps as zeros.
DEVICE_BYTES = 2**30
_FAULTY_FILE_BYTES = 4096
_HOSTS_OWN = (*HOST_DEVICES, "fd", "stdin", "stdout", "stderr", "ptmx", "pts")  # in /dev
_FRESH_FOLDERS = ("/run", "/dev/shm", "/var/tmp", STORE)


def mirror_in(folder: str) -> str:
    """The real folder below which the supervisor itself finds /run/e2e-harness."""
    return f"{folder}/mirror"


class TrappedRoot:
    """The `ChangeableRoot` of syscalls mode.

    It keeps its files in the real `folder`, and tells `add_fault` of each whose reads must fail:
    the path, the real file and the fault.
    """

    def __init__(
        self, layout: Layout, folder: str, add_fault: Callable[[str, str, int], None]
    ) -> None:
        self.places = PlaceTable(nowhere=f"{folder}/nowhere")
        self.devices: dict[int, str] = {}  # inode: the node's path
        self.mirror = mirror_in(folder)
        self.hosts_own = HostsOwnLog(self.mirror + STATE)
        self._folder = folder
        self._laid = f"{folder}/laid"
        self._add_fault = add_fault
        self._copies = 0
        for top in (layout.tree, layout.tree_for("/sys"), self._laid, self.mirror):
            self.places.add_origin(top, "")
        self.changes = Changes(self.places, f"{folder}/changed", is_root=layout.uid == 0)
        self._lay_own_places(layout)
        lay_stages(self, layout, stages_of(layout))
        self._renew_mirror()

    @contextmanager
    def changing(self) -> Iterator[None]:
        yield
        self._renew_mirror()

    def add_overlay(self, overlay: Overlay) -> None:
        if not os.path.exists((place := self._with_folders(overlay.path, follow=True)).real):
            self.show(overlay.path, overlay.path)
        self.changes.add_overlay(place.path)

    def add_writable(self, path: str, source: str, *, ours: bool) -> None:
        path = self._with_folders(path, follow=True).path
        self.places.mount(path, source, Access.OWN if ours else Access.SHARED)
        if path != source:
            self.places.add_origin(source, path)

    def lay(self, entry: Entry, tree: str | None = None) -> None:
        try:
            if entry.kind is Kind.ABSENT:
                with suppress(OSError):  # its folder is absent too
                    self._remove(self.places.resolve(entry.path, follow=False))
            elif entry.kind is Kind.DIR:
                self._lay_folder(entry, tree)
            else:
                self._lay_file(entry, tree)
        except PermissionError:
            if not tree:  # at boot, it merely lies in a folder that the machine denies
                raise

    def show(self, path: str, source: str) -> None:
        if not os.path.exists(source):
            return
        place = self._with_folders(path, follow=True)
        if place.access is Access.OWN and self.places.is_mount(place.path):
            for name in names_to_show(source):
                if not os.path.lexists(self.places.child(place, name).real):
                    self.places.mount(f"{place.path}/{name}", f"{source}/{name}")
        elif place.real != source:
            self.places.mount(place.path, source)

    def real_path(self, path: str) -> str:
        return self.places.resolve(path).real

    def find(self, path: str, follow: bool, thread: int) -> tuple[str, str]:
        """Look a path up for a trace, as `tracing.Finder` describes."""
        place = self.places.resolve(path, follow=follow, thread=thread)
        os.lstat(place.real)
        return place.path, place.real

    def locate(self, path: str) -> tuple[str, bool]:
        """A real path with what the scenario sees at `path`. As in `View`, True marks it real."""
        self.places.forget()  # the harness changes the scenario's folders without telling us
        try:
            place = self.places.resolve(path)
        except FileNotFoundError:
            folder, name = os.path.split(path)
            return f"{self.locate(folder)[0]}/{name}", True
        except OSError:
            return self.places.at(path).real, True
        if place.access is Access.READ_ONLY and self.places.holds_mounts(place.path):
            self._copies += 1
            self._link_all(place, copy := f"{self._folder}/seen{self._copies}")
            return copy, True
        return place.real, True

    def _lay_own_places(self, layout: Layout) -> None:
        places = self.places
        places.mount("/proc/1", f"/proc/{os.getpid()}")
        places.mount("/dev", f"{layout.tree}/dev")
        for name in _HOSTS_OWN:
            if os.path.lexists(path := f"/dev/{name}"):
                places.mount(path, path, Access.SHARED if name == "pts" else Access.READ_ONLY)
        if layout.console:
            places.mount("/dev/console", layout.console)
        for number, path in enumerate(_FRESH_FOLDERS):
            os.makedirs(real := f"{self._folder}/own{number}")
            with suppress(PermissionError):  # the machine denies all of /dev
                self.add_writable(path, real, ours=True)
            if path == "/run":
                os.makedirs(f"{real}/user/{layout.uid}", 0o700)
                places.mount(OWN, layout.tree + OWN)
        if layout.temporary:
            self.add_writable("/tmp", layout.temporary, ours=True)

    def _lay_file(self, entry: Entry, tree: str | None) -> None:
        place = self._with_folders(entry.path)
        if tree and not needs_a_mount(entry) and place.access is not Access.OWN:
            self.places.mount(place.path, tree + entry.path)
        else:
            self._write(with_content(entry, tree), self._make_room(place))

    def _lay_folder(self, entry: Entry, tree: str | None) -> None:
        place = self._with_folders(entry.path, follow=not entry.exclusive)
        is_own = place.access is Access.OWN
        if entry.exclusive and tree and not (is_own and self.places.is_mount(place.path)):
            self.places.mount(place.path, tree + entry.path)
            if place.path != entry.path:  # the host has a link on the way, as /lib often is
                self.places.add_origin(tree + entry.path, place.path)
            return
        real = place.real
        is_emptied = (entry.exclusive and not tree) or not (is_own or entry.mode)
        if is_emptied or not os.path.isdir(real):
            os.mkdir(real := self._make_room(place))
        elif not is_own:
            os.stat(f"{real}/.")  # raises if it was denied: we no longer have what it held
            return
        os.chmod(real, entry.mode if is_own else entry.mode and 0o755)
        self.places.forget()

    def _with_folders(self, path: str, *, follow: bool = False) -> Place:
        """The place of `path`, once the folders above it exist."""
        try:
            return self.places.resolve(path, follow=follow)
        except (FileNotFoundError, NotADirectoryError):
            folder = self._with_folders(os.path.dirname(path), follow=True)
            if not os.path.isdir(folder.real):
                os.mkdir(self._make_room(folder))
            return self.places.child(folder, os.path.basename(path))

    def _make_room(self, place: Place) -> str:
        """Remove what is at the place, and return the real path at which to put its successor."""
        if place.access is Access.OWN:
            self._remove(place)
            return place.real
        real = self._laid + place.path
        self.places.mount(place.path, real)
        _delete(real)
        os.makedirs(os.path.dirname(real), exist_ok=True)
        return real

    def _remove(self, place: Place) -> None:
        if place.access is Access.OWN:
            if self.places.holds_mounts(place.path):
                self.places.mount(place.path, place.real, Access.OWN)  # which drops those in it
            _delete(place.real)
        elif os.path.lexists(place.real):
            self.places.hide(place.path)
            _delete(self._laid + place.path)
        self.places.forget()

    def _write(self, entry: Entry, real: str) -> None:
        if entry.kind is Kind.DEVICE:
            opens = entry.mode & stat.S_IRUSR and not entry.read_fault
            _write_sparse(real, DEVICE_BYTES, 0o666 if opens else 0o060)
            self.devices[os.stat(real).st_ino] = entry.path
        elif entry.read_fault:
            _write_sparse(real, _FAULTY_FILE_BYTES, 0o444)
            self._add_fault(self.places.inside(real), real, entry.read_fault)
        else:
            write_entry(entry, real)

    def _renew_mirror(self) -> None:
        remove_tree(self.mirror)
        self._link_all(self.places.at(OWN), self.mirror + OWN)

    def _link_all(self, folder: Place, copy: str) -> None:
        """Make the real folder `copy`, with a link to each of the files that `folder` shows."""
        os.makedirs(copy)
        for name, _ in self.places.listing(folder):
            place = self.places.child(folder, name)
            if place.access is Access.READ_ONLY and self.places.holds_mounts(place.path):
                self._link_all(place, f"{copy}/{name}")
                continue
            with suppress(OSError):  # a link that leads nowhere is copied as one
                place = self.places.resolve(place.path)
            os.symlink(place.real, f"{copy}/{name}")


def _write_sparse(real: str, size: int, mode: int) -> None:
    with open(real, "xb") as file:
        file.truncate(size)
    os.chmod(real, mode)


def _delete(real: str) -> None:
    remove_tree(real)
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(real)
