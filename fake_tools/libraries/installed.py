"""The GPU libraries of one machine: which of them are simulated, and what each exports."""

import os
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from e2e_harness.base.errors import BadInput, quoted, unknown
from e2e_harness.fake_tools.libraries import elf
from e2e_harness.fake_tools.libraries.interface import SimulatedLibrary
from e2e_harness.fake_tools.registry import LIBRARIES, program_module
from e2e_harness.machine import software
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

PROCESSOR = os.uname().machine  # programs run on the host's, whatever the description says


class InstalledLibrary(NamedTuple):
    name: str  # as `libraries:` spells it
    soname: str
    paths: tuple[str, ...]  # the file, and then the links to it
    simulated: SimulatedLibrary | None  # None: loading it is a gap
    exports: tuple[str, ...]

    @property
    def identity(self) -> int:
        """The number sent with each call, so that a copy loaded before a change is still known."""
        return zlib.crc32(" ".join([self.soname, *self.exports]).encode())

    def file(self, processor: str, address: bytes) -> bytes:
        failures: dict[str, int | None] = {}
        if library := self.simulated:
            texts = {name for name, handler in library.handlers.items() if handler.returns_text}
            failures = {name: None if name in texts else library.no_answer for name in self.exports}
        return elf.shared_library(self.soname, self.identity, failures, processor, address)


def simulated_library(name: str) -> SimulatedLibrary | None:
    """The declaration of the library with this name or soname, if there is one."""
    if not (place := LIBRARIES.get(software.library_name(name))):
        return None
    module, _, variable = place.rpartition(".")
    found: SimulatedLibrary = getattr(program_module(module), variable)
    return found


def installed_libraries(seen: Observed) -> Iterator[InstalledLibrary]:
    for name, paths in software.gpu_libraries(seen.machine).items():
        library = simulated_library(name)
        exports = tuple(dict.fromkeys(library.exports(seen))) if library else ()
        yield InstalledLibrary(name, os.path.basename(paths[0]), paths, library, exports)


def check_faults(machine: Machine, library: InstalledLibrary) -> None:
    """Refuse a fault in `libraries:` that names no function of the library, or no error."""
    setting = machine.libraries.get(library.name)
    for function, fault in setting.faults.items() if setting else ():
        if not library.simulated:
            cause = f"{library.name} is not simulated, so {quoted(function)} cannot fail"
            raise BadInput(cause, "Make the library absent or real.", fault.function_at)
        if function not in (known := _all_names(library.simulated, library.exports)):
            raise unknown(f"function of {library.name}", function, known, fault.function_at)
        handler = library.simulated.handlers.get(function)
        accepted = [HUNG, *(() if handler and handler.returns_text else library.simulated.errors)]
        if fault.error not in accepted:
            raise unknown(f"fault of {function}", fault.error, accepted, fault.error_at)


def library_with(function: str, seen: Observed) -> tuple[str, SimulatedLibrary]:
    """The simulated library that has this function, whether or not the machine has the library."""
    homes: dict[str, tuple[str, SimulatedLibrary]] = {}
    for name in LIBRARIES:
        library = simulated_library(name)
        assert library
        functions = _all_names(library, [*library.exports(seen), *library.handlers])
        homes |= dict.fromkeys(functions, (name, library))
    if function not in homes:
        raise unknown("library function", function, homes)
    return homes[function]


def _all_names(library: SimulatedLibrary, exports: Iterable[str]) -> list[str]:
    return sorted({name for export in exports for name in library.names_for(export)})
