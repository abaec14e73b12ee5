"""What a stand-in can do with a call, and what tool faults do to its answer and its process."""

import os
import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from e2e_harness.fake_tools.options import Args
from e2e_harness.machine.faults import READINGS, ToolFault, ToolFaultKind
from e2e_harness.machine.model import Download, Machine


class Answer(NamedTuple):
    """Print this, and exit."""

    stdout: str = ""
    stderr: str = ""
    exit: int = 0


class Change(NamedTuple):
    """Lay `then`, a part of a description, over the machine, and then give the answer."""

    answer: Answer
    then: Mapping[str, Any]


class HandOver(NamedTuple):
    """Run the host's program of the same name: the question is not about the machine."""

    args: Args
    served: Mapping[str, Download] = {}  # the URLs among them that it must get from us


class Sudo(NamedTuple):
    """Run another command, with these variables changed. None unsets one."""

    argv: Args
    env: Mapping[str, str | None]
    prompt: str | None = None  # for a password, which is read first
    from_stdin: bool = False  # the password; otherwise it comes from the terminal


class Loop(NamedTuple):
    """Print `first`, then `again` after each pause, until killed."""

    first: str
    again: str
    seconds: float


class Several(NamedTuple):
    """Do each in turn, and exit with the worst status."""

    parts: Sequence[Answer | HandOver]


class Reboot(NamedTuple):
    """Succeed, and have the machine reboot a moment later."""


class Hang(NamedTuple):
    """Never return: the real tool would be reading a file that hangs."""


class Question(NamedTuple):
    """Print `asked`, read a line, and go on by the reply."""

    asked: Answer
    yes: Answer | Change
    no: Answer
    no_input: Answer
    default: bool = False  # what an empty line means


class Blocked(NamedTuple):
    """Print `said`, and answer the call anew once the machine no longer blocks it."""

    said: Answer
    is_blocked: Callable[[Machine], bool]
    seconds: float | None = None
    gave_up: Answer = Answer()


class KnownGap(NamedTuple):
    """A gap, with a better remedy than to plant an answer."""

    remedy: str


Reply = Answer | Change | Question | Blocked  # the outcomes that run no other program
Outcome = Reply | HandOver | Sudo | Loop | Several | Reboot | Hang | KnownGap


def lines(rows: Iterable[str]) -> str:
    """Output made of these lines."""
    return "".join(f"{row}\n" for row in rows)


def printed(*rows: str) -> Answer:
    """Success, with these lines on stdout."""
    return Answer(lines(rows))


def refused(*rows: str, exit: int = 1) -> Answer:
    """Failure, with these lines on stderr."""
    return Answer("", lines(rows), exit)


def joined(answers: Sequence[Answer]) -> Answer:
    """The answer of a tool that carries on past a bad operand."""
    return Answer(
        "".join(answer.stdout for answer in answers),
        "".join(answer.stderr for answer in answers),
        max((answer.exit for answer in answers), default=0),
    )


def preceded(first: Answer, reply: Reply) -> Reply:
    """The reply, with more output ahead of its own."""
    if isinstance(reply, Change):
        return reply._replace(answer=joined([first, reply.answer]))
    if isinstance(reply, Question):
        return reply._replace(asked=joined([first, reply.asked]))
    if isinstance(reply, Blocked):
        return reply._replace(said=joined([first, reply.said]))
    return joined([first, reply])


def unavailable(machine: Machine, tool: str) -> tuple[str, ...]:
    """The fields, or whole kinds of reading, that a fault takes from this tool."""
    fault = machine.tool_faults.get(tool)
    if fault and fault.kind is ToolFaultKind.NOT_AVAILABLE:
        return fault.fields or READINGS
    return ()


def cut_off(answer: Answer, fault: ToolFault) -> Answer:
    """Drop the end of an answer's stdout, and keep its exit status."""
    data = os.fsencode(answer.stdout)
    length = len(data) // 2 if fault.length is None else fault.length
    return answer._replace(stdout=os.fsdecode(data[:length]))


def hang() -> NoReturn:
    while True:
        signal.pause()


def has_process_fault(machine: Machine, tool: str) -> bool:
    """Whether the tool has one of the faults that `suffer` carries out."""
    kinds = ToolFaultKind.SLOW, ToolFaultKind.HUNG, ToolFaultKind.KILLED
    return machine.fault_of(tool) in kinds


def suffer(fault: ToolFault) -> None:
    """Do to this process what a slow, hung or killed tool does before it answers."""
    if fault.kind is ToolFaultKind.SLOW:
        time.sleep(fault.seconds)
    elif fault.kind is ToolFaultKind.HUNG:
        hang()
    elif fault.kind is ToolFaultKind.KILLED:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        number = signal.Signals[f"SIG{fault.signal.removeprefix('SIG')}"]
        if number not in (signal.SIGKILL, signal.SIGSTOP):
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)
