"""Turn a supervisor into one that shows its machine through traps."""

import gc
import resource
import sys
from typing import NamedTuple

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.sandbox.root.layout import Layout
from e2e_harness.sandbox.syscalls.files import Files
from e2e_harness.sandbox.syscalls.folders import Folders
from e2e_harness.sandbox.syscalls.places import DEEPEST_WALK
from e2e_harness.sandbox.syscalls.ports import Ports
from e2e_harness.sandbox.syscalls.processes import Processes
from e2e_harness.sandbox.syscalls.quick import shortcuts
from e2e_harness.sandbox.syscalls.root import TrappedRoot, mirror_in
from e2e_harness.sandbox.syscalls.sockets import Sockets
from e2e_harness.sandbox.syscalls.status import FileStatus
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.read_faults import ReadFaults


class Shown(NamedTuple):
    root: TrappedRoot
    ports: Ports
    traps: list[Trap]


def show_by_traps(layout: Layout, folder: str) -> Shown:
    """`folder` is an empty one of the scenario's, for the files that this mode makes."""
    linux.drop_capabilities()  # we act for the programs, so what is denied to them must be to us
    linux.prctl(linux.PR_SET_DUMPABLE, 1)  # or a command could not be read before its exec
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the kernel would dump into the real folder
    sys.setrecursionlimit(DEEPEST_WALK)
    gc.freeze()  # what the fork inherited must never be finalised,
    gc.enable()  # but the garbage of millions of calls must be
    faults, ports, ids = ReadFaults(mirror_in(folder)), Ports(), (layout.uid, layout.gid)
    try:
        root = TrappedRoot(layout, folder, faults.add_without_mounts)
    except OSError as error:
        raise Unsupported(f"cannot lay this machine over the host: {error}") from None
    status = FileStatus(root, *ids)
    traps = [*shortcuts(root.places, status), Files(root, status, *ids), Folders(root)]
    traps += [Processes(root, *ids), Sockets(root, ports), faults]
    return Shown(root, ports, traps)
