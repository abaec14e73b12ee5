"""A /proc with names that the host's kernel lacks, such as `modules`.

Nothing can be added to procfs, and no overlay accepts it. So the real one is mounted aside, and
/proc becomes a folder of links into it, with one made in advance for every process id.
This is used only where mounting over existing names is not enough.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.sandbox.root.layout import REAL_PROC, kernel_version

if TYPE_CHECKING:
    from e2e_harness.base.cache import Lease

PID_LIMIT = 4096
_FIRST_KERNEL_WITH_OWN_PID_MAX = (6, 14)


def linked_proc_for(grafts: Iterable[Entry]) -> Lease | None:
    """A cached folder of links (in `proc`), if these entries need one."""
    from e2e_harness.base import cache, memory_cache

    simulated = {
        os.path.basename(entry.path): entry.kind
        for entry in grafts
        if entry.path.rpartition("/")[0] == "/proc"
        and (entry.kind is not Kind.DIR or entry.exclusive)
    }
    if all(os.path.exists(f"/proc/{n}") != (kind is Kind.ABSENT) for n, kind in simulated.items()):
        return None

    def build(folder: Path, _: object) -> None:
        (folder / "proc").mkdir()
        fill_with_links(str(folder / "proc"), "/proc", leave_out=simulated)
        for name, kind in simulated.items():
            if kind is Kind.DIR:
                (folder / "proc" / name).mkdir()
            elif kind is not Kind.ABSENT:
                (folder / "proc" / name).touch()

    key = cache.key_of("proc", tuple(os.uname())[2:], PID_LIMIT, sorted(simulated.items()))
    return memory_cache.find_or_unpack(key, PID_LIMIT, build)


def fill_with_links(folder: str, real_proc: str, leave_out: Iterable[str] = ()) -> None:
    names = {name for name in os.listdir(real_proc) if not name.isdigit()}
    for name in names.union(map(str, range(1, PID_LIMIT))).difference(leave_out):
        os.symlink(f"{REAL_PROC}/{name}", f"{folder}/{name}")


def keep_pids_within_links(real_proc: str) -> None:
    """Make process ids wrap at the last link. On older kernels that setting is the host's."""
    if kernel_version() >= _FIRST_KERNEL_WITH_OWN_PID_MAX and os.getpid() == 1:
        with open(f"{real_proc}/sys/kernel/pid_max", "wb", buffering=0) as setting:
            setting.write(b"%d" % PID_LIMIT)
