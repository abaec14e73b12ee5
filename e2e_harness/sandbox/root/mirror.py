"""Show what one place holds in another, with a mount for each name."""

import codecs
import os
import stat
from collections.abc import Iterable
from functools import cache

from e2e_harness.base import linux
from e2e_harness.base.folders import read_file
from e2e_harness.sandbox.root.layout import SHARED_MEMORY


def mirror(source: str, target: str, leave_out: Iterable[str] = ()) -> None:
    """Show each entry of the folder `source` in the empty folder `target`.

    An idle automount becomes an empty folder. A bind would trigger it, and then fail, since
    the host's new mount cannot reach a private namespace.
    """
    idle = _idle_automounts()
    for child in list(os.scandir(source)):
        if child.name in leave_out:
            continue
        path = f"{target}/{child.name}"
        try:
            if child.is_symlink():
                os.symlink(os.readlink(child.path), path)
            else:
                mode = stat.S_IFDIR if child.is_dir() else child.stat().st_mode
                make_mount_point(path, mount_point_type(child.path, mode))
                if child.path not in idle:
                    linux.bind(child.path, path)
        except FileNotFoundError:
            continue  # the host removed it meanwhile


def bind_again(path: str, target: str) -> None:
    if not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        make_mount_point(target, mount_point_type(target, os.stat(path).st_mode))
    linux.bind(path, target)


def mount_point_type(path: str, mode: int) -> int:
    """The type of file on which to mount one that has this mode.

    A listing gives the type of the mount point, and `find -type c` trusts it. Anyone may make a
    character device with the number 0:0, but an overlay takes one for a deleted file. So we make
    them only in the part of /dev that is never overlaid.
    """
    in_dev = path.startswith("/dev/") and not path.startswith(f"{SHARED_MEMORY}/")
    is_kept = stat.S_ISDIR(mode) or (stat.S_ISCHR(mode) and in_dev)
    return stat.S_IFMT(mode) if is_kept else stat.S_IFREG


def make_mount_point(path: str, file_type: int) -> None:
    if file_type == stat.S_IFDIR:
        os.mkdir(path)
    else:
        os.mknod(path, file_type | 0o600)


@cache
def _idle_automounts() -> set[str]:
    """The places whose top mount is a trigger of autofs, as systemd leaves /boot when unused.

    An indirect map, as /home often is on a cluster, is none: its mounts lie below it.
    """
    if b" autofs " not in (table := read_file("/proc/self/mounts")):
        return set()
    rows = (line.split(b" ") for line in table.split(b"\n")[:-1])
    tops = {place: (kind, options) for _, place, kind, options, *_ in rows}
    places = (
        place
        for place, (kind, options) in tops.items()
        if kind == b"autofs" and b"indirect" not in options.split(b",")
    )
    return {os.fsdecode(codecs.escape_decode(place)[0]) for place in places}
