"""Write a Machine back as a description, with every default and number spelt out."""

import base64
from dataclasses import asdict, fields

from e2e_harness.machine.description import tables
from e2e_harness.machine.description.cgroup import describe_cgroup
from e2e_harness.machine.description.fields import one_or_all, spell_size
from e2e_harness.machine.description.libraries import describe_libraries
from e2e_harness.machine.description.numa import describe_nodes
from e2e_harness.machine.description.sources import FORMAT
from e2e_harness.machine.description.system import read_drivers, read_os
from e2e_harness.machine.description.vendor_rules import Data, vendor_rules
from e2e_harness.machine.faults import ToolFault, ToolFaultKind
from e2e_harness.machine.model import (
    Available,
    Cpu,
    Display,
    Download,
    File,
    Gpu,
    GpuModel,
    Machine,
    Os,
    Planted,
    Tool,
)

_HEXADECIMAL_DIGITS = {
    **dict.fromkeys(("vendor_id", "device_id", "subsystem_vendor_id", "subsystem_id"), 4),
    "audio_id": 4,
    "pci_class": 4,
    "revision": 2,
}


def describe(machine: Machine) -> Data:
    """The resolved description: fit for JSON, and it loads back to an equal Machine."""
    faults: Data = {path: str(fault) for path, fault in machine.path_faults.items()}
    faults |= {name: _tool_fault(fault) for name, fault in machine.tool_faults.items()}
    always = {
        "format": FORMAT,
        "platform": str(machine.platform),
        "os": _os(machine.os),
        "kernel": machine.kernel,
        "arch": machine.arch,
        "hostname": machine.hostname,
        "cpu": _cpu(machine.cpu),
        "memory": spell_size(machine.memory),
        "driver": _drivers(machine),
        "gpus": [_board(machine, board) for board in machine.boards],
        "rocm": machine.rocm,
        "user": asdict(machine.user) | {"groups": list(machine.user.groups)},
    }
    if_any = {
        "container": machine.container,
        "wsl": machine.wsl and asdict(machine.wsl),
        "cgroup": machine.cgroup and describe_cgroup(machine.cgroup),
        "cmdline": machine.cmdline,
        "secure_boot": machine.secure_boot,
        "displays": [_display(display) for display in machine.displays],
        **{k: v for r in vendor_rules().values() for k, v in r.describe_machine(machine).items()},
        "env": dict(machine.env),
        "packages": dict(machine.packages),
        "libraries": describe_libraries(machine),
        "tools": {name: _tool(tool) for name, tool in machine.tools.items()},
        "files": {path: describe_file(file) for path, file in machine.files.items()},
        "faults": faults,
        "available": {name: _available(said) for name, said in machine.available.items()},
        "urls": {url: _download(served) for url, served in machine.urls.items()},
        "dkms": {m: {"version": b.version, "state": str(b.state)} for m, b in machine.dkms.items()},
        "package_marks": {name: str(mark) for name, mark in machine.package_marks.items()},
    }
    return always | {key: value for key, value in if_any.items() if value}


def _cpu(cpu: Cpu) -> Data:
    data = asdict(cpu) | {"numa_nodes": describe_nodes(cpu)}
    del data["listed_nodes"]
    return data


def _os(system: Os) -> str | Data:
    row = tables.table("systems").get(system.name)
    return system.name if row and read_os(row)[0] == system else asdict(system)


def _drivers(machine: Machine) -> Data:
    unsaid = read_drivers(None, (), machine.wsl is not None)
    return {
        vendor: {"state": str(driver.state), "version": driver.version}
        | ({"signed": True} if driver.signed else {})
        | ({"unloaded": list(driver.unloaded)} if driver.unloaded else {})
        for vendor, driver in machine.drivers.items()
        if machine.gpus_of(vendor) or driver != unsaid[vendor]
    }


def _board(machine: Machine, board: Gpu) -> Data:
    parts = sorted((g for g in machine.gpus if g.pci == board.pci), key=lambda g: g.partition_id)
    data: Data = {"model": _model(board.model), "pci": str(board.pci), "numa_node": board.numa_node}
    if not board.has_numa_affinity:
        data["numa_node"] = -1
    if not board.is_on_pci:
        del data["pci"]
    if board.partition:
        data |= {"partition": board.partition, "memory_partition": board.memory_partition}
    if len(parts) < board.partition_count:
        data["exposed"] = len(parts)
    if board.spare_nodes or board.partition_count > 1:
        data["spare_nodes"] = bool(board.spare_nodes)
    nodes = [(gpu.card, gpu.render) for gpu in parts] + list(board.spare_nodes)
    data["card"], data["render"] = (one_or_all(list(column)) for column in zip(*nodes, strict=True))
    data |= vendor_rules()[board.vendor].describe_board(parts)
    return data | {
        "vram": spell_size(board.board_vram),
        "vram_used": one_or_all([spell_size(gpu.vram_used) for gpu in parts]),
        "granted": one_or_all([gpu.granted for gpu in parts]),
        "state": str(board.state),
    }


def _model(model: GpuModel) -> str | Data:
    if tables.gpu_models().get(model.name) == model:
        return model.name
    data = {field.name: getattr(model, field.name) for field in fields(model)}
    data["mig_profiles"] = {name: list(profile) for name, profile in model.mig_profiles.items()}
    return _with_hexadecimal_ids({k: v for k, v in data.items() if v is not None and v != {}})


def _display(display: Display) -> Data:
    data = asdict(display) | {"pci": str(display.pci), "render": display.render or False}
    data |= {key: False for key in ("card", "driver") if data[key] is None}
    return _with_hexadecimal_ids({key: value for key, value in data.items() if value is not None})


def _with_hexadecimal_ids(data: Data) -> Data:
    ids = _HEXADECIMAL_DIGITS.items()
    return data | {key: f"0x{data[key]:0{digits}x}" for key, digits in ids if key in data}


def _tool(tool: Tool) -> str | list[Data]:
    return [_planted(answer) for answer in tool.answers] or tool.mode


def _planted(answer: Planted) -> Data:
    data = asdict(answer) | {"args": list(answer.args)}
    return {key: value for key, value in data.items() if key != "then" or value}


def _tool_fault(fault: ToolFault) -> str | Data:
    details = {
        ToolFaultKind.SLOW: fault.seconds,
        ToolFaultKind.KILLED: fault.signal,
        ToolFaultKind.FAILS: {"exit": fault.exit, "stdout": fault.stdout, "stderr": fault.stderr},
        ToolFaultKind.CUT_OFF: fault.length,
        ToolFaultKind.NOT_AVAILABLE: list(fault.fields) or None,
    }
    detail = details.get(fault.kind)
    return str(fault.kind) if detail is None else {str(fault.kind): detail}


def _available(package: Available | None) -> str | Data:
    if package is None:
        return "absent"
    files = {path: describe_file(file) for path, file in package.files.items()}
    return {"version": package.version, "depends": list(package.depends), "files": files}


def _download(served: Download) -> Data:
    return _contents(File("file", served.content)) | {"status": served.status}


def describe_file(file: File) -> str | Data | None:
    """A value of `files`. Contents that are not UTF-8 are written in base64."""
    if file.kind == "absent":
        return None
    data = _contents(file)
    if file.mode is not None:
        return data | {"mode": f"{file.mode:04o}"}
    return file.content.decode() if "text" in data else data


def _contents(file: File) -> Data:
    if file.kind == "link":
        return {"link": file.target}
    if file.kind != "file":
        return {"dir": True} if file.kind == "dir" else {}
    try:
        return {"text": file.content.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(file.content).decode()}
