"""A simulated machine whose files are at their real paths, for any binary."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import e2e_harness
from e2e_harness.host.image import PACKAGE_FOLDERS
from e2e_harness.host.simulated import SimulatedHost
from e2e_harness.machine.entries import Entry
from e2e_harness.sandbox import readable
from e2e_harness.sandbox.isolation import NAMESPACES
from e2e_harness.sandbox.launch import Launch
from e2e_harness.sandbox.layout import DRIVER_LOG, OWN, Layout, on_this_host
from e2e_harness.sandbox.procfs import linked_proc_for
from e2e_harness.sandbox.supervised import Supervised


class NamespacesHost(SimulatedHost):
    isolation = NAMESPACES
    _sandbox: Supervised

    def path(self, path: str | os.PathLike[str]) -> Path:
        return Path(self._sandbox.locate(self.absolute(path)))

    def forward(self, port: int) -> None:
        from e2e_harness.host.network import relay

        self._closing.callback(relay(self.listen(port), port).close)

    def _gather_notes(self) -> None:
        with suppress(FileNotFoundError):
            for line in (self.state / DRIVER_LOG).read_text(encoding="utf-8").splitlines():
                self._note(f"This driver call is not simulated, and got EINVAL: {line}")

    def _boot(self, attached: bool) -> None:
        facts = self._facts
        self.home, self.cwd = facts.home, f"{OWN}/work"
        self._started: set[str] = set()
        own = {"XDG_RUNTIME_DIR": f"/run/user/{facts.uid}", "E2E_ARTIFACTS": f"{OWN}/artifacts"}
        self._set_simulated_env("", f"{OWN}/programs", own)
        grafts = on_this_host(facts.grafts)
        if proc := linked_proc_for(grafts):
            self._closing.callback(proc.release)
        self._sandbox = Supervised(
            Layout(
                tree=str(self._image.tree),
                grafts=grafts,
                uid=facts.uid,
                gid=facts.gid,
                hostname=facts.hostname,
                writable=self._writable(),
                shown=self._to_show(self._needs()),
                shared={str(path): os.path.realpath(path) for path in self.settings.writable},
                linked_proc=str(proc.folder / "proc") if proc else None,
                answer_drivers=facts.has_amd_driver and os.environ.get("E2E_DRIVER_CALLS") != "0",
                console=_terminal() if attached else None,
            )
        )
        self._notes += self._sandbox.notes

    def _lay(self, entries: Sequence[Entry]) -> None:
        self._sandbox.lay(entries)

    def _filter_path_again(self) -> None:
        super()._filter_path_again()
        self._sandbox.show(self._to_show(iter(self._path.folders)))

    def _before_start(self, launch: Launch) -> None:
        program = launch.argv[0]
        if "/" in program and (path := os.path.join(launch.cwd, program)) not in self._started:
            self._started.add(path)
            if os.path.isfile(path) and not self.path(path).exists():
                self._sandbox.show(self._to_show(readable.needs_of_program(os.path.normpath(path))))

    def _writable(self) -> dict[str, str]:
        folder = self._folder.path
        places = {
            "/tmp": folder / "tmp",
            self.home: folder / "home",
            self.cwd: folder / "work",
            f"{OWN}/state": self.state,
            f"{OWN}/artifacts": self._folder.artifacts,
        }
        if self.settings.programs:
            places[f"{OWN}/programs"] = self._folder.programs()
        for number, path in enumerate(sorted(self.settings.scratch)):
            places[path] = folder / f"scratch{number}"
            places[path].mkdir()
        return {path: str(source) for path, source in places.items()}

    def _needs(self) -> Iterator[str]:
        """The harness, the suite, the subject, their interpreters and the caller's directory."""
        settings = self.settings
        yield from (sys.prefix, sys.base_prefix, *filter(os.path.isabs, sys.path))
        yield from PACKAGE_FOLDERS
        yield from map(str, filter(None, (settings.root, settings.fixtures, *settings.readable)))
        yield _checkout_or_package()
        with suppress(FileNotFoundError):
            yield os.getcwd()
        yield from (str(lease.folder) for lease in self._path.leases)
        for folder in self._path.originals:
            yield from readable.needs_of_folder(folder)
        for program in {sys.executable, *(p.argv[0] for p in settings.programs.values())}:
            yield from readable.needs_of_program(program)

    def _to_show(self, paths: Iterator[str]) -> dict[str, str]:
        return readable.paths_to_show(paths, (self.home, *self.settings.scratch))


def _checkout_or_package() -> str:
    """In a checkout, steps/ and the others lie beside the package rather than in it."""
    return os.path.dirname(e2e_harness.__path__[0])


def _terminal() -> str | None:
    return next((os.ttyname(stream) for stream in (0, 1, 2) if os.isatty(stream)), None)
