"""A simulated machine that is mounted in namespaces of its own."""

from e2e_harness.base.errors import Unsupported
from e2e_harness.host.at_real_paths import RealPathsHost, drivers_on_library_path
from e2e_harness.host.image import disk_of
from e2e_harness.machine.render.entries import Entries
from e2e_harness.machine.running import LIBRARY_SOCKET, STATE
from e2e_harness.sandbox.isolation import NAMESPACES
from e2e_harness.sandbox.orders import DiskOrders, Watched
from e2e_harness.sandbox.root.grafts import on_this_host
from e2e_harness.sandbox.root.layout import Layout
from e2e_harness.sandbox.root.procfs import linked_proc_for
from e2e_harness.sandbox.supervisor.client import Supervised


class NamespacesHost(RealPathsHost):
    isolation = NAMESPACES

    def forward(self, port: int) -> None:
        from e2e_harness.host.network import relay

        self._closing.callback(relay(self.listen(port), port).close)

    def _start_sandbox(self, layout: Layout, watched: Watched, attached: bool) -> None:
        layout = self._with_sysfs(layout)
        if proc := linked_proc_for(layout.grafts):
            self._image.hold(proc)
            layout = layout._replace(linked_proc=f"{proc.folder}/proc")
        libraries = self._library_orders(LIBRARY_SOCKET.encode(), "", STATE)
        self._sandbox = Supervised(
            layout, watched=watched, libraries=libraries, meanwhile=self._while_booting
        )
        if layout.uid == 0:
            self._closing.callback(self._sandbox.close)
            try:
                self._open_disk()
            except Unsupported as reason:
                self._notes.append(f"/etc, /opt, /usr and /var are read-only: {reason}.")

    def _with_sysfs(self, layout: Layout) -> Layout:
        tree, patch, patched = self._image.sysfs.to_mount()
        grafts = Entries(layout.grafts)
        after_sysfs = [entry.path for entry in grafts].index("/sys") + 1
        grafts[after_sysfs:after_sysfs] = patched
        return layout._replace(grafts=grafts, sysfs_tree=tree, sysfs_patch=patch)

    def _open_disk(self) -> None:
        from e2e_harness.sandbox.root.owned_tree import owned_tree

        with self._changing:
            if (store := self._folder.path / "disk").exists():
                return
            store.mkdir()
            if owned := owned_tree():
                self._image.hold(owned)
            entries = disk_of(self.machine) if self._is_changed else self._image.disk()
            entries = on_this_host([*entries, *drivers_on_library_path()], self.home)
            tree, for_sudo = str(owned.folder) if owned else None, self._facts.uid != 0
            self._sandbox.ask("open_disk", DiskOrders(entries, str(store), tree, for_sudo))
            self._has_disk = True
