"""The trap for getcwd(2), and for listing a folder whose names are not all in one real folder."""

import errno
import os
import stat
import struct
from collections.abc import Iterable

from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.base import RootTrap
from e2e_harness.sandbox.syscalls.places import Place
from e2e_harness.sandbox.syscalls.root import DEVICE_BYTES, TrappedRoot
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_RECORD = struct.Struct("=QqHB")  # inode, position of the next, length, type; then the name
_ALIGNMENT = 8
_TYPE_SHIFT = 12  # from a mode to a record's type


class Folders(RootTrap):
    def __init__(self, root: TrappedRoot) -> None:
        super().__init__(root)
        # Each name keeps its position, so removing names during a listing skips no others.
        self._positions = {".": 0, "..": 1}

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, ("getcwd", "getdents64"))

    def handle(self, call: Trapped) -> bool:
        if call.name == "getcwd":
            return self._name_current(call)
        changes, link = self._root.changes, call.file(0)
        try:
            real = os.readlink(link)
            if real[0] == "/" and self._places.is_plain(real) and not changes.is_in_overlay(real):
                return False
            folder = self._places.behind(link)
        except FileNotFoundError:
            return False
        is_copied_since = folder.by_detour and changes.is_copy(folder)
        if not (
            self._places.is_mixed(folder.path) or changes.is_overlaid(folder) or is_copied_since
        ):
            return False
        self._list(call, folder)
        return True

    def _name_current(self, call: Trapped) -> bool:
        real = os.readlink(link := f"/proc/{call.thread}/cwd")
        if (path := self._places.inside(real)) == real or not os.stat(link).st_nlink:
            return False
        if len(text := os.fsencode(path) + b"\0") > call.arguments[1]:
            raise error(errno.ERANGE)
        call.write(call.arguments[0], text)
        call.finish(len(text))
        return True

    def _list(self, call: Trapped, folder: Place) -> None:
        found = dict.fromkeys((".", ".."), os.stat(folder.real))
        found |= self._places.listing(folder)
        if folder.path == "/proc":
            del found[str(os.getpid())]  # it is listed as process 1
        positions = self._positions
        for name in sorted(found.keys() - positions.keys()):
            positions[name] = len(positions)
        position, records = int(call.file_details(call.integer(0))["pos"]), b""
        for name in sorted(
            (n for n in found if positions[n] >= position), key=positions.__getitem__
        ):
            record = self._record(name, found[name], positions[name] + 1)
            if len(records) + len(record) > call.integer(2):
                if not records:
                    raise error(errno.EINVAL)
                break
            records, position = records + record, positions[name] + 1
        if records:
            call.write(call.arguments[1], records)
            _move_to(call, position)
        call.finish(len(records))

    def _record(self, name: str, found: os.stat_result, following: int) -> bytes:
        is_device = found.st_size == DEVICE_BYTES and found.st_ino in self._root.devices
        kind = (stat.S_IFCHR if is_device else stat.S_IFMT(found.st_mode)) >> _TYPE_SHIFT
        text = os.fsencode(name) + b"\0"
        text += bytes(-(_RECORD.size + len(text)) % _ALIGNMENT)
        return _RECORD.pack(found.st_ino, following, _RECORD.size + len(text), kind) + text


def _move_to(call: Trapped, position: int) -> None:
    """We cannot seek in the caller's open folder, so it gets another that is at that position."""
    file = os.open(call.file(0), os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.lseek(file, position, os.SEEK_SET)
        call.replace_file(call.integer(0), file)
    finally:
        os.close(file)
