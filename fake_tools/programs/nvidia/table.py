"""nvidia-smi with no arguments: the boxes of GPUs, MIG devices and processes."""

import re
from collections.abc import Iterator

from e2e_harness.base.releases import numbers, rows_in
from e2e_harness.fake_tools.outcomes import lines
from e2e_harness.fake_tools.programs.nvidia.driver import branch, cuda_version
from e2e_harness.fake_tools.programs.nvidia.fields import NOW, SmiBoard
from e2e_harness.machine.model import Machine

_BESIDE_THE_NAME = 14  # what else the first column holds
_FILLER = re.compile(r" {2,}|-{2,}|={2,}")
_RULE = f"+{'-' * 89}+"
_BANNERS = (
    "| NVIDIA-SMI {0:<13}Driver Version: {0:<13}CUDA Version: {1:<9}|  until 530",
    "| NVIDIA-SMI {0:<23}Driver Version: {0:<13}CUDA Version: {1:<9}|  since 530 until 550",
    "| NVIDIA-SMI {0:<23}Driver Version: {0:<15}CUDA Version: {1:<9}|  since 550 until 610",
    "| NVIDIA-SMI {0:<23}KMD Version: {0:<14}CUDA UMD Version: {1:<9}|  since 610",
)
_COLUMNS = ("31 22 22 until 530", "41 22 22 since 530 until 550", "41 24 22 since 550")
_WIDEST = (41, 24, 22)
_GPU_RULE = (
    "+-----------------------------------------+------------------------+----------------------+"
)
_GPU_HEAD = """\
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |
|                                         |                        |               MIG M. |
|=========================================+========================+======================|"""
_MIG_RULE = (
    "+------------------+----------------------------------+-----------+-----------------------+"
)
_MIG_HEAD = """\
| GPU  GI  CI  MIG |              Shared Memory-Usage |        Vol|        Shared         |
|      ID  ID  Dev |                Shared BAR1-Usage | SM     Unc| CE ENC  DEC  OFA  JPG |
|                  |                                  |        ECC|                       |
|==================+==================================+===========+=======================|"""
_PROCESS_HEAD = """\
| Processes:                                                                              |
|  GPU   GI   CI              PID   Type   Process name                        GPU Memory |
|        ID   ID                                                               Usage      |
|=========================================================================================|"""


def table(machine: Machine, boards: list[SmiBoard]) -> str:
    """The boxes are drawn at their widest, and then narrowed for an older driver."""
    widths = numbers(next(rows_in((branch(machine),), _COLUMNS)))
    rows = [_RULE, _banner(machine), _GPU_RULE, _GPU_HEAD]
    for board in boards:
        rows += [*_gpu(board, widths[0] - _BESIDE_THE_NAME), _GPU_RULE]
    slices = [_mig_rows(board, device) for board in boards for device in board.mig_devices]
    if any(board.gpu.in_mig_mode for board in boards):
        rows += ["", _RULE, f"| {'MIG devices:':<88}|", _MIG_RULE, _MIG_HEAD]
        rows += [f"{row}\n{_MIG_RULE}" for row in slices]
        rows += [] if slices else [f"|  {'No MIG devices found':<87}|", _RULE]
    processes = [_process_row(board, process) for board in boards for process in board.processes]
    nothing = [f"|  {'No running processes found':<87}|"]
    rows += ["", _RULE, _PROCESS_HEAD, *(processes or nothing), _RULE]
    narrowed = (_narrowed(row, widths) for row in "\n".join(rows).split("\n"))
    return lines([f"{NOW.ctime()}       ", *narrowed])


def _narrowed(row: str, widths: tuple[int, ...]) -> str:
    columns = re.split(r"([|+])", row)[2:-2]
    if tuple(map(len, columns[::2])) != _WIDEST:
        return _squeezed(row, sum(widths) + len(widths) + 1)
    columns[::2] = map(_squeezed, columns[::2], widths)
    return row[0] + "".join(columns) + row[-1]


def _squeezed(text: str, width: int) -> str:
    """Take from the longest gap or rule until the text fits."""
    while len(text) > width and (gaps := list(_FILLER.finditer(text))):
        start = max(gaps, key=lambda gap: len(gap[0])).start()
        text = text[:start] + text[start + 1 :]
    return text


def _bare(values: dict[str, str], *names: str) -> list[str]:
    return [values[name].strip("[]") for name in names]


def _mig_rows(board: SmiBoard, device: dict[str, str]) -> str:
    instance, compute = _bare(device, "gpu_instance", "compute_instance")
    index, engines = _bare(device, "index", "engines")
    sizes = _bare(device, "memory.used", "memory.total", "bar1.total")
    used, total, bar1 = (f"{size}MiB" if size.isdigit() else size for size in sizes)
    return (
        f"|{board.number:>3}{instance:>5}{compute:>4}{index:>4}  |{used:>19} /{total:>9}    |"
        f"{device['multiprocessors']:>3}      0 |{engines:>3}   0{engines:>5}    0{engines:>5} |\n"
        f"|{'':18}|{0:>16}MiB /{bar1:>9}    |{'':11}|{'':23}|"
    )


def _process_row(board: SmiBoard, process: dict[str, str]) -> str:
    instance, compute, pid = _bare(process, "gpu_instance", "compute_instance", "pid")
    name, used = _bare(process, "process_name", "used_gpu_memory")
    return f"|{board.number:>5}{instance:>6}{compute:>5}{pid:>16}      C   {name:<35}{used:>8}MiB |"


def _banner(machine: Machine) -> str:
    banner = next(rows_in((branch(machine),), _BANNERS))
    return banner.format(machine.drivers["nvidia"].version, cuda_version(machine))


def _gpu(board: SmiBoard, name_width: int) -> Iterator[str]:
    def shown(field: str, unit: str = "") -> str:
        value = board.values[field]
        return "N/A" if value.startswith("[") else value.removesuffix(".00") + unit

    name = shown("name")
    if len(name) > name_width:
        name = name[: name_width - len("...")] + "..."
    memory = f"{shown('memory.used', 'MiB')} /{shown('memory.total', 'MiB'):>10}"
    if board.values["memory.total"].startswith("["):
        memory = "N/A" if board.gpu.vram else "Not Supported"
    ecc = "On" if board.gpu.in_mig_mode else shown("ecc.errors.uncorrected.volatile.total")
    persistence, display = (" On", "Off") if board.gpu.is_on_pci else ("N/A", "N/A")
    bus = f"{shown('pci.bus_id'):>19} {display}"
    use = f"{shown('utilization.gpu', '%'):>8}{shown('compute_mode'):>13}"
    power = f"{shown('power.draw', 'W')} /{shown('enforced.power.limit', 'W'):>6}"
    state = f"{shown('fan.speed', '%'):>4}{shown('temperature.gpu', 'C'):>6}{shown('pstate'):>6}"
    yield f"|{board.number:>4}  {name:<30}{persistence}  |{bus} |{ecc:>21} |"
    yield f"|{state}{power:>24} |{memory:>23} |{use} |"
    yield f"|{'':41}|{'':24}|{shown('mig.mode.current'):>21} |"
