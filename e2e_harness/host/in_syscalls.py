"""A simulated machine at its real paths, for hosts that forbid namespaces."""

import errno
import os
import socket

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import HOSTS_OWN, REFUSED, WAITED
from e2e_harness.host.at_real_paths import RealPathsHost
from e2e_harness.host.command import Command
from e2e_harness.machine.running import LIBRARY_SOCKET, ROOTS_FOLDERS
from e2e_harness.sandbox.isolation import SYSCALLS
from e2e_harness.sandbox.launch import LOOPBACK
from e2e_harness.sandbox.orders import Watched
from e2e_harness.sandbox.root.layout import Layout, Overlay
from e2e_harness.sandbox.supervisor.client import Supervised
from e2e_harness.sandbox.syscalls import start  # noqa: F401 (once, and not in each supervisor)
from e2e_harness.sandbox.syscalls.hosts_own import HostsOwn
from e2e_harness.sandbox.syscalls.ports import wait_for_turn
from e2e_harness.sandbox.syscalls.root import mirror_in


class SyscallsHost(RealPathsHost):
    isolation = SYSCALLS

    @property
    def notes(self) -> list[str]:
        events = self.events()
        shared = [HostsOwn[event.name].note for event in events if event.kind == HOSTS_OWN]
        waits = [
            f"A program waited {wait.args[0]} s for port {wait.name}, which another scenario held."
            for wait in events
            if wait.kind == WAITED
        ]
        return super().notes + shared + waits

    def listen(self, port: int = 0) -> socket.socket:
        if port:
            wait_for_turn(port, lambda: self._sandbox.ask("ports", "take", port)[0])
        listener = super().listen(port)
        self._sandbox.ask("ports", "add_socket", os.fstat(listener.fileno()).st_ino)
        return listener

    def connect(self, port: int, address: str = LOOPBACK) -> socket.socket:
        if not self._sandbox.ask("ports", "is_ours", port)[0]:
            raise OSError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        return super().connect(port, address)

    def forward(self, port: int) -> None:
        self._sandbox.ask("ports", "forward", port)

    def reproduce(self, command: Command) -> str:
        return f"E2E_ISOLATION={SYSCALLS} {super().reproduce(command)}"

    def _start_sandbox(self, layout: Layout, watched: Watched, attached: bool) -> None:
        self._folder.check_can_hold_programs()
        (folder := self._folder.path / "root").mkdir()
        layout = layout._replace(trapped_in=str(folder), sysfs_tree=self._image.sysfs.whole())
        watched = watched._replace(root=mirror_in(str(folder)))
        libraries = self._library_orders(LIBRARY_SOCKET.encode(), watched.root, str(self.state))
        self._sandbox = Supervised(
            layout,
            watched=watched,
            libraries=libraries,
            unprivileged=True,
            attached=attached,
            meanwhile=self._while_booting,
        )
        self._closing.callback(self._sandbox.close)
        self._has_disk = self._facts.uid == 0

    def _overlays(self) -> list[Overlay]:
        is_root = self._facts.uid == 0
        disk = [Overlay(top, "", True) for top in ROOTS_FOLDERS if is_root and os.path.isdir(top)]
        return [*disk, *super()._overlays()]

    def _check_log(self) -> None:
        super()._check_log()
        if reasons := dict.fromkeys(e.args[0] for e in self.events() if e.kind == REFUSED):
            listed = "".join(f"    {reason}\n" for reason in reasons)
            raise Unsupported(
                f"syscalls mode cannot give what a program asked for:\n{listed}"
                "This scenario needs namespaces: see `e2e-harness doctor`."
            )
