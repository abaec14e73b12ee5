"""What Windows knows of the machine under WSL, and cmd.exe, which can be asked a little of it."""

import re

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood
from e2e_harness.fake_tools.outcomes import Answer
from e2e_harness.fake_tools.programs.layout import column_widths
from e2e_harness.fake_tools.registry import driver_of
from e2e_harness.machine.model import Gpu, GpuState, Machine
from e2e_harness.machine.observed import Observed

Instance = dict[str, str | int]
VERSION = "10.0.26100"
_LARGEST_ADAPTER_RAM = 0xFFF00000  # the property has 32 bits, so every larger card shows 4 GB
_WMIC = re.compile(r"wmic(?:\.exe)? +path +(\w+) +get +([\w, ]+)", re.IGNORECASE)


def instances(machine: Machine, class_name: str) -> list[Instance]:
    """The instances of a WMI class. Windows has its adapters whether or not WSL is given them."""
    cpu = machine.cpu
    processor: Instance = {
        "Name": cpu.model,
        "Manufacturer": cpu.vendor,
        "NumberOfCores": cpu.cores,
        "NumberOfLogicalProcessors": cpu.cores * cpu.threads,
    }
    classes: dict[str, list[Instance]] = {
        "win32_videocontroller": [_adapter(machine, gpu) for gpu in machine.boards],
        "win32_processor": [processor] * cpu.sockets,
        "win32_computersystem": [
            {"Name": machine.hostname.upper(), "TotalPhysicalMemory": machine.memory}
        ],
        "win32_operatingsystem": [{"Caption": "Microsoft Windows 11 Pro", "Version": VERSION}],
    }
    if class_name.lower() not in classes:
        raise NotUnderstood
    return classes[class_name.lower()]


def pick(instance: Instance, name: str) -> tuple[str, str | int]:
    """Look a property up in any letter case, and return its proper name and its value."""
    for key, value in instance.items():
        if key.lower() == name.lower():
            return key, value
    raise NotUnderstood


def said(*rows: str) -> Answer:
    """Output with Windows' line ends."""
    return Answer("".join(f"{row}\r\n" for row in rows))


def cmd(seen: Observed, args: Args, env: Env) -> Answer:
    machine = seen.machine
    words = list(args)
    while words and words[0].lower() in ("/d", "/s", "/q"):
        del words[0]
    if not words or words[0].lower() != "/c":
        raise NotUnderstood
    command = " ".join(words[1:]).strip()
    if command.lower() == "ver":
        return said("", f"Microsoft Windows [Version {VERSION}.4349]")
    if echo := re.fullmatch(r"echo ([^&|<>^]+)", command, re.IGNORECASE):
        return said(re.sub(r"%(\w+)%", lambda match: variable(machine, match[1]), echo[1]))
    if wmic := _WMIC.fullmatch(command):
        return _wmic(
            instances(machine, wmic[1]), sorted(re.findall(r"\w+", wmic[2]), key=str.lower)
        )
    raise NotUnderstood


def variable(machine: Machine, name: str) -> str:
    """One of Windows' environment variables."""
    home = rf"C:\Users\{machine.user.name}"
    known: Instance = {
        "USERNAME": machine.user.name,
        "USERPROFILE": home,
        "APPDATA": rf"{home}\AppData\Roaming",
        "LOCALAPPDATA": rf"{home}\AppData\Local",
        "COMPUTERNAME": machine.hostname.upper(),
        "OS": "Windows_NT",
        **dict.fromkeys(("SystemRoot", "windir"), r"C:\WINDOWS"),
    }
    return str(pick(known, name)[1])


def _adapter(machine: Machine, gpu: Gpu) -> Instance:
    model, driver = gpu.model, driver_of(gpu.vendor)
    ids = (
        f"VEN_{model.vendor_id:04X}&DEV_{model.device_id:04X}"
        f"&SUBSYS_{model.subsystem_id:04X}{model.subsystem_vendor_id:04X}&REV_{model.revision:02X}"
    )
    return {
        **dict.fromkeys(("Name", "Caption", "Description", "VideoProcessor"), gpu.name),
        "AdapterCompatibility": driver.WINDOWS_NAME,
        "AdapterRAM": min(gpu.vram, _LARGEST_ADAPTER_RAM),
        "DeviceID": f"VideoController{gpu.index + 1}",
        "DriverVersion": driver.windows_version(machine.drivers[gpu.vendor].version),
        "PNPDeviceID": rf"PCI\{ids}\4&1A2B3C4D&0&{gpu.pci.location_id:04X}",
        "Status": "Error" if gpu.state is GpuState.LOST else "OK",
    }


def _wmic(found: list[Instance], names: list[str]) -> Answer:
    if not found:
        return Answer("\r\r\n\r\r\n", "No Instance(s) Available.\r\r\n")
    head = [pick(found[0], name)[0] for name in names]
    rows = [head, *([str(instance[name]) for name in head] for instance in found)]
    widths = [width + 2 for width in column_widths(rows)]
    return said(*("".join(map(str.ljust, row, widths)) + "\r" for row in rows), "\r")
