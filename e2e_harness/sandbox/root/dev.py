"""The folder that is mounted at /dev, with a mount point of the right type for each device.

It is made once, beside the machine's tree in the cache. Some file systems refuse such mount
points, as a container's overlay does. They also vanish if the cache becomes a layer of an overlay,
or is copied by a tool that skips devices. Each boot then makes the folder in memory instead.
"""

import os
import stat
from collections.abc import Container, Iterable

from e2e_harness.base import linux
from e2e_harness.base.folders import read_file, remove_tree
from e2e_harness.machine.render.entries import DEVICE, FILE, Entry, write_entry
from e2e_harness.sandbox.root.layout import HOST_DEVICES, Layout
from e2e_harness.sandbox.root.mirror import make_mount_point

_BESIDE_THE_TREE = "-dev"  # the ending of the cached folder's name


def prepare_dev(tree: str, grafts: Iterable[Entry]) -> None:
    """Make the cached folder, if its file system allows that."""
    os.mkdir(folder := tree + _BESIDE_THE_TREE)
    try:
        _copy(tree, "/dev", folder, _nodes(grafts))
    except OSError:
        remove_tree(folder)


def mount_dev(host: str, layout: Layout) -> None:
    """Mount /dev, with the standard devices. `host` leads to the host's root."""
    cached = host + layout.tree + _BESIDE_THE_TREE
    if os.path.exists(f"{cached}/null"):
        linux.bind(cached, "/dev")
    else:
        linux.mount_tmpfs("/dev")
        _copy(host + layout.tree, "/dev", "/dev", _nodes(layout.grafts))
        linux.set_read_only("/dev")
    for name in HOST_DEVICES:
        if os.path.exists(f"{host}/dev/{name}"):
            linux.bind(f"{host}/dev/{name}", f"/dev/{name}")
    if layout.console:
        linux.bind(host + layout.console, "/dev/console")
    options = "newinstance,ptmxmode=0666,mode=620"
    linux.mount("devpts", "/dev/pts", "devpts", linux.MS_NOSUID | linux.MS_NOEXEC, options)


def _nodes(grafts: Iterable[Entry]) -> set[str]:
    standard = {f"/dev/{name}" for name in (*HOST_DEVICES, "console")}
    return standard | {entry.path for entry in grafts if entry.kind is DEVICE}


def _copy(tree: str, folder: str, target: str, nodes: Container[str]) -> None:
    """Fill the empty folder `target` with what the machine has in `folder`."""
    for child in os.scandir(tree + folder):
        path, copy = f"{folder}/{child.name}", f"{target}/{child.name}"
        if path in nodes:
            make_mount_point(copy, stat.S_IFCHR)
        elif child.is_symlink():
            os.symlink(os.readlink(child.path), copy)
        elif child.is_dir():
            os.mkdir(copy)
            _copy(tree, path, copy, nodes)
        else:
            write_entry(Entry(path, FILE, child.stat().st_mode, read_file(child.path)), copy)
    os.chmod(target, os.stat(tree + folder).st_mode)
