"""A machine made ready to boot: rendered once into the cache, and found again without YAML.

An *image* holds a machine's tree. A *shortcut* leads from a name or a file to its image, while the
files that it was read from stay the same. A *change* holds what turns one machine into another.
"""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from e2e_harness.base import cache, memory_cache
from e2e_harness.base.code_version import code_version
from e2e_harness.base.errors import HarnessError
from e2e_harness.base.folders import read_file, remove_tree
from e2e_harness.host import image_files
from e2e_harness.host.image_files import Facts, entries_of, facts_of
from e2e_harness.host.sysfs import TREE, Sysfs
from e2e_harness.inputs.located import Node, parse_yaml
from e2e_harness.inputs.text import decode, read_bytes
from e2e_harness.machine import running
from e2e_harness.machine.render.entries import Entry, unpack
from e2e_harness.sandbox.root.grafts import difference

if TYPE_CHECKING:
    from e2e_harness.machine.model import Machine

Spec = str | os.PathLike[str] | Node | Mapping[str, Any]
_CLOCK_TICK = 0.01  # seconds by which a file's time can lag


class OneOff(str):
    """A description in braces whose image is not cached, but thrown away with its machine."""


class Image:
    """A machine's files, safe from pruning until `release`."""

    def __init__(self, lease: cache.Lease) -> None:
        self._folder = lease.folder
        self._leases = [lease]
        self.tree = lease.folder / TREE  # it may lack /sys
        self.sysfs = Sysfs(lease.folder, self._leases)
        self.facts = _facts_in(str(lease.folder))

    def machine(self) -> "Machine":
        return running.observed_in(str(self.tree)).machine

    def entries(self) -> list[Entry]:
        return self._outside_sysfs() + self.sysfs.entries()

    def disk(self) -> list[Entry]:
        return _disk(self._outside_sysfs())

    def hold(self, lease: cache.Lease) -> None:
        """Take another cached folder that the machine needs, to check and release with its own."""
        self._leases.append(lease)

    def check(self) -> None:
        """Raise if the files have gone or changed, since a program then saw some other machine."""
        for lease in self._leases:
            if not lease.is_whole():
                raise HarnessError(
                    f"the machine's files in {lease.folder} were removed while it ran.\n"
                    "If something cleans /dev/shm, as systemd does when you log out, "
                    "set E2E_CACHE_IN_MEMORY=0."
                )
        self.sysfs.check()

    def release(self) -> None:
        for lease in self._leases:
            lease.release()

    def _outside_sysfs(self) -> list[Entry]:
        return unpack((self._folder / image_files.ENTRIES).read_bytes())


@lru_cache(maxsize=32)
def _facts_in(image: str) -> Facts:
    """An image's folder is named by its content, so its facts never change."""
    facts: Facts = cache.load_value(f"{image}/{image_files.FACTS}")
    return facts


def image_for(spec: "Spec | Machine", base: Path) -> Image:
    """`spec` is a MACHINE, a description in braces or as data, or a Machine itself."""
    if isinstance(spec, OneOff):
        write = partial(image_files.write_for_one_use, _read(str(spec), base, []))
        return Image(memory_cache.build_for_one_use(write))
    if isinstance(spec, str | os.PathLike):
        name = os.fspath(spec)
        return Image(_follow_shortcut(name, base) or _build_with_shortcut(name, base))
    return Image(_built(_read(spec, base, []) if isinstance(spec, Node | Mapping) else spec))


def build_images(names: Sequence[str], base: Path) -> None:
    """Have an image ready for each MACHINE, on all cores. A fault is left for its boot to raise."""
    if len(missing := [name for name in names if not _has_image(name, base)]) < 2:
        return
    from e2e_harness.processes.parallel import share_out

    def build(name: str) -> None:
        with suppress(HarnessError):
            image_for(name, base).release()

    build(missing[0])  # here, so that each fork starts with the imports done
    share_out(build, missing[1:])


def _has_image(name: str, base: Path) -> bool:
    if lease := _follow_shortcut(name, base):
        lease.release()
    return bool(lease)


def _shortcut_key(name: str, base: Path) -> str:
    local = not name.replace("-", "").isalnum() or os.path.exists(f"{base}/{name}")
    return cache.key_of("shortcut", code_version(), name, str(base) if local else "")


def _follow_shortcut(name: str, base: Path) -> cache.Lease | None:
    if lease := cache.find(_shortcut_key(name, base)):
        try:
            digests, target = cache.load_value(f"{lease.folder}/shortcut")
            fresh = all(_digest(path) == digest for path, digest in digests.items())
            if fresh and (found := cache.find(target)):
                return found
        except FileNotFoundError:
            pass  # another run has just found it stale
        finally:
            lease.release()
        remove_tree(lease.folder)
    return None


def _build_with_shortcut(name: str, base: Path) -> cache.Lease:
    read: list[Path] = []
    started = time.time() - _CLOCK_TICK
    with _compiling_templates():
        lease = _built(_read(name, base, read))
    shortcut = {str(path): _digest(str(path)) for path in read if path.is_file()}, lease.folder.name
    # A pipe cannot be read again, and a file that was edited meanwhile describes another machine.
    if all(path.is_file() and not started < path.stat().st_ctime <= time.time() for path in read):
        key = _shortcut_key(name, base)
        cache.find_or_build(key, lambda to: cache.store_value(to / "shortcut", shortcut)).release()
    return lease


def _compiling_templates() -> AbstractContextManager[None]:
    """If the cache is new, compile the templates on another core during the block."""
    from e2e_harness.machine.render.compiled import compile_all
    from e2e_harness.processes.parallel import in_parallel

    key = cache.key_of("templates", code_version())

    def compile_and_note() -> None:
        compile_all()
        cache.remembered(key, lambda: True)

    return nullcontext() if cache.recall(key) else in_parallel(compile_and_note)


def remembered_yaml(path: Path) -> Node:
    """`load_yaml`, without importing YAML if this text has been read before."""
    key = cache.key_of("yaml", code_version(), str(path), data := read_bytes(path))
    document: Node = cache.remembered(key, lambda: parse_yaml(decode(data, str(path)), str(path)))
    return document


def change_between(old: "Machine", new: "Machine") -> tuple[list[Entry], Facts]:
    def work_out() -> tuple[list[Entry], Facts]:
        return difference(entries_of(old), entries_of(new)), facts_of(new, [])

    entries, facts = cache.remembered(cache.key_of("change", _key(old), _key(new)), work_out)
    return entries, facts


def disk_of(machine: "Machine") -> list[Entry]:
    def work_out() -> list[Entry]:
        return _disk(entries_of(machine))

    return list(cache.remembered(cache.key_of("disk", _key(machine)), work_out))


def _disk(entries: list[Entry]) -> list[Entry]:
    """The entries that are neither the kernel's nor in memory."""
    return [e for e in entries if e.path.split("/")[1] not in ("dev", "proc", "run", "sys")]


def _read(spec: Spec, base: Path, read: list[Path]) -> "Machine":
    from e2e_harness.machine.description.load import load_machine

    return load_machine(spec, base=base, read=read)


def _built(machine: "Machine") -> cache.Lease:
    return cache.find_or_build(_key(machine), partial(image_files.write_image, machine))


def _key(machine: "Machine") -> str:
    return cache.key_of("image", code_version(), machine)


def _digest(path: str) -> str | None:
    try:
        return cache.key_of(read_file(path))
    except OSError:
        return None
