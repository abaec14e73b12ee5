"""`exec` and `shell`, through the real command."""

import os
import pty
import select
import signal
import subprocess

import pytest


def test_exec_has_the_callers_streams_directory_and_the_commands_status(cli, tmp_path):
    (tmp_path / "here").write_text("file ")
    run = cli("exec", "WSL2", "--", "sh", "-c", "cat here -; uname -r >&2; exit 7", input="typed")
    assert (run.returncode, run.stdout) == (7, "file typed")
    assert run.stderr.endswith("-microsoft-standard-WSL2\n")


@pytest.mark.parametrize("options", [[], ["--isolation", "auto"]])
def test_exec_passes_a_second_double_dash_on(cli, options):
    assert cli("exec", *options, "no-gpu", "--", "echo", "--", "--help").stdout == "-- --help\n"


def test_exec_from_tmp_itself_sees_it_and_still_has_its_own(cli, tmp_path):
    (tmp_path / "here").write_text("seen")
    script = f"cat {tmp_path}/here && touch /tmp/left-by-exec"
    run = cli("exec", "no-gpu", "--", "sh", "-c", script, cwd="/tmp")
    assert (run.returncode, run.stdout) == (0, "seen")
    assert not os.path.exists("/tmp/left-by-exec")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["no-gpu", "--", "sh", "-c", "lspci --odd 2>&-; true"], 125, "lspci --odd"),
        (["no-gpu", "--", "no-such-program"], 127, "command not found"),
        (["no-gpu", "--", "lspci | grep VGA"], 127, "write sh -c"),
        (["no-gpu", "lspci", "-nn"], 2, "Put -- before the command"),
        (["--", "ls", "/dev"], 2, "name a machine before --"),
        (["--", "no-gpu", "false"], 1, ""),
        (["-m", "no-gpu", "--", "ls"], 2, "Write the machine without -m"),
        (["no-gpu", "--", "/etc/passwd"], 126, "Permission denied"),
        (["no-gpu", "--", "sh", "-c", "kill -TERM $$"], 143, ""),
        (["mi300x-x9", "--", "true"], 2, 'Did you mean "mi300x-x'),
        (["{gpus: [{modle: h100}]}", "--", "true"], 2, 'Did you mean "model"'),
    ],
)
def test_exec_statuses(cli, arguments, status, message):
    run = cli("exec", *arguments)
    assert run.returncode == status
    assert message in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize("command", [[], ["exec"]])
def test_help_is_also_a_word(cli, command):
    done = cli("help", *command)
    assert (done.returncode, done.stdout) == (0, cli(*command, "--help").stdout)


def test_a_misspelt_isolation_is_bad_input(cli):
    run = cli("exec", "no-gpu", "--", "true", env={"E2E_ISOLATION": "namespace"})
    assert run.returncode == 2 and 'Did you mean "namespaces"' in run.stderr


def test_exec_passes_sigterm_on():
    script = "trap 'echo bye; exit 9' TERM; echo up; sleep 600 & wait"
    argv = ["e2e-harness", "exec", "no-gpu", "--", "sh", "-c", script]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("bye\n", 9)


def test_shell_is_interactive_and_survives_ctrl_c():
    pid, terminal = pty.fork()
    if not pid:
        os.chdir("/")  # with no TERM, readline scrolls the start of a long prompt out of sight
        os.execvp("e2e-harness", ["e2e-harness", "shell", "wsl2"])

    def exchange(keys, expected):
        os.write(terminal, keys)
        seen = b""
        while expected not in seen:
            assert select.select([terminal], [], [], 60)[0], f"no {expected} after {seen}"
            seen += os.read(terminal, 4096)

    exchange(b"", b"(wsl2) ")
    exchange(b"cat /proc/version -\n", b"standard-WSL2")
    exchange(b"\x03", b"(wsl2) ")
    os.write(terminal, b"exit 4\n")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 4
    os.close(terminal)


def test_a_description_in_braces_is_a_machine_for_other_commands_too(cli):
    assert "kernel: 6.1.2" in cli("show", "{extends: wsl2, kernel: 6.1.2}").stdout


def test_a_warm_exec_does_without_the_slow_imports(cli, monkeypatch):
    assert cli("exec", "no-gpu", "--", "true").returncode == 0
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    lines = cli("exec", "no-gpu", "--", "true").stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "e2e_harness.sandbox.supervisor.server" in imported
    assert not imported & {"argparse", "dataclasses", "pickle", "socket", "threading", "yaml"}
