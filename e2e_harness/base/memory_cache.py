"""The part of the cache that is kept in memory: trees of thousands of tiny files.

On a disk each folder takes a block, and ten times as long to make. Whatever is here can be made
again from the cache proper, which also takes these trees where /dev/shm has no room for them.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from e2e_harness.base import cache
from e2e_harness.base.errors import HarnessError
from e2e_harness.base.folders import USER_ID, can_hold_programs, private_folder
from e2e_harness.base.shared_files import SharedFiles

MOST_BYTES = 512 * 2**20
_MEMORY = Path("/dev/shm")
MEMORY_FOLDER = _MEMORY / f"e2e-harness-{USER_ID}"
_LARGEST_SHARE = 4  # we take at most a quarter of it
_PATHS_NEEDED = 100_000
_BYTES_PER_PATH = 1024  # of the kernel's memory, for a name and its inode
_MOST_BYTES_PER_PATH = 3 * 1024  # if each folder holds one file, which is like no other


def find_or_unpack(
    key: str, paths: int, unpack: Callable[[Path, SharedFiles], object]
) -> cache.Lease:
    """The tree for `key`, wherever it is. If there is none, `unpack` makes its `paths` paths."""
    key = f"{cache.identity()}-{key}"  # so a cache that was emptied starts afresh here too

    def build(draft: Path) -> int:
        unpack(draft, files := cache.shared_files(draft))
        if draft.parent == memory:
            return paths * _BYTES_PER_PATH + files.added_bytes
        return paths * _MOST_BYTES_PER_PATH

    memory = memory_folder()
    while not (lease := (memory and cache.find(key, memory)) or cache.find(key)):
        if memory and (most_bytes := _room_for_trees()) > paths * _MOST_BYTES_PER_PATH:
            with suppress(HarnessError):  # others have filled it meanwhile
                cache.add(memory, key, build, most_bytes)
                continue
        cache.add(private_folder(cache.cache_folder()), key, build, cache.MOST_BYTES)
    return lease


def build_for_one_use(build: Callable[[Path], object]) -> cache.Lease:
    """A folder that goes when it is released. It stays unfinished, so a killed run's is pruned."""
    folder = memory_folder()
    if folder and _room_for_trees() and can_hold_programs(folder):
        cache.prune(folder, MOST_BYTES)
    else:
        folder = private_folder(cache.cache_folder())
    with cache.draft_in(folder) as (lease, keep):
        build(lease.folder)
        keep()
        return lease


def memory_folder() -> Path | None:
    """This user's folder in /dev/shm, or None if there can or need be none."""
    with suppress(HarnessError, OSError):
        is_there_already = cache.cache_folder().stat().st_dev == _MEMORY.stat().st_dev
        if os.environ.get("E2E_CACHE_IN_MEMORY") != "0" and not is_there_already:
            return private_folder(MEMORY_FOLDER)
    return None


def _room_for_trees() -> int:
    """The bytes that all our trees may take in memory, or 0 if too little is free to add one."""
    room = os.statvfs(_MEMORY)
    lacks_inodes = room.f_files and room.f_favail < _PATHS_NEEDED
    if lacks_inodes or room.f_bavail * room.f_frsize < MOST_BYTES:
        return 0
    return min(MOST_BYTES, room.f_blocks * room.f_frsize // _LARGEST_SHARE)
