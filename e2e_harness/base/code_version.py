"""A name for this very code, so that the cache never serves what other code has made."""

import os
import sys
from collections.abc import Iterator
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
    stamps = sorted(stamp for folder in folders for stamp in _stamps(folder))
    if os.path.exists(_HOSTS_LIBRARIES):
        stamps.append((_HOSTS_LIBRARIES, os.stat(_HOSTS_LIBRARIES).st_mtime_ns, 0))
    interpreter = sys.executable, sys.version, sys.getfilesystemencoding()
    return key_of(e2e_harness.__version__, interpreter, stamps)


def _stamps(folder: str) -> Iterator[tuple[str, int, int]]:
    for child in os.scandir(folder):
        if child.is_file():
            yield child.path, child.stat().st_ctime_ns, child.stat().st_size
        elif child.name != "__pycache__":
            yield from _stamps(child.path)
