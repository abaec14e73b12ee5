"""What runs on a GPU: its processes, samples of its readings, and the energy that it has used."""

import time

from e2e_harness.fake_tools.libraries.interface import LibraryCall, Pointer, UInt, Word
from e2e_harness.fake_tools.programs import workload
from e2e_harness.fake_tools.programs.nvidia.nvml.library import (
    NO_ID,
    NVML,
    AnyDevice,
    NvmlDevice,
    WholeGpu,
    as_number,
    devices,
    put_list,
    require,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import (
    checked_version,
    packed,
    structure,
)
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus
from e2e_harness.fake_tools.programs.nvidia.values import processes

UNSIGNED_INT, UNSIGNED_LONG_LONG = 1, 3  # of nvmlValueType_t
_SAMPLED = (  # in the order of nvmlSamplingType_t
    *("power.draw", "utilization.gpu", "utilization.memory"),
    *("utilization.encoder", "utilization.decoder", "clocks.current.sm", "clocks.current.memory"),
    *("module.power.draw.instant", "utilization.jpeg", "utilization.ofa"),
)
_PERFORMANCE_POLICIES = (0, 1, 2, 3, 4, 5, 10, 11)
_COMPUTE, _KINDS_OF_PROCESS = 0, 3  # the other two are graphics and MPS
_UPTIME = 3600  # seconds, when a GPU's energy is first read
_meters: dict[str, tuple[float, float]] = {}  # by UUID: when it was read, and its millijoules


def microseconds() -> int:
    return time.time_ns() // 1000


def energy(gpu: NvmlDevice) -> int:
    """Millijoules since the driver loaded. It only grows, at the power that the GPU draws."""
    now = time.monotonic()
    then, used = _meters.get(gpu.gpu.uuid, (now - _UPTIME, 0))
    used += (now - then) * gpu.number("power.draw")
    _meters[gpu.gpu.uuid] = now, used
    return int(used)


def _suffixed(name: str) -> list[str]:
    return [f"nvmlDeviceGet{name}RunningProcesses{suffix}" for suffix in ("", "_v2", "_v3")]


def _running(device: NvmlDevice, name: str) -> list[bytes]:
    """Each process of a device, as the structure `name`."""
    rows = []
    for process in processes(device.machine, device.gpu):
        if device.piece and process["gpu_instance"] != device.piece.gpu_instance:
            continue
        instance, compute = (
            as_number(process[key]) if device.gpu.mig else NO_ID
            for key in ("gpu_instance", "compute_instance")
        )
        pid, used = as_number(process["pid"]), as_number(process["used_gpu_memory"])
        rows.append(packed(name, pid, used, gpuInstanceId=instance, computeInstanceId=compute))
    return rows


@NVML.function(*_suffixed("Compute"))
def compute_processes(call: LibraryCall, device: AnyDevice, count: Pointer, rows: Pointer) -> None:
    name = "ProcessInfo_v2" if "_v" in call.function else "ProcessInfo_v1"
    put_list(count, rows, _running(device, name))


@NVML.function(*_suffixed("Graphics"), *_suffixed("MPSCompute"))
def other_processes(call: LibraryCall, device: AnyDevice, count: Pointer) -> None:
    count.put("I", 0)


@NVML.function("nvmlDeviceGetRunningProcessDetailList")
def process_details(call: LibraryCall, device: AnyDevice, request: Pointer) -> None:
    checked_version(request, "ProcessDetailList_v1")
    kind = structure("ProcessDetailList_v1")
    asked = request.get_struct(kind)
    require(asked.mode < _KINDS_OF_PROCESS)
    rows = _running(device, "ProcessDetail_v1") if asked.mode == _COMPUTE else []
    put_list(request + kind.numProcArrayEntries.offset, Pointer(call, asked.procArray), rows)


@NVML.function("nvmlSystemGetProcessName")
def process_name(call: LibraryCall, pid: UInt, name: Pointer, size: UInt) -> None:
    require(size)
    running = any(processes(gpu.machine, gpu.gpu) for gpu in devices(call).gpus)
    require(running and pid == workload.PID, NvmlStatus.NOT_FOUND)
    name.put_text(workload.NAME, size)


@NVML.function("nvmlDeviceGetProcessUtilization")
def process_utilization(call: LibraryCall, gpu: AnyDevice, rows: Pointer, count: Pointer) -> None:
    require(not gpu.gpu.in_mig_mode, NvmlStatus.NOT_SUPPORTED)
    shares = [gpu.number(f"utilization.{name}") for name in ("gpu", "memory", "encoder", "decoder")]
    pids = [as_number(process["pid"]) for process in processes(gpu.machine, gpu.gpu)]
    require(pids, NvmlStatus.NOT_FOUND)
    if not rows:
        count.put("I", 0)
    samples = [packed("ProcessUtilizationSample", pid, microseconds(), *shares) for pid in pids]
    put_list(count, rows, samples)


@NVML.function("nvmlDeviceGetSamples")
def samples(
    call: LibraryCall,
    gpu: WholeGpu,
    kind: UInt,
    last_seen: Word,
    value_type: Pointer,
    count: Pointer,
    rows: Pointer,
) -> None:
    """There is always one sample, taken now."""
    require(kind < len(_SAMPLED))
    value, now = gpu.number(_SAMPLED[kind]), microseconds()
    require(last_seen < now, NvmlStatus.NOT_FOUND)
    value_type.put("I", UNSIGNED_INT)
    if rows:
        put_list(count, rows, [packed("Sample", now, value)])
    else:
        count.put("I", 1)


@NVML.function("nvmlDeviceGetTotalEnergyConsumption")
def total_energy(call: LibraryCall, gpu: WholeGpu, millijoules: Pointer) -> None:
    millijoules.put("Q", energy(gpu))


@NVML.function("nvmlDeviceGetViolationStatus")
def time_throttled(call: LibraryCall, gpu: WholeGpu, policy: UInt, times: Pointer) -> None:
    require(policy in _PERFORMANCE_POLICIES)
    times.write(packed("ViolationTime", microseconds(), 0))


@NVML.function("nvmlDeviceGetAccountingPids", "nvmlDeviceGetAccountingStats")
def accounting(call: LibraryCall, gpu: AnyDevice) -> int:
    """Accounting is off."""
    return NvmlStatus.NOT_SUPPORTED
