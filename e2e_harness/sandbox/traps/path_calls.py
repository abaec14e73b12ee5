"""The system calls that take a path, what each does to it, and how to read their arguments."""

import errno
import os
from enum import Enum, auto
from typing import NamedTuple

from e2e_harness.base.linux import error
from e2e_harness.sandbox.traps.seccomp import Trapped

PATH_MAX = 4096  # bytes, with the NUL
AT_FDCWD = -100
AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x400, 0x1000
_IN_DONT_FOLLOW = 0x02000000
_CREAT = os.O_CREAT | os.O_WRONLY | os.O_TRUNC
_ONLY_NEW = os.O_CREAT | os.O_EXCL


class Use(Enum):
    """What a call does to a path."""

    OPEN = auto()
    STAT = auto()
    ACCESS = auto()
    READ_LINK = auto()
    EXECUTE = auto()
    ENTER = auto()
    WATCH = auto()
    INSPECT = auto()  # reads something else of it, such as an extended attribute
    CREATE = auto()
    CHANGE = auto()
    OWN = auto()
    LINK_TO = auto()
    MOVE = auto()
    REPLACE = auto()
    REMOVE = auto()


class PathArgument(NamedTuple):
    """Where a call keeps one path. Each number is the position of an argument."""

    use: Use
    text: int | None  # None: the call takes only the open file in `start`
    start: int | None = None  # the open folder at which a relative path starts
    follows: bool = True  # whether a link at its end is followed, unless `reverser` is set
    flags: int | None = None
    reverser: int = AT_SYMLINK_NOFOLLOW  # a bit of `flags`


class GivenPath(NamedTuple):
    """A path as one call gave it."""

    argument: PathArgument
    text: str  # empty if the call means `start` itself
    start: str  # a link in /proc to the folder at which it starts; empty for an absolute path
    follows: bool


def _forms(use: Use, follows: str = "", stays: str = "", of_file: str = "") -> dict[str, "_Row"]:
    """Calls that take one path first, or an open file first. Each text lists names."""
    return {
        **dict.fromkeys(follows.split(), (PathArgument(use, 0),)),
        **dict.fromkeys(stays.split(), (PathArgument(use, 0, follows=False),)),
        **dict.fromkeys(of_file.split(), (PathArgument(use, None, 0),)),
    }


def _at(use: Use, start: int = 0, *, follows: bool = False) -> PathArgument:
    return PathArgument(use, start + 1, start, follows)


def _at_with_flags(use: Use, flags: int) -> PathArgument:
    return PathArgument(use, 1, 0, flags=flags)


_Row = tuple[PathArgument, ...]
PATH_CALLS: dict[str, _Row] = {
    **_forms(Use.OPEN, "creat"),
    **_forms(Use.STAT, "stat", "lstat", "fstat"),
    **_forms(Use.ACCESS, "access"),
    **_forms(Use.READ_LINK, stays="readlink"),
    **_forms(Use.EXECUTE, "execve"),
    **_forms(Use.ENTER, "chdir"),
    **_forms(Use.INSPECT, "statfs getxattr listxattr", "lgetxattr llistxattr"),
    **_forms(Use.CREATE, stays="mkdir mknod"),
    **_forms(Use.CHANGE, "chmod truncate utime utimes", of_file="fchmod"),
    **_forms(Use.CHANGE, "setxattr", "lsetxattr", "fsetxattr"),
    **_forms(Use.CHANGE, "removexattr", "lremovexattr", "fremovexattr"),
    **_forms(Use.OWN, "chown", "lchown", "fchown"),
    **_forms(Use.REMOVE, stays="rmdir unlink"),
    "open": (PathArgument(Use.OPEN, 0, flags=1, reverser=os.O_NOFOLLOW),),
    "openat": (PathArgument(Use.OPEN, 1, 0, flags=2, reverser=os.O_NOFOLLOW),),
    "newfstatat": (_at_with_flags(Use.STAT, 3),),
    "statx": (_at_with_flags(Use.STAT, 2),),
    "faccessat": (_at(Use.ACCESS, follows=True),),
    "faccessat2": (_at_with_flags(Use.ACCESS, 3),),
    "readlinkat": (_at(Use.READ_LINK),),
    "execveat": (_at_with_flags(Use.EXECUTE, 4),),
    "inotify_add_watch": (PathArgument(Use.WATCH, 1, flags=2, reverser=_IN_DONT_FOLLOW),),
    "mkdirat": (_at(Use.CREATE),),
    "mknodat": (_at(Use.CREATE),),
    "symlink": (PathArgument(Use.CREATE, 1, follows=False),),
    "symlinkat": (_at(Use.CREATE, 1),),
    "fchmodat": (_at(Use.CHANGE, follows=True),),
    "fchmodat2": (_at_with_flags(Use.CHANGE, 3),),
    "futimesat": (_at(Use.CHANGE, follows=True),),
    "utimensat": (_at_with_flags(Use.CHANGE, 3),),
    "fchownat": (_at_with_flags(Use.OWN, 4),),
    "unlinkat": (_at(Use.REMOVE),),
    "link": (PathArgument(Use.LINK_TO, 0, None, False), PathArgument(Use.CREATE, 1, None, False)),
    "linkat": (PathArgument(Use.LINK_TO, 1, 0, False, 4, AT_SYMLINK_FOLLOW), _at(Use.CREATE, 2)),
    "rename": (PathArgument(Use.MOVE, 0, None, False), PathArgument(Use.REPLACE, 1, None, False)),
    "renameat": (_at(Use.MOVE), _at(Use.REPLACE, 2)),
    "renameat2": (_at(Use.MOVE), _at(Use.REPLACE, 2)),
}


def paths_of(call: Trapped) -> list[GivenPath]:
    """The paths that a call of `PATH_CALLS` names. Raises OSError if one cannot be read."""
    return [given_path(call, argument) for argument in PATH_CALLS[call.name]]


def open_flags(call: Trapped) -> tuple[int, int]:
    """The flags of a call that opens a file, and the mode for a new one."""
    if (flags := PATH_CALLS[call.name][0].flags) is None:
        return _CREAT, call.integer(1)
    return call.integer(flags), call.integer(flags + 1)


def given_path(call: Trapped, argument: PathArgument) -> GivenPath:
    use, position, start, follows, flags_position, reverser = argument
    address = 0 if position is None else call.arguments[position]
    raw = call.raw_text(address) if address or start is None else b""
    if len(raw) >= PATH_MAX:
        raise error(errno.ENAMETOOLONG)
    text = os.fsdecode(raw)
    if flags_position is not None:
        flags = call.arguments[flags_position]
        if flags & reverser or (flags & _ONLY_NEW == _ONLY_NEW and use is Use.OPEN):
            follows = not follows
    if text[:1] == "/":
        return GivenPath(argument, text, "", follows)
    link = (
        f"/proc/{call.thread}/cwd"
        if start is None or call.integer(start) == AT_FDCWD
        else call.file(start)
    )
    return GivenPath(argument, text, link, follows)
