"""Files that are equal and read-only are stored once, and each use of one is a hard link."""

import os
import stat
from _blake2 import blake2b
from contextlib import suppress
from pathlib import Path

BLOCK = 4096


class SharedFiles:
    """Writes one tree's files. The folder `pool` holds a link to each, for later trees to find."""

    def __init__(self, pool: Path | None) -> None:
        self.added_bytes = 0  # the room taken by the files that the pool lacked
        self._pool = str(pool) if pool else None
        self._first_copies: dict[tuple[bytes, int], str] = {}
        self._pool_was_empty = not (pool and pool.exists())  # so it is no use looking in it
        if pool:
            pool.mkdir(exist_ok=True)

    def write(self, path: str, content: bytes, mode: int) -> None:
        if mode & stat.S_IWUSR:
            self._create(path, content, mode)
        elif not _link(self._first_copies.get((content, mode)), path):
            self._first_copies[content, mode] = path
            pooled = self._name_in_pool(content, mode)
            if self._pool_was_empty or not _link(pooled, path):
                self._create(path, content, mode)
                _link(path, pooled)  # last, so that the pool never holds half a file

    def _name_in_pool(self, content: bytes, mode: int) -> str | None:
        if not self._pool:
            return None
        return f"{self._pool}/{blake2b(content, digest_size=16).hexdigest()}-{mode}"

    def _create(self, path: str, content: bytes, mode: int) -> None:
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL)  # `open` is much slower
        try:
            written = 0
            while written < len(content):
                written += os.write(file, content[written:])
            os.fchmod(file, mode)
        finally:
            os.close(file)
        self.added_bytes += len(content) + -len(content) % BLOCK


def drop_unused(pool: Path) -> None:
    """Remove the files that no tree has any more, and the pool itself if that leaves it empty."""
    with suppress(OSError), os.scandir(pool) as files:
        for file in files:
            with suppress(OSError):
                if file.stat().st_nlink == 1:
                    os.unlink(file.path)
        pool.rmdir()


def _link(existing: str | None, path: str | None) -> bool:
    if not (existing and path):
        return False
    try:
        os.link(existing, path)
    except OSError:  # no such file, a file with too many links, or a file system with none
        return False
    return True
