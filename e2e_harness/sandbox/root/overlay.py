"""Make a folder writable with its contents kept, while the host's folder stays as it is."""

import os
import stat
from contextlib import suppress
from itertools import count

from e2e_harness.base import linux
from e2e_harness.sandbox.root.layout import STAGE, STORE, Overlay

_numbers = count()


def mount_changeable(overlay: Overlay, host: str) -> bool:
    """Cover the folder with one whose changes go to its store. False if it stays read-only.

    The kernel's overlay is refused before Linux 5.11 and for a folder with a mount below it,
    and it cannot change another user's files. In those cases the folder is copied.
    """
    path = linux.real_path(overlay.path)
    is_ours = os.stat(path).st_uid == os.getuid()
    if not overlay.store:
        return is_ours and _mounted_in_memory(path)
    linux.bind(host + overlay.store, STAGE)
    try:
        linux.set_writable(STAGE)
        if is_ours and (_mounted(path, STAGE) or _mounted_in_memory(path)):
            return True
        if overlay.may_copy:
            _copy(path, f"{STAGE}/copy")
            linux.bind(f"{STAGE}/copy", path)
        return overlay.may_copy
    finally:
        linux.unmount(STAGE)


def _mounted(path: str, store: str) -> bool:
    upper, work = f"{store}/upper", f"{store}/work"
    os.mkdir(work)
    os.mkdir(upper)
    os.chmod(upper, stat.S_IMODE(os.stat(path).st_mode) | stat.S_IRWXU)
    with suppress(OSError):
        linux.mount_overlay(path, [path], changes=(upper, work))
        return True
    return False


def _mounted_in_memory(path: str) -> bool:
    """Keep the changes in memory. A store that is itself on an overlay cannot hold them."""
    os.mkdir(store := f"{STORE}/changes{next(_numbers)}", 0o300)  # so no walk sees files twice
    return _mounted(path, store)


def _copy(source: str, target: str) -> None:
    """Copy with the times kept, which builds compare. What no command could read is left out."""
    import shutil  # `build_root` has loaded it

    def unreadable(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if not _can_be_copied(f"{folder}/{name}")]

    shutil.copytree(source, target, symlinks=True, ignore=unreadable)
    os.chmod(target, os.stat(target).st_mode | stat.S_IRWXU)


def _can_be_copied(path: str) -> bool:
    plain = os.path.isfile(path) or os.path.isdir(path)
    return os.path.islink(path) or (plain and os.access(path, os.R_OK))
