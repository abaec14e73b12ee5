"""The folders that the settings `overlay`, `scratch` and `writable` open for writing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path

from e2e_harness.base.errors import BadInput
from e2e_harness.base.paths import is_within
from e2e_harness.inputs.settings import Settings
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.sandbox.root.layout import OWN, SHARED_MEMORY, Overlay, kernel_version

_KERNELS = ("/dev", "/proc", "/sys")
_FRESH = ("/tmp", "/var/tmp", SHARED_MEMORY, "/run/user")
_FIRST_KERNEL_WITH_XATTRS_IN_MEMORY = (6, 6)  # an overlay needs them to replace a folder


def check_folders(settings: Settings, *, tree: str, home: str, scenarios_folder: str) -> None:
    """Refuse a folder that cannot be opened as its setting promises.

    `tree` is the rendered machine, and `home` is its user's.
    """
    overlays, scratch, writable = (
        [os.path.realpath(path) for path in paths]
        for paths in (settings.overlay, settings.scratch, settings.writable)
    )
    for path in overlays:
        _check_overlay(path, tree, home, scenarios_folder)
    for key, paths in (("overlay", overlays), ("scratch", scratch), ("writable", writable)):
        for path in paths:
            if is_within(OWN, path):
                cause = f"the {key} folder {path} would cover {OWN}, which the simulation needs"
                raise BadInput(cause, "Name another folder in /run.")
    # A writable folder is laid last, so it would cover one whose changes are to be thrown away.
    for key, paths in (("overlay", overlays), ("scratch", scratch)):
        for path, folder in product(paths, writable):
            if path != folder and is_within(path, folder):
                cause = f"the {key} folder {path} lies in {folder}, where every write is kept"
                raise BadInput(cause, "Make only the folders beside it writable.")


def make_overlays(
    asked: Iterable[str | Path], caches: Iterable[str], folder: Path
) -> list[Overlay]:
    """Give each of the settings' overlays and the toolchains' caches a store in `folder`.

    With no overlay asked for, no large build is likely. The caches' changes then stay in memory,
    which saves making and removing six folders on the disk for each.
    """
    wanted = [os.path.realpath(path) for path in asked]
    if not wanted and kernel_version() >= _FIRST_KERNEL_WITH_XATTRS_IN_MEMORY:
        return [Overlay(path, "", False) for path in sorted(set(map(os.path.realpath, caches)))]
    overlays = []
    for number, path in enumerate(sorted({*wanted, *map(os.path.realpath, caches)})):
        (store := folder / f"overlay{number}").mkdir()
        overlays.append(Overlay(path, str(store), may_copy=path in wanted))
    return overlays


def links_into_overlays(settings: Settings, paths: Iterable[str]) -> list[Entry]:
    """A link for each of `paths` that reaches an overlay through one.

    Shown in the usual way, such a path would be the host's read-only folder.
    """
    overlays = [os.path.realpath(path) for path in settings.overlay]
    spellings = (os.path.abspath(str(path)) for path in (*settings.overlay, *paths))
    return [
        Entry(path, Kind.LINK, content=os.fsencode(real))
        for path in (spellings if overlays else ())
        if (real := os.path.realpath(path)) != path
        and any(is_within(real, overlay) for overlay in overlays)
    ]


def notes_on_writable(settings: Settings, grafts: Sequence[Entry]) -> Iterator[str]:
    """Name each writable folder that shows the host's files in place of the machine's."""
    for folder in map(os.path.realpath, settings.writable):
        described = (each for each in grafts if each.kind is not Kind.DIR or each.exclusive)
        for entry in described:
            if is_within(entry.path, folder):
                yield (
                    f"The writable folder {folder} covers the machine's {entry.path}, so programs "
                    "see the host's files there. To keep the machine's, use `overlay`."
                )
                break


def _check_overlay(path: str, tree: str, home: str, scenarios_folder: str) -> None:
    if any(is_within(path, top) for top in _KERNELS) and not is_within(path, SHARED_MEMORY):
        cause = "its files belong to the kernel"
        remedy = "Describe its files under the machine's `files`."
    elif not (os.path.isdir(path) or os.path.isdir(tree + path)):
        cause = "there is no such folder"
        remedy = "Check the path. For a new, empty folder use `scratch`."
    elif path in (*_FRESH, os.path.realpath(home)):
        cause = "each machine gets an empty one of its own, which it may write"
        remedy = "Name a folder inside it."
    elif is_within(scenarios_folder, path):
        cause = "the changes would be kept in it"
        remedy = "Name a folder inside it, or set E2E_RUNS_DIR to one outside it."
    else:
        return
    raise BadInput(f"cannot overlay {path}: {cause}", remedy)
