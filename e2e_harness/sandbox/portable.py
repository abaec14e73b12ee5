"""Run commands on the real machine where there is no supervisor: Windows and macOS."""

import os
import re
import socket
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.errors import NotLinux, Unsupported, quoted
from e2e_harness.base.folders import program_file
from e2e_harness.processes import trees
from e2e_harness.sandbox.launch import CannotStart, Launch

_MARK = "E2E_SANDBOX"
_POLL_SECONDS = 0.02
_BATCH_ENDING = re.compile(r"\.(bat|cmd)[. ]*$", re.IGNORECASE)  # Windows drops those at an end


class Portable:
    """A sandbox of plain subprocesses. It finds daemons by a variable that they inherit.

    `launchers` gives the command that each of our launchers runs. It is started directly, since
    a launcher on Windows is a batch file, and cmd.exe would read the arguments as its own syntax.
    """

    def __init__(self, launchers: Mapping[Path, Sequence[str]] | None = None) -> None:
        self._launchers = launchers or {}
        self._mark = os.urandom(8).hex()
        self._processes: list[PortableProcess] = []

    def start(self, launch: Launch, streams: Sequence[int]) -> "PortableProcess":
        if launch.terminal:
            raise NotLinux("running a command on a terminal needs Linux")
        name, *arguments = launch.argv
        try:
            path = _find(name, launch)
            start = self._launchers.get(Path(_BATCH_ENDING.sub("", path)), [path])
            popen = subprocess.Popen(
                _command([*start, *arguments]),
                env={**launch.env, _MARK: self._mark},
                cwd=launch.cwd,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
            )
        except OSError as error:
            raise CannotStart.because(name, error) from None
        self._processes.append(process := PortableProcess(popen))
        outputs = [os.dup(stream) for stream in streams[1:]]
        watch = threading.Thread(target=process.limit, args=(outputs, launch.output_limit))
        watch.daemon = True
        watch.start()
        return process

    def socket(self, family: int) -> socket.socket:
        return socket.socket(family)

    def close(self) -> None:
        for process in self._processes:
            process.signal(trees.KILL, tree=True)
            process.wait(None)
        if self._processes:
            trees.end_processes(lambda: trees.with_variables({_MARK: self._mark}), grace=0)


def _find(name: str, launch: Launch) -> str:
    """The program's file. `shutil.which` would start at our own folder, not at the command's."""
    folders = [""] if os.path.dirname(name) else os.get_exec_path(launch.env)
    for folder in folders:
        path = program_file(os.path.join(launch.cwd, folder, name))
        may_run = os.path.splitext(path)[1] if os.name == "nt" else os.access(path, os.X_OK)
        if may_run and os.path.isfile(path):
            return path
    raise FileNotFoundError


def _command(argv: list[str]) -> list[str] | str:
    """What Popen should run. For a batch file, each word is quoted as cmd.exe needs it."""
    if os.name != "nt" or not _BATCH_ENDING.search(argv[0]):
        return argv
    if unsafe := next((word for word in argv if re.search(r'["%\r\n]', word)), None):
        raise Unsupported(
            f"{argv[0]} is a batch file, and cmd.exe cannot pass it {quoted(unsafe)} as text.\n"
            'Leave out ", % and line ends, or run the program that the batch file starts.'
        )
    return " ".join(map(_batch_word, argv))


def _batch_word(word: str) -> str:
    if re.fullmatch(r"[\w./:\\+-]+", word):
        return word
    return '"{}"'.format(re.sub(r"\\+$", r"\g<0>\g<0>", word))  # or they would escape the quote


class PortableProcess:
    def __init__(self, popen: subprocess.Popen[bytes]) -> None:
        self._popen = popen

    def wait(self, timeout: float | None) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(timeout)
        return self._popen.returncode

    def signal(self, number: int, *, tree: bool = False) -> None:
        if self._popen.poll() is None:
            pid = self._popen.pid
            trees.signal_all([pid, *(trees.descendants(pid) if tree else ())], number)

    def limit(self, outputs: list[int], most_bytes: int) -> None:
        """End the process if these files grow past the limit, and close them once it has ended."""
        while self.wait(_POLL_SECONDS) is None:
            if sum(os.fstat(file).st_size for file in outputs) > most_bytes:
                self.signal(trees.KILL, tree=True)
        for file in outputs:
            os.close(file)

    def type(self, data: bytes) -> None:
        raise NotLinux("typing to a command needs Linux")
