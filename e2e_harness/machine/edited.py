"""Bring `Observed` up to date with the files in /etc that a program may have edited as root."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from e2e_harness.machine.observed import MODULE_FOLDERS, MODULE_SETTINGS, FileRead, Observed

_ACCOUNTS = ("/etc/group", "/etc/passwd")
EDITABLE = {*_ACCOUNTS, MODULE_SETTINGS}  # of `Observed.files`


def as_edited(seen: Observed, locate: Callable[[str], Path] = Path) -> Observed:
    """Read the accounts and the modules' settings again. A file with a fault is not opened."""
    files = dict(seen.files)
    for path in _ACCOUNTS:
        if not files[path].error:
            files[path] = _read(locate(path))
    if not files[MODULE_SETTINGS].error:
        settings: dict[str, Path] = {}
        for folder in MODULE_FOLDERS:
            with suppress(OSError):
                names = (name for name in os.listdir(locate(folder)) if name.endswith(".conf"))
                settings |= {name: locate(f"{folder}/{name}") for name in names}
        texts = (_read(settings[name]).text for name in sorted(settings))
        files[MODULE_SETTINGS] = FileRead("\n".join(texts))
    as_root = seen.as_root and replace(seen.as_root, files=files)
    return replace(seen, files=files, as_root=as_root)


def _read(path: Path) -> FileRead:
    try:
        return FileRead(path.read_text(encoding="utf-8", errors="surrogateescape"))
    except OSError as error:
        return FileRead(error=error.errno or 0)
