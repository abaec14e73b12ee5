"""nvidia-smi: its options, its failures and -L. It obeys no visibility mask."""

from typing import Any

from e2e_harness.base.releases import rows_in
from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, number, option_names, parse
from e2e_harness.fake_tools.outcomes import Answer, Loop, lines, printed
from e2e_harness.fake_tools.programs.function_faults import (
    function_faults,
    require_working,
    wait_for_values,
)
from e2e_harness.fake_tools.programs.nvidia import report, subcommands, table
from e2e_harness.fake_tools.programs.nvidia.driver import branch, cuda_version
from e2e_harness.fake_tools.programs.nvidia.fields import SmiBoard, board
from e2e_harness.fake_tools.programs.nvidia.status import (
    LIBRARY_NAME,
    NvmlStatus,
    planted_start_status,
    start_status,
)
from e2e_harness.fake_tools.programs.remembered import once_per_machine
from e2e_harness.machine.model import GpuState, Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.vendors.nvidia.stack import upgraded_version

_OPTIONS = """
    -L|--list-gpus -i|--id= -q|-a|--query -x|--xml-format -d|--display= -l|--loop? -lms|--loop-ms=
    --format= --version -h|--help -m|--matrix -s|--status -u|--unit -lgi|--list-gpu-instances
""" + " ".join(f"--query-{subject}= --help-query-{subject}" for subject in subcommands.QUERIES)
_VERSION_LINES = (
    "NVIDIA-SMI version  : {driver}",
    "NVML version        : {nvml}",
    "DRIVER version      : {driver}  until 610",
    "CUDA Version        : {cuda}  until 610",
    'DRIVER version      : Deprecated, see "KMD version" instead  since 610',
    'CUDA version        : Deprecated, see "CUDA UMD version" instead  since 610',
    "KMD version         : {driver}  since 610",
    "CUDA UMD version    : {cuda}  since 610",
)
_MONITOR_OPTIONS = "-c|--count= -d|--delay= -i|--id="
_DEFAULT_LOOP = 5  # seconds
_ALWAYS_CALLED = ("nvmlDeviceGetCount", "nvmlDeviceGetHandleByIndex", "nvmlSystemGetDriverVersion")

# It prints its errors on stdout, and exits with NVML's code.
_NO_DRIVER = Answer(
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
    "Make sure that the latest NVIDIA driver is installed and running.\n\n",
    exit=9,
)
_NO_LIBRARY = Answer(
    "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system. Please make sure that the "
    "NVIDIA Display Driver is properly installed and present in your system.\n",
    exit=12,
)
_NO_DEVICES = Answer("No devices were found\n", exit=6)
_LOST = int(NvmlStatus.GPU_IS_LOST)
_LARGEST_EXIT = 255
_GOES_ON = 570  # the first driver branch that is known to report the GPUs beside a lost one


def nvidia_smi(seen: Observed, args: Args, env: Env) -> Answer | Loop:
    machine = seen.machine
    monitor = args[0] if args and args[0] in subcommands.MONITORS else None
    given = parse(_MONITOR_OPTIONS, args[1:]) if monitor else parse(_OPTIONS, args, operands=True)
    if any(name.startswith("help") for name in given):
        return _help(machine, given)
    everything = _boards(seen)
    boards = _chosen(everything, given.pop("id", None))
    lost = [board for board in boards if board.gpu.state is GpuState.LOST]
    well = [board for board in boards if board not in lost]
    # The answer is worked out first, so that an unknown form is a gap on a broken machine too.
    if monitor:
        outcome = subcommands.monitor(monitor, well, given)
    else:
        shown = boards if "list-gpus" in given else well
        outcome = _repeated(machine, shown, len(everything), given)
    if failure := _failure(seen):
        return failure
    require_working(function_faults(machine, LIBRARY_NAME), _ALWAYS_CALLED)
    wait_for_values(outcome.first if isinstance(outcome, Loop) else outcome.stdout)
    if "version" in given or (boards and not lost):
        return outcome
    if "list-gpus" in given and lost and isinstance(outcome, Answer):
        return outcome._replace(exit=_LOST)
    return _after_loss(machine, lost, outcome if well else _NO_DEVICES) if lost else _NO_DEVICES


@once_per_machine
def _boards(seen: Observed) -> list[SmiBoard]:
    found = seen.stacks["nvidia"].monitored
    return [board(seen.machine, each, place, len(found)) for place, each in enumerate(found)]


def _after_loss(machine: Machine, lost: list[SmiBoard], rest: Answer | Loop) -> Answer | Loop:
    """An older driver stops at the first lost GPU. A newer one names each, and goes on."""
    if branch(machine) < _GOES_ON:
        cause = "GPU is lost.  Reboot the system to recover this GPU"
        return Answer(lines([_no_handle("GPU", lost[0], cause), ""]), exit=_LOST)
    told = lines(_no_handle(f"GPU{board.number}:", board) for board in lost)
    if isinstance(rest, Loop):
        return rest._replace(first=told + rest.first)
    return Answer(told + rest.stdout, exit=rest.exit or _LOST)


def _help(machine: Machine, given: dict[str, Any]) -> Answer:
    """The parts of the help that programs read: the version, and the options' and fields' names."""
    if "help" in given:
        title = f"NVIDIA System Management Interface -- v{machine.drivers['nvidia'].version}"
        return printed(title, "", *(f"    {option}" for option in option_names(_OPTIONS)))
    subject = next(name for name in subcommands.QUERIES if f"help-query-{name}" in given)
    names: dict[str, list[str]] = {}
    for key, field in subcommands.fields_of(machine, subject).items():
        main = field.heading or field.name
        names.setdefault(main, []).append(f'"{main if key == main.lower() else key}"')
    title = f'List of valid properties to query for the switch "--query-{subject}":'
    return printed(title, "", *(" or ".join(each) + "\n" for each in names.values()))


def _repeated(
    machine: Machine, boards: list[SmiBoard], count: int, given: dict[str, Any]
) -> Answer | Loop:
    seconds = _loop_seconds(given)
    answer = _show(machine, boards, count, given)
    if seconds is None or answer.exit:
        return answer
    has_header = "format" in given and "noheader" not in given["format"]
    again = answer.stdout.partition("\n")[2] if has_header else answer.stdout
    return Loop(answer.stdout, again, seconds)


def _show(machine: Machine, boards: list[SmiBoard], count: int, given: dict[str, Any]) -> Answer:
    """The answer of a healthy driver. Each form is known by exactly the options that it takes."""
    form = " ".join([*given[""], *(f"--{name}" for name in sorted(given) if name)])
    match form:
        case "":
            return Answer(table.table(machine, boards))
        case "--list-gpus":
            return printed(*(row for board in boards for row in _listed(board)))
        case "--query" | "--display --query":
            return Answer(report.text(machine, boards, count, given.get("display")))
        case "--query --xml-format":
            return Answer(report.xml(machine, boards, count))
        case _ if (subject := form.removeprefix("--format --query-")) in subcommands.QUERIES:
            asked = given[f"query-{subject}"]
            return subcommands.query(machine, boards, subject, asked, given["format"])
        case "--query --unit --xml-format":  # no machine has an S-class unit
            return Answer(report.xml(machine, [], count))
        case "--version":
            return _version(machine)
    return _subcommand(machine, boards, form)


def _subcommand(machine: Machine, boards: list[SmiBoard], form: str) -> Answer:
    match form:
        case "mig --list-gpu-instances":
            return subcommands.gpu_instances(boards)
        case "topo --matrix":
            return Answer(subcommands.matrix(machine, boards))
        case "nvlink --status":
            return printed(*(row for b in boards for row in (_title(b), *subcommands.nvlink(b))))
    raise NotUnderstood


def _failure(seen: Observed) -> Answer | None:
    status = start_status(seen)
    if status is NvmlStatus.DRIVER_NOT_LOADED:
        return _NO_DRIVER
    if "libnvidia-ml.so.1" not in seen.libraries:
        return _NO_LIBRARY
    status = planted_start_status(seen.machine) or status
    rows = [f"Failed to initialize NVML: {status.text}"]
    if status is NvmlStatus.LIB_RM_VERSION_MISMATCH:
        version = ".".join(upgraded_version(seen.machine).split(".")[:2])
        rows.append(f"NVML library version: {version}")
    return Answer(lines(rows), exit=min(int(status), _LARGEST_EXIT)) if status else None


def _chosen(boards: list[SmiBoard], ids: str | None) -> list[SmiBoard]:
    """The GPUs that -i names by index, UUID, serial or bus id; none if any name is wrong."""
    if ids is None:
        return boards
    by_name = {}
    for one in boards:
        bus = str(one.gpu.pci)
        names = [one.values[field] for field in ("serial", "uuid", "pci.bus_id")]
        for name in (*names, str(one.number), bus, bus.partition(":")[2]):
            by_name[name.lower()] = one
    wanted = [name.strip().lower() for name in ids.split(",")]
    return [by_name[name] for name in wanted] if by_name.keys() >= set(wanted) else []


def _loop_seconds(given: dict[str, Any]) -> float | None:
    if "loop-ms" in given:
        return max(1, number(given.pop("loop-ms"))) / 1000
    return max(1, number(given.pop("loop") or str(_DEFAULT_LOOP))) if "loop" in given else None


def _title(board: SmiBoard) -> str:
    return f"GPU {board.number}: {board.values['name']} (UUID: {board.values['uuid']})"


def _no_handle(label: str, board: SmiBoard, cause: str = "Unknown Error") -> str:
    return (
        f"Unable to determine the device handle for {label} {str(board.gpu.pci).upper()}: {cause}"
    )


def _listed(board: SmiBoard) -> list[str]:
    if board.gpu.state is GpuState.LOST:
        return [_no_handle("gpu", board)]
    slices = (f"  MIG {s.profile:<11} Device {s.index:>2}: (UUID: {s.uuid})" for s in board.gpu.mig)
    return [_title(board), *slices]


def _version(machine: Machine) -> Answer:
    version = machine.drivers["nvidia"].version
    facts = {"nvml": ".".join(version.split(".")[:2]), "cuda": cuda_version(machine)}
    rows = rows_in((branch(machine),), _VERSION_LINES)
    return printed(*(row.format(driver=version, **facts) for row in rows))
