"""Hosts and habits that differ from this one, each built in a mount namespace of its own."""

import os
import subprocess
import sys

import pytest

from e2e_harness import simulate
from e2e_harness.host.image import image_for
from e2e_harness.sandbox.root import mirror

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


@pytest.fixture
def on_a_host(tmp_path, need_program):
    """Run shell lines that may mount. `disk` is an empty folder."""
    (tmp_path / "disk").mkdir()
    unshare = [need_program("unshare"), "--map-current-user", "--keep-caps", "--mount"]

    def run(script):
        done = subprocess.run([*unshare, "sh", "-ec", script], capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return done

    return run


def test_a_mount_below_etc_as_in_docker_changes_nothing(on_a_host):
    run = on_a_host(
        "echo mounted > shells; mount --bind shells /etc/shells\n"
        "e2e-harness exec no-gpu -- cat /etc/hostname /etc/shells"
    )
    assert run.stdout == "simulated\nmounted\n"


def test_a_call_that_a_full_disk_kept_from_the_log_does_not_pass(on_a_host):
    run = on_a_host(
        "mount -t tmpfs -o size=64k none disk\n"
        "E2E_RUNS_DIR=disk e2e-harness exec no-gpu -- "
        "sh -c 'exec 2>&-; cat /dev/zero > /tmp/all; lspci --odd; true'"
    )
    assert run.returncode == 125 and "is full" in run.stderr


def test_the_runner_names_a_full_disk_that_cost_it_a_result(on_a_host, suite, tmp_path):
    steps = 'Given the simulated machine "no-gpu"\nWhen I run `cp /dev/zero a`'
    filler = "import os\ndef after_all(context): os.system('cat /dev/zero > disk/all')"
    feature = f"Feature: F\nScenario: S\n{steps}\nThen the exit status should be 1"
    suite({"features/f.feature": feature, "features/environment.py": filler})
    run = on_a_host("mount -t tmpfs -o size=64k none disk; E2E_RUNS_DIR=disk e2e-harness run")
    assert run.returncode == 1
    assert (
        "is full. Free some space, or set TMPDIR"
        in (tmp_path / "e2e-results/summary.md").read_text()
    )


@pytest.mark.parametrize("variable", ["E2E_RUNS_DIR", "E2E_CACHE_DIR"])
def test_noexec_never_lets_another_program_run_in_place_of_ours(on_a_host, suite, variable):
    suite({"e2e-harness.yaml": "programs: {'true': /bin/false}"})
    run = on_a_host(
        f"mount -t tmpfs -o noexec none disk; {variable}=disk e2e-harness exec no-gpu -- true"
    )
    assert run.returncode == 125 and f"noexec.\nSet {variable}" in run.stderr


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("e2e-harness exec no-gpu -- sh -c 'cat && echo a && echo b >&2' <&- >&-", 0, "b"),
        ("e2e-harness --help > /dev/full", 1, "No space left"),
        ("cd disk; rmdir ../disk; e2e-harness exec no-gpu -- true", 125, "has been removed"),
        ("E2E_CACHE_DIR=a:b e2e-harness exec no-gpu -- true", 125, "split it on PATH"),
        ("echo a > disk/f; ln -s disk l; cd l; e2e-harness exec no-gpu -- cat $PWD/f >&2", 0, "a"),
    ],
)
def test_odd_streams_and_directories(script, status, said, tmp_path):
    (tmp_path / "disk").mkdir()
    run = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert run.returncode == status
    assert said in run.stderr and "Traceback" not in run.stderr


def test_a_daemon_with_no_streams_can_run_commands():
    script = "import e2e_harness as e\nwith e.real_machine() as h: assert h.run('echo a').stdout"
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    assert subprocess.run([*closed, sys.executable, "-c", script]).returncode == 0


def test_accents_reach_the_program_as_utf8_in_an_ascii_locale(suite):
    suite({"e2e-harness.yaml": "env: {A: é}\nscratch: [/opt/é]", "m.yaml": "files: {/srv/é: ü}"})
    run = subprocess.run(
        ["e2e-harness", "exec", "m.yaml", "--", "sh", "-c", "echo $A; ls -d /opt/$A; cat /srv/$A"],
        env={**os.environ, **ASCII_LOCALE},
        capture_output=True,
    )
    assert run.stdout.decode() == "é\n/opt/é\nü"


def test_devices_are_listed_where_the_cache_cannot_hold_their_mount_points(monkeypatch, tmp_path):
    def refuse(*_):
        raise PermissionError

    machine = {"gpus": ["mi210"], "files": {"/dev/note": "plain"}}
    line = (
        "find /dev/dri /dev/null -type c | sort; cat /dev/note; ls /dev/dri/by-path; touch /dev/x"
    )
    with simulate(machine) as host:
        usual = host.run(["sh", "-c", line])
    monkeypatch.setenv("E2E_CACHE_DIR", str(tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(os, "mknod", refuse)
        image_for(machine, tmp_path).release()
    assert not list(tmp_path.glob("cache/*/*/root-dev"))
    with simulate(machine) as host:
        copied = host.run(["sh", "-c", line])
    assert usual.stdout.startswith("/dev/dri/card0\n/dev/dri/renderD128\n/dev/null\nplain")
    assert "Read-only" in usual.stderr
    assert (copied.stdout, copied.stderr) == (usual.stdout, usual.stderr)


def test_a_cache_that_has_become_a_layer_of_an_overlay_still_boots(on_a_host):
    run = on_a_host(
        "mount -t tmpfs none disk; cd disk; mkdir cache upper work\n"
        "export E2E_CACHE_DIR=$PWD/cache\n"
        "e2e-harness exec no-gpu -- true\n"
        "mount -t overlay -o lowerdir=cache,upperdir=upper,workdir=work none cache\n"
        "e2e-harness exec no-gpu -- find /dev -name null -type c"
    )
    assert run.stdout == "/dev/null\n", run.stderr


@pytest.mark.parametrize("folder", ["/dev", "/dev/dri"])
def test_a_denied_folder_of_devices_cannot_be_listed(folder):
    with simulate({"gpus": ["mi210"], "faults": {folder: "denied"}}) as host:
        assert "Permission denied" in host.run(["/bin/ls", folder]).stderr


def test_an_idle_automount_is_left_alone_and_a_mounted_one_is_shown(monkeypatch, tmp_path):
    table = (
        b"systemd-1 %b/host/my\\040efi autofs rw 0 0\n"
        b"systemd-1 %b/host/boot autofs rw 0 0\n"
        b"/dev/sda1 %b/host/boot vfat rw 0 0\n"
        b"auto.home %b/host/home autofs rw,fd=7,timeout=300,minproto=5,maxproto=5,indirect 0 0\n"
        b"nfs:/alice %b/host/home/alice nfs4 rw 0 0\n"
    ) % ((bytes(tmp_path),) * 5)
    for folder in ("host/my efi", "host/boot", "host/home", "mirror"):
        (tmp_path / folder).mkdir(parents=True)
    bound = []
    monkeypatch.setattr(mirror, "read_file", lambda _: table)
    monkeypatch.setattr(mirror, "_idle_automounts", mirror._idle_automounts.__wrapped__)
    monkeypatch.setattr(mirror.linux, "bind", lambda source, _: bound.append(source))
    mirror.mirror(f"{tmp_path}/host", f"{tmp_path}/mirror")
    assert sorted(bound) == [f"{tmp_path}/host/boot", f"{tmp_path}/host/home"]
    assert sorted(os.listdir(tmp_path / "mirror")) == ["boot", "home", "my efi"]


def test_closing_files_tries_only_those_that_are_open():
    program = """if True:
        import os
        from e2e_harness.base import linux
        os.dup2(1, 700), os.dup2(1, 900)
        tried, closerange = [], os.closerange
        os.closerange = lambda low, high: (tried.extend(range(low, high)), closerange(low, high))
        linux.close_files(3, keep=700)
        print(len(tried) < 9, *(os.path.exists(f"/proc/self/fd/{each}") for each in (700, 900)))
    """
    assert subprocess.check_output([sys.executable, "-c", program]) == b"True True False\n"


def test_a_terminal_whose_node_is_out_of_sight_does_not_stop_exec(on_a_host):
    ours, terminal = os.openpty()
    with open(ours), open(terminal):
        hide = f"exec < {os.ttyname(terminal)}; mount -t devpts -o newinstance none /dev/pts"
        run = on_a_host(f"{hide}; e2e-harness exec no-gpu -- sh -c 'test -t 0 && echo terminal'")
    assert (run.returncode, run.stdout) == (0, "terminal\n"), run.stderr


HOLD_THE_LISTENER = """
import os, sys
from e2e_harness.base import linux
from e2e_harness.sandbox.traps import seccomp
linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
seccomp.trap([seccomp.Wanted("ioctl", 1, 0xFFFFFFFF, 0x12345678)])
sys.exit(os.spawnvp(os.P_WAIT, sys.argv[1], sys.argv[1:]))
"""


def test_where_another_program_holds_the_listener_a_scenario_that_needs_traps_skips(
    suite, behave, tmp_path
):
    steps = 'Given the simulated machine "no-gpu"\nWhen I run `true`\n'
    feature = f"@requires-traps\nFeature: F\nScenario: S\n{steps}Then the exit status should be 0"
    suite({"features/f.feature": feature})

    def beside_a_listener(*command):
        argv = [sys.executable, "-c", HOLD_THE_LISTENER, *command]
        env = {**os.environ, "E2E_REQUIRE_PROGRAMS": "0"}
        done = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True)
        return done.stdout + done.stderr

    assert "e2e-harness: 1 passed" in behave().stdout
    assert "Skipped 1: needs traps" in beside_a_listener("behave")
    assert "networkingMode=NAT" in beside_a_listener("e2e-harness", "doctor")


BOOT_BESIDE_AN_IMPORT = """
import os, signal, sys, threading
from importlib import import_module
from e2e_harness import simulate

def stall(event, args):
    if event == "exec" and threading.current_thread().name == "importer":
        if args[0].co_filename.endswith("states.py"):
            begun.set(), threading.Event().wait()

begun, name = threading.Event(), "e2e_harness.fake_tools.libraries.states"
sys.addaudithook(stall)
threading.Thread(target=import_module, args=[name], name="importer", daemon=True).start()
begun.wait(), signal.alarm(60)
with simulate("l40s") as host:
    code = "import ctypes; print(ctypes.CDLL('libnvidia-ml.so.1').nvmlInit_v2())"
    print(host.run([sys.executable, "-Sc", code]).stdout, end="")
"""


def test_a_supervisor_can_import_what_another_thread_was_importing_at_the_fork(tmp_path):
    subprocess.run(["e2e-harness", "exec", "l40s", "--", "true"], check=True)  # fills the cache
    argv = [sys.executable, "-c", BOOT_BESIDE_AN_IMPORT]
    assert subprocess.check_output(argv, cwd=tmp_path) == b"0\n"
