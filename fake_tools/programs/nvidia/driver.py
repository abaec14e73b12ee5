"""NVIDIA's driver: its versions, and what modinfo, the kernel's log, Windows and vLLM say of it."""

import re
from collections.abc import Iterator, Mapping, Sequence

from e2e_harness.base.releases import numbers
from e2e_harness.machine.model import FELL_OFF_THE_BUS, Gpu, Machine
from e2e_harness.vendors.nvidia import tegra, xids
from e2e_harness.vendors.nvidia.stack import banner
from e2e_harness.vendors.nvidia.visibility import RepeatedDevice, visible_devices

MODULE_INFO = {"license": "Dual MIT/GPL", "description": "NVIDIA core GPU kernel module"}
WINDOWS_NAME = "NVIDIA"
VLLM_DEVICE = "cuda"
VLLM_NEEDS = ("libnvidia-ml.so.1",)  # the libraries through which it finds its platform
VLLM_COUNTS_EARLY = True  # the API server counts the GPUs before it starts the engine
# The first driver branch of each CUDA version.
_CUDA = {
    450: "11.0",
    460: "11.2",
    470: "11.4",
    510: "11.6",
    515: "11.7",
    520: "11.8",
    525: "12.0",
    530: "12.1",
    535: "12.2",
    545: "12.3",
    550: "12.4",
    555: "12.5",
    560: "12.6",
    565: "12.7",
    570: "12.8",
    575: "12.9",
    580: "13.0",
    590: "13.1",
    595: "13.2",
    610: "13.3",
}


def branch(machine: Machine) -> int:
    """The first number of the driver's version, such as 570 for 570.86.15."""
    return numbers(machine.drivers["nvidia"].version)[0]


def cuda_version(machine: Machine) -> str:
    if machine.jetson:
        return tegra.cuda_version(machine.jetson)
    return _CUDA[max((first for first in _CUDA if first <= branch(machine)), default=min(_CUDA))]


def cuda_version_number(machine: Machine) -> int:
    """The newest CUDA that the driver supports, as its libraries give it: 12080 is 12.8."""
    major, minor = numbers(cuda_version(machine))
    return major * 1000 + minor * 10


def log_of_start(machine: Machine) -> Iterator[tuple[str, str]]:
    yield "warn", f"NVRM: loading {banner(machine)}"


def log_of_faults(machine: Machine) -> Iterator[tuple[str, str]]:
    for index, code in xids.reported(machine):
        address = machine.gpus[index].pci
        slot, text = str(address).partition(".")[0], xids.effect_of(code).text
        yield "warn", f"NVRM: Xid (PCI:{slot}): {code}, {text}"
        if code == FELL_OFF_THE_BUS:
            yield "warn", f"NVRM: GPU {address}: {text}"


def windows_version(version: str) -> str:
    """NVIDIA's 572.60 is the last five digits of Windows' 32.0.15.7260."""
    return re.sub(r"^(\d)(\d\d)\.(\d\d)$", r"32.0.1\1.\2\3", version)


def vllm_gpus(machine: Machine, usable: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    """The GPU behind each device that libcuda shows."""
    try:
        return [device.gpu for device in visible_devices(usable, env, branch(machine))]
    except RepeatedDevice:
        return []


def check_vllm_masks(env: Mapping[str, str]) -> None:
    """CUDA has only one mask, so there is nothing for it to clash with."""
