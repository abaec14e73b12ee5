"""What AMD SMI says of a device. amd-smi prints these values, and libamd_smi.so returns them.

Each function gives one of the library's structures, with the library's names and units. None is a
value that the device does not have. A function reads only its own sensors, since a read may hang.
"""

from typing import Any

from e2e_harness.base.releases import latest_in
from e2e_harness.fake_tools.programs import workload
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu
from e2e_harness.fake_tools.programs.amd.driver import module_version, rocm_release
from e2e_harness.machine.gpu import MIB
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.pci_config import LANES, LINK_SPEEDS

Fields = dict[str, Any]

MICROWATTS = 10**6  # in a watt
XGMI_BANDWIDTH = 50000  # MB/s
VENDOR_NAME = "Advanced Micro Devices Inc. [AMD/ATI]"
# The readings behind each kind of temperature and memory, in the order of the library's numbers.
TEMPERATURES = {
    "edge": "edge_temperature",
    "hotspot": "junction_temperature",
    "mem": "memory_temperature",
}
MEMORIES = {"vram": "vram", "visible_vram": "vis_vram", "gtt": "gtt"}
# AMD SMI's own version, by ROCm release.
_VERSIONS = """23.4.2, 24.5.1 since 6.1, 24.6.3 since 6.2, 24.7.1 since 6.3, 25.5.1 since 6.4,
    26.0.0 since 7.0"""


def version(machine: Machine) -> str:
    return latest_in(rocm_release(machine), _VERSIONS)


def uuid(device: SmiGpu) -> str:
    """The board's serial, laid around the device id. Its partitions all have the same."""
    serial, device_id = f"{device.gpu.unique_id:016x}", device.gpu.model.device_id
    return f"{serial[:2]}ff{device_id:04x}-0000-1000-80{serial[2:4]}-{serial[4:]}"


def kfd_info(device: SmiGpu) -> Fields:
    gpu = device.gpu
    return {"kfd_id": gpu.gpu_id, "node_id": gpu.kfd_node, "current_partition_id": gpu.partition_id}


def enumeration_info(seen: Observed, device: SmiGpu) -> Fields:
    gpu, in_kfd_order = device.gpu, [each.index for each in seen.stacks["amd"].listed]
    return {
        "drm_render": gpu.render,
        "drm_card": gpu.card,
        "hsa_id": gpu.kfd_node,
        "hip_id": in_kfd_order.index(gpu.index),
        "hip_uuid": gpu.uuid,
    }


def asic_info(machine: Machine, device: SmiGpu) -> Fields:
    gpu, model = device.gpu, device.gpu.model
    return {
        "market_name": gpu.name,
        "vendor_id": model.vendor_id,
        "vendor_name": VENDOR_NAME,
        "subvendor_id": model.subsystem_vendor_id,
        "device_id": model.device_id,
        "subsystem_id": model.subsystem_id,
        "rev_id": model.revision,
        "asic_serial": f"0x{gpu.unique_id:016X}" if gpu.unique_id else None,
        "oam_id": [g.pci for g in machine.boards].index(gpu.pci) if model.xgmi else None,
        "num_of_compute_units": gpu.compute_units,
        "target_graphics_version": gpu.gfx,
    }


def pcie_info(device: SmiGpu) -> Fields:
    """Speeds are in MT/s."""
    model = device.gpu.model
    speed = round(float(LINK_SPEEDS[model.pcie_generation]) * 1000)
    return {
        **dict.fromkeys(("max_pcie_width", "pcie_width"), LANES),
        **dict.fromkeys(("max_pcie_speed", "pcie_speed"), speed),
        "pcie_interface_version": model.pcie_generation,
        "max_pcie_interface_version": model.pcie_generation,
        "slot_type": "OAM" if model.xgmi else "PCIE",
    }


def vbios_info(device: SmiGpu) -> Fields:
    gpu = device.gpu
    return {"name": gpu.name, "build_date": None, "part_number": gpu.model.vbios, "version": None}


def driver_info(seen: Observed) -> Fields:
    return {"driver_name": "amdgpu", "driver_version": module_version(seen) or seen.machine.kernel}


def board_info(device: SmiGpu) -> Fields:
    model = device.gpu.model
    return {
        **dict.fromkeys(("model_number", "product_serial", "fru_id")),
        "product_name": model.pci_name if model.virtual_function else device.gpu.name,
        "manufacturer_name": VENDOR_NAME,
    }


def partitions(device: SmiGpu) -> Fields:
    compute, memory = map(device.of_board, (device.gpu.partition, device.gpu.memory_partition))
    return {
        "compute_partition": compute and compute.upper(),
        "memory_partition": memory and memory.upper(),
        "partition_id": device.gpu.partition_id,
    }


def megabytes(size: int | None) -> int | None:
    return size and size // MIB


def vram_info(device: SmiGpu) -> Fields:
    model = device.gpu.model
    return {
        "vram_type": model.vram_type,
        "vram_size": megabytes(device.read("vram")),
        "vram_bit_width": model.vram_width,
    }


def engine_usage(device: SmiGpu) -> Fields:
    return {
        "gfx_activity": device.read("utilization"),
        "umc_activity": device.read("memory_utilization"),
        "mm_activity": None,
    }


def power_cap_info(device: SmiGpu) -> Fields:
    watts = device.read("power_cap")
    caps = dict.fromkeys(
        ("power_cap", "default_power_cap", "max_power_cap"), watts and watts * MICROWATTS
    )
    return {**caps, "min_power_cap": 0, "dpm_cap": 0}


def power_info(device: SmiGpu) -> Fields:
    """Power is in watts, but for the limit, which is in microwatts."""
    watts = device.read("power")
    return {
        "socket_power": watts,
        "current_socket_power": watts if device.power_is_current else None,
        "average_socket_power": None if device.power_is_current else watts,
        "gfx_voltage": device.read("voltage"),
        "soc_voltage": None,
        "mem_voltage": None,
        "power_limit": power_cap_info(device)["power_cap"],
    }


def clk_info(device: SmiGpu, name: str) -> Fields:
    """`name` is "clock" or "memory_clock"."""
    return {"clk": device.read(name), "min_clk": None, "max_clk": getattr(device.gpu.model, name)}


def error_count() -> Fields:
    return {f"{kind}_count": 0 for kind in ("correctable", "uncorrectable", "deferred")}


def processes(machine: Machine, device: SmiGpu) -> list[Fields]:
    if not workload.is_shown(machine, device.gpu):
        return []
    return [
        {
            "name": workload.NAME,
            "pid": workload.PID,
            **dict.fromkeys(("mem", "vram_mem"), device.gpu.vram_used),
            **dict.fromkeys(("gtt_mem", "cpu_mem", "gfx", "enc"), 0),
        }
    ]
