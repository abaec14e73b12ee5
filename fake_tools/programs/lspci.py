"""lspci: the listing, its numeric and machine-readable forms, drivers, filters and -v."""

import re
from collections.abc import Iterator
from typing import Any

from e2e_harness.fake_tools.options import parse
from e2e_harness.fake_tools.outcomes import Answer, Args, Env, NotUnderstood, printed
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.pci import VENDOR_NAMES, PciDevice, pci_devices

_OPTIONS = "-n# -m# -v# -k -D -d= -s= -q# --version"
_HEX = r"([0-9a-fA-F]*|\*)"
_SLOT = re.compile(rf"(?:(?:{_HEX}:)?{_HEX}:)?{_HEX}(?:\.([0-7]?|\*))?")
_IDS = re.compile(rf"{_HEX}:{_HEX}(?::([0-9a-fA-FxX]{{0,4}}|\*))?")
_ALL_ONES = 0xFF


class _Names:
    """How -n and -nn spell a device: by name, by number, or both."""

    def __init__(self, numeric: int) -> None:
        self.numeric = numeric

    def spell(self, name: str, *ids: int) -> str:
        numbers = ":".join(f"{number:04x}" for number in ids)
        if self.numeric == 1:
            return numbers
        if name.endswith("Device"):  # no name is known, so the number stands for it
            return f"{name} [{numbers}]" if self.numeric else f"{name} {ids[-1]:04x}"
        return f"{name} [{numbers}]" if self.numeric else name

    def apart(self, device: PciDevice) -> dict[str, str]:
        fields = {
            "Class": self.spell(device.class_name, device.pci_class),
            "Vendor": self.spell(device.vendor_name, device.vendor_id),
            "Device": self.spell(device.name, device.device_id),
        }
        if device.subsystem_vendor_id:
            vendor, name = _subsystem(device)
            fields["SVendor"] = self.spell(vendor or "Unknown vendor", device.subsystem_vendor_id)
            fields["SDevice"] = self.spell(name, device.subsystem_id)
        return fields


def lspci(machine: Machine, args: Args, env: Env) -> Answer:
    given = parse(_OPTIONS, args)
    if "version" in given:
        version = software.packages(machine).get("pciutils")
        return printed(
            f"lspci version {version.version.partition('-')[0] if version else '3.10.0'}"
        )
    everything = pci_devices(machine)
    domains = "D" in given or any(device.address.domain for device in everything)
    names = _Names(given.get("n", 0))
    show = _plain if "m" not in given else _record if "v" in given else _quoted
    rows: list[str] = []
    for device in filter(lambda device: _is_selected(device, given), everything):
        slot = str(device.address)
        rows += show(device, slot if domains else slot.partition(":")[2], names, given)
    return printed(*rows)


def _is_selected(device: PciDevice, given: dict[str, Any]) -> bool:
    slot, ids = _SLOT.fullmatch(given.get("s", "")), _IDS.fullmatch(given.get("d", ":"))
    if not slot or not ids:
        raise NotUnderstood
    *wanted, pci_class = (
        None if part in ("", "*") else part for part in slot.groups() + ids.groups()
    )
    facts = (*device.address, device.vendor_id, device.device_id)
    class_digits = (pci_class or "xxxx").lower().zfill(4).replace("x", ".")
    return bool(re.fullmatch(class_digits, f"{device.pci_class:04x}")) and all(
        part is None or int(part, 16) == fact for part, fact in zip(wanted, facts, strict=True)
    )


def _subsystem(device: PciDevice) -> tuple[str | None, str]:
    same = (device.subsystem_vendor_id, device.subsystem_id) == (device.vendor_id, device.device_id)
    vendor = device.vendor_name if device.subsystem_vendor_id == device.vendor_id else None
    return vendor or VENDOR_NAMES.get(device.subsystem_vendor_id), device.name if same else "Device"


def _revision(device: PciDevice) -> int:
    return _ALL_ONES if device.lost else device.revision


def _plain(device: PciDevice, slot: str, names: _Names, given: dict[str, Any]) -> Iterator[str]:
    kind = names.spell(device.class_name, device.pci_class)
    name = names.spell(f"{device.vendor_name} {device.name}", device.vendor_id, device.device_id)
    revision = f" (rev {_revision(device):02x})" if _revision(device) else ""
    yield f"{slot} {kind}: {name}{revision}"
    if "v" not in given and "k" not in given:
        return
    if device.subsystem_vendor_id:
        ids = device.subsystem_vendor_id, device.subsystem_id
        yield f"\tSubsystem: {names.spell(' '.join(filter(None, _subsystem(device))), *ids)}"
    if device.driver:
        yield f"\tKernel driver in use: {device.driver}"
    if device.module:
        yield f"\tKernel modules: {device.module}"
    if "v" in given:
        yield ""


def _quoted(device: PciDevice, slot: str, names: _Names, given: dict[str, Any]) -> Iterator[str]:
    fields = {"SVendor": "", "SDevice": ""} | names.apart(device)
    quoted = {key: '"' + re.sub(r'(["\\])', r"\\\1", text) + '"' for key, text in fields.items()}
    revision = [f"-r{_revision(device):02x}"] if _revision(device) else []
    first = (quoted[key] for key in ("Class", "Vendor", "Device"))
    yield " ".join([slot, *first, *revision, "-p00", quoted["SVendor"], quoted["SDevice"]])


def _record(device: PciDevice, slot: str, names: _Names, given: dict[str, Any]) -> Iterator[str]:
    yield f"{'Slot' if given['m'] > 1 else 'Device'}:\t{slot}"
    fields = {
        **names.apart(device),
        "Rev": _revision(device) and f"{_revision(device):02x}",
        "ProgIf": "00",
        "Driver": "k" in given and device.driver,
        "Module": "k" in given and device.module,
        "NUMANode": str(device.numa_node),
    }
    yield from (f"{key}:\t{value}" for key, value in fields.items() if value)
    yield ""
