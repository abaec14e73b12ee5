"""Show what one place holds in another, with a mount for each name."""

import codecs
import os
from collections.abc import Iterable
from functools import cache

from e2e_harness.base import linux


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
                make_mount_point(path, is_folder=child.is_dir())
                if child.path not in idle:
                    linux.bind(child.path, path)
        except FileNotFoundError:
            continue  # the host removed it meanwhile


def bind_again(path: str, target: str) -> None:
    if not os.path.lexists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        make_mount_point(target, is_folder=os.path.isdir(path))
    linux.bind(path, target)


def make_mount_point(path: str, *, is_folder: bool) -> None:
    if is_folder:
        os.mkdir(path)
    else:
        os.mknod(path)


@cache
def _idle_automounts() -> set[str]:
    """The places whose top mount is a trigger of autofs, as systemd leaves /boot when unused.

    An indirect map, as /home often is on a cluster, is none: its mounts lie below it.
    """
    with open("/proc/self/mounts", "rb") as table:
        rows = (line.split(b" ") for line in table)
        tops = {place: (kind, options) for _, place, kind, options, *_ in rows}
    places = (
        place
        for place, (kind, options) in tops.items()
        if kind == b"autofs" and b"indirect" not in options.split(b",")
    )
    return {os.fsdecode(codecs.escape_decode(place)[0]) for place in places}
