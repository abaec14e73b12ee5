"""Notice Python bindings that were made for another ROCm release than the machine's.

A real machine has the bindings that came with its ROCm. Here one install meets many machines, and
would misread their structures, or fail to import in a way that programs take for "no AMD GPU".
"""

import glob
import os
import shutil
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.releases import numbers
from e2e_harness.fake_tools.libraries.interface import LibraryCall, WrongCaller
from e2e_harness.fake_tools.programs.amd import values
from e2e_harness.fake_tools.programs.amd.driver import rocm_release
from e2e_harness.fake_tools.programs.amd.library.tables import NEWEST, exports
from e2e_harness.machine.model import Machine

_RECORD = "amdsmi-*.dist-info"
_SITE = "lib*/python3*/*-packages"


def check_bindings(call: LibraryCall) -> None:
    machine = call.seen.machine
    with suppress(OSError):  # the caller has ended
        if (version := _installed_version(call)) and not _suits(version, machine):
            raise WrongCaller(
                f"the bindings amdsmi {version} do not suit ROCm {machine.rocm}",
                "Install the amdsmi of the machine's ROCm, or change `rocm` in its description.",
            )


def _suits(version: str, machine: Machine) -> bool:
    """PyPI numbers the bindings as ROCm does, and ROCm's own copy as the library does."""
    theirs, ours = numbers(version), rocm_release(machine)
    if theirs[:2] == numbers(values.version(machine))[:2]:
        return True
    return theirs[:2] == min(ours[:2], NEWEST) and set(exports(theirs)) <= set(exports(ours))


def _installed_version(call: LibraryCall) -> str | None:
    """Of the amdsmi that the caller finds first, if the caller is a Python."""
    process = Path(f"/proc/{call.pid}")
    if not (process / "exe").readlink().name.startswith("python"):
        return None
    name = os.fsdecode((process / "cmdline").read_bytes().partition(b"\0")[0])
    python = name if "/" in name else shutil.which(name, path=call.env.get("PATH")) or name
    prefix = os.path.dirname(os.path.dirname(python))
    folders = [glob.escape(each) for each in call.env.get("PYTHONPATH", "").split(":") if each]
    for folder in (*folders, os.path.join(glob.escape(prefix), _SITE)):
        for record in glob.glob(f"{folder}/{_RECORD}", root_dir=(process / "cwd").readlink()):
            return Path(record).stem.partition("-")[2]
    return None
