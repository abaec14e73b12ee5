"""An image's /sys, which is nearly all of its paths. It is kept packed, and unpacked into memory.

The *base* is the /sys that the templates give, which all variants of a machine share. The *patch*
is each folder of it in which `files` and faults have changed something, whole.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base import cache, memory_cache
from e2e_harness.base.errors import Unsupported
from e2e_harness.base.paths import parents
from e2e_harness.base.shared_files import SharedFiles
from e2e_harness.machine.render.entries import (
    ABSENT,
    Entry,
    digest,
    pack,
    unpack,
    write_tree,
)
from e2e_harness.sandbox.root import layout

# The files in an image's folder. BASE holds all that the templates gave, in /sys or not.
BASE, _PATCH, _PLAN = "sysfs-base", "sysfs-patch", "sysfs-plan"
TREE = "root"  # in an image or an unpacked folder: where the machine's paths start
_MOST_MOUNTS = 32
_LARGEST_PATCH = 1 / 3  # of the base


class _Part(NamedTuple):
    key: str = ""  # names the tree by its content
    paths: int = 0


class _Plan(NamedTuple):
    """If both parts are empty, /sys is in the image's own tree."""

    base: _Part = _Part()
    patch: _Part = _Part()
    patched: Sequence[Entry] = ()  # the top folders of the patch


class SysfsMounts(NamedTuple):
    tree: str  # the folder that holds `sys`
    patch: str | None = None  # the folder from which `patched` are to be mounted over that
    patched: Sequence[Entry] = ()


class Sysfs:
    """Unpacks an image's /sys when it is asked for, and adds what it then holds to `leases`."""

    def __init__(self, image: Path, leases: list[cache.Lease]) -> None:
        self._image = image
        self._leases = leases
        self._exposed: list[cache.Lease] = []
        self._plan: _Plan = cache.load_value(f"{image}/{_PLAN}")

    def entries(self) -> list[Entry]:
        if not self._plan.base.paths:
            return self._patch()
        inside = tuple(f"{folder.path}/" for folder in self._plan.patched)
        return [e for e in self._base() if not f"{e.path}/".startswith(inside)] + self._patch()

    def whole(self, *, exposed: bool = False) -> str:
        """One folder that holds all of it. An `exposed` one is for programs that could write it."""
        base, patch, _ = self._plan
        both = _Part(base.key + patch.key, base.paths + patch.paths)
        return str(self._tree(both, self.entries, exposed) if both.paths else self._image / TREE)

    def check(self) -> None:
        """Raise if a program has changed an exposed tree, and keep it from later scenarios."""
        for lease in self._exposed:
            if changed := max(lease.changed(), key=len, default=None):
                lease.spoil()
                path = changed.removeprefix(str(lease.folder / TREE)) or "/sys"
                raise Unsupported(
                    f"a program changed {path}, but scenarios share /sys in host-root mode.\n"
                    "Describe that change under `files` or `faults` instead."
                )

    def to_mount(self) -> SysfsMounts:
        """The base and the patch apart, which saves unpacking a whole tree for each variant."""
        plan = self._plan
        if plan.patched:
            base, patch = self._tree(plan.base, self._base), self._tree(plan.patch, self._patch)
            if base.stat().st_dev == patch.stat().st_dev:  # or `find -xdev` would miss the patch
                return SysfsMounts(str(base), str(patch), plan.patched)
        return SysfsMounts(self.whole())

    def _base(self) -> list[Entry]:
        return _in_sysfs(unpack((self._image / BASE).read_bytes()))

    def _patch(self) -> list[Entry]:
        return unpack((self._image / _PATCH).read_bytes())

    def _tree(self, part: _Part, entries: Callable[[], list[Entry]], exposed: bool = False) -> Path:
        self._leases.append(lease := _unpacked(part, entries, shared=not exposed))
        if exposed:
            self._exposed.append(lease)
        return lease.folder / TREE


def write_sysfs(from_templates: list[Entry], rendered: list[Entry], image: Path) -> None:
    """Write all but BASE into the image, and unpack what a boot will ask for."""
    base = _in_sysfs(from_templates)
    is_variant = from_templates != [e for e in rendered if e.kind is not ABSENT]
    patched, patch = _difference(base, _in_sysfs(rendered)) if is_variant else ([], [])
    used_base = _unpack_ahead([] if patch and not patched else base)
    (image / _PATCH).write_bytes(pack(patch))
    cache.store_value(image / _PLAN, _Plan(used_base, _unpack_ahead(patch), patched))


def write_sysfs_in_place(rendered: list[Entry], image: Path, files: SharedFiles) -> None:
    """Write /sys into the image's own tree, where nothing else shares it."""
    entries = _in_sysfs(rendered)
    write_tree(_in_no_order(entries), image / TREE, files.write)
    (image / _PATCH).write_bytes(pack(entries))
    cache.store_value(image / _PLAN, _Plan())


def _in_sysfs(rendered: Iterable[Entry]) -> list[Entry]:
    """The entries of /sys, with those that the sandbox adds. It adds none among the devices."""
    present = layout.for_the_host([entry for entry in rendered if entry.kind is not ABSENT])
    devices = [entry for entry in present if entry.path.startswith("/sys/devices/")]
    others = layout.with_mount_points(e for e in present if not e.path.startswith("/sys/devices/"))
    return [entry for entry in others if layout.in_sysfs(entry.path)] + devices


def _difference(base: list[Entry], wanted: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """The folders to replace, and their entries. If that gains little: none, and all entries."""
    left = {entry.path: entry for entry in base}
    changed = [entry.path for entry in wanted if left.pop(entry.path, None) != entry]
    folders = {path.rpartition("/")[0] for path in (*changed, *left)}
    tops = {folder for folder in folders if folders.isdisjoint(parents(folder or "/"))}
    if len(tops) > _MOST_MOUNTS or tops & {"", "/sys"}:
        return [], wanted
    inside = tuple(f"{top}/" for top in tops)
    patch = [entry for entry in wanted if entry.path in tops or entry.path.startswith(inside)]
    if len(patch) > len(base) * _LARGEST_PATCH:
        return [], wanted
    return [entry._replace(exclusive=True) for entry in patch if entry.path in tops], patch


def _unpack_ahead(entries: list[Entry]) -> _Part:
    if not entries:
        return _Part()
    _unpacked(part := _Part(digest(entries), len(entries)), lambda: entries).release()
    return part


def _unpacked(part: _Part, entries: Callable[[], list[Entry]], shared: bool = True) -> cache.Lease:
    def write(draft: Path, files: SharedFiles) -> None:
        write_tree(_in_no_order(entries()), draft / TREE, files.write)

    return memory_cache.find_or_unpack(part.key, part.paths, write, shared=shared)


def _in_no_order(entries: Sequence[Entry]) -> list[Entry]:
    """Folder by folder, with the names mixed: a tmpfs lists them by age, but sysfs by a hash."""
    from zlib import crc32

    def place(entry: Entry) -> tuple[str, int]:
        folder, _, name = entry.path.rpartition("/")
        return folder, crc32(name.encode(errors="replace"))

    return sorted(entries, key=place)
