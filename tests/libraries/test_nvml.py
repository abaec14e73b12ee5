"""NVML, as nvidia-ml-py, gpustat and nvitop find it, and held to nvidia-smi."""

import json
import re
import sys
import textwrap
import time
from pathlib import Path

import pytest

from e2e_harness import simulate
from e2e_harness.base.errors import BadInput, NotSimulated
from e2e_harness.fake_tools.answers import answer
from e2e_harness.fake_tools.programs.nvidia.driver import branch
from e2e_harness.fake_tools.programs.nvidia.nvml import NVML
from e2e_harness.fake_tools.programs.nvidia.nvml.field_values import FIELDS
from e2e_harness.fake_tools.programs.nvidia.nvml.getters import CHOICES, GETTERS
from e2e_harness.fake_tools.programs.nvidia.values import gpu_values, mig_values
from e2e_harness.machine.description.catalog import catalog_names
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render.host_root import observe

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="libraries are ELF files")

SURVEY = Path(__file__).with_name("nvml_survey.py").read_text("utf-8")
PRELUDE = """
from pynvml import *
def status(function, *args):
    try:
        function(*args)
    except NVMLError as error:
        return error.value
    return 0
nvmlInit()
gpu = nvmlDeviceGetHandleByIndex(0)
"""
FAILING = {"nvmlDeviceGetMemoryInfo": "NO_PERMISSION", "nvmlDeviceGetClockInfo": "UNKNOWN"}
SHAPES = {
    "states": {"gpus": [{"model": "a100", "count": 3, "state": ["busy", "suspended", "lost"]}]},
    "busy-mig": {"gpus": [{"model": "h100", "state": "busy", "mig": ["3g.40gb", "1g.10gb"]}]},
    "withheld": {"gpus": [{"model": "t4", "count": 3, "granted": [False, True, True]}]},
    "no-driver": {"gpus": ["t4"], "driver": "not-loaded"},
    "no-library": {"gpus": ["t4"], "libraries": {"libnvidia-ml": "absent"}},
    "denied": {"gpus": ["t4"], "faults": {"/dev/nvidiactl": "denied"}},
    "no-readings": {"gpus": ["rtx4090"], "faults": {"nvidia-smi": "not-available"}},
    "xids": {"gpus": ["h100"], "xids": [{"gpu": 0, "code": 48}, {"gpu": 0, "code": 63}]},
    "failing": {"gpus": ["t4"], "libraries": {"libnvidia-ml": FAILING}},
    "no-start": {"gpus": ["t4"], "libraries": {"libnvidia-ml": {"nvmlInit": "IRQ_ISSUE"}}},
}


def python(code):
    return [sys.executable, "-u", "-c", PRELUDE + textwrap.dedent(code)]


def output(host, argv):
    done = host.run(argv)
    assert done.exit_status == 0, done.stderr
    return done.stdout


def wait_for(command, text):
    deadline = time.monotonic() + 30
    while text not in command.stdout:
        assert command.exit_status is None or text in command.stdout, command.stderr
        assert time.monotonic() < deadline, command.stdout
        time.sleep(0.01)


def has_working_driver(name):
    machine = load_machine(name)
    fault = machine.tool_faults.get("nvidia-smi")
    return not (fault and fault.kind == "hung") and answer(machine, "nvidia-smi", ["-L"])


def hold_to_nvidia_smi(spec):
    with simulate(spec) as host:
        found = json.loads(output(host, [sys.executable, "-c", SURVEY]))

    def smi(*args):
        return answer(host.machine, "nvidia-smi", args)

    def rows(query):
        lines = smi(query, "--format=csv,noheader,nounits").stdout.splitlines()
        return [line for line in lines if ", " in line]

    assert found["status"] == smi("-L").exit, spec
    assert found["rows"] or found["status"], spec
    driver = branch(host.machine)
    printed = rows(f"--query-gpu={','.join(found['fields'])}")
    for row, line in zip(found["rows"], printed, strict=True):
        for ours, theirs in zip(row.split(", "), line.split(", "), strict=True):
            is_too_new = ours == "[Function Not Found]" and driver < 565
            assert ours == theirs or is_too_new, spec
    assert found["processes"] == rows("--query-compute-apps=pid,used_memory"), spec
    assert found["slices"] == re.findall(r"MIG-[\w-]+", smi("-L").stdout), spec


def test_nvml_agrees_with_nvidia_smi_on_every_catalog_machine():
    names = list(filter(has_working_driver, catalog_names()))
    names.remove("nvidia-470")  # too old for the bindings: see the next test
    assert len(names) >= 9
    for name in names:
        hold_to_nvidia_smi(name)


def test_new_bindings_miss_a_function_in_an_old_driver():
    with simulate("nvidia-470") as host:
        done = host.run(python("nvmlDeviceGetComputeRunningProcesses(gpu)"))
    assert "undefined symbol: nvmlDeviceGetComputeRunningProcesses_v3" in done.stderr


@pytest.mark.parametrize("shape", SHAPES)
def test_nvml_agrees_with_nvidia_smi_when_things_go_wrong(shape):
    hold_to_nvidia_smi(SHAPES[shape])


def test_the_tables_name_only_values_that_exist():
    seen = observe(load_machine("h100-mig"))
    [found] = seen.stacks["nvidia"].monitored
    known = {"energy", *gpu_values(seen.machine, found, 0)}
    known |= mig_values(seen.machine, found.gpu, found.gpu.mig[0]).keys()
    first = {choice: words.split()[0] for choice, words in CHOICES.items()}
    named = {name for row in GETTERS.values() for _, *names in row for name in names}
    named |= {row[2] for row in FIELDS.values()}
    assert {name.format_map(first) for name in named if not name.isdigit()} - known == set()


@pytest.mark.parametrize("name", ["h100-x8", "h100-mig", "wsl2-nvidia-x2", "nvidia-lost"])
def test_gpustat_and_nvitop_list_the_planted_gpus(name):
    with simulate(name) as host:
        stat = json.loads(output(host, [sys.executable, "-m", "gpustat", "--json"]))["gpus"]
        top = output(host, [sys.executable, "-m", "nvitop", "--once"])
    gpus = host.machine.gpus
    well = [gpu for gpu in gpus if gpu.state != "lost"]
    assert len(stat) == len(gpus)
    assert [(row["uuid"], row["memory.total"]) for row in stat[: len(well)]] == [
        (gpu.uuid, gpu.vram >> 20) for gpu in well
    ]
    assert all("lost" in row["name"] for row in stat[len(well) :])
    assert re.findall(r"0000(0000:\w\w:\w\w\.0)", top) == [str(gpu.pci).upper() for gpu in well]
    assert re.findall(r"\dg\.\d+gb", top) == [piece.profile for piece in gpus[0].mig]


def test_identity_topology_and_activity():
    code = """
        import time
        near, far = nvmlDeviceGetHandleByIndex(1), nvmlDeviceGetHandleByIndex(7)
        assert nvmlDeviceGetArchitecture(gpu) == NVML_DEVICE_ARCH_HOPPER
        assert nvmlDeviceGetBrand(gpu) == NVML_BRAND_NVIDIA
        assert nvmlDeviceGetNumGpuCores(gpu) == 16896
        assert nvmlSystemGetCudaDriverVersion_v2() == 12080
        assert nvmlSystemGetNVMLVersion() == "12.570.172.08"
        for found in (
            nvmlDeviceGetHandleByUUID(nvmlDeviceGetUUID(far)),
            nvmlDeviceGetHandleBySerial(nvmlDeviceGetSerial(far)),
            nvmlDeviceGetHandleByPciBusId("0000:da:00.0"),
        ):
            assert nvmlDeviceGetIndex(found) == 7
        assert status(nvmlDeviceGetHandleByUUID, "GPU-0") == NVML_ERROR_NOT_FOUND
        assert status(nvmlDeviceGetHandleByIndex, 8) == NVML_ERROR_INVALID_ARGUMENT
        assert status(nvmlDeviceGetFanSpeed, gpu) == NVML_ERROR_NOT_SUPPORTED
        assert nvmlDeviceGetMemoryInfo(gpu).used == 479 << 20

        assert nvmlDeviceGetTopologyCommonAncestor(gpu, far) == NVML_TOPOLOGY_SYSTEM
        assert len(nvmlDeviceGetTopologyNearestGpus(gpu, NVML_TOPOLOGY_NODE)) == 3
        assert nvmlDeviceGetP2PStatus(gpu, far, NVML_P2P_CAPS_INDEX_NVLINK) == NVML_P2P_STATUS_OK
        assert nvmlDeviceGetNvLinkState(gpu, 17) == NVML_FEATURE_ENABLED
        assert status(nvmlDeviceGetNvLinkState, gpu, 18) == NVML_ERROR_INVALID_ARGUMENT
        assert nvmlDeviceGetNvLinkVersion(gpu, 0) == NVML_NVLINK_VERSION_4_0
        assert nvmlDeviceGetNvLinkRemoteDeviceType(gpu, 0) == NVML_NVLINK_DEVICE_TYPE_SWITCH
        assert list(nvmlDeviceGetMemoryAffinity(far, 1, NVML_AFFINITY_SCOPE_NODE)) == [0b10]
        mask = sum(word << 64 * n for n, word in enumerate(nvmlDeviceGetCpuAffinity(far, 4)))
        in_sysfs = open("/sys/devices/system/node/node1/cpumap").read()
        assert mask == int(in_sysfs.replace(",", ""), 16)

        asked = [NVML_FI_DEV_NVLINK_LINK_COUNT, NVML_FI_DEV_POWER_INSTANT, NVML_FI_DEV_RETIRED_SBE]
        rows = [(row.nvmlReturn, row.value.uiVal) for row in nvmlDeviceGetFieldValues(gpu, asked)]
        assert rows == [(0, 18), (0, 119000), (NVML_ERROR_NOT_SUPPORTED, 0)], rows
        before = nvmlDeviceGetTotalEnergyConsumption(gpu)
        time.sleep(0.01)
        assert nvmlDeviceGetTotalEnergyConsumption(gpu) >= before + 1189
        [process] = nvmlDeviceGetProcessUtilization(near, 0)
        assert (nvmlSystemGetProcessName(process.pid), process.smUtil) == ("python3", 100)
        _, [sample] = nvmlDeviceGetSamples(near, NVML_GPU_UTILIZATION_SAMPLES, 0)
        assert sample.sampleValue.uiVal == 100

        nvmlShutdown()
        assert status(nvmlDeviceGetName, gpu) == NVML_ERROR_UNINITIALIZED
    """
    with simulate({"extends": "h100-x8", "faults": {"gpu 1": "busy"}}) as host:
        output(host, python(code))


def test_the_answers_that_a_real_h200_gave_with_driver_580():
    code = """
        import os
        assert nvmlDeviceGetMemoryBusWidth(gpu) == 6016
        assert status(nvmlDeviceGetMemoryInfo, gpu, 7) == NVML_ERROR_FUNCTION_NOT_FOUND
        for of_a_fan in (nvmlDeviceGetFanSpeed_v2, nvmlDeviceGetTargetFanSpeed):
            assert status(of_a_fan, gpu, 0) == NVML_ERROR_INVALID_ARGUMENT
        for of_a_mig_device in (nvmlDeviceGetGpuInstanceId, nvmlDeviceGetComputeInstanceId):
            assert status(of_a_mig_device, gpu) == NVML_ERROR_INVALID_ARGUMENT
        if os.fork() == 0:
            print(status(nvmlDeviceGetCount), status(nvmlInit), nvmlDeviceGetCount(), flush=True)
            os._exit(0)
        os.wait()
        print(nvmlDeviceGetCount())
    """
    with simulate({"gpus": ["h200"], "driver": {"nvidia": {"version": "580.178.04"}}}) as host:
        assert output(host, python(code)).splitlines() == ["1 0 1", "1"]  # 1 is UNINITIALIZED too


def test_a_board_with_a_fan_answers_for_that_one_alone():
    code = "print(*(status(nvmlDeviceGetFanSpeed_v2, gpu, fan) for fan in (0, 1)))"
    with simulate({"gpus": ["rtx4090"]}) as host:
        assert output(host, python(code)).split() == ["0", "2"]


def test_no_getter_of_the_bindings_meets_a_fault_in_the_harness():
    """Each that takes only a device gives a value, or says that the board lacks it."""
    code = """
        import inspect, pynvml, sys
        for name in sys.argv[1:]:
            function = getattr(pynvml, name, None)
            if function and len(inspect.signature(function).parameters) == 1:
                print(status(function, gpu))
    """
    names = [name for name in NVML.handlers if re.match("nvmlDeviceGet(?!Handle)", name)]
    for machine in ("h100-mig", "wsl2-nvidia-x2"):
        with simulate(machine) as host:
            statuses = output(host, [*python(code), *names]).split()
        assert statuses.count("0") > 60
        assert set(statuses) <= {"0", "2", "3", "13"}  # 13: newer than the driver


def test_mig_devices_lead_to_their_instances_and_profiles():
    code = """
        from ctypes import byref, c_uint
        for index in range(4):
            piece = nvmlDeviceGetMigDeviceHandleByIndex(gpu, index)
            instance = nvmlDeviceGetGpuInstanceById(gpu, nvmlDeviceGetGpuInstanceId(piece))
            info, has = nvmlGpuInstanceGetInfo(instance), nvmlDeviceGetAttributes(piece)
            compute = nvmlComputeInstanceGetInfo(nvmlGpuInstanceGetComputeInstanceById(instance, 0))
            assert compute.placement.size == has.computeInstanceSliceCount
            print(info.profileId, info.placement.start, has.memorySizeMB, has.multiprocessorCount)
        profile = nvmlDeviceGetGpuInstanceProfileInfo(gpu, NVML_GPU_INSTANCE_PROFILE_1_SLICE)
        count = c_uint()
        nvmlDeviceGetGpuInstances(gpu, profile.id, (c_nvmlGpuInstance_t * 7)(), byref(count))
        print(profile.name, count.value, nvmlDeviceGetGpuInstanceRemainingCapacity(gpu, profile.id))
    """
    with simulate("h100-mig") as host:
        assert output(host, python(code)).splitlines() == [
            *("9 4 40448 60", "14 2 20096 32", "19 1 9984 16", "19 0 9984 16"),
            "MIG 1g.10gb 2 0",
        ]


@pytest.mark.parametrize(("mig", "left"), [("enabled", 1), (["1g.10gb+me"], 0)])
def test_a_board_has_room_for_one_instance_with_the_media_engines(mig, left):
    code = """
        it = nvmlDeviceGetGpuInstanceProfileInfo(gpu, NVML_GPU_INSTANCE_PROFILE_1_SLICE_REV1)
        left = nvmlDeviceGetGpuInstanceRemainingCapacity(gpu, it.id)
        print(nvmlDeviceGetMigMode(gpu), it.name, it.id, it.instanceCount, it.ofaCount, left)
    """
    with simulate({"gpus": [{"model": "h100", "mig": mig}]}) as host:
        assert output(host, python(code)).strip() == f"[1, 1] MIG 1g.10gb+me 20 1 1 {left}"


def test_compute_instances_share_one_gpu_instance():
    code = """
        from ctypes import byref, c_uint
        count, found = c_uint(), (c_nvmlGpuInstance_t * 7)()
        nvmlDeviceGetGpuInstances(gpu, 9, found, byref(count))
        print(count.value)
        for number in range(2):
            handle = nvmlGpuInstanceGetComputeInstanceById(found[0], number)
            info = nvmlComputeInstanceGetInfo(handle)
            offer = nvmlGpuInstanceGetComputeInstanceProfileInfo(found[0], info.profileId, 0, 1)
            has = nvmlDeviceGetAttributes(nvmlDeviceGetMigDeviceHandleByIndex(gpu, number))
            print(info.id, info.placement.start, offer.instanceCount, offer.multiprocessorCount)
            print(has.gpuInstanceSliceCount, has.computeInstanceSliceCount, has.memorySizeMB)
    """
    with simulate("{gpus: [{model: a100, mig: [1c.3g.40gb, 2c.3g.40gb]}]}") as host:
        said = output(host, python(code)).splitlines()
    assert said == ["1", "0 0 3 14", "3 1 40192", "1 1 1 28", "3 2 40192"]


def test_512_gpus():
    code = """
        handles = map(nvmlDeviceGetHandleByIndex, range(nvmlDeviceGetCount()))
        print(len(set(map(nvmlDeviceGetUUID, handles))))
    """
    with simulate({"gpus": [{"model": "t4", "count": 512}]}) as host:
        assert output(host, python(code)) == "512\n"


def test_xids_reach_a_waiting_program_the_log_and_the_gpu():
    code = """
        other, events = nvmlDeviceGetHandleByIndex(1), nvmlEventSetCreate()
        nvmlDeviceRegisterEvents(other, nvmlEventTypeXidCriticalError, events)
        print("timeout", status(nvmlEventSetWait, events, 1))
        for _ in range(2):
            event = nvmlEventSetWait(events, 60000)
            print("xid", event.eventData, status(nvmlDeviceGetName, event.device), end=" ")
            print(event.eventData == 48 and nvmlDeviceGetTotalEccErrors(other, 1, 0))
    """
    old = {"gpus": [{"model": "h100", "count": 2}], "xids": [{"gpu": 1, "code": 13}]}
    with simulate(old) as host:
        waiting = host.start(python(code))
        wait_for(waiting, "timeout 10\n")
        host.report_xid(0, 31)
        host.report_xid(1, 48)
        wait_for(waiting, "xid 48 0 1\n")
        host.report_xid(1, 79)
        wait_for(waiting, "xid 79 15 False\n")
        logged = re.findall(r"Xid \(PCI:0000:(\w\w):00\): (\d+),", output(host, ["dmesg"]))
        assert logged == [("2f", "13"), ("11", "31"), ("2f", "48"), ("2f", "79")]
        assert host.run(["nvidia-smi", "-L"]).exit_status == 15
        with pytest.raises(BadInput, match="GPU 2 is none"):
            host.report_xid(2, 79)


def test_the_xid_step(suite, behave):
    feature = """
        Feature: Xids
          Scenario: A GPU falls off the bus
            Given a simulated machine with 2 "h100" GPUs
            When GPU 1 reports Xid 79
            And I run `dmesg`
            Then the stdout should contain "Xid (PCI:0000:2f:00): 79, GPU has fallen off the bus."
    """
    suite({"features/xid.feature": feature})
    done = behave()
    assert (done.returncode, "1 scenario passed" in done.stdout) == (0, True), done.stdout


def test_a_hung_driver_holds_nvml_until_it_recovers():
    code = "import pynvml as n; print('asking'); n.nvmlInit(); print('started')"
    with simulate("nvidia-hung") as host:
        command = host.start([sys.executable, "-uc", code])
        wait_for(command, "asking")
        time.sleep(0.3)
        assert (command.exit_status, command.stdout) == (None, "asking\n")
        host.change({"faults": {"nvidia-smi": None}})
        wait_for(command, "started")


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("nvmlDeviceSetComputeMode, gpu, 0", "nvmlDeviceSetComputeMode"),
        ("nvmlDeviceGetFieldValues, gpu, [212]", "field 212"),
    ],
)
def test_what_is_not_answered_is_a_gap(call, named):
    with pytest.raises(NotSimulated, match=named), simulate("l40s") as host:
        host.run(python(f"status({call})"))


@pytest.mark.parametrize(
    ("name", "places"),
    [("l40s", ["/usr/bin"]), ("wsl2-nvidia-x2", ["/usr/lib/wsl/lib"]), ("w7900", [])],
)
def test_where_nvidia_smi_lies(name, places):
    script = 'for at in /usr/bin /usr/lib/wsl/lib; do $at/nvidia-smi -L | sed "s,:.*, $at,;q"; done'
    with simulate(name) as host:
        assert output(host, ["sh", "-c", script]).splitlines() == [f"GPU 0 {at}" for at in places]
        assert len(host.calls("nvidia-smi")) == len(places)


def test_threads_under_signals_get_their_own_answers_while_one_waits_for_events():
    code = """
        import signal, threading
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
        found = {}
        def work(index):
            nvmlInit()
            handle = nvmlDeviceGetHandleByIndex(index)
            found[index] = {nvmlDeviceGetUUID(handle) for _ in range(40)}
            nvmlShutdown()
        threads = [threading.Thread(target=work, args=[index]) for index in range(8)]
        events = nvmlEventSetCreate()
        [each.start() for each in threads]
        print(status(nvmlEventSetWait, events, 100))
        [each.join() for each in threads]
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(*(uuid for index in range(8) for uuid in found[index]))
        print(status(nvmlShutdown), status(nvmlDeviceGetCount))
    """
    with simulate("h100-x8") as host:
        uuids = [gpu.uuid for gpu in host.machine.gpus]
        assert output(host, python(code)).split() == ["10", *uuids, "0", "1"]


def test_a_name_covers_the_later_forms_of_its_function():
    failing = {"libnvidia-ml": {"nvmlDeviceGetTemperature": "NO_PERMISSION"}}
    with simulate({"gpus": ["t4"], "libraries": failing}) as host:
        assert output(host, python("print(status(nvmlDeviceGetTemperatureV, gpu, 0))")) == "4\n"
        assert host.called("nvmlInitWithFlags") and host.called("nvmlInit")
        assert host.called("nvmlDeviceGetTemperature") and not host.called("nvmlInit_v2")
