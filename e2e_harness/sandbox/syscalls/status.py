"""Answer stat(2) in all its forms, with the machine's user as the owner and with true devices."""

import ctypes
import os
import stat
import struct

from e2e_harness.machine.running import identity_in
from e2e_harness.sandbox.syscalls.root import DEVICE_BYTES, TrappedRoot
from e2e_harness.sandbox.traps.call_numbers import column, number_of
from e2e_harness.sandbox.traps.path_calls import AT_FDCWD, AT_SYMLINK_NOFOLLOW
from e2e_harness.sandbox.traps.seccomp import Buffer, Trapped

_NOBODY = 65534
STATX_TYPE = 1
_RESULT_ARGUMENT = {"stat": 1, "lstat": 1, "fstat": 1, "newfstatat": 2, "statx": 4}

_system_call = ctypes.CDLL(None, use_errno=True).syscall


class _Structure(Buffer):
    """One of the kernel's. Each field is a view of its bytes, which is quicker than `struct`."""

    def __init__(self, end: int, inode: int, size: int, mode: int, owners: int, device: int):
        super().__init__(end)
        view = memoryview(self.bytes)
        self.inode, self.file_size = view[inode:].cast("Q"), view[size:].cast("Q")
        self.mode, self.owners = view[mode:].cast("H"), view[owners:].cast("I")
        self.device = view[device:]


_STAT = ((144, 8, 48, 24, 28, 40), (128, 8, 48, 16, 24, 32))  # for each processor
_STATX = (256, 32, 40, 28, 20, 128)


class FileStatus:
    def __init__(self, root: TrappedRoot, uid: int, gid: int) -> None:
        self._root = root
        self.users = {uid: _NOBODY, os.geteuid(): uid}  # real id: the one that programs see
        self.groups = {gid: _NOBODY, os.getegid(): gid}
        self._stat, self._statx = _Structure(*_STAT[column()]), _Structure(*_STATX)
        self._stat_number, self._statx_number = number_of("newfstatat"), number_of("statx")
        self._devices: dict[str, tuple[int, int]] | None = None  # path: major and minor

    def machine_changed(self) -> None:
        self._devices = None

    def structure(self, name: str) -> _Structure:
        """Room for the result of that call."""
        return self._statx if name == "statx" else self._stat

    def answer(self, call: Trapped, real: bytes, *, follow: bool) -> int:
        """Answer with the status of the file `real`, or else return the errno that it gives."""
        flags = 0 if follow else AT_SYMLINK_NOFOLLOW
        if call.name == "statx":
            found, fields = self._statx, call.integer(3) | STATX_TYPE
            failed = _system_call(self._statx_number, AT_FDCWD, real, flags, fields, found.in_c)
        else:
            found = self._stat
            failed = _system_call(self._stat_number, AT_FDCWD, real, found.in_c, flags)
        if failed:
            return ctypes.get_errno()
        user, group = found.owners[:2]
        found.owners[0], found.owners[1] = self.users.get(user, user), self.groups.get(group, group)
        if found.file_size[0] == DEVICE_BYTES:
            self.make_device(found)
        call.write_from(found, call.arguments[_RESULT_ARGUMENT[call.name]])
        call.finish(0)
        return 0

    def make_device(self, found: _Structure) -> None:
        if not (path := self._root.devices.get(found.inode[0])):
            return
        if self._devices is None:
            nodes = identity_in(self._root.mirror).devices
            self._devices = {node: (major, minor) for node, major, minor in nodes}
        major, minor = self._devices.get(path, (0, 0))
        found.mode[0] = stat.S_IFCHR | stat.S_IMODE(found.mode[0])
        found.file_size[0] = 0
        if found is self._statx:
            struct.pack_into("=II", found.device, 0, major, minor)
        else:
            struct.pack_into("=Q", found.device, 0, os.makedev(major, minor))
