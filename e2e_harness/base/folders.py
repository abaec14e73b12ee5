"""Folders that belong to this user alone, on hosts that others share."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from e2e_harness.base.errors import HarnessError

USER_ID = 0 if sys.platform == "win32" else os.geteuid()


def program_file(path: str) -> str:
    """The file that runs as `path`. Windows adds an ending from PATHEXT, such as `.exe`."""
    endings = os.environ.get("PATHEXT", ".EXE").split(";") if sys.platform == "win32" else ()
    return next(filter(os.path.isfile, (path + ending.lower() for ending in endings)), path)


def read_file(path: str | Path) -> bytes:
    """`Path.read_bytes`, without the cost of making a Path and a buffer."""
    with open(path, "rb", 0) as file:
        return file.readall()


def temporary_folder() -> Path:
    """This user's folder among the temporary files."""
    if sys.platform == "win32":
        import tempfile

        return private_folder(Path(tempfile.gettempdir(), "e2e-harness"))
    base = os.environ.get("TMPDIR", "")
    usable = os.path.isdir(base) and os.access(base, os.W_OK)
    folder = Path(base if usable else "/tmp", f"e2e-harness-{USER_ID}")
    return private_folder(folder, "Remove it, or set TMPDIR to a folder of your own.")


def private_folder(path: Path, remedy: str = "Remove it.") -> Path:
    """Make the folder if need be, and refuse one that another user could have prepared."""
    if os.pathsep in str(path):
        raise HarnessError(f'{path} cannot be used: its "{os.pathsep}" would split it on PATH.')
    try:
        if not os.path.isdir(path):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = os.lstat(path)
    except OSError as error:
        raise HarnessError(f"cannot make the folder {path}: {error.strerror}") from None
    if sys.platform != "win32" and (found.st_uid != USER_ID or stat.S_ISLNK(found.st_mode)):
        raise HarnessError(f"{path} is a link, or belongs to another user. {remedy}")
    return Path(os.path.realpath(path))


def can_hold_programs(folder: Path) -> bool:
    """Whether programs may run from here. Some hardened hosts mount /tmp and /home `noexec`."""
    return sys.platform != "linux" or not os.statvfs(folder).f_flag & os.ST_NOEXEC


def is_full(folder: Path) -> bool:
    if sys.platform == "win32":
        return False
    disk = os.statvfs(folder)
    blocks = disk.f_bavail if USER_ID else disk.f_bfree  # some are kept for root
    return bool((disk.f_blocks and not blocks) or (disk.f_files and not disk.f_ffree))


@contextmanager
def whole_file(path: Path) -> Iterator[TextIO]:
    """Open a file that appears whole or not at all."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_tree(path: str | os.PathLike[str]) -> None:
    """Remove what can be removed of a tree, folders without permissions included."""
    with suppress(OSError, RecursionError):
        if stat.S_ISDIR((found := os.lstat(path)).st_mode):
            _remove_folder(os.fspath(path), found)


def _remove_folder(path: str, found: os.stat_result) -> None:
    """This is much quicker than shutil on a scenario's folders, which are mostly empty."""
    with suppress(OSError):
        os.rmdir(path)  # on Windows this also removes a junction, and leaves its target
        return
    if found.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(path, stat.S_IRWXU)
    if getattr(found, "st_reparse_tag", 0):
        return
    for child in list(os.scandir(path)):
        with suppress(OSError):
            if child.is_dir(follow_symlinks=False):
                _remove_folder(child.path, child.stat(follow_symlinks=False))
            else:
                os.unlink(child.path)
    os.rmdir(path)
