"""A scenario harms nothing, and leaves nothing."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from e2e_harness import Unsupported, simulate
from e2e_harness.processes.runs import current_run
from e2e_harness.processes.trees import start_time

CANARY_SETTINGS = "host_root: {canary: sh -c 'cat $E2E_HOST_ROOT/etc/os-release'}"


def test_neither_the_checkout_nor_the_real_home_can_be_written(host, repository, tmp_path):
    (tmp_path / "mine").write_text("kept")
    for folder in (repository, Path.home(), tmp_path, Path("/etc"), Path("/sys"), Path("/")):
        attempt = host.run(["touch", folder / "left-by-a-scenario"])
        if folder != Path.home() or not any(map(folder.is_relative_to, ("/tmp", "/var/tmp"))):
            assert "Read-only file system" in attempt.stderr  # there it is the scenario's own
        assert not (folder / "left-by-a-scenario").exists()
    host.run(["sh", "-c", f"mount -o remount,bind,rw {tmp_path}; rm {tmp_path}/mine"])
    assert host.run(["cat", tmp_path / "mine"]).stdout == (tmp_path / "mine").read_text() == "kept"


@pytest.mark.parametrize("user", ["tester", "root"])
def test_no_user_has_a_capability(sh, user):
    with simulate({"user": {"name": user}}) as host:
        assert sh(host, "grep -E 'Cap(Eff|Bnd)' /proc/self/status | cut -f2 | uniq") == "0" * 16


def test_home_tmp_and_the_working_directory_are_fresh_and_writable(sh):
    folders = ". ~ /tmp /var/tmp /dev/shm $XDG_RUNTIME_DIR $E2E_ARTIFACTS"
    each = f"for f in {folders}; do test ! -e $f/made-inside && touch $f/made-inside || exit; done"
    for _ in range(2):
        with simulate("no-gpu") as host:
            assert sh(host, "ls -A") == ""
            sh(host, each)


def test_no_process_mount_file_or_folder_is_left(sleeper, until):
    simulate("mi300x-x1").close()
    mounts, files = Path("/proc/self/mountinfo").read_text(), os.listdir("/proc/self/fd")
    with simulate("mi300x-x1") as host:
        host.run(
            [
                "sh",
                "-c",
                f"setsid sleep {sleeper.seconds} & (trap '' TERM; sleep {sleeper.seconds}) &",
            ]
        )
        until(lambda: len(sleeper.running()) == 2)
        folder = host.state.parent
        assert folder.parent == current_run().folder
    assert sleeper.running() == []
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert len(os.listdir("/proc/self/fd")) <= len(files)
    assert not folder.exists()


@pytest.mark.parametrize(
    "start",
    ["simulate('no-gpu')", "simulate('no-gpu', isolation='host-root')", "real_machine()"],
)
@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_outlives_a_killed_harness(suite, sleeper, until, start, kill):
    folder = suite({"e2e-harness.yaml": CANARY_SETTINGS})
    script = (
        f"from e2e_harness import *; host = {start}\n"
        f"host.run(['sh', '-c', 'setsid sleep {sleeper.seconds} & sleep {sleeper.seconds}'])"
    )
    env = {**os.environ, "E2E_RUNS_DIR": str(folder)}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=env, start_new_session=True
    ) as harness:
        try:
            until(lambda: len(sleeper.running()) == 2)
        finally:
            kill(harness.pid, signal.SIGKILL)
    until(lambda: not sleeper.running())


def test_two_scenarios_hold_one_port_at_once(until):
    def says(host):
        try:
            return host.http("http://127.0.0.1:11435/name").text
        except OSError:
            return None

    with simulate("no-gpu") as first, simulate("wsl2") as second:
        for host in (first, second):
            host.write("name", host.name)
            host.start([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "11435"])
        until(lambda: says(first) and says(second))
        assert (says(first), says(second)) == ("no-gpu", "wsl2")


def test_the_real_loopback_is_reached_only_through_forward(host):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        client = f"import socket; print(socket.create_connection(('127.0.0.1', {port})).recv(9))"
        assert "ConnectionRefusedError" in host.run([sys.executable, "-c", client]).stderr
        host.forward(port)
        command = host.start([sys.executable, "-c", client])
        server.settimeout(30)
        with server.accept()[0] as connection:
            connection.sendall(b"hello")
        assert (command.wait(30), command.stdout) == (0, "b'hello'\n")


def test_only_listed_paths_are_writable_and_scratch_is_thrown_away(suite, sh):
    root = suite({"e2e-harness.yaml": "writable: [./coverage]\nscratch: [/opt/mycli]"})
    with simulate("no-gpu", artifacts=root / "kept") as host:
        sh(host, f"echo 1 > {root}/coverage/a; echo 2 > /opt/mycli/a; echo 3 > $E2E_ARTIFACTS/a")
        assert host.path("/opt/mycli/a").read_text() == "2\n"
    assert [(root / name / "a").read_text() for name in ("coverage", "kept")] == ["1\n", "3\n"]
    assert not Path("/opt/mycli").exists()


def test_simulations_do_not_nest(host):
    nested = host.run([sys.executable, "-m", "e2e_harness", "exec", "no-gpu", "--", "true"])
    assert nested.exit_status == 125
    assert "do not nest" in nested.stderr


def test_where_namespaces_are_refused_auto_takes_another_mode(suite, cli, need_program):
    """In a user namespace of our own that may have no children, as on a locked-down host."""
    forbid = 'echo 0 > /proc/sys/user/max_user_namespaces && exec e2e-harness "$@"'

    def locked_down(*args):
        return subprocess.run(
            [need_program("unshare"), "--map-root-user", "--net", "sh", "-c", forbid, "sh", *args],
            env={**os.environ, "TMPDIR": os.getcwd(), "E2E_CACHE_DIR": os.getcwd()},
            capture_output=True,
            text=True,
        )

    refused = locked_down("exec", "--isolation", "namespaces", "wsl2", "--", "uname", "-r")
    assert refused.returncode == 125
    assert "unshare: No space left" in refused.stderr and "sysctl -w" in refused.stderr
    assert "isolation     syscalls" in locked_down("doctor").stdout
    suite({"e2e-harness.yaml": CANARY_SETTINGS})
    assert "WSL2" in locked_down("exec", "wsl2", "--", "uname", "-r").stdout
    assert "isolation     host-root" in locked_down("doctor").stdout
    assert "isolation     namespaces" in cli("doctor").stdout


def test_another_os_cannot_simulate(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(Unsupported, match="need Linux"):
        simulate("no-gpu")


@pytest.mark.parametrize("seconds", [0, 3600])
@pytest.mark.parametrize("first", ["pass", "warm('no-gpu')"])
def test_the_callers_default_socket_timeout_neither_breaks_nor_stalls_a_machine(seconds, first):
    script = f"""
import socket
from e2e_harness.host.start import simulate, warm
socket.setdefaulttimeout({seconds})
{first}
for _ in range(3):
    with simulate("l40s") as host:
        print(host.run("nvidia-smi -L").stdout)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=30)
    assert (ran.returncode, ran.stderr, ran.stdout.count("L40S")) == (0, "", 3)


def test_the_fork_server_changes_nothing_but_who_forks_and_ends_with_us(sleeper, until):
    script = f"""
import os
from e2e_harness.host.start import simulate, warm
from e2e_harness.processes import trees
from e2e_harness.sandbox.supervisor import fork_server
warm("no-gpu")
os.umask(usual := os.umask(0))
for mask in (usual, 0o027):
    os.umask(mask)
    host = simulate("no-gpu")
    assert int(host.run("sh -c umask").stdout, 8) == mask
    host.start("sleep {sleeper.seconds}")
print(fork_server.pid(), len(trees.descendants(fork_server.pid())), flush=True)
os.kill(os.getpid(), 9)
"""
    server, below = subprocess.run(
        [sys.executable, "-c", script], stdout=subprocess.PIPE
    ).stdout.split()
    assert int(below) == 2  # the first machine's supervisor and its `sleep`
    until(lambda: not sleeper.running() and start_time(int(server)) is None)


def test_ended_supervisors_are_collected_and_none_outlives_the_process():
    script = """
import atexit, os
from e2e_harness import simulate
from e2e_harness.processes import trees
atexit.register(lambda: print(trees.has_children()))  # registered first, so it runs last
for _ in range(4):
    with simulate("no-gpu") as host:
        host.start("sleep 600")
    [supervisor] = trees.children(os.getpid())
    assert not trees.children(supervisor)
    os.waitid(os.P_PID, supervisor, os.WEXITED | os.WNOWAIT)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "False\n", "")


@pytest.mark.parametrize(("machine", "status"), [("no-gpu", 0), ("no-such-machine", 2)])
def test_exec_leaves_no_process_behind_whether_or_not_it_boots(machine, status, tmp_path):
    script = f"""
import subprocess, sys
from pathlib import Path
from e2e_harness.processes import trees
trees.adopt_orphans()
harness = Path(sys.executable).with_name("e2e-harness")
print(subprocess.run([harness, "exec", "{machine}", "--", "true"]).returncode, trees.has_children())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, cwd=tmp_path)
    assert done.stdout == b"%d False\n" % status
