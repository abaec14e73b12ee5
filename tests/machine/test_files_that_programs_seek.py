"""Real programs, under strace, miss no file that the hardware would have."""

import json
import re
import struct
import sys

import pytest

from e2e_harness import simulate
from e2e_harness.fake_tools.answers import answer

MACHINES = {"radeon": ["w7900"], "instinct": ["mi210", "mi300x"], "apu": ["strix-point"]}
COMMANDS = ["rocm-smi -a", "lspci -k", "lstopo-no-graphics"]
MISSED = re.compile(r'"(/(?:sys|proc|lib/modules)/[^"]*)".* ENOENT ')
# What these programs ask for in case it is there, with the reason why real machines lack it.
LACKING = {
    "a second place to look, for root": r"/sys/kernel/debug/|amdgpu_gpu_recover",
    "counters of Vega 20 and its like": r"/sys/bus/event_source/|df_cntr_avail|pcie_bw",
    "firmware of older boards": r"/(dmcu|mc|uvd|vce|rlc_srl.)_fw_version",
    "it counts on until one is missing": r"/index[4-9]/|/temp[4-9]_|/node\d+/access",
    "rocm-smi's name for a sensor that it did not find": r"/temp/_input",
    "a bridge with no link or driver": r"0000:00:00.0/(driver|current_link)",
    "only firmware can name a device": r"/label$",
    "only some CPU drivers have these": r"/cpu_capacity|/base_frequency",
    "hardware that is not fitted": r"/(nvidia|cxl|dax|bxi|infiniband|ve|memory_side_cache)\b",
    "a module that is not loaded": r"/sys/firmware/dmi/",
}
_INSTINCTS = r"/ras/|product_n|serial_number|xgmi_error|/(ta_\w+|ce|mec2)_fw"
LACKING_ON = {
    "radeon": f"{_INSTINCTS}|pp_od_clk_voltage",  # it comes only with overdrive
    "instinct": r"/(ce|me|pfp)_fw|dcefclk|card1/.*(_od$|profile_mode|temp1_)|card0/.*xgmi",
    "apu": rf"{_INSTINCTS}|/(sos|sdma2)_fw|dcefclk|_od$|profile_mode|vram_vendor|mem_busy|unique_id"
    r"|pcie_replay|/temp[23]_|power1_cap",
}


@pytest.mark.parametrize("kind", MACHINES)
def test_real_programs_miss_no_file(kind, need_program):
    strace, _ = need_program("strace"), [need_program(each.split()[0]) for each in COMMANDS]
    tools = {"rocm-smi": "real", "lspci": "real"}
    excused = re.compile("|".join([*LACKING.values(), LACKING_ON[kind], r"/(pwm|fan)1"]))
    missed = set()
    with simulate({"cpu": {"cores": 2}, "gpus": MACHINES[kind], "tools": tools}) as host:
        for command in COMMANDS:
            said = host.run([strace, "-fqqZ", "-e", "trace=%file", *command.split()])
            assert said.exit_status in (0, 1, 2), said.stderr[-500:]  # a reading may be lacking
            assert "libkmod" not in said.stderr.replace("libkmod.so", "")
            asked = MISSED.findall(said.stderr)
            assert asked, "strace saw nothing"
            missed.update(path for path in asked if not excused.search(path))
    assert sorted(missed) == []


@pytest.mark.parametrize(("driver", "in_use"), [("dkms", 1), ("not-loaded", 0)])
def test_libkmod_finds_the_modules(driver, in_use, need_program):
    gpus = ["w7900", "arc-b580", "arc-a770"]
    with simulate({"cpu": {"cores": 1}, "gpus": gpus, "driver": driver}) as host:
        assert host.run([need_program("lspci"), "-nkvmm"]).stdout == host.run("lspci -nkvmm").stdout
        real = host.run([need_program("lspci"), "-nk"]).stdout
        assert real == host.run("lspci -nk").stdout
        path = host.run([need_program("modinfo"), "-n", "amdgpu"]).stdout
        assert path == host.run("modinfo -n amdgpu").stdout
    assert real.count("Kernel modules: xe") == real.count("Kernel modules: i915, xe") == 1
    assert real.count("Kernel driver in use: amdgpu") == in_use


def test_the_real_rocm_smi_reads_firmware_ras_and_metrics(need_program):
    asked = "--showfwinfo --showmemvendor --showenergycounter --json"
    with simulate({"cpu": {"cores": 1}, "gpus": ["mi210"]}) as host:
        card = json.loads(host.run([need_program("rocm-smi"), *asked.split()]).stdout)["card0"]
        errors = host.run([need_program("rocm-smi"), "--showrasinfo", "umc"]).stdout
    assert card["MEC2 firmware version"] == card["MEC firmware version"]
    assert card["GPU memory vendor"] == "samsung"
    assert float(card["Accumulated Energy (uJ)"]) == pytest.approx(51 * 1000 * 10**6, rel=0.01)
    assert re.search(r"UMC\s+ENABLED\s+0\s+0", errors)


# Where C puts a temperature, the GPU's load and the power, and the units of the first and last.
@pytest.mark.parametrize(
    ("model", "header", "offsets", "units"),
    [
        ("w7900", (120, 1, 3), (6, 16, 22), (1000, 10**6)),
        ("mi300x", (120, 1, 3), (6, 16, 22), (1000, 10**6)),
        ("phoenix", (120, 2, 1), (4, 28, 40), (10, 1000)),
        ("strix-point", (264, 3, 0), (4, 42, 112), (10, 1000)),
    ],
)
def test_gpu_metrics_agrees_with_the_sensors(root, model, header, offsets, units):
    tree = root(f"{{cpu: {{cores: 1}}, gpus: [{{model: {model}, state: busy}}]}}")
    device = "/sys/class/drm/card0/device"
    data = tree.entry(f"{device}/gpu_metrics").content
    degrees, load, power = (struct.unpack_from("<H", data, offset)[0] for offset in offsets)
    sensor = "temp2" if header[1] == 1 else "temp1"
    assert (len(data), *struct.unpack_from("<HBB", data)) == (header[0], *header)
    assert degrees * units[0] == int(tree.text(f"{device}/hwmon/hwmon0/{sensor}_input"))
    assert load == int(tree.text(f"{device}/gpu_busy_percent")) == 100
    assert power * units[1] == int(tree.text(f"{device}/hwmon/hwmon0/power1_average"))


@pytest.fixture
def rocm_smi_7(need_program):
    return [sys.executable, need_program(f"{sys.prefix}/rocm-smi/libexec/rocm_smi/rocm_smi.py")]


@pytest.mark.parametrize(
    ("model", "linux", "layout"),
    [
        ("mi100", "5.13.0", "1.1 96"),
        ("mi300x", "6.8.0", "1.5 360"),
        ("mi300x", "6.14.0", "1.7 2208"),
        ("mi350x", "6.16.0", "1.8 3872"),
    ],
)
def test_a_current_rocm_smi_reads_the_layouts_of_each_driver(model, linux, layout, rocm_smi_7):
    gpus = [{"model": model, "state": "busy"}]
    described = {"gpus": gpus, "kernel": linux, "driver": "in-tree", "metrics_layout": "driver"}
    with simulate({"cpu": {"cores": 1}, **described}) as host:
        said = host.run([*rocm_smi_7, "--showmetrics", "--showsclkrange", "-t", "-g", "--json"])
    card = json.loads(said.stdout)["card0"]
    assert card["Metric Version and Size (Bytes)"] == layout
    assert f"{card['temperature_hotspot (C)']}.0" == card["Temperature (Sensor junction) (C)"]
    assert f"({card['current_gfxclk (MHz)']}Mhz)" in card["sclk clock level"]
    assert (card["average_gfx_activity (%)"], card["pcie_link_width (Lanes)"]) == ("100", "16")
    assert linux < "6.1" or card["Valid sclk range"].startswith("500Mhz - 2")


def test_an_mi300s_place_on_its_baseboard_is_its_oam_id(root):
    tree = root("{cpu: {cores: 1}, gpus: [{model: mi300x, count: 2}], rocm: 6.4.1}")
    said = json.loads(answer(tree.machine, "amd-smi", ("static", "-a", "--json")).stdout)
    files = (
        f"/sys/class/drm/renderD{gpu.render}/device/xgmi_physical_id" for gpu in tree.machine.gpus
    )
    assert (
        [int(tree.text(file)) for file in files]
        == [gpu["asic"]["oam_id"] for gpu in said]
        == [0, 1]
    )


@pytest.mark.parametrize(
    "gpu", ["strix-halo", {"model": "mi300x", "partition": "dpx", "state": "busy"}], ids=str
)
def test_the_stand_in_lacks_what_a_current_rocm_smi_lacks(gpu, rocm_smi_7):
    with simulate({"cpu": {"cores": 1}, "gpus": [gpu], "rocm": "7.0.2"}) as host:
        tables, reports = (
            [host.run([*tool, *args]).stdout for tool in (["rocm-smi"], rocm_smi_7)]
            for args in ([], ["-a", "--json"])
        )
    assert tables[0] == tables[1]
    ours, theirs = map(json.loads, reports)
    cards = ours.keys() - {"system"}
    differing = {key for card in cards for key, _ in ours[card].items() - theirs[card].items()}
    assert differing <= {"Device Name", "Card Series", "Unique ID"}  # libdrm's names; 0x0 for none


@pytest.mark.parametrize(("rocm", "reads"), [("6.4.0", True), ("6.4.1", False)])
def test_only_old_tools_repeat_a_boards_sensors_for_each_partition(machine, rocm, reads):
    described = machine(f"{{gpus: [{{model: mi300x, partition: dpx}}], rocm: {rocm}}}")
    row = answer(described, "rocm-smi", ()).stdout.splitlines()[-3]
    _, second = json.loads(answer(described, "amd-smi", ("monitor", "-p", "-v", "--json")).stdout)
    assert ("0x74a1" in row, "°C" in row, second["power_usage"] != "N/A") == (reads,) * 3
    assert second["vram_total"]["value"] == described.gpus[1].vram // 2**20


def test_the_list_of_mig_minors_leads_to_each_instances_node():
    with simulate("h100-mig") as host:
        rows = host.run("cat /proc/driver/nvidia-caps/mig-minors").stdout.splitlines()
        said = host.run("grep -r DeviceFileMinor /proc/driver/nvidia/capabilities").stdout
        nodes = host.run("ls /dev/nvidia-caps").stdout.split()
    # As NVIDIA's MIG guide prints it.
    assert rows[:4] == ["config 1", "monitor 2", "gpu0/gi0/access 3", "gpu0/gi0/ci0/access 4"]
    assert rows[-1] == "gpu31/gi14/ci7/access 4322"
    found = re.findall(r"(gpu\d+)/mig(\S+):DeviceFileMinor: (\d+)", said)
    assert len(found) == 8
    for gpu, instance, minor in found:
        assert f"{gpu}{instance} {minor}" in rows and f"nvidia-cap{minor}" in nodes
