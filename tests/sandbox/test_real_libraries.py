"""The host's own libdrm, libudev and HIP judge the device nodes and /sys."""

import glob
import json
import os
import resource
import subprocess
import sys
from ctypes.util import find_library

import pytest

from e2e_harness import HarnessError, NotSimulated, simulate
from e2e_harness.machine.render.host_root import observe

ASKER = """
import json, mmap, os, sys
from ctypes import *

def drm():
    "The nodes of each device."
    class Device(Structure):
        _fields_ = [("nodes", POINTER(c_char_p)), ("available", c_int)]
    found = (POINTER(Device) * 256)()
    count = CDLL("libdrm.so.2").drmGetDevices2(0, found, 256)
    devices = [each.contents for each in found[:max(count, 0)]]
    return sorted([d.nodes[n].decode() for n in (0, 2) if d.available >> n & 1] for d in devices)

def drm_of(path):
    "The kind of an open node, and the card that goes with it."
    node = os.open(path, os.O_RDWR)  # the first time, before libdrm is loaded, as in rocm-smi 7
    library = CDLL("libdrm.so.2")
    library.drmGetPrimaryDeviceNameFromFd.restype = c_char_p
    card = library.drmGetPrimaryDeviceNameFromFd(node).decode()
    return library.drmGetNodeTypeFromFd(node), card, mmap.mmap(node, 4096)[0]

def udev():
    library = CDLL("libudev.so.1")
    def call(name, *arguments, gives=c_void_p):
        function = getattr(library, f"udev_{name}")
        function.restype = gives
        return function(*(c_void_p(each) if type(each) is int else each for each in arguments))
    context = call("new")
    search = call("enumerate_new", context)
    call("enumerate_add_match_subsystem", search, b"drm")
    call("enumerate_scan_devices", search)
    entry, nodes = call("enumerate_get_list_entry", search), []
    while entry:
        device = call("device_new_from_syspath", context, call("list_entry_get_name", entry))
        nodes.append(call("device_get_devnode", device, gives=c_char_p).decode())
        entry = call("list_entry_get_next", entry)
    return sorted(nodes)

def hip():
    library, count, name = CDLL("libamdhip64.so.5"), c_int(), create_string_buffer(256)
    library.hipGetDeviceCount(byref(count))
    gpus = range(count.value)
    return [library.hipDeviceGetName(name, 256, gpu) or name.value.decode() for gpu in gpus]

def egl():
    "Start the display that needs no window system."
    library, surfaceless = CDLL("libEGL.so.1"), 0x31DD
    library.eglGetPlatformDisplay.restype = c_void_p
    display = c_void_p(library.eglGetPlatformDisplay(surfaceless, None, None))
    return library.eglInitialize(display, None, None)

def driver_name(*mapped):
    "Ask the first render node for its driver, with these libraries loaded."
    for path in mapped:
        CDLL(path)
    return bool(CDLL("libdrm.so.2").drmGetVersion(os.open("/dev/dri/renderD128", os.O_RDWR)))

for line in sys.argv[1:] or sys.stdin:
    print(json.dumps(eval(line)), flush=True)
"""
FIRST = ["/dev/dri/card0", "/dev/dri/renderD128"]
SECOND = ["/dev/dri/card1", "/dev/dri/renderD129"]
MIXED = {"gpus": ["mi100", "mi210"]}


@pytest.fixture(autouse=True, scope="module")
def _the_libraries():
    if missing := [name for name in ("drm", "udev", "amdhip64", "EGL") if not find_library(name)]:
        stop = pytest.fail if os.environ.get("E2E_REQUIRE_PROGRAMS") == "1" else pytest.skip
        stop(f"these libraries are not installed: {missing}")


def ask(host, expression):
    command = host.run([sys.executable, "-S", "-c", ASKER, expression], timeout=60)
    assert command.exit_status == 0, command.stderr
    return json.loads(command.stdout)


@pytest.mark.parametrize(
    ("machine", "count"),
    [({"gpus": [{"model": "mi300x", "count": 8, "partition": "cpx"}]}, 64), ("h100-x8", 8)],
)
def test_libdrm_and_libudev_list_every_device(machine, count):
    with simulate(machine) as host:
        gpus = host.machine.gpus
        pairs = [[f"/dev/dri/card{gpu.card}", f"/dev/dri/renderD{gpu.render}"] for gpu in gpus]
        assert len(pairs) == count
        assert ask(host, "drm(), udev()") == [
            sorted(pairs),
            sorted(node for pair in pairs for node in pair),
        ]


def test_libdrm_knows_an_open_node_which_can_still_be_mapped():
    with simulate(MIXED) as host:
        assert ask(host, f"drm_of({SECOND[0]!r}), drm_of({SECOND[1]!r})") == [
            [0, SECOND[0], 0],
            [2, SECOND[0], 0],
        ]


def test_hip_names_each_board_of_a_mixed_machine():
    with simulate(MIXED) as host:
        assert ask(host, "hip()") == ["AMD Instinct MI100", "AMD Instinct MI210"]


def test_hip_finds_a_board_whose_vendor_is_added_part_way(until):
    added = {"gpus": ["mi210"], "rocm": "6.4.1", "driver": {"amd": "dkms"}}
    with simulate("no-gpu") as host:
        host.change(added)
        assert ask(host, "hip()") == ["AMD Instinct MI210"]
    with simulate("h100-x8") as host:
        running = host.start([sys.executable, "-S", "-c", ASKER], terminal=True)
        host.change(added)
        running.type("hip()\n")
        until(lambda: "]" in running.stdout)
        assert "AMD Instinct MI210" in running.stdout


def test_libdrm_follows_faults_and_changes(sh):
    opens = f"[ -r {SECOND[1]} ] && echo yes || echo no"
    with simulate({**MIXED, "faults": {SECOND[1]: "denied", FIRST[0]: "missing"}}) as host:
        assert (ask(host, "drm()"), sh(host, opens)) == ([SECOND, FIRST[1:]], "no")
        host.change({"faults": {SECOND[1]: None, FIRST[0]: None}})
        assert (ask(host, "drm()"), sh(host, opens)) == ([FIRST, SECOND], "yes")
        host.change({"faults": {"gpu 0": "lost"}})
        assert ask(host, "drm()") == [SECOND]
        host.change({"faults": {"/sys/dev/char/226:1": "missing"}})
        assert ask(host, "drm()") == [SECOND[1:]]


def test_a_running_program_sees_a_gpu_come_back(until):
    with simulate({**MIXED, "faults": {"gpu 1": "lost"}}) as host:
        command = host.start([sys.executable, "-S", "-c", ASKER], terminal=True)
        command.type("drm()\n")
        until(lambda: json.dumps([FIRST]) in command.stdout)
        host.change({"faults": {"gpu 1": None}})
        command.type("drm()\n")
        until(lambda: json.dumps([FIRST, SECOND]) in command.stdout)


def test_a_host_that_runs_out_of_terminals_is_an_error():
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (120, usual[1]))
    try:
        host = simulate(MIXED)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    with pytest.raises(HarnessError, match="libdrm cannot have found the GPUs"), host:
        ask(host, "drm()")


@pytest.mark.parametrize(
    ("mode", "user", "opens"),
    [
        ("0660", {"groups": []}, False),
        ("0660", {"groups": ["render"]}, True),
        ("0666", {"groups": []}, True),
        ("0600", {"groups": ["render"]}, False),
        ("0640", {"groups": ["render"]}, False),
        ("0600", "root", True),
    ],
)
def test_a_nodes_mode_and_the_users_groups_decide_whether_it_opens(mode, user, opens, sh):
    with simulate({"gpus": ["mi210"], "user": user, "files": {"/dev/kfd": {"mode": mode}}}) as host:
        assert (host.run(["sh", "-c", ": <>/dev/kfd"]).exit_status == 0) is opens
        assert bool(observe(host.machine).open_error("/dev/kfd")) is not opens
        assert sh(host, "stat -c %04a /dev/kfd") == mode


def test_libdrm_folds_the_partitions_that_an_older_kernel_names_alike():
    """It tells platform devices apart by MODALIAS, which lacks the N of amdgpu_xcp.N."""
    boards = [{"model": "mi300x", "count": 2, "partition": "cpx"}]
    with simulate({"gpus": boards, "partition_devices": "amdgpu_xcp.N"}) as host:
        assert len(ask(host, "drm()")) == 2 + 1


def test_a_static_libdrm_is_a_gap_whose_remedy_works(need_program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "main.c").write_text(
        "int drmGetDevices2(int, void *, int); int main(void) { return drmGetDevices2(0, 0, 0); }"
    )
    subprocess.run([need_program("gcc"), "main.c", "-l:libdrm.a"], check=True)
    program = str(tmp_path / "a.out")
    with pytest.raises(NotSimulated, match="linked in statically"), simulate(MIXED) as host:
        host.run([program])
    with simulate(MIXED) as host:
        host.run("sh -c 'ls -lLR /dev/dri /sys/dev/char/1:5/ /run/e2e-harness/store'")
        assert host.run(["env", "LD_PRELOAD=libudev.so.1", "env", program]).exit_status == 2


def test_a_runtime_of_the_hosts_that_does_not_know_the_gpu_is_a_gap():
    machine = {"gpus": ["r9700"], "rocm": "6.4.1"}
    with pytest.raises(NotSimulated, match="too old for gfx1201"), simulate(machine) as host:
        ask(host, "hip()")
    with simulate(machine) as host:
        host.add_env({"HSA_OVERRIDE_GFX_VERSION": "10.3.0"})
        assert len(ask(host, "hip()")) == 1


def test_the_hosts_runtime_is_a_gap_where_wsl_is_ready_for_rocm():
    with pytest.raises(NotSimulated, match="libhsa-runtime64"), simulate("wsl2") as host:
        host.run([sys.executable, "-S", "-c", ASKER, "hip()"])
    with simulate({"extends": "wsl2", "wsl": {"rocdxg": False}}) as host:
        assert ask(host, "hip()") == []


def test_a_rocm_smi_of_the_hosts_that_knows_no_partitions_is_a_gap(need_program):
    need_program("rocm-smi")
    start = "CDLL('librocm_smi64.so.1').rsmi_init(0)"
    machine = {"gpus": ["mi300x"], "rocm": "7.1.0"}
    with pytest.raises(NotSimulated, match="librocm_smi64"), simulate(machine) as host:
        assert (ask(host, start), host.gaps()) == (0, [])
        host.change({"gpus": [{"model": "mi300x", "partition": "dpx"}]})
        host.run([sys.executable, "-S", "-c", ASKER, start])


@pytest.mark.parametrize("machine", ["w7900", "arc-b580"])
def test_mesa_is_a_gap_and_no_quiet_software_renderer(machine):
    with pytest.raises(NotSimulated, match=r"allow_gaps: \[graphics\]"), simulate(machine) as host:
        ask(host, "egl()")


def test_egl_beside_hip_is_a_gap_only_once_it_is_asked_for_a_gpu():
    load = "bool(CDLL('libEGL.so.1').eglGetProcAddress(b'eglInitialize'))"
    if glob.glob("/usr/lib/*/libgallium-*.so"):
        pytest.skip("this Mesa loads its drivers together with EGL")
    with pytest.raises(NotSimulated, match="graphics"), simulate(MIXED) as host:
        assert len(ask(host, f"{load} and hip()")) == 2
        assert not any(gap.is_error for gap in host.gaps())
        ask(host, "hip() and egl()")


def test_egl_on_a_jetson_is_a_gap():
    with pytest.raises(NotSimulated, match="libEGL_nvidia"), simulate("jetson-orin") as host:
        ask(host, "egl()")


def test_libva_is_a_gap_only_if_it_is_the_one_that_asks(need_program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    libva = str(tmp_path / "libva-drm.so.2")
    subprocess.run([need_program("gcc"), "-shared", "-xc", os.devnull, "-o", libva], check=True)
    with pytest.raises(NotSimulated, match="graphics"), simulate(MIXED) as host:
        assert ask(host, f"driver_name({libva!r}, 'libdrm_amdgpu.so.1')")
        assert not host.gaps()
        ask(host, f"driver_name({libva!r})")
