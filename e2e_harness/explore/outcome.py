"""Judge what a command did on each machine, group like outcomes, and write a scenario for each."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from e2e_harness.base.errors import BadInput
from e2e_harness.explore.crashes import Crash, crash_of
from e2e_harness.explore.usage import Used
from e2e_harness.host.command import Command
from e2e_harness.host.gaps import Gap
from e2e_harness.host.wrappers import PYTHONS, SHELLS
from e2e_harness.machine.description.catalog import catalog_names

EXCERPT_BYTES = 16_000
WHOLE_BYTES = 4 * 2**20  # an output is judged whole up to this size, and beyond it by both ends
_LONGEST_EXPECTATION = 100
_LEFT_OUT = "[... "  # where a long output has lost its middle


class OutcomeKind(StrEnum):
    """In the order shown: the surprising first, and our own gaps apart at the end."""

    CRASH = "crash"
    HANG = "hang"
    FAILURE = "failure"
    OK = "ok"
    NOT_SIMULATED = "not-simulated"


class Outcome(NamedTuple):
    machine: str
    kind: OutcomeKind
    summary: str
    likeness: str  # outcomes of one kind share a group when this is equal
    exit_status: int | None = None  # -N for signal N; None if it never ended or never started
    stdout: str = ""  # a long one loses its middle
    stderr: str = ""
    started: bool = True
    broke: bool = False  # the harness itself failed
    isolation: str = ""
    calls: tuple[str, ...] = ()  # to the stand-ins, as command lines
    notes: tuple[str, ...] = ()
    rerun: str = ""  # the line that repeats it
    began: float | None = None  # seconds since the epoch
    seconds: float = 0.0
    used: tuple[Used, ...] = ()  # if the trial was traced
    crash: Crash | None = None


def judge(machine: str, command: Command, last_call: str | None, kept_bytes: int) -> Outcome:
    """The outcome of a command that has ended, or that has run out of time."""
    status = command.exit_status
    stdout, stderr = (spool.excerpt(kept_bytes) for spool in (command.out, command.err))
    crash = crash_of(status, command.err.excerpt(WHOLE_BYTES)) if status else None
    if status is None:
        kind, likeness = OutcomeKind.HANG, last_call or ""
        summary = "ran out of time" + (f"; its last call was `{last_call}`" if last_call else "")
    elif crash:
        kind, summary, likeness = OutcomeKind.CRASH, crash.summary, crash.key
    else:
        kind, summary = OutcomeKind.FAILURE if status else OutcomeKind.OK, f"exit status {status}"
        likeness = f"{status} {command.out.digest()} {command.err.digest()}"
    return Outcome(machine, kind, summary, likeness, status, stdout, stderr, crash=crash)


def with_gaps(outcome: Outcome, gaps: Iterable[Gap]) -> Outcome:
    """Lay the outcome to our own gaps. A driver call counts only if the program then failed."""
    failed = outcome.kind in (OutcomeKind.CRASH, OutcomeKind.FAILURE)
    asked = sorted(f"`{gap.asked}`" for gap in gaps if gap.is_error or (failed and not gap.allowed))
    if not asked:
        return outcome
    summary = f"no answer for {', '.join(asked)}"
    return outcome._replace(kind=OutcomeKind.NOT_SIMULATED, summary=summary, likeness=summary)


class Group(NamedTuple):
    machines: list[str]
    example: Outcome  # the first machine's
    telling: list[str]  # its lines of stdout that not every group with output has
    scenario: str

    def to_json(self) -> dict[str, Any]:
        return {
            "outcome": self.example.kind,
            "summary": self.example.summary,
            "machines": self.machines,
            "exit_status": self.example.exit_status,
            "stdout": self.example.stdout,
            "stderr": self.example.stderr,
            "exec": self.example.rerun,
            "scenario": self.scenario,
        }


def group(outcomes: Sequence[Outcome], argv: Sequence[str], timeout: float) -> list[Group]:
    """Group like outcomes. Groups are in the order of their kinds, then the smallest first."""
    alike: dict[tuple[OutcomeKind, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        alike[outcome.kind, outcome.likeness].append(outcome)
    ordered = sorted(
        alike.values(), key=lambda own: (list(OutcomeKind).index(own[0].kind), len(own))
    )
    printed = [set(own[0].stdout.splitlines()) for own in ordered if own[0].stdout]
    groups_with = Counter(line for lines in printed for line in lines)
    groups = []
    for own in ordered:
        first = own[0]
        lines = [line for line in first.stdout.splitlines() if line.strip()]
        checks = _output_checks(first, groups_with)
        groups.append(
            Group(
                machines=[outcome.machine for outcome in own],
                example=first,
                telling=[line for line in lines if groups_with[line] < len(printed)],
                scenario="\n".join(_scenario(first, argv, checks, timeout)),
            )
        )
    return groups


def _scenario(
    outcome: Outcome, argv: Sequence[str], output_checks: Iterable[str], timeout: float
) -> Iterator[str]:
    """A scenario that expects this outcome. After a crash, a hang or a gap it expects status 0."""
    program, machine = program_name(argv), outcome.machine
    described = machine.startswith("{")
    if outcome.kind is OutcomeKind.HANG:
        yield f"@timeout:{timeout:g}"
    yield f"Scenario: {program} on {'this machine' if described else machine}"
    yield from steps_to_run(machine, argv)
    as_it_was = outcome.kind in (OutcomeKind.OK, OutcomeKind.FAILURE)
    yield f"  Then the exit status should be {outcome.exit_status if as_it_was else 0}"
    if as_it_was:
        yield from (f"  And {check}" for check in output_checks)


def program_name(argv: Sequence[str]) -> str:
    """What to call a command in a scenario's title. For `python x.py`, that is the script."""
    first = os.path.basename(argv[0])
    rest = [word for word in argv[1:3] if word != "-m"]
    runs_a_script = re.fullmatch(f"{PYTHONS}|{SHELLS}|node|perl|ruby", first)
    if runs_a_script and rest and re.fullmatch(r"[\w./][\w./-]*", rest[0]):
        return os.path.basename(rest[0]) or first
    return first


def started_nowhere(first: Outcome, argv: Sequence[str]) -> BadInput:
    """The error for a command that started on no machine."""
    cause, _, remedy = first.summary.partition("\n")
    if argv[0] in catalog_names():
        remedy = f"{argv[0]} is a machine. Join several with commas, after `sweep -m`."
    remedy = remedy or "Check its name, or give its path."
    return BadInput(cause, f"It started on no machine. {remedy}")


def steps_to_run(machine: str, argv: Sequence[str], *, needs_folder: bool = False) -> Iterator[str]:
    """The Given and When of a scenario that repeats a trial.

    It enters the current folder if the command names a file there, or with `needs_folder`.
    """
    if machine.startswith("{"):
        yield "  Given a simulated machine:"
        yield from _doc_string(machine)
    else:
        name = os.path.abspath(machine) if os.path.isfile(machine) else machine
        yield f'  Given the simulated machine "{name}"'
    if needs_folder or any(os.path.exists(word) and not os.path.isabs(word) for word in argv):
        yield f'  And I cd to "{os.getcwd()}"'  # a scenario starts in an empty folder
    if all(word.isprintable() and not word.startswith(("~/", "%/")) for word in argv):
        yield f"  When I run `{shlex.join(argv)}`"
    else:  # a step is one line, and gives those two prefixes a meaning
        yield "  When I run `sh`"
        yield from _doc_string(f"exec {shlex.join(argv)} < /dev/null")


def _output_checks(outcome: Outcome, groups_with: Counter[str]) -> Iterator[str]:
    """Steps that tell this output from the other groups', as far as steps can."""
    lines = outcome.stdout.splitlines()
    rarest = min(filter(can_be_expected, lines), key=groups_with.__getitem__, default=None)
    if not outcome.stdout:
        yield "the stdout should be empty"
        complaints = list(filter(can_be_expected, outcome.stderr.splitlines()))
        if complaints and outcome.exit_status:
            yield f'the stderr should contain "{complaints[-1].strip()}"'
    elif rarest and outcome.stdout == f"{rarest.strip()}\n":
        yield f'the stdout should contain exactly "{rarest}"'
    else:
        if rarest:
            yield f'the stdout should contain "{rarest.strip()}"'
        if (not rarest or groups_with[rarest] > 1) and _LEFT_OUT not in outcome.stdout:
            count = sum(map(bool, outcome.stdout.split("\n")))  # others print all of this, and more
            yield f'the stdout should have {count} line{"s" * (count != 1)} matching "."'


def _doc_string(text: str) -> Iterator[str]:
    quotes = "'''" if '"""' in text else '"""'
    yield from (f"    {line}" for line in (quotes, *text.split("\n"), quotes))


def can_be_expected(line: str) -> bool:
    """Whether a step can hold the line between quotes, as it is."""
    text = line.strip()
    plain = text.isprintable() and not any(part in text for part in ('"', "\\", "${", _LEFT_OUT))
    return plain and len(text) <= _LONGEST_EXPECTATION and any(map(str.isalnum, text))
