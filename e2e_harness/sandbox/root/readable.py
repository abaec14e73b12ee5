"""Decide which of the host's programs and paths a scenario keeps.

What the suite needs is shown again where the simulation has covered it. On PATH, a folder that
holds a tool which describes the host is replaced by a cached folder of links to all the rest.
"""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base import cache
from e2e_harness.base.paths import is_within
from e2e_harness.sandbox.launch import write_launcher
from e2e_harness.sandbox.root.layout import is_host_gpu_software

# Folders that a scenario gets fresh, or that a machine may replace.
_COVERED = ("/tmp", "/var/tmp", "/dev/shm", "/run", "/opt", "/mnt", "/usr/local")
_LONGEST_SHEBANG = 256
_MOST_LINKS = 8


@lru_cache
def paths_to_show(
    also_covered: tuple[str, ...],
    *,
    paths: tuple[str, ...] = (),
    program_folders: tuple[str, ...] = (),
    programs: tuple[str, ...] = (),
) -> dict[str, str]:
    """Path inside: the host's real path. Folders come before what they hold."""
    covered = (*_COVERED, *also_covered)
    needed = set(paths).union(
        *map(_needs_of_folder, program_folders), *map(_needs_of_program, programs)
    )
    shown = {}
    for path in needed:
        real = os.path.realpath(path)
        for spelling in {os.path.abspath(path), real}:
            if any(is_within(spelling, top) for top in covered):
                shown[spelling] = real
    return dict(sorted(shown.items()))


def _needs_of_folder(folder: str) -> Iterator[str]:
    """A folder of programs, and the installation that it is the `bin` of."""
    prefix = os.path.dirname(folder)
    signs = (os.path.isdir(f"{prefix}/{name}") for name in ("lib", "conda-meta"))
    is_installation = os.path.basename(folder) == "bin" and any(signs)
    if is_installation and prefix not in _COVERED:
        yield prefix
        if os.path.exists(f"{prefix}/pyvenv.cfg"):
            yield os.path.dirname(os.path.dirname(os.path.realpath(f"{folder}/python")))
    elif folder not in _COVERED:
        yield folder


def _needs_of_program(program: str, _depth: int = 0) -> Iterator[str]:
    """The program, the files beside it, what it links to, and the same for its interpreter."""
    if is_host_gpu_software(program) or _depth > _MOST_LINKS:
        return
    yield program
    yield from _needs_of_folder(os.path.dirname(program))
    with suppress(OSError):
        if os.path.islink(program):
            following = os.path.join(os.path.dirname(program), os.readlink(program))
        else:
            with open(program, "rb") as file:
                start = file.readline(_LONGEST_SHEBANG)
            words = start[2:].split() if start.startswith(b"#!") else []
            following = os.fsdecode(words[0]) if words else ""
        if os.path.isabs(following):
            yield from _needs_of_program(os.path.normpath(following), _depth + 1)


class FilteredPath(NamedTuple):
    folders: list[str]
    originals: list[str]  # the real folders behind them, which must stay readable
    leases: list[cache.Lease]


# By each folder's identity and age, and what is hidden: its key in the cache, if it needs one.
_known: dict[tuple[object, ...], str | None] = {}


def filtered_path(folders: Iterable[str], hidden: Collection[str]) -> FilteredPath:
    result = FilteredPath([], [], [])
    names = frozenset(hidden)
    seen = set()
    for folder in folders:
        try:
            found = os.stat(folder)
        except OSError:
            continue
        identity = (found.st_dev, found.st_ino, found.st_mtime_ns)
        # On WSL our own environment may well be on a Windows drive.
        ours = folder == os.path.dirname(sys.executable)
        if identity in seen or (is_host_gpu_software(folder) and not ours):
            continue
        seen.add(identity)
        result.originals.append(folder)
        if (folder, identity, names) not in _known:
            clean = not any(os.access(f"{folder}/{name}", os.X_OK) for name in names)
            key = None if clean else cache.key_of("path", folder, identity, sorted(names))
            _known[folder, identity, names] = key
        if key := _known[folder, identity, names]:
            result.leases.append(cache.find_or_build(key, partial(_link_the_rest, folder, names)))
            folder = f"{result.leases[-1].folder}/bin"
        result.folders.append(folder)
    return result


def _link_the_rest(folder: str, hidden: Collection[str], draft: Path) -> None:
    (draft / "bin").mkdir()
    in_venv = os.path.exists(f"{folder}/../pyvenv.cfg")
    for name in os.listdir(folder):
        if in_venv and name.startswith("python"):  # through a link it would miss its venv
            write_launcher(draft / "bin" / name, [f"{folder}/{name}"])
        elif name not in hidden:
            os.symlink(f"{folder}/{name}", f"{draft}/bin/{name}")
