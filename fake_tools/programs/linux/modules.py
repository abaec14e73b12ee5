"""Tools that load and unload kernel modules: modprobe, rmmod and depmod."""

from collections.abc import Sequence
from posixpath import basename

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Change, joined, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.machine import kernel, loading
from e2e_harness.machine.loading import module_name
from e2e_harness.machine.model import DriverState, GpuState, Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.stack import Module

_MODPROBE = """
    -a|--all -r|--remove -n|--dry-run -q|--quiet -v|--verbose -b|--use-blacklist
    -i|--ignore-install --first-time
"""
_NOT_PERMITTED = "Operation not permitted"
_NEVER_LOADED = ("nouveau", "radeon")  # every distribution has them, and installers unload them
_NONE = Change(Answer(), {})


def modprobe(seen: Observed, args: Args, env: Env) -> Answer | Change:
    given = parse(_MODPROBE, args, operands=True)
    words = given.pop("")
    if not words:
        return refused("modprobe: ERROR: missing parameters. See -h.")
    names = words if given.keys() & {"all", "remove"} else words[:1]  # the rest are its options
    may = is_root(seen, env) or "dry-run" in given
    if "remove" in given:
        done = _remove(seen.machine, names, may)
    else:
        done = _together([_insert(seen, name, set(given), may) for name in names])
    answer = done.answer._replace(stderr="") if "quiet" in given else done.answer
    return Change(answer, done.then) if done.then and "dry-run" not in given else answer


def rmmod(seen: Observed, args: Args, env: Env) -> Answer | Change:
    words = parse("-f|--force -v|--verbose", args, operands=True)[""]
    if not words:
        return refused("rmmod: ERROR: missing module name.")
    modules, errors = _LoadedModules(seen.machine), []
    for name in map(module_name, words):
        if _is_built_in(seen.machine, name):
            errors.append(f"Module {name} is builtin.")
        elif name not in modules.present:
            errors.append(f"Module {name} is not currently loaded")
        elif users := modules.users_of(name):
            errors.append(f"Module {name} is in use by: {' '.join(users)}")
        elif modules.is_busy(name):
            errors.append(f"Module {name} is in use")
        elif not is_root(seen, env):
            errors.append(f"could not remove module {name}: {_NOT_PERMITTED}")
        else:
            modules.remove(name)
    answer = refused(*(f"rmmod: ERROR: {error}" for error in errors), exit=int(bool(errors)))
    done = modules.change(answer)
    return done if done.then else answer


def depmod(seen: Observed, args: Args, env: Env) -> Answer:
    """There is nothing to work out, since `modprobe` finds a module as soon as it is installed."""
    releases = parse("-a|--all -A|--quick -q|--quiet", args, operands=True)[""]
    folder = f"/lib/modules/{releases[0] if releases else seen.machine.kernel}"
    if releases[1:]:
        raise NotUnderstood
    if seen.machine.container or releases not in ([], [seen.machine.kernel]):
        return refused(
            f"depmod: ERROR: could not open directory {folder}: No such file or directory",
            "depmod: FATAL: could not search modules: No such file or directory",
        )
    if not is_root(seen, env):
        return refused(f"depmod: ERROR: openat({folder}, modules.dep, 301, 644): Permission denied")
    return Answer()


def _insert(seen: Observed, word: str, options: set[str], may: bool) -> Change:
    machine, name = seen.machine, module_name(word)
    if name in _LoadedModules(machine).present or _is_built_in(machine, name):
        return _not_inserted(name, "Module already in kernel") if "first-time" in options else _NONE
    vendor = _vendor_of(machine, name)
    driver, rules = machine.drivers[vendor], loading.rules(seen)
    if not driver.has_module_file or machine.container:
        error = f"Module {word} not found in directory {kernel.modules_folder(machine)}"
        return Change(refused(f"modprobe: FATAL: {error}"), {})
    if "use-blacklist" in options and name in rules.blacklisted:
        return _NONE
    if "ignore-install" not in options and (command := rules.commands.get(driver.module)):
        return _instead(driver.module, command)
    if reason := loading.refusal(seen, vendor) if may else _NOT_PERMITTED:
        return _not_inserted(name, reason)
    steps = [f"insmod {kernel.module_file(machine, vendor, name)} "] if "verbose" in options else []
    return Change(printed(*steps), loading.loaded(machine, vendor))


def _not_inserted(name: str, reason: str) -> Change:
    return Change(refused(f"modprobe: ERROR: could not insert '{name}': {reason}"), {})


def _instead(name: str, command: str) -> Change:
    """Follow an `install` line, which disables a module if its command is `true` or `false`."""
    if basename(command) == "true":
        return _NONE
    if basename(command) != "false":
        raise NotUnderstood
    error = f"Error running install command '{command}' for module {name}: retcode 1"
    failed = Change(refused(f"modprobe: ERROR: {error}"), {})
    return _together([failed, _not_inserted(name, "Invalid argument")])


def _remove(machine: Machine, words: Args, may: bool) -> Change:
    """As rmmod, but each module takes with it those that only it was using."""
    modules, errors = _LoadedModules(machine), []
    for name in map(module_name, words):
        if _is_built_in(machine, name):
            errors.append(f"FATAL: Module {name} is builtin.")
        elif name not in modules.present:
            if name in _NEVER_LOADED or machine.drivers[_vendor_of(machine, name)].has_module_file:
                continue
            errors.append(f"FATAL: Module {name} not found.")
        elif modules.users_of(name) or modules.is_busy(name):
            errors.append(f"FATAL: Module {name} is in use.")
        elif not may:
            errors.append(f"ERROR: could not remove '{name}': {_NOT_PERMITTED}")
        else:
            modules.remove(name, with_unused=True)
    return modules.change(refused(*(f"modprobe: {e}" for e in errors), exit=int(bool(errors))))


class _LoadedModules:
    """The kernel's modules, as one call removes them."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.present: dict[str, Module] = {m.name: m for m in kernel.modules(machine)}
        self._touched: set[str] = set()  # vendors

    def users_of(self, name: str) -> list[str]:
        return [user for user in self.present[name].used_by if user in self.present]

    def is_busy(self, name: str) -> bool:
        gpus = self._machine.gpus_of(_vendor_of(self._machine, name))
        return any(gpu.state is GpuState.BUSY for gpu in gpus)

    def remove(self, name: str, *, with_unused: bool = False) -> None:
        self._touched.add(_vendor_of(self._machine, name))
        del self.present[name]
        for other in list(self.present.values()) if with_unused else ():
            if name in other.used_by and not self.users_of(other.name):
                self.remove(other.name, with_unused=True)

    def change(self, answer: Answer) -> Change:
        changes = [Change(Answer(), self._change_of(vendor)) for vendor in sorted(self._touched)]
        return _together([Change(answer, {}), *changes])

    def _change_of(self, vendor: str) -> loading.Fragment:
        if self._machine.drivers[vendor].module not in self.present:
            return loading.unloaded(self._machine, vendor)
        names = (module.name for module in loading.modules_of(self._machine, vendor))
        return {"driver": {vendor: {"unloaded": [n for n in names if n not in self.present]}}}


def _vendor_of(machine: Machine, name: str) -> str:
    """The vendor whose driver has this module. Asking about any other module is a gap."""
    for vendor in machine.drivers:
        if any(module.name == name for module in loading.modules_of(machine, vendor)):
            return vendor
    raise NotUnderstood


def _is_built_in(machine: Machine, name: str) -> bool:
    drivers = machine.drivers.values()
    return any(each.module == name and each.state is DriverState.BUILT_IN for each in drivers)


def _together(changes: Sequence[Change]) -> Change:
    then: loading.Fragment = {}
    for change in changes:
        for key, value in change.then.items():
            then[key] = then.get(key, {}) | value
    return Change(joined([change.answer for change in changes]), then)
