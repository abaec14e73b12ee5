"""ubuntu-drivers, which picks one of NVIDIA's driver packages and has apt-get install it."""

import re

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Sudo, printed
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.machine import repository, software
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.pci import PciDevice
from e2e_harness.vendors.nvidia import VENDOR, stack

_DISPLAY_CLASS = 0x03


def ubuntu_drivers(seen: Observed, args: Args, env: Env) -> Answer | Sudo:
    """It recommends the branch of the described driver's version."""
    machine = seen.machine
    given = parse("--gpgpu --recommended --include-dkms --no-oem", args, operands=True)
    command, *chosen = given[""] or [""]
    ours = [device for device in seen.pci if device.vendor_id == VENDOR.pci_id]
    devices = [device for device in ours if device.pci_class >> 8 == _DISPLAY_CLASS]
    offers = filter(None, repository.offers(machine).values()) if devices else ()
    names = [offer.name for offer in offers if offer.builds and offer.vendor == VENDOR.name]
    usual = f"nvidia-driver-{branch(machine)}"
    flavour = "-open" if stack.needs_open_modules(machine) else ""
    best = usual + flavour
    if command == "devices":
        return printed(*(row for each in devices[:1] for row in _device(each, names, best)))
    if command == "list":
        names = [name for name in names if name == best or "recommended" not in given]
        modules = (name.replace("driver", "dkms") for name in names)
        return printed(*map("{}, (kernel modules provided by {})".format, names, modules))
    if command not in ("install", "autoinstall") or len(chosen) > 1:
        raise NotUnderstood
    name = usual + "-server" * ("gpgpu" in given) + flavour
    if chosen:
        name = "nvidia-driver-" + re.sub(r"^nvidia(:|-driver-)", "", chosen[0])
    if devices and name not in names:
        raise NotUnderstood
    if not devices and "gpgpu" in given:
        return Answer("No drivers found for installation.\n", "", int(bool(chosen)))
    if not devices or name in software.packages(machine):
        return printed("All the available drivers are already installed.")
    return Sudo(["apt-get", "install", "-o", "DPkg::options::=--force-confnew", "-y", name], {})


def _device(device: PciDevice, names: list[str], best: str) -> list[str]:
    ids = (device.vendor_id, device.device_id, device.subsystem_vendor_id, device.subsystem_id)
    alias = "pci:v{:08X}d{:08X}sv{:08X}sd{:08X}".format(*ids)
    alias += f"bc{_DISPLAY_CLASS:02X}sc{device.pci_class & 0xFF:02X}i00"
    return [
        f"== /sys/bus/pci/devices/{device.address} ==",
        f"modalias : {alias}",
        f"vendor   : {device.vendor_name}",
        f"model    : {device.name}",
        *(f"driver   : {n} - distro non-free{' recommended' * (n == best)}" for n in names),
        "driver   : xserver-xorg-video-nouveau - distro free builtin",
        "",
    ]
