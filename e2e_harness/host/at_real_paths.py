"""What namespaces and syscalls mode share: files at their real paths, for any binary."""

import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path

import e2e_harness
from e2e_harness.host.opened_folders import (
    check_folders,
    links_into_overlays,
    make_overlays,
    notes_on_writable,
)
from e2e_harness.host.simulated import SimulatedHost
from e2e_harness.machine.render.entries import Entries, Entry, Kind
from e2e_harness.machine.running import STATE
from e2e_harness.machine.vendor import driver_libraries, ioctl_letters
from e2e_harness.sandbox.launch import Launch
from e2e_harness.sandbox.orders import Watched
from e2e_harness.sandbox.root.grafts import on_this_host
from e2e_harness.sandbox.root.layout import (
    HOST_DEVICES,
    OWN,
    Layout,
    Overlay,
    is_host_gpu_software,
    without_per_process,
)
from e2e_harness.sandbox.root.readable import paths_to_show

# Commands and `close` need these, but a boot does not. They load while the supervisor works.
_NEEDED_LATER = ("e2e_harness.host.never_ran", "e2e_harness.host.gaps", "weakref")


class RealPathsHost(SimulatedHost):
    def path(self, path: str | os.PathLike[str]) -> Path:
        return Path(self._sandbox.locate(self.absolute(path)))

    def is_still_empty(self, folder: str) -> bool:
        may_have_moved = self.settings.writable or self._facts.has_files or self._is_changed
        if may_have_moved or folder not in self._own_places:
            return False
        try:
            return not os.listdir(self._own_places[folder])
        except OSError:  # a program has closed or removed it
            return False

    def trace(self) -> Callable[[str], bool]:
        self._sandbox.ask("trace")
        return self._is_simulated

    def _is_simulated(self, path: str) -> bool:
        """The scenario's own folders count as simulated, but not the host's paths shown in them."""
        if path.removeprefix("/dev/") in HOST_DEVICES:
            return False
        if any(each in self._laid or self._is_in_tree(each) for each in self._spellings(path)):
            return True
        inside = [top for top in self._own_and_shown if f"{path}/".startswith(f"{top}/")]
        return bool(inside) and self._own_and_shown[max(inside, key=len)]

    def _spellings(self, path: str) -> Iterator[str]:
        """The machine's /lib/modules lies in /usr/lib on a host where /lib is a link to that."""
        yield path
        for link, target in self._links_in_root.items():
            if path.startswith(f"{target}/"):
                yield link + path.removeprefix(target)

    @cached_property
    def _links_in_root(self) -> dict[str, str]:
        return {str(top): os.path.realpath(top) for top in Path("/").iterdir() if top.is_symlink()}

    def _is_in_tree(self, path: str) -> bool:
        """A folder such as /etc is still the host's, though the machine adds to it."""
        ours = f"{self._image.tree}{path}"
        return os.path.lexists(ours) and not (os.path.isdir(ours) and os.path.isdir(path))

    @cached_property
    def _own_and_shown(self) -> dict[str, bool]:
        """Map each folder to True if it is the simulation's, and False if it is the host's."""
        exclusive = (entry.path for entry in self._facts.grafts if entry.exclusive)
        own = (*exclusive, *self._covered, "/tmp", "/var/tmp", "/run")
        hosts = map(str, (*self._needed(), *self.settings.writable, *self.settings.overlay))
        return dict.fromkeys(hosts, False) | dict.fromkeys(own, True)

    def _boot(self, attached: bool) -> None:
        facts, tree = self._facts, str(self._image.tree)
        check_folders(
            self.settings, tree=tree, home=facts.home, scenarios_folder=str(self._folder.path)
        )
        self.home, self.cwd = facts.home, f"{OWN}/work"
        self._covered = (self.home, *self.settings.scratch)
        self._started: set[str] = set()
        self._laid: set[str] = set()  # the files that changes have added
        grafts = on_this_host(
            [*without_per_process(facts.grafts), *drivers_on_library_path()], self.home
        )
        answer_drivers = os.environ.get("E2E_DRIVER_CALLS") != "0"
        self._own_places, shown = self._writable(), dict(self._needed())
        links = links_into_overlays(self.settings, shown)
        for link in links:
            shown.pop(link.path, None)
        self._start_sandbox(
            Layout(
                tree=tree,
                grafts=Entries(grafts),
                uid=facts.uid,
                gid=facts.gid,
                hostname=facts.hostname,
                writable=self._own_places,
                shown=shown,
                shared={str(path): os.path.realpath(path) for path in self.settings.writable},
                linked_proc=None,
                ioctl_letters=ioctl_letters() if answer_drivers else "",
                temporary=str(self._folder.path / "tmp"),
                console=_terminal() if attached else None,
                overlays=self._overlays(),
            ),
            Watched(facts.hidden_tools, (OWN, *self._own_places)),
            attached,
        )
        for link in links:
            if not self.path(link.path).exists():  # the host's own link may be in sight
                self._sandbox.lay([link])
        self._notes += [*self._sandbox.notes, *notes_on_writable(self.settings, grafts)]

    @abstractmethod
    def _start_sandbox(self, layout: Layout, watched: Watched, attached: bool) -> None: ...

    def _while_booting(self) -> None:
        """The part of a boot that the supervisor need not wait for."""
        facts = self._facts
        own = {"XDG_RUNTIME_DIR": f"/run/user/{facts.uid}", "E2E_ARTIFACTS": f"{OWN}/artifacts"}
        self._set_simulated_env("", f"{OWN}/programs", own)
        self._take_requests()
        for module in _NEEDED_LATER:
            import_module(module)

    def _lay(self, entries: Sequence[Entry]) -> None:
        entries = list(without_per_process(entries))
        self._sandbox.lay(entries)
        self._laid.update(entry.path for entry in entries if entry.kind is not Kind.DIR)
        if emptied := tuple(f"{entry.path}/" for entry in entries if entry.exclusive):
            needed = self._needed().items()  # which stay readable, as they would at boot
            self._sandbox.show({path: real for path, real in needed if path.startswith(emptied)})

    def _kept_by_reboot(self) -> list[str]:
        return [*super()._kept_by_reboot(), *self._needed()]

    def _filter_path_again(self) -> None:
        super()._filter_path_again()
        self._sandbox.show(paths_to_show(self._covered, paths=tuple(self._path.folders)))

    def _before_start(self, launch: Launch) -> None:
        program = launch.argv[0]
        if "/" in program and (path := os.path.join(launch.cwd, program)) not in self._started:
            self._started.add(path)
            if os.path.isfile(path) and not self.path(path).exists():
                self._sandbox.show(paths_to_show(self._covered, programs=(os.path.normpath(path),)))

    def _writable(self) -> dict[str, str]:
        folder = self._folder.path
        places = {
            self.home: folder / "home",
            self.cwd: folder / "work",
            STATE: self.state,
            f"{OWN}/artifacts": self._folder.artifacts,
        }
        if self.settings.programs:
            places[f"{OWN}/programs"] = self._folder.programs()
        for number, path in enumerate(sorted(self.settings.scratch)):
            places[path] = folder / f"scratch{number}"
            places[path].mkdir()
        return {path: str(source) for path, source in sorted(places.items())}

    def _overlays(self) -> list[Overlay]:
        asked, caches = self.settings.overlay, self._toolchains.caches
        return make_overlays(asked, caches, self._folder.path)

    def _needed(self) -> dict[str, str]:
        """List the host's paths that the harness, the suite, the subject and the caller need."""
        settings = self.settings
        paths = [
            *(sys.prefix, sys.base_prefix, *filter(os.path.isabs, sys.path)),
            os.path.dirname(e2e_harness.__path__[0]),
            *filter(None, (settings.root, settings.fixtures, *settings.readable)),
            *self._toolchains.folders,
            *(lease.folder for lease in self._path.leases),
            *_callers_directory(),
        ]
        return paths_to_show(
            self._covered,
            paths=tuple(map(str, paths)),
            program_folders=tuple(self._path.originals),
            programs=(sys.executable, *(each.argv[0] for each in settings.programs.values())),
        )


def _callers_directory() -> list[str]:
    """The current directory, and the shell's spelling of it if that goes through a link."""
    try:
        real, spelled = os.getcwd(), os.environ.get("PWD", "")
    except FileNotFoundError:
        return []
    through_link = spelled not in ("", real) and os.path.realpath(spelled) == real
    return [real, spelled] if through_link else [real]


def drivers_on_library_path() -> list[Entry]:
    """Entries that hide the host's GPU driver in the folders of the caller's LD_LIBRARY_PATH."""
    folders = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return [
        Entry(f"{folder}/{glob}", Kind.ABSENT)
        for folder in map(os.path.realpath, folders)
        if not is_host_gpu_software(folder)
        for glob in driver_libraries()
    ]


def _terminal() -> str | None:
    """The caller's terminal. It has no name where its node is out of sight, as on a console."""
    for stream in (0, 1, 2):
        with suppress(OSError):
            return os.ttyname(stream)
    return None
