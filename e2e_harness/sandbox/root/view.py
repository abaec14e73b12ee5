"""The file system as a scenario sees it, changed from inside its mount namespace."""

import os
import stat
from collections.abc import Callable

from e2e_harness.base import linux
from e2e_harness.base.paths import is_within
from e2e_harness.machine.render.entries import Entry, Kind, write_entry
from e2e_harness.machine.running import OWN_PROCESSES, ROOTS_FOLDERS, WRITABLE
from e2e_harness.sandbox.orders import DiskOrders
from e2e_harness.sandbox.root.disk import DiskLayers, as_roots
from e2e_harness.sandbox.root.editor import MountEditor, is_a, nearest
from e2e_harness.sandbox.root.grafts import with_content
from e2e_harness.sandbox.root.layout import STORE, Overlay, needs_a_mount
from e2e_harness.sandbox.root.mirror import bind_again
from e2e_harness.sandbox.root.overlay import mount_changeable
from e2e_harness.sandbox.root.stages import names_to_show


class View(MountEditor):
    """The `ChangeableRoot` of namespaces. The host's own root stays readable at the path `host`."""

    def __init__(self, host: str, failing_file: Callable[[str, int, str], str]) -> None:
        super().__init__()
        self.host = host
        self._failing_file = failing_file
        self._stored = 0

    def lay(self, entry: Entry, tree: str | None = None) -> None:
        cached = tree and self.host + tree
        if entry.path.rpartition("/")[0] in self._new_in_sys and _is_plain(entry):
            write_entry(with_content(entry, cached), entry.path)  # a driver brings thousands
            self._new_in_sys.update([entry.path] if entry.kind is Kind.DIR else [])
            return
        if self._new_in_sys and not _is_plain(entry) and entry.path.startswith("/sys/"):
            self._seal()  # or what is mounted from those folders would stay writable
        if tree and _has_its_mount_point(entry):  # a withheld GPU has hundreds of faulty files
            linux.bind(self._special_file(entry, entry.path), entry.path)
            return
        path = _through_links(entry.path)
        if self._has_disk and nearest(ROOTS_FOLDERS, path):
            entry = as_roots(entry)
        if entry.kind is Kind.ABSENT:
            self._remove(path)
        elif entry.kind is Kind.DIR:
            self._lay_folder(entry, path, cached)
        elif needs_a_mount(entry):
            self.cover(path, self._special_file(entry, path))
        elif entry.kind is Kind.FILE and is_a(path, stat.S_ISREG) and not self._is_ours(path):
            linux.bind(cached + entry.path if cached else self._store(entry), path)
            if not cached:  # the cache is read-only already, like all of the host
                linux.set_read_only(path)
        else:
            self._make_room(path)
            write_entry(with_content(entry, cached), path)

    def cover(self, path: str, source: str) -> None:
        """Show `source` at `path`."""
        self._mount_point(path, os.stat(source).st_mode)
        linux.bind(source, path)

    def add_tmpfs(self, path: str, mode: str = "755") -> None:
        """An empty folder that the scenario may write."""
        path = _through_links(path)
        self._mount_point(path, stat.S_IFDIR)
        linux.mount_tmpfs(path, mode)
        self._writable.add(path)

    def add_writable(self, path: str, source: str, *, ours: bool) -> None:
        path = linux.real_path(path)
        self.cover(path, self.host + source)
        linux.set_writable(path)
        self._sources[path] = source
        if ours:
            self._writable.add(path)

    def add_overlay(self, overlay: Overlay) -> None:
        path = linux.real_path(overlay.path)
        if self._in_overlay(path):
            return
        if not os.path.exists(path):
            self.show(path, overlay.path)
        if mount_changeable(overlay, self.host):
            self._forget(path)
            self._writable.add(path)
            self._overlaid.add(path)
            self._sources[path] = None

    def open_disk(self, orders: DiskOrders) -> None:
        """Cover the folders that root may write with overlays that show the same."""
        self._has_disk = True
        entries = [entry._replace(path=_through_links(entry.path)) for entry in orders.entries]
        entries = [entry for entry in entries if nearest(ROOTS_FOLDERS, entry.path)]
        if orders.for_sudo:
            self._share_mounts()
        layers = DiskLayers(orders._replace(entries=entries), self.host)
        kept = {*self._writable, *self._sources}
        tops = [top for top in ROOTS_FOLDERS if top not in kept and is_a(top, stat.S_ISDIR)]
        for top in tops:
            os.makedirs(WRITABLE + top)
            overlays = set(layers.mount(top, WRITABLE + top))
            for path in sorted(path for path in kept if is_within(path, top)):
                bind_again(path, WRITABLE + path)
                overlays = {each for each in overlays if not is_within(each, path)}
            linux.bind(WRITABLE + top, top)
            for folders in (self._opened, self._unsealed):
                folders -= {f for f in folders if is_within(f, top) and not nearest(kept, f)}
            self._writable |= overlays
            self._roots |= overlays if orders.for_sudo else set()
        for entry in entries:  # what a plain file or folder cannot show
            is_special = needs_a_mount(entry) or not entry.mode
            if is_special and entry.kind is not Kind.ABSENT and entry.kind is not Kind.LINK:
                self.lay(entry._replace(exclusive=False))

    def show(self, path: str, source: str) -> None:
        path = linux.real_path(path)
        if not os.path.exists(self.host + source) or self._in_overlay(path):
            return
        if path in self._writable or path in self._opened:
            for name in names_to_show(self.host + source):
                if not os.path.lexists(f"{path}/{name}"):
                    self.show(f"{path}/{name}", f"{source}/{name}")
        elif not (os.path.exists(path) and os.path.samefile(path, self.host + source)):
            self.cover(path, self.host + source)
            self._sources[path] = None

    def locate(self, path: str) -> tuple[str, bool]:
        """Where `path` leads, and whether that is a path on the host rather than in this view."""
        path = linux.real_path(path)
        top = nearest(self._sources, path)
        source = self._sources.get(top)
        return (source + path[len(top) :], True) if source else (path, False)

    def _lay_folder(self, entry: Entry, path: str, tree: str | None) -> None:
        if entry.exclusive and tree and path not in self._writable:
            self.cover(path, tree + entry.path)
            return
        if entry.exclusive and not tree:
            self._empty(path)
        self._make_folders(path)
        access = os.stat(path).st_mode & stat.S_IRWXU
        if access == entry.mode & stat.S_IRWXU:
            return
        if self._in_writable(path):
            os.chmod(path, entry.mode)
        elif not entry.mode or not access & stat.S_IRUSR:  # elsewhere only a denial can be told
            self._open_up(path)
            os.chmod(path, entry.mode and 0o755)

    def _share_mounts(self) -> None:
        """Let later changes reach the commands of sudo, and let sudo map its ids."""
        linux.mount("", "/", flags=linux.MS_REC | linux.MS_SHARED)
        linux.mount("", self.host, flags=linux.MS_REC | linux.MS_PRIVATE)
        self._is_shared = True
        os.makedirs(OWN_PROCESSES)
        flags = linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC
        linux.mount("proc", OWN_PROCESSES, "proc", flags, "subset=pid")

    def _special_file(self, entry: Entry, path: str) -> str:
        """Return the file to mount at `path` for a device, or for a file whose reads fail."""
        if entry.kind is not Kind.DEVICE:
            return self._failing_file(path, entry.read_fault, self.host)
        return "/dev/zero" if _may_open(entry) else _denied_device()

    def _store(self, entry: Entry) -> str:
        self._stored += 1
        write_entry(entry, path := f"{STORE}/{self._stored}")
        return path

    def _in_overlay(self, path: str) -> bool:
        return nearest(self._sources, path) in self._overlaid and os.path.exists(path)

    def _is_ours(self, path: str) -> bool:
        return os.path.dirname(path) in self._opened or self._in_writable(path)


def _is_plain(entry: Entry) -> bool:
    """Whether the entry can be laid by writing it, with no mount."""
    is_special = entry.read_fault or entry.exclusive or not (entry.mode or entry.kind is Kind.LINK)
    return entry.kind in (Kind.FILE, Kind.DIR, Kind.LINK) and not is_special


def _has_its_mount_point(entry: Entry) -> bool:
    """Whether it is a special file in /dev or /sys, which at boot hold no link of the host's."""
    if not (needs_a_mount(entry) and entry.path.startswith(("/dev/", "/sys/"))):
        return False
    return is_a(entry.path, stat.S_ISCHR if entry.kind is Kind.DEVICE else stat.S_ISREG)


def _may_open(device: Entry) -> bool:
    return bool(device.mode & stat.S_IRUSR) and not device.read_fault


def _denied_device() -> str:
    """A character device that `open` and `access` both refuse.

    We may not make device nodes, nor change the host's. But a new terminal is ours to chmod.
    """
    _, terminal = os.openpty()  # both ends stay open, or the node would go
    os.fchmod(terminal, 0o060)
    return os.ttyname(terminal)


def _through_links(path: str) -> str:
    """`path` with the links among its folders resolved, such as the host's /lib."""
    parent, _, name = path.rpartition("/")
    return f"{linux.real_path(parent or '/').rstrip('/')}/{name}"
