"""Call a simulated library from this process, with no machine booted and no file written."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from e2e_harness.base.errors import ReadHangs
from e2e_harness.fake_tools.libraries.installed import InstalledLibrary
from e2e_harness.fake_tools.libraries.interface import LibraryError, NotAnswered
from e2e_harness.fake_tools.libraries.questions import NOT_SIMULATED
from e2e_harness.fake_tools.libraries.running import run_function
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.observed import Observed

_State = TypeVar("_State")
_MOST_ARGUMENTS = 8


class InProcessLibrary:
    """Calls the handlers, and is the `LibraryCall` that they get. Pointers lead into our memory."""

    def __init__(self, library: InstalledLibrary, seen: Observed, env: Mapping[str, str]) -> None:
        self.seen, self.env, self.pid, self.function = seen, env, os.getpid(), ""
        self._library = library
        self._states: dict[type, Any] = {}
        self._constants: dict[str, ctypes.Array[ctypes.c_char]] = {}

    def call(self, function: str, words: Sequence[int]) -> int | str:
        """The function's status, or why it has none."""
        assert self._library.simulated
        self.function = function
        padded = [*words, *[0] * _MOST_ARGUMENTS]
        try:
            return run_function(self._library.name, self._library.simulated, self, padded)
        except LibraryError as error:
            return error.code
        except NotAnswered:
            return NOT_SIMULATED
        except ReadHangs:
            return HUNG

    def process(self, kind: type[_State]) -> _State:
        state: _State = self._states.setdefault(kind, kind())
        return state

    thread = process

    def constant(self, text: str) -> int:
        buffer = self._constants.setdefault(text, ctypes.create_string_buffer(text.encode()))
        return ctypes.addressof(buffer)

    def address_of(self, function: str) -> int | None:
        raise NotAnswered("no function has an address here")

    def wait_for_change(self, seconds: float | None = None) -> bool:
        return False

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def read_text(self, address: int) -> bytes:
        return ctypes.string_at(address)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(address, data, len(data))
