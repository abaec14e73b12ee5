"""A simulated machine in a folder, for hosts that forbid namespaces."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from e2e_harness.base.errors import HarnessError, Unsupported
from e2e_harness.base.events import LOST_ROOT
from e2e_harness.base.folders import remove_tree
from e2e_harness.base.paths import is_within
from e2e_harness.fake_tools.libraries.elf import readdressed
from e2e_harness.host import environment
from e2e_harness.host.command import Command, split
from e2e_harness.host.simulated import SimulatedHost
from e2e_harness.machine import running
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.sandbox.isolation import HOST_ROOT
from e2e_harness.sandbox.launch import Launch
from e2e_harness.sandbox.orders import Watched
from e2e_harness.sandbox.root import host_root
from e2e_harness.sandbox.supervisor.client import Supervised

_CANARY_SECONDS = 60

# For each folder of drivers, the variable that sends its loader there.
_LOADERS = {
    running.OPENCL_DRIVERS: "OCL_ICD_VENDORS",
    running.VULKAN_DRIVERS: "VK_DRIVER_FILES",
    running.EGL_DRIVERS: "__EGL_VENDOR_LIBRARY_DIRS",
}


class HostRootHost(SimulatedHost):
    isolation = HOST_ROOT
    _may_use_caches = False  # nothing here would keep a build from changing them

    def path(self, path: str | os.PathLike[str]) -> Path:
        """Map a path into the machine's tree, unless it is the scenario's or the suite's."""
        absolute = self.absolute(path)
        settings = self.settings
        real = (self._folder.path, self._folder.artifacts, settings.root, settings.fixtures)
        folders = filter(None, (*real, *settings.readable, *settings.writable))
        if any(is_within(absolute, str(folder)) for folder in folders):
            return Path(absolute)
        return self._tree.root / absolute.lstrip("/")

    def reproduce(self, command: Command) -> str:
        return f"E2E_ISOLATION={HOST_ROOT} {super().reproduce(command)}"

    def _boot(self, attached: bool) -> None:
        if self.settings.overlay:
            raise Unsupported(
                f"host-root mode has no overlay, so {self.settings.overlay[0]} would be changed.\n"
                "Use another isolation mode, or make the folder `writable` instead."
            )
        folder = self._folder.path
        self._folder.check_can_hold_programs()
        self.home, self.cwd, temporary = (str(folder / name) for name in ("home", "work", "tmp"))
        # An abstract address, since a path to the scenario's folder could be too long for one.
        self._address = f"\0e2e-harness-{os.urandom(8).hex()}".encode().ljust(108, b"\0")
        entries = self._addressed(self._image.entries())
        sysfs = self._image.sysfs.whole(exposed=True)
        self._tree = host_root.HostRootTree(folder / "root", sysfs, entries)
        scratch = [Entry(path, Kind.DIR, 0o755) for path in self.settings.scratch]
        self._lay([Entry(running.STATE, Kind.LINK, content=os.fsencode(self.state)), *scratch])
        root = str(self._tree.root)
        after_login = folder / "after-login.sh"  # /etc/profile.d is the host's in this mode
        restore = shlex.quote(root + running.LOGIN_PATH)
        after_login.write_bytes(os.fsencode(f"if shopt -q login_shell; then . {restore}; fi\n"))
        own = {
            **dict.fromkeys((running.HOST_ROOT, self._variable), root),
            "BASH_ENV": str(after_login),
            **dict.fromkeys((*environment.TEMPORARY, "XDG_RUNTIME_DIR"), temporary),
            "E2E_ARTIFACTS": str(self._folder.artifacts),
        }
        self._set_simulated_env(root, str(self._folder.programs()), own)
        searched = [root + running.LIBRARY_PATH, self.env.get("LD_LIBRARY_PATH")]
        searched.append(root + running.LOADERS)  # last, since a program may bring its own
        self.add_env({"LD_LIBRARY_PATH": ":".join(filter(None, searched))})
        self._first_env = dict(self.env)
        self._lead_loaders()
        libraries = self._library_orders(self._address, root, str(self.state))
        # Without its capabilities even root is refused by a denied file, and by the cache.
        self._sandbox = Supervised(
            watched=self._watched(), libraries=libraries, unprivileged=True, attached=attached
        )
        self._closing.callback(self._sandbox.close)
        self._notes += self._sandbox.notes
        self._check_canary()
        self._take_requests()  # only now, since the canary empties the folder of its socket
        if (described := Path(root + self._facts.home)).is_dir():
            shutil.copytree(described, self.home, symlinks=True, dirs_exist_ok=True)
        if self._facts.has_driver:
            self._notes.append("Driver calls are not answered in host-root mode.")

    def _lay(self, entries: Sequence[Entry]) -> None:
        self._tree.lay(self._addressed(entries))
        if self.env:  # which a boot has yet to set
            self._lead_loaders()

    def _lead_loaders(self) -> None:
        """Have each loader read the machine's list of drivers, if the machine has one."""
        for folder, variable in _LOADERS.items():
            has_drivers = any(self.path(folder).glob("*"))
            for env in (self.env, self._own_env, self._first_env):
                if has_drivers:
                    env.setdefault(variable, f"{self.path(folder)}/")
                elif env.get(variable) == f"{self.path(folder)}/":
                    del env[variable]

    def _addressed(self, entries: Sequence[Entry]) -> list[Entry]:
        return [e._replace(content=self._content(e)) if e.content else e for e in entries]

    def _content(self, entry: Entry) -> bytes:
        """Libraries call this scenario's socket, and lists of drivers lead into its tree."""
        if entry.content.startswith(b"\x7fELF"):
            return readdressed(entry.content, running.LIBRARY_SOCKET.encode(), self._address)
        if entry.source != "libraries" or entry.path.rpartition("/")[0] not in _LOADERS:
            return entry.content
        root = str(self._folder.path / "root")
        if not entry.path.endswith(".json"):
            return os.fsencode(root) + entry.content
        manifest = json.loads(entry.content)
        manifest["ICD"]["library_path"] = root + manifest["ICD"]["library_path"]
        return os.fsencode(json.dumps(manifest, ensure_ascii=False))

    @property
    def _variable(self) -> str:
        return self.settings.host_root.variable or running.HOST_ROOT

    def _watched(self) -> Watched:
        programs = self.settings.programs
        files = [each.argv[0] for each in programs.values() if len(each.argv) == 1]
        subjects = [*programs, *files] or split(str(self.settings.host_root.canary))[:1]
        return Watched(
            tools=self._facts.hidden_tools,
            own_folders=(str(self._folder.path),),
            root=str(self._tree.root),
            subjects=tuple(map(os.path.basename, subjects)),
            root_variable=self._variable,
        )

    def _before_start(self, launch: Launch) -> None:
        if not launch.env.get(self._variable, "").strip("/"):
            raise self._lost_root(launch.argv[0])

    def _check_log(self) -> None:
        super()._check_log()
        for event in self.events():
            if event.kind == LOST_ROOT:
                raise self._lost_root(event.name)

    def _lost_root(self, program: str) -> HarnessError:
        return HarnessError(
            f"`{program}` has lost ${self._variable}, so in host-root mode it would read the real "
            "machine.\nKeep that variable, or pass it on wherever the environment is cleared. "
            "Namespaces need no variable."
        )

    def _check_canary(self) -> None:
        with self._tree.canary() as name:
            try:
                self.run(str(self.settings.host_root.canary), timeout=_CANARY_SECONDS)
            except TimeoutError as error:
                raise Unsupported(f"the canary hangs: {error}") from None
        canary = self.history.pop()
        self._folder.keep_output_while([canary])
        if not (canary.out.contains(name) or canary.err.contains(name)):
            raise Unsupported(
                f"the canary `{canary}` did not print the OS name that was planted in the tree, "
                f"so the program ignores ${self._variable} and would be tested on the real "
                "machine.\n"
                "Use a build that obeys the variable, or namespaces. "
                f"It ended with {canary.outcome}, and printed:\n"
                f"{canary.out.excerpt()}{canary.err.excerpt()}".rstrip()
            )
        for used in (self.home, self.cwd, self.state):  # the scenario starts afresh
            remove_tree(used)
            os.mkdir(used)
        self._keep_path_for_logins()
        self._sandbox.ask("machine_changed")  # so that library calls are logged afresh
