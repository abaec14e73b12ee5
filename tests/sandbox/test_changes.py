"""Faults and files laid over a running machine."""

import errno
import os
import sys
from contextlib import closing

import pytest

from e2e_harness import HarnessError, Unsupported, real_machine, simulate
from e2e_harness.host.scenario_state import ScenarioState
from e2e_harness.inputs.settings import Settings
from e2e_harness.sandbox.traps import read_faults

VERSION = "/sys/module/amdgpu/version"


@pytest.fixture(params=["fuse", "seccomp"])
def mechanism(request, monkeypatch):
    if request.param == "fuse" and not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("this user cannot open /dev/fuse")
    if request.param == "seccomp":

        def refuse(*_):
            raise PermissionError(errno.EACCES, "Permission denied")

        monkeypatch.setattr(read_faults, "mount_failing_file", refuse)  # the supervisor is our fork
    return request.param


def test_a_change_is_this_scenarios_alone_and_can_be_undone(host, sh):
    before = sh(host, f"cat {VERSION}; ls /sys/module/amdgpu /etc")
    host.change({"faults": {VERSION: "missing", "/proc/cpuinfo": "empty", "/dev/kfd": "missing"}})
    assert sh(host, f"cat /proc/cpuinfo; test ! -e {VERSION} -a ! -e /dev/kfd") == ""
    with simulate("mi300x-x1") as other:
        assert sh(other, f"cat {VERSION}; ls /sys/module/amdgpu /etc") == before
    host.change({"faults": dict.fromkeys([VERSION, "/proc/cpuinfo", "/dev/kfd"])})
    assert (
        sh(host, f"test -c /dev/kfd -a -s /proc/cpuinfo; cat {VERSION}; ls /sys/module/amdgpu /etc")
        == before
    )
    assert "Read-only" in host.run(["touch", "/sys/module/amdgpu/new"]).stderr


def test_a_gpu_that_a_change_brought_can_be_taken_away_and_brought_again(sh):
    with simulate("no-gpu") as host:
        for _ in range(2):
            host.change({"gpus": ["w7900"], "driver": {"amd": "dkms"}})
            assert sh(host, "ls /sys/module/amdgpu/drivers") == "pci:amdgpu"
            host.change({"gpus": []})
            sh(host, "test ! -e /sys/module/amdgpu/drivers/pci:amdgpu")
            assert "Read-only" in host.run(["touch", "/sys/module/amdgpu/new"]).stderr


def test_any_path_can_be_written_without_touching_the_host(host, sh, tmp_path):
    (tmp_path / "real").write_text("real")
    paths = [
        "/etc/new.conf",
        "/brand/new/file",
        "/etc/hostname",
        "/run/x/y",
        f"{tmp_path}/real",
        "~/a/b",
    ]
    for path in paths:
        host.write(path, b"\xff" + path.encode())
    for path in paths:
        assert (
            host.run(["cat", host.absolute(path)]).out.path.read_bytes() == b"\xff" + path.encode()
        )
        assert host.path(path).read_bytes() == b"\xff" + path.encode()
    assert (tmp_path / "real").read_text() == "real"
    assert not os.path.exists("/etc/new.conf")


def test_the_real_machine_takes_no_change(tmp_path):
    with real_machine() as host, pytest.raises(HarnessError, match="cannot be changed"):
        host.write(tmp_path / "outside", "x")
    assert not (tmp_path / "outside").exists()


def test_a_denied_node_is_still_a_character_device(host, sh):
    host.change({"faults": {"/dev/kfd": "denied"}})
    assert "Permission denied" in sh(
        host, "test -c /dev/kfd -a ! -r /dev/kfd && ! head -c1 /dev/kfd 2>&1"
    )


@pytest.mark.parametrize("name", ["EPERM", "EBUSY", "EIO", "EOPNOTSUPP"])
def test_a_read_fails_with_the_chosen_errno_even_for_a_static_binary(mechanism, need_program, name):
    with simulate("mi300x-x1") as host:
        host.change({"faults": {VERSION: name}})
        opened = f"import os; file = os.open({VERSION!r}, 0); print('open'); os.read(file, 9)"
        command = host.run([sys.executable, "-c", opened])
        assert command.stdout == "open\n" and f"[Errno {getattr(errno, name)}]" in command.stderr
        message = host.run([need_program("busybox"), "cat", VERSION]).stderr
        assert os.strerror(getattr(errno, name)) in message


def test_a_faulty_read_is_logged_once_by_its_path_and_shown_with_a_failure(mechanism, tmp_path):
    faults = {VERSION: "EIO", "/proc/cpuinfo": "EIO", "/proc/version": "hangs"}
    with closing(ScenarioState(Settings(tmp_path))) as state:
        host = state.simulate({"extends": "mi300x-x1", "faults": faults})
        host.run(["sh", "-c", f"cat {VERSION} {VERSION}; uname -r; timeout 1 cat /proc/version"])
        assert [(event.kind, event.name, *event.args) for event in host.events()] == [
            ("read", VERSION, "EIO"),
            ("tool", "uname", "-r"),
            ("read", "/proc/version", "hangs"),
        ]
        assert f"bad read:  {VERSION}: EIO" in state.evidence()


def test_a_hung_reader_can_be_ended(mechanism):
    with simulate({"faults": {"/proc/version": "hangs"}}) as host:
        assert host.run("timeout 0.3 cat /proc/version").exit_status == 124
        left_hanging = host.start("cat /proc/version")
        assert left_hanging.wait(0.2) is None
    assert left_hanging.exit_status == -9


def test_a_running_program_meets_a_new_fault_or_we_say_that_it_cannot(mechanism, until):
    with simulate("mi300x-x1") as host:
        watcher = host.start(["sh", "-c", f"while cat {VERSION}; do sleep 0.01; done"])
        until(lambda: watcher.out.size)
        if mechanism == "seccomp":
            with pytest.raises(Unsupported, match="already running"):
                host.change({"faults": {VERSION: "EIO"}})
        else:
            host.change({"faults": {VERSION: "EIO"}})
            assert watcher.wait(30) == 0 and "Input/output error" in watcher.stderr


def test_the_reproduce_line_carries_changes_and_variables(host, tmp_path):
    host.change({"faults": {"lspci": "absent"}, "files": {VERSION: 'it\'s "1"\n'}})
    host.env["HIP_VISIBLE_DEVICES"] = "0, 1"
    command = host.run(["sh", "-c", f"cat {VERSION}; command -v lspci; echo $HIP_VISIBLE_DEVICES"])
    assert command.stdout == 'it\'s "1"\n0, 1\n'
    assert os.popen(host.reproduce(command)).read() == command.stdout


@pytest.mark.parametrize(
    "files",
    [
        {"/tmp": None},
        {"/proc": None},
        {"/dev/null": "text"},
        {"/run/e2e-harness": None},
        {"/proc/self/cgroup": "0::/docker/1"},
    ],
)
def test_a_path_that_cannot_be_simulated_is_refused_not_dropped(host, files):
    with pytest.raises(Unsupported, match=f"^{next(iter(files))} cannot be"):
        host.change({"files": files})


def test_a_file_of_proc_self_is_refused_at_boot_too():
    with pytest.raises(Unsupported, match="each process has its own"):
        simulate({"files": {"/proc/self/cgroup": ""}})


@pytest.mark.parametrize("at_boot", [True, False])
def test_a_description_means_the_same_at_boot_and_part_way(at_boot, tmp_path, sh):
    (tmp_path / "mine").write_text("real")
    (tmp_path / "gone").write_text("real")
    description = {
        "files": {
            "/dev/shm/a": "shm ",
            "/var/tmp/a": "emptied",
            f"{tmp_path}/mine": "simulated ",
            f"{tmp_path}/gone": None,
            "/home/tester/fixed": {"dir": True, "mode": "0500"},
        },
        "faults": {"/sys": "denied", "/etc": "empty", "/var/tmp": "empty"},
    }
    with simulate(description if at_boot else "no-gpu") as host:
        if not at_boot:
            host.change(description)
        line = f"cat /dev/shm/a {tmp_path}/*; ls -A /etc; ls /sys || touch ~/fixed/a || echo denied"
        assert sh(host, line) == "shm simulated denied"
        sh(host, "test ! -e /var/tmp/a && touch /var/tmp/a")


def test_the_callers_directory_stays_when_a_folder_above_it_is_emptied(host, sh, tmp_path):
    (tmp_path / "mine").write_text("kept")
    above = str(tmp_path.parent)
    host.change({"files": {f"{above}/planted": ""}, "faults": {above: "empty"}})
    assert sh(host, f"test ! -e {above}/planted && cat {tmp_path}/mine") == "kept"


def test_a_full_folder_can_be_removed_but_never_what_is_the_hosts(suite, sh):
    root = suite({"e2e-harness.yaml": "writable: [./kept]\nscratch: ['${HERE}/build']"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERE", str(root))
        with simulate("no-gpu") as host:
            sh(host, f"mkdir -p ~/d/e; touch ~/d/e/f {root}/kept/a {root}/build/a")
            host.change({"files": {"/home/tester/d": None, str(root.parent): None}})
            sh(host, f"test ! -e ~/d -a ! -e {root}")
    assert (root / "kept/a").exists() and not (root / "build").exists()


def test_a_change_larger_than_a_packet_arrives_whole(host):
    host.write("/srv/large", content := "0123456789" * 50_000)
    assert host.run("cat /srv/large").stdout == content


def test_a_name_can_go_from_a_folder_that_was_changed_before_its_parent(simulate):
    host = simulate("{extends: no-gpu, files: {/sys/a/b/one: x, /sys/a/b/two: x, /sys/a/b/3: x}}")
    for path in ("/sys/a/b/new", "/sys/a/new"):
        host.change({"files": {path: "y"}})
    host.change({"files": {"/sys/a/b/one": None, "/sys/a/b/two": "z"}})
    listing = host.run(["sh", "-c", "cd /sys/a/b; touch 4 || grep . *"]).stdout
    assert listing.split() == ["3:x", "new:y", "two:z"]


def test_a_denied_folder_stays_denied_when_what_it_holds_changes(simulate):
    host = simulate("{extends: no-gpu, faults: {/sys/devices/system: denied}}")
    host.change({"files": {"/sys/devices/system/new": "x"}})
    assert "Permission denied" in host.run("ls /sys/devices/system").stderr
