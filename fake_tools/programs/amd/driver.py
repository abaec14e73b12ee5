"""AMD's driver: its versions, and what modinfo, the kernel's log, Windows and vLLM say of it."""

from collections.abc import Iterator, Mapping, Sequence

from e2e_harness.base.releases import numbers
from e2e_harness.machine.gpu import MIB
from e2e_harness.machine.model import DriverState, Gpu, GpuState, Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.vendors.amd import CUDA, HIP, VENDOR
from e2e_harness.vendors.amd.interfaces import interfaces

MODULE_INFO = {
    "license": "GPL and additional rights",
    "description": "AMD GPU",
    "author": "AMD linux driver team",
}
WINDOWS_NAME = "Advanced Micro Devices, Inc."
VLLM_DEVICE = "rocm"
VLLM_NEEDS = ()
VLLM_COUNTS_EARLY = False
MODULE = "/sys/module/amdgpu"
_NEWEST_ROCM = (7, 2)  # for a tool that was asked for with no ROCm install


def rocm_release(machine: Machine) -> tuple[int, ...]:
    """The release includes its patch number, since even that changes exports and formats."""
    return numbers(machine.rocm or "") or _NEWEST_ROCM


def is_live(seen: Observed) -> bool:
    """Whether `initstate` says so. A built-in driver has no such file, and the tools give up."""
    return "live" in seen.read(f"{MODULE}/initstate").text


def module_version(seen: Observed) -> str:
    """Only the DKMS build has a version. For the others this is empty."""
    return seen.read(f"{MODULE}/version").text.partition("\n")[0]


def log_of_start(machine: Machine) -> Iterator[tuple[str, str]]:
    driver, drm = machine.drivers["amd"], ".".join(map(str, interfaces(machine).drm))
    yield "info", "[drm] amdgpu kernel modesetting enabled."
    if driver.state is DriverState.DKMS:
        yield "info", f"[drm] amdgpu version: {driver.version}"
    for gpu in machine.gpus_of("amd"):
        ids = f"{gpu.model.vendor_id:04x}:{gpu.model.device_id:04x}"
        if gpu.partition_id == 0:
            yield "info", f"[drm] amdgpu: {gpu.board_vram // MIB}M of VRAM memory ready"
            yield "info", f"[drm] amdgpu: {gpu.gtt // MIB}M of GTT memory ready."
            yield "info", f"kfd kfd: amdgpu: added device {ids}"
            yield (
                "info",
                f"[drm] Initialized amdgpu {drm} 20150101 for {gpu.pci} on minor {gpu.card}",
            )


def log_of_faults(machine: Machine) -> Iterator[tuple[str, str]]:
    for gpu in machine.boards:
        if gpu.vendor == "amd" and gpu.state is GpuState.LOST:
            yield "err", f"amdgpu {gpu.pci}: amdgpu: device lost from bus!"
            yield "err", f"amdgpu {gpu.pci}: amdgpu: GPU reset end with ret = -19"


def windows_version(version: str) -> str:
    return version


def vllm_gpus(machine: Machine, usable: Sequence[Gpu], env: Mapping[str, str]) -> list[Gpu]:
    return VENDOR.visible(usable, env)


def check_vllm_masks(env: Mapping[str, str]) -> None:
    hip, cuda = env.get(HIP), env.get(CUDA)
    if hip and cuda and hip != cuda:
        raise ValueError(
            f"Inconsistent GPU visibility env vars: {HIP}='{hip}' vs {CUDA}='{cuda}'. "
            "Please set only one, or ensure they match."
        )
