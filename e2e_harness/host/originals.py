"""Remember what files held, for the steps that check that a program left them unchanged."""

import os
from contextlib import suppress
from pathlib import Path

from e2e_harness.host.base import Host
from e2e_harness.host.spool import Spool

_MOST_FILES = 2000  # for each command: a runtime installed in HOME must not slow every step
_LARGEST_BYTES = 2**20


class Originals:
    """Remembers each file as a step last wrote it, or else as it was when first seen."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._digests

    def note(self, host: Host, path: str) -> None:
        self._digests[path] = Spool(host.path(path)).digest()

    def note_new_files(self, host: Host) -> None:
        """Note the small files in HOME and the current directory that we have not seen yet."""
        left = _MOST_FILES
        for top in (host.home, host.cwd):
            if host.is_still_empty(top) or not host.may_write(real := host.path(top)):
                continue
            for folder, _, names in os.walk(real):
                for name in names[:left]:
                    file = Path(folder, name)
                    path = os.path.join(top, file.relative_to(real))
                    with suppress(OSError):
                        is_new = path not in self and file.is_file()
                        if is_new and file.stat().st_size <= _LARGEST_BYTES:
                            self._digests[path] = Spool(file).digest()
                if (left := left - len(names)) <= 0:
                    return

    def is_unchanged(self, host: Host, path: str) -> bool:
        return self._digests[path] == Spool(host.path(path)).digest()
