"""A PCI device's configuration space and address ranges, as sysfs gives them."""

import struct
from collections.abc import Callable

from e2e_harness.machine.pci import PCI_BRIDGE, PciDevice
from e2e_harness.machine.vendor import vendors

LINK_SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0", 6: "64.0"}  # GT/s
LANES = 16

_SIZE, _HEADER = 256, 64
_EXPRESS = 0x64  # where the one capability sits
_RESOURCES = 13  # six BARs, the ROM, and six for SR-IOV
_MEMORY_64_PREFETCHABLE = 0xC
_RESOURCE_FLAGS = 0x14220C  # the kernel's for such a BAR


def config_space(device: PciDevice) -> bytes:
    if device.lost:
        return b"\xff" * _SIZE
    space = bytearray(_SIZE)
    bridge = device.secondary_bus is not None
    command, status = 0x0406 if device.driver else 0, 0x0010 if device.is_express else 0
    struct.pack_into("<4H", space, 0, device.vendor_id, device.device_id, command, status)
    struct.pack_into("<BBH", space, 8, device.revision, 0, device.pci_class)
    space[0x0E] = bridge | device.multifunction << 7
    if bridge:
        buses = device.address.bus, device.secondary_bus, device.secondary_bus
        struct.pack_into("<3B", space, 0x18, *buses)
        struct.pack_into("<BBxxHHHH", space, 0x1C, 0xF0, 0, 0xFFF0, 0, 0xFFF0, 0)  # no windows
    else:
        struct.pack_into("<HH", space, 0x2C, device.subsystem_vendor_id, device.subsystem_id)
    if bar := _memory_range(device):
        struct.pack_into(
            "<Q", space, 0x10 + 4 * memory_bar(device), bar.start | _MEMORY_64_PREFETCHABLE
        )
    if device.is_express:
        space[0x34] = _EXPRESS
        port_type = 4 if bridge else 0  # a root port, or an endpoint
        link = device.pcie_generation | LANES << 4
        struct.pack_into("<BBH", space, _EXPRESS, 0x10, 0, 2 | port_type << 4)
        struct.pack_into("<IHH", space, _EXPRESS + 0x0C, link, 0, link)  # able, control, now
    return bytes(space)


def bare_device(number: Callable[[str], int | None]) -> dict[str, bytes]:
    """Make the other files that lspci needs from a device's ids, which `number` gives by name."""

    def field(name: str, size: int) -> bytes:
        return ((number(name) or 0) % (1 << 8 * size)).to_bytes(size, "little")

    header = bytearray(_HEADER)
    header[0:4] = field("vendor", 2) + field("device", 2)
    header[8:12] = field("revision", 1) + field("class", 3)
    if (number("class") or 0) >> 8 == PCI_BRIDGE:
        header[0x0E] = 1
    else:
        header[0x2C:0x30] = field("subsystem_vendor", 2) + field("subsystem_device", 2)
    no_range = " ".join([f"0x{0:016x}"] * 3) + "\n"
    return {"config": bytes(header), "irq": b"0\n", "resource": no_range.encode() * _RESOURCES}


def resources(device: PciDevice) -> list[tuple[int, int, int]]:
    """The first address, last address and flags of each line of `resource`."""
    found = [(0, 0, 0)] * _RESOURCES
    if bar := _memory_range(device):
        found[memory_bar(device)] = (bar.start, bar.stop - 1, _RESOURCE_FLAGS)
    return found


def memory_bar(device: PciDevice) -> int:
    return vendors()[device.gpu.vendor].memory_bar if device.gpu else 0


def _memory_range(device: PciDevice) -> range | None:
    """The BAR that maps all of a GPU's memory."""
    if device.gpu is None:
        return None
    size = 1 << min(max(device.gpu.board_vram - 1, 1 << 27).bit_length(), 40)
    start = (device.gpu.index + 1) << 40
    return range(start, start + size)
