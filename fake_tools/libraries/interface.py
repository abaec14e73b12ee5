"""How a vendor's folder declares a simulated library.

Name the library in the folder's `LIBRARIES` table, as `{"libacme": "acme.LIBRARY"}`. It is then
written for each machine whose packages hold a libacme.so or libacme.so.N.

    LIBRARY = SimulatedLibrary(
        exports=lambda seen: ["acmeInit", "acmeGetName", "acmeErrorString", "acmeLaunch"],
        errors={"INVALID_ARGUMENT": 2, "NO_PERMISSION": 4, "UNKNOWN": 999},
        null_pointer=2,
        no_answer=999,
    )

    @dataclass
    class Session:
        started: bool = False

    def _device(call: LibraryCall, word: int) -> Gpu:
        if not call.process(Session).started:
            raise LibraryError(1)
        return call.seen.usable("acme")[word]

    Device = Annotated[Gpu, _device]

    @LIBRARY.function("acmeGetName", "acmeGetName_v2")
    def get_name(call: LibraryCall, gpu: Device, name: Pointer, size: UInt) -> None:
        name.put_text(gpu.model.name, size)

A handler takes the call, and then the C function's arguments. Each is annotated with `Int`, `UInt`,
`Word`, `Pointer`, or your own `Annotated[type, convert]`. They are converted from left to right,
and arguments at the end may be left out. Floating-point arguments are not passed on.

A handler returns None for success, an int for that value, or a str for a pointer to that text; in
the last case annotate it `-> str`. It raises `LibraryError` to return an error code, `ReadHangs`
to hang until the machine changes and then start again, and `NotAnswered` for a case that we do not
simulate. That is a gap, as is a call of an export with no handler. What a handler wrote before it
raised still reaches the caller.

Only one handler runs at a time, so state needs no lock. Others may run while one reads the caller's
memory or waits. The service itself applies the faults in a description's `libraries:`.
"""

import ctypes
import inspect
import os
import re
import struct
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol, TypeVar

from e2e_harness.machine.observed import Observed

_State = TypeVar("_State")
_Handler = TypeVar("_Handler", bound=Callable[..., int | str | None])
_Structure = TypeVar("_Structure", bound=ctypes.Structure)


class LibraryError(Exception):
    """The function returns this error code."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code


class NotAnswered(Exception):
    """We do not simulate this use of the function. The text says which, such as "field 230"."""


class WrongCaller(Exception):
    """The program would misread this library. The arguments are the cause and the remedy."""


class NullPointer(Exception):
    """A handler used a null pointer. The function returns its library's `null_pointer`."""


class LibraryCall(Protocol):
    """One call, as its handler sees it."""

    function: str  # the exported name, with any suffix
    pid: int  # the caller's, as the scenario's programs see it

    @property
    def seen(self) -> Observed:
        """The machine as it is now."""

    @property
    def env(self) -> Mapping[str, str]:
        """The caller's variables as they are now. Reading them takes several exchanges."""

    def process(self, kind: type[_State]) -> _State:
        """The process's one `kind()`, to read and change. A fork copies it, and an exec drops it.

        It is pickled after each call that asks for it, so keep it small.
        """

    def thread(self, kind: type[_State]) -> _State:
        """The thread's one `kind()`. A new thread or process starts afresh."""

    def constant(self, text: str) -> int:
        """The address of a string that lasts for as long as the library is loaded."""

    def address_of(self, function: str) -> int | None:
        """The address of an export, or None if this machine's library lacks it."""

    def wait_for_change(self, seconds: float | None = None) -> bool:
        """Wait until `seen` is another machine. Return False if the time ran out first."""

    def read(self, address: int, size: int) -> bytes: ...

    def read_text(self, address: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


@dataclass(frozen=True, slots=True)
class Pointer:
    """An address in the caller's memory. It is false if null. Layouts are in `struct`'s notation.

    A layout is aligned as C aligns it, but has no padding at its end.
    """

    call: LibraryCall
    address: int

    def __bool__(self) -> bool:
        return bool(self.address)

    def __add__(self, offset: int) -> "Pointer":
        return Pointer(self.call, self._checked() + offset)

    def get(self, layout: str) -> Any:
        """Read one value, or a tuple if the layout has several."""
        values = struct.unpack(layout, self.read(struct.calcsize(layout)))
        return values[0] if len(values) == 1 else values

    def put(self, layout: str, *values: float | bytes) -> None:
        self.write(struct.pack(layout, *values))

    def get_struct(self, kind: type[_Structure]) -> _Structure:
        return kind.from_buffer_copy(self.read(ctypes.sizeof(kind)))

    def get_text(self) -> str:
        return os.fsdecode(self.call.read_text(self._checked()))

    def put_text(self, text: str, size: int) -> None:
        """Write a string and its NUL, cut to fit a buffer of `size` bytes."""
        self.write(text.encode()[: size - 1] + b"\0" if size > 0 else b"")

    def read(self, size: int) -> bytes:
        return self.call.read(self._checked(), size)

    def write(self, data: bytes) -> None:
        self.call.write(self._checked(), data)

    def _checked(self) -> int:
        if not self.address:
            raise NullPointer
        return self.address


Int = Annotated[int, lambda _, word: ctypes.c_int32(word).value]
UInt = Annotated[int, lambda _, word: word & 0xFFFFFFFF]
Word = Annotated[int, lambda _, word: word]  # a handle, a size_t or a 64-bit number


class FunctionHandler:
    """A handler, with what its annotations say."""

    def __init__(self, answer: Callable[..., int | str | None]) -> None:
        signature = inspect.signature(answer, eval_str=True)
        kinds = [each.annotation for each in signature.parameters.values()][1:]
        self.answer = answer
        self.converters = [Pointer if kind is Pointer else kind.__metadata__[0] for kind in kinds]
        self.returns_text = signature.return_annotation is str


@dataclass
class SimulatedLibrary:
    exports: Callable[[Observed], Iterable[str]]  # every public name that this machine's copy has
    errors: Mapping[str, int]  # by the names that `libraries:` accepts
    null_pointer: int  # the code for a null pointer that a handler uses
    no_answer: int  # the code that goes with a gap
    before: Callable[[LibraryCall], None] | None = None  # runs before each handler, and may raise
    on_load: Callable[[LibraryCall], None] | None = None  # may raise WrongCaller, which is a gap
    suffixes: str = r"_v\d+"  # a regular expression: what marks the later forms of a function
    handlers: dict[str, FunctionHandler] = field(default_factory=dict)

    def names_for(self, export: str) -> tuple[str, str]:
        """The names that users may give an export: its own, and that of its first form."""
        return export, re.sub(f"({self.suffixes})+$", "", export)

    def function(self, *names: str) -> Callable[[_Handler], _Handler]:
        """Declare the handler of these exports."""

        def declare(answer: _Handler) -> _Handler:
            assert self.handlers.keys().isdisjoint(names), f"{names} has a handler already"
            self.handlers |= dict.fromkeys(names, FunctionHandler(answer))
            return answer

        return declare
