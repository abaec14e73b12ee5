"""rocm-smi's tables: the concise one, the hardware one, and the links between GPUs."""

from collections.abc import Sequence

from e2e_harness.base.releases import Release, latest_in, rows_in
from e2e_harness.fake_tools.programs.amd.devices import FAN_LEVELS, SmiGpu, SmiLink
from e2e_harness.fake_tools.programs.amd.rocm_smi_sections import (
    device_id,
    has_socket_power,
    vbios,
    vram_percent,
)

HEADER, FOOTER = "ROCm System Management Interface", "End of ROCm SMI Log"
_WIDTHS = "80, 84 since 5.6, 90 since 6.0"
_ITALIC, _PLAIN = "\x1b[3m", "\x1b[0m"
_STATE = ("Temp", "Power", "Partitions")  # the readings with a second line of heading
_OTHERS = ("SCLK", "MCLK", "Fan", "Perf", "PwrCap", "VRAM%", "GPU%")
_READINGS = (*_STATE, *_OTHERS)
_FIRST_WITH_TWO_HEADINGS, _FIRST_WITH_IDS = (6, 0), (6, 1, 1)
_FIRST_WITH_ONE_WORD, _FIRST_TO_ASK_KFD = (6, 4, 1), (7, 0)  # for no reading; for a device id
_EDGE_HEADINGS = "Temp, Temp (DieEdge) since 5.5"
_HARDWARE = (
    *("GPU", "NODE since 6.1.1", "DID", "DREV since 6.0 until 6.1.1", "GUID since 6.1.1"),
    *("GFX VER since 6.1.1", "GFX RAS", "SDMA RAS", "UMC RAS", "VBIOS", "BUS"),
    "PARTITION ID since 6.1.1",
)

# By option: what is measured, its name in JSON, and the attribute of a Link.
MATRICES = {
    "showtopoweight": ("Weight", "Weight", "weight"),
    "showtopohops": ("Hops", "Hops", "hops"),
    "showtopotype": ("Link Type", "Link type", "kind"),
}


def width_in(release: Release) -> int:
    return int(latest_in(release, _WIDTHS))


def rule(title: str, width: int) -> str:
    """A line of `=`, always of even length, with the title in its middle."""
    text = f" {title} " if title else ""
    return text.ljust(len(text) + len(text) % 2, "=").center(width + width % 2, "=")


def concise(devices: Sequence[SmiGpu], release: Release) -> list[str]:
    """In ROCm 6.0 a device has two lines, with its model where later ones have its ids."""
    if release < _FIRST_WITH_TWO_HEADINGS:
        head = ["GPU", latest_in(release, _EDGE_HEADINGS), "AvgPwr", *_OTHERS]
        rows = _aligned([head, *map(_in_one_line, devices)])
        return _framed("Concise Info", rows, width_in(release))
    sensor = "Junction" if devices and devices[0].power_is_current else "Edge"
    power = "Socket" if devices and has_socket_power(devices[0]) else "Avg"
    rest = [""] * len(_OTHERS)
    if release >= _FIRST_WITH_IDS:
        below = ["", "", "(DID,", "GUID)", f"({sensor})", f"({power})", "(Mem, Compute, ID)"]
        table = [["Device", "Node", "IDs", "", *_READINGS], below + rest]
        table += [_with_ids(device, sensor, release) for device in devices]
    else:
        below = ["", "Name (20 chars)", f"({sensor})", f"({power})", "(Mem, Compute)"]
        table = [["Device", "[Model : Revision]", *_READINGS], below + rest]
        table += [row for device in devices for row in _two_lines(device, sensor)]
    first, second, *rows = _aligned(table)
    body = [first, f"{_ITALIC}{second}{_PLAIN}", rule("", len(first)), *rows]
    return _framed("Concise Info", body, len(first))


def hardware(devices: Sequence[SmiGpu], release: Release) -> list[str]:
    head = list(rows_in(release, _HARDWARE))
    cells = [_hardware(device, release) for device in devices]
    rows = _aligned([head, *([each[name] for name in head] for each in cells)])
    width = len(rows[0]) if release >= _FIRST_WITH_IDS else width_in(release)
    return _framed("Concise Hardware Info", rows, width)


def matrix(devices: Sequence[SmiGpu], links: list[list[SmiLink]], attribute: str) -> list[str]:
    names = [f"GPU{device.number}" for device in devices]
    rows = [
        f"{name:<7}" + "".join(f"{getattr(to, attribute) if to.hops else 0:<13}" for to in row)
        for name, row in zip(names, links, strict=True)
    ]
    return [" " * 7 + "".join(f"{name:<13}" for name in names), *rows]


def _framed(title: str, body: list[str], width: int) -> list[str]:
    return [rule(HEADER, width), rule(title, width), *body, rule("", width), rule(FOOTER, width)]


def _aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) + 2 for column in zip(*rows, strict=True)]
    return ["".join(map(str.ljust, map(str, row), widths)) for row in rows]


def _with_ids(device: SmiGpu, sensor: str, release: Release) -> list[str]:
    gpu, chip = device.gpu, device_id(device, asks_kfd=release >= _FIRST_TO_ASK_KFD)
    readings = _readings(device, sensor, gpu.partition_id)
    if release >= _FIRST_WITH_ONE_WORD:
        readings = ["N/A" if each in ("None", "Unsupported") else each for each in readings]
    return [str(device.number), str(gpu.kfd_node), f"{chip}, ", str(gpu.gpu_id), *readings]


def _in_one_line(device: SmiGpu) -> list[str]:
    degrees, power, _, *others, memory, use = _readings(device, "Edge")
    return [str(device.number), degrees.replace("°C", "c"), power, *others, memory.rjust(4), use]


def _two_lines(device: SmiGpu, sensor: str) -> list[list[str]]:
    model = device.gpu.model
    ids = f"[{model.device_id:#06x} : {model.revision:#04x}]"
    name = ["", model.product[:20], *[""] * len(_READINGS)]
    return [[str(device.number), ids, *_readings(device, sensor)], name]


def _readings(device: SmiGpu, sensor: str, *partition: int) -> list[str]:
    gpu, fan = device.gpu, device.fan_level

    def shown(name: str, layout: str, otherwise: str = "N/A") -> str:
        value = vram_percent(device) if name == "percent" else device.read(name)
        return otherwise if value is None else layout.format(value)

    modes = [
        (device.of_board(mode) or "n/a").upper() for mode in (gpu.memory_partition, gpu.partition)
    ]
    return [
        *(shown(f"{sensor.lower()}_temperature", "{:.1f}°C"), shown("power", "{:.1f}W")),
        ", ".join([*modes, *map(str, partition)]),
        *(shown("clock", "{}Mhz", "None"), shown("memory_clock", "{}Mhz", "None")),
        *(f"{round(100 * fan / FAN_LEVELS, 2)}%" if fan else "0%", device.performance_level),
        shown("power_cap", "{:.1f}W", "Unsupported"),
        *(shown("percent", "{}%"), shown("utilization", "{}%", "Unsupported")),
    ]


def _hardware(device: SmiGpu, release: Release) -> dict[str, object]:
    gpu, model = device.gpu, device.gpu.model
    chip = device_id(device, asks_kfd=release >= _FIRST_TO_ASK_KFD)
    has_ras = device.of_board(model.xgmi)
    return {
        "GPU": device.number,
        "NODE": gpu.kfd_node,
        "DID": chip if release >= _FIRST_WITH_IDS else f"{model.device_id:x}",
        "DREV": f"{model.revision:x}",
        "GUID": gpu.gpu_id,
        "GFX VER": gpu.gfx,
        **dict.fromkeys(("GFX RAS", "SDMA RAS", "UMC RAS"), "ENABLED" if has_ras else "N/A"),
        "VBIOS": vbios(device),
        "BUS": device.bdf.upper(),
        "PARTITION ID": gpu.partition_id,
    }
