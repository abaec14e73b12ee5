"""libamd_smi.so, judged by AMD's own bindings for each ROCm release and by our amd-smi."""

import ctypes
import json
import os
import runpy
import struct
import sys
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from e2e_harness import simulate
from e2e_harness.base.errors import NotSimulated
from e2e_harness.fake_tools.programs.amd.library import LIBRARY, tables

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulations need Linux")

RELEASES = ["6.0.2", "6.2.4", "6.3.3", "6.4.1", "7.0.2"]  # .ci/run installs these
PRELUDE = """
import json, time
import amdsmi
from amdsmi import *
def ask(name, *args):
    try:
        return getattr(amdsmi.amdsmi_interface, "amdsmi_" + name)(*args)
    except AmdSmiLibraryException as error:
        return f"error {error.get_error_code()}"
def say(value):
    print(json.dumps(value, default=str), flush=True)
"""
SURVEY = """
amdsmi_init()
names = '''gpu_device_bdf gpu_device_uuid gpu_asic_info gpu_board_info gpu_vbios_info
    gpu_driver_info gpu_vram_info gpu_vram_usage gpu_activity power_info power_cap_info
    gpu_compute_partition gpu_memory_partition gpu_process_list gpu_metrics_info gpu_perf_level
    gpu_total_ecc_count gpu_id gpu_vendor_name gpu_topo_numa_affinity pcie_info gpu_kfd_info
    gpu_enumeration_info gpu_accelerator_partition_profile'''.split()
handles = amdsmi_get_processor_handles()
say([
    {name: ask("get_" + name, gpu) for name in names if hasattr(amdsmi, "amdsmi_get_" + name)} | {
        "total": ask("get_gpu_memory_total", gpu, AmdSmiMemoryType.VRAM),
        "clock": ask("get_clock_info", gpu, AmdSmiClkType.GFX),
        "rpm": ask("get_gpu_fan_rpms", gpu, 0),
        "link": ask("topo_get_link_type", gpu, handles[0]),
        "version": ask("get_lib_version"),
        "temperatures": [
            ask("get_temp_metric", gpu, AmdSmiTemperatureType(n), AmdSmiTemperatureMetric.CURRENT)
            for n in range(3)
        ],
    } for gpu in handles
])
amdsmi_shut_down()
"""


def bindings(release):
    folder = Path(sys.prefix, "amdsmi", release)
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("E2E_REQUIRE_PROGRAMS") == "1" else pytest.skip
        stop(f"amdsmi {release} is not installed in {folder}")
    return folder


def start(host, code, release=None):
    folder = bindings(release or host.machine.rocm)
    prelude = f"import sys; sys.path.insert(0, {str(folder)!r})\n{PRELUDE}"
    return host.start([sys.executable, "-S", "-c", prelude + code])


def said(host, code):
    command = start(host, code)
    command.wait(60)
    assert command.exit_status == 0, command.stderr
    return json.loads(command.stdout)


def wait_for_output(command):
    while not command.stdout:
        assert command.exit_status is None, command.stderr
        command.wait(0.05)


def tool(host, command):
    found = json.loads(host.run(["amd-smi", command, "--json"]).stdout)
    return found["gpu_data"] if isinstance(found, dict) else found


def number(shown):
    return shown["value"] if isinstance(shown, dict) else shown


def fields_of(structure, start=0):
    for name, kind, *_ in structure._fields_:
        offset = start + getattr(structure, name).offset
        yield name, (offset, ctypes.sizeof(kind))
        if hasattr(kind, "_fields_"):
            yield from fields_of(kind, offset)


@pytest.mark.parametrize("release", RELEASES)
def test_exports_errors_and_layouts_are_those_of_the_bindings(release, monkeypatch):
    functions = defaultdict(SimpleNamespace)
    library = type("Library", (), {"__getattr__": lambda _, name: functions[name]})()
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    monkeypatch.setenv("ROCM_PATH", "/opt/rocm")
    theirs = runpy.run_path(str(bindings(release) / "amdsmi/amdsmi_wrapper.py"))
    numbers = tuple(map(int, release.split(".")))
    # The bindings of 6.1 and 6.2 leave this one out.
    assert set(tables.exports(numbers)) == {*functions, "amdsmi_get_cpucore_handles"}
    for name, layout in tables.layouts(numbers).items():
        structure = theirs[f"amdsmi_{name}_t"]
        ours = {field: (at, struct.calcsize(form)) for field, (at, form) in layout.fields.items()}
        assert layout.size == ctypes.sizeof(structure), name
        assert ours.items() <= dict(fields_of(structure)).items(), name
    if release == RELEASES[-1]:
        assert {name: theirs[f"AMDSMI_STATUS_{name}"] for name in tables.ERRORS} == tables.ERRORS


def test_every_handler_is_an_export_of_some_release():
    releases = [(6, 0), (6, 4, 1), (7, 0)]
    assert LIBRARY.handlers.keys() <= {name for each in releases for name in tables.exports(each)}


@pytest.mark.parametrize("release", RELEASES)
def test_the_bindings_read_what_amd_smi_prints(release):
    gpus = [{"model": "mi300x", "partition": "dpx"}, {"model": "mi210", "state": "busy"}, "w7900"]
    with simulate({"gpus": gpus, "rocm": release, "env": {"ROCM_PATH": "/opt/rocm"}}) as host:
        found = said(host, SURVEY)
    # The tool's keys follow the release too, so one release's tool is held against them all.
    with simulate({"gpus": gpus, "rocm": max(release, "6.3.3")}) as host:
        printed = [tool(host, command) for command in ("list", "static", "metric", "process")]
    assert len(found) == 4
    for gpu, listed, static, metric, process in zip(found, *printed, strict=True):
        asic, power = gpu["gpu_asic_info"], gpu["power_info"]
        assert (gpu["gpu_device_bdf"], gpu["gpu_device_uuid"]) == (listed["bdf"], listed["uuid"])
        assert asic["market_name"] == static["asic"]["market_name"]
        assert gpu["gpu_id"] == int(static["asic"]["device_id"], 16)
        assert (
            gpu["gpu_vbios_info"]["part_number"]
            == (static.get("ifwi") or static["vbios"])["part_number"]
        )
        assert gpu["gpu_board_info"]["product_name"] == static["board"]["product_name"]
        assert gpu["gpu_driver_info"]["driver_version"] == static["driver"]["version"]
        assert gpu["total"] >> 20 == number(static["vram"]["size"])
        assert gpu["gpu_vram_usage"]["vram_used"] == number(metric["mem_usage"]["used_vram"])
        if gpu is found[1] and release >= "6.4.1":  # a later partition, which has no sensors
            assert (gpu["power_cap_info"], metric["power"]["socket_power"]) == ("error 2", "N/A")
            continue
        assert gpu["gpu_activity"]["gfx_activity"] == number(metric["usage"]["gfx_activity"])
        watts = power["current_socket_power"], power["average_socket_power"]
        assert number(metric["power"]["socket_power"]) in watts
        limit = static["limit"].get("max_power") or static["limit"]["ppt0"]["max_power_limit"]
        assert gpu["power_cap_info"]["power_cap"] == number(limit) * 10**6
        clock = gpu["clock"].get("clk") or gpu["clock"]["cur_clk"]
        assert clock == number(metric["clock"]["gfx_0"]["clk"])
        ours = [*gpu["temperatures"], gpu["rpm"], gpu["gpu_compute_partition"]]
        shown = [*map(number, metric["temperature"].values()), metric["fan"]["rpm"]]
        shown.append(next(iter(static["partition"].values())))  # its key follows the release
        assert ours == ["error 2" if value == "N/A" else value for value in shown]
        assert gpu["gpu_metrics_info"]["temperature_hotspot"] == gpu["temperatures"][1]
        info = process["process_list"][0]["process_info"]
        assert len(gpu["gpu_process_list"]) == isinstance(info, dict)
        if release >= "6.2":
            for each in gpu["gpu_process_list"]:
                assert (each["pid"], each["mem"]) == (info["pid"], number(info["mem_usage"]))
        if release >= "6.3":
            for name in ("target_graphics_version", "num_compute_units", "oam_id", "asic_serial"):
                assert asic[name] == static["asic"][name]
            assert gpu["gpu_kfd_info"]["current_partition_id"] == listed["partition_id"]


COUNT = """
say(ask("init") or [
    ask("get_temp_metric", gpu, AmdSmiTemperatureType.HOTSPOT, AmdSmiTemperatureMetric.CURRENT)
    for gpu in amdsmi_get_processor_handles()
])
"""


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"env": {"HIP_VISIBLE_DEVICES": ""}}, ["reads"]),
        ({"gpus": [{"model": "mi300x", "partition": "cpx"}]}, ["reads", *["error 2"] * 7]),
        ({"gpus": [{"model": "mi210", "state": "suspended"}]}, ["error 30"]),
        ({"gpus": [{"model": "mi210", "state": "lost"}]}, ["error 2"]),
        ({"platform": "container", "gpus": [{"model": "mi210", "granted": False}]}, []),
        ({"driver": "not-loaded"}, "error 34"),
        ({"faults": {"amd-smi": "not-available"}}, ["error 2"]),
        ({"libraries": {"libamd_smi": {"amdsmi_init": "NO_PERM"}}}, "error 10"),
    ],
    ids=str,
)
def test_it_follows_the_machine(more, expected):
    with simulate({"gpus": ["mi210"], "rocm": "6.4.1", **more}) as host:
        found = said(host, COUNT)
    if isinstance(found, list):
        found = ["reads" if isinstance(each, int) else each for each in found]
    assert found == expected


def test_a_running_program_sees_a_change_and_then_hangs_with_the_driver():
    code = """
amdsmi_init()
[gpu] = amdsmi_get_processor_handles()
while (percent := amdsmi_get_gpu_activity(gpu)["gfx_activity"]) == 0:
    say(percent), time.sleep(0.05)
say(percent)
"""
    with simulate({"gpus": ["mi210"], "rocm": "6.4.1"}) as host:
        command = start(host, code)
        wait_for_output(command)
        host.change({"files": {"/sys/class/drm/card0/device/gpu_busy_percent": "37\n"}})
        command.wait(20)
        assert command.stdout.split()[-1] == "37"
        host.change({"faults": {"amd-smi": "hung"}})
        command = start(host, "say('starting'); amdsmi_init(); say('started')")
        wait_for_output(command)
        command.wait(1)
        assert (command.exit_status, command.stdout) == (None, '"starting"\n')


@pytest.mark.parametrize(
    ("machine", "complaint"),
    [("wsl2", "Unable to find libamd_smi.so"), ("w7900", "undefined symbol")],
)
def test_the_bindings_fail_on_wsl_and_on_another_release(machine, complaint):
    with simulate(machine) as host:
        command = start(host, "", release="7.0.2")
        command.wait(60)
        assert command.exit_status == 1
        assert complaint in command.stdout + command.stderr


def test_a_function_with_no_answer_is_a_gap():
    code = "amdsmi_init(); say(ask('get_fw_info', amdsmi_get_processor_handles()[0]))"
    with pytest.raises(NotSimulated, match="amdsmi_get_fw_info"), simulate("w7900") as host:
        said(host, code)


@pytest.mark.parametrize(
    ("release", "rocm", "suits"),
    [
        ("6.4.1", "6.4.1", True),
        ("7.0.2", "7.2.0", True),
        ("6.3.3", "6.4.1", False),
        ("7.0.2", "6.4.1", False),
    ],
)
def test_bindings_of_another_release_are_a_gap(release, rocm, suits):
    quietly = "try: import amdsmi\nexcept Exception: pass"
    told = pytest.raises(NotSimulated, match=f"amdsmi {release} do not suit ROCm {rocm}")
    with nullcontext() if suits else told, simulate({"gpus": ["mi210"], "rocm": rocm}) as host:
        host.run([sys.executable, "-S", "-c", quietly], env={"PYTHONPATH": str(bindings(release))})
        assert host.events()


def test_bindings_are_found_in_the_callers_virtual_environment():
    script = f"""
        mkdir -p env/bin env/lib/python3.12/site-packages/amdsmi-6.0.2.dist-info
        ln -s {os.path.realpath(sys.executable)} env/bin/python
        PATH=$PWD/env/bin python -Sc "import ctypes; ctypes.CDLL('libamd_smi.so')"
    """
    with pytest.raises(NotSimulated, match=r"amdsmi 6\.0\.2 do not"), simulate("w7900") as host:
        host.run(["sh", "-c", script])
