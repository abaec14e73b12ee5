"""The names and numbers of CUDA's driver interface, read from the tables beside this module."""

from functools import cache
from typing import NamedTuple

from e2e_harness.fake_tools.programs.layout import layout


class CudaExport(NamedTuple):
    name: str  # with its suffixes
    since: int  # the first CUDA version that has it: 12080 is 12.8
    per_thread: bool  # it uses the thread's default stream


def rows(table: str) -> list[list[str]]:
    return [line.split() for line in layout(f"nvidia/cuda/{table}")]


@cache
def functions() -> dict[str, list[CudaExport]]:
    """The exports of each function, oldest first, by the name that cuGetProcAddress takes."""
    found: dict[str, list[CudaExport]] = {}
    for name, *versions in rows("functions"):
        exports = found[name] = []
        count = 0
        for version in versions:
            since, _, stream = version.partition("_")
            count += not stream
            suffixes = [f"v{count}"] * (count > 1) + [stream] * bool(stream)
            exports.append(CudaExport("_".join([name, *suffixes]), int(since), bool(stream)))
    return found


ERRORS = {name: int(code) for code, name, *_ in rows("errors")}
ERROR_NAMES = {code: f"CUDA_ERROR_{name}" for name, code in ERRORS.items()} | {0: "CUDA_SUCCESS"}
ERROR_TEXTS = {
    int(code): " ".join(words) or name.lower().replace("_", " ")
    for code, name, *words in rows("errors")
} | {0: "no error"}
