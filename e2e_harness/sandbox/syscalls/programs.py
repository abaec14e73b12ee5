"""Start a program that is not where its caller thinks it is."""

import errno
import os
import stat
from itertools import accumulate

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.places import Place, PlaceTable
from e2e_harness.sandbox.syscalls.tracee import Tracee
from e2e_harness.sandbox.traps.path_calls import GivenPath
from e2e_harness.sandbox.traps.seccomp import POINTER, Trapped

_HEADER_BYTES = 256  # all that the kernel reads of a #! line
_MOST_INTERPRETERS = 5
_ELF_32_BIT = b"\x7fELF\x01"


class Programs:
    def __init__(self, places: PlaceTable) -> None:
        self._places = places
        self._redirected: set[tuple[int, int]] = set()  # a thread, and the address of its path

    def is_redirected(self, call: Trapped) -> bool:
        """Whether this is the call that `start` has just left a thread to make."""
        key = call.thread, call.arguments[1]
        found = key in self._redirected
        self._redirected.discard(key)
        return found

    def start(self, call: Trapped, given: GivenPath, program: Place) -> bool:
        """Answer an exec, or return False if the kernel will find the same files by itself.

        We follow a script's #! line ourselves, so that the script knows itself by its own path.
        """
        words: list[str] = []
        is_relative = given.start.endswith("/cwd") or not given.start
        script, is_direct = given.text if is_relative else program.path, program.is_direct
        for _ in range(_MOST_INTERPRETERS):
            if not (interpreter := _interpreter_of(program)):
                break
            words = [*interpreter, *(words or [script])]
            cwd = self._places.behind(f"/proc/{call.thread}/cwd")
            start = None if interpreter[0].startswith("/") else cwd
            program = self._places.resolve(interpreter[0], start=start, thread=call.thread)
            is_direct &= program.is_direct
        else:
            raise error(errno.ELOOP)
        if is_direct:
            return False
        self._redirect(call, (given.argument.text or 0) + 1, program.real, words)
        return True

    def _redirect(self, call: Trapped, position: int, real: str, words: list[str]) -> None:
        """Exec `real`. Any `words` take the place of the first in the array at `position`."""
        argv, environment = call.arguments[position : position + 2]
        kept = list(call.pointers(argv))[1:] if words else []
        texts = [os.fsencode(text) + b"\0" for text in (real, *words)]
        array_bytes = POINTER.size * (len(words) + len(kept) + 1)
        with Tracee(call) as tracee:
            array = tracee.room_for(array_bytes + sum(map(len, texts)))
            path, *starts, _ = accumulate(map(len, texts), initial=array + array_bytes)
            call.write(array, b"".join([*map(POINTER.pack, [*starts, *kept, 0]), *texts]))
            # Not execve, which the trap that logs programs would take for one more.
            tracee.leave_making("execveat", (0, path, array if words else argv, environment, 0))
            self._redirected.add((call.thread, path))


def _interpreter_of(program: Place) -> list[str]:
    """The words of a script's #! line. Raises what exec would for a file that cannot run."""
    if not stat.S_ISREG(os.stat(program.real).st_mode) or not os.access(program.real, os.X_OK):
        raise error(errno.EACCES)
    try:
        with open(program.real, "rb", 0) as file:
            header = file.read(_HEADER_BYTES)
    except PermissionError:
        raise Unsupported(f"{program.path} may not be read, so nor may its memory") from None
    if header.startswith(_ELF_32_BIT):
        raise Unsupported(f"{program.path} is a 32-bit program, whose calls are not trapped")
    line = header[2:].partition(b"\n")[0].strip(b" \t") if header.startswith(b"#!") else b""
    name, _, argument = line.replace(b"\t", b" ").partition(b" ")
    return [os.fsdecode(word) for word in (name, argument.lstrip(b" ")) if word]
