"""Make a trapped call in the supervisor, with real paths in place of the caller's."""

import ctypes
import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from e2e_harness.base import linux
from e2e_harness.sandbox.traps.call_numbers import number_of
from e2e_harness.sandbox.traps.path_calls import GivenPath
from e2e_harness.sandbox.traps.seccomp import Trapped, proc_fields

_LARGEST_ATTRIBUTE = 2**16


class _Memory(NamedTuple):
    """An argument that points to something other than a path or a text."""

    position: int
    size: int | None = None  # None: the next argument holds it
    is_result: bool = False


_GETS, _SETS = ("getxattr", "lgetxattr"), ("setxattr", "lsetxattr", "fsetxattr")
_TEXTS = {
    **dict.fromkeys(("symlink", "symlinkat"), 0),
    **dict.fromkeys((*_GETS, *_SETS, "removexattr", "lremovexattr", "fremovexattr"), 1),
}
_MEMORY = {
    "statfs": _Memory(1, 120, is_result=True),
    "utime": _Memory(1, 16),
    "utimes": _Memory(1, 32),
    **dict.fromkeys(("futimesat", "utimensat"), _Memory(2, 32)),
    **dict.fromkeys(_GETS, _Memory(2, is_result=True)),
    **dict.fromkeys(_SETS, _Memory(2)),
    **dict.fromkeys(("listxattr", "llistxattr"), _Memory(1, is_result=True)),
}


def make_for(call: Trapped, paths: Sequence[tuple[GivenPath, str]]) -> None:
    """Make the call and answer it. Each path comes with the real one to use instead."""
    arguments: list[int | bytes] = list(call.arguments)
    if (position := _TEXTS.get(call.name)) is not None:
        arguments[position] = os.fsencode(call.text(call.arguments[position]))
    memory = _MEMORY.get(call.name)
    address = call.arguments[memory.position] if memory else 0
    if memory and address:
        size = memory.size or call.arguments[memory.position + 1]
        if size > _LARGEST_ATTRIBUTE and not memory.is_result:
            raise linux.error(errno.E2BIG)
        size = min(size, _LARGEST_ATTRIBUTE)  # the kernel writes no more
        copy = ctypes.create_string_buffer(size if memory.is_result else call.read(address, size))
        arguments[memory.position] = ctypes.addressof(copy)
    with ExitStack() as opened:
        for given, real in paths:
            _, text, start, *_ = given.argument
            if text is not None and call.arguments[text]:
                arguments[text] = os.fsencode(real)
            elif start is not None:
                arguments[start] = file = os.open(real, os.O_RDONLY | os.O_NONBLOCK)
                opened.callback(os.close, file)
        result = linux.call("syscall", number_of(call.name), *arguments)
    if memory and address and memory.is_result:
        call.write(address, copy.raw[: memory.size or result])
    call.finish(result)


@contextmanager
def callers_umask(call: Trapped) -> Iterator[None]:
    ours = os.umask(int(proc_fields(f"/proc/{call.thread}/status")["Umask"], 8))
    try:
        yield
    finally:
        os.umask(ours)
