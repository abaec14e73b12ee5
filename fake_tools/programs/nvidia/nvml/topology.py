"""Where a GPU is: beside which CPUs, memory and other GPUs."""

from collections.abc import Iterable

from e2e_harness.fake_tools.libraries.interface import LibraryCall, Pointer, UInt
from e2e_harness.fake_tools.programs.nvidia import links
from e2e_harness.fake_tools.programs.nvidia.nvml.getters import check_link
from e2e_harness.fake_tools.programs.nvidia.nvml.library import (
    NVML,
    NvmlDevice,
    WholeGpu,
    devices,
    put_list,
    require,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import packed, structure
from e2e_harness.fake_tools.programs.nvidia.values import is_consumer
from e2e_harness.machine.processors import processors

_SAME_BOARD, _LEVELS = 0, {"PHB": 30, "SYS": 50}  # of nvmlGpuTopologyLevel_t
_NODE, _SOCKET = 0, 1  # the scopes of an affinity
_NVLINK_PEERS, _KINDS_OF_PEERING = 2, 5
_PEERS, _CHIPSET_CANNOT, _CANNOT = 0, 1, 5  # of nvmlGpuP2PStatus_t
_MOST_WORDS = 1024  # in a mask
_HIDDEN_SWITCH = b"FFFFFFFF:FF:FF.0"  # the address of an NVSwitch that the PCI bus does not show


def _put_mask(mask: Pointer, words: int, members: Iterable[int]) -> None:
    require(0 < words <= _MOST_WORDS)
    bits = sum(1 << member for member in set(members) if member < words * 64)
    mask.write(bits.to_bytes(words * 8, "little"))


def _near_cpus(gpu: NvmlDevice, scope: int) -> tuple[int, ...]:
    require(scope in (_NODE, _SOCKET))
    cpu = links.nearest_cpu(gpu.machine, gpu.gpu)
    return (cpu.in_socket if scope == _SOCKET else cpu.in_node).numbers


def _level(one: NvmlDevice, other: NvmlDevice) -> int:
    same = len({each.gpu.first_on_board or each.gpu.pci for each in (one, other)}) == 1
    return _SAME_BOARD if same else _LEVELS[links.pcie_path(one.gpu, other.gpu)]


def _put_gpus(count: Pointer, handles: Pointer, gpus: list[NvmlDevice]) -> None:
    """A count of zero asks only how many there are."""
    if count.get("I"):
        put_list(count, handles, [gpu.handle.to_bytes(8, "little") for gpu in gpus])
    else:
        count.put("I", len(gpus))


@NVML.function("nvmlDeviceGetCpuAffinity")
def cpu_affinity(call: LibraryCall, gpu: WholeGpu, words: UInt, mask: Pointer) -> None:
    _put_mask(mask, words, _near_cpus(gpu, _NODE))


@NVML.function("nvmlDeviceGetCpuAffinityWithinScope")
def cpus_within(call: LibraryCall, gpu: WholeGpu, words: UInt, mask: Pointer, scope: UInt) -> None:
    _put_mask(mask, words, _near_cpus(gpu, scope))


@NVML.function("nvmlDeviceGetMemoryAffinity")
def nodes_within(call: LibraryCall, gpu: WholeGpu, words: UInt, mask: Pointer, scope: UInt) -> None:
    cpus = processors(gpu.machine.cpu)
    _put_mask(mask, words, (cpus[number].node for number in _near_cpus(gpu, scope)))


@NVML.function("nvmlDeviceSetCpuAffinity", "nvmlDeviceClearCpuAffinity")
def bind_thread(call: LibraryCall, gpu: WholeGpu) -> None:
    """It succeeds, but the thread stays where it is: the simulated CPUs are not the host's."""


@NVML.function("nvmlDeviceGetTopologyCommonAncestor")
def common_ancestor(call: LibraryCall, one: WholeGpu, other: WholeGpu, level: Pointer) -> None:
    level.put("I", _level(one, other))


@NVML.function("nvmlDeviceGetTopologyNearestGpus")
def nearest(call: LibraryCall, gpu: WholeGpu, level: UInt, count: Pointer, found: Pointer) -> None:
    gpus = devices(call).gpus
    _put_gpus(
        count, found, [other for other in gpus if other is not gpu and _level(gpu, other) <= level]
    )


@NVML.function("nvmlSystemGetTopologyGpuSet")
def gpus_of_cpu(call: LibraryCall, number: UInt, count: Pointer, found: Pointer) -> None:
    cpus = processors(call.seen.machine.cpu)
    require(number < len(cpus))
    _put_gpus(count, found, [g for g in devices(call).gpus if g.gpu.numa_node == cpus[number].node])


@NVML.function("nvmlDeviceOnSameBoard")
def on_same_board(call: LibraryCall, one: WholeGpu, other: WholeGpu, same: Pointer) -> None:
    same.put("i", _level(one, other) == _SAME_BOARD)


@NVML.function("nvmlDeviceGetP2PStatus")
def peering(call: LibraryCall, one: WholeGpu, other: WholeGpu, kind: UInt, status: Pointer) -> None:
    require(kind < _KINDS_OF_PEERING)
    if links.links_between(one.gpu, other.gpu):
        status.put("I", _PEERS)
    elif kind == _NVLINK_PEERS or one.gpu.in_mig_mode or other.gpu.in_mig_mode:
        status.put("I", _CANNOT)
    else:
        status.put(
            "I", _CHIPSET_CANNOT if is_consumer(one.gpu) or is_consumer(other.gpu) else _PEERS
        )


@NVML.function("nvmlDeviceGetNvLinkRemotePciInfo", "nvmlDeviceGetNvLinkRemotePciInfo_v2")
def far_end(call: LibraryCall, gpu: WholeGpu, link: UInt, info: Pointer) -> None:
    check_link(gpu, link)
    whole = packed("PciInfo", _HIDDEN_SWITCH[4:], 0xFFFFFFFF, 0xFF, 0xFF, busId=_HIDDEN_SWITCH)
    info.write(whole if "_v" in call.function else whole[: structure("PciInfo").busId.offset])
