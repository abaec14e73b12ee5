"""What drift asks of NVML: its versions, and each row of getters.txt for each whole GPU."""

import ctypes
from collections.abc import Iterator
from functools import cache

from e2e_harness.fake_tools.libraries.interface import LibraryCall
from e2e_harness.fake_tools.libraries.questions import (
    AS_UUID,
    Argument,
    Asker,
    LibraryQuestion,
    LibrarySurvey,
    OutputLayout,
    Supplied,
    output,
)
from e2e_harness.fake_tools.programs.nvidia.nvml.getters import CHOICES, GETTERS, LAYOUTS
from e2e_harness.fake_tools.programs.nvidia.nvml.library import device_at, devices
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import structure, version_of

_TEXT = "96s"  # the longest of NVML's buffers for a name
# Functions with these endings are not asked, since their rows omit the arrays that they fill.
_LISTS = ("Sessions", "RetiredPages", "RetiredPages_v2")


@cache
def _questions() -> list[LibraryQuestion]:
    version = (output("version", _TEXT), Supplied.ROOM)
    capability = (Supplied.DEVICE, output("major", "i"), output("minor", "i"))
    return [
        LibraryQuestion("nvmlSystemGetDriverVersion", version),
        LibraryQuestion("nvmlSystemGetNVMLVersion", version),
        LibraryQuestion("nvmlSystemGetCudaDriverVersion", [output("version", "i")]),
        LibraryQuestion("nvmlSystemGetCudaDriverVersion_v2", [output("version", "i")]),
        LibraryQuestion("nvmlDeviceGetCudaComputeCapability", capability),
        *(
            LibraryQuestion(function, [Supplied.DEVICE, *_arguments(row)])
            for function, row in GETTERS.items()
            if not function.endswith(_LISTS)
        ),
    ]


def _arguments(row: list[list[str]]) -> Iterator[Argument]:
    for position, (kind, *names) in enumerate(row):
        is_named = bool(names) and not names[0].isdigit() and "{" not in names[0]
        name = names[0] if is_named else f"value{position or ''}"
        if kind == "link":
            yield {0: "link 0"}
        elif kind in CHOICES:
            words = CHOICES[kind].split()
            unique = len(set(words)) == len(words)
            yield {n: word if unique else f"{kind} {n}" for n, word in enumerate(words)}
        elif kind == "text":
            yield from (output(name, _TEXT), Supplied.ROOM)
        elif kind in LAYOUTS:
            yield output(name, LAYOUTS[kind])
        else:
            yield _layout(kind)


def _layout(name: str) -> OutputLayout:
    fields = {}
    for field, kind in structure(name)._fields_:
        form = f"{ctypes.sizeof(kind)}s" if issubclass(kind, ctypes.Array) else kind._type_
        offset = getattr(structure(name), field).offset
        fields[field] = offset, AS_UUID if field.endswith("Uuid") else form
    if "_v" not in name:
        return OutputLayout(fields)
    del fields["version"]
    return OutputLayout(fields, version_of(name).to_bytes(4, "little"))


def _find_devices(asker: Asker) -> list[int | None]:
    (count,) = asker.look_up("nvmlDeviceGetCount_v2", output("count", "I")) or [0]
    found = (
        asker.look_up("nvmlDeviceGetHandleByIndex_v2", {n: f"for GPU {n}"}, output("handle", "Q"))
        for n in range(count)
    )
    return [handle[0] if handle else None for handle in found]


def _place_of(call: LibraryCall, handle: int) -> tuple[int, int] | None:
    device = device_at(call, handle)
    return None if device.piece else (device.index, len(devices(call).gpus))


SURVEY = LibrarySurvey(
    starts=[LibraryQuestion(name) for name in ("nvmlInit_v2", "nvmlInit", "nvmlInitWithFlags")],
    find_devices=_find_devices,
    questions=lambda _: _questions(),
    place_of=_place_of,
    no_figure=("NOT_SUPPORTED", "NO_PERMISSION"),
)
