"""Files whose reads fail with a chosen errno, or hang.

FUSE does this exactly, and at no cost to other files. Where /dev/fuse is out of reach, later
commands have all their reads trapped instead, and those of a faulty file are answered by us.
"""

import _thread
import errno
import os
import stat
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import READ_FAULT, Event, log_event
from e2e_harness.machine.render.entries import HANG
from e2e_harness.machine.running import STATE
from e2e_harness.processes.trees import has_children
from e2e_harness.sandbox.root.layout import STORE
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_READS = ("read", "pread64", "readv", "preadv", "preadv2", "splice", "copy_file_range", "sendfile")
SYSFS_FILE_BYTES = 4096

_GETATTR, _OPEN, _READ, _RELEASE, _INIT, _INTERRUPT = 3, 14, 15, 18, 26, 36
_UNANSWERED = (2, 42)  # FORGET and BATCH_FORGET
_PROTOCOL = (7, 22)
_REQUEST = struct.Struct("=IIQ16xI4x")
_REPLY = struct.Struct("=IiQ")
_BUFFER_BYTES = 16384
_DIRECT_IO = 1  # no page cache, which would turn every errno into EIO
_FOR_EVER = 2**31


class ReadFaults(Trap):
    """`root` comes before the machine's paths in the supervisor."""

    def __init__(self, root: str = "") -> None:
        self._state = root + STATE
        self._files: dict[int, str] = {}
        self._trapped: dict[tuple[int, int], int] = {}  # device and inode: the fault
        self._unlogged: dict[str, int] = {}  # faulty paths that no program has read yet

    def file(self, target: str, fault: int, host: str) -> str:
        """Return a file with this fault, for the caller to mount over `target`."""
        self._unlogged[target] = fault
        if fault not in self._files:
            path = f"{STORE}/fault{fault}"
            with open(path, "wb") as file:
                file.truncate(SYSFS_FILE_BYTES)
            try:
                mount_failing_file(f"{host}/dev/fuse", path, fault, partial(self._log, fault))
            except OSError as error:
                why = f"FUSE is out of reach here ({error.strerror})"
                self._trap(path, fault, why, "give this user access to /dev/fuse")
                linux.bind(path, path)
                linux.set_read_only(path)
            self._files[fault] = path
        return self._files[fault]

    def add_without_mounts(self, target: str, file: str, fault: int) -> None:
        """Give the fault to `file`, which programs know as `target`."""
        self._trap(file, fault, "syscalls mode has no FUSE", "use namespaces")
        self._unlogged[target] = fault

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, _READS if self._trapped else ())

    def do_without(self, reason: Unsupported) -> str:
        raise Unsupported(f"reads cannot be made to fail without FUSE: {reason}") from None

    def answer(self, call: Trapped) -> bool:
        try:
            found = os.stat(call.file(1 if call.name == "sendfile" else 0))
            fault = self._trapped[found.st_dev, found.st_ino]
        except (OSError, KeyError):
            return False
        self._log(fault, call.thread, call.inside)
        if fault != HANG:
            call.fail(fault)
        return True

    def _log(self, fault: int, thread: int, inside: Callable[[str], str] = str) -> None:
        """Log the paths that the reader has open, since all paths with one fault share a file."""
        met = "hangs" if fault == HANG else errno.errorcode[fault]
        with suppress(OSError):  # the reader has ended, or is outside the sandbox
            for link in Path(f"/proc/{thread}/fd").iterdir():
                if self._unlogged.get(path := inside(os.readlink(link))) == fault:
                    self._unlogged.pop(path, None)
                    log_event(self._state, Event(READ_FAULT, path, (met,), True, {}))

    def _trap(self, path: str, fault: int, why: str, remedy: str) -> None:
        if not self._trapped and has_children():
            raise Unsupported(
                "a read cannot be made to fail or hang for programs that are already running, "
                f"since {why}.\nAdd the fault before they start, or {remedy}."
            )
        found = os.stat(path)
        self._trapped[found.st_dev, found.st_ino] = fault


def mount_failing_file(
    device: str, target: str, fault: int, on_read: Callable[[int], None]
) -> None:
    """Mount a FUSE file system of one faulty file. `on_read` gets each reading thread's id."""
    connection = os.open(device, os.O_RDWR)
    options = (
        f"fd={connection},rootmode={stat.S_IFREG:o},user_id={os.getuid()},group_id={os.getgid()}"
    )
    try:
        linux.mount("fault", target, "fuse", linux.MS_RDONLY | linux.MS_NOSUID, options)
    except OSError:
        os.close(connection)
        raise
    _thread.start_new_thread(_serve, (connection, fault, on_read))


def _serve(connection: int, fault: int, on_read: Callable[[int], None]) -> None:
    attributes = (1, SYSFS_FILE_BYTES, stat.S_IFREG | 0o444, 1, os.getuid(), os.getgid())
    replies = {
        _INIT: struct.pack("=II12xI", *_PROTOCOL, SYSFS_FILE_BYTES),
        _GETATTR: struct.pack("=Q8xQQ44xIIII12x", _FOR_EVER, *attributes),
        _OPEN: struct.pack("=QI4x", 0, _DIRECT_IO),
        _RELEASE: b"",
    }

    def reply(to: int, error: int = 0, body: bytes = b"") -> None:
        with suppress(FileNotFoundError):  # that request is over already
            os.write(connection, _REPLY.pack(_REPLY.size + len(body), -error, to) + body)

    while True:
        request = os.read(connection, _BUFFER_BYTES)
        _, operation, unique, thread = _REQUEST.unpack_from(request)
        if operation in replies:
            reply(unique, body=replies[operation])
        elif operation == _INTERRUPT:  # or not even SIGKILL would end a hung reader
            reply(struct.unpack_from("=Q", request, _REQUEST.size)[0], errno.EINTR)
        elif operation == _READ:
            on_read(thread)
            if fault != HANG:
                reply(unique, fault)
        elif operation not in _UNANSWERED:
            reply(unique, errno.ENOSYS)
