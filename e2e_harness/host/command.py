"""One command on a host: running, or ended with its status and output."""

import os
import shlex
import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from e2e_harness.base.errors import BadInput, HarnessError, TooMuchOutput
from e2e_harness.host.spool import Spool
from e2e_harness.inputs.command_lines import refuse_shell_syntax, split_words
from e2e_harness.processes.trees import GRACE_SECONDS, KILL, signal_name
from e2e_harness.sandbox.launch import Launch, Process

Argv = str | Sequence[str | os.PathLike[str]]
KILLED = 128  # plus the signal: the status that a shell gives a killed command


def as_shell_status(status: int) -> int:
    """Turn the status -N, of a command that signal N killed, into the one that a shell gives."""
    return KILLED - status if status < 0 else status


class Command:
    """A command that was started. Its output stays on disk; `out` and `err` search it in pieces.

    One that never ran its program, or printed too much, has no status: asking for it raises.
    """

    def __init__(
        self,
        launch: Launch,
        process: Process,
        out: Path,
        err: Path,
        diagnose: Callable[["Command", int], HarnessError | None] | None = None,
    ) -> None:
        self.argv = list(launch.argv)
        self.env: Mapping[str, str] = launch.env
        self.terminal = launch.terminal
        self.timed_out = False
        self.in_background = True
        self.out = Spool(out, terminal=launch.terminal)
        self.err = Spool(err)
        self.typed_at = 0  # how much output there was when we last typed
        self._process = process
        self._output_limit = launch.output_limit
        self._diagnose = diagnose  # called once, when it has ended
        self._fault: HarnessError | None = None
        self._fault_raised = False

    def __str__(self) -> str:
        return shlex.join(self.argv)

    def __repr__(self) -> str:
        return f"<Command `{self}`: {self.outcome}>"

    @property
    def exit_status(self) -> int | None:
        """None while it runs; -N if signal N ended it."""
        return self.wait(0)

    @property
    def fault(self) -> HarnessError | None:
        """The error that asking for its status would raise."""
        return self._find_fault(self._process.wait(0))

    @property
    def shell_status(self) -> int | None:
        """The exit status as a shell would report it."""
        status = self.exit_status
        return status and as_shell_status(status)

    @property
    def stdout(self) -> str:
        return self.out.text()

    @property
    def stderr(self) -> str:
        return self.err.text()

    @property
    def outcome(self) -> str:
        status = self._process.wait(0)
        if status is None:
            return "still running"
        if isinstance(self._fault, TooMuchOutput):
            return "ended by the harness at its output limit"
        if self.timed_out:
            return "ended by the harness at its time limit"
        return f"exit status {status}" if status >= 0 else f"killed by {signal_name(-status)}"

    def wait(self, timeout: float | None = None) -> int | None:
        """The exit status, or None if it still runs after `timeout` seconds."""
        status = self._process.wait(timeout)
        if fault := self._find_fault(status):
            self._fault_raised = True
            raise fault
        return status

    def unreported_fault(self) -> HarnessError | None:
        """What `wait` would raise, if it has not yet. Nobody may ever wait for a server."""
        fault = None if self._fault_raised else self.fault
        self._diagnose = None  # it needs the machine, which is about to end
        return fault

    def _find_fault(self, status: int | None) -> HarnessError | None:
        if not self._fault and self.out.size + self.err.size > self._output_limit:
            self._fault = TooMuchOutput(
                f"`{self}` was ended: it printed more than the output_limit of "
                f"{self._output_limit:,} bytes.\n"
                "Have it print less, or raise `output_limit` in e2e-harness.yaml."
            )
        if not self._fault and status is not None and self._diagnose:
            diagnose, self._diagnose = self._diagnose, None
            self._fault = diagnose(self, status)
        return self._fault

    def signal(self, number: int) -> None:
        self._process.signal(number)

    def stop(self) -> None:
        """End it and its children with SIGTERM, and after two seconds with SIGKILL."""
        self._process.signal(signal.SIGTERM, tree=True)
        self._process.wait(GRACE_SECONDS)
        self._process.signal(KILL, tree=True)
        self.wait(GRACE_SECONDS)

    def type(self, text: str) -> None:
        """Send keys to its terminal. End a line with "\\n"."""
        if not self.terminal:
            raise HarnessError(f"`{self}` has no terminal to type on: run it interactively")
        if self.exit_status is not None:
            raise AssertionError(f"`{self}` has already ended, so nothing can be typed to it")
        self.typed_at = self.out.size
        self._process.type(os.fsencode(text))


def split(argv: Argv) -> list[str]:
    """A command's words. Text is split as a shell would, but may hold no `|`, `&&` or `>`."""
    if isinstance(argv, str):
        refuse_shell_syntax(argv)
    words = split_words(argv) if isinstance(argv, str) else [os.fspath(word) for word in argv]
    if not words or not words[0]:
        raise BadInput("the command is empty", "Name a program to run.")
    return words
