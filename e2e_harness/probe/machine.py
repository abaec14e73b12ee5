"""Read a live machine, or a tree, into the description of its simulated twin.

The description says which devices there are and where. It holds no sensor's reading, and no name
of a host or a user.
"""

import posixpath

from e2e_harness.inputs.located import from_value
from e2e_harness.machine import software
from e2e_harness.machine.description import fields
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.description.placement import MOST_DISPLAYS
from e2e_harness.machine.description.system import read_cpu
from e2e_harness.machine.description.vendor_rules import read_minor
from e2e_harness.machine.model import DriverState, Machine
from e2e_harness.machine.passthrough import is_for_guests
from e2e_harness.machine.pci import AUDIO
from e2e_harness.machine.vendor import Vendor, vendors
from e2e_harness.probe.host import host
from e2e_harness.probe.live import Live, open_live
from e2e_harness.probe.pci import PCI, Card, cards, render_minor
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import PROBED, Data, accepted, hex_id, known, within
from e2e_harness.probe.vendor import VendorProbe, probes

_UNIQUE = ("pci", "card", "render", "kfd_node", "gpu_id", "minor", "hwmon", "memory_node")


def probe_machine() -> Machine:
    """The simulated twin of this machine.

    Its `gpus` are those that tags count. The other vendors' are among its `displays`.
    """
    with open_live() as live:
        return load_machine(probe_description(live, like=load_machine({})))


def probe_description(live: Live, like: Machine | None = None) -> Data:
    """Describe the live side. A device is a display if the machine `like` would call it one."""
    tree = live.tree
    data = host(tree)
    others = [] if "wsl" in data else cards(tree)
    drivers, boards = {}, []
    for name, probe in probes().items():
        own = probe.gpus_among(tree, others)
        if like and not probe.vendor.is_counted:
            own = [card for card in own if not _is_display_in(like, probe.vendor, card)]
        others = [card for card in others if card not in own]
        found = probe.boards(tree, live.tools, own, data)
        if found or probe.vendor.is_counted:
            drivers[name] = _driver(live, probe, own, bool(found))
        boards += found
        data |= known(probe.other_keys(tree))
    others.sort(key=lambda card: "card" not in card.numbers)
    displays = [_display(tree, card) for card in others[:MOST_DISPLAYS]]
    data |= known({"driver": drivers, "gpus": boards, "displays": displays})
    _settle_clashes(data)
    return data | _software(live, load_machine(data))


def _is_display_in(machine: Machine, vendor: Vendor, card: Card) -> bool:
    """Whether the machine lists such a card under `displays`, or has no GPU of this vendor."""
    ids = {gpu.model.device_id for gpu in machine.gpus_of(vendor.name)}
    alike = [each.pci for each in machine.displays if each.device_id == card.device_id]
    return not ids or card.address in alike or bool(alike and card.device_id not in ids)


def _driver(live: Live, probe: VendorProbe, own: list[Card], has_boards: bool) -> Data:
    name = next((card.driver for card in own if card.driver in probe.vendor.modules), None)
    name = name or probe.vendor.module
    tree, module = live.tree, f"/sys/module/{name}"
    versions = [tree.text(f"{module}/version"), *probe.driver_versions(tree, live.tools)]
    version = next(filter(None, (accepted(fields.version, text) for text in versions)), None)
    works = any(card.driver for card in own) or (
        probe.driver_folder and tree.exists(probe.driver_folder)
    )
    loaded = tree.pairs("/proc/modules")
    if not tree.covers(module):
        state = probe.guess_driver(tree) if has_boards or works else DriverState.ABSENT
    elif name in loaded or tree.exists(f"{module}/initstate"):
        state = DriverState.IN_TREE if probe.in_every_kernel and not version else DriverState.DKMS
    elif works or tree.exists(module):
        state = DriverState.BUILT_IN
    else:
        installed = has_boards and _is_installed(live, probe)
        state = DriverState.NOT_LOADED if installed else DriverState.ABSENT
    unloaded = [m for m in probe.vendor.optional_modules if name in loaded and m not in loaded]
    return known({"state": str(state), "version": version, "unloaded": unloaded})


def _is_installed(live: Live, probe: VendorProbe) -> bool:
    try:
        return live.tools.run("modinfo", [probe.vendor.module]).exit == 0
    except OSError:
        return probe.in_every_kernel


def _display(tree: FileTree, card: Card) -> Data:
    return known(
        {
            "vendor_id": hex_id(card.vendor_id),
            "device_id": hex_id(card.device_id),
            "pci_class": hex_id(card.pci_class),
            "revision": hex_id(within(tree.number(f"{card.path}/revision"), 0, 0xFF), 2),
            "driver": accepted(fields.file_name, card.driver) or False,
            "pci": card.address and str(card.address),
            "card": card.numbers.get("card", False),
            "render": render_minor(card.numbers.get("renderD")) or False,
            **(_kept_for_guest(tree, card) if is_for_guests(card.driver) else {}),
        }
    )


def _kept_for_guest(tree: FileTree, card: Card) -> Data:
    """A guest is given a whole IOMMU group, which holds the card's audio function too."""
    group = posixpath.basename(tree.target(f"{card.path}/iommu_group") or "")
    audio = f"{PCI}/{card.address._replace(function=1)}" if card.address else card.path
    has_audio = tree.number(f"{audio}/class") == AUDIO << 8
    return {
        "iommu_group": accepted(read_minor, parse_number(group)),
        "audio_id": accepted(fields.pci_id, tree.text(f"{audio}/device")) if has_audio else None,
    }


def _settle_clashes(data: Data) -> None:
    """Drop numbers that no kernel gives: one that two devices claim, or an unknown NUMA node."""
    cpu = read_cpu(from_value(data.get("cpu", {}), PROBED), "x86_64")
    cpuless = [node.id for node in cpu.nodes if node.cores == 0]
    near = [*cpu.node_ids, -1] if len(cpu.nodes) > 1 else list(cpu.node_ids)
    taken: dict[str, set[object]] = {key: set() for key in _UNIQUE}
    taken["kfd_node"].update(range(cpu.numa_nodes))
    for device in (*data.get("gpus", ()), *data.get("displays", ())):
        for key, ids in (("numa_node", near), ("memory_node", cpuless)):
            if device.get(key) not in ids:
                device.pop(key, None)
        for key in device.keys() & _UNIQUE:
            values = device[key] if isinstance(device[key], list) else [device[key]]
            values = [value for value in values if value is not False]
            if len(set(values) - taken[key]) < len(values):
                del device[key]
            taken[key].update(values)


def _software(live: Live, twin: Machine) -> Data:
    """Remove the twin's packages that the machine lacks, and add GPU tools that it has.

    It is no drift to lack OpenMPI, or to have Debian's rocminfo and no /opt/rocm.
    """
    try:
        linked = live.tools.run("ldconfig", ["-p"]).stdout
    except OSError:
        linked = ""

    def is_lacking(path: str) -> bool:
        if path.startswith("/opt/"):
            return live.tree.covers(path) and not live.tree.exists(path)
        name = path.rpartition("/")[2]
        return bool(linked) and f"\t{name} " not in linked and not live.tools.find(name)

    missing = {
        name: None
        for name, package in software.packages(twin).items()
        if (package.libraries or any(tool.startswith("/opt/") for tool in package.tools))
        and all(map(is_lacking, (*package.libraries, *package.tools)))
    }
    wanted = {tool for gpu in twin.boards for tool in vendors()[gpu.vendor].tools}
    extra = sorted(wanted - software.tools(twin).keys())
    return known(
        {"packages": missing, "tools": {t: "stand-in" for t in extra if live.tools.find(t)}}
    )
