"""A name for this very code, so that the cache never serves what other code has made."""

import os
import sys
from functools import cache
from importlib import import_module

import e2e_harness
from e2e_harness.base.cache import key_of

_PARTS_THAT_SHAPE_IMAGES = ("base", "host", "inputs", "machine", "sandbox", "vendors")
_HOSTS_LIBRARIES = "/etc/ld.so.cache"  # an image holds an edited copy


@cache
def code_version() -> str:
    """Changes with the interpreter, and with any code, table or host file that shapes an image."""
    package, tools = e2e_harness.__path__[0], import_module("e2e_harness.fake_tools").__path__[0]
    folders = [tools, *(f"{package}/{name}" for name in _PARTS_THAT_SHAPE_IMAGES)]
    stamps = [(folder, _stamps(folder)) for folder in folders]
    libraries = os.path.exists(_HOSTS_LIBRARIES) and os.stat(_HOSTS_LIBRARIES).st_mtime_ns
    interpreter = sys.executable, sys.version, sys.getfilesystemencoding()
    return key_of(e2e_harness.__version__, interpreter, stamps, libraries)


def _stamps(name: str, parent: int | None = None) -> list[tuple[object, ...]]:
    """The age and size of each file below a folder. In an open folder, no path is walked twice."""
    folder = os.open(name, os.O_RDONLY, dir_fd=parent)
    try:
        stamps: list[tuple[object, ...]] = []
        for child in os.scandir(folder):
            if child.is_file():
                found = child.stat()
                stamps.append((child.name, found.st_ctime_ns, found.st_size))
            elif child.name != "__pycache__":
                stamps.append((child.name, _stamps(child.name, folder)))
        return sorted(stamps)
    finally:
        os.close(folder)
