"""nvmlDeviceGetFieldValues, from the table in field_values.txt."""

import ctypes

from e2e_harness.fake_tools.libraries.interface import (
    Int,
    LibraryCall,
    LibraryError,
    NotAnswered,
    Pointer,
)
from e2e_harness.fake_tools.programs.layout import cells, layout
from e2e_harness.fake_tools.programs.nvidia.nvml import activity
from e2e_harness.fake_tools.programs.nvidia.nvml.getters import check_link
from e2e_harness.fake_tools.programs.nvidia.nvml.library import NVML, AnyDevice, NvmlDevice, require
from e2e_harness.fake_tools.programs.nvidia.nvml.structures import packed, structure
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus

FIELDS = {
    int(number): (name, *value.split())
    for number, name, value in map(cells, layout("nvidia/nvml/field_values"))
}


@NVML.function("nvmlDeviceGetFieldValues")
def field_values(call: LibraryCall, device: AnyDevice, count: Int, rows: Pointer) -> None:
    """Each field has a status of its own. A field that we lack is a gap."""
    require(count > 0)
    kind = structure("FieldValue")
    asked = (kind * count).from_buffer_copy(rows.read(ctypes.sizeof(kind) * count))
    if lacking := sorted({row.fieldId for row in asked} - FIELDS.keys()):
        raise NotAnswered(f"field {', '.join(map(str, lacking))}")
    rows.write(b"".join(_answer(device, row.fieldId, row.scopeId) for row in asked))


def _answer(device: NvmlDevice, field: int, scope: int) -> bytes:
    _, kind, name = FIELDS[field]
    status, value = 0, 0
    try:
        if kind == "link":
            check_link(device, scope)
        require(
            not (name.startswith("power.") and scope), NvmlStatus.NOT_SUPPORTED
        )  # scope 1: a module
        value = activity.energy(device) if name == "energy" else device.number(name)
    except LibraryError as error:
        status = error.code
    value_type = activity.UNSIGNED_LONG_LONG if kind == "u64" else activity.UNSIGNED_INT
    return packed("FieldValue", field, scope, activity.microseconds(), 0, value_type, status, value)
