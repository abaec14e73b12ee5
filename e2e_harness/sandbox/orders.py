"""What the harness tells a supervisor. It can say so without importing the supervisor's code."""

from collections.abc import Sequence
from typing import NamedTuple

from e2e_harness.machine.render.entries import Entry
from e2e_harness.sandbox.root.layout import Layout


class Watched(NamedTuple):
    """Which programs matter, each by the last name in its path."""

    tools: tuple[str, ...]  # those that describe a machine, whether or not this one has them
    own_folders: tuple[str, ...]  # the scenario's, whose programs are not the host's
    root: str = ""  # what comes before each of the machine's paths
    subjects: tuple[str, ...] = ()  # those that must not start without `root_variable`
    root_variable: str = ""


class LibraryOrders(NamedTuple):
    """Paths are as the supervisor sees them."""

    service: str  # the module of `LibraryService`, which lies in a part above this one
    address: bytes
    tree: str  # what comes before the machine's paths
    state: str  # the event log's folder


class DiskOrders(NamedTuple):
    entries: Sequence[Entry]  # the machine's, in those folders
    store: str  # an empty folder of the scenario's, for what root writes
    owned_tree: str | None  # see root/owned_tree.py
    for_sudo: bool  # False if the user is root


class Orders(NamedTuple):
    layout: Layout | None  # None: no machine is shown
    uid: int
    gid: int
    unprivileged: bool
    attached: bool
    watched: Watched | None  # None: the machine is real
    libraries: LibraryOrders | None

    @property
    def isolated(self) -> bool:
        """Whether the supervisor needs namespaces."""
        return bool(self.layout and not self.layout.trapped_in)
