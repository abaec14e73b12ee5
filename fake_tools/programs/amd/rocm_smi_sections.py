"""What each `rocm-smi --show...` prints for one device, in the order in which it prints them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from e2e_harness.base.releases import Release, dated
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu
from e2e_harness.machine.pci import VENDOR_NAMES

Line = tuple[str, object]  # a label with no value is a remark, which JSON and CSV leave out
_UNSUPPORTED = "Not supported on the given system"
_MEMORY_TYPES = {"VRAM": "vram", "VIS_VRAM": "vis_vram", "GTT": "gtt"}


class Section(NamedTuple):
    option: str  # as `options.parse` takes it, and then the releases that have this section
    title: str
    lines: Callable[[SmiGpu], Iterator[Line]]

    @property
    def name(self) -> str:
        return self.option.rpartition("--")[2].rstrip("+")


def sections_in(release: Release) -> list[Section]:
    found = ((section, *dated(section.option, release)) for section in _SECTIONS)
    return [section._replace(option=option) for section, option, holds in found if holds]


def vram_percent(device: SmiGpu) -> int | None:
    total, used = device.read("vram"), device.read("vram_used")
    return 100 * used // total if total and used is not None else None


def memory(kinds: list[str]) -> Callable[[SmiGpu], Iterator[Line]] | None:
    """The lines of `--showmeminfo KINDS`, or None if one is no kind of memory."""
    wanted = list(_MEMORY_TYPES) if "all" in kinds else [kind.upper() for kind in kinds]

    def lines(device: SmiGpu) -> Iterator[Line]:
        for kind in wanted:
            name = _MEMORY_TYPES[kind]
            for label, key in (("Total Memory", name), ("Total Used Memory", f"{name}_used")):
                yield _or(device.read(key), f"{kind} {label} (B)", f"{kind} {label} (B)")

    return lines if _MEMORY_TYPES.keys() >= set(wanted) else None


def _or(value: object, label: str, remark: str) -> Line:
    return (remark, None) if value is None else (label, value)


def _float(value: int | None) -> float | None:
    return None if value is None else float(value)


def device_id(device: SmiGpu, *, asks_kfd: bool) -> str:
    """Only a release that asks KFD has the id of a bare partition."""
    return "N/A" if device.is_bare and not asks_kfd else f"{device.gpu.model.device_id:#06x}"


def has_socket_power(device: SmiGpu) -> bool:
    """Whether it has `power1_input`, which rocm-smi prefers to the average."""
    return device.power_is_current or device.gpu.model.integrated


def vbios(device: SmiGpu) -> str:
    return device.of_board(device.gpu.model.vbios) or "N/A"


def _ids(device: SmiGpu, *, asks_kfd: bool = True) -> Iterator[Line]:
    gpu = device.gpu
    yield "Device Name", f"\t\t{gpu.name}"
    yield "Device ID", f"\t\t{device_id(device, asks_kfd=asks_kfd)}"
    yield "Device Rev", "\t\t" + (device.of_board(f"{gpu.model.revision:#04x}") or "N/A")
    yield "Subsystem ID", "\t" + (device.of_board(f"{gpu.model.subsystem_id:#06x}") or "N/A")
    yield "GUID", f"\t\t{gpu.gpu_id}"


def _bare_ids(device: SmiGpu) -> Iterator[Line]:
    yield "Device ID", hex(device.gpu.model.device_id)
    yield "Device Rev", hex(device.gpu.model.revision)


def _bare_product(device: SmiGpu) -> Iterator[Line]:
    """The model is that of the board, where later releases give that of the chip."""
    later = dict(_product(device))
    yield "Card series", f"\t\t{device.gpu.model.pci_name}"
    yield "Card model", f"\t{later['Subsystem ID']}"
    yield "Card vendor", later["Card Vendor"]
    yield "Card SKU", later["Card SKU"]


def _product(device: SmiGpu, *, asks_kfd: bool = True) -> Iterator[Line]:
    gpu, ids = device.gpu, dict(_ids(device, asks_kfd=asks_kfd))
    parts = vbios(device).split("-")
    yield "Card Series", ids["Device Name"]
    yield "Card Model", ids["Device ID"]
    yield "Card Vendor", f"\t\t{VENDOR_NAMES[gpu.model.vendor_id]}"
    yield "Card SKU", f"\t\t{parts[1] if len(parts) == 3 else 'N/A'}"
    yield "Subsystem ID", ids["Subsystem ID"]
    yield "Device Rev", ids["Device Rev"]
    yield "Node ID", f"\t\t{gpu.kfd_node}"
    yield "GUID", ids["GUID"]
    yield "GFX Version", f"\t\t{gpu.gfx}"


def _temperatures(device: SmiGpu) -> Iterator[Line]:
    for sensor in ("edge", "junction", "memory"):
        if (value := device.read(f"{sensor}_temperature")) is not None:
            yield f"Temperature (Sensor {sensor}) (C)", float(value)


def _level(device: SmiGpu, clock: str, now: int) -> int:
    """Each clock's file lists two levels: idle, and the board's top speed."""
    return int(now == getattr(device.gpu.model, clock))


def _clocks(device: SmiGpu) -> Iterator[Line]:
    for name, key in (("mclk", "memory_clock"), ("sclk", "clock")):
        if (value := device.read(key)) is not None:
            yield f"{name} clock level: {_level(device, key, value)}", f"({value}Mhz)"


def _gpu_clock(device: SmiGpu) -> Iterator[Line]:
    if (value := device.read("clock")) is not None:
        yield "sclk clock level", f"{_level(device, 'clock', value)} ({value}Mhz)"


def _fan(device: SmiGpu) -> Iterator[Line]:
    percent = device.read("fan")
    if percent is None:
        yield "Not supported", None
    else:
        yield "Fan Level", f"{device.fan_level} ({percent}%)"
        yield "Fan RPM", device.fan_rpm


def _power(device: SmiGpu, *, knows_sockets: bool = True) -> Iterator[Line]:
    kind = "Current Socket" if knows_sockets and has_socket_power(device) else "Average"
    if device.read("power") is not None:
        yield f"{kind} Graphics Package Power (W)", _float(device.read("power"))
    elif device.gpu.first_on_board:
        yield "Average Graphics Package Power (W)", "N/A (Secondary die)"


def _memory_use(device: SmiGpu) -> Iterator[Line]:
    yield _or(vram_percent(device), "GPU Memory Allocated (VRAM%)", _UNSUPPORTED)
    activity = device.read("memory_utilization")
    yield _or(activity, "GPU Memory Read/Write Activity (%)", f"% memory use, {_UNSUPPORTED}")
    yield "Memory Activity", "N/A"


def _memory_activity(device: SmiGpu) -> Iterator[Line]:
    activity = device.read("memory_utilization")
    yield _or(activity, "GPU memory use (%)", f"% memory use, {_UNSUPPORTED}")
    yield "Memory Activity", "N/A"


def _numa(device: SmiGpu) -> Iterator[Line]:
    node = device.gpu.numa_node
    yield "(Topology) Numa Node", node if device.is_bare else device.text("numa_node", node)
    yield "(Topology) Numa Affinity", device.text("numa_node", device.numa_affinity)


def _one(
    option: str,
    title: str,
    label: str,
    value: Callable[[SmiGpu], object],
    remark: str = _UNSUPPORTED,
) -> Section:
    return Section(option, title, lambda device: iter([_or(value(device), label, remark)]))


def _partition(option: str, label: str, mode: Callable[[SmiGpu], str | None]) -> Section:
    def shown(device: SmiGpu) -> str | None:
        return (name := device.of_board(mode(device))) and name.upper()

    return _one(option, f"Current {label}", label, shown)


def _text(name: str, usual: object) -> Callable[[SmiGpu], object]:
    return lambda device: device.text(name, usual)


def _memory_partition(device: SmiGpu) -> str | None:
    return device.gpu.memory_partition


def _unique_id(device: SmiGpu) -> str:
    return hex(device.gpu.unique_id) if device.gpu.unique_id else "N/A"


def _serial(device: SmiGpu) -> object:
    gpu = device.gpu
    return device.text("serial", gpu.model.xgmi and gpu.unique_id % 10**12) or "N/A"


_SECTIONS = (
    _one("-i|--showid until 6.0", "ID", "GPU ID", lambda d: hex(d.gpu.model.device_id)),
    Section("-i|--showid since 6.0 until 6.1.1", "ID", _bare_ids),
    Section("-i|--showid since 6.1.1 until 7.0", "ID", partial(_ids, asks_kfd=False)),
    Section("-i|--showid since 7.0", "ID", _ids),
    _one("--showuniqueid", "Unique ID", "Unique ID", _unique_id),
    _one("-v|--showvbios", "VBIOS", "VBIOS version", vbios),
    Section("-t|--showtemp", "Temperature", _temperatures),
    Section("-c|--showclocks", "Current clock frequencies", _clocks),
    Section("-g|--showgpuclocks", "Current clock frequencies", _gpu_clock),
    Section("-f|--showfan", "Current Fan Metric", _fan),
    _one(
        "-p|--showperflevel",
        "Show Performance Level",
        "Performance Level",
        lambda d: d.performance_level,
    ),
    _one("-o|--showoverdrive", "OverDrive Level", "GPU OverDrive value (%)", _text("overdrive", 0)),
    _one(
        "-m|--showmemoverdrive",
        "OverDrive Level",
        "GPU Memory OverDrive value (%)",
        _text("memory_overdrive", 0),
    ),
    _one(
        "-M|--showmaxpower",
        "Power Cap",
        "Max Graphics Package Power (W)",
        lambda d: _float(d.read("power_cap")),
        "Max Graphics Package Power Unsupported",
    ),
    Section("-P|--showpower until 6.0", "Power Consumption", partial(_power, knows_sockets=False)),
    Section("-P|--showpower since 6.0", "Power Consumption", _power),
    _one(
        "-u|--showuse",
        "% time GPU is busy",
        "GPU use (%)",
        lambda d: d.read("utilization"),
        "GPU use Unsupported",
    ),
    Section("--showmemuse until 6.1.2", "Current Memory Use", _memory_activity),
    Section("--showmemuse since 6.1.2", "Current Memory Use", _memory_use),
    _one(
        "--showmemvendor", "Memory Vendor", "GPU memory vendor", _text("memory_vendor", "samsung")
    ),
    _one("--showreplaycount", "PCIe Replay Counter", "PCIe Replay Count", _text("replays", 0)),
    _one("--showserial", "Serial Number", "Serial Number", _serial),
    _one("--showvoltage", "Current voltage", "Voltage (mV)", lambda d: d.read("voltage")),
    _one("--showbus", "PCI Bus ID", "PCI Bus", lambda d: d.bdf.upper()),
    Section("--showmeminfo+", "Memory Usage (Bytes)", lambda d: iter(())),  # see `memory`
    Section("--showproduct|--showproductname until 6.1.1", "Product Info", _bare_product),
    Section(
        "--showproduct|--showproductname since 6.1.1 until 7.0",
        "Product Info",
        partial(_product, asks_kfd=False),
    ),
    Section("--showproduct|--showproductname since 7.0", "Product Info", _product),
    Section("--showtoponuma", "Numa Nodes", _numa),
    _partition("--showcomputepartition since 5.5", "Compute Partition", lambda d: d.gpu.partition),
    _partition("--shownpsmode since 5.6 until 6.0", "NPS Mode", _memory_partition),
    _partition("--showmemorypartition since 6.0", "Memory Partition", _memory_partition),
)
