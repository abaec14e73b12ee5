"""Write an image: the files in the cache from which a machine boots."""

import _pickle as pickle
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from e2e_harness.base import cache
from e2e_harness.base.shared_files import SharedFiles
from e2e_harness.host.sysfs import BASE, TREE, write_sysfs, write_sysfs_in_place
from e2e_harness.inputs.settings import search_path
from e2e_harness.machine import running
from e2e_harness.machine.render.entries import Entries, Entry, Kind, pack, write_tree
from e2e_harness.machine.vendor import vendors
from e2e_harness.sandbox.root import layout
from e2e_harness.sandbox.root.grafts import grafts_of
from e2e_harness.sandbox.root.procfs import linked_proc_for
from e2e_harness.sandbox.root.readable import filtered_path

if TYPE_CHECKING:
    from e2e_harness.machine.model import Machine

FACTS, ENTRIES = "facts", "entries"  # in an image's folder, beside its TREE and its packed /sys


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
    has_driver: bool  # whether a GPU's driver is loaded, or could be
    has_files: bool  # whether the description has `files`, which may replace HOME
    grafts: list[Entry]


def write_image(machine: "Machine", draft: Path) -> None:
    from e2e_harness.machine.render.host_root import from_templates, keep_for_variants
    from e2e_harness.processes.parallel import in_parallel
    from e2e_harness.sandbox.root.dev import prepare_dev

    rendered = _rendered(machine)
    with in_parallel(lambda: write_sysfs(from_templates(machine), rendered, draft)):
        facts = _write_the_rest(machine, rendered, draft, cache.shared_files(draft))
        prepare_dev(str(draft / TREE), facts.grafts)
        (draft / BASE).write_bytes(keep_for_variants(machine))
        _link_the_hosts(facts)


def write_for_one_use(machine: "Machine", folder: Path) -> None:
    """An image that shares nothing, and adds nothing else to the cache."""
    rendered, files = _rendered(machine), SharedFiles(None)
    write_sysfs_in_place(rendered, folder, files)
    _write_the_rest(machine, rendered, folder, files)


def entries_of(machine: "Machine") -> list[Entry]:
    return _with_tools(machine, _rendered(machine))


def _write_the_rest(
    machine: "Machine", rendered: Sequence[Entry], folder: Path, files: SharedFiles
) -> Facts:
    wanted = [e for e in rendered if not e.path.startswith("/sys/") or layout.needs_a_mount(e)]
    entries = _with_tools(machine, wanted)
    cache.store_value(folder / FACTS, facts := facts_of(machine, grafts_of(entries)))
    entries = [entry for entry in entries if not layout.in_sysfs(entry.path)]
    write_tree(entries, folder / TREE, files.write)
    (folder / ENTRIES).write_bytes(pack(entries))
    return facts


def _link_the_hosts(facts: Facts) -> None:
    """Cache the folders of links that a boot will ask for, rather than wait idly for /sys."""
    path = filtered_path(search_path(os.environ), facts.hidden_tools)
    for lease in filter(None, [*path.leases, linked_proc_for(facts.grafts)]):
        lease.release()


def _rendered(machine: "Machine") -> list[Entry]:
    from e2e_harness.machine.render.host_root import render

    rendered = layout.for_the_host(render(machine))
    layout.refuse_clashes(rendered)
    return rendered


def _with_tools(machine: "Machine", rendered: Sequence[Entry]) -> list[Entry]:
    from e2e_harness.fake_tools.libraries.files import library_entries
    from e2e_harness.fake_tools.stand_ins import stand_ins
    from e2e_harness.machine.kernel import identity
    from e2e_harness.machine.render.host_root import observe

    seen = observe(machine)
    devices = tuple((node.path, node.major, node.minor) for node in seen.nodes.values())
    kernel = identity(machine)._replace(devices=devices)
    stored = [
        Entry(running.OBSERVED, Kind.FILE, content=pickle.dumps(seen)),
        Entry(running.IDENTITY, Kind.FILE, content=pickle.dumps(kernel)),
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
    fitted = {gpu.vendor for gpu in machine.gpus if not machine.wsl}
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
        has_driver=any(name in fitted or machine.drivers[name].loaded for name in vendors()),
        has_files=bool(machine.files),
        grafts=Entries(grafts),
    )
