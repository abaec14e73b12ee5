"""Each general step passes where it should, and is shown able to fail."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

FILES = {
    "e2e-harness.yaml": "fixtures: fixtures",
    "fixtures/small.yaml": "kernel: 6.1.2",
    "fixtures/index/page.txt": "served",
}
ECHO = "When I run `echo hello`"
JSON = """When I run `echo '{"gpus": [{"n": "8"}]}'`"""

# The steps after the machine, the status that they must end in, and a part of the reason.
REFUTED = [
    ([ECHO, "Then the exit status should be 1"], "failed", "got exit status 0"),
    ([ECHO, 'Then the package "make" should be installed'], "failed", "it is not"),
    ([ECHO, 'Then the package "sudo" should not be installed'], "failed", "not to be installed"),
    ([ECHO, 'Then the package "mkae" should not be installed'], "failed", 'mean "make"'),
    ([ECHO, "Then the exit status should not be 0"], "failed", "any exit status but 0"),
    ([ECHO, 'Then the stderr should contain "hello"'], "failed", "it is on stdout"),
    ([ECHO, 'Then the stdout should contain "hellu"'], "failed", 'stops after "hell"'),
    ([ECHO, 'Then the output should not contain "ell"'], "failed", "not to contain"),
    ([ECHO, 'Then the stdout should contain exactly "hell"'], "failed", 'got "hello"'),
    ([ECHO, "Then the stdout should be empty"], "failed", "to be empty"),
    ([ECHO, 'Then the stdout should match "^ello"'], "failed", "to match"),
    ([ECHO, 'Then the stdout should not match "^h"'], "failed", "not to match"),
    ([ECHO, 'Then the stdout should have 2 lines matching "h"'], "failed", "got 1"),
    ([ECHO, 'Then the stdout should have a line matching "x" for each GPU'], "failed", "no GPU"),
    ([ECHO, "Then the command should still be running"], "failed", "to be running"),
    ([ECHO, 'Then I wait for output to contain "x"'], "failed", "in vain"),
    (["When I successfully run `false`", "Then the stdout should be empty"], "failed", "status 1"),
    ([ECHO, 'Then the JSON output at "a" should be "b"'], "failed", "expected JSON"),
    ([JSON, 'Then the JSON output at "gpu" should be "b"'], "failed", "its keys are: gpus"),
    ([JSON, 'Then the JSON output at "gpus[0].n" should be "8"'], "failed", "after a dot"),
    ([JSON, 'Then the JSON output at "gpus.1.n" should be "8"'], "failed", "a list of 1"),
    ([JSON, 'Then the JSON output at "gpus.0.n" should be "9"'], "failed", 'got "8"'),
    ([JSON, 'Then the JSON output at "gpus.0.n" should be 8'], "failed", "expected 8"),
    ([JSON, 'Then the JSON output at "gpus.0" should contain "m"'], "failed", 'expected "m"'),
    ([JSON, 'Then the JSON output at "gpus" should have 8 items'], "failed", "got 1"),
    ([JSON, 'Then the JSON output at "gpus.0.n" should have 1 item'], "failed", "expected a list"),
    ([ECHO, 'Then the file "a" should contain "x"'], "failed", "there is no file"),
    ([ECHO, 'Then the file "a" should not contain "x"'], "failed", "there is no file"),
    (
        [ECHO, 'Then the file "/proc/version" should not contain "Linux"'],
        "failed",
        "not to contain",
    ),
    ([ECHO, 'Then the file "a" should exist'], "failed", "to exist"),
    (["When I run `ln -s none a`", 'Then the file "a" should not exist'], "failed", "expected no"),
    (["When I run `touch a`", 'Then the file "a" should be unchanged'], "failed", "no earlier"),
    (
        [
            'And a file named "a" with "1"',
            "When I run `sed -i s/1/2/ a`",
            'Then the file "a" should be unchanged',
        ],
        "failed",
        "has changed",
    ),
    (
        ["When I run `uname -r`", 'Then "uname" should have been called with "-"'],
        "failed",
        "uname -r",
    ),
    (["When I run `uname -r`", 'Then "uname" should not have been called'], "failed", "uname -r"),
    (
        ["When I run `uname -r`", 'Then "uname" should have been called 2 times'],
        "failed",
        "2 calls",
    ),
    ([ECHO, 'Then the module "amdgpu" should be loaded'], "failed", "these are: ip_tables"),
    ([ECHO, 'Then the module "x_tables" should not be loaded'], "failed", "but it is"),
    ([ECHO, 'Then the function "nvmlInit" should have been called'], "failed", "none was called"),
    ([ECHO, 'Then the function "nvmlInnit" should not have been called'], "error", '"nvmlInit"?'),
    (
        [
            'When the machine changes to:\n"""\ngpus: [h100]\n"""',
            "When I run `python -c \"import ctypes; ctypes.CDLL('libnvidia-ml.so').nvmlInit()\"`",
            'Then the function "nvmlInit" should not have been called',
        ],
        "failed",
        "were: nvmlInit",
    ),
    ([ECHO, 'Then "echo" should not have been called'], "failed", "no stand-in"),
    (
        [
            "When I run `sh -c '(sleep 0.2; uname) &'`",
            'Then "uname" should not be called within 30 seconds',
        ],
        "failed",
        "expected no call",
    ),
    (['Then "http://127.0.0.1:9/" should answer 200 within 0.1 seconds'], "failed", "refused"),
    (
        ["And port 80 is taken", ECHO, "Then port 80 should be closed"],
        "failed",
        "nothing to listen",
    ),
    (["Then the exit status should not be 1"], "failed", "no command has run"),
    (['Then the stdout should not contain "x"'], "failed", "no command has run"),
    (['Then the file "a" should not exist'], "failed", "no command has run"),
    (['Then "lspci" should not have been called'], "failed", "no command has run"),
    (["When I run `ehco`", "Then the exit status should not be 0"], "error", "command not found"),
    ([ECHO, 'Then the stdout should contain ""'], "error", "cannot fail"),
    ([ECHO, "Then the exit status should not be -11"], "error", "cannot fail"),
    ([ECHO, "Then the exit status should not be 256"], "error", "cannot fail"),
    ([ECHO, 'Then the file "/dev/*" should not exist'], "error", "cannot fail"),
    ([ECHO, 'Then the stdout should not contain "hello" or "bye"'], "error", "has several"),
    ([ECHO, 'Then the file "/dev/null", "b" should not exist'], "error", "has several"),
    ([ECHO, 'Then the stdout should contain "h"', '"""\nx\n"""'], "error", "ignore the doc string"),
    ([ECHO, 'Then the stdout should contain "h"', "| x |"], "error", "ignore the table"),
    ([ECHO, 'Then the directory "/dev/null" should exist'], "failed", "is no directory"),
    ([ECHO, 'Then the file "/dev" should exist'], "failed", "is a directory"),
    (['And an empty file named "."', "Then the exit status should be 0"], "error", "cannot make"),
    (
        [r"When I run `printf '\033[m\r\033'`", r'Then the stdout should not contain "\e[m\r\x1b"'],
        "failed",
        "not to contain",
    ),
    (
        ["When I run `cat` in background", '"""\nx\n"""', "Then the stdout should be empty"],
        "failed",
        "to be empty",
    ),
    ([ECHO, 'Then the stdout should match "a|"'], "error", "cannot fail"),
    ([ECHO, 'Then the stdout should not match "("'], "error", "not a regular expression"),
    ([ECHO, 'Then the stdout should not contain "${TYPO}"'], "error", "TYPO is not set"),
    (
        ['And the tool "lspic" is absent', ECHO, "Then the exit status should be 0"],
        "error",
        "lspci",
    ),
    (
        [
            'And the path "/sys/none*" has the fault "empty"',
            ECHO,
            "Then the exit status should be 0",
        ],
        "error",
        "matches no",
    ),
]


def test_every_step_passes_where_it_should(suite, behave):
    feature = Path(__file__).with_name("passing.feature").read_text()
    suite({**FILES, "features/passing.feature": feature})
    run = behave()
    assert run.returncode == 0, run.stdout + run.stderr
    assert "6 scenarios passed" in run.stdout


def test_every_check_can_fail(suite, cli, tmp_path):
    scenarios = (
        "\n".join([f"Scenario: {number}", 'Given the simulated machine "no-gpu"', *steps])
        for number, (steps, _, _) in enumerate(REFUTED)
    )
    suite({"features/refuted.feature": "\n".join(["Feature: Refuted", *scenarios])})
    assert cli("run", "--out", "out").returncode != 0
    results = json.loads((tmp_path / "out/results.json").read_text())["scenarios"]
    by_number = {int(result["name"]): result for result in results}
    wrong = [
        (steps, by_number[number]["status"], by_number[number]["reason"])
        for number, (steps, status, reason) in enumerate(REFUTED)
        if by_number[number]["status"] != status or reason not in by_number[number]["reason"]
    ]
    assert wrong == []


@pytest.mark.parametrize("isolation", ["namespaces", "syscalls"])
def test_commands_run_after_home_is_closed_or_replaced(isolation, as_plain_user, plain_users_home):
    feature = """
        Feature: F
          Scenario: closed
            Given the simulated machine "no-gpu"
            When I run `sh -c 'chmod 0 ~'`
            And I run `/bin/true`
            Then the exit status should be 0
          Scenario Outline: replaced
            Given the simulated machine "<machine>"
            And the machine also has:
              \"""
              files: {/home/tester: {link: /tmp}}
              \"""
            When I run `touch /tmp/a`
            And I run `true`
            Then the file "/home/tester/a" should be unchanged
            Examples:
              | machine                               |
              | no-gpu                                |
              | {files: {/home/tester: {link: /tmp}}} |
    """
    (plain_users_home / "features/steps").mkdir(parents=True)
    (plain_users_home / "features/steps/all.py").write_text("import e2e_harness.steps")
    (plain_users_home / "features/f.feature").write_text(feature)
    env = {"PATH": os.defpath, "HOME": str(plain_users_home), "E2E_ISOLATION": isolation}
    argv = [*as_plain_user, sys.executable, "-m", "behave"]
    run = subprocess.run(argv, cwd=plain_users_home, env=env, capture_output=True, text=True)
    assert "3 scenarios passed, 0 failed" in run.stdout, run.stdout + run.stderr


def test_a_failure_shows_all_that_is_needed_to_repeat_it(suite, behave):
    feature = """
        Feature: F
          Scenario: S
            Given the simulated machine "wsl2"
            And I set the environment variable "A" to "b c"
            When I run `uname -r`
            Then the stdout should contain "generic"
    """
    suite({"features/f.feature": feature})
    shown = behave().stdout
    for part in (
        'expected the stdout to contain "generic"',
        "machine:   wsl2, in namespaces",
        "command:   uname -r    (exit status 0)",
        "-microsoft-standard-WSL2",
        "reproduce: e2e-harness exec wsl2 -- env 'A=b c' uname -r",
    ):
        assert part in shown


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            'Given a simulated machine:\n"""\nos: ubuntu-24.04\ngpus: [{model: h10O}]\n"""',
            "f.feature:6: unknown GPU",
        ),
        ('Given a simulated machine with 2 "mi30x" GPUs', 'f.feature:3: unknown GPU model "mi30x"'),
        ('Given the simulated machine "rtx4090"', "That is a GPU model"),
        ('Given the simulated machine "wls2"', 'f.feature:3: unknown machine "wls2"'),
    ],
)
def test_a_bad_machine_names_its_line_in_the_feature(suite, behave, step, message):
    suite(
        {"features/f.feature": f"Feature: F\nScenario: S\n{step}\nThen the stdout should be empty"}
    )
    run = behave()
    assert run.returncode == 2
    assert message in run.stdout + run.stderr and "Traceback" not in run.stdout + run.stderr


def test_the_manuals_step_reference_is_current(cli, repository):
    assert cli("steps", "--markdown").stdout == (repository / "docs/steps.md").read_text("utf-8")
