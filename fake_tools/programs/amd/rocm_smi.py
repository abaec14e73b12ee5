"""rocm-smi's --show options, as text, JSON or CSV. It exits 0 even with no driver."""

import json
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from e2e_harness.base.releases import Release, latest_in, rows_in
from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, number, option_names, parse
from e2e_harness.fake_tools.outcomes import Answer, lines, printed
from e2e_harness.fake_tools.programs import workload
from e2e_harness.fake_tools.programs.amd import rocm_smi_tables
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu, devices_for, links
from e2e_harness.fake_tools.programs.amd.driver import is_live, module_version, rocm_release
from e2e_harness.fake_tools.programs.amd.rocm_smi_sections import Line, memory, sections_in
from e2e_harness.fake_tools.programs.amd.rocm_smi_tables import (
    FOOTER,
    HEADER,
    MATRICES,
    rule,
    width_in,
)
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

_OPTIONS = (
    "-h|--help -d|--device+ --alldevices --json --csv --showhw -a|--showallinfo",
    "-V|--version since 6.0",
    "--showdriver|--showdriverversion --showpids --showtopo",
    *(f"--{name}" for name in MATRICES),
)
_NOT_IN_ALL = ("showmeminfo", "showgpuclocks", "showtoponuma")
_NO_DRIVER = (
    "cat: /sys/module/amdgpu/initstate: No such file or directory\n"
    "ERROR:root:Driver not initialized (amdgpu not found in modules)\n"
)
# The tool's version and its library's, by ROCm release.
_VERSIONS = """2.0.0+0d13f6d 7.0.0, 2.0.0+8e78352 7.0.0 since 6.1, 2.2.0+193294b 7.2.0 since 6.1.2,
    2.3.0+5ac86f6 7.3.0 since 6.2, 2.3.1+e370dfa 7.3.0 since 6.2.4, 3.0.0+94441cb 7.4.0 since 6.3,
    3.0.0+e68c0d1 7.5.0 since 6.4, 4.0.0+1a5c7ec 7.8.0 since 7.0"""


class _Block(NamedTuple):
    """One titled part of the output: its text, and its share of the JSON."""

    title: str
    text: list[str]
    data: list[tuple[str, str, str]]  # card or "system", key, value
    is_ruled_off: bool = True


def rocm_smi(seen: Observed, args: Args, env: Env) -> Answer:
    release = rocm_release(seen.machine)
    options = " ".join([*rows_in(release, _OPTIONS), *(s.option for s in sections_in(release))])
    given = parse(options, args)
    style = "csv" if "csv" in given else "json" if "json" in given else "text"
    if "help" in given:
        return printed("usage: rocm-smi [options]", "", *(f"  {n}" for n in option_names(options)))
    if not is_live(seen):
        return Answer(stderr=_NO_DRIVER)
    if "version" in given:
        tool, library = latest_in(release, _VERSIONS).split()
        versions = {"ROCM-SMI version": tool, "ROCM-SMI-LIB version": library}
        rows = (f"{name}: {value}" for name, value in versions.items())
        return printed(json.dumps(versions, indent=2)) if style == "json" else printed(*rows)
    devices = devices_for(seen, "rocm-smi")
    wanted = dict.fromkeys(
        map(number, given["device"]) if "device" in given else range(len(devices))
    )
    for index in wanted:
        if index not in range(len(devices)):
            return Answer(stderr=f"WARNING: No such device card{index}\n")
    answer = _show(seen, [devices[index] for index in wanted], _widened(given, release), style)
    warning = "" if devices else "WARNING: No AMD GPUs specified\n"
    return answer._replace(stderr=warning + answer.stderr)


def _widened(given: dict[str, Any], release: Release) -> dict[str, Any]:
    """The options, with those that stand for several spelt out."""
    more = []
    if "showallinfo" in given:
        more += [each.name for each in sections_in(release) if each.name not in _NOT_IN_ALL]
        more += ["showdriverversion", "showpids"]
    if "showtopo" in given:
        more += [*MATRICES, "showtoponuma"]
    return dict.fromkeys(more, True) | given


def _show(seen: Observed, devices: list[SmiGpu], given: dict[str, Any], style: str) -> Answer:
    blocks = list(_blocks(seen, devices, given))
    if style == "text":
        return printed("", "", *_text(rocm_release(seen.machine), devices, blocks, given))
    if not blocks or "showhw" in given:
        kind = "concise hardware" if "showhw" in given else "concise"
        return Answer(f"NOT_SUPPORTED: Cannot print JSON/CSV output for {kind} output\n", exit=1)
    data: dict[str, dict[str, str]] = {f"card{device.number}": {} for device in devices}
    for owner, key, value in (item for block in blocks for item in block.data):
        data.setdefault(owner, {})[key] = value
    data = {owner: values for owner, values in data.items() if values}
    if not data:
        return Answer(stderr="WARNING: No JSON data to report\n")
    return printed(json.dumps(data) if style == "json" else _csv(data, given))


def _text(
    release: Release, devices: list[SmiGpu], blocks: list[_Block], given: dict[str, Any]
) -> list[str]:
    width, body = width_in(release), []
    for block in blocks:
        body += [rule(block.title, width), *block.text, rule("", width) * block.is_ruled_off]
    if "showhw" in given:
        return [*rocm_smi_tables.hardware(devices, release), *body]
    if blocks:
        return [rule(HEADER, width), *body, rule(FOOTER, width)]
    return rocm_smi_tables.concise(devices, release)


def _blocks(seen: Observed, devices: list[SmiGpu], given: dict[str, Any]) -> Iterator[_Block]:
    machine = seen.machine
    if "showdriverversion" in given:
        version = module_version(seen) or machine.kernel
        data = [("system", "Driver version", version)]
        yield _Block("Version of System Component", [f"Driver version: {version}"], data)
    yield from (_matrix(machine, devices, name) for name in MATRICES if name in given)
    for section in sections_in(rocm_release(machine)):
        if section.name not in given:
            continue
        show = memory(given[section.name]) if section.name == "showmeminfo" else section.lines
        if show is None:
            raise NotUnderstood
        found = [(device.number, line) for device in devices for line in show(device)]
        yield _Block(
            section.title,
            [f"GPU[{n}]\t\t: {label}" + ("" if v is None else f": {v}") for n, (label, v) in found],
            [(f"card{n}", *item) for n, line in found for item in _as_data(line)],
        )
    if "showpids" in given:
        yield _processes(machine, devices)


def _as_data(line: Line) -> list[tuple[str, str]]:
    """A line as JSON has it. Clocks and the fan are worded otherwise there."""
    label, value = line[0], str(line[1]).strip()
    if clock := re.fullmatch(r"(\w+) clock level: (\w+)", label):
        return [(f"{clock[1]} clock speed:", value), (f"{clock[1]} clock level:", clock[2])]
    if label == "Fan Level":
        return list(
            zip(("Fan speed (level)", "Fan speed (%)"), re.findall(r"\d+", value), strict=False)
        )
    return [] if line[1] is None else [(label, value)]


def _matrix(machine: Machine, devices: list[SmiGpu], option: str) -> _Block:
    title, name, attribute = MATRICES[option]
    found = [links(machine, device, devices) for device in devices]
    data = [
        (
            "system",
            f"(Topology) {name} between DRM devices {one.number} and {other.number}",
            str(getattr(found[row][column], attribute)),
        )
        for (row, one), (column, other) in combinations(enumerate(devices), 2)
    ]
    text = rocm_smi_tables.matrix(devices, found, attribute)
    return _Block(f"{title} between two GPUs", text, data, is_ruled_off=False)


def _processes(machine: Machine, devices: list[SmiGpu]) -> _Block:
    held = [device.gpu for device in devices if workload.is_shown(machine, device.gpu)]
    if not held:
        return _Block("KFD Processes", ["No KFD PIDs currently running"], [])
    head = ("PID", "PROCESS NAME", "GPU(s)", "VRAM USED", "SDMA USED", "CU OCCUPANCY")
    used = sum(gpu.vram_used for gpu in held)
    row = [str(cell) for cell in (workload.PID, workload.NAME, len(held), used, 0, 0)]
    widths = [max(map(len, column)) for column in zip(head, row, strict=True)]
    text = ["\t".join([*map(str.ljust, cells, widths), ""]) for cells in (head, row)]
    data = [("system", f"PID{workload.PID}", ", ".join(row[1:]))]
    return _Block("KFD Processes", ["KFD process information:", *text], data)


def _csv(data: dict[str, dict[str, str]], given: dict[str, Any]) -> str:
    """If the driver's version is asked for, the devices are printed only with --showallinfo."""
    system = data.pop("system", {})
    keys = list(dict.fromkeys(key for values in data.values() for key in values))
    rows = [
        [card, *(values.get(k, "N/A").replace(",", "") for k in keys)]
        for card, values in data.items()
    ]
    cards = lines(map(",".join, [["device", *keys], *rows])) if keys else ""
    if "showdriverversion" not in given:
        return cards
    names = lines(["name, value", *(f'"{name}", "{value}"' for name, value in system.items())])
    return f"{names}\n{cards}" if "showallinfo" in given else names
