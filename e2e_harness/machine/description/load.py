"""Turn a description into a Machine. `describe` turns a Machine back into a description."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from e2e_harness.base.errors import quoted, unknown
from e2e_harness.inputs.located import Node, from_value
from e2e_harness.machine import software
from e2e_harness.machine.description import fields, installs, overrides, system
from e2e_harness.machine.description.boards import read_boards
from e2e_harness.machine.description.cgroup import read_cgroup
from e2e_harness.machine.description.dump import describe
from e2e_harness.machine.description.faults import GPU_KEY, read_faults
from e2e_harness.machine.description.keys import KEYS
from e2e_harness.machine.description.libraries import read_libraries
from e2e_harness.machine.description.numa import check_totals
from e2e_harness.machine.description.placement import Placement, read_displays, usual_vram_used
from e2e_harness.machine.description.sources import IN_CODE, Sources, Spec, merge
from e2e_harness.machine.description.vendor_rules import vendor_rules
from e2e_harness.machine.faults import IN_ITS_OWN_WORDS, READINGS, ToolFault, ToolFaultKind
from e2e_harness.machine.gpu import GIB
from e2e_harness.machine.model import GpuState, Machine, Platform
from e2e_harness.machine.processors import ARCHES
from e2e_harness.machine.vendor import vendors

__all__ = ["amend", "describe", "load_machine"]

T = TypeVar("T")

_WSL_KERNEL = "6.6.87.2-microsoft-standard-WSL2"
_SERVER = "vllm"  # a stand-in on every machine, though no package brings it


def load_machine(
    spec: Spec, *, base: Path | None = None, read: list[Path] | None = None
) -> Machine:
    """The machine that a catalog name, a YAML file, a capture or a description stands for.

    Relative paths start at `base`. Every file that was read is added to `read`.
    Raises BadInput, also for a fault that matches nothing.
    """
    description = Sources([] if read is None else read, base or Path()).description(spec)
    machine = _machine(description)
    _check_planted_changes(machine, description)
    return machine


def amend(machine: Machine, fragment: Node) -> Machine:
    """The machine with more keys laid over its description, as `extends` would lay them."""
    layer = Sources([]).description(fragment)
    for key, fault in fields.given(layer).get("faults", Node(None, IN_CODE)).mapping().items():
        if fault.is_null and GPU_KEY.fullmatch(key):  # by now it is a GPU's state
            healed = Node({key: Node(GpuState.OK, fault.where, fault.key_where)}, fault.where)
            layer = merge(layer, Node({"faults": healed}, fault.where))
    changed = _machine(merge(from_value(describe(machine), IN_CODE), layer))
    _check_planted_changes(changed, layer)
    return changed


def _check_planted_changes(machine: Machine, description: Node) -> None:
    """Try each planted answer's `then` now, while an error can still point at its line.

    Its faults and libraries may name what another call installs, so they are matched later.
    """
    for then in overrides.planted_changes(fields.given(description).get("tools")):
        said = then.mapping([key for key in KEYS if key not in overrides.FILE_ONLY_KEYS])
        read_faults(said.pop("faults", None))
        said.pop("libraries", None)
        amend(machine, Node(said, then.where))


def _machine(node: Node) -> Machine:
    said = fields.given(node, KEYS)
    faults = read_faults(said.get("faults"))
    machine = replace(
        _hardware(said),
        env=_read(said, "env", {}),
        packages=_read(said, "packages", {}),
        tools=_read(said, "tools", {}),
        files=_read(said, "files", {}),
        path_faults=faults.paths,
        **installs.read_installs(said),
    )
    machine = replace(machine, libraries=read_libraries(said.get("libraries"), machine))
    for vendor, driver in machine.drivers.items():
        if driver.unloaded:
            _check_unloaded(machine, vendor, said["driver"])
    for index, state, where in faults.gpus:
        machine = _with_state(machine, index, state, where)
    for name, fault in faults.tools.items():
        _check_tool_fault(machine, name, fault, said["faults"].mapping()[name])
    for name, package in machine.available.items():
        if package and package.files:  # now, and not when some program installs it
            with_it = replace(machine, files=package.files, path_faults={})
            _check_paths(with_it, said["available"].mapping()[name].mapping())
    if machine.files or machine.path_faults:
        _check_paths(machine, said)
    return replace(machine, tool_faults=faults.tools)


def _read(said: dict[str, Node], key: str, default: T) -> T:
    return fields.optional(said.get(key), KEYS[key], default)


def _hardware(said: dict[str, Node]) -> Machine:
    platform = _platform(said)
    on_wsl, in_container = platform is Platform.WSL2, platform is Platform.CONTAINER
    distribution, kernel = system.read_os(said.get("os") or Node("ubuntu-24.04", IN_CODE))
    boards = read_boards(said.get("gpus"), said.get("models"))
    arch = ARCHES[_read(said, "arch", "x86_64")]
    for board in (board for board in boards if board.model.platform_device):
        if on_wsl:
            raise board.entry.error("WSL has only GPUs that are on PCI", "Use another model.")
        arch = arch if "arch" in said else "aarch64"
    cpu = system.read_cpu(said.get("cpu"), arch)
    memory = _read(said, "memory", 64 * GIB)
    if cpu.listed_nodes:
        check_totals(said["cpu"].mapping()["numa_nodes"], cpu, memory)
    gpus, displays = Placement(cpu, memory).place(boards, read_displays(said.get("displays")))
    kernel = _WSL_KERNEL if on_wsl else kernel
    return Machine(
        platform=platform,
        os=distribution,
        kernel=_read(said, "kernel", kernel),
        arch=arch,
        hostname=_read(said, "hostname", "simulated"),
        cpu=cpu,
        memory=memory,
        drivers=system.read_drivers(said.get("driver"), {gpu.vendor for gpu in gpus}, on_wsl),
        gpus=gpus,
        displays=displays,
        rocm=_read(said, "rocm", None),
        user=system.read_user(said.get("user")),
        cmdline=_read(said, "cmdline", ""),
        secure_boot=_read(said, "secure_boot", False),
        container=_read(said, "container", "docker") if in_container else None,
        cgroup=read_cgroup(said.get("cgroup"), cpu, in_container=in_container),
        wsl=system.read_wsl(said.get("wsl"), said.get("driver")) if on_wsl else None,
        **{k: v for r in vendor_rules().values() for k, v in r.read_machine(said, gpus).items()},
    )


def _platform(said: dict[str, Node]) -> Platform:
    """Read `platform`. The keys `wsl` and `container` imply theirs, and refuse any other."""
    implied = {"wsl": Platform.WSL2, "container": Platform.CONTAINER}
    platform = next((implied[key] for key in implied if key in said), Platform.BARE_METAL)
    if "platform" in said:
        platform = Platform(KEYS["platform"](said["platform"]))
    for key, needed in implied.items():
        if key in said and platform is not needed:
            remedy = f'Set "platform: {needed}", or "{key}: null".'
            raise said[key].key_error(f"{quoted(key)} has no meaning on {platform}", remedy)
    return platform


def _check_unloaded(machine: Machine, vendor: str, where: Node) -> None:
    from e2e_harness.machine.loading import modules_of

    driver = machine.drivers[vendor]
    known = {module.name for module in modules_of(machine, vendor)} - {driver.module}
    known.update(vendors()[vendor].optional_modules)
    for name in driver.unloaded:
        if name == driver.module:
            cause = f"{name} is the driver's main module"
            raise where.error(cause, 'Write "state: not-loaded" instead.')
        if name not in known:
            refusal = unknown(f"module of {driver.module}", name, sorted(known))
            raise where.error(refusal.cause, refusal.remedy)


def _with_state(machine: Machine, index: int | None, state: GpuState, where: Node) -> Machine:
    """Set a GPU's state. It applies to the whole board, so to every partition of it."""
    hit = {gpu.pci for gpu in machine.gpus if index in (None, gpu.index)}
    if not hit:
        count = len(machine.gpus)
        remedy = f"Its GPUs are 0 to {count - 1}." if count else "It has no GPU."
        raise where.key_error("this fault matches no GPU of the machine", remedy)
    gpus = list(machine.gpus)
    for gpu in (gpu for gpu in machine.gpus if gpu.pci in hit):
        changed = replace(gpu, state=state)
        if state is GpuState.BUSY or gpu.vram_used == usual_vram_used(gpu):
            changed = replace(changed, vram_used=usual_vram_used(changed))
        gpus[gpu.index] = changed
    return replace(machine, gpus=tuple(gpus))


def _check_tool_fault(machine: Machine, name: str, fault: ToolFault, where: Node) -> None:
    kind, present = fault.kind, [*software.tools(machine), _SERVER]
    if name not in present and not (name == "dkms" and kind is ToolFaultKind.BUILD_FAILS):
        hint = unknown("tool", name, present).remedy
        remedy = f'{hint} A path starts with /, and a GPU is named like "gpu 0".'
        raise where.key_error(f"this fault matches nothing: no tool {quoted(name)} here", remedy)
    if name not in IN_ITS_OWN_WORDS.get(kind, (name,)):
        able = ", ".join(IN_ITS_OWN_WORDS[kind])
        remedy = f"Only {able} can. For any tool, write {{fails: {{exit: 1, stderr: TEXT}}}}."
        raise where.error(f"{name} cannot have the fault {kind}", remedy)
    if name == _SERVER and kind is ToolFaultKind.CUT_OFF:
        raise where.error(f"{name} is a server, with no answer to cut off", "Use killed or fails.")
    for field in fault.fields:
        known = [*READINGS, *(f for r in vendor_rules().values() for f in r.tool_fields(name))]
        if field not in known:
            refusal = unknown(f"field of {name}", field, known)
            raise where.mapping()[kind].error(refusal.cause, refusal.remedy)


def _check_paths(machine: Machine, said: dict[str, Node]) -> None:
    """Render the machine to find out whether each of its files and path faults applies."""
    from e2e_harness.machine.render.host_root import render
    from e2e_harness.machine.render.overrides import BadPath

    try:
        render(machine)
    except BadPath as error:
        raise said[error.key].mapping()[error.path].key_error(error.cause, error.remedy) from None
