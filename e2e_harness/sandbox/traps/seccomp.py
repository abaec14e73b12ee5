"""Have the kernel ask us about chosen system calls, through seccomp's user notification."""

import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.sandbox.traps.call_numbers import column, exists, name_of, number_of

# As its sixth argument, this lets a call through. It marks those that we make in a caller's name.
OUR_OWN_CALL = 0x5E2E7A55

_AUDIT_TAGS = (0xC000003E, 0xC00000B7)  # for each of `PROCESSORS`

_SET_MODE_FILTER = 1
_SPEC_ALLOW = 4  # or older kernels would slow the program with speculation barriers
_NEW_LISTENER = 8
_WAIT_KILLABLE_RECV = 32  # Linux 5.19: a handled signal does not interrupt a call that we hold
RECEIVE, SEND, _ADD_FILE, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_SYNC_WAKE_UP = 1  # Linux 6.6: we and the caller take turns on one CPU, which is twice as quick
CALL = struct.Struct("=8xI4xi12x5Q8x")  # in a notification: thread, number and five arguments
_WHOLE_CALL = struct.Struct("=QI4xi4xQ6Q")
OUTCOME = slice(8, 24)  # in a response, which begins with the same id as its notification
_NEW_FILE = struct.Struct("=Q4I")
_AT_NUMBER, _AS_RESULT = 1, 2  # how a file is added; the second needs Linux 5.14

_LOAD, _AND, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000

_PAGE = 4096  # the smallest; a read of a text stops at its end, since the next may not be mapped
_USUAL_TEXT, _LONGEST_TEXT = 256, 2**17
POINTER, RANGE = struct.Struct("P"), struct.Struct("PN")
_libc = ctypes.CDLL(None, use_errno=True)
_READ_MEMORY, _WRITE_MEMORY = _libc.process_vm_readv, _libc.process_vm_writev
_LISTENER_IS_TAKEN = (
    "another program holds its only listener. WSL 2 does so for mirrored networking: there, "
    "set networkingMode=NAT in .wslconfig and run `wsl --shutdown`"
)


def outcome_of(result: int = 0, error: int = 0, flags: int = 0) -> bytearray:
    return bytearray(struct.pack("=qiI", result, -error, flags))


SUCCESS, CONTINUE = outcome_of(), outcome_of(flags=1)  # the second leaves the call to the kernel


class Buffer:
    """Memory of ours for copies that are made often. A new one would cost as much as the copy."""

    def __init__(self, size: int) -> None:
        self.bytes = bytearray(size)
        self.in_c = (ctypes.c_char * size).from_buffer(self.bytes)
        self.size = size
        self.range = RANGE.pack(ctypes.addressof(self.in_c), size)


_text = Buffer(_USUAL_TEXT)  # shared, since handlers run one at a time


class Trapped:
    """A system call that waits for our answer.

    `inside` turns a path as the supervisor sees it into the caller's.
    """

    def __init__(self, listener: int, message: bytearray, inside: Callable[[str], str]) -> None:
        fields: tuple[int, ...] = _WHOLE_CALL.unpack(message)
        self.id, self.thread, number, self.next_instruction = fields[:4]
        self.name, self.arguments = name_of(number), fields[4:]
        self.listener, self.inside, self._message = listener, inside, message

    def is_among(self, calls: Iterable["Wanted"]) -> bool:
        return any(each.matches(self) for each in calls)

    def file(self, argument: int) -> str:
        """A link that leads to the open file whose number is in that argument."""
        return f"/proc/{self.thread}/fd/{self.integer(argument)}"

    def path_of(self, argument: int) -> str:
        """The path of that open file, as the caller knows it."""
        return self.inside(os.readlink(self.file(argument)))

    def integer(self, argument: int) -> int:
        """An argument that is a C `int`. The upper half of its register may hold anything."""
        return (self.arguments[argument] + 2**31) % 2**32 - 2**31

    def read(self, address: int, size: int) -> bytes:
        """Read the caller's memory. A bad address raises EFAULT, as it does in `write`."""
        ours, theirs = Buffer(size), RANGE.pack(address, size)
        if (copied := _READ_MEMORY(self.thread, ours.range, 1, theirs, 1, 0)) < size:
            raise _copy_error(copied)
        return bytes(ours.bytes)

    def text(self, address: int) -> str:
        return os.fsdecode(self.raw_text(address))

    def raw_text(self, address: int) -> bytes:
        """Read a string up to its NUL."""
        copied = _READ_MEMORY(self.thread, _text.range, 1, RANGE.pack(address, _USUAL_TEXT), 1, 0)
        if len(found := _text.in_c.value) < copied:
            return found
        found = b""
        while len(found) < _LONGEST_TEXT:
            part, end, _ = self.read(address, _PAGE - address % _PAGE).partition(b"\0")
            found, address = found + part, address + len(part)
            if end:
                return found
        raise linux.error(errno.ENAMETOOLONG)

    def pointers(self, array: int) -> Iterator[int]:
        """Read an array of pointers up to its null. The array itself may be null."""
        while array and (pointer := POINTER.unpack(self.read(array, POINTER.size))[0]):
            yield pointer
            array += POINTER.size

    def write(self, address: int, data: bytes) -> None:
        ours = Buffer(len(data))
        ours.bytes[:] = data
        self.write_from(ours, address)

    def write_from(self, ours: Buffer, address: int) -> None:
        theirs = RANGE.pack(address, ours.size)
        if (copied := _WRITE_MEMORY(self.thread, ours.range, 1, theirs, 1, 0)) < ours.size:
            raise _copy_error(copied)

    def succeed(self, after: float = 0) -> None:
        if after:
            import threading

            threading.Timer(after, self.succeed).start()
        else:
            self.finish(0)

    def finish(self, result: int) -> None:
        self.respond(outcome_of(result))

    def finish_with_file(self, file: int, *, close_on_exec: bool) -> None:
        """Give the caller a copy of our open `file`, whose number is the call's result."""
        self._add_file(_AS_RESULT, file, 0, close_on_exec)

    def replace_file(self, number: int, file: int) -> None:
        """Put a copy of our open `file` in place of the caller's file of that number."""
        flags = self.file_details(number)["flags"]
        self._add_file(_AT_NUMBER, file, number, bool(int(flags, 8) & os.O_CLOEXEC))

    def file_details(self, number: int) -> dict[str, str]:
        """What the kernel says of the caller's open file, such as its `pos` and `flags`."""
        return proc_fields(f"/proc/{self.thread}/fdinfo/{number}")

    def fail(self, errno: int) -> None:
        self.respond(outcome_of(error=errno))

    def leave_to_kernel(self) -> None:
        self.respond(CONTINUE)

    def respond(self, outcome: bytearray) -> None:
        self._message[OUTCOME] = outcome
        try:  # noqa: SIM105 (`suppress` is slow)
            fcntl.ioctl(self.listener, SEND, self._message)
        except FileNotFoundError:
            pass  # the caller was killed meanwhile

    def _add_file(self, how: int, file: int, number: int, close_on_exec: bool) -> None:
        flags = os.O_CLOEXEC if close_on_exec else 0
        fcntl.ioctl(self.listener, _ADD_FILE, _NEW_FILE.pack(self.id, how, file, number, flags))


def _copy_error(copied: int) -> OSError:
    return linux.error(ctypes.get_errno() if copied < 0 else errno.EFAULT)


class Wanted(NamedTuple):
    """A system call to trap: always, or when `argument & mask == value` in its low 32 bits."""

    name: str
    argument: int = 0  # its position
    mask: int = 0
    value: int = 0
    equal: bool = True  # False turns the comparison round

    def matches(self, call: Trapped) -> bool:
        is_equal = call.arguments[self.argument] & self.mask == self.value
        return call.name == self.name and is_equal == self.equal


def trap(calls: Iterable[Wanted]) -> int:
    """Trap those calls for this thread and all that it starts. Returns the file to listen on."""
    code = ctypes.create_string_buffer(_program(calls))
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(code))
    for flags in (_WAIT_KILLABLE_RECV, 0):
        try:
            flags |= _NEW_LISTENER | _SPEC_ALLOW
            return linux.call("syscall", number_of("seccomp"), _SET_MODE_FILTER, flags, program)
        except OSError as error:
            reason = _LISTENER_IS_TAKEN if error.errno == errno.EBUSY else error.strerror
    raise Unsupported(f"this host refuses seccomp user notification ({reason})")


def wake_quickly(listener: int) -> None:
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, _SYNC_WAKE_UP)


def proc_fields(path: str) -> dict[str, str]:
    """The `name: value` lines of a file in /proc."""
    with open(path, "rb", 0) as file:
        lines = (line.partition(":") for line in os.fsdecode(file.readall()).split("\n"))
    return {name: value.strip() for name, _, value in lines}


def _program(calls: Iterable[Wanted]) -> bytes:
    """Classic BPF. A step is an operation, how far to jump if equal and if not, and a value."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_JUMP_IF_EQUAL, 1, 0, _AUDIT_TAGS[column()]), allow]
    unless_ours = [(_LOAD, 0, 0, _ARGUMENTS + 8 * 5), (_JUMP_IF_EQUAL, 1, 0, OUR_OWN_CALL), notify]
    calls = sorted(each for each in calls if exists(each.name))
    for name, argument, mask, value, equal in (each for each in calls if each.mask):
        jumps = (0, len(unless_ours)) if equal else (len(unless_ours), 0)
        load = (_LOAD, 0, 0, _ARGUMENTS + 8 * argument)
        body = [load, (_AND, 0, 0, mask), (_JUMP_IF_EQUAL, *jumps, value), *unless_ours]
        steps += [(_LOAD, 0, 0, _NUMBER), (_JUMP_IF_EQUAL, 0, len(body), number_of(name)), *body]
    always = [number_of(each.name) for each in calls if not each.mask]
    steps.append((_LOAD, 0, 0, _NUMBER))
    steps += [(_JUMP_IF_EQUAL, len(always) - at, 0, number) for at, number in enumerate(always)]
    steps += [allow, *unless_ours]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, allow])
