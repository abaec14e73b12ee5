"""`e2e-harness sweep`, through its real entry point."""

import json
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

import e2e_harness
from e2e_harness import HarnessError, Unsupported
from e2e_harness.cli.main import main
from e2e_harness.explore.machines import choose_machines
from e2e_harness.explore.scenario_steps import program_name
from e2e_harness.machine.description.catalog import catalog_names

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulation needs Linux")

# Each kind of outcome, chosen by what the machine really has.
DETECT = """#!/bin/sh
    [ -e /dev/nvidia0 ] && kill -SEGV $$
    [ -e /dev/dxg ] && { echo waiting; sleep 600; }
    [ -e /dev/kfd ] || { echo "no GPU" >&2; exit 3; }
    count=$(ls /dev/dri | grep -c render)
    [ "$count" -gt 1 ] && uname --planted-by-nobody 2> /dev/null
    grep -qs 110501 /sys/class/kfd/kfd/topology/nodes/*/properties && echo "an APU"
    echo "found $count"
    printf %s "$1" | cksum
"""
MACHINES = "mi300x-x8,w7900,r9700,strix-halo,no-gpu,wsl2,h100-x8"


def test_groups_come_most_surprising_first_and_our_gaps_last(sweep, suite):
    suite({"detect": DETECT})
    status, groups = sweep(MACHINES, "./detect", options=["--timeout", "3"])
    assert status == 1
    assert [(g["outcome"], g["machines"], g["exit_status"]) for g in groups] == [
        ("crash", ["h100-x8"], -signal.SIGSEGV),
        ("hang", ["wsl2"], None),
        ("failure", ["no-gpu"], 3),
        ("ok", ["strix-halo"], 0),
        ("ok", ["w7900", "r9700"], 0),
        ("not-simulated", ["mi300x-x8"], 0),
    ]
    assert (groups[1]["stdout"], groups[2]["stderr"]) == ("waiting\n", "no GPU\n")
    assert groups[-1]["summary"] == "no answer for `uname --planted-by-nobody`"


@pytest.mark.parametrize("argument", ["it's `${HOME}`", 'two\n  lines\n"""'])
def test_the_exec_line_and_the_scenario_repeat_each_group(sweep, suite, cli, tmp_path, argument):
    suite({"my tools/detect": DETECT})
    _, groups = sweep("h100-x8,no-gpu,strix-halo", "./my tools/detect", argument)
    again = cli(*shlex.split(groups[-1]["exec"])[1:])
    assert (again.returncode, again.stdout) == (0, groups[-1]["stdout"])
    checksum = again.stdout.splitlines()[-1]
    groups[-1]["scenario"] += f'\n  And the stdout should contain "{checksum}"'

    suite({"features/pasted.feature": "\n".join(["Feature: f", *(g["scenario"] for g in groups)])})
    cli("run", "--out", "out")
    results = json.loads((tmp_path / "out/results.json").read_text(encoding="utf-8"))["scenarios"]
    assert [one["status"] for one in results] == ["failed", "passed", "passed"]
    assert "SIGSEGV" in results[0]["reason"]


def test_a_groups_scenario_fails_on_the_other_groups_machines(sweep, suite, cli, tmp_path):
    """Even where the others print all that it does, as with a table's heading and no rows."""
    listing = "[ -e /dev/dxg ] || { echo GPUs; echo ----; ls /dev/dri; }; true"
    _, groups = sweep("wsl2,no-gpu,w7900", "sh", "-c", listing)
    moved = [
        group["scenario"].replace(f'"{group["machines"][0]}"', f'"{machine}"')
        for group in groups
        for machine in (group["machines"][0], "w7900")
    ]
    suite({"features/pasted.feature": "\n".join(["Feature: f", *moved[:-1]])})
    cli("run", "--out", "out")
    results = json.loads((tmp_path / "out/results.json").read_text(encoding="utf-8"))["scenarios"]
    in_order = [one["status"] for one in sorted(results, key=lambda one: one["line"])]
    assert in_order == ["passed", "failed", "passed", "failed", "passed"]


def test_people_get_progress_and_text_that_cannot_drive_a_terminal(cli):
    done = cli("sweep", "-m", "w7900", "-m", "NO-GPU", "--", "printf", r"a\033[2J\377\n")
    assert done.returncode == 0
    assert "[2/2]" in done.stderr
    assert "OK on 2 machines: exit status 0\n  w7900, no-gpu\n" in done.stdout
    assert "| a\\x1b[2J\ufffd\n" in done.stdout
    assert "$ e2e-harness exec w7900 -- printf" in done.stdout
    assert done.stdout.endswith("2 machines, in namespaces: 2 ok\n")


def test_a_warning_that_every_group_prints_is_shown_once(cli):
    done = cli("sweep", "-m", "w7900,no-gpu", "--", "sh", "-c", "ls /dev; echo beware >&2")
    assert (done.stdout.count("| beware"), done.stdout.count("stderr: as above")) == (1, 1)


def test_one_unhandled_error_is_one_crash_whatever_its_numbers(sweep):
    program = "import os; {}[len(os.listdir('/dev/dri'))]"
    status, groups = sweep("w7900,mi300x-x8", sys.executable, "-c", program)
    assert (status, [(g["outcome"], len(g["machines"])) for g in groups]) == (1, [("crash", 2)])
    assert groups[0]["summary"].startswith("KeyError: ")


@pytest.mark.parametrize(
    ("stderr", "status", "outcome", "summary"),
    [
        (
            "thread 'main' panicked at a.rs:2:5:\nno GPU\nnote: run",
            101,
            "crash",
            "a.rs:2:5: no GPU",
        ),
        ("panic: no GPU\n\ngoroutine 1 [running]:", 2, "crash", "panic: no GPU"),
        ('Exception in thread "main" java.lang.Error: x', 1, "crash", "java.lang.Error: x"),
        ("TypeError: x\n    at f (a.js:1:1)\n\nNode.js v20.1.0", 1, "crash", "TypeError: x"),
        ("Aborted", 134, "crash", "killed by SIGABRT"),
        ("Traceback (most recent call last):\n  File\nOSError: logged", 0, "ok", "exit status 0"),
        ("Error: no GPU", 1, "failure", "exit status 1"),
    ],
)
def test_a_runtimes_last_words_are_a_crash(sweep, stderr, status, outcome, summary):
    code, (only,) = sweep("no-gpu", "sh", "-c", f'echo "$0" >&2; exit {status}', stderr)
    assert (code, only["outcome"]) == (int(outcome == "crash"), outcome)
    assert only["summary"].endswith(summary)


def test_long_outputs_that_differ_only_in_the_middle_are_told_apart(sweep):
    _, groups = sweep("w7900,no-gpu", "sh", "-c", "seq 99999; ls /dev/kfd 2>&1; seq 99999")
    assert len(groups) == 2
    assert all(len(group["stdout"]) < 20_000 for group in groups)


def test_a_crash_after_a_gap_is_ours_and_a_sweep_of_only_gaps_is_not_green(sweep):
    status, (only,) = sweep("no-gpu", "sh", "-c", "uname --planted-by-nobody; kill -SEGV $$")
    assert (status, only["outcome"]) == (5, "not-simulated")


@pytest.mark.parametrize(("error", "status"), [(Unsupported, 0), (HarnessError, 125)])
def test_a_machine_that_does_not_boot_costs_only_itself(monkeypatch, capsys, error, status):
    def simulate(machine, **options):
        if machine == "w7900":
            raise error("it did not boot")
        return e2e_harness.simulate(machine, **options)

    monkeypatch.setattr("e2e_harness.explore.trials.simulate", simulate)
    assert main(["sweep", "-m", "w7900,no-gpu", "--", "true"]) == status
    printed = capsys.readouterr().out
    assert "NOT SIMULATED on 1 machine: it did not boot" in printed
    assert printed.endswith("1 ok, 1 not simulated\n")


def test_a_hang_names_the_last_call_on_a_machine_of_your_own(sweep, suite):
    suite({"hung, é.yaml": "{extends: no-gpu, faults: {lspci: hung}}"})
    status, (only,) = sweep("hung, é.yaml", "lspci", "-nn", options=["--timeout", "2"])
    assert (status, only["summary"]) == (1, "ran out of time; its last call was `lspci -nn`")


def test_the_default_is_the_whole_catalog_and_patterns_choose_from_it():
    assert choose_machines([]) == catalog_names()
    chosen = choose_machines(["WSL2*, mi300x-x?", "wsl2"], ["*-not-*"])
    assert {"wsl2", "mi300x-x1", "mi300x-x8"} <= set(chosen)
    assert not {"wsl2-not-ready", "no-gpu"} & set(chosen)
    assert chosen.count("wsl2") == 1


@pytest.mark.parametrize(
    ("options", "command", "message"),
    [
        (["-m", "wsl3"], "true", 'Did you mean "wsl2"?'),
        (["-m", "RTX4090"], "true", "A machine with one is '{gpus: [rtx4090]}'"),
        (["-m", "gpus: [t4]"], "true", "Put a description in braces"),
        (["-m", "no-gpu", "w7900"], "true", "w7900 is a machine. Join several with commas"),
        (["-m", "zz*"], "true", "no catalog machine matches"),
        (["-m", "gone.yaml"], "true", "gone.yaml"),
        (["--skip", "*"], "true", "leaves no machine"),
        (["--timeout", "nan"], "true", "--timeout: invalid seconds"),
        (["-j", "0"], "true", "--jobs cannot be 0"),
        (["-m", "no-gpu"], "no-such-program", "no-such-program: command not found"),
    ],
)
def test_bad_input_is_one_message(cli, options, command, message):
    done = cli("sweep", *options, "--", command)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("command", "name"),
    [("python3 a/x.py -v", "x.py"), ("python -m x", "x"), ("sh -c x", "sh"), ("./x y", "x")],
)
def test_a_scenario_is_named_after_the_script_and_not_its_interpreter(command, name):
    assert program_name(command.split()) == name


def test_ctrl_c_ends_every_machine():
    argv = ["e2e-harness", "sweep", "-m", "no-gpu,w7900", "--timeout", "600", "--", "sleep", "600"]
    with psutil.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sweep:
        sleepers = []
        while len(sleepers) < 2 and sweep.poll() is None:
            time.sleep(0.1)
            sleepers = [p for p in sweep.children(recursive=True) if _name(p) == "sleep"]
        sweep.send_signal(signal.SIGINT)
        assert sweep.wait(60) == 130
    assert not any(sleeper.is_running() for sleeper in sleepers)


def _name(process):
    return process.as_dict(["name"])["name"] if process.is_running() else None
