"""Quick answers to the commonest calls, which are nine in ten of those that a program makes.

Whatever is unusual, an error included, is left to `Files`, which would give the same answers.

The program's own work empties the processor's caches between calls, so every function call and
attribute on the way shows in benchmarks/syscalls.py. That is why these functions call libc
themselves, and take what they need from a closure.
"""

import ctypes
import errno
import os
from stat import S_IFLNK

from e2e_harness.sandbox.syscalls.places import PlaceTable, is_link
from e2e_harness.sandbox.syscalls.root import DEVICE_BYTES
from e2e_harness.sandbox.syscalls.status import STATX_TYPE, FileStatus
from e2e_harness.sandbox.traps.call_numbers import number_of
from e2e_harness.sandbox.traps.dispatcher import Shortcut
from e2e_harness.sandbox.traps.path_calls import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW
from e2e_harness.sandbox.traps.seccomp import CONTINUE, RANGE, SUCCESS, Buffer, outcome_of

_MAY_CHANGE = os.O_ACCMODE | os.O_TRUNC | os.O_CREAT
_MISSING = outcome_of(error=errno.ENOENT)
_TYPE_BITS = 0o170000
_USUAL_PATH = 256  # bytes

# Unlike CDLL, PyDLL keeps the interpreter's lock, and we ask for errno only where we read it.
_libc, _system_call = ctypes.PyDLL(None), ctypes.PyDLL(None, use_errno=True).syscall
_read, _write, _range = _libc.process_vm_readv, _libc.process_vm_writev, RANGE.pack
_path = Buffer(_USUAL_PATH)
_path_range, _path_text = _path.range, _path.in_c


def shortcuts(places: PlaceTable, status: FileStatus) -> list[Shortcut]:
    return [_stat("newfstatat", places, status), _stat("statx", places, status), _open(places)]


def _stat(name: str, places: PlaceTable, status: FileStatus) -> Shortcut:
    """The status of an open file, or of an absolute path whose last name needs no following."""
    number, is_statx, found = number_of(name), name == "statx", status.structure(name)
    room, found_range, size = ctypes.byref(found.in_c), found.range, found.size
    mode, file_size, owners = found.mode, found.file_size, found.owners
    real_name, users, groups = places.real_name, status.users, status.groups

    def outcome(thread: int, file: int, path: int, c: int, d: int, e: int) -> bytearray | None:
        # After the path, statx has flags, fields and a result; newfstatat has a result and flags.
        flags, address = (c, e) if is_statx else (d, c)
        copied = _read(thread, _path_range, 1, _range(path, _USUAL_PATH), 1, 0)
        if len(text := _path_text.value) >= copied:
            return None
        try:
            real = real_name(text) if text else b"/proc/%d/fd/%d" % (thread, file)
        except OSError:
            return None
        if not real or not (text or flags & AT_EMPTY_PATH):
            return None
        how = AT_SYMLINK_NOFOLLOW if text else 0
        if is_statx:
            failed = _system_call(number, AT_FDCWD, real, how, d | STATX_TYPE, room)
        else:
            failed = _system_call(number, AT_FDCWD, real, room, how)
        if failed:
            return _MISSING if text and ctypes.get_errno() == errno.ENOENT else None
        if text and mode[0] & _TYPE_BITS == S_IFLNK and not flags & AT_SYMLINK_NOFOLLOW:
            return None
        user, group = owners[0], owners[1]
        owners[0], owners[1] = users.get(user, user), groups.get(group, group)
        if file_size[0] == DEVICE_BYTES:
            status.make_device(found)
        copied = _write(thread, found_range, 1, _range(address, size), 1, 0)
        return SUCCESS if copied == size else None

    return Shortcut(name, outcome)


def _open(places: PlaceTable) -> Shortcut:
    """Lets the kernel open one of the host's files for reading."""
    real_name = places.real_name

    def outcome(thread: int, _: int, path: int, flags: int, _d: int, _e: int) -> bytearray | None:
        if flags & _MAY_CHANGE:
            return None
        copied = _read(thread, _path_range, 1, _range(path, _USUAL_PATH), 1, 0)
        if not 0 < len(text := _path_text.value) < copied:
            return None
        try:
            return CONTINUE if real_name(text) == text and not is_link(text) else None
        except OSError:
            return None

    return Shortcut("openat", outcome)
