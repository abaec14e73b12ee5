"""nvidia-smi's short reports: CSV queries, `topo -m`, `nvlink -s`, and plain `dmon` and `pmon`."""

from collections.abc import Iterator

from e2e_harness.fake_tools.options import NotUnderstood, number
from e2e_harness.fake_tools.outcomes import Answer, Loop, lines, printed
from e2e_harness.fake_tools.programs.nvidia import links
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.fake_tools.programs.nvidia.fields import SmiBoard
from e2e_harness.fake_tools.programs.nvidia.values import NOT_AVAILABLE
from e2e_harness.machine.model import Gpu, Machine
from e2e_harness.vendors.nvidia.mig_shapes import placed, shapes
from e2e_harness.vendors.nvidia.smi_fields import Field, nvidia_fields

_APP_FIELDS = {
    **{f"gpu_{alias}": alias for alias in ("name", "serial", "uuid")},
    "gpu_bus_id": "pci.bus_id",
    "timestamp": "timestamp",
}
# The other fields of each query except --query-gpu: a field's unit, then its names.
_OWN_FIELDS = {
    "compute-apps": [
        ("", "pid"),
        ("", "process_name name"),
        ("MiB", "used_gpu_memory used_memory"),
    ],
    "accounted-apps": [
        ("", "vgpu_instance"),
        ("", "pid"),
        ("%", "gpu_utilization gpu_util"),
        ("%", "mem_utilization mem_util"),
        ("MiB", "max_memory_usage"),
        ("ms", "time"),
    ],
    "retired-pages": [("", f"retired_pages.{name}") for name in ("address", "timestamp", "cause")],
}
QUERIES = ("gpu", *_OWN_FIELDS)
_NO_RETIRED_PAGES = [
    {"retired_pages.cause": f"{bits} Bit ECC"}
    | dict.fromkeys(("retired_pages.address", "retired_pages.timestamp"), NOT_AVAILABLE)
    for bits in ("Single", "Double")
]
_BAD_ARGUMENT = 2
_LEGEND = """
Legend:

  X    = Self
  SYS  = Connection traversing PCIe as well as the SMP interconnect between NUMA nodes (e.g., QPI/UPI)
  NODE = Connection traversing PCIe as well as the interconnect between PCIe Host Bridges within a NUMA node
  PHB  = Connection traversing PCIe as well as a PCIe Host Bridge (typically the CPU)
  PXB  = Connection traversing multiple PCIe bridges (without traversing the PCIe Host Bridge)
  PIX  = Connection traversing at most a single PCIe bridge
  NV#  = Connection traversing a bonded set of # NVLinks"""  # noqa: E501
_INSTANCE_RULE = f"+{'-' * 55}+"
_INSTANCE_HEAD = """\
| GPU instances:                                        |
| GPU   Name             Profile  Instance   Placement  |
|                          ID       ID       Start:Size |
|=======================================================|"""
_NO_MIG = Answer("No MIG-enabled devices found.\n", exit=6)
_NO_INSTANCES = Answer("No GPU instances found: Not Found\n", exit=6)
_MOST_SAMPLES = 1000
_ENGINES = [
    f"utilization.{name}" for name in ("gpu", "memory", "encoder", "decoder", "jpeg", "ofa")
]
_DEVICE_FIELDS = [
    *("power.draw", "temperature.gpu", "temperature.memory"),
    *_ENGINES,
    *("clocks.current.memory", "clocks.current.sm"),
]
MONITORS = {
    "dmon": (
        "# gpu    pwr  gtemp  mtemp     sm    mem    enc    dec    jpg    ofa   mclk   pclk ",
        "# Idx      W      C      C      %      %      %      %      %      %    MHz    MHz ",
    ),
    "pmon": (
        "# gpu         pid   type     sm    mem    enc    dec    jpg    ofa    command ",
        "# Idx           #    C/G      %      %      %      %      %      %    name ",
    ),
}


def matrix(machine: Machine, boards: list[SmiBoard]) -> str:
    names = [f"GPU{board.number}" for board in boards]
    head = "\t".join([*names, "CPU Affinity", "NUMA Affinity", "GPU NUMA ID"])
    rows = [
        "\t".join([name, *(_link(board.gpu, other.gpu) for other in boards)])
        + f"\t{links.nearest_cpu(machine, board.gpu).in_node.list}\t{board.gpu.numa_node}"
        + f"\t\t{board.values['memory_node'].strip('[]')}"
        for name, board in zip(names, boards, strict=True)
    ]
    return lines([f"\t\x1b[4m{head}\x1b[0m", *rows, _LEGEND])


def nvlink(board: SmiBoard) -> list[str]:
    if board.gpu.in_mig_mode:
        return ["Nvlink queries are not supported for Devices in MIG mode"]
    count, speed, _ = links.nvlinks(board.gpu)
    rows = [f"\t Link {link}: {speed / 1000:g} GB/s" for link in range(count)]
    return rows or ["Device does not have or support Nvlink"]


def gpu_instances(boards: list[SmiBoard]) -> Answer:
    rows = []
    for board in boards:
        starts, _ = placed(board.gpu)
        profiles = {piece.gpu_instance: piece.instance_profile for piece in board.gpu.mig}
        for id_, profile in sorted(profiles.items(), key=lambda pair: (pair[1], pair[0])):
            shape = shapes(board.gpu.model)[profile]
            name, place = f"MIG {profile}", f"{starts[id_]}:{shape.size}"
            row = f"|{board.number:>4}  {name:<18}{shape.id:>4}{id_:>9}{place:>13}     |"
            rows += [row, _INSTANCE_RULE]
    if not rows:
        return _NO_INSTANCES if any(board.gpu.in_mig_mode for board in boards) else _NO_MIG
    return printed(_INSTANCE_RULE, _INSTANCE_HEAD, *rows)


def _link(one: Gpu, other: Gpu) -> str:
    if one is other:
        return " X "
    count = links.links_between(one, other)
    return f"NV{count}" if count else links.pcie_path(one, other)


def monitor(command: str, boards: list[SmiBoard], given: dict[str, str]) -> Answer | Loop:
    """Answer `dmon` or `pmon`. With a count, all the samples are printed at once."""
    rows = _device if command == "dmon" else _processes
    head, sample = lines(MONITORS[command]), lines(row for board in boards for row in rows(board))
    if "count" not in given:
        return Loop(head + sample, sample, max(1, number(given.get("delay", "1"))))
    if not 0 < number(given["count"]) <= _MOST_SAMPLES:
        raise NotUnderstood
    return Answer(head + sample * number(given["count"]))


def _columns(board: SmiBoard, fields: list[str]) -> str:
    values = (board.values[field].removesuffix(".00") for field in fields)
    return "".join(f"{value if value.isdigit() else '-':>7}" for value in values)


def _device(board: SmiBoard) -> Iterator[str]:
    yield f"{board.number:>5}{_columns(board, _DEVICE_FIELDS)} "


def _processes(board: SmiBoard) -> Iterator[str]:
    for process in board.processes:
        start = f"{board.number:>5}{process['pid']:>11}{'C':>6}"
        yield f"{start}{_columns(board, _ENGINES)}    {process['process_name']:<15}"
    if not board.processes:
        yield f"{board.number:>5}{'-':>11}{'-':>6}{'      -' * len(_ENGINES)}    {'-':<15}"


def fields_of(machine: Machine, subject: str) -> dict[str, Field]:
    """The fields of --query-SUBJECT, by each of their names in lower case."""
    if subject == "gpu":
        return nvidia_fields(branch(machine))
    rows = [("", name) for name in _APP_FIELDS] + _OWN_FIELDS[subject]
    return {
        name: Field(names.split()[0], unit, "") for unit, names in rows for name in names.split()
    }


def query(machine: Machine, boards: list[SmiBoard], subject: str, asked: str, style: str) -> Answer:
    rows = [row for board in boards for row in _rows(board, subject)]
    return _csv(asked, style, fields_of(machine, subject), rows)


def _rows(board: SmiBoard, subject: str) -> list[dict[str, str]]:
    if subject == "gpu":
        return [board.values]
    gpu = {name: board.values[field] for name, field in _APP_FIELDS.items()}
    own = {"compute-apps": board.processes, "retired-pages": _NO_RETIRED_PAGES}
    return [gpu | row for row in own.get(subject, [])]  # accounting is off


def _csv(query: str, style: str, known: dict[str, Field], rows: list[dict[str, str]]) -> Answer:
    styles = {word.strip() for word in style.split(",")}
    if "csv" not in styles or styles - {"csv", "noheader", "nounits"}:
        raise NotUnderstood
    names = [name.strip() for name in query.split(",")]
    for name in names:
        if name.lower() not in known:
            return Answer(f'Field "{name}" is not a valid field to query.\n\n', exit=_BAD_ARGUMENT)
    columns = [known[name.lower()] for name in names]

    def cell(row: dict[str, str], field: Field) -> str:
        value = row[field.name]
        bare = "nounits" in styles or not field.unit or value.startswith("[")
        return value if bare else f"{value} {field.unit}"

    header = ", ".join((f.heading or f.name) + (f.unit and f" [{f.unit}]") for f in columns)
    body = [", ".join(cell(row, field) for field in columns) for row in rows]
    return printed(*(body if "noheader" in styles else [header, *body]))
