"""Run the Jinja templates. They write through `Pen`, so a user's text can never become a path."""

import errno
from collections.abc import Callable

from e2e_harness.machine import cgroups, kernel, nodes, pci_config, sensors, software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.module_index import index_files
from e2e_harness.machine.pci import pci_devices
from e2e_harness.machine.processors import CPU_VENDORS, cpu_set, node_contents, processors
from e2e_harness.machine.render.compiled import TEMPLATES, template
from e2e_harness.machine.render.entries import DEVICE, DIR, FILE, FOLDER_MODE, LINK, Entry
from e2e_harness.machine.render.entry_tree import EntryTree, relative_target
from e2e_harness.machine.stack import stacks
from e2e_harness.machine.vendor import vendors

_HELPERS = {
    "cgroups": cgroups,
    "cpu_set": cpu_set,
    "cpu_vendors": CPU_VENDORS,
    "index_files": index_files,
    "kernel": kernel,
    "nodes": nodes,
    "pci_config": pci_config,
    "sensors": sensors,
    "software": software,
}


class Pen:
    """Adds a template's entries to the tree. `fault` names the errno that reading one gives."""

    def __init__(self, tree: EntryTree, template: str) -> None:
        self._tree = tree
        self._source = f"e2e_harness/{template}"

    def file(
        self,
        path: str,
        content: str | bytes = "",
        *,
        mode: int = 0o444,
        fault: str | None = None,
        caller: Callable[[], str] | None = None,
    ) -> str:
        """A file that holds `content`, or the body of a `{% call %}` block."""
        content = caller() if caller else content
        data = content.encode() if isinstance(content, str) else content
        self._tree.put(Entry(path, FILE, mode, data, self._source, False, _code(fault)))
        return ""

    def values(self, folder: str, fault: str | None = None, /, **values: object) -> None:
        """One-line files, as sysfs has them. A value of None makes no file."""
        for name, value in values.items():
            if value is not None:
                self.file(f"{folder}/{name}", f"{value}\n", fault=fault)

    def folder(self, path: str, *, exclusive: bool = False) -> None:
        self._tree.put(Entry(path, DIR, FOLDER_MODE, b"", self._source, exclusive))

    def link(self, path: str, target: str) -> None:
        content = relative_target(path, target).encode()
        self._tree.put(Entry(path, LINK, 0o777, content, self._source))

    def device(self, path: str, open_error: str | None) -> None:
        denied = open_error == "EACCES"
        fault = 0 if denied else _code(open_error)
        mode = 0 if denied else 0o666
        self._tree.put(Entry(path, DEVICE, mode, source=self._source, read_fault=fault))

    def hide(self, *patterns: str) -> None:
        for pattern in patterns:
            self._tree.hide(pattern, self._source)

    def class_device(self, path: str, of_class: str, parent: str | None = None) -> None:
        """The links that tie a device's folder to /sys/class, and to the device above it."""
        self.link(f"/sys/class/{of_class}/{path.rpartition('/')[2]}", path)
        self.link(f"{path}/subsystem", f"/sys/class/{of_class}")
        if parent:
            self.link(f"{path}/device", parent)

    def character_device(
        self, path: str, name: str, major: int, minor: int, more: str = ""
    ) -> None:
        """The files from which udev makes /dev/`name`."""
        self.file(f"{path}/dev", f"{major}:{minor}\n")
        self.file(f"{path}/uevent", f"MAJOR={major}\nMINOR={minor}\nDEVNAME={name}\n{more}")
        self.link(f"/sys/dev/char/{major}:{minor}", path)

    def drm_minors(self, parent: str, card: int | None, render: int | None) -> None:
        """The sysfs folders of a device's card node, and of its render node if it has one."""
        for kind, minor in (("card", card), ("renderD", render)):
            if minor is not None:
                path, name = f"{parent}/drm/{kind}{minor}", f"dri/{kind}{minor}"
                self.character_device(path, name, nodes.DRM_MAJOR, minor, "DEVTYPE=drm_minor\n")
                self.class_device(path, "drm", parent)


def run_templates(machine: Machine) -> EntryTree:
    tree = EntryTree()
    devices = pci_devices(machine)
    by_vendor = stacks(machine)
    folders = [folder for stack in by_vendor.values() for folder in stack.install_folders()]
    facts = {
        "vendors": vendors().values(),
        "install_folders": tuple(f"{folder}/" for folder in (*folders, software.WSL_LIB)),
        "machine": machine,
        "processors": processors(machine.cpu),
        "numa": node_contents(machine),
        "pci_devices": devices,
        "pci": {device.address: device for device in devices},
    }
    for path, vendor in TEMPLATES.items():
        own = {"vendor": vendor, "stack": by_vendor[vendor.name]} if vendor else {}
        template(path).render(_HELPERS | facts | own, pen=Pen(tree, path))
    return tree


def _code(name: str | None) -> int:
    return getattr(errno, name) if name else 0
