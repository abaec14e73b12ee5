"""NVML's return codes, and whether NVML starts. nvidia-smi exits with the same codes."""

import errno
from enum import IntEnum

from e2e_harness.base.errors import ReadHangs
from e2e_harness.fake_tools.programs.function_faults import function_faults
from e2e_harness.machine.faults import HUNG, ToolFaultKind
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

SMI, LIBRARY_NAME = "nvidia-smi", "libnvidia-ml"


class NvmlStatus(IntEnum):
    """Each code, named as nvml.h names it after NVML_ERROR_, with the text of nvmlErrorString."""

    text: str

    def __new__(cls, code: int, text: str = "") -> "NvmlStatus":
        status = int.__new__(cls, code)
        status._value_, status.text = code, text
        return status

    SUCCESS = 0, "Success"
    UNINITIALIZED = 1, "Uninitialized"
    INVALID_ARGUMENT = 2, "Invalid Argument"
    NOT_SUPPORTED = 3, "Not Supported"
    NO_PERMISSION = 4, "Insufficient Permissions"
    ALREADY_INITIALIZED = 5, "Already Initialized"
    NOT_FOUND = 6, "Not Found"
    INSUFFICIENT_SIZE = 7, "Insufficient Size"
    INSUFFICIENT_POWER = 8, "Insufficient External Power"
    DRIVER_NOT_LOADED = 9, "Driver Not Loaded"
    TIMEOUT = 10, "Timeout"
    IRQ_ISSUE = 11, "Interrupt Request Issue"
    LIBRARY_NOT_FOUND = 12, "NVML Shared Library Not Found"
    FUNCTION_NOT_FOUND = 13, "Function Not Found"
    CORRUPTED_INFOROM = 14, "Corrupted infoROM"
    GPU_IS_LOST = 15, "GPU is lost"
    RESET_REQUIRED = 16, "GPU requires reset"
    OPERATING_SYSTEM = 17, "GPU access blocked by the operating system"
    LIB_RM_VERSION_MISMATCH = 18, "Driver/library version mismatch"
    IN_USE = 19, "In use by another client"
    MEMORY = 20, "Insufficient Memory"
    NO_DATA = 21, "No data"
    VGPU_ECC_NOT_SUPPORTED = 22, "The vGPU operation is not available while ECC is enabled"
    INSUFFICIENT_RESOURCES = 23, "Insufficient Resources"
    FREQ_NOT_SUPPORTED = 24, "Frequency not supported"
    ARGUMENT_VERSION_MISMATCH = 25, "Argument version mismatch"
    DEPRECATED = 26, "Deprecated"
    NOT_READY = 27, "Not Ready"
    GPU_NOT_FOUND = 28, "GPU not found"
    INVALID_STATE = 29, "Invalid state"
    RESET_TYPE_NOT_SUPPORTED = 30, "Reset type not supported"
    UNKNOWN = 999, "Unknown Error"


_OF_OPEN_ERROR = {
    0: NvmlStatus.SUCCESS,
    errno.ENOENT: NvmlStatus.DRIVER_NOT_LOADED,
    errno.EACCES: NvmlStatus.NO_PERMISSION,
}


def driver_fault(seen: Observed) -> ToolFaultKind | None:
    """The driver's fault, which a description gives as a fault of nvidia-smi."""
    return seen.machine.fault_of(SMI)


def planted_start_status(machine: Machine) -> NvmlStatus:
    """The fault that `libraries:` gives nvmlInit."""
    error = function_faults(machine, LIBRARY_NAME).get("nvmlInit", NvmlStatus.SUCCESS.name)
    if error == HUNG:
        raise ReadHangs
    return NvmlStatus.__members__.get(error, NvmlStatus.UNKNOWN)


def start_status(seen: Observed) -> NvmlStatus:
    """What nvmlInit returns."""
    fault = driver_fault(seen)
    status = _OF_OPEN_ERROR.get(seen.stacks["nvidia"].monitor_error, NvmlStatus.UNKNOWN)
    if status is NvmlStatus.DRIVER_NOT_LOADED or fault is ToolFaultKind.DRIVER_NOT_LOADED:
        return NvmlStatus.DRIVER_NOT_LOADED
    if fault is ToolFaultKind.VERSION_MISMATCH:
        return NvmlStatus.LIB_RM_VERSION_MISMATCH
    return status
