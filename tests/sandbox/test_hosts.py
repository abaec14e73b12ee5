"""Hosts and habits that differ from this one, each built in a mount namespace of its own."""

import os
import subprocess
import sys

import pytest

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
