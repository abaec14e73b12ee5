"""Display and accelerator devices, as /sys/bus/pci and /sys/class/drm show them."""

import posixpath
import re
from dataclasses import dataclass, field

from e2e_harness.machine.description.vendor_rules import FIRST_RENDER, LARGEST_MINOR
from e2e_harness.machine.gpu import GpuState, PciAddress
from e2e_harness.machine.vendor import vendors
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import Data, hex_id, within

DRM = "/sys/class/drm"
PCI = "/sys/bus/pci/devices"
_DISPLAY, _ACCELERATOR = 0x03, 0x12  # base classes
_ADDRESS = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([01][0-9a-f])\.([0-7])", re.IGNORECASE)
_DRM_NODE = re.compile(r"(card|renderD)([0-9]{1,6})")


@dataclass
class Card:
    """One PCI function. `numbers` has those of its `card` and `renderD` nodes, if it has any."""

    path: str
    address: PciAddress | None  # None: the recording does not say
    vendor_id: int
    device_id: int
    pci_class: int | None
    driver: str
    numbers: dict[str, int] = field(default_factory=dict)


def parse_address(text: str) -> PciAddress | None:
    """An address as sysfs or a vendor's tool spells it."""
    match = _ADDRESS.fullmatch(text)
    return PciAddress(*(int(part, 16) for part in match.groups())) if match else None


def drm_numbers(tree: FileTree) -> dict[str, dict[str, int]]:
    """For each device's own folder, the numbers of its `card` and `renderD` nodes."""
    found: dict[str, dict[str, int]] = {}
    for name in tree.names(DRM):
        if (node := _DRM_NODE.fullmatch(name)) and (device := tree.resolve(f"{DRM}/{name}/device")):
            found.setdefault(device, {})[node[1]] = int(node[2])
    return found


def cards(tree: FileTree) -> list[Card]:
    """Every GPU and display device, once, however many ways lead to it."""
    numbers = drm_numbers(tree)
    paths = [*filter(None, map(tree.resolve, tree.glob(f"{PCI}/*"))), *numbers]
    found: dict[object, Card] = {}
    for card in filter(None, (_card(tree, path) for path in dict.fromkeys(paths))):
        if card.path in numbers or _is_gpu(card):
            found.setdefault(card.address or card.path, card).numbers |= numbers.get(card.path, {})
    return list(found.values())


def card_facts(tree: FileTree, card: Card) -> Data:
    """What PCI says of a GPU that the table lacks, by the table's keys."""
    return {
        "pci_class": hex_id(card.pci_class),
        "revision": tree.text(f"{card.path}/revision"),
        "subsystem_vendor_id": tree.text(f"{card.path}/subsystem_vendor"),
        "subsystem_id": tree.text(f"{card.path}/subsystem_device"),
    }


def card_state(tree: FileTree, card: Card) -> GpuState:
    """Find out if a card is suspended or lost. Reading its config space would wake it."""
    if tree.text(f"{card.path}/power/runtime_status") == "suspended":
        return GpuState.SUSPENDED
    config = f"{card.path}/config"
    lost = not tree.error(config) and tree.read(config).startswith(b"\xff\xff")
    return GpuState.LOST if lost else GpuState.OK


def hwmon_number(tree: FileTree, card: Card) -> int | None:
    monitors = tree.names(f"{card.path}/hwmon")
    number = parse_number(monitors[0].removeprefix("hwmon")) if monitors else None
    return within(number, 0, LARGEST_MINOR)


def _is_gpu(card: Card) -> bool:
    base_class = (card.pci_class or 0) >> 8
    ours = any(
        card.vendor_id == vendor.pci_id for vendor in vendors().values() if vendor.is_counted
    )
    return base_class == _DISPLAY or (ours and base_class == _ACCELERATOR)


def _card(tree: FileTree, path: str) -> Card | None:
    """Read one PCI function. Its ids come from `uevent`, or else from their own files."""
    event = tree.pairs(f"{path}/uevent", "=")
    in_event = event.get("PCI_ID", "").partition(":")
    vendor_id, device_id, pci_class = (
        _id(said, digits) or _id(tree.text(f"{path}/{name}"), digits)
        for name, said, digits in (
            ("vendor", in_event[0], 4),
            ("device", in_event[2], 4),
            ("class", event.get("PCI_CLASS", ""), 6),
        )
    )
    address = parse_address(posixpath.basename(path))
    if not vendor_id or not device_id or (tree.whole and not address):
        return None
    return Card(
        path,
        address or parse_address(event.get("PCI_SLOT_NAME", "")),
        vendor_id,
        device_id,
        pci_class and pci_class >> 8,
        posixpath.basename(tree.target(f"{path}/driver") or "") or event.get("DRIVER", ""),
    )


def _id(text: str, digits: int) -> int | None:
    return within(parse_number(text, 16), 1, 16**digits - 1)


def render_minor(number: int | None) -> int | None:
    """`number` if a render node can have it, else None."""
    return within(number, FIRST_RENDER, LARGEST_MINOR)
