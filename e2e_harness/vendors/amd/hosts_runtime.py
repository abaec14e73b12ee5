"""Notice that the host's ROCr, which stands in for the machine's, is too old for its GPUs.

It would leave them out with only a warning, where the machine's own ROCm lists them.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.events import MISLED, Event, log_event
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.running import STATE

_LIBRARY = "libhsa-runtime64"
# The distribution's copy. One that a program brings along would be as old on the real machine.
_MAPPED = re.compile(rf" (/usr/lib[^/]*/(?:[^/]+-linux-gnu/)?{_LIBRARY}\.so\S*)")
_REMEDY = (
    "Give the program a newer ROCr, or set HSA_OVERRIDE_GFX_VERSION to a target that it knows."
)


def check_hosts_runtime(seen: Observed, process: Path, root: str) -> None:
    """`process` is the folder in /proc of one that asks KFD for its GPUs."""
    machine = seen.machine
    rocminfo = machine.tools.get("rocminfo")
    if not machine.rocm or (rocminfo and rocminfo.mode == "real"):
        return  # the host's copy is the only one, or is the one that the description asks for
    with suppress(OSError):  # the process has ended
        mapped = _MAPPED.search(os.fsdecode((process / "maps").read_bytes()))
        if not mapped or b"HSA_OVERRIDE_GFX_VERSION" in (process / "environ").read_bytes():
            return
        code = Path(mapped[1]).read_bytes()  # which names each target that it knows
        if unknown := {gpu.gfx for gpu in seen.usable("amd") if str(gpu.gfx).encode() not in code}:
            cause = f"the host's copy is too old for {', '.join(sorted(map(str, unknown)))}"
            log_event(root + STATE, Event(MISLED, _LIBRARY, (cause, _REMEDY), False, {}))
