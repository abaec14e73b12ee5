"""`Host`: a running machine, simulated or real, on which commands run and are watched."""

from __future__ import annotations

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from e2e_harness.base.errors import (
    BadInput,
    HarnessError,
    NotSimulated,
    Unsupported,
    unknown,
)
from e2e_harness.host import environment
from e2e_harness.host.command import Argv, Command, split
from e2e_harness.host.folder import ScenarioFolder
from e2e_harness.host.loopback import HostLoopback
from e2e_harness.host.toolchains import find_toolchains
from e2e_harness.inputs.settings import Settings
from e2e_harness.inputs.variables import expand
from e2e_harness.sandbox.launch import CannotStart, Launch

if TYPE_CHECKING:
    from e2e_harness.base.events import Event
    from e2e_harness.fake_tools.calls import Call
    from e2e_harness.host.gaps import Gap
    from e2e_harness.machine.model import Machine

Variables = Mapping[str, str | None]


class Host(HostLoopback, ABC):
    """A running machine. Leaving its `with` block ends every process that it started."""

    name: str
    simulated: bool
    isolation: str
    _may_use_caches = True

    def __init__(self, settings: Settings, artifacts: Path | None) -> None:
        self.settings = settings
        self.env: dict[str, str] = {}
        self.history: list[Command] = []
        self.watched_logs: list[str] = []  # globs, whose last lines a failure shows
        self._notes: list[str] = []
        self._own_env: dict[str, str] = {}  # the part of `env` that is not inherited
        self._first_env: dict[str, str] = {}  # `env` before the scenario changed it
        self._final_events: list[Event] | None = None  # None while the host is open
        with_caches = settings.build_caches and self._may_use_caches
        self._toolchains = find_toolchains(with_caches=with_caches)
        self._folder = ScenarioFolder(settings, artifacts)
        self.state = self._folder.path / "state"
        self._closing = ExitStack()
        self._closing.callback(self._folder.remove)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            self.close()
        except (NotSimulated, HarnessError) as gap:
            if error is None:
                raise
            error.add_note(str(gap))

    @property
    @abstractmethod
    def machine(self) -> Machine: ...

    @property
    def stand_ins(self) -> Sequence[str]:
        """The tools whose calls are logged."""
        return ()

    @property
    def notes(self) -> list[str]:
        """What was not simulated here, though it does not fail the scenario."""
        return self._notes + [gap.note for gap in self.gaps() if not gap.is_error]

    def lacks(self, tool: str) -> bool:
        """Whether the description says that the machine has no such tool."""
        return False

    @property
    def last(self) -> Command | None:
        return self.history[-1] if self.history else None

    def run(
        self,
        argv: Argv,
        *,
        env: Variables | None = None,
        cwd: str | os.PathLike[str] | None = None,
        stdin: str | bytes | None = None,
        timeout: float | None = None,
    ) -> Command:
        """Run a command to its end. `env` is laid over `self.env`, where None unsets.

        At `timeout` the command and its children are ended, and TimeoutError is raised;
        `self.last` then holds the output so far.
        """
        command = self.start(argv, env=env, cwd=cwd, stdin=stdin)
        command.in_background = False
        status = command.wait(timeout)
        self._settle()
        if status is None:
            command.timed_out = True
            command.stop()
            raise TimeoutError(f"`{command}` had not ended after {timeout:g} seconds")
        return command

    def start(
        self,
        argv: Argv,
        *,
        env: Variables | None = None,
        cwd: str | os.PathLike[str] | None = None,
        stdin: str | bytes | None = None,
        terminal: bool = False,
        attached: bool = False,
    ) -> Command:
        """Start a command and return at once.

        With `terminal` it gets a new terminal to type on; with `attached`, our own streams.
        """
        from e2e_harness.host import never_ran

        words = split(argv)
        variables = {k: v for k, v in {**self.env, **(env or {})}.items() if v is not None}
        if self._final_events is not None:
            raise HarnessError(f"cannot run `{shlex.join(words)}`: this host is closed")
        folder, limit = self.absolute(cwd or "."), self.settings.output_limit
        launch = Launch(words, variables, folder, terminal, attached, output_limit=limit)
        self._settle()
        never_ran.refuse_doomed(self, launch)
        self._before_start(launch)
        with self._folder.streams(stdin) as (streams, out, err):
            try:
                process = self._sandbox.start(launch, (0, 1, 2) if attached else streams)
            except CannotStart as error:
                raise never_ran.why_it_cannot_start(self, launch, error) from None
        diagnose = None if attached else partial(never_ran.why_it_never_ran, self, launch)
        self.history.append(command := Command(launch, process, out, err, diagnose))
        return command

    def rename(self, name: str) -> None:
        """Call the machine by this name, in reports and in E2E_MACHINE."""
        self.name = name
        for env in (self.env, self._own_env, self._first_env) if self.simulated else ():
            env[environment.MACHINE] = name

    def add_env(self, variables: Mapping[str, str]) -> None:
        """Set variables that count as the scenario's own, and so survive `clear_env`."""
        self._own_env.update(variables)
        self.env.update(variables)

    def clear_env(self) -> None:
        """Drop every inherited variable. The scenario's own, such as PATH and HOME, remain."""
        self.env = dict(self._own_env)

    def calls(self, tool: str | None = None) -> list[Call]:
        """The calls to a stand-in, or to all of them, oldest first.

        A name that is no machine's tool and was never planted is refused, as a likely typo.
        """
        from e2e_harness.fake_tools.calls import calls_among

        calls = [call for call in calls_among(self.events()) if tool in (None, call.tool)]
        if tool is not None and not (calls or tool in self.stand_ins or self.lacks(tool)):
            from e2e_harness.fake_tools.registry import HIDDEN_TOOLS

            if tool not in HIDDEN_TOOLS:
                error = unknown("stand-in", tool, self.stand_ins)
                remedy = f"To log another program's calls, plant it: tools: {{{tool}: real}}"
                raise BadInput(error.cause, f"{error.remedy}\n{remedy}")
        return calls

    def events(self) -> list[Event]:
        """The event log: what programs asked of tools, libraries and drivers, oldest first."""
        from e2e_harness.base.events import read_events

        return read_events(self.state) if self._final_events is None else self._final_events

    def trace(self) -> Callable[[str], bool]:
        """Log each path and driver call of the commands that start from now on.

        Returns a test of whether what lies at a path with no links is simulated.
        """
        raise Unsupported(
            f"programs cannot be traced in {self.isolation} mode.\n"
            "Use namespaces or syscalls mode: `e2e-harness doctor` says what this host allows."
        )

    def called(self, function: str) -> bool:
        """Whether a program has called this function of a GPU library, or its _v2 or _v3."""
        raise HarnessError(
            "calls to the real machine's libraries are not logged.\nUse a simulated machine."
        )

    def gaps(self) -> list[Gap]:
        """What programs have asked for that is not simulated."""
        from e2e_harness.host.gaps import gaps_among

        return gaps_among(self.events(), self.settings.allow_gaps)

    def unplanted(self) -> list[Call]:
        return [call for call in self.calls() if not call.planted]

    def expand(self, text: str) -> str:
        """Replace `${NAME}` by the scenario's variable."""
        return expand(text, self.env)

    def reboot(self) -> None:
        """End every process, empty /run, load the installed drivers and log in. The disk stays."""
        raise HarnessError("the real machine is never rebooted.\nUse a simulated one.")

    def log_in_again(self) -> None:
        """Give later commands the groups that /etc/group now gives the user."""
        raise HarnessError("the harness cannot log in to the real machine.\nUse a simulated one.")

    def has_loaded(self, module: str) -> bool:
        """Whether a module is in the running kernel, loaded or built in."""
        from e2e_harness.host.restart import has_loaded

        return has_loaded(self.machine, self.modules(), module)

    def modules(self) -> list[str]:
        """The names in /proc/modules."""
        text = Path("/proc/modules").read_text("utf-8") if os.path.exists("/proc/modules") else ""
        return [line.split()[0] for line in text.splitlines()]

    def report_xid(self, gpu: int, code: int) -> None:
        """Make a GPU report an Xid, with all that follows from it. Xid 79 loses the GPU."""
        from e2e_harness.machine.model import FELL_OFF_THE_BUS, Xid

        xids = [xid._asdict() for xid in (*self.machine.xids, Xid(gpu, code))]
        faults = {f"gpu {gpu}": "lost"} if code == FELL_OFF_THE_BUS else {}
        self.change({"xids": xids, "faults": faults})

    def reproduce(self, command: Command) -> str:
        """A shell line that runs the command again, with the variables that the scenario set."""
        usual, env = self._first_env, command.env
        changes = [word for name in usual if name not in env for word in ("-u", name)]
        changes += [f"{name}={value}" for name, value in env.items() if usual.get(name) != value]
        return shlex.join(["env", *changes, *command.argv] if changes else command.argv)

    def close(self) -> None:
        """End all that was started. Raises NotSimulated if a program met a gap."""
        from e2e_harness.base.events import read_events
        from e2e_harness.host.gaps import refuse_gaps

        if self._final_events is not None:
            return
        with self._closing:
            self._final_events = []
            faults = []
            try:
                with suppress(HarnessError):  # the supervisor has gone, which a wait has told
                    faults = [command.unreported_fault() for command in self.history]
            finally:
                self._sandbox.close()
            self._folder.keep_output_while(self.history)
            self._final_events = read_events(self.state)
            self._check_log()
        if fault := next(filter(None, faults), None):
            raise fault
        refuse_gaps(self.gaps())

    def _set_env(self, own: Mapping[str, str]) -> None:
        self._own_env = {**own, **environment.of_suite(self.settings, own)}
        found = self._toolchains.variables
        inherited = environment.inherited(self.settings, found, simulated=self.simulated)
        self.env = inherited | self._own_env
        self._first_env = dict(self.env)

    def _check_log(self) -> None:
        """Raise if calls may be missing from the log."""

    def _settle(self) -> None:
        """Finish what a command has set going, such as a reboot."""

    def _before_start(self, launch: Launch) -> None:
        """Prepare what this command needs."""
