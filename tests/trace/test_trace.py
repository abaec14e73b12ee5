"""`e2e-harness trace`: what it lists, how it folds, and how it ends."""

import json
import signal
import subprocess
import sys
import time

import pytest

import e2e_harness
from e2e_harness.base.events import PATH_USE
from e2e_harness.explore.trace_listing import listing
from e2e_harness.explore.usage import Origin, Used, UsedKind

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulation needs Linux")

MACHINE = """
    gpus: [w7900, t4]
    tools: {uname: real}
    faults: {/sys/class/drm/card0/device/gpu_busy_percent: EIO}
"""
PROGRAM = """
    import contextlib, ctypes, fcntl, os, shutil, subprocess
    card = "/sys/class/drm/card0/device"
    for path in (f"{card}/vendor", f"{card}/gpu_busy_percent", "/sys/no\\nsuch", "/proc/self/stat"):
        with contextlib.suppress(OSError):
            open(path).read()
    os.stat("device", dir_fd=os.open(card, os.O_RDONLY))
    os.listdir("/dev/dri")
    open("/lib/modules/6.8.0-45-generic/modules.dep").close()
    open("/tmp/made", "w").close()
    for path in ("/sys/class/drm/new", "/tmp/nowhere/new"):
        with contextlib.suppress(OSError):
            open(path, "w")
    with contextlib.suppress(OSError):
        os.open("/dev/nvidia7", os.O_WRONLY)
    with contextlib.suppress(OSError):
        ctypes.CDLL("/opt/mine/libmine.so")
    shutil.which("no-such-tool")
    subprocess.run("lspci -nn; uname -r; nvidia-smi --query-gpu=pstate --format=csv", shell=True)
    with contextlib.suppress(OSError):
        ctypes.CDLL("libnothing.so.3")
    ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2()
    for node, code in (("kfd", 0x80084B01), ("kfd", 0x80084B7F), ("nvidiactl", 0xC020462A)):
        with contextlib.suppress(OSError):
            fcntl.ioctl(os.open(f"/dev/{node}", os.O_RDWR), code, bytes(32))
"""
EXPECTED = {
    ("path", "/sys/class/drm/card0/device/vendor"): ("simulated", ["read"], ""),
    ("path", "/sys/class/drm/card0/device/gpu_busy_percent"): (
        "simulated",
        ["read"],
        "reading it gives EIO",
    ),
    ("path", "/sys/no\nsuch"): ("missing", ["read"], ""),
    ("path", "/proc/self/stat"): ("host", ["read"], ""),
    ("path", "/dev/dri"): ("simulated", ["list"], ""),
    ("path", "/lib/modules/6.8.0-45-generic/modules.dep"): ("simulated", ["read"], ""),
    ("path", "/tmp/made"): ("simulated", ["write"], ""),
    ("path", "/sys/class/drm/new"): ("missing", ["write"], ""),
    ("path", "/tmp/nowhere/new"): ("missing", ["write"], ""),
    ("path", "/dev/nvidia7"): ("missing", ["write"], ""),
    ("path", "/dev/kfd"): ("simulated", ["read", "write"], ""),
    ("library", "/opt/mine/libmine.so"): ("missing", [], ""),
    ("tool", "no-such-tool"): ("missing", [], ""),
    ("tool", "lspci"): ("simulated", ["lspci -nn"], ""),
    ("tool", "uname"): ("host", ["uname -r"], ""),
    ("library", "libnothing.so.3"): ("missing", [], ""),
    ("library", "libnvidia-ml.so.1"): ("simulated", [], ""),
    ("library", "libc.so.6"): ("host", [], ""),
    ("function", "nvmlInit_v2"): ("simulated", [], ""),
    ("driver-call", "ioctl 0x80084b01 GET_VERSION"): ("simulated", [], ""),
    ("driver-call", "ioctl 0x80084b7f"): ("missing", [], "not simulated"),
    ("driver-call", "ioctl 0xc020462a"): ("missing", [], "not simulated"),
}


@pytest.mark.parametrize("mode", ["namespaces", "syscalls"])
def test_each_thing_is_listed_with_its_origin(suite, need_program, mode):
    folder = suite({"machine.yaml": MACHINE, "program.py": PROGRAM})
    own_network = [need_program("unshare"), "-rn"] if mode == "syscalls" else []
    trace = ["e2e-harness", "trace", "machine.yaml", "--json", "--isolation", mode]
    argv = [*own_network, *trace, "--", sys.executable, "-S", "program.py"]
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout[:2000] + done.stderr
    report = json.loads(done.stdout)
    used = {(each["kind"], each["name"]): each for each in report["used"]}
    found = {key: (each["origin"], each["how"], each["note"]) for key, each in used.items()}
    assert report["isolation"] == mode
    assert {key: found.get(key) for key in EXPECTED} == EXPECTED
    board = used["path", "/sys/class/drm/card0/device/vendor"]["place"].removesuffix("/vendor")
    assert board.startswith("/sys/devices/pci")
    assert found["path", f"{board}/device"] == ("simulated", ["look"], "")
    # The searches leave no paths behind, and nor does the Python that answered for nvidia-smi.
    paths = [name for kind, name in used if kind == "path"]
    unwanted = ("no-such-tool", "libnothing", "glibc-hwcaps", "observed.pickle")
    assert [path for path in paths if any(word in path for word in unwanted)] == []


def test_what_is_missing_comes_first_and_like_paths_share_a_line():
    def path(name, origin=Origin.SIMULATED):
        return Used(UsedKind.PATH, name, origin, how=("read",))

    used = [
        *(path(f"/usr/lib/python3/{name}.py", Origin.HOST) for name in ("os", "re", "a/b")),
        *(path(f"/etc/perl/{name}.pm", Origin.HOST) for name in ("strict", "vars", "Cwd")),
        *(path(f"/sys/bus/pci/devices/0000:{bus}:00.0/class") for bus in ("0c", "1f", "22")),
        *(path(f"/dev/dri/card{number}") for number in (0, 1)),
        path("/sys/\x1b[2J\n", Origin.MISSING),
    ]
    assert list(filter(None, listing(used))) == [
        "MISSING: looked for, and not found",
        "  path         /sys/\\x1b[2J\\n (read)",
        "SIMULATED",
        "  path         /sys/bus/pci/devices/0000:0c:00.0/class (read), and 2 like it",
        "  path         /dev/dri/card0 (read)",
        "  path         /dev/dri/card1 (read)",
        "THE HOST'S",
        "  path         3 paths in /usr/lib/python3",
        "  path         3 paths in /etc/perl",
    ]
    assert sum("(read)" in line for line in listing(used, folded=False)) == len(used)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["--", "sh", "-c", "exit 3"], 3, "exit status 3"),
        (["--", "sh", "-c", "kill -SEGV $$"], 139, "SIGSEGV"),
        (["--timeout", "1", "--", "sleep", "60"], 124, "tool         sleep"),
        (["--", "lspci", "--nobody-planted"], 125, "not simulated: lspci --nobody-planted"),
        (["--", "no-such-program"], 127, "no-such-program"),
        (["--overlay", ".", "--", "touch", "here"], 0, "here (write)"),
    ],
)
def test_it_ends_as_the_command_did(cli, tmp_path, arguments, status, said):
    done = cli("trace", "w7900", *arguments)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True), done.stderr
    assert not (tmp_path / "here").exists()


def test_ctrl_c_gives_the_trace_so_far(tmp_path):
    script = "cat /proc/cpuinfo > started; sleep 60"
    argv = ["e2e-harness", "trace", "w7900", "--writable", ".", "--", "sh", "-c", script]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as trace:
        started = tmp_path / "started"
        while trace.poll() is None and not (started.exists() and started.stat().st_size):
            time.sleep(0.02)
        trace.send_signal(signal.SIGINT)
        assert "/proc/cpuinfo (read)" in trace.communicate(timeout=30)[0]
    assert trace.returncode == 130


def test_only_a_traced_machine_logs_paths_and_its_shell_is_not_interrupted():
    beside_jobs = "for n in $(seq 150); do true & [ -e /dev/kfd ] && [ -e /sys ] || exit 1; done"
    with e2e_harness.simulate("w7900") as host:
        host.run("cat /proc/cpuinfo")
        assert not [event for event in host.events() if event.kind == PATH_USE]
        host.trace()
        assert host.run(["sh", "-c", beside_jobs]).exit_status == 0
        assert "/dev/kfd" in [event.name for event in host.events() if event.kind == PATH_USE]
