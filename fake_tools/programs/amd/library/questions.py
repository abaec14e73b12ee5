"""What drift asks of libamd_smi: what each device is, and its sensors. Processes are left out."""

from functools import cache

from e2e_harness.base.releases import Release
from e2e_harness.fake_tools.libraries.interface import LibraryCall
from e2e_harness.fake_tools.libraries.questions import (
    Argument,
    Asker,
    LibraryQuestion,
    LibrarySurvey,
    OutputLayout,
    Supplied,
    output,
)
from e2e_harness.fake_tools.programs.amd import values
from e2e_harness.fake_tools.programs.amd.driver import rocm_release
from e2e_harness.fake_tools.programs.amd.library.session import address_of, all_devices, device_at
from e2e_harness.fake_tools.programs.amd.library.tables import exports, layouts

_GPUS = 2  # a flag of amdsmi_init
_MOST_HANDLES = 256
_UUID_SIZE = 38
_FIRST = {0: ""}  # the first sensor, or the current reading
_MEMORIES = dict(enumerate(map(str.lower, values.MEMORIES)))
# Each function less amdsmi_get_, and its arguments after the device. A text names a layout.
_OF_DEVICE: dict[str, list[Argument | str]] = {
    "gpu_device_bdf": [output("bdf", "Q")],
    "gpu_bdf_id": [output("bdf_id", "Q")],
    "gpu_device_uuid": [OutputLayout({}, bytes([_UUID_SIZE])), output("uuid", f"{_UUID_SIZE}s")],
    "gpu_id": [output("device_id", "H")],
    "gpu_revision": [output("revision", "H")],
    "gpu_subsystem_id": [output("subsystem_id", "H")],
    "gpu_vendor_name": [output("vendor_name", "256s"), Supplied.ROOM],
    **{f"gpu_{name}": [name] for name in ("asic_info", "board_info", "vbios_info", "driver_info")},
    **{f"gpu_{name}": [name] for name in ("kfd_info", "enumeration_info", "vram_info")},
    "pcie_info": ["pcie_info"],
    "gpu_virtualization_mode": [output("mode", "I")],
    "gpu_xcd_counter": [output("dies", "H")],
    "gpu_compute_partition": [output("partition", "32s"), Supplied.ROOM],
    "gpu_memory_partition": [output("partition", "32s"), Supplied.ROOM],
    "gpu_memory_total": [_MEMORIES, output("total", "Q")],
    "gpu_memory_usage": [_MEMORIES, output("used", "Q")],
    "gpu_vram_usage": ["vram_usage"],
    "gpu_activity": ["engine_usage"],
    "gpu_busy_percent": [output("percent", "I")],
    "temp_metric": [dict(enumerate(values.TEMPERATURES)), _FIRST, output("degrees", "q")],
    "gpu_volt_metric": [_FIRST, _FIRST, output("millivolts", "q")],
    "power_info": ["power_info"],
    "power_cap_info": [_FIRST, "power_cap_info"],
    "clock_info": [{0: "graphics", 4: "memory"}, "clk_info"],
    "gpu_perf_level": [output("level", "I")],
    **{f"gpu_fan_{n}": [_FIRST, output(n, "q")] for n in ("speed", "speed_max", "rpms")},
    "gpu_total_ecc_count": ["error_count"],
    "gpu_metrics_info": ["gpu_metrics"],
}


@cache
def _questions(release: Release) -> list[LibraryQuestion]:
    known = {name: OutputLayout(layout.fields) for name, layout in layouts(release).items()}
    questions = []
    if version := known.get("version"):
        numbers = {name: field for name, field in version.fields.items() if name != "build"}
        questions.append(LibraryQuestion("amdsmi_get_lib_version", [OutputLayout(numbers)]))
    for name, row in _OF_DEVICE.items():
        has_layouts = all(each in known for each in row if isinstance(each, str))
        if has_layouts and f"amdsmi_get_{name}" in exports(release):
            arguments = (known[each] if isinstance(each, str) else each for each in row)
            questions.append(LibraryQuestion(f"amdsmi_get_{name}", [Supplied.DEVICE, *arguments]))
    return questions


def _find_devices(asker: Asker) -> list[int]:
    """In the order of their addresses, since releases list the sockets in different orders."""
    room = OutputLayout({"count": (0, "I")}, _MOST_HANDLES.to_bytes(4, "little"))

    def handles(function: str, *first: Argument, handle: int = 0) -> list[int]:
        array = output("handles", f"{_MOST_HANDLES}Q")
        count, *found = asker.look_up(function, *first, room, array, handle=handle) or [0]
        return found[:count]

    def address(handle: int) -> list[int]:
        arguments = Supplied.DEVICE, output("bdf", "Q")
        return asker.look_up("amdsmi_get_gpu_device_bdf", *arguments, handle=handle) or []

    devices = (
        device
        for socket in handles("amdsmi_get_socket_handles")
        for device in handles("amdsmi_get_processor_handles", Supplied.DEVICE, handle=socket)
    )
    return sorted(devices, key=address)


def _place_of(call: LibraryCall, handle: int) -> tuple[int, int]:
    addresses = sorted(map(address_of, all_devices(call)))
    return addresses.index(address_of(device_at(call, handle))), len(addresses)


SURVEY = LibrarySurvey(
    starts=[LibraryQuestion("amdsmi_init", [{_GPUS: ""}])],
    find_devices=_find_devices,
    questions=lambda machine: _questions(rocm_release(machine)),
    place_of=_place_of,
    no_figure=("NOT_SUPPORTED", "NO_PERM", "BUSY"),
)
