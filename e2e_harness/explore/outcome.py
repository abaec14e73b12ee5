"""Judge what a command did on one machine: a crash, a hang, a failure, a success or a gap."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from e2e_harness.explore.crashes import Crash, crash_of
from e2e_harness.explore.usage import Used
from e2e_harness.host.command import Command
from e2e_harness.host.gaps import Gap

EXCERPT_BYTES = 16_000
WHOLE_BYTES = 4 * 2**20  # an output is judged whole up to this size, and beyond it by both ends


class OutcomeKind(StrEnum):
    """The ways in which a trial can end. A sweep prints them in this order."""

    CRASH = "crash"
    HANG = "hang"
    FAILURE = "failure"
    OK = "ok"
    NOT_SIMULATED = "not-simulated"

    @property
    def in_words(self) -> str:
        return self.replace("-", " ")


FINDINGS = {OutcomeKind.CRASH, OutcomeKind.HANG}  # these are the program's fault on any machine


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
    """Make the outcome `not-simulated` if the command met a gap.

    A driver call with no answer counts only if the program then failed.
    """
    failed = outcome.kind in (OutcomeKind.CRASH, OutcomeKind.FAILURE)
    asked = sorted(f"`{gap.asked}`" for gap in gaps if gap.is_error or (failed and not gap.allowed))
    if not asked:
        return outcome
    summary = f"no answer for {', '.join(asked)}"
    return outcome._replace(kind=OutcomeKind.NOT_SIMULATED, summary=summary, likeness=summary)
