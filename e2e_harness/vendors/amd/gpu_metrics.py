"""The binary `gpu_metrics` file, which gives a board's sensors in one read.

The layouts are those of the kernel's kgd_pp_interface.h. What a board does not report is all ones.
"""

import struct
from dataclasses import asdict, replace

from e2e_harness.base.releases import Release, latest_in, numbers
from e2e_harness.machine.model import Gpu, GpuModel, Machine
from e2e_harness.machine.pci_config import LANES, LINK_SPEEDS
from e2e_harness.machine.sensors import readings
from e2e_harness.vendors.amd.interfaces import amdgpu_release

SOC_CLOCK = 1500  # MHz
RPM_PER_PERCENT = 32
_UPTIME = 1000  # seconds

_LAST_PORTABLE = (6, 6)  # the `rocm-smi` of ROCm 5 aborts at what Instincts have after this Linux

# The layout of each kind of board, by release of Linux.
_REVISIONS = {
    "discrete": "none, 1.0 since 5.10, 1.1 since 5.13, 1.3 since 5.14",
    "partitionable": "1.3, 1.5 since 6.7, 1.7 since 6.13, 1.8 since 6.16",
    "integrated": "2.1",
    "strix": "3.0",
}
_SINCE_1_1 = """
    edge_temperature@4 junction_temperature@6 memory_temperature@8 utilization@16
    memory_utilization@18 zero@20 power@22 energy@24:Q time@32:Q clock@40 memory_clock@44
    clock@54 soc_clock@56 memory_clock@58 zero@68:I fan_speed@72 lanes@74 link_speed@76"""
_SINCE_1_5 = """
    junction_temperature@4 memory_temperature@6 power@10 utilization@12 memory_utilization@14"""
_SINCE_1_7 = f"""{_SINCE_1_5}
    energy@24:Q time@32:Q zero@64:I lanes@68 link_speed@70 die_clocks@296 soc_clock@312
    memory_clock@336 partitions@338"""
# By format and content revision: the size, then each reading as NAME@OFFSET, with :CODE in
# `struct`'s notation where it is not 16 bits wide. A clock may have an average and a current field.
_LAYOUTS: dict[Release, str] = {
    (1, 0): """80
        time@8:Q edge_temperature@16 junction_temperature@18 memory_temperature@20 utilization@28
        memory_utilization@30 zero@32 power@34 clock@40 memory_clock@44 clock@54 soc_clock@56
        memory_clock@58 zero@68:I fan_speed@72 lanes@74:B link_speed@75:B""",
    (1, 1): f"96 {_SINCE_1_1}",
    (1, 3): f"120 {_SINCE_1_1} voltage@106 zero@112:Q",
    (1, 5): f"""360 {_SINCE_1_5}
        zero@16:Q energy@88:Q time@96:Q zero@104:Q lanes@112 link_speed@114 die_clocks@312
        soc_clock@328 memory_clock@352""",
    (1, 7): f"2208 {_SINCE_1_7}",
    (1, 8): f"3872 {_SINCE_1_7}",
    (2, 1): """120
        centidegrees@4 centidegrees@6 utilization@28 zero@30 time@32:Q milliwatts@40 clock@64
        soc_clock@66 memory_clock@68 clock@76 soc_clock@78 memory_clock@80 zero@108:I""",
    (3, 0): """264
        centidegrees@4 centidegrees@6 utilization@42 zero@44 time@104:Q milliwatts@112:I clock@174
        soc_clock@176 memory_clock@186 top_clock@224""",
}


def release_of_layouts(machine: Machine) -> Release:
    """The release of Linux whose `gpu_metrics` and `pp_od_clk_voltage` the machine has."""
    release = amdgpu_release(machine)
    return release if machine.has_drivers_layouts else min(release, _LAST_PORTABLE)


def revision(machine: Machine, model: GpuModel) -> Release:
    """The layout that a board has, or nothing. Vega 10 and older ones have none."""
    target = model.gfx_version
    if (0, 0, 0) < target <= (9, 0, 0):
        return ()
    if model.is_igpu:
        kind = "strix" if target >= (11, 5, 0) else "integrated"
    else:
        kind = "partitionable" if model.dies > 1 else "discrete"
    return numbers(latest_in(release_of_layouts(machine), _REVISIONS[kind]))


def gpu_metrics(gpu: Gpu, layout: Release) -> bytes:
    size, *fields = _LAYOUTS[layout].split()
    data = bytearray(b"\xff" * int(size))
    struct.pack_into("<HBB", data, 0, len(data), *layout)
    values = _values(gpu)
    for field in fields:
        name, _, place = field.partition("@")
        offset, _, code = place.partition(":")
        packer = struct.Struct(f"<{code or 'H'}")
        if (value := values[name]) is not None:
            packed = packer.pack(min(value, 256**packer.size - 2))
            packed *= gpu.model.dies if name == "die_clocks" else 1
            data[int(offset) : int(offset) + len(packed)] = packed
    return bytes(data)


def _values(gpu: Gpu) -> dict[str, int | None]:
    now = replace(readings(gpu), power=0) if gpu.first_on_board else readings(gpu)
    return asdict(now) | {
        "zero": 0,  # throttling, video work and errors
        "time": _UPTIME * 10**9,
        "energy": now.power and now.power * _UPTIME * 2**16,
        "milliwatts": now.power and now.power * 1000,
        "centidegrees": now.edge_temperature and now.edge_temperature * 100,
        "die_clocks": now.clock,
        "partitions": gpu.model.dies // gpu.dies,
        "soc_clock": SOC_CLOCK,
        "top_clock": gpu.model.clock,
        "fan_speed": (now.fan or 0) * RPM_PER_PERCENT,
        "lanes": LANES,
        "link_speed": int(float(LINK_SPEEDS[gpu.model.pcie_generation]) * 10),
    }
