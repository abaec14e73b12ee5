"""Compare a live machine with a simulated one.

Which slot a GPU sits in, and how many cores there are, is no drift. So a named machine first gets
the live one's addresses, numbers and processors.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.drift.accepted import Accepted, accept
from e2e_harness.drift.answers import compare_answers
from e2e_harness.drift.files import compare_files
from e2e_harness.drift.findings import Difference, DriftReport, Level
from e2e_harness.drift.libraries import compare_libraries
from e2e_harness.machine.description.cgroup import describe_cgroup
from e2e_harness.machine.description.load import describe, load_machine
from e2e_harness.machine.description.tables import gpu_models
from e2e_harness.machine.model import Gpu, GpuState, Machine
from e2e_harness.machine.passthrough import is_vfio
from e2e_harness.machine.pci import pci_devices
from e2e_harness.machine.vendor import vendors
from e2e_harness.probe.live import Live, require_evidence
from e2e_harness.probe.machine import probe_description
from e2e_harness.probe.pci import DRM, PCI
from e2e_harness.probe.values import Data
from e2e_harness.probe.vendor import probes

_TABLE = "e2e_harness/vendors/*/gpus.yaml"
_MEND = "nothing: mend the machine, or name a MACHINE that is broken in the same way"
_LIMITS = ("version", "memory", "cpus")  # of a cgroup
_FROM_THE_MACHINE = ("platform", "container", "cgroup", "wsl", "os", "driver", "rocm", "packages")


def find_drift(
    live: Live, machine: str | None = None, accepted: Sequence[Accepted] = ()
) -> DriftReport:
    """Compare with `machine`, or with the live side's own twin.

    Raises BadInput if there is nothing to compare, which must never pass for no drift.
    """
    wanted = None if machine is None else load_machine(machine)
    require_evidence(live, "compare")
    probed = probe_description(live, wanted)
    found = load_machine(probed)
    if wanted and not _speaks_of_gpus(live, found):
        cause = f"this says nothing of any GPU, so it cannot be compared with {machine}"
        remedy = "Give a tree that has sys/bus/pci/devices or sys/class/drm, or a capture."
        raise BadInput(cause, remedy, Location(live.name))
    report = DriftReport(live=f"{live.name}: {summary(found)}")
    if wanted is None or machine is None:
        twin, report.simulated = _own_twin(report, found, probed, live), "its twin"
    else:
        twin = _renumbered_twin(report, wanted, machine, found, probed, live)
        report.simulated = f"{machine}: {summary(wanted)}"
    compare_files(report, twin, live.tree)
    compare_answers(report, twin, live.tools)
    compare_libraries(report, twin, live)
    if not report.compared:
        remedy = "Check that its files can be read."
        raise BadInput("there is nothing to compare here", remedy, Location(live.name))
    report.findings = accept(report.findings, accepted)
    return report


def _own_twin(report: DriftReport, found: Machine, probed: Data, live: Live) -> Machine:
    """Build the live machine's twin, with the GPU table's memory sizes so as to check them."""
    boards = found.boards
    integrated = {str(board.pci) for board in boards if board.model.integrated}
    gpus = [
        {key: v for key, v in gpu.items() if key != "vram" or gpu.get("pci") in integrated}
        for gpu in probed.get("gpus", ())
    ]
    report.findings += _out_of_reach(found, live)
    for name in dict.fromkeys(b.model.name for b in boards if b.model.name not in gpu_models()):
        problem = f"{_TABLE} lacks it, so its facts are taken from the live side"
        report.findings.append(Difference(Level.NOTE, "gpus", problem, name))
    return load_machine(probed | {"gpus": gpus})


def _out_of_reach(found: Machine, live: Live) -> Iterator[Difference]:
    """Report GPUs that do not work. The twin's do not either, so no comparison shows them.

    That is drift on a machine which has their vendor's tools, and so is meant to use them.
    """
    for board in found.boards:
        if not found.reaches(board.vendor):
            problem = "no driver reaches it"
        elif board.state is GpuState.LOST:
            problem = "it has fallen off the bus"
        else:
            continue
        name = f"{board.model.name} at {board.pci}"
        if any(map(live.tools.find, vendors()[board.vendor].tools)):
            yield Difference(Level.DRIFT, "gpus", problem, name, "a GPU that works", None, _MEND)
        else:
            yield Difference(
                Level.UNCHECKED, "gpus", f"{problem}, so little of it is compared", name
            )


def _renumbered_twin(
    report: DriftReport, wanted: Machine, name: str, found: Machine, probed: Data, live: Live
) -> Machine:
    """`wanted`, with the live machine's addresses, numbers and processors."""
    sees_gpus = _sees_gpus(live, found)
    limited = wanted.cgroup is not None  # a machine that names no limits accepts any
    ours, theirs = (_parts(each, found, live, limited=limited) for each in (wanted, found))
    for path, key in ours | theirs:
        report.compared += 1
        sides = ours.get((path, key)), theirs.get((path, key))
        if path == "gpus" and sides[0] == sides[1]:
            sides = _in_modes(wanted, key, found, live), _in_modes(found, key, found, live)
        if sides[0] != sides[1]:
            problem = "the machines differ"
            report.findings.append(Difference(Level.DRIFT, path, problem, key, *sides, name))
    if not sees_gpus:
        report.findings.append(
            Difference(Level.UNCHECKED, "gpus", "the live side cannot list them")
        )
    if _numbering(found, sees_gpus) == _numbering(wanted, sees_gpus):
        return replace(wanted, kernel=probed.get("kernel", wanted.kernel))
    said = describe(wanted)
    kept = {key: value for key, value in probed.items() if key not in _FROM_THE_MACHINE}
    kept |= {key: said[key] for key in _FROM_THE_MACHINE if key in said}
    if "cgroup" in kept:  # the live side may have fewer CPUs than it names
        kept["cgroup"] = kept["cgroup"] | {"cpuset": None}
    kept["packages"] = probed.get("packages", {}) | wanted.packages
    if sees_gpus:
        kept["gpus"] = _with_wanted_memory(said["gpus"], probed.get("gpus", []))
    else:  # the live side may have fewer NUMA nodes than these GPUs name
        nodes = ("numa_node", "memory_node")
        kept["gpus"] = [{k: v for k, v in gpu.items() if k not in nodes} for gpu in said["gpus"]]
    if wanted.files or wanted.path_faults:
        problem = f"{name} numbers its devices differently, so these are left out"
        report.findings.append(Difference(Level.UNCHECKED, "files and faults", problem))
    return load_machine(kept)


def summary(machine: Machine) -> str:
    """Name a machine's GPUs in a few words, such as "8 x mi300x in cpx (63 devices)"."""
    gpus = [f"{count} x {kind}" for kind, count in Counter(map(_kind, machine.boards)).items()]
    devices = f" ({len(machine.gpus)} devices)" if len(machine.gpus) > len(machine.boards) else ""
    return (" and ".join(gpus) or "no GPU") + devices


def _kind(board: Gpu) -> str:
    split = f" in {board.partition}" if board.partition_count > 1 else ""
    return board.model.name + split


def _sees_gpus(live: Live, found: Machine) -> bool:
    if found.wsl:
        tools = filter(None, (probe.gpu_tool for probe in probes().values()))
        return any(map(live.tools.find, ("powershell.exe", *tools))) and found.wsl.dxg
    folders = filter(None, (probe.gpu_folder for probe in probes().values()))
    return any(map(live.tree.covers, (*folders, PCI, f"{DRM}/card0")))


def _speaks_of_gpus(live: Live, found: Machine) -> bool:
    """Whether the live side says anything of GPUs. On WSL, files show only that there is one."""
    return _sees_gpus(live, found) or bool(found.wsl and live.tree.whole)


def _parts(
    machine: Machine, found: Machine, live: Live, *, limited: bool
) -> dict[tuple[str, str], str]:
    """What the live side can show of a machine, by a description's key and a name within it."""
    parts = {}
    if _sees_gpus(live, found):
        for model, count in Counter(board.model.name for board in machine.boards).items():
            gpus = [gpu for gpu in machine.gpus if gpu.model.name == model]
            probe = probes()[gpus[0].vendor]
            parts["gpus", model] = f"{count} x {model}"
            if len(gpus) > count and found.kfd_gpus and live.tree.covers(probe.gpu_folder):
                parts["gpus", model] += f" as {len(gpus)} partitions"
            if (slices := sum(len(gpu.mig) for gpu in gpus)) and live.tools.find(probe.gpu_tool):
                parts["gpus", model] += f" with {slices} MIG slices"
    if live.tree.whole:
        parts["platform", ""] = machine.platform
        if limited and machine.container and machine.cgroup:
            said = describe_cgroup(machine.cgroup)
            parts |= {("cgroup", key): str(said[key]) for key in _LIMITS if key in said}
        for vendor, driver in machine.drivers.items():
            parts["driver", vendor] = driver.state if driver.loaded else "not loaded"
    return parts


def _in_modes(machine: Machine, model: str, found: Machine, live: Live) -> str:
    """How the boards of one model are set up, as far as the live side can show that."""
    modes = []
    for board in (each for each in machine.boards if each.model.name == model):
        mode = model
        if board.in_mig_mode and live.tools.find(probes()[board.vendor].gpu_tool):
            mode += f" in MIG mode with [{', '.join(sorted(each.profile for each in board.mig))}]"
        shows_module = live.tree.whole and found.drivers[board.vendor].loaded
        if shows_module and len(vendors()[board.vendor].modules) > 1:
            mode += f" on {board.module}"
        modes.append(mode)
    return " and ".join(f"{count} x {mode}" for mode, count in sorted(Counter(modes).items()))


def _numbering(machine: Machine, with_gpus: bool) -> object:
    gpus = machine.gpus if with_gpus and not machine.wsl else ()
    numbered = (gpu for gpu in gpus if machine.drivers[gpu.vendor].loaded)
    return (
        (machine.cpu.count, [node.id for node in machine.cpu.nodes], machine.xcp_separator),
        {(gpu.model.name, gpu.pci) for gpu in gpus},
        {(gpu.pci, gpu.card, gpu.render, gpu.kfd_node, gpu.hwmon) for gpu in numbered},
        {(display.pci, display.card) for display in machine.displays},
        {(d.address, d.iommu_group) for d in pci_devices(machine) if is_vfio(d.driver)},
    )


def _with_wanted_memory(wanted: list[Data], probed: list[Data]) -> list[Data]:
    """The live boards. Each that `wanted` also has gets the memory that `wanted` gives it."""
    left = list(wanted)
    boards = []
    for board in probed:
        match = next((gpu for gpu in left if gpu["model"] == board["model"]), None)
        if match:
            left.remove(match)
        boards.append(board | {"vram": match["vram"]} if match else board)
    return boards
