"""Enter new namespaces, and build a scenario's root in them. Needs no privilege.

Nothing may be imported while the root is being built: the harness's own files can be out of
sight until the end.
"""

import _socket
import fcntl
import os
import signal
import stat
import struct
from collections.abc import Callable, Sequence
from contextlib import closing

from e2e_harness.base import linux
from e2e_harness.machine.render.entries import ABSENT, DEVICE, Entry
from e2e_harness.processes.trees import reap
from e2e_harness.sandbox.root import procfs
from e2e_harness.sandbox.root.dev import mount_dev
from e2e_harness.sandbox.root.layout import OWN, REAL_PROC, STORE, Layout
from e2e_harness.sandbox.root.mirror import mirror
from e2e_harness.sandbox.root.stages import lay_stages, stages_of
from e2e_harness.sandbox.root.view import View

_NAMESPACES = (
    linux.CLONE_NEWUSER
    | linux.CLONE_NEWNS
    | linux.CLONE_NEWPID
    | linux.CLONE_NEWNET
    | linux.CLONE_NEWUTS
    | linux.CLONE_NEWIPC
)
# The host's /run and /tmp hold its sockets, which would answer even on a read-only mount.
_NEVER_MIRRORED = ("dev", "proc", "run", "sys", "tmp")
# Machines change these, and each has hundreds of names.
_BIG_FOLDERS = (
    "/etc",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",  # if the host has a mount in it, the next two may still do
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
)
_SIOCSIFFLAGS = 0x8914
_IFF_UP_AND_RUNNING = 0x41


def fork_init(*, as_sibling: bool = False) -> int:
    """Fork process 1 of new namespaces, or return -1 if that is refused or unsafe.

    `as_sibling` makes it our parent's child.
    """
    alone = len(os.listdir("/proc/self/task")) == 1
    flags = _NAMESPACES | (linux.CLONE_PARENT if as_sibling else 0)
    return linux.fork_into(flags) if alone else -1


def become_init(layout: Layout, uid: int, gid: int) -> None:
    """Return as process 1, with the ids that we had outside mapped to the machine's user's.

    If `fork_init` has not made us that, it takes a second fork, and this process only waits.
    """
    if os.getpid() != 1:
        linux.call("unshare", _NAMESPACES)
        files = linux.open_files()  # now, since the child soon takes /proc from us both
        if init := os.fork():
            linux.close_files(3, among=files)
            reap(init, wait=True)
            os._exit(0)
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
    linux.prctl(linux.PR_SET_DUMPABLE, 1)  # a setuid clears it, and then the maps are refused
    linux.map_ids(f"{layout.uid} {uid} 1", f"{layout.gid} {gid} 1")


def build_root(layout: Layout, failing_file: Callable[[str, int, str], str]) -> View:
    if any(overlay.may_copy for overlay in layout.overlays):
        import shutil  # noqa: F401 (for a copy, while it can still be imported)
    first, *later = stages_of(layout)
    view = View(_switch_root(layout), failing_file)
    with view.changing():
        _lay_own_places(view, layout)
        grafts = _overlay_big_folders(view.host + layout.tree, first.grafts)
        lay_stages(view, layout, [first._replace(grafts=grafts), *later])
    _socket.sethostname(layout.hostname)
    with closing(_socket.socket()) as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP_AND_RUNNING))
    linux.drop_privileges_on_exec()
    return view


def _switch_root(layout: Layout) -> str:
    """Move into a read-only mirror of the host, and return a path to the host's own root."""
    linux.mount("", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    # First, so that every later bind of the host is read-only from the start.
    linux.set_read_only("/", recursive=True)
    root = "/sys"  # any folder will do that the mirror does not need
    linux.mount_tmpfs(root)
    # Such as /.dockerenv. To unmount it later would be to wait for every core.
    absent = [entry.path[1:] for entry in layout.grafts if entry.kind is ABSENT]
    mirror("/", root, leave_out=(*_NEVER_MIRRORED, *absent))
    for name in _NEVER_MIRRORED:
        os.mkdir(f"{root}/{name}")
    flags = linux.MS_NOSUID | linux.MS_NODEV | linux.MS_NOEXEC
    linux.mount("proc", f"{root}/proc", "proc", flags)
    if layout.linked_proc:
        procfs.keep_pids_within_links(f"{root}/proc")
    linux.set_read_only(f"{root}/proc")
    host = os.open("/", os.O_PATH)
    # The old root stays mounted, but out of sight: the scenario's /tmp will lie on top of it.
    linux.call("pivot_root", root.encode(), f"{root}/tmp".encode())
    os.chdir("/")
    return f"/proc/self/fd/{host}"


def _overlay_big_folders(tree: str, grafts: list[Entry]) -> list[Entry]:
    """Returns the grafts that are still to be laid."""
    left, others = _split(grafts, *_BIG_FOLDERS)
    _add_mount_points(others)
    for folder in _BIG_FOLDERS:
        inside, left = _split(left, folder)
        left += _overlay(folder, tree, inside) if inside else []
    return others + left


def _split(entries: Sequence[Entry], *folders: str) -> tuple[list[Entry], list[Entry]]:
    """The entries that lie in any of the folders, and the rest."""
    starts = tuple(f"{folder}/" for folder in folders)
    inside: list[Entry] = []
    rest: list[Entry] = []
    for entry in entries:
        (inside if entry.path.startswith(starts) else rest).append(entry)
    return inside, rest


def _add_mount_points(entries: Sequence[Entry]) -> None:
    """Give a big folder's overlay each new folder that a link leads into, as /lib/modules does.

    Adding the name afterwards would take a mount for each of its neighbours.
    """
    for path in (entry.path for entry in entries if entry.exclusive and entry.path.count("/") > 1):
        parent, _, name = path.rpartition("/")
        if os.path.islink(parent) and (folder := linux.real_path(parent)) in _BIG_FOLDERS:
            os.makedirs(f"{STORE}{folder}/{name}", exist_ok=True)


def _overlay(folder: str, tree: str, entries: Sequence[Entry]) -> list[Entry]:
    """Lay a big folder's entries with one overlay, which is quicker than a mount for each name.

    Returns the entries that are still to be laid: all of them, if the kernel refuses, as it
    does when the host has a mount below that folder.
    """
    whiteouts = STORE + folder
    os.makedirs(whiteouts, exist_ok=True)
    try:
        for whiteout in (STORE + entry.path for entry in entries if entry.kind is ABSENT):
            if (parent := os.path.dirname(whiteout)) != whiteouts:
                os.makedirs(parent, exist_ok=True)
            if not os.access(whiteout, os.F_OK):
                os.mknod(whiteout, stat.S_IFCHR)
        layers = (whiteouts, tree + folder, folder)
        linux.mount_overlay(folder, [layer for layer in layers if os.path.isdir(layer)])
    except OSError:
        return list(entries)
    return [e for e in entries if e.exclusive or e.read_fault or e.kind is DEVICE]


def _lay_own_places(view: View, layout: Layout) -> None:
    view.add_tmpfs("/run")
    view.cover(OWN, view.host + layout.tree + OWN)
    linux.mount_tmpfs(STORE)
    if layout.linked_proc:
        linux.bind("/proc", REAL_PROC)
        linux.bind(view.host + layout.linked_proc, "/proc")
    mount_dev(view.host, layout)
    view.add_tmpfs("/dev/shm", "1777")
    os.makedirs(f"/run/user/{layout.uid}", 0o700)
    if layout.temporary:
        view.add_writable("/tmp", layout.temporary, ours=True)
    view.add_tmpfs("/var/tmp", "1777")
