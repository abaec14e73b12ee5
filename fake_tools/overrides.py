"""What `files:` and path faults do to the files that a real tool would read.

A stand-in reads no files, so it asks here: `/dev/kfd: denied` must stop rocminfo as well.
"""

from fnmatch import fnmatchcase

from e2e_harness.machine.faults import PathFault
from e2e_harness.machine.model import File, Machine
from e2e_harness.machine.nodes import device_nodes, open_error

_ERRNOS = {PathFault.MISSING: "ENOENT", PathFault.DENIED: "EACCES"}
_STILL_OPENS = (PathFault.EMPTY, PathFault.GARBAGE, PathFault.HANGS)


def path_fault(machine: Machine, *spellings: str) -> PathFault | None:
    """The fault on a file, or on a folder above it. `files: {PATH: null}` counts as missing."""
    if not machine.files and not machine.path_faults:
        return None
    gone = {path: fault for path, file in machine.files.items() if (fault := _as_fault(file))}
    for pattern, fault in (gone | machine.path_faults).items():
        if any(_covers(pattern, path) for path in spellings):
            return fault
    return None


def file_text(machine: Machine, usual: str | None, *spellings: str) -> str | None:
    """A one-line file's text, or None where it cannot be read."""
    if path_fault(machine, *spellings):
        return None
    for path in spellings:
        if path in machine.files and machine.files[path].kind == "file":
            return machine.files[path].content.decode("utf-8", "replace").partition("\n")[0]
    return usual


def node_error(machine: Machine, path: str) -> str | None:
    """The name of the errno with which the user fails to open a device node, or None."""
    fault = path_fault(machine, path)
    if fault and fault not in _STILL_OPENS:
        return _ERRNOS.get(fault, fault.value)
    node = next((node for node in device_nodes(machine) if node.path == path), None)
    return open_error(machine, node) if node else "ENOENT"


def is_overridden(machine: Machine, path: str) -> bool:
    """Whether the description has the last word on this path."""
    spellings = {path, path.replace(machine.rocm_path or "/opt/rocm", "/opt/rocm")}
    return bool(path_fault(machine, *spellings) or spellings & machine.files.keys())


def _as_fault(file: File) -> PathFault | None:
    if file.kind == "absent":
        return PathFault.MISSING
    return PathFault.DENIED if file.mode == 0 else None


def _covers(pattern: str, path: str) -> bool:
    wanted, names = pattern.rstrip("/").split("/"), path.split("/")
    if "**" in wanted:
        return fnmatchcase(path, pattern.replace("/**/", "/*")) or fnmatchcase(path, f"{pattern}/*")
    return len(wanted) <= len(names) and all(map(fnmatchcase, names, wanted))
