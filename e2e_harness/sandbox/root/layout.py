"""What a scenario's root is made of: the machine's entries, and the sandbox's own places."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.paths import for_the_os, is_within, parents
from e2e_harness.machine import running
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.vendor import vendors

OWN = running.FOLDER
REAL_PROC = f"{OWN}/proc"
STAGE = f"{OWN}/stage"  # where a folder is filled before it is shown
STORE = f"{OWN}/store"  # files that are mounted over others
ZERO_IN_SYSFS = f"{STORE}/zero"  # where the number of /dev/zero leads; see drm_nodes.py
SCENARIO_FOLDERS = ("state", "work", "artifacts", "programs")

HOST_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {
    "fd": b"/proc/self/fd",
    "stdin": b"/proc/self/fd/0",
    "stdout": b"/proc/self/fd/1",
    "stderr": b"/proc/self/fd/2",
    "ptmx": b"pts/ptmx",
}
_SOFTWARE_FOLDERS = ("/opt", "/usr/local")
_SHARED_MEMORY = "/dev/shm"
_NEEDED_FOLDERS = ("/proc", "/run", "/tmp", _SHARED_MEMORY)
_OWN_PLACES = (OWN, *(f"/dev/{name}" for name in (*HOST_DEVICES, *_DEVICE_LINKS, "console", "pts")))
# They lead to another folder for each process that looks, so no mount can cover them for all.
_PER_PROCESS = ("/proc/self/", "/proc/thread-self/", "/proc/net/")


class Overlay(NamedTuple):
    """A folder that is writable with its contents kept, and whose changes are thrown away."""

    path: str
    store: str  # an empty folder of the scenario's, for the changes; "" keeps them in memory
    may_copy: bool  # False for a toolchain's cache, which is too large to copy


# /etc/profile may reset PATH. This runs next, and the scripts after it add to PATH as usual.
_PROFILE = Entry(
    "/etc/profile.d/00-e2e-harness.sh", Kind.FILE, content=f". {running.LOGIN_PATH}\n".encode()
)


class Layout(NamedTuple):
    """All that the supervisor needs to build a root. Paths on the host hold no links."""

    tree: str  # the rendered machine, in the cache
    grafts: Sequence[Entry]
    uid: int
    gid: int
    hostname: str
    writable: Mapping[str, str]  # path inside: the scenario's folder that holds it
    shown: Mapping[str, str]  # path inside: the host's path, which stays readable
    shared: Mapping[str, str]  # path inside: the host's path, which the scenario may write
    linked_proc: str | None  # see procfs.py
    ioctl_letters: str  # the types of the driver calls to answer
    temporary: str | None = None  # the scenario's folder that is its /tmp
    console: str | None = None  # the caller's terminal
    overlays: Sequence[Overlay] = ()  # folders come before what they hold
    trapped_in: str | None = None  # in syscalls mode, an empty folder for the mode's own files
    sysfs_tree: str | None = None  # the folder that holds `sys`, if `tree` does not
    sysfs_patch: str | None = None  # the one that holds the grafts below /sys, if that does not

    def tree_for(self, path: str) -> str:
        """The folder in the cache from which the graft at `path` comes."""
        patch = self.sysfs_patch if path != "/sys" else None
        return (patch or self.sysfs_tree or self.tree) if in_sysfs(path) else self.tree


def in_sysfs(path: str) -> bool:
    return path.startswith("/sys/") or path == "/sys"


def needs_a_mount(entry: Entry) -> bool:
    """Whether no plain file can stand for it."""
    return entry.kind is Kind.DEVICE or bool(entry.read_fault)


def for_the_host(entries: Iterable[Entry]) -> list[Entry]:
    """The entries, with paths that this host's locale can spell."""
    return [e if e.path.isascii() else e._replace(path=for_the_os(e.path)) for e in entries]


def refuse_clashes(entries: Iterable[Entry]) -> None:
    """Refuse a user's entry that the sandbox's own places would overrule, or that breaks them."""
    for entry in entries:
        if entry.source in ("files", "faults") and (
            any(is_within(entry.path, place) for place in _OWN_PLACES)
            or (entry.path in _NEEDED_FOLDERS and entry.kind is not Kind.DIR)
            or (entry.path in ("/run", _SHARED_MEMORY) and not entry.mode)
            or (entry.path == "/proc" and entry.exclusive)
        ):
            raise Unsupported(
                f"{entry.path} cannot be changed, since the sandbox itself needs it.\n"
                f"Take it out of `{entry.source}`."
            )


def without_per_process(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Refuse a user's file that each process has to itself. A trap answers for the templates'."""
    for entry in entries:
        if not f"{entry.path}/".startswith(_PER_PROCESS):
            yield entry
        elif entry.kind is not Kind.DIR and entry.source in ("files", "faults"):
            raise Unsupported(
                f"{entry.path} cannot be simulated here, since each process has its own.\n"
                "Take it out of the description. The files of /proc/1 can be simulated."
            )


def with_mount_points(entries: Iterable[Entry]) -> list[Entry]:
    """The entries, plus the sandbox's own files and the places on which it mounts things."""
    by_path = {entry.path: entry for entry in entries}
    denied = {path for path, entry in by_path.items() if entry.kind is Kind.DIR and not entry.mode}
    folders = ["/run", "/dev/pts", _SHARED_MEMORY, REAL_PROC, STAGE, STORE]
    folders += [f"{OWN}/{name}" for name in SCENARIO_FOLDERS]
    own = [
        *(Entry(path, Kind.DIR, 0o755) for path in folders),
        *(Entry(f"/dev/{name}", Kind.FILE, 0o666) for name in (*HOST_DEVICES, "console")),
        *(Entry(f"/dev/{name}", Kind.LINK, content=to) for name, to in _DEVICE_LINKS.items()),
        *(
            Entry(path, Kind.DIR, 0 if path in denied else 0o755, exclusive=True)
            for path in ("/dev", "/sys", OWN)
        ),
    ]
    if "/dev/dri" in by_path and "/sys/dev/char" in by_path.keys() - denied:
        own.append(Entry("/sys/dev/char/1:5", Kind.LINK, content=ZERO_IN_SYSFS.encode()))
    above = filter(None, map(by_path.get, parents(_PROFILE.path)))
    if all(folder.kind is Kind.DIR and not folder.exclusive for folder in above):
        by_path.setdefault(_PROFILE.path, _PROFILE)
    by_path |= {entry.path: entry for entry in own}
    return [by_path[path] for path in sorted(by_path)]


def grafts_of(entries: Sequence[Entry]) -> list[Entry]:
    """Pick the grafts: entries that are laid one by one, since no mounted folder brings them.

    They are copied at each boot, so a file that can be read in the tree leaves its content there.
    """
    covered: set[str] = set()
    grafts = []
    for entry in entries:
        inside = _is_below(entry.path, covered) and not entry.path.startswith(f"{_SHARED_MEMORY}/")
        if entry.kind is Kind.DIR and (inside or entry.exclusive):
            covered.add(entry.path)
        if not inside or needs_a_mount(entry):
            grafts.append(entry._replace(content=b"") if _is_readable_file(entry) else entry)
    return grafts


def with_content(entry: Entry, tree: str | None) -> Entry:
    """The entry in full, if it is a graft of `tree`."""
    if not (tree and _is_readable_file(entry)):
        return entry
    with open(tree + entry.path, "rb") as file:
        return entry._replace(content=file.read())


def _is_readable_file(entry: Entry) -> bool:
    return entry.kind is Kind.FILE and bool(entry.mode & stat.S_IRUSR)


def on_this_host(grafts: Sequence[Entry], home: str) -> list[Entry]:
    """The grafts, with each absent path or glob replaced by what it hides here, if anything.

    `home` counts as present on any host, since the sandbox makes it.
    """
    named = {entry.path for entry in grafts if entry.kind is not Kind.ABSENT}
    patterns: dict[str, list[str]] = {}
    for entry in grafts:
        if entry.kind is Kind.ABSENT:
            folder, name = entry.path.rpartition("/")[::2]
            patterns.setdefault(folder or "/", []).append(name)
    hidden = [
        posixpath.join(folder, name)
        for folder, globs in patterns.items()
        for name in _matching(folder, globs)
    ]
    hidden += [e.path for e in grafts if e.kind is Kind.ABSENT and is_within(home, e.path)]
    absent = [Entry(path, Kind.ABSENT) for path in hidden if path not in named]
    return absent + [entry for entry in grafts if entry.kind is not Kind.ABSENT]


def difference(old: Sequence[Entry], new: Sequence[Entry]) -> list[Entry]:
    """What to lay over `old` to get `new`, parents first.

    A folder is marked exclusive only if it has just become so, and must be emptied and refilled.
    """
    before = {entry.path: entry._replace(source="") for entry in old}
    after = {entry.path: entry for entry in new}
    needed = {parent for path in after for parent in parents(path)}
    gone = before.keys() - after.keys() - needed
    renewed = {e.path for e in new if e.exclusive} - {e.path for e in old if e.exclusive}
    removed = [Entry(path, Kind.ABSENT) for path in sorted(gone) if not _is_below(path, gone)]
    return removed + [
        entry._replace(exclusive=path in renewed)
        for path, entry in after.items()
        if before.get(path) != entry._replace(source="") or (renewed and _is_below(path, renewed))
    ]


def is_host_gpu_software(path: str) -> bool:
    """Whether it is the host's GPU software, or Windows as WSL shows it. Both stay hidden."""
    names = (name for vendor in vendors().values() for name in vendor.software_names)
    starts = [f"{top}/{name}{end}" for name in names for top in _SOFTWARE_FOLDERS for end in "-./"]
    is_on_drive = path.startswith("/mnt/") and path[6:7] == "/" and "a" <= path[5] <= "z"
    return is_on_drive or f"{path}/".startswith((*starts, "/usr/lib/wsl"))


def kernel_version() -> tuple[int, int]:
    """The first two numbers of the host's Linux."""
    major, minor = os.uname().release.replace("-", ".").replace("+", ".").split(".")[:2]
    return int(major), int(minor)


def _matching(folder: str, globs: Sequence[str]) -> list[str]:
    try:
        return _listed(folder, tuple(globs), os.stat(folder).st_mtime_ns)
    except OSError:
        return []


@lru_cache
def _listed(folder: str, globs: tuple[str, ...], _changed_at: int) -> list[str]:
    if not any("*" in glob for glob in globs):  # so /usr/bin need not be listed
        return [name for name in globs if os.path.lexists(f"{folder}/{name}")]
    starts = tuple(glob.partition("*")[0] for glob in globs)  # far cheaper to try than a glob
    names = (name for name in os.listdir(folder) if name.startswith(starts))
    return [name for name in names if any(fits(name, glob) for glob in globs)]


def fits(name: str, glob: str) -> bool:
    """Our globs use `*` alone, which is quicker to try than fnmatch's patterns are to compile."""
    if "*" not in glob:
        return name == glob
    start, *middle, end = glob.split("*")
    return name.startswith(start) and name.endswith(end) and all(part in name for part in middle)


def _is_below(path: str, folders: set[str]) -> bool:
    return any(parent in folders for parent in parents(path))
