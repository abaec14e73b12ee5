"""Display and accelerator devices, as /sys/bus/pci and /sys/class/drm show them."""

import re

from e2e_harness.machine.gpu import PciAddress

_ADDRESS = re.compile(r"([0-9a-f]{4,8}):([0-9a-f]{2}):([01][0-9a-f])\.([0-7])", re.IGNORECASE)


def parse_address(text: str) -> PciAddress | None:
    """An address as sysfs or nvidia-smi spells it."""
    match = _ADDRESS.fullmatch(text)
    return PciAddress(*(int(part, 16) for part in match.groups())) if match else None
