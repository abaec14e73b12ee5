"""A scenario's process: how it is forked or spawned, what it does, and how it ended.

It hands its result over in a file. A pipe could fill, be closed by a step, or be held open by
a daemon, and a file that is missing says plainly that the scenario never finished.
"""

import _signal  # type: ignore[import-not-found]
import atexit
import faulthandler
import io
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn

from e2e_harness.inputs.located import Node
from e2e_harness.processes.runs import KEY
from e2e_harness.processes.trees import reap, signal_name
from e2e_harness.report.results import Result
from e2e_harness.runner.learning import LazyWorkWatch
from e2e_harness.runner.task import Selection, Task, coverage_variables
from e2e_harness.runner.worker_folder import ScenarioReport, WorkerFolder
from e2e_harness.selection.gpus import set_variables

CAN_FORK = sys.platform == "linux"  # macOS has the call, but its system libraries crash after it


class Forked:
    """A forked child, with the `pid` and `poll` of a Popen."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def poll(self) -> int | None:
        if self._status is None:
            self._status = reap(self.pid)
        return self._status


def spawn(selection: Selection, task: Task, folder: WorkerFolder) -> subprocess.Popen[bytes]:
    """Start the scenario in a new interpreter, which loads the suite for itself."""
    orders = folder.report_file.with_name("task")
    orders.write_bytes(pickle.dumps((sys.path, selection, task, folder.report_file)))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, orders],
        env=os.environ | {KEY: task.key},
        stdin=subprocess.DEVNULL,
        stdout=folder.output.fileno(),
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
    )


def fork(
    selection: Selection, task: Task, folder: WorkerFolder, let_go: Callable[[], None]
) -> Forked:
    """Start the scenario in a fork. `let_go` closes the files that the fork must not hold."""
    from e2e_harness.base import linux

    if pid := os.fork():
        return Forked(pid)
    try:
        os.setsid()
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
        os.dup2(folder.output.fileno(), 1)
        os.dup2(folder.output.fileno(), 2)
        let_go()
        atexit._clear()  # those belong to the process that registered them
        _run_and_exit(selection, task, folder.report_file)
    finally:
        os._exit(1)


def describe_ending(status: int) -> str:
    """Put an exit status into words, such as "was killed by SIGSEGV (signal 11)"."""
    if status >= 0:
        windows_exception = f" (0x{status:08X})" if status > 0xFF else ""
        return f"exited with status {status}{windows_exception}"
    name = signal_name(-status, unknown="a signal")
    hint = "; the kernel sends that when memory runs out" if name == "SIGKILL" else ""
    return f"was killed by {name} (signal {-status}){hint}"


def prepare_streams() -> None:
    """Make what is printed survive a crash, and make a crash say where Python was."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    faulthandler.enable(2)


def _run_and_exit(selection: Selection, task: Task, report_file: Path) -> NoReturn:
    """Run the task and exit, without waiting for threads that its steps left running."""
    status = 1
    try:
        interruption = _Interruption()
        try:
            watch = LazyWorkWatch()
            report = ScenarioReport(_run(selection, task), watch.done())
            if os.getpid() == interruption.pid:  # a step that forks must not report twice
                report_file.write_bytes(pickle.dumps(report))
            status = 0
        except SystemExit as leaving:
            status = leaving.code if isinstance(leaving.code, int) else int(bool(leaving.code))
        except BaseException:
            traceback.print_exc()
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        if interruption.number:
            _die_of(interruption.number)
    finally:
        os._exit(status)


def _run(selection: Selection, task: Task) -> Result:
    suite = selection.load()  # before the masks change what the plan would hold
    os.environ[KEY] = task.key
    set_variables(os.environ, task.variables)
    os.environ.update(coverage_variables(os.environ, task.key))
    written = suite.settings.env
    texts = {name: node.text() for name, node in written.items()}
    for name, value in coverage_variables(texts, task.key).items():
        assert isinstance(written, dict)
        written[name] = Node(value, written[name].where)
    return suite.run(task.case, Path(task.artifacts))


class Stopped(Exception):
    """Raised in the step or hook that is running when its process is told to end."""


class _Interruption:
    """Turns the first SIGTERM into an exception, so that hooks and clean-ups still run."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.number = 0
        for number in (signal.SIGTERM, signal.SIGINT):
            _signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        if os.getpid() != self.pid:
            _die_of(number)
        elif not self.number:
            self.number = number
            raise Stopped(f"{signal.Signals(number).name} found the scenario here")


def _die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


if __name__ == "__main__":
    prepare_streams()
    sys.path[:], *arguments = pickle.loads(Path(sys.argv[1]).read_bytes())
    _run_and_exit(*arguments)
