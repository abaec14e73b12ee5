"""Tools that describe the kernel: uname, arch, lsmod, modinfo and mokutil."""

import errno
import os
import re

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, HandOver, joined, printed, refused
from e2e_harness.fake_tools.registry import driver_of
from e2e_harness.machine import kernel
from e2e_harness.machine.loading import module_name
from e2e_harness.machine.model import DriverState, Machine
from e2e_harness.machine.observed import EFI_VARIABLES, SECURE_BOOT, Observed
from e2e_harness.machine.vendor import vendors

_UNAME = """
    -a|--all -s|--kernel-name -n|--nodename -r|--kernel-release -v|--kernel-version -m|--machine
    -p|--processor -i|--hardware-platform -o|--operating-system --help --version
"""
_MODINFO = "-F|--field= -n|--filename -a|--author -d|--description -l|--license -k|--set-version="
_MODULE = re.compile(r"(?m)^(\S+) (\d+) (\d+) (\S+) ")  # a line of /proc/modules
_EFI_FAILED = 255


def uname(seen: Observed, args: Args, env: Env) -> Answer | HandOver:
    machine = seen.machine
    given = parse(_UNAME, args)
    if "help" in given or "version" in given:
        return HandOver(args)
    # Only some distributions patch coreutils to name the processor.
    plain = machine.os.release.get("ID") in ("arch", "debian")
    processor = "unknown" if plain else machine.arch
    facts = {
        "kernel-name": "Linux",
        "nodename": machine.hostname,
        "kernel-release": machine.kernel,
        "kernel-version": kernel.kernel_build(machine),
        "machine": machine.arch,
        "processor": processor,
        "hardware-platform": processor,
        "operating-system": "GNU/Linux",
    }
    if "all" in given:
        return printed(" ".join(fact for fact in facts.values() if fact != "unknown"))
    return printed(" ".join(facts[name] for name in facts if name in (given or ["kernel-name"])))


def arch(seen: Observed, args: Args, env: Env) -> Answer | HandOver:
    return HandOver(args) if args else printed(seen.machine.arch)


def lsmod(seen: Observed, args: Args, env: Env) -> Answer:
    parse("", args)
    text, error = seen.read("/proc/modules")
    if error in (errno.ENOENT, errno.EACCES):
        return refused(f"Error: could not get list of modules: {os.strerror(error)}")
    rows = [
        f"{name:<19} {size:>8}  {count} {users.strip('-,')}"
        for name, size, count, users in _MODULE.findall(text)
    ]
    return printed("Module                  Size  Used by", *map(str.rstrip, rows))


def modinfo(seen: Observed, args: Args, env: Env) -> Answer:
    machine = seen.machine
    given = parse(_MODINFO, args, operands=True)
    names = given.pop("")
    if not names or given.pop("set-version", machine.kernel) != machine.kernel:
        raise NotUnderstood
    field = given.pop("field", None) or next(iter(given), None)
    return joined([_module_answer(machine, name, field) for name in names])


def _module_answer(machine: Machine, name: str, field: str | None) -> Answer:
    facts = _module_facts(machine, module_name(name))
    if facts is None:
        return refused(f"modinfo: ERROR: Module {name} not found.")
    if field:
        return printed(*(value for key, value in facts if key == field.lower()))
    return printed(*(f"{key + ':':<16}{value}" for key, value in facts))


def _module_facts(machine: Machine, name: str) -> list[tuple[str, str]] | None:
    loaded = kernel.modules(machine)
    depends = ("depends", ",".join(m.name for m in loaded if name in m.used_by))
    magic = f"{machine.kernel} SMP preempt mod_unload modversions "
    magic += "aarch64" if machine.arch == "aarch64" else ""
    last = [depends, ("name", name), ("vermagic", magic)]
    for vendor, driver in machine.drivers.items():
        about = driver_of(vendor).MODULE_INFO.items()
        is_ours = name in vendors()[vendor].modules
        if is_ours and driver.state is DriverState.BUILT_IN:
            return [("name", name), ("filename", "(builtin)"), *about]
        if is_ours and (path := kernel.module_file(machine, vendor, name)):
            version = [("version", driver.version)] if "/dkms/" in path else []
            aliases = [("alias", alias) for alias in kernel.aliases(machine, name)]
            return [("filename", path), *version, *about, *aliases, *last]
    for module in loaded:
        if module.name == name:
            version = [("version", module.version)] if module.version else []
            path = kernel.module_files(machine)[name]
            return [("filename", path), *version, ("license", "GPL"), *last]
    return None


def mokutil(seen: Observed, args: Args, env: Env) -> Answer:
    if not parse("--sb-state", args):
        raise NotUnderstood
    variable, error = seen.read(SECURE_BOOT)
    if seen.read(EFI_VARIABLES).error == errno.ENOENT:
        return refused("EFI variables are not supported on this system")
    if error == errno.ENOENT:
        return refused("This system doesn't support Secure Boot", exit=_EFI_FAILED)
    if error:
        cause = os.strerror(error)
        return refused(f'Failed to read "SecureBoot" variable: {cause}', exit=_EFI_FAILED)
    states = {"\x00": "SecureBoot disabled", "\x01": "SecureBoot enabled"}
    return printed(states.get(variable[4:5], "Cannot determine secure boot state."))
