"""Notice a program that loads its own copy of a library of the GPU's driver.

Images, wheels and toolkits bring such copies, real ones and stubs. Neither kind can find a
simulated GPU, so the program would count none and carry on.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import MISLED, Event, log_event
from e2e_harness.machine.running import LIBRARY_MARK, LIBRARY_PATH, STATE
from e2e_harness.machine.vendor import driver_libraries
from e2e_harness.sandbox.root.grafts import fits
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.drm_nodes import MAPPED_FILE, MAPPING_CODE
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_LARGEST_OF_OURS = 2**18
_REMEDY = "Take that copy off the program's library path, so that it loads the machine's."


class OwnDrivers(Trap):
    def __init__(self, root: str) -> None:
        self._root = root
        self._sonames: dict[str, str] = {}  # of the machine's libraries, by the name less `.so`

    def machine_changed(self) -> None:
        self._sonames = {}
        with suppress(OSError):  # the machine has no libraries
            links = sorted(e.name for e in os.scandir(self._root + LIBRARY_PATH) if e.is_symlink())
            self._sonames = {name.partition(".so")[0]: name for name in links}

    def wants(self) -> Iterable[Wanted]:
        return [MAPPING_CODE] if any(map(_is_a_drivers, self._sonames.values())) else []

    def do_without(self, reason: Unsupported) -> str:
        return f"A program's own copy of a driver's library is no gap: {reason}."

    def answer(self, call: Trapped) -> bool:
        with suppress(OSError):  # it maps no file, or its caller has ended
            path = call.path_of(MAPPED_FILE)
            name = os.path.basename(path).partition(".so")[0]
            if self._is_simulated(name) and not _is_ours(call.file(MAPPED_FILE)):
                cause = f"the program loaded its own copy, {path}"
                log_event(self._root + STATE, Event(MISLED, name, (cause, _REMEDY), False, {}))
        return False

    def _is_simulated(self, name: str) -> bool:
        """The machine's library is not ours if the description says `real`."""
        if not (soname := self._sonames.get(name)):
            return False
        return _is_a_drivers(soname) and _is_ours(f"{self._root}{LIBRARY_PATH}/{soname}")


def _is_a_drivers(soname: str) -> bool:
    return any(fits(soname, glob) for glob in driver_libraries())


def _is_ours(library: str) -> bool:
    with open(library, "rb") as file:
        return LIBRARY_MARK in file.read(_LARGEST_OF_OURS)
