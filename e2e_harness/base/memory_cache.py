"""The part of the cache that is kept in memory: trees of thousands of tiny files.

On a disk each folder takes a block, and ten times as long to make. Whatever is here can be made
again from the cache proper, which also takes these trees where /dev/shm has no room for them.
"""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from e2e_harness.base import cache
from e2e_harness.base.errors import HarnessError
from e2e_harness.base.folders import USER_ID, can_hold_programs, private_folder
from e2e_harness.base.shared_files import BLOCK, SharedFiles

MOST_BYTES = 512 * 2**20
_MEMORY = Path("/dev/shm")
MEMORY_FOLDER = _MEMORY / f"e2e-harness-{USER_ID}"
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH
_BYTES_PER_PATH = 1024  # of the kernel's memory, for a name and its inode
_MOST_BYTES_PER_PATH = 3 * 1024  # if each folder holds one file, which is like no other


def find_or_unpack(
    key: str, paths: int, unpack: Callable[[Path, SharedFiles], object], *, shared: bool = True
) -> cache.Lease:
    """The tree for `key`, wherever it is. If there is none, `unpack` makes its `paths` paths.

    Unless it is `shared`, none of its files is a hard link to another tree's.
    """
    key = f"{cache.identity()}-{key}"  # so a cache that was emptied starts afresh here too
    key += "" if shared else "-apart"

    def build(draft: Path) -> int:
        unpack(draft, files := cache.shared_files(draft) if shared else SharedFiles(None))
        if draft.parent == memory:
            return paths * _BYTES_PER_PATH + files.added_bytes
        return paths * BLOCK + files.added_bytes

    memory = _memory_folder()
    while not (lease := (memory and cache.find(key, memory)) or cache.find(key)):
        if memory and (most_bytes := _room_for_trees()) > paths * _MOST_BYTES_PER_PATH:
            try:
                cache.add(memory, key, build, most_bytes)
                continue
            except HarnessError:  # others have filled it meanwhile
                cache.prune_shared_files(memory)
        cache.add(private_folder(cache.cache_folder()), key, build, cache.bound())
    return lease


def build_for_one_use(build: Callable[[Path], object]) -> cache.Lease:
    """A folder that goes when it is released. It stays unfinished, so a killed run's is pruned."""

    def build_in(store: Path) -> cache.Lease:
        with cache.draft_in(store) as (lease, keep):
            build(lease.folder)
            keep()
            return lease

    memory = _memory_folder()
    if memory and (most_bytes := _room_for_trees()) and can_hold_programs(memory):
        cache.prune(memory, most_bytes)
        with suppress(HarnessError):  # any fault but a lack of room comes again below
            return build_in(memory)
    return build_in(private_folder(cache.cache_folder()))


def _memory_folder() -> Path | None:
    """This user's folder in /dev/shm, or None unless we may write there and nobody else may."""
    with suppress(HarnessError, OSError):
        if os.environ.get("E2E_CACHE_IN_MEMORY") != "0" and _MEMORY.is_dir():
            folder = private_folder(MEMORY_FOLDER)
            if os.access(folder, os.W_OK) and not folder.stat().st_mode & _OTHERS_WRITE:
                return folder
    return None


def _room_for_trees() -> int:
    """The bytes that all our trees may take in memory, or 0 if too little is free to add one."""
    room = os.statvfs(_MEMORY)
    lacks_inodes = room.f_favail < room.f_files * cache.LARGEST_SHARE
    if lacks_inodes or room.f_bavail * room.f_frsize < MOST_BYTES:
        return 0
    whole = room.f_blocks * room.f_frsize
    if room.f_files:  # a tmpfs counts each hard link as an inode
        whole = min(whole, room.f_files * _BYTES_PER_PATH)
    return min(MOST_BYTES, int(whole * cache.LARGEST_SHARE))
