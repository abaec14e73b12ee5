"""`hunt` as a user meets it: its statuses, its budget, Ctrl-C, its files and the cache."""

import json
import shlex
import signal
import subprocess
import sys
import time

import pytest

from e2e_harness.base.errors import HarnessError
from e2e_harness.cli.main import main
from e2e_harness.explore import trials

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs a simulated machine")

# It misses the GPUs when the driver is built in.
DETECT = """
    #!/bin/sh
    grep -q '^amdgpu ' /proc/modules && set -- /sys/bus/pci/drivers/amdgpu/*:*
    echo "<b>found</b> $# GPUs"
"""


def test_a_finding_comes_with_all_that_repeats_it_and_leaves_the_cache_alone(suite, cli, tmp_path):
    suite({"detect": DETECT})
    cache = {"E2E_CACHE_DIR": tmp_path / "cache"}
    done = cli("hunt", "--trials", 50, "--json", "--out", "out", "--", "./detect", env=cache)
    assert not list(tmp_path.glob("cache/*/*/root"))
    report = json.loads(done.stdout)
    assert (done.returncode, report["format"], report["trials"]) == (1, 1, 50)
    [finding] = report["findings"]
    assert finding["machine"] == {"gpus": ["mi210"], "driver": "built-in"}
    assert finding["summary"] == "shows 0 GPUs of 1 when the driver is built into the kernel"
    assert finding["healthy"]["stdout"] == "<b>found</b> 1 GPUs\n"
    assert cli(*shlex.split(finding["exec"])[1:]).stdout == "<b>found</b> 0 GPUs\n"
    assert finding["scenario"].splitlines()[-1] in (tmp_path / "out/findings.feature").read_text()
    assert "<b>found</b>" not in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_program_that_never_shows_a_gpu_is_not_green(cli):
    done = cli("hunt", "--", "sh", "-c", "echo $$; date +%N")
    assert done.returncode == 5
    assert "it never saw a GPU, so nothing was checked" in done.stdout


def test_a_hunt_says_what_it_did_not_vary_and_is_not_green_if_that_is_all(suite, cli):
    suite({"detect": DETECT})
    done = cli("hunt", "--trials", 10, "--", "./detect")
    assert (done.returncode, "before it varied anything" in done.stdout) == (5, True)
    done = cli("hunt", "--trials", 16, "--", "./detect")
    assert done.returncode == 0
    assert "on AMD GPUs, these were not varied: " in done.stdout


def test_a_harness_that_fails_on_some_machine_is_not_green(monkeypatch, capsys):
    def simulate(machine, usual=trials.simulate, **options):
        if "a100" in machine:
            raise HarnessError("the disk is full")
        return usual(machine, **options)

    monkeypatch.setattr(trials, "simulate", simulate)
    assert main(["hunt", "-j", "1", "--trials", "6", "--", "true"]) == 125
    assert "the disk is full" in capsys.readouterr().out


def test_a_crash_while_it_learns_is_found_and_its_scenario_finds_the_module(suite, cli, tmp_path):
    module = "import glob\nprint(n := len(glob.glob('/dev/kfd') and glob.glob('/dev/dri/r*')))\n"
    suite({"mine.py": module + "assert n != 5\n"})
    words = ["--trials", 19, "--json", "--scratch", "tmp", "--", sys.executable, "-Sm", "mine"]
    [finding] = json.loads(cli("hunt", *words).stdout)["findings"]
    assert finding["when"] == "the machine has 5 mi210 GPUs"
    assert "--scratch tmp" in finding["scenario"]
    suite({"features/found.feature": f"Feature: f\n{finding['scenario']}\n"})
    done = cli("run")
    assert (done.returncode, "assert n != 5" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--count", "(", "--", "true"], "--count is not a regular expression"),
        (["--count", "nothing", "--", "ls", "/dev/kfd"], "--count matches nothing that rises"),
        (["--out", "/dev/null", "--", "true"], "cannot write reports here: File exists"),
        (["--trials", "0", "--", "true"], "--trials cannot be 0"),
        (["--", "no-such-program"], "It started on no machine"),
    ],
)
def test_bad_input_gets_one_clear_error(cli, words, said):
    done = cli("hunt", *words)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_the_budget_ends_a_command_that_never_does_and_that_is_no_finding(cli):
    began = time.monotonic()
    done = cli("hunt", "--budget", 2, "--timeout", 100, "--", "sleep", "100")
    assert time.monotonic() - began < 50
    assert (done.returncode, "Raise --budget" in done.stdout) == (5, True)


def test_ctrl_c_gives_what_it_has(suite, tmp_path):
    crashes = "#!/bin/sh\n[ -e /dev/kfd ] || kill -SEGV $$\nls /dev/dri | grep -c render\n"
    suite({"detect": crashes + "sleep 0.1\n"})  # so that the hunt outlasts a line of progress
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = ["e2e-harness", "hunt", "--budget", "200", "-j", "2", "--", "./detect"]
    with subprocess.Popen(words, cwd=tmp_path, **streams) as hunt:
        next(line for line in hunt.stderr if "finding" in line and " 0 findings" not in line)
        hunt.send_signal(signal.SIGINT)
        stdout, stderr = hunt.communicate(timeout=60)
    assert (hunt.returncode, "Traceback" in stderr) == (130, False)
    assert "CRASH: killed by SIGSEGV" in stdout
