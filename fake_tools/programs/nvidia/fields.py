"""The driver's values as nvidia-smi spells them, in its table, CSV, report and XML alike."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from e2e_harness.fake_tools.programs.function_faults import HUNG_VALUE, function_faults
from e2e_harness.fake_tools.programs.layout import cells, layout
from e2e_harness.fake_tools.programs.linux.kernel_log import BOOT_TIME
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.fake_tools.programs.nvidia.status import LIBRARY_NAME, NvmlStatus
from e2e_harness.fake_tools.programs.nvidia.values import (
    NOT_AVAILABLE,
    Value,
    Values,
    gpu_values,
    mig_values,
    processes,
)
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.gpu import MIB
from e2e_harness.machine.model import Gpu, Machine
from e2e_harness.machine.observed import MonitoredGpu
from e2e_harness.vendors.nvidia.smi_fields import expand, nvidia_fields

NOW = BOOT_TIME.replace(hour=BOOT_TIME.hour + 1)

_UNITS = dict.fromkeys(("bar1.total", "bar1.used", "bar1.free", "used_gpu_memory"), "MiB")
_OTHER_GETTERS = {"nvmlDeviceGetCudaComputeCapability": "compute_cap"}  # beside getters.txt
_DEPRECATING_BRANCH = 590  # from which nvidia-smi gives these no value, though NVML does
_DEPRECATED = dict.fromkeys(
    [
        "display_mode",
        "power.management",
        *expand("clocks.{,default_}applications.{graphics,memory}"),
    ],
    "[Requested functionality has been deprecated]",
)
_PROCESS_VALUES = ("pid", "process_name", "used_gpu_memory", "gpu_instance", "compute_instance")
_HEXADECIMAL_DIGITS = {
    "board_id": 1,
    "pci.domain": 4,
    **dict.fromkeys(("pci.bus", "pci.device"), 2),
    **dict.fromkeys(("pci.baseClass", "pci.subClass"), 1),
    **dict.fromkeys(("pci.device_id", "pci.sub_device_id"), 8),
    "clocks_event_reasons.active": 16,
}


class SmiBoard(NamedTuple):
    """A GPU under the index that nvidia-smi gives it, with the text of each value."""

    number: int
    gpu: Gpu
    values: dict[str, str]
    mig_devices: list[dict[str, str]]
    processes: list[dict[str, str]]


def board(machine: Machine, found: MonitoredGpu, number: int, count: int) -> SmiBoard:
    gpu, faults = found.gpu, function_faults(machine, LIBRARY_NAME)
    own: Values = {"count": count, "timestamp": f"{NOW:%Y/%m/%d %H:%M:%S}.000"}
    deprecated = _DEPRECATED if branch(machine) >= _DEPRECATING_BRANCH else {}
    return SmiBoard(
        number,
        gpu,
        _texts(own | _with_faults(faults, gpu_values(machine, found, number))) | deprecated,
        [_texts(_with_faults(faults, mig_values(machine, gpu, piece))) for piece in gpu.mig],
        [_texts(process) for process in _processes(faults, machine, gpu)],
    )


def with_unit(name: str, text: str) -> str:
    """A value as `nvidia-smi -q` shows it: with its unit, or without brackets if it is missing."""
    unit = "C" if name.startswith("temperature.") else _unit(name)
    return f"{text} {unit}" if unit and text[-1].isdigit() else text.strip("[]")


def _with_faults(faults: Mapping[str, str], values: Values) -> Values:
    """Replace the values whose NVML function has a fault, since nvidia-smi calls it too."""
    for function, error in faults.items():
        globs = _values_from(function)
        taken = [name for name in values if any(fnmatchcase(name, glob) for glob in globs)]
        status = NvmlStatus.__members__.get(error, NvmlStatus.UNKNOWN)
        values |= dict.fromkeys(taken, HUNG_VALUE if error == HUNG else status)
    return values


def _values_from(function: str) -> list[str]:
    """Globs for the names of the values that this function gives."""
    found = [_OTHER_GETTERS.get(function, "")]
    for names, *arguments in map(cells, layout("nvidia/nvml/getters")):
        if re.search(rf"\b{re.escape(function.removeprefix('nvmlDevice'))}(_v\d)?\b", names):
            found += [argument.partition(" ")[2] for argument in arguments]
    return re.sub(r"\{\w+\}", "*", " ".join(found)).split()


def _processes(faults: Mapping[str, str], machine: Machine, gpu: Gpu) -> list[Values]:
    error = faults.get("nvmlDeviceGetComputeRunningProcesses")
    if error == HUNG:
        return [dict.fromkeys(_PROCESS_VALUES, HUNG_VALUE)]
    return [] if error else processes(machine, gpu)


def _unit(name: str) -> str:
    field = nvidia_fields().get(name.lower())
    return field.unit if field else _UNITS.get(name, "")


def _texts(values: Values) -> dict[str, str]:
    return {name: _text(name, value) for name, value in values.items()}


def _text(name: str, value: Value) -> str:
    if value is NvmlStatus.NOT_SUPPORTED:
        return "N/A" if name == "temperature.memory" else NOT_AVAILABLE
    if isinstance(value, NvmlStatus):
        return f"[{value.text}]"
    if isinstance(value, str):
        return value
    if digits := _HEXADECIMAL_DIGITS.get(name):
        return hex(value) if name == "board_id" else f"0x{value:0{digits}X}"
    unit = _unit(name)
    return f"{value / 1000:.2f}" if unit == "W" else str(value // MIB if unit == "MiB" else value)
