"""NVML's declaration, and the device handles that all its functions share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated

from e2e_harness.base.errors import ReadHangs
from e2e_harness.base.releases import rows_in
from e2e_harness.fake_tools.libraries.interface import (
    LibraryCall,
    LibraryError,
    Pointer,
    SimulatedLibrary,
)
from e2e_harness.fake_tools.programs.layout import layout
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus, driver_fault
from e2e_harness.fake_tools.programs.nvidia.values import Value, Values, gpu_values, mig_values
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import GpuState, Machine, MigSlice
from e2e_harness.machine.observed import MonitoredGpu, Observed

NO_ID = 0xFFFFFFFF  # of a MIG instance where there is none, and of an unknown architecture
_FIRST_HANDLE = 0x4E56_0000_0000
_HANDLES_PER_GPU = 0x100
_NEED_NO_DRIVER = ("nvmlErrorString", "nvmlSystemGetCudaDriverVersion", "nvmlSystemGetNVMLVersion")
# NVML's number for each of the words that nvidia-smi prints.
_NUMBERS = {
    **dict.fromkeys(("Disabled", "No", "None", "Default", "WDDM", "P0"), 0),
    **dict.fromkeys(("Enabled", "Yes", "Reset"), 1),
    "P8": 8,
    "VGPU": 2,
    "GeForce": 5,
    "NVIDIA Virtual Applications": 7,
    "NVIDIA Virtual PC": 8,
    "NVIDIA Virtual Compute Server": 9,
    "NVIDIA RTX Virtual Workstation": 10,
    "NVIDIA": 14,
    "Kepler": 2,
    "Maxwell": 3,
    "Pascal": 4,
    "Volta": 5,
    "Turing": 6,
    "Ampere": 7,
    "Ada Lovelace": 8,
    "Hopper": 9,
    "Blackwell": 10,
}


@dataclass
class NvmlSession:
    starts: int = 0  # the calls of nvmlInit that no nvmlShutdown has matched
    pid: int = 0  # of the process that made them


def session_of(call: LibraryCall) -> NvmlSession:
    """The caller's session. A forked process must call nvmlInit itself, as on a real driver."""
    session = call.process(NvmlSession)
    if session.pid != call.pid:
        session.starts, session.pid = 0, call.pid
    return session


@dataclass
class NvmlDevice:
    """A GPU, or one of its MIG devices."""

    machine: Machine
    found: MonitoredGpu
    index: int  # of the GPU, as NVML counts
    piece: MigSlice | None = None

    def __post_init__(self) -> None:
        self.gpu = self.found.gpu
        # A handle keeps its meaning when a change to the machine renumbers the GPUs.
        within = self.piece.index + 1 if self.piece else 0
        self.handle = _FIRST_HANDLE + self.gpu.index * _HANDLES_PER_GPU + within

    @cached_property
    def values(self) -> Values:
        if self.piece:
            return mig_values(self.machine, self.gpu, self.piece)
        return gpu_values(self.machine, self.found, self.index)

    def value(self, name: str) -> int | str:
        """One of its values. If it has none, the function fails as the driver would."""
        lacking = NvmlStatus.INVALID_ARGUMENT if self.piece else NvmlStatus.NOT_SUPPORTED
        value = self.values.get(name, lacking)
        if isinstance(value, NvmlStatus):
            raise LibraryError(value)
        return value

    def number(self, name: str) -> int:
        return as_number(self.value(name))

    def reached(self) -> "NvmlDevice":
        """Return this device, or fail if its GPU is lost."""
        require(self.gpu.state is not GpuState.LOST, NvmlStatus.GPU_IS_LOST)
        return self


class NvmlDevices:
    """The devices of one state of the machine."""

    def __init__(self, seen: Observed) -> None:
        self.seen = seen
        listed = enumerate(seen.stacks["nvidia"].monitored)
        self.gpus = [NvmlDevice(seen.machine, found, index) for index, found in listed]
        slices = [NvmlDevice(g.machine, g.found, g.index, p) for g in self.gpus for p in g.gpu.mig]
        self.by_handle = {device.handle: device for device in (*self.gpus, *slices)}


_latest: NvmlDevices | None = None


def devices(call: LibraryCall) -> NvmlDevices:
    global _latest
    seen = call.seen
    if _latest is None or _latest.seen is not seen:
        _latest = NvmlDevices(seen)
    return _latest


def parent_of(call: LibraryCall, device: NvmlDevice) -> NvmlDevice:
    return devices(call).gpus[device.index]


def as_number(value: Value) -> int:
    if isinstance(value, int):
        return value
    return int(value, 16) if value.startswith("0x") else _NUMBERS.get(value, NO_ID)


def require(condition: object, otherwise: NvmlStatus = NvmlStatus.INVALID_ARGUMENT) -> None:
    if not condition:
        raise LibraryError(otherwise)


def put_whole_text(buffer: Pointer, size: int, text: str) -> None:
    require(buffer)
    require(len(text.encode()) < size, NvmlStatus.INSUFFICIENT_SIZE)
    buffer.put_text(text, size)


def put_list(count: Pointer, array: Pointer, items: Sequence[bytes]) -> None:
    """Fill an array whose room is in `count`, and put the number of items there."""
    room = count.get("I")
    count.put("I", len(items))
    require(room >= len(items), NvmlStatus.INSUFFICIENT_SIZE)
    if items:
        array.write(b"".join(items))


def device_at(call: LibraryCall, handle: int) -> NvmlDevice:
    if device := devices(call).by_handle.get(handle):
        return device.reached()
    was_valid = 0 <= handle - _FIRST_HANDLE < len(call.seen.machine.gpus) * _HANDLES_PER_GPU
    raise LibraryError(NvmlStatus.GPU_IS_LOST if was_valid else NvmlStatus.INVALID_ARGUMENT)


def _whole_gpu_at(call: LibraryCall, handle: int) -> NvmlDevice:
    device = device_at(call, handle)
    require(not device.piece)
    return device


AnyDevice = Annotated[NvmlDevice, device_at]
WholeGpu = Annotated[NvmlDevice, _whole_gpu_at]


def _before(call: LibraryCall) -> None:
    if call.function.startswith(_NEED_NO_DRIVER):
        return
    if not call.function.startswith("nvmlInit"):
        require(session_of(call).starts, NvmlStatus.UNINITIALIZED)
    if driver_fault(call.seen) is ToolFaultKind.HUNG:
        raise ReadHangs


@cache
def _exports(driver_branch: int) -> list[str]:
    return [f"nvml{name}" for name in rows_in((driver_branch,), layout("nvidia/nvml/exports"))]


NVML = SimulatedLibrary(
    exports=lambda seen: _exports(branch(seen.machine)),
    errors={status.name: int(status) for status in NvmlStatus if status},
    null_pointer=NvmlStatus.INVALID_ARGUMENT,
    no_answer=NvmlStatus.UNKNOWN,
    before=_before,
    suffixes=r"_v\d+|V|Ext|WithFlags",
)
