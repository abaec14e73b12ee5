"""What drift asks of libcuda: its version, and what each device is. No context is made."""

from functools import cache

from e2e_harness.fake_tools.libraries.interface import LibraryCall
from e2e_harness.fake_tools.libraries.questions import (
    AS_UUID,
    Asker,
    LibraryQuestion,
    LibrarySurvey,
    Supplied,
    output,
)
from e2e_harness.fake_tools.programs.nvidia.cuda.attributes import attribute_names
from e2e_harness.fake_tools.programs.nvidia.cuda.library import device_at
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.vendors.nvidia.visibility import visible_devices

_BY_ADDRESS = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


@cache
def _questions() -> list[LibraryQuestion]:
    return [
        LibraryQuestion("cuDriverGetVersion", [output("version", "i")]),
        LibraryQuestion(
            "cuDeviceGetName", [output("name", "256s"), Supplied.ROOM, Supplied.DEVICE]
        ),
        LibraryQuestion(
            "cuDeviceGetPCIBusId", [output("bus_id", "32s"), Supplied.ROOM, Supplied.DEVICE]
        ),
        LibraryQuestion("cuDeviceGetUuid", [output("uuid", AS_UUID), Supplied.DEVICE]),
        LibraryQuestion("cuDeviceGetUuid_v2", [output("uuid", AS_UUID), Supplied.DEVICE]),
        LibraryQuestion("cuDeviceTotalMem_v2", [output("total", "N"), Supplied.DEVICE]),
        LibraryQuestion(
            "cuDeviceGetAttribute", [output("value", "i"), attribute_names(), Supplied.DEVICE]
        ),
    ]


def _find_devices(asker: Asker) -> list[int | None]:
    (count,) = asker.look_up("cuDeviceGetCount", output("count", "i")) or [0]
    found = (
        asker.look_up("cuDeviceGet", output("device", "i"), {n: f"for GPU {n}"})
        for n in range(count)
    )
    return [device[0] if device else None for device in found]


def _place_of(call: LibraryCall, ordinal: int) -> tuple[int, int] | None:
    """A device's place in the survey's list, and that list's length. The caller's may differ."""
    seen, wanted = call.seen, device_at(call, ordinal).uuid
    listed = visible_devices(seen.stacks["nvidia"].usable, _BY_ADDRESS, branch(seen.machine))
    uuids = [device.uuid for device in listed]
    return (uuids.index(wanted), len(uuids)) if wanted in uuids else None


SURVEY = LibrarySurvey(
    starts=[LibraryQuestion("cuInit", [{0: ""}])],
    find_devices=_find_devices,
    questions=lambda _: _questions(),
    place_of=_place_of,
    no_figure=("NOT_SUPPORTED", "INVALID_VALUE"),  # the second is for an attribute that is too new
    env=_BY_ADDRESS,
)
