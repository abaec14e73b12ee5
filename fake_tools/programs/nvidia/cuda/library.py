"""libcuda's declaration, its start-up, and what it remembers of a process."""

import errno
from dataclasses import dataclass
from typing import Annotated

from e2e_harness.base.errors import ReadHangs
from e2e_harness.fake_tools.libraries.interface import (
    LibraryCall,
    LibraryError,
    Pointer,
    SimulatedLibrary,
    UInt,
)
from e2e_harness.fake_tools.programs.nvidia.cuda.tables import ERRORS, functions
from e2e_harness.fake_tools.programs.nvidia.driver import branch, cuda_version_number
from e2e_harness.fake_tools.programs.nvidia.status import driver_fault
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import GpuState
from e2e_harness.vendors.nvidia.visibility import (
    CudaDevice,
    RepeatedDevice,
    devices_of,
    visible_devices,
)

LIBRARY = SimulatedLibrary(
    exports=lambda _: [export.name for each in functions().values() for export in each],
    errors=ERRORS,
    null_pointer=ERRORS["INVALID_VALUE"],
    no_answer=ERRORS["NOT_SUPPORTED"],
    suffixes=r"_v\d+|_ptds|_ptsz",
)


def failure(name: str) -> LibraryError:
    return LibraryError(ERRORS[name])


@dataclass
class CudaSession:
    """What a process's first cuInit found. Later changes to the mask or the GPUs do not count."""

    pid: int | None = None  # of the process that called it
    error: str | None = None
    uuids: tuple[str, ...] = ()  # by ordinal


def started(call: LibraryCall) -> CudaSession:
    """Return the session, or fail unless cuInit succeeded in this process and not in its parent."""
    session = call.process(CudaSession)
    if session.pid != call.pid or session.error:
        raise failure("NOT_INITIALIZED")
    return session


def checked_ordinal(call: LibraryCall, word: int) -> int:
    ordinal = word & 0xFFFFFFFF
    if ordinal >= len(started(call).uuids):
        raise failure("INVALID_DEVICE")
    return ordinal


def device_at(call: LibraryCall, word: int) -> CudaDevice:
    ordinal = checked_ordinal(call, word)
    uuid = started(call).uuids[ordinal]
    for device in devices_of(call.seen.machine.gpus_of("nvidia")):
        if device.uuid == uuid:
            return device
    raise failure("UNKNOWN")  # it has left the machine


Ordinal = Annotated[int, checked_ordinal]
Device = Annotated[CudaDevice, device_at]


def reach(call: LibraryCall, ordinal: int) -> CudaDevice:
    """Return the device, but hang if the driver is hung and fail if the GPU is lost."""
    device = device_at(call, ordinal)
    if driver_fault(call.seen) is ToolFaultKind.HUNG:
        raise ReadHangs
    if device.gpu.state is GpuState.LOST:
        raise failure("UNKNOWN")
    return device


@LIBRARY.function("cuDriverGetVersion")
def get_version(call: LibraryCall, version: Pointer) -> None:
    version.put("i", cuda_version_number(call.seen.machine))


@LIBRARY.function("cuInit")
def init(call: LibraryCall, flags: UInt) -> None:
    if flags:
        raise failure("INVALID_VALUE")
    session = call.process(CudaSession)
    if session.pid is None:
        session.error, session.uuids = _start(call)
        session.pid = call.pid
    if session.error:
        raise failure(session.error)
    started(call)


def _start(call: LibraryCall) -> tuple[str | None, tuple[str, ...]]:
    """The name of the error, or else the UUIDs of the devices."""
    seen = call.seen
    fault, stack = driver_fault(seen), seen.stacks["nvidia"]
    if fault is ToolFaultKind.HUNG:
        raise ReadHangs
    if fault is ToolFaultKind.DRIVER_NOT_LOADED or stack.monitor_error == errno.ENOENT:
        return "NO_DEVICE", ()
    if fault is ToolFaultKind.VERSION_MISMATCH:
        # The library is newer than the module, which only data-centre boards can ever allow.
        is_geforce = any("GeForce" in gpu.name for gpu in stack.listed)
        return "COMPAT_NOT_SUPPORTED_ON_DEVICE" if is_geforce else "SYSTEM_DRIVER_MISMATCH", ()
    if stack.runtime_error:
        return "NO_DEVICE" if stack.monitor_error else "UNKNOWN", ()
    try:
        devices = visible_devices(stack.usable, call.env, branch(seen.machine))
    except RepeatedDevice:
        return "INVALID_DEVICE", ()
    return None if devices else "NO_DEVICE", tuple(device.uuid for device in devices)
