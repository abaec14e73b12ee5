"""amd-smi monitor: a row for each GPU, with the columns of the machine's ROCm."""

from collections.abc import Collection
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from e2e_harness.base.releases import Release, rows_in
from e2e_harness.fake_tools.outcomes import lines
from e2e_harness.fake_tools.programs.amd import amd_smi_sections as sections
from e2e_harness.fake_tools.programs.amd.amd_smi_faults import with_faults
from e2e_harness.fake_tools.programs.amd.amd_smi_releases import for_json_of
from e2e_harness.fake_tools.programs.amd.amd_smi_sections import Quantity, Record, spoken
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu
from e2e_harness.fake_tools.programs.amd.driver import rocm_release
from e2e_harness.fake_tools.programs.function_faults import function_faults
from e2e_harness.machine.observed import Observed

OPTIONS = (
    "-p|--power-usage -t|--temperature -u|--gfx -m|--mem -n|--encoder -d|--decoder -e|--ecc "
    "-v|--vram-usage -r|--pcie"
)
_USUAL = "*"  # in place of an option: a call that names no column
# Each column's key, its heading and width, the options that show it, and its place in `_readings`.
_COLUMNS = """
    xcp                 XCP          5 always            partition.partition_id  since 7.0
    power_usage         POWER        7 *,power-usage     power.socket_power
    max_power           PWR_CAP      9 power-usage       limit.socket_power      since 7.0
    hotspot_temperature GPU_TEMP    10 *,temperature     temperature.hotspot     until 6.4
    memory_temperature  MEM_TEMP    10 *,temperature     temperature.mem         until 6.4
    hotspot_temperature GPU_T        8 *,temperature     temperature.hotspot     since 6.4
    memory_temperature  MEM_T        8 *,temperature     temperature.mem         since 6.4
    gfx                 GFX_UTIL    10 *,gfx             usage.gfx_activity      until 6.4
    gfx_clock           GFX_CLOCK   11 *,gfx             clock.gfx_0.clk         until 6.4
    mem                 MEM_UTIL    10 *,mem             usage.umc_activity      until 6.4
    mem_clock           MEM_CLOCK   11 *,mem             clock.mem_0.clk         until 6.4
    gfx_clk             GFX_CLK     10 *,gfx             clock.gfx_0.clk         since 6.4
    gfx                 GFX%         7 *,gfx             usage.gfx_activity      since 6.4
    mem                 MEM%         7 *,mem             usage.umc_activity      since 6.4
    mem_clock           MEM_CLOCK   11 mem               clock.mem_0.clk         since 6.4
    encoder             ENC_UTIL    10 *,encoder         unknown                 until 6.4
    encoder_clock       ENC_CLOCK   11 *,encoder         unknown                 until 6.4
    decoder             DEC_UTIL    10 *,decoder         unknown                 until 6.4
    decoder_clock       DEC_CLOCK   11 *,decoder         unknown                 until 6.4
    encoder             ENC%         7 *,encoder         unknown                 since 6.4
    decoder             DEC%         7 *,decoder         unknown                 since 6.4
    vclock              VCLOCK      10 encoder,decoder   unknown                 since 6.4
    dclock              DCLOCK      10 encoder,decoder   unknown                 since 6.4
    throttle_status     THROTTLE    13 *                 power.throttle_status   until 6.2
    single_bit_ecc      SINGLE_ECC  12 *,ecc             ecc.total_correctable_count    until 6.4
    double_bit_ecc      DOUBLE_ECC  12 *,ecc             ecc.total_uncorrectable_count  until 6.4
    pcie_replay         PCIE_REPLAY 13 *,ecc             replays                 until 6.4
    single_bit_ecc      SINGLE_ECC  12 ecc               ecc.total_correctable_count    since 6.4
    double_bit_ecc      DOUBLE_ECC  12 ecc               ecc.total_uncorrectable_count  since 6.4
    pcie_replay         PCIE_REPLAY 13 ecc               replays                 since 6.4
    vram_used           VRAM_USED   11 *,vram-usage      mem_usage.used_vram     until 6.4
    vram_total          VRAM_TOTAL  12 *,vram-usage      mem_usage.total_vram    until 6.4
    vram_used           VRAM_USED   11 vram-usage        mem_usage.used_vram     since 6.4
    vram_free           VRAM_FREE   12 vram-usage        mem_usage.free_vram     since 7.0
    vram_total          VRAM_TOTAL  12 vram-usage        mem_usage.total_vram    since 6.4
    vram_percent        VRAM%        9 vram-usage        vram_share              since 7.0
    vram_usage          VRAM_USAGE  16 *                 vram_usage              since 6.4
    pcie_tx             PCIE_TX     10 *,pcie            unknown                 until 6.1.2
    pcie_rx             PCIE_RX     10 *,pcie            unknown                 until 6.1.2
    pcie_bw             PCIE_BW     10 *,pcie            unknown       since 6.1.2 until 6.3
    pcie_bw             PCIE_BW     12 *,pcie            unknown       since 6.3 until 6.4
    pcie_bw             PCIE_BW     12 pcie              unknown                 since 6.4
"""


class _Column(NamedTuple):
    key: str
    heading: str
    width: int
    place: str


def report(seen: Observed, devices: list[SmiGpu], options: Collection[str], style: str) -> str:
    release = rocm_release(seen.machine)
    columns = _columns(release, {"always", *(options or [_USUAL])})
    records = [_record(_readings(seen, device), columns, style) for device in devices]
    if style == "text":
        head = "".join(column.heading.rjust(column.width) for column in columns)
        rows = ("".join(spoken(r[c.key]).rjust(c.width) for c in columns) for r in records)
        return lines([head, *rows])
    if style == "json":
        return sections.as_json(for_json_of(release, records))
    return sections.as_csv(records)


def _columns(release: Release, asked: set[str]) -> list[_Column]:
    rows = map(str.split, rows_in(release, _COLUMNS.strip().splitlines()))
    return [_Column("gpu", "GPU", 3, "gpu")] + [
        _Column(key, heading, int(width), place)
        for key, heading, width, options, place in rows
        if asked.intersection(options.split(","))
    ]


def _readings(seen: Observed, device: SmiGpu) -> dict[str, Any]:
    """What `static` and `metric` say, and what only `monitor` works out."""
    faults = function_faults(seen.machine, "libamd_smi")
    found: dict[str, Any] = with_faults(
        faults, sections.static(seen, device) | sections.metric(device)
    )
    replays = None if device.gpu.model.is_igpu else device.text("replays", 0)
    found |= {"gpu": device.number, "replays": replays}
    found |= dict.fromkeys(("unknown", "vram_share", "vram_usage"))
    used, total = (found["mem_usage"][f"{kind}_vram"] for kind in ("used", "total"))
    if isinstance(used, Quantity) and isinstance(total, Quantity) and total.value:
        found["vram_share"] = Quantity(round(used.value / total.value, 2), "%")  # as the real one
        found["vram_usage"] = f"{used.value / 1024:5.1f}/{total.value / 1024:5.1f} GB"
    return found


def _record(readings: dict[str, Any], columns: list[_Column], style: str) -> Record:
    record: Record = {c.key: reduce(getitem, c.place.split("."), readings) for c in columns}
    if style != "text" and "vram_usage" in record:  # only the table has the two in one column
        del record["vram_usage"]
        for kind in ("used", "total"):
            size = readings["mem_usage"][f"{kind}_vram"]
            if isinstance(size, Quantity):
                size = Quantity(round(size.value / 1024, 1), "GB")
            record[f"vram_{kind}"] = size
    return record
