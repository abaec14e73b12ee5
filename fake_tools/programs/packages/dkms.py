"""DKMS: the tool, and the builds that packages start. It installs modules, and loads none."""

from collections.abc import Mapping
from dataclasses import replace

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Change, joined, lines, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages.conditions import changed
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine import repository, software
from e2e_harness.machine.faults import ToolFault, ToolFaultKind
from e2e_harness.machine.model import Build, BuildState, DriverState, Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.repository import Offer
from e2e_harness.machine.stack import stacks
from e2e_harness.machine.vendor import vendors

BUILD_FAILED = 10
_OPTIONS = "-m= -v= -k= -a= --all --force -q|--quiet -V|--version"
_GOALS = {
    "build": BuildState.BUILT,
    "install": BuildState.INSTALLED,
    "uninstall": BuildState.BUILT,
    "unbuild": BuildState.ADDED,
    "remove": BuildState.ABSENT,
}
_COMPILED = (BuildState.BUILT, BuildState.INSTALLED)


def dkms(seen: Observed, args: Args, env: Env) -> Answer | Change:
    machine = seen.machine
    given = parse(_OPTIONS, args, operands=True)
    if "version" in given:
        return printed(f"dkms-{version_of('dkms', machine)}")
    action, *named = given[""] or [""]
    if action not in ("status", "autoinstall", *_GOALS):
        raise NotUnderstood
    if given.get("k", machine.kernel).partition("/")[0] != machine.kernel:
        raise NotUnderstood
    module, _, version = given.get("m", "".join(named[:1])).partition("/")
    version = given.get("v", version)
    held = {
        vendor: build
        for vendor, build in _builds(machine).items()
        if module in ("", machine.drivers[vendor].module) and version in ("", build.version)
    }
    if action == "status":
        return printed(*(_status(machine, vendor, build) for vendor, build in held.items()))
    if not is_root(seen, env):
        return refused("Error! You must be root to use this command.")
    if action != "autoinstall" and not (module and version and held):
        return _not_held(machine, action, module, version)
    after, answers = machine, []
    for vendor, build in held.items():
        after, answer = _act(after, vendor, build, action, force="force" in given)
        answers.append(answer)
    answer = joined(answers)
    if action == "autoinstall" and answer.exit:
        more = "Error! One or more modules failed to install during autoinstall.\n"
        answer = Answer(answer.stdout, answer.stderr + more, 11)
    return changed(answer, machine, after)


def follow_packages(
    machine: Machine, installed: Mapping[str, Offer], removed: Mapping[str, Offer]
) -> tuple[Machine, dict[str, Answer]]:
    """Do what the packages' scripts do. A build that failed, or lacked headers, is tried again."""
    for offer in removed.values():
        if offer.builds:
            machine = _with_build(machine, offer.vendor, Build(offer.builds, BuildState.ABSENT))
    waiting = {o.vendor: (o.name, o.builds) for o in installed.values() if o.builds}
    headers = repository.headers_package(machine)
    offers = repository.offers(machine)
    halted = [offers.get(name) for name in software.unconfigured(machine)]
    waiting = {o.vendor: (o.name, o.builds) for o in halted if o and o.builds} | waiting
    if headers in installed:
        added = {v: b for v, b in _builds(machine).items() if b.state not in _COMPILED}
        waiting = {vendor: (headers, build.version) for vendor, build in added.items()} | waiting
    scripts = {}
    for vendor, (package, version) in waiting.items():
        state, said = _post_install(machine, vendor, version)
        machine = _with_build(machine, vendor, Build(version, state))
        machine = _with_libraries(machine, vendor, version)
        scripts[package] = said
    return machine, scripts


def _post_install(machine: Machine, vendor: str, version: str) -> tuple[BuildState, Answer]:
    """Run a driver package's script. Without headers it skips the build, and still succeeds."""
    kernel = machine.kernel
    rows = [f"Loading new {machine.drivers[vendor].module}-{version} DKMS files..."]
    rows.append(f"Building for {kernel}")
    if not software.has_headers(machine):
        rows.append(f"Module build for kernel {kernel} was skipped since the")
        rows.append("kernel headers for this kernel do not seem to be installed.")
        return BuildState.ADDED, printed(*rows)
    rows.append(f"Building initial module for {kernel}")
    if failure := _compile(machine, vendor, version):
        return BuildState.FAILED, failure._replace(stdout=lines(rows))
    return BuildState.INSTALLED, printed(*rows, "Done.", *_installing(machine, vendor))


def _act(
    machine: Machine, vendor: str, build: Build, action: str, *, force: bool
) -> tuple[Machine, Answer]:
    module, goal = machine.drivers[vendor].module, _GOALS.get(action, BuildState.INSTALLED)
    name, where = f"{module}/{build.version}", f"{machine.kernel} ({machine.arch})"
    if action == "remove":
        rows = [f"Deleting module {module}-{build.version} completely from the DKMS tree."]
    elif action in ("uninstall", "unbuild"):
        if build.state not in _COMPILED:
            return machine, printed(
                f"Module {name} is not installed for kernel {where}. Skipping..."
            )
        rows = [f"Module {module}-{build.version} for kernel {where}."]
    elif build.state in (goal, BuildState.INSTALLED) and not force:
        done = "built for" if action == "build" else "installed on"
        skip = f"Module {name} already {done} kernel {where}, skip."
        skip += " You may override by specifying --force."
        return machine, Answer() if action == "autoinstall" else printed(skip)
    elif build.state not in _COMPILED and (failure := _compile(machine, vendor, build.version)):
        return machine, failure
    else:
        rows = ["", "Building module:", "Cleaning build area..."]
        rows += _installing(machine, vendor) if goal is BuildState.INSTALLED else []
    return _with_build(machine, vendor, Build(build.version, goal)), printed(*rows)


def _compile(machine: Machine, vendor: str, version: str) -> Answer | None:
    """Try to build the module, and return DKMS's error if that fails."""
    kernel = machine.kernel
    if not software.has_headers(machine):
        return refused(
            f"Error! Your kernel headers for kernel {kernel} cannot be found at "
            f"/lib/modules/{kernel}/build or /lib/modules/{kernel}/source.",
            f"Please install the linux-headers-{kernel} package or use the --kernelsourcedir "
            "option to tell DKMS where it's located.",
        )
    if machine.fault_of("dkms") is ToolFaultKind.BUILD_FAILS:
        log = f"/var/lib/dkms/{machine.drivers[vendor].module}/{version}/build/make.log"
        return refused(
            f"Error! Bad return status for module build on kernel: {kernel} ({machine.arch})",
            f"Consult {log} for more information.",
            exit=BUILD_FAILED,
        )
    return None


def _installing(machine: Machine, vendor: str) -> list[str]:
    return [
        *("", f"{machine.drivers[vendor].module}.ko:", "Running module version sanity check."),
        " - Installation",
        f"   - Installing to /lib/modules/{machine.kernel}/updates/dkms/",
        "depmod...",
    ]


def _not_held(machine: Machine, action: str, module: str, version: str) -> Answer:
    if not (module and version):
        return refused(
            "Error! Arguments <module> and <module-version> are not specified.",
            f"Usage: {action} <module>/<module-version> or",
        )
    if action in ("build", "install"):
        raise NotUnderstood  # its source may be in /usr/src, and we compile nothing
    combination = f"The module/version combo: {module}-{version}"
    return refused(f"Error! {combination} is not located in the DKMS tree.", exit=3)


def _status(machine: Machine, vendor: str, build: Build) -> str:
    name = f"{machine.drivers[vendor].module}/{build.version}"
    if build.state in _COMPILED:
        return f"{name}, {machine.kernel}, {machine.arch}: {build.state}"
    return f"{name}: added"


def _builds(machine: Machine) -> dict[str, Build]:
    builds = {vendor: stack.build() for vendor, stack in stacks(machine).items()}
    return {vendor: b for vendor, b in builds.items() if b.state is not BuildState.ABSENT}


def _with_build(machine: Machine, vendor: str, build: Build) -> Machine:
    """Record what DKMS has of a module. The driver's state follows, unless it is loaded."""
    driver, stack = machine.drivers[vendor], stacks(machine)[vendor]
    if not (driver.loaded or machine.wsl or machine.container):
        state = driver.state
        if build.state is BuildState.INSTALLED:
            state = DriverState.NOT_LOADED
            if driver.has_module_file and stack.build().state is not BuildState.INSTALLED:
                driver = replace(driver, signed=False)  # the signature was the kernel's module's
        elif stack.build().state is BuildState.INSTALLED:
            state = DriverState.ABSENT
        driver = replace(driver, state=state, version=build.version)
    drivers = machine.drivers | {vendor: driver}
    return replace(machine, drivers=drivers, dkms=machine.dkms | {driver.module: build})


def _with_libraries(machine: Machine, vendor: str, version: str) -> Machine:
    """Until a reboot, the tools of a new driver refuse the old module that is still loaded."""
    driver, present = machine.drivers[vendor], software.tools(machine)
    if not driver.loaded or version == driver.version:
        return machine
    tools = [tool for tool in vendors()[vendor].version_checkers if tool in present]
    faults = dict.fromkeys(tools, ToolFault(ToolFaultKind.VERSION_MISMATCH))
    return replace(machine, tool_faults=faults | machine.tool_faults)
