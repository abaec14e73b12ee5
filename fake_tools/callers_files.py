"""The one way in which a stand-in may read a file that its caller names, such as a package.

Only the caller's own process has its folder, its mounts and its rights. So such a call cannot be
answered in the harness, and is left to `fake-host-tool`.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_in_reach = ContextVar("in_reach", default=True)


class OutOfReach(Exception):
    """The answer needs one of the caller's files, and this process is not the caller's."""


def callers_file(path: str) -> bytes | None:
    """The content of the file, or None if it is no regular file."""
    if not _in_reach.get():
        raise OutOfReach
    return Path(path).read_bytes() if os.path.isfile(path) else None


@contextmanager
def out_of_reach() -> Iterator[None]:
    """Make `callers_file` raise OutOfReach on this thread."""
    token = _in_reach.set(False)
    try:
        yield
    finally:
        _in_reach.reset(token)
