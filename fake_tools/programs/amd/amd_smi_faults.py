"""Which of amd-smi's values come from which function of libamd_smi, and so fail with it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from e2e_harness.fake_tools.programs.amd.amd_smi_sections import Record
from e2e_harness.fake_tools.programs.function_faults import HUNG_VALUE
from e2e_harness.machine.faults import HUNG

ALWAYS_CALLED = ("amdsmi_init", "amdsmi_get_socket_handles", "amdsmi_get_processor_handles")
# Globs for the places in a record, by the function's name less `amdsmi_get_`.
PLACES = {
    "clock_info": "clock.*",
    "gpu_accelerator_partition_profile": "partition.partition_id",
    "gpu_activity": "usage.*",
    "gpu_asic_info": "asic.*",
    "gpu_board_info": "board.*",
    "gpu_compute_partition": "partition.compute_partition",
    "gpu_device_bdf": "bdf bus.bdf",
    "gpu_device_uuid": "uuid",
    "gpu_driver_info": "driver.*",
    "gpu_enumeration_info": "render card hsa_id hip_id hip_uuid",
    "gpu_fan_rpms": "fan.rpm",
    "gpu_fan_speed": "fan.speed fan.usage",
    "gpu_fan_speed_max": "fan.max fan.usage",
    "gpu_kfd_info": "kfd_id node_id partition_id",
    "gpu_memory_partition": "partition.memory_partition",
    "gpu_memory_total": "mem_usage.total_* mem_usage.free_*",
    "gpu_memory_usage": "mem_usage.used_* mem_usage.free_*",
    "gpu_perf_level": "perf_level",
    "gpu_process_list": "process_info*",
    "gpu_topo_numa_affinity": "numa.affinity",
    "gpu_total_ecc_count": "ecc.*",
    "gpu_vbios_info": "vbios.*",
    "gpu_vram_info": "vram.*",
    "pcie_info": "pcie.* bus.*pcie* bus.slot_type",
    "power_cap_info": "limit.*",
    "power_info": "power.socket_power power.*_voltage",
    "temp_metric": "temperature.*",
}


def with_faults(faults: Mapping[str, str], record: Record, above: str = "") -> Record:
    """Return the record without the values that come from failing functions."""
    shown: Record = {}
    for key, value in record.items():
        if isinstance(value, dict):
            shown[key] = with_faults(faults, value, f"{above}{key}.")
        elif errors := [error for name, error in faults.items() if _gives(name, above + key)]:
            shown[key] = HUNG_VALUE if HUNG in errors else None
        else:
            shown[key] = value
    return shown


def _gives(function: str, place: str) -> bool:
    globs = PLACES.get(function.removeprefix("amdsmi_get_"), "").split()
    return any(fnmatchcase(place, glob) for glob in globs)
