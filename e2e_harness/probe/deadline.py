"""Read files and run tools within a time limit, since a faulty driver can hang either."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, NamedTuple

from e2e_harness.machine.running import HOST_ROOT
from e2e_harness.processes.trees import KILL, signal_tree

FILE_SECONDS = 2.0
TOOL_SECONDS = 20.0  # a vendor's tool takes several seconds to wake eight idle GPUs
MAX_OUTPUT = 4 * 2**20
_REAP_SECONDS = 1.0
_Jobs = SimpleQueue[Callable[[], bytes] | None]
_Outcomes = SimpleQueue[bytes | OSError]


class TimedReader:
    """Does reads on a thread, so that one which never returns can be left behind.

    `close` joins the thread, since a process that forks or unshares must have only one.
    """

    def __init__(self, seconds: float = FILE_SECONDS) -> None:
        self._seconds = seconds
        self._thread: threading.Thread | None = None

    def call(self, read: Callable[[], bytes]) -> bytes:
        """What `read` returns or raises; TimeoutError if it takes too long."""
        if self._thread is None:
            self._jobs: _Jobs = SimpleQueue()
            self._outcomes: _Outcomes = SimpleQueue()
            queues = self._jobs, self._outcomes
            self._thread = threading.Thread(target=_serve, args=queues, daemon=True)
            self._thread.start()
        self._jobs.put(read)
        try:
            outcome = self._outcomes.get(timeout=self._seconds)
        except Empty:
            self._jobs.put(None)
            self._thread = None
            raise TimeoutError(f"no answer in {self._seconds:g} s") from None
        if isinstance(outcome, OSError):
            raise outcome
        return outcome

    def close(self) -> None:
        if self._thread is not None:
            self._jobs.put(None)
            self._thread.join()
            self._thread = None


def _serve(jobs: _Jobs, outcomes: _Outcomes) -> None:
    while job := jobs.get():
        try:
            outcomes.put(job())
        except OSError as error:
            outcomes.put(error)


class ToolOutput(NamedTuple):
    stdout: str
    stderr: str
    exit: int


class Tools:
    """The programs on a live machine's PATH. One that has hung is not started again."""

    def __init__(self, environ: Mapping[str, str], seconds: float = TOOL_SECONDS) -> None:
        # Without masks a tool lists every GPU, and in the C locale its text can be compared.
        self._env = {k: v for k, v in environ.items() if not k.endswith("_VISIBLE_DEVICES")}
        self._env["LC_ALL"] = "C"
        self._seconds = seconds
        self._outputs: dict[tuple[str, ...], ToolOutput] = {}
        self.hung: set[str] = set()

    def find(self, tool: str) -> str | None:
        """Search PATH, then the GPU tools' usual folders, which sudo and ssh drop from it."""
        root = self._env.get(HOST_ROOT, "")
        usual = (f"{root}/usr/lib/wsl/lib", f"{root}/opt/rocm/bin")
        return shutil.which(tool, path=os.pathsep.join((self._env.get("PATH", os.defpath), *usual)))

    def run(self, tool: str, args: Sequence[str]) -> ToolOutput:
        """Raises FileNotFoundError if the tool is absent, and TimeoutError if it hangs."""
        program = self.find(tool)
        if program is None:
            raise FileNotFoundError(f"{tool} is not installed")
        argv = (program, *args)
        if argv not in self._outputs:
            output = None if tool in self.hung else self._wait_for(argv)
            if output is None:
                self.hung.add(tool)
                raise TimeoutError(f"{tool} timed out after {self._seconds:g} s")
            self._outputs[argv] = output
        return self._outputs[argv]

    def _wait_for(self, argv: Sequence[str]) -> ToolOutput | None:
        # Files, not pipes: a process stuck in the kernel outlives SIGKILL and holds its pipes.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=self._env,
                start_new_session=True,
            )
            try:
                status = process.wait(self._seconds)
            except subprocess.TimeoutExpired:
                return None
            finally:
                if process.returncode is None:
                    with suppress(OSError, subprocess.TimeoutExpired):
                        signal_tree(process.pid, KILL)
                        process.wait(_REAP_SECONDS)
            return ToolOutput(_text(out), _text(err), status)


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read(MAX_OUTPUT).decode("utf-8", "replace")


def stdout_of(tools: Tools, tool: str, *args: str) -> str:
    """What a tool prints. Raises OSError as `Tools.run` does, and also if the tool fails."""
    output = tools.run(tool, args)
    if output.exit:
        said = (output.stderr.strip() or output.stdout.strip()).splitlines()
        raise OSError(": ".join([f"{tool} exited {output.exit}", *said[-1:]]))
    return output.stdout
