"""Turn a Machine into the entries of its host root, and work out what programs see of them."""

import errno
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar, cast

from e2e_harness.base.errors import HarnessError
from e2e_harness.machine import software
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import DriverState, Machine, PciAddress, User
from e2e_harness.machine.nodes import device_nodes, open_error
from e2e_harness.machine.observed import (
    EFI_VARIABLES,
    MODULE_FOLDERS,
    MODULE_SETTINGS,
    SECURE_BOOT,
    FileRead,
    GpuStack,
    Observed,
)
from e2e_harness.machine.pci import VENDOR_NAMES, PciDevice, pci_devices
from e2e_harness.machine.render.entries import HANG, Entry, Kind
from e2e_harness.machine.render.entry_tree import DESCRIBED, EntryTree, TreeReader
from e2e_harness.machine.render.overrides import apply_faults, apply_files
from e2e_harness.machine.render.templating import Pen, run_templates
from e2e_harness.machine.stack import DeviceNode
from e2e_harness.machine.vendor import vendors

_ROOT = User("root", 0, 0, (), "/root")
_PCI = "/sys/bus/pci/devices"
_PCI_ADDRESS = re.compile(r"([0-9a-f]{4,}):([0-9a-f]{2}):([0-9a-f]{2})\.([0-7])")
_PARSED_BY_TOOLS = ("/etc/group", "/etc/passwd", "/proc/modules", EFI_VARIABLES, SECURE_BOOT)
_NODES_TEMPLATE = "machine/render/templates/dev.j2"
_Built = TypeVar("_Built")

# Each builder's last result. Loading has often rendered the machine already, to check its paths,
# and a change part-way through a scenario needs no new run of the templates.
_latest: dict[object, tuple[Machine, object]] = {}


def render(machine: Machine) -> list[Entry]:
    """The host root, parents before children. The same machine gives the same entries."""
    return list(_remembered(_entries, machine))


def observe(machine: Machine) -> Observed:
    """What a program can see of the tree that `render` gives."""
    return _remembered(_observe, machine)


def from_templates(machine: Machine) -> list[Entry]:
    """The machine's entries before `files` and faults are applied."""
    return list(_remembered(_from_templates, _without_overrides(machine)).walk(""))


def keep_for_variants(machine: Machine) -> bytes:
    """Pack what the templates give, and cache it for machines with other `files` or path faults."""
    from e2e_harness.base import cache

    plain = _without_overrides(machine)
    return bytes(cache.remembered(_key(plain), _remembered(_from_templates, plain).packed))


def _from_templates(machine: Machine) -> EntryTree:
    if sys.platform == "linux":
        from e2e_harness.base import cache

        with suppress(HarnessError):  # rendering works without a cache
            if packed := cache.recall(_key(machine)):
                return EntryTree.unpacked(packed)
    return run_templates(machine)


def _key(machine: Machine) -> str:
    from e2e_harness.base.cache import key_of
    from e2e_harness.base.code_version import code_version

    return key_of("templates' entries", code_version(), machine)


def _without_overrides(machine: Machine) -> Machine:
    return replace(machine, files={}, path_faults={})


def _entries(machine: Machine) -> list[Entry]:
    return _remembered(_with_overrides, machine).entries()


def _observe(machine: Machine) -> Observed:
    seen = _observe_tree(machine, _remembered(_with_overrides, machine))
    if all(f.kind is not ToolFaultKind.DRIVER_NOT_LOADED for f in machine.tool_faults.values()):
        return seen
    drivers = {
        vendor: replace(driver, state=DriverState.NOT_LOADED) if driver.loaded else driver
        for vendor, driver in machine.drivers.items()
    }
    bare = replace(machine, drivers=drivers, wsl=machine.wsl and replace(machine.wsl, dxg=False))
    return replace(seen, without_drivers=_observe_tree(bare, run_templates(bare)))


def _with_overrides(machine: Machine) -> EntryTree:
    tree = _remembered(_from_templates, _without_overrides(machine))
    of_packages = software.package_files(machine)
    if of_packages or machine.files or machine.path_faults:
        tree = tree.copy()
        apply_files(tree, of_packages)
        apply_files(tree, machine.files)
        _apply_node_modes(tree, machine)
        apply_faults(tree, machine.path_faults)
    return tree


def _nodes_with_modes(tree: EntryTree, machine: Machine) -> list[DeviceNode]:
    """The nodes to which `files` gives another mode, other than 0, which refuses even root."""
    given = ((path, file.mode) for path, file in machine.files.items() if file.kind == "mode")
    modes = {tree.resolve(path): mode for path, mode in given}
    nodes = device_nodes(machine) if modes else []
    return [replace(node, mode=mode) for node in nodes if (mode := modes.get(node.path))]


def _apply_node_modes(tree: EntryTree, machine: Machine) -> None:
    """A node is root's, so the user's access comes from its bits for the group or for others."""
    for node in _nodes_with_modes(tree, machine):
        if (entry := tree.get(node.path)) and entry.kind is Kind.DEVICE:
            Pen(tree, _NODES_TEMPLATE).device(node.path, open_error(machine, node))


def _remembered(build: Callable[[Machine], _Built], machine: Machine) -> _Built:
    latest = _latest.get(build)
    if latest is None or not latest[0].is_same(machine):
        latest = _latest[build] = machine, build(machine)
    return cast(_Built, latest[1])


def _observe_tree(machine: Machine, tree: EntryTree) -> Observed:
    """Look at a tree as the machine's user, and again as root. Each vendor finds its own GPUs."""
    reader = TreeReader(tree)
    parts = {name: vendor.part("observe") for name, vendor in vendors().items()}
    paths = [*_PARSED_BY_TOOLS, *(path for part in parts.values() for path in part.PARSED_BY_TOOLS)]
    fitted = {node.path: node for node in device_nodes(machine) + _nodes_with_modes(tree, machine)}
    planted = [f"{top}/{name}" for top in ("/dev", "/dev/dri") for name in reader.names(top)]
    found = {path: reader.find(path) for path in (*fitted, *planted)}
    nodes = {
        path: _node(fitted.get(path) or DeviceNode(path, 0, 0), entry)
        for path, entry in found.items()
        if isinstance(entry, Entry) and entry.kind is not Kind.DIR
    }

    def stacks(seen: Observed) -> dict[str, GpuStack]:
        return {name: part.observe(seen, tree) for name, part in parts.items()}

    def open_errors(machine: Machine) -> dict[str, int]:
        return {path: _open_error(machine, nodes.get(path), found[path]) for path in found}

    pci, pci_errors = _pci(machine, reader)
    libraries, tools = software.libraries(machine), software.tools(machine)
    places = [*(libraries | tools).items(), *software.library_files(machine).items()]
    broken = frozenset(name for name, path in places if reader.is_broken(path))
    seen = Observed(
        machine=machine,
        files={path: reader.read(path) for path in paths} | _module_settings(reader),
        pci=pci,
        pci_errors=pci_errors,
        nodes=nodes,
        libraries={name: path for name, path in libraries.items() if name not in broken},
        broken=broken,
        replaced_tools=frozenset(name for name in tools if reader.is_changed(tools[name])),
        open_errors=open_errors(machine),
        stacks={},
    )
    seen = replace(seen, stacks=stacks(seen))
    root = replace(seen, machine=replace(machine, user=_ROOT))
    if (errors := open_errors(root.machine)) != seen.open_errors:
        root = replace(root, open_errors=errors)
        root = replace(root, stacks=stacks(root))
    return replace(seen, as_root=root)


def _module_settings(reader: TreeReader) -> dict[str, FileRead]:
    """What modprobe reads, as one text. It passes over a file that it cannot read."""
    paths = {name: f"{top}/{name}" for top in MODULE_FOLDERS for name in reader.names(top)}
    reads = [reader.read(paths[name]) for name in sorted(paths) if name.endswith(".conf")]
    hangs = any(read.error == HANG for read in reads)
    return {MODULE_SETTINGS: FileRead("\n".join(read.text for read in reads), HANG if hangs else 0)}


def _node(node: DeviceNode, entry: Entry) -> DeviceNode:
    """A node with the mode that the description gave it. A denied one is root's alone."""
    changed = entry.source in DESCRIBED and entry.mode != 0o666 and entry.kind is Kind.DEVICE
    return replace(node, mode=entry.mode or 0o600) if changed else node


def _open_error(machine: Machine, node: DeviceNode | None, entry: Entry | int) -> int:
    """Opening for reading and writing. Root gets past a node's group, but past no fault."""
    if isinstance(entry, int) or node is None:
        return entry if isinstance(entry, int) else errno.EISDIR
    if entry.source not in DESCRIBED:
        name = open_error(machine, node)
        return getattr(errno, name) if name else 0
    if entry.mode & 0o600 != 0o600 or entry.read_fault == HANG:  # a hung file is read-only
        return errno.EACCES
    return entry.read_fault if entry.kind is Kind.DEVICE else errno.EROFS


def _pci(machine: Machine, reader: TreeReader) -> tuple[tuple[PciDevice, ...], dict[str, int]]:
    fitted = {device.address: device for device in pci_devices(machine)}
    matches = filter(None, map(_PCI_ADDRESS.fullmatch, reader.names(_PCI)))
    listed = sorted(PciAddress(*(int(part, 16) for part in match.groups())) for match in matches)
    devices = tuple(_pci_device(reader, address, fitted.get(address), listed) for address in listed)
    needed = [f"{_PCI}/{a}/{n}" for a in listed for n in ("vendor", "device", "class", "config")]
    errors = {path: reader.read(path).error for path in (_PCI, *needed)}
    return devices, {path: code for path, code in errors.items() if code not in (0, errno.EISDIR)}


def _pci_device(
    reader: TreeReader, address: PciAddress, fitted: PciDevice | None, listed: list[PciAddress]
) -> PciDevice:
    """A device as its files give it. It keeps its names for as long as it keeps its ids."""
    folder = f"{_PCI}/{address}"
    device = fitted or PciDevice(address, 0, 0, 0, "", "Device")

    def number(name: str, in_config: int = 0) -> int:
        unreadable = reader.read(f"{folder}/{name}").error
        return in_config if unreadable else reader.number(f"{folder}/{name}", 16) or 0

    vendor, product, driver = number("vendor"), number("device"), reader.find(f"{folder}/driver")
    group = reader.find(f"{folder}/iommu_group")
    group_name = group.path.rpartition("/")[2] if isinstance(group, Entry) else ""
    if (vendor, product) != (device.vendor_id, device.device_id):
        maker = device.vendor_name if vendor == device.vendor_id else VENDOR_NAMES.get(vendor, "")
        device = replace(device, vendor_name=maker, name="Device", modules=())
    return replace(
        device,
        vendor_id=vendor,
        device_id=product,
        pci_class=number("class") >> 8,
        revision=number("revision", device.revision),
        subsystem_vendor_id=number("subsystem_vendor", device.subsystem_vendor_id),
        subsystem_id=number("subsystem_device", device.subsystem_id),
        numa_node=-1 if (node := reader.number(f"{folder}/numa_node")) is None else node,
        driver=driver.path.rpartition("/")[2] if isinstance(driver, Entry) else None,
        iommu_group=int(group_name) if group_name.isdecimal() else None,
        lost=device.lost or not reader.read(f"{folder}/config").text,
        port=device.port if device.port in listed else None,
    )
