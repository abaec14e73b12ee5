"""What a capture reads. Nothing else is opened: no account, log, home folder or network setting.

Beside these it reads whatever the templates make under /sys, so a new template needs no entry.
"""

import re

from e2e_harness.probe.disk import DRM, KFD
from e2e_harness.probe.pci import PCI

CONFIG_BYTES = 64  # all that a plain user gets; root's 4,096 hold the board's serial


def _under(folder: str, names: str) -> list[str]:
    return [f"{folder}/{name}" for name in names.split()]


_NODE = "name gpu_id properties */[0-9]*/properties mem_banks/*/used_memory"
_NODE_FOLDERS = "caches io_links p2p_links mem_banks perf"
_PCI_DEVICE = """
    vendor device class revision subsystem_vendor subsystem_device modalias uevent irq enable config
    resource numa_node local_cpu* *_link_speed *_link_width power_state power/control
    power/runtime_status boot_vga driver subsystem physfn sriov_*vfs
"""
_GPU = """
    vbios_version product_name product_number serial_number unique_id mem_info_* *_busy_percent
    power_dpm_* pp_dpm_* pp_cur_state pp_num_states pp_features pp_od_clk_voltage
    pp_power_profile_mode gpu_od/*/* *_partition xgmi_device_id xgmi_physical_id xgmi_hive_info
    xgmi_hive_info/xgmi_hive_id fw_version/* pcie_replay_count ip_discovery/die/*/*
    ip_discovery/die/*/[0-9]*/*/* hwmon/*/[ct]*[0-9]_* hwmon/*/[fip]*[0-9]* hwmon/*/name
    hwmon/*/uevent hwmon/*/device hwmon/*/subsystem
"""
_MODULE = "initstate version srcversion refcnt coresize taint"

PATTERNS = (
    *_under(KFD, "dev uevent topology/generation_id topology/system_properties"),
    *_under(f"{KFD}/topology/nodes/*", f"{_NODE} {_NODE_FOLDERS}"),
    *_under(f"{PCI}/*", _PCI_DEVICE),
    *_under(f"{DRM}/*[0-9]", "dev uevent subsystem status enabled"),
    *_under(f"{DRM}/card*/device", _PCI_DEVICE + _GPU),
    *_under("/sys/module/amdgpu", _MODULE),
    *_under("/sys/module/nvidia*", _MODULE),
    *_under("/sys/devices/system/cpu/cpu[0-9]*", "online node[0-9]* topology/*"),
    *_under("/sys/devices/system/node/node[0-9]*", "cpu[0-9]* cpulist cpumap distance"),
    *_under("/proc", "version cpuinfo meminfo cmdline modules sys/kernel/osrelease"),
    *_under("/proc/driver/nvidia", "version gpus/*/information"),
    *_under("/proc/driver/nvidia/capabilities/gpu*/mig/gi*", "access ci*/access"),
    *("/etc/os-release", "/usr/lib/os-release", "/opt/rocm-*/.info/version"),
)

# The kernel's command line can hold addresses and secrets, so only these words of it are kept.
_BOOT_WORD = re.compile(
    r"(BOOT_IMAGE|(amd_|intel_)?iommu|pci|pcie_\w+|numa_balancing|(modprobe\.|module_)blacklist"
    r"|(amdgpu|amdttm|ttm|radeon|nouveau|nvidia[\w-]*)\.\w+|nomodeset|ro|rw|quiet)(=.*)?"
)
# An archiver believes sysfs that each file is a page long, and fills it up. lspci dies of that.
_PAGE_PADDING = re.compile(rb"(?<=\n)\0+\Z")


def allowed_part(path: str, content: bytes) -> bytes:
    """The part of a file that a capture may keep."""
    if path.endswith("/config"):
        return content[:CONFIG_BYTES]
    if path == "/proc/cmdline":
        words = filter(_BOOT_WORD.fullmatch, content.decode(errors="replace").split())
        return f"{' '.join(words)}\n".encode()
    return _PAGE_PADDING.sub(b"", content)
