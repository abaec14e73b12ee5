"""The stand-ins beside recordings of the real tools: the same layout, with other figures."""

import json
import re

import pytest

FROM_MIG = "h100-mig"


def recorded(real_machines, name):
    return (real_machines / name).read_text(encoding="utf-8")


def section(real_machines, file, command):
    """The first run of a command in a capture: its arguments and its output."""
    text = recorded(real_machines, f"nvidia-smi/{file}.txt")
    found = re.search(rf"^# \$ (nvidia-smi {command})\n#+\n(.*?)\n\n#####", text, re.M | re.S)
    return found[1].strip(), found[2]


def shape(text):
    """The text with each right-aligned number reduced to its last column."""
    return re.sub(r"\d+", lambda number: "0".rjust(len(number[0])), text)


def labels(text):
    return [re.split(":|  ", line.strip())[0] for line in text.splitlines()]


def is_subsequence(ours, real):
    rest = iter(real)
    return [item for item in ours if item not in rest] == []


def test_the_mig_table(ask, real_machines):
    _, real = section(real_machines, FROM_MIG, "")
    assert shape(ask(FROM_MIG, "nvidia-smi").stdout).split("\n")[1:] == shape(real).split("\n")[1:]


def test_the_table_of_eight_h100(ask, real_machines):
    def gpus(text):
        return shape(re.sub(r":\w\w:", ":00:", text[text.index("| GPU  Name") :])).split("\n")[:36]

    real = recorded(real_machines, "nvidia-smi/h100-sxm-x8.txt")
    assert gpus(ask("h100-x8", "nvidia-smi").stdout) == gpus(real)


@pytest.mark.parametrize("command", ["-L", "--version", "nvlink -s"])
def test_the_short_mig_answers(ask, real_machines, command):
    ours, real = (
        ask(FROM_MIG, f"nvidia-smi {command}").stdout,
        section(real_machines, FROM_MIG, command),
    )
    assert re.sub("-[-0-9a-f]{36}", "", ours) == re.sub("-[-0-9a-f]{36}", "", real[1])


@pytest.mark.parametrize("name", [FROM_MIG, "l40s"])
def test_every_recorded_query_field(ask, real_machines, name):
    command, real = section(real_machines, name, r"--query-gpu=\S+ --format=csv")
    (head, row), (real_head, real_row) = ask(name, command).stdout.splitlines(), real.splitlines()
    assert head == real_head
    ours, theirs = (
        dict(zip(head.split(", "), r.split(", "), strict=True)) for r in (row, real_row)
    )
    same = "name,pci.device_id,compute_cap,memory.total [MiB],power.limit [W],mig.mode.current"
    for field in [*same.split(","), "fan.speed [%]"]:
        assert ours[field] == theirs[field]
    assert (ours["utilization.gpu [%]"] == "[N/A]") == (theirs["utilization.gpu [%]"] == "[N/A]")


@pytest.mark.parametrize("command", ["dmon -c 5", "pmon -c 5"])
def test_the_monitors(ask, real_machines, command):
    _, real = section(real_machines, FROM_MIG, command)
    assert shape(ask(FROM_MIG, f"nvidia-smi {command}").stdout) == shape(real)


def test_the_process_query(ask, real_machines):
    command, real = section(real_machines, FROM_MIG, r"--query-compute-apps=\S+ --format=csv")
    assert ask(FROM_MIG, command).stdout == real


def test_the_long_report(ask, real_machines):
    ours, (_, real) = ask(FROM_MIG, "nvidia-smi -q").stdout, section(real_machines, FROM_MIG, "-q")
    heads = [[line.partition(" : ")[0].rstrip() for line in t.splitlines()] for t in (ours, real)]
    assert len(heads[0]) > 200 and is_subsequence(*heads)


def test_rocminfo(ask, real_machines):
    def plain(text):
        later = ("Runtime Ext", "Recommended Granule", "Memory Properties")  # than the recording
        rows = re.sub(r"\x1b\[\d+m", "", text).splitlines()[1:]
        return [row for row in rows if not any(label in row for label in later)]

    def gpu_agents(rows):
        agents = rows[rows.index("Agent 3".ljust(25)) :]
        return [(row.partition(":")[0], len(row)) for row in agents if "Machine Mod" not in row]

    machine = "{extends: mi300x-x8, rocm: 6.0.0, gpus: [{model: mi300x, count: 4}]}"
    ours = plain(ask(machine, "rocminfo").stdout)
    real = plain(recorded(real_machines, "rocminfo/mi300x-x4.txt"))
    assert gpu_agents(ours) == gpu_agents(real)
    for label in ("Name", "Compute Unit", "Shader Engines", "Chip ID", "Wavefront Size"):
        assert {row for row in real[-100:] if row.strip().startswith(label)} <= set(ours)


def test_rocminfo_on_an_apu(ask, real_machines):
    ours = ask("strix-halo", "rocminfo").stdout.partition("\n")[2]
    real = recorded(real_machines, "rocminfo/strix-halo.txt")
    assert is_subsequence(labels(ours), labels(real))
    names = [re.findall(r"Name: +(\S*gfx\S+)", text) for text in (ours, real)]
    assert names[0] == names[1] and len(names[0]) == 3


def test_rocm_smi_json(ask, real_machines):
    real = json.loads(recorded(real_machines, "rocm-smi/rx7800xt.json"))["card0"]
    options = "-i --showuniqueid -t -P -u --showserial --showmeminfo vram --showproductname --json"
    ours = json.loads(ask("w7900", f"rocm-smi {options}").stdout)["card0"]
    assert list(ours) == list(real) and {type(value) for value in ours.values()} == {str}
    everything = json.loads(ask("w7900", "rocm-smi -a --json").stdout)
    real = json.loads(recorded(real_machines, "rocm-smi/rx6700xt-rocm612.json"))
    assert all("Fan" in key for key in everything["card0"].keys() - real["card0"].keys())
    assert everything["system"].keys() == real["system"].keys()


def test_rocm_smi_json_of_an_older_release(ask, real_machines):
    real = json.loads(recorded(real_machines, "rocm-smi/mi100-rocm602.json"))["card0"]
    ours = json.loads(ask("{rocm: 6.0.2, gpus: [mi100]}", "rocm-smi -a --json").stdout)["card0"]
    fixed = [key for key in real if key.startswith(("Device", "Card"))]
    assert ours.keys() <= real.keys() and all(ours[key] == real[key] for key in fixed)


def test_the_rocm_smi_table(ask, real_machines):
    machine = "{extends: mi300x-x8, rocm: 6.0.0, gpus: [{model: mi300x, count: 4}]}"
    ours = re.sub(r"\x1b\[\d+m", "", ask(machine, "rocm-smi").stdout).lstrip("\n")
    real = recorded(real_machines, "rocm-smi/mi300x-x4.txt")
    assert re.sub(r"[\d= ]+", "_", ours) == re.sub(r"[\d= ]+", "_", real)


@pytest.mark.parametrize(
    ("machine", "command", "file"),
    [
        ("first-gpu-busy", "list", "list-x2"),
        ("mi308x-cpx", "static --asic -g 0", "static-asic-mi308x"),
        ("mi308x-cpx", "static --partition --gpu 0", "static-partition-cpx"),
    ],
)
def test_amd_smi(ask, real_machines, machine, command, file):
    texts = (
        ask(machine, f"amd-smi {command}").stdout,
        recorded(real_machines, f"amd-smi/{file}.txt"),
    )
    ours, real = (re.sub(r": .*", ": _", text).strip() for text in texts)
    assert ours == real


def test_amd_smi_version(ask, real_machines):
    ours = ask("{extends: w7900, rocm: 6.1.0}", "amd-smi version").stdout
    real = recorded(real_machines, "amd-smi/version.txt")
    assert re.sub(r"\d\S+", "_", ours) == re.sub(r"\d\S+", "_", real)
