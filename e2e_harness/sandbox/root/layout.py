"""What a scenario's root is made of: the machine's entries, and the sandbox's own places."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
SHARED_MEMORY = "/dev/shm"
_NEEDED_FOLDERS = ("/proc", "/run", "/tmp", SHARED_MEMORY)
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
    """Whether it is a device or has a read fault, which no plain file can show."""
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
            or (entry.path in ("/run", SHARED_MEMORY) and not entry.mode)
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
    folders = ["/run", "/dev/pts", SHARED_MEMORY, REAL_PROC, STAGE, STORE]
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
