"""A PCI device's configuration space and address ranges, as sysfs gives them."""

import struct

from e2e_harness.machine.pci import PciDevice

LINK_SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0", 6: "64.0"}  # GT/s
LANES = 16

_SIZE = 256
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
        struct.pack_into("<Q", space, 0x10, bar.start | _MEMORY_64_PREFETCHABLE)
    if device.is_express:
        space[0x34] = _EXPRESS
        port_type = 4 if bridge else 0  # a root port, or an endpoint
        link = device.pcie_generation | LANES << 4
        struct.pack_into("<BBH", space, _EXPRESS, 0x10, 0, 2 | port_type << 4)
        struct.pack_into("<IHH", space, _EXPRESS + 0x0C, link, 0, link)  # able, control, now
    return bytes(space)


def resources(device: PciDevice) -> list[tuple[int, int, int]]:
    """The first address, last address and flags of each line of `resource`."""
    found = [(0, 0, 0)] * _RESOURCES
    if bar := _memory_range(device):
        found[0] = (bar.start, bar.stop - 1, _RESOURCE_FLAGS)
    return found


def _memory_range(device: PciDevice) -> range | None:
    """The BAR that maps all of a GPU's memory."""
    if device.gpu is None:
        return None
    size = 1 << min(max(device.gpu.board_vram - 1, 1 << 27).bit_length(), 40)
    start = (device.gpu.index + 1) << 40
    return range(start, start + size)
