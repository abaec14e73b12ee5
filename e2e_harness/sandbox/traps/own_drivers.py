"""Notice a program that loads its own copy of a library of the GPU's driver.

Images, wheels and toolkits bring such copies, real ones and stubs. Neither kind can find a
simulated GPU, so the program would count none and carry on.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import MISLED, Event, log_event
from e2e_harness.machine.running import LIBRARY_MARK, LIBRARY_PATH, STATE
from e2e_harness.machine.vendor import driver_libraries
from e2e_harness.sandbox.root.grafts import fitting
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.drm_nodes import MAPPED_FILE, MAPPING_CODE
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_LARGEST_OF_OURS = 2**18
_REMEDY = "Take that copy off the program's library path, so that it loads the machine's."


class OwnDrivers(Trap):
    def __init__(self, root: str) -> None:
        self._root = root
        self._machines: dict[str, str] = {}  # the path of each, by its name less `.so`

    def machine_changed(self) -> None:
        globs, self._machines = driver_libraries(), {}
        with suppress(OSError):  # the machine has no libraries
            links = {
                e.name: e.path for e in os.scandir(self._root + LIBRARY_PATH) if e.is_symlink()
            }
            self._machines = {
                name.partition(".so")[0]: links[name] for name in fitting(links, globs)
            }

    def wants(self) -> Iterable[Wanted]:
        return [MAPPING_CODE] if self._machines else []

    def do_without(self, reason: Unsupported) -> str:
        return f"A program's own copy of a driver's library is no gap: {reason}."

    def answer(self, call: Trapped) -> bool:
        with suppress(OSError):  # it maps no file, or its caller has ended
            path = call.path_of(MAPPED_FILE)
            name = os.path.basename(path).partition(".so")[0]
            machines = self._machines.get(name)  # which is not ours if the description says `real`
            if machines and _is_ours(machines) and not _is_ours(call.file(MAPPED_FILE)):
                cause = f"the program loaded its own copy, {path}"
                log_event(
                    Path(self._root + STATE), Event(MISLED, name, (cause, _REMEDY), False, {})
                )
        return False


def _is_ours(library: str) -> bool:
    with open(library, "rb") as file:
        return LIBRARY_MARK in file.read(_LARGEST_OF_OURS)
