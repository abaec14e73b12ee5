"""Make a system call in a trapped thread's name, with other arguments than it gave.

A trap cannot change arguments, and the supervisor cannot exec or change folder for another
process. So it attaches as a debugger would, for that one call.
"""

import ctypes
import errno
import mmap
import os
import signal
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.sandbox.traps.call_numbers import column, number_of
from e2e_harness.sandbox.traps.seccomp import OUR_OWN_CALL, Trapped

_DETACH, _TO_NEXT_CALL, _SEIZE, _INTERRUPT = 17, 24, 0x4206, 0x4207
_GET_REGISTERS, _SET_REGISTERS, _GET_MASK, _SET_MASK = 0x4204, 0x4205, 0x420A, 0x420B
_GENERAL_REGISTERS = 1
_MARK_CALL_STOPS = 1
_AT_A_CALL = signal.SIGTRAP | 0x80
_ANY_THREAD = 0x40000000
_RESTART = 513  # the kernel's own errno, which no program sees: make this call again
_WORD = 8
_LAST_ERRNO = 4095


class _Registers(NamedTuple):
    """One processor's registers. The first two fields are sizes, and the rest are indexes."""

    registers: int
    instruction_bytes: int  # of the instruction that makes a system call
    counter: int
    number: int
    result: int
    arguments: tuple[int, ...]
    current_call: int | None  # while this is set, the kernel may restart that call


_REGISTERS = (
    _Registers(27, 2, 16, 10, 10, (14, 13, 12, 7, 9, 8), 15),
    _Registers(34, 4, 32, 8, 0, (0, 1, 2, 3, 4, 5), None),
)


class Tracee:
    """Holds the caller stopped. When the block ends, its call returns `result`."""

    def __init__(self, call: Trapped) -> None:
        self.result = 0
        self._call = call
        self._processor = _REGISTERS[column()]
        self._registers = (ctypes.c_int64 * self._processor.registers)()
        self._mask = ctypes.c_int64()
        self._pages: list[tuple[int, int]] = []
        self._last_call: tuple[str, Sequence[int]] | None = None
        self._stop_signal = 0

    def __enter__(self) -> Self:
        try:
            self._trace(_SEIZE, 0, _MARK_CALL_STOPS)
        except PermissionError:
            cause = "ptrace(2) is refused here, or a debugger has the program already"
            raise Unsupported(f"{self._call.name}(2) cannot be redirected: {cause}") from None
        self._trace(_INTERRUPT)
        self._call.fail(_RESTART)
        self._wait()
        self._transfer(_GET_REGISTERS, self._registers)
        self._trace(_GET_MASK, _WORD, ctypes.addressof(self._mask))
        self._set_mask(ctypes.c_int64(-1))  # signals wait until the thread is itself again
        return self

    def __exit__(self, _: object, failure: BaseException | None, __: object) -> bool:
        if isinstance(failure, OSError):
            self.result = -(failure.errno or errno.EIO)
        with suppress(ProcessLookupError):  # it was killed meanwhile
            if self._last_call:
                self._aim(*self._last_call)
            else:
                for page in self._pages:
                    self.make("munmap", page)
                self._set(self._call.next_instruction, {self._processor.result: self.result})
            self._set_mask(self._mask)
            self._trace(_DETACH, 0, self._stop_signal)
        return isinstance(failure, OSError)

    def room_for(self, size: int) -> int:
        """New memory in the caller. Its stack is no place for this: a goroutine's is tiny."""
        kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        address = self.make("mmap", (0, size, *kind, -1, 0))
        self._pages.append((address, size))
        return address

    def put(self, data: bytes) -> int:
        self._call.write(address := self.room_for(len(data)), data)
        return address

    def make(self, name: str, arguments: Sequence[int]) -> int:
        """Make a call that does not block. With up to five arguments, it is not trapped."""
        self._aim(name, [*arguments, *[OUR_OWN_CALL] * (6 - len(arguments))])
        for _ in ("entry", "exit"):
            self._trace(_TO_NEXT_CALL)
            while (status := self._wait()) != _AT_A_CALL:
                if status == signal.SIGSTOP:  # which no mask holds back
                    self._stop_signal = status
                self._trace(_TO_NEXT_CALL)
        self._transfer(_GET_REGISTERS, after := type(self._registers)())
        result: int = after[self._processor.result]
        if -_LAST_ERRNO <= result < 0:
            raise linux.error(-result)
        return result

    def leave_making(self, name: str, arguments: Sequence[int]) -> None:
        """Let the thread go into this call, which is trapped anew, in place of its own."""
        self._last_call = name, arguments

    def _aim(self, name: str, arguments: Sequence[int]) -> None:
        processor = self._processor
        values = dict(zip(processor.arguments, arguments, strict=False))
        values[processor.number] = number_of(name)
        self._set(self._call.next_instruction - processor.instruction_bytes, values)

    def _set(self, counter: int, values: dict[int, int]) -> None:
        registers = type(self._registers)(*self._registers)
        registers[self._processor.counter] = counter
        if self._processor.current_call is not None:
            registers[self._processor.current_call] = -1
        for place, value in values.items():
            registers[place] = value
        self._transfer(_SET_REGISTERS, registers)

    def _set_mask(self, mask: ctypes.c_int64) -> None:
        self._trace(_SET_MASK, _WORD, ctypes.addressof(mask))

    def _transfer(self, request: int, registers: ctypes.Array[ctypes.c_int64]) -> None:
        extent = struct.pack("PN", ctypes.addressof(registers), ctypes.sizeof(registers))
        writable = ctypes.create_string_buffer(extent)
        self._trace(request, _GENERAL_REGISTERS, ctypes.addressof(writable))

    def _trace(self, request: int, address: int = 0, data: int = 0) -> None:
        linux.call("ptrace", request, self._call.thread, address, data)

    def _wait(self) -> int:
        """Wait for the next stop. If the thread ends instead, the supervisor reaps it later."""
        options = os.WSTOPPED | os.WEXITED | os.WNOWAIT | _ANY_THREAD
        with suppress(ChildProcessError):
            found = os.waitid(os.P_PID, self._call.thread, options)
            if found and found.si_code == os.CLD_TRAPPED:
                return found.si_status
        raise linux.error(errno.ESRCH)


def repeat_with(call: Trapped, position: int, data: bytes, *, with_size: bool = False) -> None:
    """Answer the call by making it with that argument pointing to `data`, and the next its size."""
    arguments = list(call.arguments[:5])
    with Tracee(call) as tracee:
        arguments[position] = tracee.put(data + b"\0")
        if with_size:
            arguments[position + 1] = len(data)
        tracee.result = tracee.make(call.name, arguments)
