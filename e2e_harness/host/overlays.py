"""Choose the host's folders that a scenario may change, with its changes thrown away."""

import os
from collections.abc import Iterable
from pathlib import Path

from e2e_harness.base.errors import BadInput
from e2e_harness.base.paths import is_within
from e2e_harness.sandbox.root.layout import Overlay

_NEVER_OVERLAID = ("/dev", "/proc", "/sys")


def make_overlays(
    asked: Iterable[str | Path], caches: Iterable[str], tree: Path, folder: Path
) -> list[Overlay]:
    """Give each of the settings' overlays and the toolchains' caches a store in `folder`."""
    wanted = [os.path.realpath(path) for path in asked]
    for path in wanted:
        _check(path, tree, folder)
    overlays = []
    for number, path in enumerate(sorted({*wanted, *map(os.path.realpath, caches)})):
        (store := folder / f"overlay{number}").mkdir()
        overlays.append(Overlay(path, str(store), may_copy=path in wanted))
    return overlays


def _check(path: str, tree: Path, folder: Path) -> None:
    if any(is_within(path, top) for top in _NEVER_OVERLAID):
        remedy = "Describe its files under the machine's `files`."
        raise BadInput(f"cannot overlay {path}: its files belong to the kernel", remedy)
    if not (os.path.isdir(path) or os.path.isdir(f"{tree}{path}")):
        remedy = "Check the path. For a new, empty folder use `scratch`."
        raise BadInput(f"cannot overlay {path}: there is no such folder", remedy)
    if is_within(str(folder), path):
        remedy = "Name a folder inside it, or set E2E_RUNS_DIR to one outside it."
        raise BadInput(f"cannot overlay {path}: the changes would be kept in it", remedy)
