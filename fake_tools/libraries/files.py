"""Put a machine's GPU libraries where programs find them, and keep the host's drivers from view."""

import json
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.paths import parents
from e2e_harness.fake_tools.libraries.installed import (
    PROCESSOR,
    InstalledLibrary,
    check_faults,
    installed_libraries,
)
from e2e_harness.fake_tools.libraries.ld_cache import (
    FLAGS,
    LD_CACHE,
    CachedLibrary,
    read_cache,
    write_cache,
)
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.render.entry_tree import DESCRIBED, relative_target
from e2e_harness.machine.running import (
    EGL_DRIVERS,
    LIBRARY_PATH,
    LIBRARY_SOCKET,
    LOADERS,
    OPENCL_DRIVERS,
    VULKAN_DRIVERS,
)
from e2e_harness.machine.software import MESA_EGL, is_absent, library_files, library_name
from e2e_harness.machine.stack import stacks
from e2e_harness.machine.vendor import driver_libraries, vendors
from e2e_harness.sandbox.root.layout import is_host_gpu_software

_SOURCE = "libraries"
# The loader searches these even for a name that its cache lacks.
_SEARCHED = (f"/usr/lib/{PROCESSOR}-linux-gnu", "/usr/lib64", "/usr/lib")


def library_entries(seen: Observed, rendered: Sequence[Entry]) -> Iterator[Entry]:
    """What to lay over the rendered machine, whose own `files` and faults are left as they are."""
    described = {entry.path for entry in rendered if entry.source in DESCRIBED}
    not_folders = {e.path for e in rendered if e.path in described and e.kind is not Kind.DIR}
    for entry in _entries(seen, described):
        if entry.path not in described and not_folders.isdisjoint(parents(entry.path)):
            yield entry


def _entries(seen: Observed, described: Container[str]) -> Iterator[Entry]:
    hosts = _hosts_libraries()
    hidden = _hidden_libraries()
    kept = [row for row in hosts if row not in hidden]
    yield from _hiding(hidden)
    if PROCESSOR not in FLAGS:
        return
    on_host = {row.name: row.path for row in kept if row.flags == FLAGS[PROCESSOR]}
    # If the description has a file of its own in that place, the library stays at its soname.
    files = {name: at for name, at in library_files(seen.machine).items() if at not in described}
    by_name: dict[str, str] = {}
    loaders: dict[str, str] = {}
    for library in installed_libraries(seen):
        check_faults(seen.machine, library)
        setting = seen.machine.libraries.get(library.name)
        is_real = bool(setting and setting.mode == "real")
        file, *links = library.paths
        if os.path.dirname(file) == LOADERS:
            if is_real:
                yield _hosts_own(library)
            elif not _can_stand_in(on_host.get(library.soname), seen):
                loaders[library.soname] = file
                yield from _missing_loader(library)
            continue
        if library.soname in seen.libraries:
            yield from [_hosts_own(library)] if is_real else _written(library, files)
        yield from (_link(path, file) for path in links if os.path.basename(path) in seen.libraries)
        for path in library.paths:
            name = os.path.basename(path)
            if (library.simulated and not is_real) or not _can_stand_in(on_host.get(name), seen):
                by_name[name] = path
    unwanted = [row for row in kept if is_absent(seen.machine, row.name)]
    yield from (Entry(_real_folder(row.path), Kind.ABSENT, source=_SOURCE) for row in unwanted)
    added = [CachedLibrary(name, at, FLAGS[PROCESSOR]) for name, at in (by_name | loaders).items()]
    kept = [row for row in kept if row not in unwanted]
    if added or len(kept) < len(hosts):
        yield Entry(LD_CACHE, Kind.FILE, 0o444, write_cache(kept, added), _SOURCE)
    yield from _for_library_path(by_name, [*hidden, *unwanted])
    yield from _for_loaders(seen)


def _missing_loader(library: InstalledLibrary) -> Iterator[Entry]:
    """The gap for a loader that the host lacks."""
    yield from _written(library, {})
    # In host-root mode, Python's find_library can find only this name.
    yield _link(f"{LOADERS}/{library.name}.so", library.paths[0])
    if library.soname == MESA_EGL:  # a program may bring the loader of EGL to a host with no Mesa
        yield _text(f"{EGL_DRIVERS}/50_mesa.json", _manifest(library.paths[0]))


def _can_stand_in(hosts_library: str | None, seen: Observed) -> bool:
    """Most of the host's runtimes read the simulated machine, so a gap must not shadow them."""
    if not (hosts_library and os.path.exists(hosts_library)):
        return False
    return not any(stack.misleads(hosts_library) for stack in stacks(seen.machine).values())


def _for_loaders(seen: Observed) -> Iterator[Entry]:
    """Lead the loaders of OpenCL, Vulkan and EGL to a driver, so that they end in a gap."""
    for name, vendor in vendors().items():
        if path := seen.libraries.get(vendor.opencl_driver):
            yield _text(f"{OPENCL_DRIVERS}/{name}.icd", path)
        if path := seen.libraries.get(vendor.vulkan_driver):
            yield _text(f"{VULKAN_DRIVERS}/{name}_icd.json", _manifest(path))
        if path := seen.libraries.get(vendor.egl_driver):
            yield _text(f"{EGL_DRIVERS}/10_{name}.json", _manifest(path))


def _manifest(library: str) -> str:
    driver = {"library_path": library, "api_version": "1.3.0"}
    return json.dumps({"file_format_version": "1.0.0", "ICD": driver})


def _text(path: str, line: str) -> Entry:
    return Entry(path, Kind.FILE, 0o444, f"{line}\n".encode(), _SOURCE)


def _written(library: InstalledLibrary, files: Mapping[str, str]) -> Iterator[Entry]:
    path = files.get(library.soname, library.paths[0])
    yield Entry(path, Kind.FILE, 0o555, library.file(PROCESSOR, LIBRARY_SOCKET.encode()), _SOURCE)
    if path != library.paths[0]:
        yield _link(library.paths[0], path)


def _hosts_own(library: InstalledLibrary) -> Entry:
    """A link to the host's library of that name, or a copy if the simulation hides it."""
    rows = [row for row in _hosts_libraries() if library_name(row.name) == library.name]
    rows = [row for row in rows if row.flags == FLAGS[PROCESSOR] and os.path.exists(row.path)]
    if not rows:
        raise Unsupported(
            f"`libraries` asks for the host's own {library.name}, which is not installed.\n"
            "Install it, so that `ldconfig -p` lists it, or take `real` out of the description."
        )
    row = next((row for row in rows if row.name == library.soname), rows[0])
    source = os.path.realpath(row.path)
    if row in _hidden_libraries() or source in library.paths:
        return Entry(library.paths[0], Kind.FILE, 0o555, Path(source).read_bytes(), _SOURCE)
    return Entry(library.paths[0], Kind.LINK, 0o777, os.fsencode(source), _SOURCE)


def _hiding(hidden: Sequence[CachedLibrary]) -> Iterator[Entry]:
    folders = {*_SEARCHED, *(os.path.dirname(_real_folder(row.path)) for row in hidden)}
    for folder in sorted(folders):
        if not is_host_gpu_software(folder):  # which is hidden whole
            for glob in driver_libraries():
                yield Entry(f"{folder}/{glob}", Kind.ABSENT, source=_SOURCE)


def _for_library_path(ours: Mapping[str, str], hidden: Sequence[CachedLibrary]) -> Iterator[Entry]:
    """A folder for LD_LIBRARY_PATH, where the host's ld.so.cache cannot be replaced.

    It has a link to each of our libraries, and an empty file in place of each hidden one.
    """
    for folder in (LIBRARY_PATH, LOADERS):  # glibc never looks again in a folder that was missing
        yield Entry(folder, Kind.DIR, 0o555, source=_SOURCE)
    for name in sorted({row.name for row in hidden}.difference(ours)):
        yield Entry(f"{LIBRARY_PATH}/{name}", Kind.FILE, source=_SOURCE)
    yield from (_link(f"{LIBRARY_PATH}/{name}", path) for name, path in ours.items())


def _link(path: str, target: str) -> Entry:
    return Entry(path, Kind.LINK, 0o777, relative_target(path, target).encode(), _SOURCE)


def _real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


@cache
def _hosts_libraries() -> list[CachedLibrary]:
    return read_cache(Path(LD_CACHE).read_bytes()) if os.path.exists(LD_CACHE) else []


@cache
def _hidden_libraries() -> list[CachedLibrary]:
    """The host's libraries that belong to a GPU driver, or lie in a folder that we hide."""
    globs = driver_libraries()
    folders = {os.path.dirname(row.path) for row in _hosts_libraries()}
    gone = {folder for folder in folders if is_host_gpu_software(os.path.realpath(folder))}
    return [
        row
        for row in _hosts_libraries()
        if os.path.dirname(row.path) in gone or any(fnmatchcase(row.name, glob) for glob in globs)
    ]
