"""A command to start, and what the harness needs of any sandbox that starts it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from e2e_harness.base.errors import HarnessError, Unsupported
from e2e_harness.inputs.limits import OUTPUT_BYTES

if TYPE_CHECKING:
    import socket

LOOPBACK = "127.0.0.1"
NOT_FOUND = 127
NOT_EXECUTABLE = 126
TERMINAL_SIZE = (24, 200)  # rows and columns; wide, so that messages are not wrapped


class NamespacesRefused(Unsupported):
    """This host does not let us build a sandbox. The message names the step that failed."""


class CannotStart(HarnessError):
    """The program is missing or not executable. `status` is what a shell would exit with."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])

    @classmethod
    def because(cls, program: str, error: OSError) -> Self:
        if isinstance(error, FileNotFoundError):
            hint = ". No shell runs it: for that, write sh -c '...'" if " " in program else ""
            return cls(f"{program}: command not found{hint}", NOT_FOUND)
        return cls(f"{program}: {error.strerror}", NOT_EXECUTABLE)


class Launch(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    terminal: bool = False  # on a new terminal, all of whose output goes to stdout's file
    attached: bool = False  # with the caller's own streams and process group
    output_limit: int = OUTPUT_BYTES  # once stdout and stderr together hold more, it is ended


class Process(Protocol):
    def wait(self, timeout: float | None) -> int | None:
        """The exit status (-N for signal N), or None if it still runs after `timeout`."""

    def signal(self, number: int, *, tree: bool = False) -> None: ...

    def type(self, data: bytes) -> None: ...


class Sandbox(Protocol):
    def start(self, launch: Launch, streams: Sequence[int]) -> Process:
        """Start a command, given open files for its stdin, stdout and stderr."""

    def socket(self, family: int) -> "socket.socket":
        """A new TCP socket on the scenario's network."""

    def close(self) -> None:
        """End all that was started, and wait until it has ended."""


def write_launcher(path: Path, argv: Sequence[str]) -> None:
    """Write a script that runs `argv`. Unlike a link, it lets the program find its own files."""
    if os.name == "nt":
        from subprocess import list2cmdline

        line = list2cmdline(argv).replace("%", "%%")
        path.with_name(f"{path.name}.cmd").write_text(f"@{line} %*\n", encoding="oem")
    else:
        import shlex

        path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n'))
        path.chmod(0o755)
