"""lspci: the listing, its numeric and machine-readable forms, drivers, filters, -v and -t."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, lines, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import as_caller
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed, waited_for
from e2e_harness.machine.pci import PCI_BRIDGE, VENDOR_NAMES, PciDevice
from e2e_harness.machine.pci_config import LANES, LINK_SPEEDS, memory_bar, resources

_OPTIONS = "-n# -m# -v# -k -D -t -d= -s= -q# --version"
_HEX = r"([0-9a-fA-F]*|\*)"
_SLOT = re.compile(rf"(?:(?:{_HEX}:)?{_HEX}:)?{_HEX}(?:\.([0-7]?|\*))?")
_IDS = re.compile(rf"{_HEX}:{_HEX}(?::([0-9a-fA-FxX]{{0,4}}|\*))?")
_INTERFACES = {0x0300: "VGA controller", PCI_BRIDGE: "Normal decode"}  # by class
_UNNAMED = "Device"
_OF_OPENING = (errno.ENOENT, errno.EACCES, errno.ENOTDIR)


def lspci(seen: Observed, args: Args, env: Env) -> Answer:
    given = parse(_OPTIONS, args)
    if "version" in given:
        return printed(f"lspci version {version_of('pciutils', seen.machine)}")
    everything = list(seen.pci)
    chosen = [device for device in everything if _is_selected(device, given)]
    if "t" in given and chosen != everything:
        raise NotUnderstood
    if failure := _failure(seen):
        return failure
    if "m" not in given and any(device.address.domain for device in everything):
        given["D"] = True
    listing = _Listing((as_caller(seen, env) if "v" in given else seen).machine, given)
    if "t" in given:
        return printed(*_tree(chosen, lambda device: f"  {listing.name(device)}" * ("v" in given)))
    show = listing.plain if "m" not in given else listing.record if "v" in given else listing.quoted
    unopened = (path for path, error in seen.pci_errors.items() if error in _OF_OPENING)
    warnings = lines(f"pcilib: Cannot open {path}" for path in unopened)
    return Answer(lines(row for device in chosen for row in show(device)), warnings)


def _failure(seen: Observed) -> Answer | None:
    """lspci gives up at the first id that it cannot read. It can do without `config`."""
    for path, error in seen.pci_errors.items():
        reason = os.strerror(waited_for(error))
        if path.endswith("/devices"):
            return refused(f"lspci: Cannot open {path}")
        if not path.endswith("/config"):
            action = "Cannot open" if error in _OF_OPENING else "Error reading"
            return refused(f"lspci: {action} {path}: {reason}")
    return None


def _is_selected(device: PciDevice, given: dict[str, Any]) -> bool:
    slot, ids = _SLOT.fullmatch(given.get("s", "")), _IDS.fullmatch(given.get("d", ":"))
    if not slot or not ids:
        raise NotUnderstood
    *wanted, pci_class = (None if p in ("", "*") else p for p in slot.groups() + ids.groups())
    facts = (*device.address, device.vendor_id, device.device_id)
    class_digits = (pci_class or "xxxx").lower().zfill(4).replace("x", ".")
    return bool(re.fullmatch(class_digits, f"{device.pci_class:04x}")) and all(
        part is None or int(part, 16) == fact for part, fact in zip(wanted, facts, strict=True)
    )


def _subsystem(device: PciDevice) -> tuple[str | None, str]:
    """The names of the board's maker and of the board, as far as they are known."""
    if device.subsystem_vendor_id != device.vendor_id:
        return VENDOR_NAMES.get(device.subsystem_vendor_id), _UNNAMED
    return device.vendor_name, device.name if device.subsystem_id == device.device_id else _UNNAMED


class _Listing:
    def __init__(self, machine: Machine, given: dict[str, Any]) -> None:
        self.machine = machine
        self.given = given

    def plain(self, device: PciDevice) -> Iterator[str]:
        verbose = self.given.get("v", 0)
        line = f"{self._slot(device)} {self._spell(device.class_name, device.pci_class)}: "
        line += self.name(device) + (f" (rev {device.revision:02x})" if device.revision else "")
        if verbose and device.pci_class in _INTERFACES:
            line += f" (prog-if 00 [{_INTERFACES[device.pci_class]}])"
        yield line
        if verbose or "k" in self.given:
            yield from (f"\t{row}" for row in self._below(device, verbose))
        if verbose:
            yield ""

    def quoted(self, device: PciDevice) -> Iterator[str]:
        fields = {"SVendor": "", "SDevice": ""} | self._fields(device)
        words = {key: '"' + re.sub(r'(["\\])', r"\\\1", text) + '"' for key, text in fields.items()}
        revision = [f"-r{device.revision:02x}"] if device.revision else []
        first = [self._slot(device), words["Class"], words["Vendor"], words["Device"]]
        yield " ".join([*first, *revision, "-p00", words["SVendor"], words["SDevice"]])

    def record(self, device: PciDevice) -> Iterator[str]:
        yield f"{'Slot' if self.given['m'] > 1 else 'Device'}:\t{self._slot(device)}"
        names_drivers = "k" in self.given
        fields = [
            *self._fields(device).items(),
            ("Rev", f"{device.revision:02x}" if device.revision else None),
            ("ProgIf", "00"),
            ("Driver", device.driver if names_drivers else None),
            *(("Module", module) for module in device.modules if names_drivers),
            ("NUMANode", self._numa_node(device)),
            ("IOMMUGroup", device.iommu_group),
        ]
        yield from (f"{key}:\t{value}" for key, value in fields if value is not None)
        yield ""

    def name(self, device: PciDevice) -> str:
        name = f"{device.vendor_name} {device.name}".lstrip()
        return self._spell(name, device.vendor_id, device.device_id)

    def _below(self, device: PciDevice, verbose: int) -> Iterator[str]:
        if device.subsystem_vendor_id:
            ids = device.subsystem_vendor_id, device.subsystem_id
            yield f"Subsystem: {self._spell(' '.join(filter(None, _subsystem(device))), *ids)}"
        if verbose:
            is_root = self.machine.user.uid == 0
            yield from _details(device, self._numa_node(device), level=verbose, root=is_root)
        if device.driver:
            yield f"Kernel driver in use: {device.driver}"
        if device.modules:
            yield f"Kernel modules: {', '.join(device.modules)}"

    def _fields(self, device: PciDevice) -> dict[str, str]:
        fields = {
            "Class": self._spell(device.class_name, device.pci_class),
            "Vendor": self._spell(device.vendor_name or "Vendor", device.vendor_id),
            "Device": self._spell(device.name, device.device_id),
        }
        if maker := device.subsystem_vendor_id:
            vendor, name = _subsystem(device)
            fields["SVendor"] = self._spell(vendor or "Unknown vendor", maker)
            fields["SDevice"] = self._spell(name, device.subsystem_id)
        return fields

    def _spell(self, name: str, *ids: int) -> str:
        """By name; with -n by number; with -nn by both. A number stands in for a missing name."""
        numbers = ":".join(f"{number:04x}" for number in ids)
        if numeric := self.given.get("n"):
            return numbers if numeric == 1 else f"{name} [{numbers}]"
        if name in (_UNNAMED, "Vendor", "Unknown vendor"):
            return f"{name} {numbers}"
        return f"{name} {ids[-1]:04x}" if name.endswith(f" {_UNNAMED}") else name

    def _slot(self, device: PciDevice) -> str:
        address = str(device.address)
        return address if "D" in self.given or device.address.domain else address.partition(":")[2]

    def _numa_node(self, device: PciDevice) -> int | None:
        return device.numa_node if device.numa_node >= 0 else None


def _details(device: PciDevice, numa_node: int | None, *, level: int, root: bool) -> Iterator[str]:
    """Only root may read the capabilities. Of -vv's many lines, those on the link are kept."""
    flags = ["bus master", "fast devsel", "latency 0"] if device.driver else ["fast devsel"]
    places = {"NUMA node": numa_node, "IOMMU group": device.iommu_group}
    places = {name: number for name, number in places.items() if number is not None}
    if device.lost:
        yield "!!! Unknown header type 7f"
    elif level == 1:
        yield "Flags: " + ", ".join([*flags, *(f"{name} {n}" for name, n in places.items())])
    else:
        yield from (f"{name}: {number}" for name, number in places.items())
    first, last, _ = resources(device)[memory_bar(device)]
    if last:
        off = "" if device.driver else " [disabled]"
        size = _size(last + 1 - first)
        memory = f"Memory at {first:x} (64-bit, prefetchable){off} [size={size}]"
        yield memory if level == 1 else f"Region {memory_bar(device)}: {memory}"
    if (below := device.secondary_bus) is not None:
        buses = f"primary={device.address.bus:02x}, secondary={below:02x}, subordinate={below:02x}"
        yield f"Bus: {buses}, sec-latency=0"
    if device.is_express and not device.lost:
        yield from _capabilities(device, level) if root else ["Capabilities: <access denied>"]


def _tree(devices: list[PciDevice], name: Callable[[PciDevice], str]) -> list[str]:
    def bus(members: list[PciDevice]) -> list[str]:
        return _branches([branch(device) for device in members])

    def branch(device: PciDevice) -> list[str]:
        slot = f"{device.address.device:02x}.{device.address.function}"
        if device.secondary_bus is None:
            return [slot + name(device)]
        below = [other for other in devices if other.port == device.address]
        return _behind(f"{slot}-[{device.secondary_bus:02x}]--", bus(below))

    tops: dict[tuple[int, ...], list[PciDevice]] = {(0, 0): []}  # bus 0 is shown even if empty
    for device in devices:
        if device.port is None:
            tops.setdefault(device.address[:2], []).append(device)
    roots = [_behind(f"[{top[0]:04x}:{top[1]:02x}]-", bus(on) or [""]) for top, on in tops.items()]
    return _behind("-", roots[0] if len(roots) == 1 else _branches(roots))


def _capabilities(device: PciDevice, level: int) -> Iterator[str]:
    kind = "Endpoint" if device.secondary_bus is None else "Root Port (Slot-)"
    yield f"Capabilities: [64] Express {'(v2) ' * (level > 1)}{kind}, MSI 00"
    if level > 1:
        link = f"Speed {float(LINK_SPEEDS[device.pcie_generation]):g}GT/s, Width x{LANES}"
        yield f"\tLnkCap:\tPort #0, {link}, ASPM not supported"
        yield f"\tLnkSta:\t{link}"


def _size(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, 4)
    return f"{size >> 10 * power}{' KMGT'[power]}"


def _behind(head: str, rows: list[str], filler: str = "") -> list[str]:
    return [(filler.ljust(len(head)) if place else head) + row for place, row in enumerate(rows)]


def _branches(children: list[list[str]]) -> list[str]:
    if len(children) < 2:
        return [row for child in children for row in _behind("--", child)]
    rows = [row for child in children[:-1] for row in _behind("+-", child, "|")]
    return rows + _behind("\\-", children[-1])
