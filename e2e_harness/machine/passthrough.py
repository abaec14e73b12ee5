"""Devices that the host has set aside for guests. It sees them on the bus, and cannot use them."""

from e2e_harness.machine.stack import Module

_WITHOUT_NODES = ("pci-stub", "pciback")


def is_vfio(driver: str | None) -> bool:
    """Whether it is vfio-pci or one of its variants, such as nvgrace_gpu_vfio_pci."""
    return (driver or "").endswith(("vfio-pci", "vfio_pci"))


def is_for_guests(driver: str | None) -> bool:
    return is_vfio(driver) or driver in _WITHOUT_NODES


def module_of(driver: str) -> str:
    """The module that holds a driver. The guests' drivers are spelled with a dash."""
    return driver.replace("-", "_") if is_for_guests(driver) else driver


def vfio_modules(users: tuple[str, ...]) -> list[Module]:
    """The modules that VFIO's PCI drivers need. `users` are the modules of those drivers."""
    return [
        Module("vfio_pci_core", 90112, users),
        Module("vfio_iommu_type1", 49152),
        Module("vfio", 69632, ("vfio_pci_core", "vfio_iommu_type1", *users)),
    ]
