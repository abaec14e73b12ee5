"""What the Then steps share. Each fails when it has nothing to look at.

The adapter adds the machine, the command and its output to every failure, so a message here only
says what was expected and what was found.
"""

import time
from collections.abc import Callable

from e2e_harness.base.errors import BadInput, NothingToCheck
from e2e_harness.host.base import Host
from e2e_harness.host.command import Command
from e2e_harness.host.spool import Spool

PATIENCE_SECONDS = 15.0  # for a command that is still running
_POLL_SECONDS = 0.01


def expect(holds: object, otherwise: str) -> None:
    """`assert`, but not switched off by `python -O`."""
    if not holds:
        raise AssertionError(otherwise)


def eventually(
    holds: Callable[[], object], seconds: float, *, worth_waiting: Callable[[], bool] = lambda: True
) -> bool:
    deadline = time.monotonic() + seconds
    while True:
        # This is asked before `holds`, so that what a command prints as it ends is still seen.
        hopeful = worth_waiting() and time.monotonic() < deadline
        if holds():
            return True
        if not hopeful:
            return False
        time.sleep(_POLL_SECONDS)


def last_command(host: Host) -> Command:
    if host.last is None:
        raise NothingToCheck("there is nothing to check: no command has run")
    return host.last


def finished(command: Command) -> Command:
    """The command, once it has ended. Until then, what it has not done proves nothing."""
    expect(
        command.wait(PATIENCE_SECONDS) is not None,
        f"`{command}` is still running after {PATIENCE_SECONDS:g} seconds, so this cannot be "
        "judged yet. Stop it first: When I stop the command started last",
    )
    return command


def appears(command: Command, within: list[Spool], test: Callable[[Spool], bool]) -> bool:
    """Whether one of its spools passes the test now, or comes to while the command runs."""
    return eventually(
        lambda: any(map(test, within)),
        PATIENCE_SECONDS,
        worth_waiting=lambda: command.exit_status is None,
    )


def spools(command: Command, stream: str) -> list[Spool]:
    if command.terminal and stream != "output":
        raise BadInput(
            f"on a terminal, {stream} cannot be told from the other stream", 'Check "the output".'
        )
    alone = {"stdout": command.out, "stderr": command.err}
    return [alone[stream]] if stream in alone else [command.out, command.err]


def something(text: str) -> str:
    """Refuse empty text, which everything contains."""
    if not text:
        raise BadInput(
            "the text to look for is empty, so this check cannot fail", "Give some text."
        )
    return text


def planted_gpus(host: Host) -> int:
    count = len(host.machine.gpus)
    if not count:
        raise NothingToCheck("there is nothing to check: the machine has no GPU")
    return count


def while_running(host: Host, holds: Callable[[], object]) -> bool:
    """Whether it holds now, or comes to hold while some command is still running."""
    last_command(host)
    return eventually(
        holds,
        PATIENCE_SECONDS,
        worth_waiting=lambda: any(command.exit_status is None for command in host.history),
    )
