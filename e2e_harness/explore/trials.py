"""A trial runs one command on one machine, and ends in an outcome."""

import math
import os
import shlex
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from e2e_harness.base.errors import BadInput, HarnessError, NotSimulated, TooMuchOutput, Unsupported
from e2e_harness.explore.outcome import EXCERPT_BYTES, Outcome, OutcomeKind, judge, with_gaps
from e2e_harness.explore.usage import used_in
from e2e_harness.host.base import Host
from e2e_harness.host.read_only import advice_on
from e2e_harness.host.real import RealHost, real_machine
from e2e_harness.host.start import simulate
from e2e_harness.inputs.settings import Settings
from e2e_harness.machine.description.catalog import catalog_names
from e2e_harness.sandbox.launch import CannotStart

REAL_MACHINE = RealHost.name
POLL_SECONDS = 0.1
MOST_JOBS = 16  # trials at once, unless the user asks for more


@dataclass(frozen=True)
class Trial:
    """A command, and how to run it on any machine. Several threads may call `on` at once."""

    argv: Sequence[str]
    settings: Settings
    timeout: float  # from the command's start, so booting does not count
    isolation: str | None = None
    deadline: float = math.inf  # the monotonic time at which every command has run out of time
    stop: threading.Event = field(default_factory=threading.Event)  # ends every command now
    traced: bool = False  # fills in each outcome's `used`, and slows the command
    elsewhere: bool = False  # starts it in an empty folder, as a scenario does
    kept_bytes: int = EXCERPT_BYTES  # of each stream, in the outcome

    def on(self, machine: str) -> Outcome:
        """Run the command from the current directory, on a MACHINE or on REAL_MACHINE."""
        began, clock = time.time(), time.monotonic()
        try:
            outcome = self._run(machine)
        except BadInput:
            raise
        except HarnessError as error:
            summary, broke = str(error), not isinstance(error, Unsupported)
            outcome = Outcome(
                machine, OutcomeKind.NOT_SIMULATED, summary, summary, started=False, broke=broke
            )
        seconds = time.monotonic() - clock
        return outcome._replace(rerun=self._rerun(machine), began=began, seconds=seconds)

    def _run(self, machine: str) -> Outcome:
        if machine == REAL_MACHINE:
            host = real_machine(settings=self.settings)
        else:
            host = simulate(machine, settings=self.settings, isolation=self.isolation)
        try:
            is_simulated = host.trace() if self.traced else None
            outcome = self._observe(machine, host)
            advice = list(advice_on(host))
        finally:
            with suppress(NotSimulated):  # the outcome reports the gaps, below
                host.close()
        outcome = outcome._replace(
            isolation=host.isolation,
            calls=tuple(map(str, host.calls())),
            notes=(*host.notes, *advice),
        )
        if is_simulated:
            used = used_in(host.events(), is_simulated, host.env["PATH"].split(":"))
            outcome = outcome._replace(used=used)
        return with_gaps(outcome, host.gaps())

    def _observe(self, machine: str, host: Host) -> Outcome:
        try:
            command = host.start(self.argv, cwd=None if self.elsewhere else os.getcwd())
            deadline = min(time.monotonic() + self.timeout, self.deadline)
            while not self.stop.is_set() and (left := deadline - time.monotonic()) > 0:
                if command.wait(min(left, POLL_SECONDS)) is not None:
                    break
            calls = host.calls() if command.exit_status is None else []
        except CannotStart as error:
            summary = str(error)
            return Outcome(
                machine, OutcomeKind.FAILURE, summary, summary, error.status, started=False
            )
        except TooMuchOutput as error:
            return Outcome(machine, OutcomeKind.HANG, str(error), str(error))
        return judge(machine, command, str(calls[-1]) if calls else None, self.kept_bytes)

    def _rerun(self, machine: str) -> str:
        if machine == REAL_MACHINE:
            return shlex.join(self.argv)
        isolation = ["--isolation", self.isolation] if self.isolation else []
        options = [*isolation, *self.settings.flags]
        return shlex.join(["e2e-harness", "exec", *options, machine, "--", *self.argv])


def started_nowhere(first: Outcome, argv: Sequence[str]) -> HarnessError:
    """The error to raise when the command started on no machine, from the first outcome."""
    if first.kind is OutcomeKind.NOT_SIMULATED:
        return HarnessError(first.summary)
    cause, _, remedy = first.summary.partition("\n")
    if argv[0] in catalog_names():
        remedy = f"{argv[0]} is a machine. Join several with commas, after `sweep -m`."
    remedy = remedy or "Check its name, or give its path."
    return BadInput(cause, f"It started on no machine. {remedy}")
