"""Folders that are built once, named by their content, and shared read-only.

A folder appears by one rename, so it is whole or absent. Whoever uses one holds a shared lock
on it, and pruning takes only what it can lock alone.

Other programs clean up too, and know nothing of those locks. So each folder has two marks, its
oldest file and its newest. Removing files by age, or in the order of a listing, takes one first.
"""

import _pickle as pickle
import fcntl
import os
import time
from _blake2 import blake2b  # what hashlib gives, without its loading OpenSSL
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from e2e_harness.base.errors import HarnessError
from e2e_harness.base.folders import (
    USER_ID,
    can_hold_programs,
    private_folder,
    read_file,
    remove_tree,
    temporary_folder,
)
from e2e_harness.base.shared_files import BLOCK, SharedFiles, drop_unused

MOST_BYTES = 2 * 2**30
MOST_ENTRIES = 10_000  # most are tiny, and each new one has us look at them all
LARGEST_SHARE = 1 / 4  # of a file system's inodes
_FEWEST_INODES = 10_000  # a file system that reports fewer, as WSL's drives do, counts none
_OLDEST_FILE, _SIZE_FILE = "oldest", "size"  # the two marks
_UNFINISHED = ".unfinished-"
_YOUNG_SECONDS = 60  # an unfinished folder this new may not be locked by its builder yet
_POOL = "-files"  # the ending of the folder through which trees share their files
_KEPT_SHARE = 0.9  # of a bound that was passed, so that the next entry need not prune again


class Lease:
    """A cached folder, safe from pruning until it is released."""

    _marks: tuple[str, ...] = (_OLDEST_FILE, _SIZE_FILE)

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self._lock = lock

    def is_whole(self) -> bool:
        """Whether nothing has been removing it, even if another run has built it again since."""
        return self.is_in_place() and self.has_marks()

    def has_marks(self) -> bool:
        return all(os.access(mark, os.F_OK, dir_fd=self._lock) for mark in self._marks)

    def is_in_place(self) -> bool:
        """Whether its name still leads to the folder that was locked."""
        try:
            return os.path.samestat(os.fstat(self._lock), os.stat(self.folder))
        except FileNotFoundError:
            return False

    def spoil(self) -> None:
        """Have it built again for its next user."""
        (self.folder / _OLDEST_FILE).unlink(missing_ok=True)

    def changed(self) -> list[str]:
        """The paths that have changed since it was built. A new hard link counts as a change."""
        built = (self.folder / _SIZE_FILE).stat().st_ctime_ns
        return [path for path, found in _below(str(self.folder)) if found.st_ctime_ns > built]

    def release(self) -> None:
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1


class _OnlyLease(Lease):
    """The lease of a folder that nobody else knows, and that goes when it is released."""

    _marks = (_OLDEST_FILE,)

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        super().__init__(folder, os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def release(self) -> None:
        remove_tree(self.folder)
        super().release()


def key_of(*parts: object) -> str:
    return blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def cache_folder() -> Path:
    """Return E2E_CACHE_DIR, or the user's cache, or a temporary folder if there is no home."""
    return _first_usable(*map(os.environ.get, ("E2E_CACHE_DIR", "XDG_CACHE_HOME", "HOME")))


@lru_cache
def _first_usable(chosen: str | None, caches: str | None, _home: str | None) -> Path:
    if chosen:
        folder = private_folder(Path(chosen, f"user-{USER_ID}"))
    else:
        usual = Path(caches or os.path.expanduser("~/.cache"))
        folder = _in_home(usual) or private_folder(temporary_folder() / "cache")
    if not can_hold_programs(folder):
        raise HarnessError(
            f"the cache holds the stand-ins, but {folder} is mounted noexec.\n"
            "Set E2E_CACHE_DIR to a folder whose programs may run."
        )
    return folder


def _in_home(base: Path) -> Path | None:
    with suppress(HarnessError, OSError):
        nearest = next(folder for folder in (base, *base.parents) if folder.exists())
        if base.is_absolute() and nearest.stat().st_uid == USER_ID:
            folder = private_folder(base / "e2e-harness")
            if os.access(folder, os.W_OK) and can_hold_programs(folder):
                return folder
    return None


def identity() -> str:
    """A name that the cache keeps until it is deleted."""
    folder = cache_folder()
    if not os.path.islink(link := f"{folder}/identity"):
        with _writing_in(private_folder(folder)), suppress(FileExistsError):
            os.symlink(os.urandom(8).hex(), link)
    return os.readlink(link)


def find(key: str, store: Path | None = None) -> Lease | None:
    """The folder for `key` in `store`, which by default is the cache's own folder."""
    folder = (store or cache_folder()) / key
    lease = _lock(folder, fcntl.LOCK_SH)
    if lease and not lease.has_marks():
        lease.release()
        _set_aside(folder)
        return None
    if lease:
        with suppress(OSError):
            os.utime(folder)  # marks it as recently used
    return lease


def find_or_build(key: str, build: Callable[[Path], object]) -> Lease:
    """The folder for `key`. If there is none, `build` fills an empty one first."""

    def build_and_measure(draft: Path) -> int:
        build(draft)
        return BLOCK + sum(max(BLOCK, found.st_size) for _, found in _below(str(draft)))

    while not (lease := find(key)):
        add(private_folder(cache_folder()), key, build_and_measure, bound())
    return lease


def bound() -> int:
    """The bytes that the cache's own folder may hold, in which each path counts as a block."""
    inodes = os.statvfs(cache_folder()).f_files
    if inodes < _FEWEST_INODES:
        return MOST_BYTES
    return min(MOST_BYTES, int(inodes * LARGEST_SHARE) * BLOCK)


def remembered(key: str, work_out: Callable[[], object]) -> Any:
    """The value for `key`, which is worked out if the cache lacks it."""
    lease = find_or_build(key, lambda draft: store_value(draft / "value", work_out()))
    try:
        return load_value(lease.folder / "value")
    finally:
        lease.release()


def recall(key: str) -> Any:
    """The value that is remembered for `key`, or None."""
    if lease := find(key):
        try:
            return load_value(lease.folder / "value")
        finally:
            lease.release()
    return None


def load_value(path: str | Path) -> Any:
    return pickle.loads(read_file(path))  # safe: the cache is this user's alone


def store_value(path: Path, value: object) -> None:
    path.write_bytes(pickle.dumps(value))


def shared_files(draft: Path) -> SharedFiles:
    """A writer of files that the draft shares with the folders beside it."""
    files = SharedFiles(draft.with_name(identity() + _POOL))
    (mark := draft / _OLDEST_FILE).unlink()
    files.write(str(mark), b"No shared file is older than this one.", 0o400)
    return files


def add(store: Path, key: str, build: Callable[[Path], int], most_bytes: int) -> None:
    """Have `build` fill the folder for `key`, and give its size. Then prune the store."""
    with draft_in(store) as (lease, _):
        size = build(draft := lease.folder)
        (draft / _SIZE_FILE).write_text(str(size), encoding="ascii")
        try:
            draft.rename(store / key)
        except OSError:
            if not (store / key).is_dir():  # otherwise another run was quicker
                raise
        prune(store, most_bytes)


@contextmanager
def draft_in(store: Path) -> Iterator[tuple[Lease, Callable[[], object]]]:
    """An empty, locked folder, and a function that keeps it from going when the block ends."""
    with _writing_in(store), ExitStack() as cleanup:
        lease = _OnlyLease(store / _unfinished_name())
        cleanup.callback(lease.release)
        os.close(os.open(lease.folder / _OLDEST_FILE, os.O_CREAT, 0o400))
        yield lease, cleanup.pop_all


@contextmanager
def _writing_in(store: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(
            f"cannot write to the cache in {store}: {error.strerror}\n"
            "Free some space there, or set E2E_CACHE_DIR to another folder."
        ) from None


def _lock(folder: Path, how: int) -> Lease | None:
    """Lock the folder. None if it is absent, is pruned meanwhile, or another holds the lock."""
    try:
        lease = Lease(folder, lock := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        fcntl.flock(lock, how)
        if lease.is_in_place():
            return lease
    except BlockingIOError:
        pass
    lease.release()
    return None


def prune(store: Path, most_bytes: int) -> None:
    """Remove what killed builders left, then the least recently used beyond the bounds."""
    finished, unwanted = [], []
    for child in os.scandir(store):
        with suppress(OSError, ValueError):
            used = child.stat().st_mtime
            if not child.name.startswith(_UNFINISHED):
                with open(f"{child.path}/{_SIZE_FILE}", "rb", 0) as file:
                    finished.append((used, int(file.read()), child.name))
            elif time.time() - used > _YOUNG_SECONDS:
                unwanted.append(child.name)
    if len(finished) > MOST_ENTRIES or sum(size for _, size, _ in finished) > most_bytes:
        total = 0
        for newer, (_, size, name) in enumerate(sorted(finished, reverse=True)):
            total += size
            if total > most_bytes * _KEPT_SHARE or newer >= MOST_ENTRIES * _KEPT_SHARE:
                unwanted.append(name)
    if sum(_discard(store / name) for name in unwanted):
        prune_shared_files(store)


def prune_shared_files(store: Path) -> None:
    for pool in store.glob(f"*{_POOL}"):
        drop_unused(pool)


def _discard(folder: Path) -> bool:
    """Remove the folder, unless it is in use."""
    if lease := _lock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        try:
            remove_tree(folder.rename(folder.with_name(_unfinished_name())))
        finally:
            lease.release()
    return bool(lease)


def _set_aside(folder: Path) -> None:
    """Free a spoilt folder's name. It is pruned later, once nobody holds it."""
    with _writing_in(folder.parent), suppress(FileNotFoundError):
        folder.rename(folder.with_name(_unfinished_name()))


def _unfinished_name() -> str:
    return f"{_UNFINISHED}{os.urandom(8).hex()}"


def _below(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(PermissionError), os.scandir(folder) as children:
        for child in children:
            yield child.path, child.stat(follow_symlinks=False)
            if child.is_dir(follow_symlinks=False):
                yield from _below(child.path)
