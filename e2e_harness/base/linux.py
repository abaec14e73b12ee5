"""The Linux system calls that Python's `os` lacks."""

import ctypes
import os
import signal
import struct
from collections.abc import Sequence
from contextlib import ExitStack

CLONE_PARENT = 0x00008000
CLONE_NEWNS = 0x00020000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY = 0x1
MS_NOSUID = 0x2
MS_NODEV = 0x4
MS_NOEXEC = 0x8
MS_BIND = 0x1000
MS_MOVE = 0x2000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MS_SHARED = 0x100000

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
PR_CAPBSET_DROP = 24
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

_CAPABILITIES_VERSION = 0x20080522
_MFD_CLOEXEC = 0x1
_MNT_DETACH = 0x2
_UMOUNT_NOFOLLOW = 0x8
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_MOUNT_ATTR_RDONLY = 0x1
_MOUNT_ATTR_NOSUID = 0x2
_SYS_CLONE3, _SYS_MOUNT_SETATTR = 435, 442  # on every architecture
_LONGEST_PATH = 4096

_libc = ctypes.CDLL(None, use_errno=True)
_libc.realpath.restype = ctypes.c_char_p
_PathBuffer = ctypes.c_char * _LONGEST_PATH


def call(function: str, *arguments: int | bytes | None, doing: str = "") -> int:
    """Call into libc, raising OSError as `os` would. Numbers are passed at full width."""
    widened = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*widened)
    if result == -1:
        raise error(ctypes.get_errno(), doing or function)
    return result


def error(number: int, about: str | None = None) -> OSError:
    """The exception that `os` would raise for this errno. `about` becomes its file name."""
    return OSError(number, os.strerror(number), about)


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def real_path(path: str) -> str:
    """`os.path.realpath`, at a fifth of its cost if the path exists."""
    found = None if "\0" in path else _libc.realpath(os.fsencode(path), _PathBuffer())
    return os.fsdecode(found) if found else os.path.realpath(path)


def open_files() -> list[int]:
    return [int(name) for name in os.listdir("/proc/self/fd")]


def close_files(first: int, keep: int = -1, among: list[int] | None = None) -> None:
    """Close every open file from number `first` on, except `keep`. `among` is an earlier listing.

    `os.closerange` may try each number up to the limit, which is 2**30 in some containers.
    """
    for number in among or open_files():
        if number >= first and number != keep:
            os.closerange(number, number + 1)  # quiet about the listing's own, closed by now


def memory_file() -> int:
    """`os.memfd_create`, which Pythons that are built for old systems lack."""
    return call("memfd_create", b"e2e-harness", _MFD_CLOEXEC)


def fork_into(namespaces: int) -> int:
    """Fork with the child in new namespaces, and return -1 if the kernel refuses.

    It bypasses libc's care for locks across a fork, so the caller must have no other thread.
    """
    on_exit = 0 if namespaces & CLONE_PARENT else signal.SIGCHLD  # a sibling inherits ours
    arguments = struct.pack("8Q", namespaces, 0, 0, 0, on_exit, 0, 0, 0)
    syscall = ctypes.pythonapi.syscall  # unlike `_libc`, this keeps the interpreter's lock
    ctypes.pythonapi.PyOS_BeforeFork()
    pid: int = syscall(ctypes.c_long(_SYS_CLONE3), arguments, ctypes.c_long(len(arguments)))
    if pid:
        ctypes.pythonapi.PyOS_AfterFork_Parent()
    else:
        ctypes.pythonapi.PyOS_AfterFork_Child()
    return pid


def map_ids(users: str, groups: str, proc: str = "/proc") -> None:
    """Give this process's new user namespace its ids. Each map is "INSIDE OUTSIDE COUNT"."""
    for name, text in (("setgroups", "deny"), ("uid_map", users), ("gid_map", groups)):
        with open(f"{proc}/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    paths = os.fsencode(source), os.fsencode(target)
    if _libc.mount(*paths, kind.encode(), ctypes.c_long(flags), options.encode()):
        raise error(ctypes.get_errno(), f"mount on {target}")


def mount_tmpfs(target: str, mode: str = "755") -> None:
    mount("tmpfs", target, "tmpfs", MS_NOSUID | MS_NODEV, f"mode={mode}")


def mount_overlay(
    target: str, layers: Sequence[str], changes: tuple[str, str] | None = None
) -> None:
    """Show the folders `layers`, the first on top, as one folder.

    It is read-only, unless `changes` names an upper and a work folder. They are never synced.
    """
    with ExitStack() as closing:
        opened = []
        for layer in layers:
            opened.append(os.open(layer, os.O_PATH | os.O_NOFOLLOW | os.O_DIRECTORY))
            closing.callback(os.close, opened[-1])
        lower = ":".join(f"/proc/self/fd/{each}" for each in opened)  # needs no escaping
        flags, options = MS_RDONLY | MS_NOSUID, f"lowerdir={lower}"
        if changes:
            flags = MS_NOSUID
            options += f",upperdir={changes[0]},workdir={changes[1]},userxattr,volatile"
        mount("overlay", target, "overlay", flags, options)


def bind(source: str, target: str) -> None:
    """Show `source` at `target`, with the mounts below it, each as read-only as it was."""
    mount(source, target, flags=MS_BIND | MS_REC)


def unmount(target: str) -> bool:
    """Detach the top mount at `target`; False if there is none."""
    return not _libc.umount2(os.fsencode(target), _MNT_DETACH | _UMOUNT_NOFOLLOW)


def set_read_only(target: str, *, recursive: bool = False) -> None:
    _set_attributes(target, _MOUNT_ATTR_RDONLY | _MOUNT_ATTR_NOSUID, 0, recursive)


def set_writable(target: str) -> None:
    _set_attributes(target, 0, _MOUNT_ATTR_RDONLY, False)


def drop_privileges_on_exec() -> None:
    """No program started from this thread gets a capability, though the thread keeps its own."""
    capability = 0
    while not _libc.prctl(PR_CAPBSET_DROP, ctypes.c_long(capability), None, None, None):
        capability += 1
    prctl(PR_SET_NO_NEW_PRIVS, 1)


def drop_capabilities() -> None:
    """This thread, and those that it starts, lose every capability for good."""
    header = struct.pack("Ii", _CAPABILITIES_VERSION, 0)
    call("capset", header, bytes(24))


def _set_attributes(target: str, turn_on: int, turn_off: int, recursive: bool) -> None:
    attributes = struct.pack("4Q", turn_on, turn_off, 0, 0)
    flags = _AT_RECURSIVE if recursive else 0
    arguments = _AT_FDCWD, os.fsencode(target), flags, attributes, len(attributes)
    call("syscall", _SYS_MOUNT_SETATTR, *arguments, doing=f"mount_setattr on {target}")
