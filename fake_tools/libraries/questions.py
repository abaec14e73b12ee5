"""The questions that drift asks of a real library and of ours, and whose answers a capture keeps.

A library lists them as `SURVEY`, in a module `questions` beside its declaration. Each is a call of
a function that only reads. An answer is the values that the function wrote, by name and as text,
or else one text: the name of its error, or why it never returned.
"""

import ctypes
import struct
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import product
from typing import NamedTuple
from uuid import UUID

from e2e_harness.fake_tools.libraries.interface import LibraryCall
from e2e_harness.machine.model import LibraryAnswer, Machine

DEVICES = "devices"  # in place of a question: how many devices the library listed
ON_DEVICE = "on GPU"
NOT_EXPORTED = "not exported"
NOT_SIMULATED = "not simulated"
CRASHED = "crashed"
AS_UUID = "uuid"  # a field's format, beside those of `struct`

_SPARE_BYTES = 8192  # a real library may be newer than our tables, and write more
_SPARE_WORDS = (0, 0)  # or take more arguments


class Supplied(Enum):
    """An argument that the asker works out."""

    DEVICE = auto()  # the handle of each device in turn
    ROOM = auto()  # the size of the question's buffer of text


class OutputLayout(NamedTuple):
    """What a function writes at a pointer. Each field has an offset and a format."""

    fields: Mapping[str, tuple[int, str]]
    preset: bytes = b""  # what the caller must put there first, such as a version

    @property
    def size(self) -> int:
        return max((at + _size(form) for at, form in self.fields.values()), default=0)


def output(name: str, form: str) -> OutputLayout:
    return OutputLayout({name: (0, form)})


Choices = dict[int, str]  # a number that is asked with each of these values, and a word for each
Argument = Supplied | OutputLayout | Choices


class LibraryQuestion(NamedTuple):
    function: str
    arguments: Sequence[Argument] = ()

    def variants(self) -> Iterator[tuple[int, ...]]:
        """Each combination of its choices."""
        return product(*self._choices())

    def text(self, chosen: Sequence[int], device: int | None) -> str:
        """How reports and captures spell it, as in `acmeGetClock memory on GPU 0`."""
        words = [choices[number] for choices, number in zip(self._choices(), chosen, strict=True)]
        where = "" if device is None else f"{ON_DEVICE} {device}"
        return " ".join(filter(None, (self.function, *words, where)))

    def _choices(self) -> list[Choices]:
        return [each for each in self.arguments if isinstance(each, dict)]


class LibrarySurvey(NamedTuple):
    starts: Sequence[LibraryQuestion]  # the first is asked, and its answer stands for them all
    find_devices: Callable[["Asker"], Sequence[int | None]]  # handles; None for one out of reach
    questions: Callable[[Machine], Sequence[LibraryQuestion]]
    # For a replay: the place in that list of a simulated handle, and the length of the list.
    place_of: Callable[[LibraryCall, int], tuple[int, int] | None]
    no_figure: Sequence[str]  # the errors by which the library says that it has no such value
    env: Mapping[str, str] = {}


# Calls a function with these words, and returns its status, or a text if there is none.
CallFunction = Callable[[str, Sequence[int]], int | str]


class Asker:
    """Asks one library. It calls `tell` twice for each question: with None, then the answer."""

    def __init__(
        self,
        call: CallFunction,
        errors: Mapping[str, int],
        tell: Callable[[str, LibraryAnswer | None], object],
    ) -> None:
        self._call, self._tell = call, tell
        self._error_names = {code: name for name, code in errors.items()}

    def ask_all(
        self, survey: LibrarySurvey, questions: Sequence[LibraryQuestion], skip: Container[str] = ()
    ) -> None:
        """`skip` holds questions as they are spelled without a device."""
        start = survey.starts[0]
        if self.look_up(start.function, *start.arguments) is None:
            return
        handles = survey.find_devices(self)
        self._tell(DEVICES, {"count": str(len(handles))})
        reached = [(place, handle) for place, handle in enumerate(handles) if handle is not None]
        for question in questions:
            variants = [v for v in question.variants() if question.text(v, None) not in skip]
            for place, handle in reached if Supplied.DEVICE in question.arguments else [(None, 0)]:
                for chosen in variants:
                    self._tell(text := question.text(chosen, place), None)
                    self._tell(text, self._answer(question, chosen, handle))

    def look_up(self, function: str, *arguments: Argument, handle: int = 0) -> list[int] | None:
        """Ask for numbers such as handles, which are no part of the answer. None is a failure."""
        question = LibraryQuestion(function, arguments)
        chosen = next(question.variants())
        self._tell(text := question.text(chosen, None), None)
        answer = self._answer(question, chosen, handle)
        self._tell(text, answer if isinstance(answer, str) else {})
        if isinstance(answer, str):
            return None
        return [int(number) for value in answer.values() for number in value.split()]

    def _answer(
        self, question: LibraryQuestion, chosen: Sequence[int], handle: int
    ) -> LibraryAnswer:
        layouts = [each for each in question.arguments if isinstance(each, OutputLayout)]
        buffers = [ctypes.create_string_buffer(e.preset, e.size + _SPARE_BYTES) for e in layouts]
        addresses, numbers = map(ctypes.addressof, buffers), iter(chosen)
        supplied = {Supplied.DEVICE: handle, Supplied.ROOM: layouts[-1].size if layouts else 0}
        words = [
            supplied[each]
            if isinstance(each, Supplied)
            else next(numbers if isinstance(each, dict) else addresses)
            for each in question.arguments
        ]
        if status := self._call(question.function, [*words, *_SPARE_WORDS]):
            return status if isinstance(status, str) else self._error_names.get(status, str(status))
        return {
            name: _unpack(form, buffer[at : at + _size(form)])
            for layout, buffer in zip(layouts, map(bytes, buffers), strict=True)
            for name, (at, form) in layout.fields.items()
        }


def pack_field(form: str, text: str, room: int) -> bytes:
    """The bytes of a field's value, cut to fit. Raises ValueError if it is no such value."""
    if form == AS_UUID:
        return UUID(text).bytes
    if form.endswith("s"):
        return text.encode()[: min(_size(form), room) - 1] + b"\0"
    size = struct.calcsize(form[-1])
    numbers = (int(word) % 256**size for word in text.split() or [text])
    return b"".join(number.to_bytes(size, "little") for number in numbers)[: _size(form)]


def _unpack(form: str, data: bytes) -> str:
    if form == AS_UUID:
        return str(UUID(bytes=data))
    if form.endswith("s"):
        return data.partition(b"\0")[0].decode(errors="replace")
    return " ".join(str(int(number)) for number in struct.unpack(form, data))


def _size(form: str) -> int:
    return 16 if form == AS_UUID else struct.calcsize(form)
