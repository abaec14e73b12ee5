"""amd-smi: version, list, static, metric, process, monitor, topology and xgmi."""

import json
from typing import Any

from e2e_harness.base.releases import Release, latest_in
from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, option_names, parse
from e2e_harness.fake_tools.outcomes import Answer, printed, refused
from e2e_harness.fake_tools.programs.amd import amd_smi_monitor as monitor
from e2e_harness.fake_tools.programs.amd import amd_smi_sections as sections
from e2e_harness.fake_tools.programs.amd import values
from e2e_harness.fake_tools.programs.amd.amd_smi_faults import ALWAYS_CALLED, with_faults
from e2e_harness.fake_tools.programs.amd.amd_smi_releases import for_json_of, with_keys_of
from e2e_harness.fake_tools.programs.amd.amd_smi_sections import (
    Record,
    as_csv,
    as_json,
    as_text,
    spoken,
)
from e2e_harness.fake_tools.programs.amd.amd_smi_summary import summary
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu, devices_for
from e2e_harness.fake_tools.programs.amd.driver import is_live, rocm_release
from e2e_harness.fake_tools.programs.function_faults import (
    function_faults,
    require_working,
    wait_for_values,
)
from e2e_harness.fake_tools.programs.linux.sudo import as_caller
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

_LIBRARY = "libamd_smi"
_COMMON = "-h|--help --json --csv -g|--gpu+"
_COMMANDS = {
    "version": "",
    "list": "-e",
    "static": "-a|--asic -b|--bus -I|--ifwi|-V|--vbios -l|--limit -d|--driver -B|--board "
    "-p|--partition -u|--numa -v|--vram",
    "metric": "-u|--usage -p|--power -c|--clock -t|--temperature -P|--pcie -e|--ecc -f|--fan "
    "-l|--perf-level -m|--mem-usage",
    "process": "",
    "monitor": monitor.OPTIONS,
    "topology": "",
    "xgmi": "-m|--metric",
}
# The first release in which we answer a command or an option. Before it, the real tool has none, or
# lays it out otherwise.
_FIRST_WITH = {"monitor": (6, 0), "xgmi": (6, 1), "topology": (6, 1, 1), "-e": (6, 4)}
_NO_SUCH_DEVICE = "0, 253 since 6.4, 3 since 7.0"  # the exit status
_NAMES_THE_DRIVER, _WRAPS_ITS_JSON, _HAS_A_SUMMARY = (6, 4), (7, 0), (7, 0)
_NAMES_ROCM, _LISTS_PROCESSES = (6, 1), (6, 2)
_FAILED = 255
_BUILD = "41065ee6"


def amd_smi(seen: Observed, args: Args, env: Env) -> Answer:
    release = rocm_release(seen.machine)
    command, given = _command(args, release)
    style = "json" if given.pop("json", None) else "csv" if given.pop("csv", None) else "text"
    devices = devices_for(seen, "amd-smi")
    faults = function_faults(seen.machine, _LIBRARY)
    if not is_live(seen) or faults.get("amdsmi_init") in ("DRIVER_NOT_LOADED", "NOT_INIT"):
        return refused("ERROR:root:Driver not loaded (amdgpu not found in modules)", exit=_FAILED)
    require_working(faults, ALWAYS_CALLED)
    if not devices:
        error = "Unable to detect any GPU devices, check amdgpu version and module status"
        return refused(f"ERROR:root:{error} (sudo modprobe amdgpu)", exit=_FAILED)
    if "help" in given:
        return _help(command)
    by_name = _by_name(devices)
    names = [name.lower() for name in given.pop("gpu", ["all"])]
    for name in names:
        if name not in by_name:
            return _no_such_device(name, style, release)
    chosen = [device for name in names for device in by_name[name]]
    text = _report(seen, command, chosen, given, style)
    wait_for_values(text)
    return Answer(_group_warning(as_caller(seen, env).machine) + text)


def _command(args: Args, release: Release) -> tuple[str, dict[str, Any]]:
    """The subcommand, which may be none, and its options."""
    if list(args) in ([], ["-h"], ["--help"]):
        return "", {"help": True} if args or release < _HAS_A_SUMMARY else {}
    command = "version" if list(args) == ["--version"] else args[0]
    if command not in _COMMANDS:
        raise NotUnderstood
    given = parse(f"{_COMMON} {_COMMANDS[command]}", args[1:])
    if release < _FIRST_WITH.get("-e" if "e" in given else command, ()):
        raise NotUnderstood
    return command, given


def _help(command: str) -> Answer:
    """Only the names of what is answered."""
    names = option_names(f"{_COMMON} {_COMMANDS[command]}") if command else list(_COMMANDS)
    usage = f"usage: amd-smi {command}".rstrip()
    return printed(f"{usage} [-h] ...", "", *(f"    {name}" for name in names))


def _no_such_device(name: str, style: str, release: Release) -> Answer:
    error = f"Can not find a device: GPU '{name}'"
    texts = {
        "text": f"{error} Error code: -3",
        "json": json.dumps({"error": error, "code": -3}),
        "csv": f"error,code\n{error}, -3",
    }
    return Answer(f"{texts[style]}\n", exit=int(latest_in(release, _NO_SUCH_DEVICE)))


def _by_name(devices: list[SmiGpu]) -> dict[str, list[SmiGpu]]:
    found = {"all": devices}
    for device in reversed(devices):  # partitions share a UUID, which names the first
        found |= {str(name): [device] for name in (device.number, device.bdf, values.uuid(device))}
    return found


def _group_warning(machine: Machine) -> str:
    """The real tool prints this on stdout before any JSON, and so makes the JSON invalid."""
    missing = [name for name in ("render", "video") if name not in machine.user.groups]
    if not missing or machine.user.uid == 0:
        return ""
    return (
        f"WARNING: User is missing the following required groups: {', '.join(missing)}. "
        "Please add user to these groups.\n"
    )


def _version(seen: Observed, style: str) -> str:
    machine = seen.machine
    release = rocm_release(machine)
    version = values.version(machine)
    facts = [
        ("AMDSMI Tool", "version", f"{version}+{_BUILD}"),
        ("AMDSMI Library version", "amdsmi_library_version", version),
    ]
    if release >= _NAMES_ROCM:
        facts.append(("ROCm version", "rocm_version", spoken(machine.rocm)))
    if release >= _NAMES_THE_DRIVER:
        driver = values.driver_info(seen)["driver_version"]
        facts.append(("amdgpu version", "amdgpu_version", driver))
        facts.append(("amd_hsmp version", "amd_hsmp_driver_version", spoken(None)))
    if style == "text":
        return " | ".join(f"{label}: {value}" for label, _, value in facts) + "\n"
    record: Record = {"tool": "AMDSMI Tool", **{key: value for _, key, value in facts}}
    return as_json([record]) if style == "json" else as_csv([record])


def _report(
    seen: Observed, command: str, devices: list[SmiGpu], given: dict[str, Any], style: str
) -> str:
    if command == "version":
        return _version(seen, style)
    if not command:
        return _summary(seen, devices)
    if command in ("topology", "xgmi") and style != "json":
        raise NotUnderstood
    if command == "monitor":
        return monitor.report(seen, devices, given, style)
    records = [
        {"gpu": device.number, **_record(seen, command, device, devices, given, style)}
        for device in devices
    ]
    if style == "json":
        data = {"gpu_data": records}
        wrapped = {"static": data, "metric": data, "xgmi": {"xgmi_metric": [records]}}
        release = rocm_release(seen.machine)
        wraps = command in wrapped and release >= _WRAPS_ITS_JSON
        return as_json(for_json_of(release, wrapped[command] if wraps else records))
    return as_csv(records) if style == "csv" else as_text(records)


def _summary(seen: Observed, devices: list[SmiGpu]) -> str:
    faults, gpus = function_faults(seen.machine, _LIBRARY), []
    for device in devices:
        record = sections.listed(device) | sections.enumerated(seen, device)
        record |= sections.static(seen, device) | sections.metric(device)
        gpus.append((device, with_faults(faults, record)))
    return summary(seen, f"{values.version(seen.machine)}+{_BUILD}", gpus)


def _record(
    seen: Observed,
    command: str,
    device: SmiGpu,
    devices: list[SmiGpu],
    given: dict[str, Any],
    style: str,
) -> Record:
    faults, release = function_faults(seen.machine, _LIBRARY), rocm_release(seen.machine)
    if command == "list":
        record = sections.listed(device) | (
            sections.enumerated(seen, device) if "e" in given else {}
        )
        renamed = {"bdf": "gpu_bdf", "uuid": "gpu_uuid"} if style == "csv" else {}
        record = with_keys_of(release, with_faults(faults, record))
        return {renamed.get(key, key): value for key, value in record.items()}
    if command == "process":
        info = with_faults(faults, {"process_info": sections.process(seen.machine, device)})
        return {"process_list": [info]} if style == "json" and release >= _LISTS_PROCESSES else info
    if command in ("topology", "xgmi"):
        require_working(faults, ("amdsmi_topo_get_link_type", "amdsmi_topo_get_link_weight"))
        section = sections.topology if command == "topology" else sections.xgmi
        return section(seen.machine, device, devices)
    record = sections.static(seen, device) if command == "static" else sections.metric(device)
    record = with_faults(faults, record)
    record = {key: record[key] for key in record if not given or key.replace("_", "-") in given}
    return with_keys_of(release, record)
