"""The values of cuDeviceGetAttribute, by the names that follow CU_DEVICE_ATTRIBUTE_."""

from ctypes import c_int32
from functools import cache
from typing import NamedTuple

from e2e_harness.fake_tools.programs.nvidia.cuda.tables import rows
from e2e_harness.fake_tools.programs.nvidia.values import is_consumer
from e2e_harness.machine.model import Machine
from e2e_harness.vendors.nvidia.visibility import CudaDevice

_KIB = 1024


class _Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    shared_memory: int  # KiB
    double_precision: int  # how many times slower it is than single


# By compute capability. One that is not listed has the row of the nearest before it.
_MULTIPROCESSORS = {
    (0, 0): _Multiprocessor(2048, 32, 64, 32),
    (5, 2): _Multiprocessor(2048, 32, 96, 32),
    (6, 0): _Multiprocessor(2048, 32, 64, 2),
    (6, 1): _Multiprocessor(2048, 32, 96, 32),
    (7, 0): _Multiprocessor(2048, 32, 96, 2),
    (7, 5): _Multiprocessor(1024, 16, 64, 32),
    (8, 0): _Multiprocessor(2048, 32, 164, 2),
    (8, 6): _Multiprocessor(1536, 16, 100, 64),
    (8, 7): _Multiprocessor(1536, 16, 164, 64),
    (8, 9): _Multiprocessor(1536, 24, 100, 64),
    (9, 0): _Multiprocessor(2048, 32, 228, 2),
    (12, 0): _Multiprocessor(1536, 24, 100, 64),
}


@cache
def attribute_names() -> dict[int, str]:
    return {int(number): name for number, name, *_ in rows("attributes")}


@cache
def _fixed() -> dict[str, int]:
    return {name: int(value) for _, name, *values in rows("attributes") for value in values}


def attributes(machine: Machine, device: CudaDevice) -> dict[str, int]:
    """Every attribute that we answer."""
    return _fixed() | _of_generation(device.capability) | _of_board(machine, device)


def _of_generation(capability: tuple[int, int]) -> dict[str, int]:
    limits = _MULTIPROCESSORS[max(first for first in _MULTIPROCESSORS if first <= capability)]
    major, minor = capability
    reserved = _KIB if major >= 8 else 0
    for_one_block = limits.shared_memory * _KIB - reserved if major >= 7 else 48 * _KIB
    return {
        "COMPUTE_CAPABILITY_MAJOR": major,
        "COMPUTE_CAPABILITY_MINOR": minor,
        "MAX_THREADS_PER_MULTIPROCESSOR": limits.threads,
        "MAX_BLOCKS_PER_MULTIPROCESSOR": limits.blocks,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": limits.shared_memory * _KIB,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": for_one_block,
        "RESERVED_SHARED_MEMORY_PER_BLOCK": reserved,
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": limits.double_precision,
        "GENERIC_COMPRESSION_SUPPORTED": major >= 8,
        "CLUSTER_LAUNCH": major >= 9,
        "TENSOR_MAP_ACCESS_SUPPORTED": major >= 9,
        "MEM_SYNC_DOMAIN_COUNT": 4 if major >= 9 else 1,
    }


def _of_board(machine: Machine, device: CudaDevice) -> dict[str, int]:
    gpu, model, on_wsl = device.gpu, device.gpu.model, bool(machine.wsl)
    in_data_centre = not is_consumer(gpu)
    is_coherent = (model.integrated and gpu.is_on_pci) or gpu.memory_node is not None
    return {
        "MULTIPROCESSOR_COUNT": (device.piece or model).multiprocessors,
        "CLOCK_RATE": model.clock * 1000,
        "MEMORY_CLOCK_RATE": model.memory_clock * 1000,
        "GLOBAL_MEMORY_BUS_WIDTH": model.vram_width,
        "L2_CACHE_SIZE": model.l2_cache,
        "PCI_DOMAIN_ID": gpu.pci.domain,
        "PCI_BUS_ID": gpu.pci.bus,
        "PCI_DEVICE_ID": gpu.pci.device,
        "GPU_PCI_DEVICE_ID": c_int32(model.device_id << 16 | model.vendor_id).value,
        "GPU_PCI_SUBSYSTEM_ID": c_int32(model.subsystem_id << 16 | model.subsystem_vendor_id).value,
        "HOST_NUMA_ID": gpu.numa_node,
        "ECC_ENABLED": in_data_centre,
        "ASYNC_ENGINE_COUNT": 3 if in_data_centre else 1 if model.integrated else 2,
        "GPU_DIRECT_RDMA_SUPPORTED": in_data_centre and not on_wsl,
        "KERNEL_EXEC_TIMEOUT": on_wsl,
        "CONCURRENT_MANAGED_ACCESS": gpu.is_on_pci and not on_wsl,
        "INTEGRATED": model.integrated,
        "HOST_NATIVE_ATOMIC_SUPPORTED": is_coherent,
        "PAGEABLE_MEMORY_ACCESS": is_coherent,
        "PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES": is_coherent,
    }
