"""What all isolation modes share: the image, its stand-ins on PATH, and changes to it."""

from __future__ import annotations

import _pickle as pickle
import _thread
import os
import shlex
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from e2e_harness.base.errors import BadInput, HarnessError, Unsupported
from e2e_harness.base.folders import is_full
from e2e_harness.host import environment
from e2e_harness.host.base import Host
from e2e_harness.host.command import Command
from e2e_harness.host.image import Spec, change_between, image_for
from e2e_harness.inputs.located import Node, from_value
from e2e_harness.inputs.settings import Settings, search_path
from e2e_harness.machine.render.entries import Entry
from e2e_harness.machine.running import BIN, LOGIN_PATH, OBSERVED, observed_in
from e2e_harness.processes.runs import MARK
from e2e_harness.sandbox.orders import LibraryOrders
from e2e_harness.sandbox.root.readable import filtered_path
from e2e_harness.sandbox.supervisor.client import Supervised

if TYPE_CHECKING:
    from threading import Timer

    from e2e_harness.fake_tools.requests import ToolRequest
    from e2e_harness.machine.model import Machine
    from e2e_harness.machine.observed import Observed

_SHUTDOWN_SECONDS = 2.0  # for which the caller of `reboot` may run on


class SimulatedHost(Host):
    simulated = True
    _sandbox: Supervised
    _has_disk = False  # which root can write

    def __init__(
        self,
        spec: Spec | Machine,
        settings: Settings,
        artifacts: Path | None,
        base: Path,
        attached: bool,
    ) -> None:
        self._image = image_for(spec, base)
        self._facts = self._image.facts
        self._spec = spec
        self._base = base
        self._changes: list[Node] = []
        self._is_changed = False
        self._seen: Observed | None = None
        self._reboot_due: Timer | None = None
        self._changing = _thread.RLock()  # stand-ins ask for changes on another thread
        self.name = os.fspath(spec) if isinstance(spec, str | os.PathLike) else "(described)"
        super().__init__(settings, artifacts)
        with self._closing:  # which undoes a boot that fails, unless `pop_all` is reached
            self._closing.callback(self._image.release)
            self._filter_path(search_path(os.environ))
            self._boot(attached)
            self._closing = self._closing.pop_all()

    @cached_property
    def machine(self) -> Machine:
        return self._image.machine()

    @property
    def stand_ins(self) -> Sequence[str]:
        return self._facts.stand_ins

    def lacks(self, tool: str) -> bool:
        return tool in self._facts.hidden_tools and tool not in self.stand_ins

    def called(self, function: str) -> bool:
        from e2e_harness.base.events import LIBRARY_CALL
        from e2e_harness.fake_tools.libraries.installed import library_with

        library, declared = library_with(function, observed_in(str(self._image.tree)))
        if (setting := self.machine.libraries.get(library)) and setting.mode == "real":
            cause = f"{library} is the host's own here, so calls of {function} are not logged"
            raise BadInput(cause, "Take `real` out of the machine's `libraries`.")
        calls = (event for event in self.events() if event.kind == LIBRARY_CALL)
        return any(function in declared.names_for(call.name) for call in calls)

    def change(self, description: Node | Mapping[str, Any]) -> None:
        from e2e_harness.machine.description.load import amend
        from e2e_harness.machine.description.sources import IN_CODE

        fragment = from_value(description, IN_CODE)
        with self._changing:
            self._become(amend(self.machine, fragment))
            self._changes.append(fragment)

    def reboot(self) -> None:
        from e2e_harness.host.restart import after_reboot, fresh_memory

        with self._changing:
            self._call_off_reboot()
            rebooted = after_reboot(self._observed())
            self._sandbox.ask("end_all")
            self._become(rebooted)
            self._lay(list(fresh_memory(self.path, self._kept_by_reboot(), self._facts.uid)))

    def log_in_again(self) -> None:
        from e2e_harness.host.restart import after_login

        with self._changing:
            self._become(after_login(self._observed()))

    def modules(self) -> list[str]:
        from e2e_harness.machine.kernel import modules

        return [module.name for module in modules(self.machine)]

    def close(self) -> None:
        with self._changing:
            self._call_off_reboot()
        super().close()

    def _answer(self, request: ToolRequest) -> bytes:
        from e2e_harness.fake_tools.messenger.answering import reply_to

        with self._changing:
            seen = self._observed() if self._has_disk else self._as_rendered()
            return reply_to(request, seen, self.state, has_root=self._has_disk)

    def _actions(self) -> dict[str, Callable[..., object]]:
        """The changes that a stand-in may ask for, by name."""
        return {
            "change": self._change_for_tool,
            "reboot": self._reboot_soon,
            "root": self._open_disk,
            "refuse": _refuse,
        }

    def _open_disk(self) -> None:
        """Give root a disk to write, in a mode that can."""

    def _observed(self) -> Observed:
        from e2e_harness.machine.edited import as_edited

        return as_edited(self._as_rendered(), self.path)

    def _as_rendered(self) -> Observed:
        self._seen = self._seen or pickle.loads(self.path(OBSERVED).read_bytes())
        return self._seen

    def _kept_by_reboot(self) -> list[str]:
        """The paths that are there at any boot, even if they lie in /run."""
        settings = self.settings
        paths = (*settings.readable, *settings.writable, *settings.scratch, *settings.overlay)
        grafts = (entry.path for entry in self._image.facts.grafts if entry.source != "files")
        return [*map(str, paths), *grafts, *self._path.folders]

    def _reboot_soon(self) -> None:
        """Reboot when the command ends or its time is up. The real `reboot` returns first, too."""
        from threading import Timer

        with self._changing:
            if not self._reboot_due:
                self._reboot_due = Timer(_SHUTDOWN_SECONDS, self._settle_late)
                self._reboot_due.start()

    def _settle_late(self) -> None:
        try:
            self._settle()
        except HarnessError as error:
            self._requests.errors.append(error)

    def _call_off_reboot(self) -> None:
        if self._reboot_due:
            self._reboot_due.cancel()
            self._reboot_due = None

    def _settle(self) -> None:
        with self._changing:
            if self._reboot_due:
                self.reboot()

    def _change_for_tool(self, description: Mapping[str, Any]) -> None:
        """Make a change that `reproduce` leaves out, since the command would make it again."""
        with self._changing:
            self.change(description)
            self._changes.pop()

    def _become(self, changed: Machine) -> None:
        if changed.is_same(self.machine):
            return
        entries, facts = change_between(self.machine, changed)
        self._seen = None
        self._lay(entries)
        self._sandbox.ask("machine_changed")
        before = self._facts
        self.machine, self._facts, self._is_changed = changed, facts, True
        for env in (self.env, self._own_env, self._first_env):
            env.update(facts.env.items() - before.env.items())
            for name in before.env.keys() - facts.env.keys():
                env.pop(name, None)
        if facts.hidden_tools != before.hidden_tools:
            self._filter_path_again()

    def reproduce(self, command: Command) -> str:
        from e2e_harness.host.machine_argument import machine_argument

        machine = machine_argument(self._spec, self._base, self._changes)
        start = shlex.join(["e2e-harness", "exec", *self.settings.flags, machine])
        return f"{start} -- {super().reproduce(command)}"

    @abstractmethod
    def _boot(self, attached: bool) -> None:
        """Start the sandbox, set the environment, and call `_take_requests`."""

    @abstractmethod
    def _lay(self, entries: Sequence[Entry]) -> None: ...

    def _take_requests(self) -> None:
        """This starts a thread, so call it after the supervisor is forked."""
        from e2e_harness.host.requests import RequestServer

        self._requests = RequestServer(self.state, self._answer, self._actions())
        self._closing.callback(self._requests.close)

    def _library_orders(self, address: bytes, tree: str, state: str) -> LibraryOrders:
        return LibraryOrders("e2e_harness.fake_tools.libraries.service", address, tree, state)

    def _set_simulated_env(self, root: str, programs: str, own: Mapping[str, str]) -> None:
        facts = self._facts
        first = [root + BIN, programs] if self.settings.programs else [root + BIN]
        if not self.settings.programs.keys().isdisjoint(facts.stand_ins):
            first.reverse()  # the subject has a stand-in's name, and must not lose to it
        self._set_env(
            {
                **environment.of_home(self.home, own["XDG_RUNTIME_DIR"]),
                "USER": facts.user,
                "LOGNAME": facts.user,
                "SHELL": facts.shell,
                "PATH": ":".join([*first, *self._path.folders]),
                "E2E_HOST_PATH": ":".join(self._path.originals),  # where `real` tools are found
                environment.MACHINE: self.name,
                MARK: os.environ[MARK],
                **own,
                **facts.env,
            }
        )
        self._stand_ins_folder = root + BIN
        self._keep_path_for_logins()

    def _keep_path_for_logins(self) -> None:
        """Write the script that gives a login shell our PATH again, if its profile has reset it."""
        ours, path = map(shlex.quote, (self._stand_ins_folder, self._first_env["PATH"]))
        script = f"case :$PATH: in *:{ours}:*) ;; *) export PATH={path};; esac\n"
        (self.state / os.path.basename(LOGIN_PATH)).write_bytes(os.fsencode(script))

    def _check_log(self) -> None:
        from e2e_harness.base.events import NO_NUMBERS

        self._image.check()
        for error in self._requests.errors:
            raise HarnessError(f"a tool could not change the machine: {error}") from error
        if is_full(self.state):
            raise HarnessError(
                f"the disk of {self.state} is full, so calls to stand-ins may have gone unlogged.\n"
                "Free some space there, or set E2E_RUNS_DIR to another folder."
            )
        for event in self.events():
            if event.kind == NO_NUMBERS:
                raise HarnessError(
                    f"libdrm cannot have found the GPUs: each node in {event.name} needs a "
                    f"terminal, and this host gave no more ({event.args[0]}).\n"
                    "Run fewer scenarios at once, or raise `kernel.pty.max` and `ulimit -n`."
                )

    def _filter_path(self, folders: Sequence[str]) -> None:
        self._path = filtered_path(folders, self._facts.hidden_tools)
        for lease in self._path.leases:
            self._image.hold(lease)

    def _filter_path_again(self) -> None:
        """Hide another set of tools, and keep what the scenario has added to PATH."""
        old = self._path
        self._filter_path(old.originals)
        renamed = dict(zip(old.folders, self._path.folders, strict=True))
        for env in (self.env, self._own_env, self._first_env):
            if "PATH" in env:
                env["PATH"] = ":".join(renamed.get(f, f) for f in env["PATH"].split(":"))
        self._keep_path_for_logins()


def _refuse(reason: str) -> None:
    raise Unsupported(reason)
