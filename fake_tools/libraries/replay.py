"""Lay a real library's recorded answers over those of the simulated one."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec

from e2e_harness.base.errors import ReadHangs, quoted
from e2e_harness.fake_tools import programs
from e2e_harness.fake_tools.libraries.interface import (
    LibraryCall,
    LibraryError,
    NotAnswered,
    Pointer,
)
from e2e_harness.fake_tools.libraries.questions import (
    DEVICES,
    NOT_EXPORTED,
    LibraryQuestion,
    LibrarySurvey,
    OutputLayout,
    Supplied,
    pack_field,
)
from e2e_harness.fake_tools.registry import LIBRARIES, program_module
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.model import LibraryAnswer

_INT = 0xFFFFFFFF


def survey_of(library: str) -> LibrarySurvey | None:
    """The questions for the simulated library of this name, if it lists any."""
    module = f"{LIBRARIES[library].rpartition('.')[0]}.questions"
    is_package = hasattr(program_module(module.rpartition(".")[0]), "__path__")
    if not (is_package and find_spec(f"{programs.__name__}.{module}")):
        return None
    survey: LibrarySurvey = program_module(module).SURVEY
    return survey


def replay(
    library: str,
    errors: Mapping[str, int],
    call: LibraryCall,
    words: Sequence[int],
    simulate: Callable[[], int],
) -> int:
    """Answer as the real library did, if it was asked this.

    The simulated function runs first. It keeps the library's state, and its errors stand, such as
    those for a bad argument or a GPU that was lost since. Only one that means "no such value"
    gives way to the recording.
    """
    survey = survey_of(library)
    if not survey or not (question := _question(survey, call)):
        return simulate()
    failure: Exception | None = None
    try:
        simulate()
    except (LibraryError, NotAnswered) as error:
        if isinstance(error, LibraryError) and error.code not in map(errors.get, survey.no_figure):
            raise
        failure = error
    recorded = call.seen.machine.libraries[library].recorded
    answer = recorded.get(_text(survey, question, call, words, recorded.get(DEVICES)))
    if answer is None or answer == NOT_EXPORTED:
        if failure:
            raise failure
    elif isinstance(answer, str):
        raise _failure(answer, errors)
    else:
        _write(answer, question, call, words)
    return 0


def _question(survey: LibrarySurvey, call: LibraryCall) -> LibraryQuestion | None:
    if any(start.function == call.function for start in survey.starts):
        return LibraryQuestion(survey.starts[0].function)
    questions = survey.questions(call.seen.machine)
    return next((each for each in questions if each.function == call.function), None)


def _text(
    survey: LibrarySurvey,
    question: LibraryQuestion,
    call: LibraryCall,
    words: Sequence[int],
    devices: LibraryAnswer | None,
) -> str:
    """The text of the question that this call puts. It is empty if drift never asks that."""
    chosen, device = [], None
    for argument, word in zip(question.arguments, words, strict=False):
        if isinstance(argument, dict):
            if word & _INT not in argument:
                return ""
            chosen.append(word & _INT)
        elif argument is Supplied.DEVICE:
            place = survey.place_of(call, word)
            if not place or devices != {"count": str(place[1])}:
                return ""  # with other devices listed, this may not be the one that was asked
            device = place[0]
    return question.text(chosen, device)


def _failure(answer: str, errors: Mapping[str, int]) -> Exception:
    if answer == HUNG:
        return ReadHangs()
    if answer in errors:
        return LibraryError(errors[answer])
    if answer.isascii() and answer.isdecimal() and len(answer) <= len(str(_INT)):
        return LibraryError(int(answer))
    return NotAnswered(f"the recorded answer is {quoted(answer)}")


def _write(
    values: Mapping[str, str], question: LibraryQuestion, call: LibraryCall, words: Sequence[int]
) -> None:
    given = list(zip(question.arguments, words, strict=False))
    room = next((word & _INT for argument, word in given if argument is Supplied.ROOM), _INT)
    outputs = [(each, word) for each, word in given if room and isinstance(each, OutputLayout)]
    for layout, word in outputs:
        for name, (at, form) in layout.fields.items():
            if name in values:
                try:
                    (Pointer(call, word) + at).write(pack_field(form, values[name], room))
                except ValueError:
                    raise NotAnswered(f"the recorded {name} is {quoted(values[name])}") from None
