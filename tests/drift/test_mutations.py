"""Seeded changes to what each template makes. Drift must name every one.

Set MUTATION_SEEDS to try more than one of each.
"""

import os
import random
import re
from pathlib import Path

import pytest

from e2e_harness.drift.compare import find_drift
from e2e_harness.drift.findings import Level
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render.compiled import TEMPLATES
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.render.host_root import render

MACHINE = """
cpu: {cores: 2}
rocm: 6.4.1
gpus: [{model: raphael}, {model: l40s}, {model: arc-b580}]
"""
OTHER_MACHINES = {"tegra": "extends: jetson-orin"}
KEYED = re.compile(r"(?m)^([A-Za-z]\w*)([ =]|\s*:\s+)(\S.*)\n")
NUMBER = re.compile(r"(?m)^(?:[A-Za-z]\w*[ =]|[A-Za-z][\w ]*\s*:\s+)?(0x[0-9a-f]+|\d+)(?: kB)?$")
HELPERS = "ip_tables|x_tables|amdxcp|amdttm|amd_sched|amdkcl"
# Their lines are the machine's own business: drift only looks for the files.
PRIVATE = ("/etc/passwd", "/etc/group", "/proc/cmdline")


def remove(entry, _):
    return [], ""


def lines_of(entry):
    """Scenery's lines aside, the keyed lines of a file that has several."""
    text = entry.content.decode(errors="replace")
    lines = [m for m in KEYED.finditer(text) if not re.match(f"{HELPERS}|GPU Firmware", m[0])]
    is_data = entry.kind is Kind.FILE and not entry.mode & 0o111 and entry.path not in PRIVATE
    return lines if is_data and len(lines) > 1 else []


def changed(entry, match, text):
    content = match.string[: match.start()] + text + match.string[match.end() :]
    return entry._replace(content=content.encode())


def rename_key(entry, rng):
    if lines := lines_of(entry):
        line = rng.choice(lines)
        return [changed(entry, line, f"x_{line[0]}")], line[1]
    return None


def line_to_file(entry, rng):
    if lines := lines_of(entry):
        line = rng.choice(lines)
        own = Entry(f"{entry.path.rpartition('/')[0]}/{line[1]}", Kind.FILE, 0o444, b"1\n")
        return [changed(entry, line, ""), own], line[1]
    return None


def change_base(entry, rng):
    is_data = entry.kind is Kind.FILE and not entry.mode & 0o111
    if numbers := list(NUMBER.finditer(entry.content.decode(errors="replace")) if is_data else ()):
        number = rng.choice(numbers)
        other = number[1][2:] if number[1].startswith("0x") else hex(int(number[1]))
        return [changed(entry, number, other.join(number[0].rsplit(number[1], 1)))], ""
    return None


MUTATIONS = (remove, rename_key, change_base, line_to_file)
# These make no file with keys in it, and only the last two any with a number.
FEWER = {name: {remove} for name in ("host", "dev", "software", "rocm", "cgroup")}
FEWER["amdgpu"] = FEWER["intel"] = {remove, change_base}


# No real machine is bound to have any file of these.
ALL_OPTIONAL = ("management", "platform")
CHECKED = [Path(path).stem for path in TEMPLATES if Path(path).stem not in ALL_OPTIONAL]


@pytest.mark.parametrize("template", CHECKED)
def test_drift_names_each_mutation(template, live, tmp_path):
    spec = tmp_path / "machine.yaml"
    spec.write_text(OTHER_MACHINES.get(template, MACHINE), encoding="utf-8")
    entries = render(load_machine(spec))
    own = [e for e in entries if e.source.endswith(f"/{template}.j2") and is_required(e, template)]
    applied = []
    for seed in range(int(os.environ.get("MUTATION_SEEDS", 1))):
        for mutate in MUTATIONS:
            rng = random.Random(f"{template} {mutate.__name__} {seed}")
            tried = ((e, mutate(e, rng)) for e in rng.sample(own, len(own)))
            entry, (instead, key) = next(((e, m) for e, m in tried if m), (None, (None, "")))
            if entry:
                kept = [e for e in entries if not f"{e.path}/".startswith(f"{entry.path}/")]
                report = find_drift(live(spec, kept + instead), str(spec))
                assert is_named(report, entry, key), (mutate.__name__, entry, report.text())
                applied.append(mutate)
    assert set(applied) == FEWER.get(template, set(MUTATIONS))


def is_required(entry, template):
    """Scenery may be missing from a real machine, so that is a note. The next test has it."""
    scenery = rf"{HELPERS}|/dmi|/firmware|/sys/fs|by-path|/nvidia-|/etc/(host|lsb)|modprobe"
    scenery += r"|pcieport|0000:00:0\d\.0(/[^0]|$)"
    scenery += r"|/cpufreq|/(die|cluster)_cpus|index\d/(id|number_of|ways_of|physical)"
    is_leaf = entry.kind is not Kind.DIR or (template == "host" and entry.path == "/proc/driver")
    return entry.kind is not Kind.ABSENT and is_leaf and not re.search(scenery, entry.path)


def is_named(report, entry, key):
    name = entry.path.rpartition("/")[2]
    return any(
        finding.path.endswith(f"/{name}") and key in finding.key and finding.template
        for finding in report.drift
    )


@pytest.mark.parametrize("name", ["fw_version/smc_fw_version", "iommu_group", "gpu_metrics"])
def test_an_optional_file_may_be_missing(live, name):
    files = {f"/sys/class/drm/card0/device/{name}": None}
    report = find_drift(live({"cpu": {"cores": 1}, "gpus": ["mi210"], "files": files}))
    assert report.drift == []
    assert any(note.path.endswith(name) for note in report.of(Level.NOTE))


def test_an_optional_file_that_is_there_is_compared(live):
    files = {"/sys/class/drm/card0/device/fw_version/smc_fw_version": "5005312\n"}
    [finding] = find_drift(live({"cpu": {"cores": 1}, "gpus": ["mi210"], "files": files})).drift
    assert finding.template.endswith("management.j2")


def test_missing_scenery_is_a_note(live):
    report = find_drift(live({"extends": "no-gpu", "files": {"/sys/module/x_tables": None}}))
    assert report.drift == []
    assert [note.path for note in report.of(Level.NOTE)] == ["/sys/module/x_tables"]
