"""Raise the error that the kernel would give a change, before an overlay copies anything.

The kernel cannot be left to find these, since it gets real paths that are spelled differently.
"""

import errno
import os
import stat
from collections.abc import Sequence

from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.places import Access, Place
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.traps.path_calls import GivenPath, Use
from e2e_harness.sandbox.traps.seccomp import Trapped

# These uses act on a name in a folder, so a slash after it does not make them follow a link.
OF_A_NAME = (Use.CREATE, Use.MOVE, Use.REPLACE, Use.REMOVE)
_TAKING_A_NAME = OF_A_NAME[1:]
_REMOVE_FOLDER = 0x200


def check_change(
    root: TrappedRoot, call: Trapped, paths: Sequence[GivenPath], places: Sequence[Place]
) -> None:
    for given, place in zip(paths, places, strict=True):
        use = given.argument.use
        if use in OF_A_NAME:
            _check_ending(call, given, places[0] if use is Use.REPLACE else place)
        if place.access is Access.READ_ONLY:
            _check_read_only(root, call, use, place)
        elif use in _TAKING_A_NAME:
            is_top = root.places.is_mount(place.path) and not root.changes.is_copy(place)
            if is_top or root.places.is_mixed(place.path):
                raise error(errno.EBUSY)
        if use in OF_A_NAME:
            root.changes.check_folder_of(place)


def _check_ending(call: Trapped, given: GivenPath, file: Place) -> None:
    """Only a folder's name may end in a slash, and `.` and `..` cannot be moved or removed."""
    use, kind = given.argument.use, file.kind(follow=False)
    if use in _TAKING_A_NAME and os.path.basename(given.text.rstrip("/")) in (".", ".."):
        of_removal = errno.EINVAL if _removes_folder(call) else errno.EISDIR
        raise error(of_removal if use is Use.REMOVE else errno.EBUSY)
    if given.text.endswith("/"):
        if use in _TAKING_A_NAME and kind not in (0, stat.S_IFDIR):
            raise error(errno.ENOTDIR)
        if use is Use.CREATE and not kind and not call.name.startswith("mkdir"):
            raise error(errno.ENOENT)


def _check_read_only(root: TrappedRoot, call: Trapped, use: Use, place: Place) -> None:
    kind = place.kind(follow=False)
    if kind and use is Use.CREATE:
        raise error(errno.EEXIST)
    if not kind and use not in (Use.CREATE, Use.REPLACE):
        raise error(errno.ENOENT)
    if not root.changes.can_write(place):
        raise error(errno.EXDEV if use is Use.LINK_TO else errno.EROFS)
    if use is Use.REMOVE:
        is_folder = kind == stat.S_IFDIR
        if is_folder != _removes_folder(call):
            raise error(errno.EISDIR if is_folder else errno.ENOTDIR)
        if is_folder and any(root.places.listing(place)):
            raise error(errno.ENOTEMPTY)


def _removes_folder(call: Trapped) -> bool:
    if call.name == "unlinkat":
        return bool(call.arguments[2] & _REMOVE_FOLDER)
    return call.name == "rmdir"
