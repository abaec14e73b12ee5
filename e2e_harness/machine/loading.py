"""Whether a driver's module can be loaded, and how the machine changes when it comes or goes.

Each change is a part of a description, for `modprobe`, `rmmod` and a reboot alike.
"""

import re
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from e2e_harness.machine import kernel, software
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import BuildState, Driver, DriverState, Machine
from e2e_harness.machine.observed import MODULE_SETTINGS, Observed
from e2e_harness.machine.stack import Module, stacks
from e2e_harness.machine.vendor import vendors

Fragment = dict[str, Any]
_BLACKLIST = re.compile(r"(?m)^[ \t]*blacklist[ \t]+(\S+)")
_INSTALL = re.compile(r"(?m)^[ \t]*install[ \t]+(\S+)[ \t]+(.*?)[ \t]*$")


class ModuleRules(NamedTuple):
    """What modprobe.d and the kernel's command line say of modules, by their names."""

    blacklisted: set[str]  # not loaded at boot, though `modprobe` loads them by name
    forbidden: set[str]  # refused by the kernel itself
    commands: dict[str, str]  # run in place of loading them


def module_name(word: str) -> str:
    """The kernel's spelling, in which a dash is an underscore."""
    return word.replace("-", "_")


def rules(seen: Observed) -> ModuleRules:
    def on_command_line(key: str) -> set[str]:
        lists = re.findall(rf"(?<!\S){re.escape(key)}=(\S+)", seen.machine.cmdline)
        return {module_name(name) for names in lists for name in names.split(",")}

    text = seen.files[MODULE_SETTINGS].text
    commands = {module_name(name): line for name, line in reversed(_INSTALL.findall(text))}
    return ModuleRules(
        {*map(module_name, _BLACKLIST.findall(text)), *on_command_line("modprobe.blacklist")},
        on_command_line("module_blacklist"),
        {name: line for name, line in commands.items() if "--ignore-install" not in line},
    )


def modules_of(machine: Machine, vendor: str) -> list[Module]:
    """All the modules of a vendor's driver, whether or not they are loaded."""
    running = _with_state(machine, vendor, _state_when_loaded(machine, vendor))
    return list(stacks(running)[vendor].modules())


def refusal(seen: Observed, vendor: str) -> str | None:
    """The words in which the kernel refuses to load an installed driver, if it does."""
    machine, driver = seen.machine, seen.machine.drivers[vendor]
    if driver.module in rules(seen).forbidden:
        return "Operation not permitted"
    if machine.secure_boot and not (driver.signed or driver.loaded):
        return "Key was rejected by service"
    if not (machine.gpus_of(vendor) or vendors()[vendor].loads_without_gpu):
        return "No such device"
    return None


def loaded(machine: Machine, vendor: str) -> Fragment:
    """The change that loads all of a driver's modules."""
    return {"driver": {vendor: {"state": _state_when_loaded(machine, vendor), "unloaded": []}}}


def unloaded(machine: Machine, vendor: str) -> Fragment:
    """The change that unloads a driver. Its packages stay, and its version is the one on disk."""
    driver = _on_disk(machine, vendor)
    after = software.packages(_with_driver(machine, vendor, driver))
    before, build = software.packages(machine), stacks(machine)[vendor].build()
    module, said = driver.module, {"state": driver.state, "version": driver.version}
    checkers = vendors()[vendor].version_checkers if _is_outdated(machine, vendor) else ()
    healed = [tool for tool in checkers if machine.fault_of(tool) is ToolFaultKind.VERSION_MISMATCH]
    return {
        "driver": {vendor: said | {"signed": driver.signed, "unloaded": []}},
        "faults": dict.fromkeys(healed),
        "packages": {name: before[name].version for name in before if name not in after},
        "dkms": {module: asdict(build)} if build.state is BuildState.INSTALLED else {},
    }


def at_boot(seen: Observed) -> list[Fragment]:
    """The changes that a boot makes: udev loads the driver of each GPU, if nothing prevents it."""
    machine, said = seen.machine, rules(seen)
    changes = []
    for vendor, driver in machine.drivers.items():
        if not driver.has_module_file or not machine.gpus_of(vendor):
            continue
        if _is_outdated(machine, vendor):
            changes.append(unloaded(machine, vendor))
            machine = _with_driver(machine, vendor, driver := _on_disk(machine, vendor))
            seen = replace(seen, machine=machine)
            if not driver.has_module_file:
                continue
        if driver.module in {*said.blacklisted, *said.commands} or refusal(seen, vendor):
            changes += [unloaded(machine, vendor)] if driver.loaded else []
        elif not driver.loaded or driver.unloaded:
            changes.append(loaded(machine, vendor))
    return changes


def _is_outdated(machine: Machine, vendor: str) -> bool:
    """Whether DKMS has removed or replaced the module since it was loaded."""
    driver = machine.drivers[vendor]
    if not (driver.loaded and (build := machine.dkms.get(driver.module))):
        return False
    if build.state is BuildState.INSTALLED:
        return (driver.state, driver.version) != (DriverState.DKMS, build.version)
    return kernel.is_built_by_dkms(machine, vendor)


def _on_disk(machine: Machine, vendor: str) -> Driver:
    """What a loaded driver becomes when it is unloaded. If it is unchanged, it counts as signed."""
    driver = machine.drivers[vendor]
    if not _is_outdated(machine, vendor):
        return replace(driver, state=DriverState.NOT_LOADED, signed=True)
    build = machine.dkms[driver.module]
    state = DriverState.NOT_LOADED if build.state is BuildState.INSTALLED else DriverState.ABSENT
    return replace(driver, state=state, version=build.version)


def _state_when_loaded(machine: Machine, vendor: str) -> DriverState:
    return DriverState.DKMS if kernel.is_built_by_dkms(machine, vendor) else DriverState.IN_TREE


def _with_state(machine: Machine, vendor: str, state: DriverState) -> Machine:
    return _with_driver(machine, vendor, replace(machine.drivers[vendor], state=state))


def _with_driver(machine: Machine, vendor: str, driver: Driver) -> Machine:
    return replace(machine, drivers=machine.drivers | {vendor: driver})
