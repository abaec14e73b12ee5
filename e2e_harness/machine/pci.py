"""The devices on a machine's PCI buses: its GPUs and displays, and the bridges above them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, groupby

from e2e_harness.machine.model import Display, Gpu, GpuState, Machine, PciAddress
from e2e_harness.machine.passthrough import is_for_guests, is_vfio
from e2e_harness.machine.processors import CPU_VENDORS
from e2e_harness.machine.vendor import vendors

HOST_BRIDGE = 0x0600
PCI_BRIDGE = 0x0604
AUDIO = 0x0403
CONTROLLER_3D = 0x0302

CLASS_NAMES = {
    0x0000: "Non-VGA unclassified device",
    0x0300: "VGA compatible controller",
    0x0301: "XGA compatible controller",
    CONTROLLER_3D: "3D controller",
    0x0380: "Display controller",
    AUDIO: "Audio device",
    HOST_BRIDGE: "Host bridge",
    PCI_BRIDGE: "PCI bridge",
    0x1200: "Processing accelerators",
}

VENDOR_NAMES: dict[int, str] = {
    0x1414: "Microsoft Corporation",
    **{row["pci_id"]: row["pci_name"] for row in CPU_VENDORS.values()},
    **{vendor.pci_id: vendor.pci_name for vendor in vendors().values()},
}

_FIRST_WSL_DOMAIN = 0x5E00  # Hyper-V gives each device a domain of its own


@dataclass(frozen=True)
class PciDevice:
    address: PciAddress
    pci_class: int
    vendor_id: int
    device_id: int
    vendor_name: str
    name: str
    revision: int = 0
    subsystem_vendor_id: int = 0
    subsystem_id: int = 0
    driver: str | None = None  # bound to it now
    modules: tuple[str, ...] = ()  # able to drive it
    numa_node: int = 0
    pcie_generation: int = 4
    gpu: Gpu | None = None  # of a partitioned board, the first partition
    lost: bool = False  # its config space reads as all ones
    multifunction: bool = False
    port: PciAddress | None = None  # the bridge above it
    secondary_bus: int | None = None  # of a bridge, the bus below it
    iommu_group: int | None = None

    @property
    def class_name(self) -> str:
        return CLASS_NAMES.get(self.pci_class, f"Class {self.pci_class:04x}")

    @property
    def is_express(self) -> bool:
        """Whether it has a link. A host bridge has none, nor has a display on the root bus."""
        return bool(self.gpu or self.port) or self.pci_class == PCI_BRIDGE

    @property
    def path(self) -> str:
        """Its directory in sysfs, to which /sys/bus/pci/devices only links."""
        top = self.port or self.address
        above = f"{self.port}/" if self.port else ""
        return f"/sys/devices/pci{top.domain:04x}:{top.bus:02x}/{above}{self.address}"


def pci_devices(machine: Machine) -> list[PciDevice]:
    """Every PCI function, by address. On WSL a GPU shows only as Microsoft's stand-in for it."""
    if machine.wsl:
        return [_wsl_device(gpu) for gpu in machine.boards] if machine.wsl.dxg else []
    endpoints = sorted(_endpoints(machine), key=lambda device: device.address)
    devices = sorted(_with_bridges(machine, endpoints), key=lambda device: device.address)
    shared = {device.address[:3] for device in devices if device.address.function}
    groups = _iommu_groups(machine, devices)
    return [
        replace(d, multifunction=d.address[:3] in shared, iommu_group=groups.get(d.address[:3]))
        for d in devices
    ]


def _iommu_groups(machine: Machine, devices: list[PciDevice]) -> dict[tuple[int, ...], int]:
    """A group for the functions of each slot, unless the machine booted with `iommu=off`.

    A guest has an IOMMU only if it passes a device on, for which VFIO needs one.
    """
    is_off = any(word.endswith("iommu=off") for word in machine.cmdline.split())
    if is_off or (machine.is_guest and not any(is_vfio(d.driver) for d in machine.displays)):
        return {}
    stated = {d.pci[:3]: d.iommu_group for d in machine.displays if d.iommu_group is not None}
    slots = dict.fromkeys(device.address[:3] for device in devices)
    free = (number for number in count() if number not in stated.values())
    return {slot: stated[slot] if slot in stated else next(free) for slot in slots}


def _wsl_device(gpu: Gpu) -> PciDevice:
    address = PciAddress(_FIRST_WSL_DOMAIN + gpu.index, 0)
    names = VENDOR_NAMES[0x1414], "Basic Render Driver"
    return PciDevice(address, CONTROLLER_3D, 0x1414, 0x008E, *names, driver="dxgkrnl")


def _endpoints(machine: Machine) -> Iterator[PciDevice]:
    mains = [(_board(machine, g), g.model.audio_id) for g in machine.boards if g.is_on_pci]
    mains += [(_display(machine, display), display.audio_id) for display in machine.displays]
    taken = {main.address for main, _ in mains}
    for main, audio_id in mains:
        yield main
        audio = main.address._replace(function=1)
        if audio_id and audio not in taken and main.address.function == 0:
            yield replace(
                main,
                address=audio,
                pci_class=AUDIO,
                device_id=audio_id,
                name="HDMI/DP Audio",
                driver=main.driver if is_for_guests(main.driver) else "snd_hda_intel",
                modules=("snd_hda_intel",),
                gpu=None,
            )


def _display(machine: Machine, display: Display) -> PciDevice:
    """A display as a PCI device. If it is kept for a guest, it still lists its vendor's module."""
    module = display.driver
    if is_for_guests(display.driver):
        makers = (each for each in vendors().values() if each.pci_id == display.vendor_id)
        module = next((v.module for v in makers if machine.drivers[v.name].has_module_file), None)
    return PciDevice(
        display.pci,
        display.pci_class,
        display.vendor_id,
        display.device_id,
        display.vendor_name,
        display.pci_name,
        display.revision,
        subsystem_vendor_id=display.vendor_id,
        subsystem_id=display.device_id,
        driver=display.driver,
        modules=(module,) if module else (),
    )


def _board(machine: Machine, gpu: Gpu) -> PciDevice:
    model, driver = gpu.model, machine.drivers[gpu.vendor]
    modules = vendors()[gpu.vendor].modules_for(model.device_id, gpu.module, machine.kernel)
    return PciDevice(
        gpu.pci,
        model.pci_class,
        model.vendor_id,
        model.device_id,
        VENDOR_NAMES[model.vendor_id],
        model.pci_name,
        model.revision,
        model.subsystem_vendor_id,
        model.subsystem_id,
        driver=gpu.module if driver.loaded else None,
        modules=modules if driver.has_module_file else (),
        numa_node=gpu.numa_node,
        pcie_generation=model.pcie_generation,
        gpu=gpu,
        lost=gpu.state is GpuState.LOST,
    )


def _with_bridges(machine: Machine, endpoints: list[PciDevice]) -> Iterator[PciDevice]:
    """Put a root port above each bus, and start a new root bus where the NUMA node changes.

    Topology tools take a device's locality from its root bus, so one root would not do.
    """
    chipset = CPU_VENDORS[machine.cpu.vendor]
    vendor = chipset["pci_id"]
    taken = {device.address for device in endpoints}

    def bridge(address: PciAddress, pci_class: int, numa_node: int) -> PciDevice:
        taken.add(address)
        device_id, name = chipset["host_bridge" if pci_class == HOST_BRIDGE else "root_port"]
        return PciDevice(
            address, pci_class, vendor, device_id, VENDOR_NAMES[vendor], name, numa_node=numa_node
        )

    root, root_node, last_bus = PciAddress(0, 0), 0, 0
    if root not in taken:
        yield bridge(root, HOST_BRIDGE, 0)
    for (domain, bus), group in groupby(endpoints, key=lambda device: device.address[:2]):
        devices = list(group)
        node = devices[0].numa_node
        if domain != root.domain or (node != root_node and bus - 1 > last_bus):
            root, root_node = PciAddress(domain, bus - 1 if domain == root.domain else 0), node
            if root not in taken:
                yield bridge(root, HOST_BRIDGE, node)
        last_bus = bus
        port = _free_slot(root, taken) if bus != root.bus else None
        if port:
            yield replace(bridge(port, PCI_BRIDGE, node), secondary_bus=bus, driver="pcieport")
        yield from (replace(device, port=port) for device in devices)


def _free_slot(root: PciAddress, taken: set[PciAddress]) -> PciAddress | None:
    slots = (root._replace(device=d, function=f) for f in range(8) for d in range(1, 32))
    return next((slot for slot in slots if slot not in taken), None)
