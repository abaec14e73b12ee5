"""Write an image: the files in the cache from which a machine boots.

/sys is nearly all of a machine's paths. An image keeps it packed, and it is unpacked into a folder
of its own, which machines with the same /sys share.
"""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from e2e_harness.base import cache, memory_cache
from e2e_harness.base.paths import for_the_os
from e2e_harness.base.shared_files import SharedFiles
from e2e_harness.machine import running
from e2e_harness.machine.render.entries import Entry, Kind, digest, pack, unpack, write_tree
from e2e_harness.machine.vendor import vendors
from e2e_harness.sandbox.root import layout

if TYPE_CHECKING:
    from e2e_harness.machine.model import Machine

# What an image's folder holds.
TREE, FACTS, ENTRIES, SYSFS_ENTRIES, _SYSFS_KEY = "root", "facts", "entries", "sysfs", "sysfs-key"


class Facts(NamedTuple):
    """What booting needs of a Machine, in types that cost nothing to import."""

    user: str
    uid: int
    gid: int
    home: str
    shell: str
    hostname: str
    env: dict[str, str]
    stand_ins: tuple[str, ...]
    hidden_tools: tuple[str, ...]
    ioctl_letters: str
    grafts: list[Entry]


def write_image(machine: "Machine", draft: Path) -> None:
    from e2e_harness.machine.render.host_root import keep_for_variants
    from e2e_harness.processes.parallel import in_parallel

    sysfs, others = _split(_rendered(machine))

    def write_sysfs() -> None:
        (draft / _SYSFS_KEY).write_text(digest(sysfs), encoding="ascii")
        unpacked_sysfs(draft, sysfs).release()

    with in_parallel(write_sysfs):
        _write_the_rest(machine, sysfs, others, draft, cache.shared_files(draft))
        keep_for_variants(machine)


def write_for_one_use(machine: "Machine", folder: Path) -> None:
    """An image that shares nothing, and has /sys in its own tree."""
    (sysfs, others), files = _split(_rendered(machine)), SharedFiles(None)
    write_tree(_in_no_order(sysfs), folder / TREE, files.write)
    _write_the_rest(machine, sysfs, others, folder, files)


def unpacked_sysfs(image: Path, entries: Sequence[Entry] = ()) -> cache.Lease:
    """The folder whose TREE holds this image's /sys. Give its `entries` if they are at hand."""

    def write(draft: Path, files: SharedFiles) -> int:
        found = entries or unpack((image / SYSFS_ENTRIES).read_bytes())
        write_tree(_in_no_order(found), draft / TREE, files.write)
        return len(found)

    return memory_cache.find_or_unpack((image / _SYSFS_KEY).read_bytes().decode(), write)


def entries_of(machine: "Machine") -> list[Entry]:
    return _with_tools(machine, _rendered(machine))


def _split(rendered: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """All that is in /sys, and the rendered entries that take more than a plain file there."""
    sysfs = [entry for entry in layout.with_mount_points(rendered) if layout.in_sysfs(entry.path)]
    return sysfs, [e for e in rendered if not e.path.startswith("/sys/") or layout.needs_a_mount(e)]


def _in_no_order(entries: Sequence[Entry]) -> list[Entry]:
    """Parents first, but otherwise mixed, since a tmpfs lists names by age, and sysfs by a hash."""
    from zlib import crc32

    return sorted(entries, key=lambda e: e.path.count("/") << 32 | crc32(ascii(e.path).encode()))


def _write_the_rest(
    machine: "Machine", sysfs: list[Entry], others: list[Entry], folder: Path, files: SharedFiles
) -> None:
    (folder / SYSFS_ENTRIES).write_bytes(pack(sysfs))
    entries = _with_tools(machine, others)
    cache.store_value(folder / FACTS, facts_of(machine, layout.grafts_of(entries)))
    entries = [entry for entry in entries if not layout.in_sysfs(entry.path)]
    write_tree(entries, folder / TREE, files.write)
    (folder / ENTRIES).write_bytes(pack(entries))


def _rendered(machine: "Machine") -> list[Entry]:
    from e2e_harness.machine.render.host_root import render

    rendered = [
        entry if entry.path.isascii() else entry._replace(path=for_the_os(entry.path))
        for entry in render(machine)
    ]
    layout.refuse_clashes(rendered)
    return rendered


def _with_tools(machine: "Machine", rendered: Sequence[Entry]) -> list[Entry]:
    from e2e_harness.fake_tools.libraries.files import library_entries
    from e2e_harness.fake_tools.stand_ins import stand_ins
    from e2e_harness.machine.kernel import identity
    from e2e_harness.machine.render.host_root import observe

    seen = observe(machine)
    stored = [
        Entry(running.OBSERVED, Kind.FILE, content=pickle.dumps(seen)),
        Entry(running.IDENTITY, Kind.FILE, content=pickle.dumps(identity(machine))),
    ]
    return layout.with_mount_points(
        [*rendered, *stand_ins(seen), *library_entries(seen, rendered), *stored]
    )


def facts_of(machine: "Machine", grafts: list[Entry]) -> Facts:
    from e2e_harness.fake_tools.registry import APT_HELPERS
    from e2e_harness.fake_tools.stand_ins import HIDDEN_TOOLS, stand_in_names
    from e2e_harness.machine import repository, software

    user = machine.user
    foreign = () if repository.manager(machine) == "apt" else APT_HELPERS
    # A command keeps the traps that it started with, and may load a driver itself.
    fitted = {gpu.vendor for gpu in machine.gpus if not machine.wsl}
    driven = [v for name, v in vendors().items() if name in fitted or machine.drivers[name].loaded]
    return Facts(
        user=user.name,
        uid=user.uid,
        gid=user.gid,
        home=user.home,
        shell=user.shell,
        hostname=machine.hostname,
        env=dict(software.environment(machine)),
        stand_ins=tuple(stand_in_names(machine)),
        hidden_tools=tuple(sorted({*HIDDEN_TOOLS, *foreign, *machine.tools, *machine.tool_faults})),
        ioctl_letters="".join(each.ioctl_letters for each in driven),
        grafts=grafts,
    )
