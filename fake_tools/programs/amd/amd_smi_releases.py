"""How the keys of amd-smi's `list`, `static` and `metric` differ from those of ROCm 6.4."""

from typing import Any

from e2e_harness.base.releases import Release, rows_in
from e2e_harness.fake_tools.programs.amd.amd_smi_sections import Quantity, Record

_FIRST_WITH_UNITS = (6, 1)  # in JSON
_NOWHERE = "-"
# A dotted place in a record, and where other releases have it. The rows apply in turn.
_MOVES = """
    kfd_id                         -                               until 6.3
    node_id                        -                               until 6.3
    partition_id                   -                               until 6.3
    asic.subsystem_id              -                               until 6.3
    asic.num_compute_units         -                               until 6.3
    asic.target_graphics_version   -                               until 6.3
    partition.partition_id         -                               until 6.3
    vram.bit_width                 -                               until 6.3
    limit.min_power                -                               until 6.1.1
    ecc.total_deferred_count       -                               until 6.1.1
    clock.gfx_0                    clock.gfx                       until 6.1.1
    clock.mem_0                    clock.mem                       until 6.1.1
    clock.gfx.clk                  clock.gfx.cur_clk               until 6.1
    clock.mem.clk                  clock.mem.cur_clk               until 6.1
    bus.max_pcie_width             bus.max_pcie_lanes              until 6.1
    limit.socket_power             limit.current_power             until 6.1
    driver.name                    driver.driver_name              until 6.1
    driver.version                 driver.driver_version           until 6.1
    vram.type                      vram.vram_type                  until 6.1
    vram.vendor                    vram.vram_vendor                until 6.1
    vram.size                      vram.vram_size_mb               until 6.1
    usage.gfx_activity             usage.gfx_usage                 until 6.1
    usage.umc_activity             usage.mem_usage                 until 6.1
    usage.mm_activity              usage.mm_ip_usage               until 6.1
    power.socket_power             power.current_power             until 6.1
    power.gfx_voltage              power.current_gfx_voltage       until 6.1
    power.soc_voltage              power.current_soc_voltage       until 6.1
    power.mem_voltage              power.current_mem_voltage       until 6.1
    pcie.width                     pcie.current_lanes              until 6.1
    pcie.speed                     pcie.current_speed              until 6.1
    ecc.total_correctable_count    ecc.total_correctable           until 6.1
    ecc.total_uncorrectable_count  ecc.total_uncorrectable         until 6.1
    partition.compute_partition    partition.accelerator_partition since 7.0
    vbios                          ifwi                            since 7.1
    limit.max_power                limit.ppt0.max_power_limit      since 7.2
    limit.min_power                limit.ppt0.min_power_limit      since 7.2
    limit.socket_power             limit.ppt0.socket_power_limit   since 7.2
"""


def with_keys_of(release: Release, record: Record) -> Record:
    for move in rows_in(release, _MOVES.strip().splitlines()):
        record = _moved(record, *move.split())
    return record


def for_json_of(release: Release, value: object) -> object:
    """The value, with bare numbers if the release's JSON has no units."""
    if release >= _FIRST_WITH_UNITS:
        return value
    if isinstance(value, dict):
        return {key: for_json_of(release, item) for key, item in value.items()}
    if isinstance(value, list):
        return [for_json_of(release, item) for item in value]
    return value.value if isinstance(value, Quantity) else value


def _moved(record: Record, old: str, new: str) -> Record:
    """Move the value at the dotted place `old` to `new`, and keep the order of the keys."""
    (old_key, _, old_rest), (new_key, _, new_rest) = old.partition("."), new.partition(".")
    moved: dict[str, Any] = {}
    for key, value in record.items():
        if key != old_key:
            moved[key] = value
        elif isinstance(value, dict) and old_rest:
            moved[key] = _moved(value, old_rest, new_rest or _NOWHERE)
        elif new != _NOWHERE:
            moved[new_key] = moved.get(new_key, {}) | {new_rest: value} if new_rest else value
    return moved
