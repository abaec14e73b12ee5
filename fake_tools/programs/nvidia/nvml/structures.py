"""NVML's structures, built from the table in structures.txt."""

import ctypes
from functools import cache
from typing import Any

from e2e_harness.fake_tools.libraries.interface import Pointer
from e2e_harness.fake_tools.programs.layout import cells, layout
from e2e_harness.fake_tools.programs.nvidia.nvml.library import require
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus

_TYPES: dict[str, Any] = {
    "byte": ctypes.c_uint8,
    "uint": ctypes.c_uint32,
    "u64": ctypes.c_uint64,
    **{f"char{size}": ctypes.c_char * size for size in (16, 32, 96)},
}
STRUCTURES = {name: groups for name, *groups in map(cells, layout("nvidia/nvml/structures"))}


@cache
def structure(name: str) -> Any:
    """The ctypes class of one row."""
    groups = map(str.split, STRUCTURES[name])
    fields = [(field, _TYPES[kind]) for kind, *names in groups for field in names]
    return type(name, (ctypes.Structure,), {"_fields_": fields})


def packed(name: str, /, *values: int | bytes, **named: int | bytes) -> bytes:
    """A structure's bytes. Fields that are left out are zero, and names that it lacks ignored."""
    return bytes(structure(name)(*values, **named))


def version_of(name: str) -> int:
    """What a caller puts first in a structure such as Memory_v2: its version and its size."""
    return int(name.rpartition("_v")[2]) << 24 | ctypes.sizeof(structure(name))


def checked_version(pointer: Pointer, name: str) -> int:
    is_known = pointer.get("I") == version_of(name)
    require(is_known or name != "Memory_v2", NvmlStatus.FUNCTION_NOT_FOUND)  # as a real driver does
    require(is_known, NvmlStatus.ARGUMENT_VERSION_MISMATCH)
    return version_of(name)
