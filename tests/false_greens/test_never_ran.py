"""A program that never ran has no exit status to assert on."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest

from e2e_harness import HarnessError, real_machine, simulate
from e2e_harness.inputs.settings import find_settings

PROGRAMS = {
    "crlf": b"#!/bin/sh\r\necho hi\r\n",
    "env-crlf": b"#!/usr/bin/env sh\r\necho hi\r\n",
    "no-interpreter": b"#!/bin/hs\necho hi\n",
    "no-env-interpreter": b"#!/usr/bin/env pyhton3\n",
    "env-with-option": b"#!/usr/bin/env sh -e\n",
    "bom": b"\xef\xbb\xbf#!/bin/sh\nexit 3\n",
    "foreign": b"\x7fELF\2\1\1" + bytes(200),
    "own-127": b"#!/bin/sh\nexit 127\n",
    "lacks-a-helper": b"#!/bin/sh\nits-helper\n",
    "runs-its-argument": b'#!/bin/sh\nsh -c "$1"\n',
    "split-env": b"#!/usr/bin/env -S A=1 sh -e\nexit 126\n",
    "plain-text": b"exit 4\n",
}
MODULES = {"no-module": "python:mycil", "no-submodule": "python:json.tol", "no-main": "python:json"}
NEVER_RAN = {
    "crlf": "CR LF",
    "env-crlf": "CR LF",
    "no-interpreter": '"/bin/hs" is not found',
    "no-env-interpreter": '"pyhton3" is not found',
    "env-with-option": '"sh -e" is not found',
    "bom": "byte order mark",
    "foreign": "Exec format error",
    "{root}/foreign": "Exec format error",
    "{root}/crlf": "CR LF",
    "{root}/no-env-interpreter": "pyhton3",
    "no-module": "No module named mycil",
    "no-submodule": "No module named json.tol",
    "no-main": "cannot be directly executed",
    "env unbuilt": "not an executable file",
    "sh -c 'unbuilt 2>/dev/null | cat'": "not an executable file",
    "sh -c 'crlf | cat'": "CR LF",
    "sh -c 'crlf 2>/dev/null'": "CR LF",
    "timeout 9 no-module": "No module named mycil",
    "env A=1 mycil info": "mycil never ran",
    "/usr/bin/env -i mycil": "mycil never ran",
    "timeout -k 1 9 nice -n 1 nohup mycil": "mycil never ran",
    "stdbuf -oL mycil": "mycil never ran",
    "xargs mycil": "mycil never ran",
    "env /etc/os-release": "Permission denied",
    "sh -c 'mycil info'": "mycil never ran",
    "sh -c 'exec mycil'": "mycil never ran",
    "sh -c 'mycil 2>&1 | cat'": "mycil never ran",
    "bash -c 'mycil; echo done'": "mycil never ran",
    "bash -c ./mycil": "mycil never ran",
    "sh -c 'mycil 2>/dev/null'": "mycil never ran",
    "bash -ec 'A=1 timeout 9 ./mycil info &>log | cat'": "./mycil never ran",
    "sh -c 'true; fi'": "never ran to its end",
    "bash -c 'if true'": "never ran to its end",
    "sh missing.sh": "missing.sh never ran",
    "bash missing.sh": "missing.sh never ran",
    "{python} missing.py": "missing.py never ran",
    "./plain-text": "first say: I cd to",
    "sh plain-text": "first say: I cd to",
    "{python} plain-text": "first say: I cd to",
    "{python} -m typo": "typo never ran",
}
RAN = {
    "own-127": 127,
    "env A=1 own-127": 127,
    "lacks-a-helper": 127,
    "env runs-its-argument nothing": 127,
    "sh -c 'runs-its-argument nothing'": 127,
    "sh -c 'own-127 2>/dev/null'": 127,
    "sh -c 'optional 2>/dev/null || exit 3'": 3,
    "bash -c 'type missing 2>/dev/null'": 1,
    "sh -c 'f () ( exit 3 ); f 2>/dev/null'": 3,
    "sh -c 'echo sh: 1: x: not found >&2; exit 127'": 127,
    "split-env": 126,
    "{root}/plain-text": 4,
    "sh -c 'exit 127'": 127,
    "env cat missing": 1,
    "bash -c 'cat < missing'": 1,
    "bash -c 'cd missing'": 1,
    "bash -c 'type missing'": 1,
    "timeout 0.01 sleep 9": 124,
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    root = tmp_path_factory.mktemp("suite")
    for name, content in PROGRAMS.items():
        (root / name).write_bytes(content)
        (root / name).chmod(0o755)
    programs = {name: f"./{name}" for name in [*PROGRAMS, "unbuilt"]} | MODULES
    host_root = {"variable": "ROOT", "canary": "sh -c 'cat $ROOT/etc/os-release; ls $ROOT/dev'"}
    (root / "e2e-harness.yaml").write_text(
        json.dumps({"programs": programs, "host_root": host_root})
    )
    return find_settings(root)


@pytest.fixture(scope="module", params=["namespaces", "syscalls", "host-root", "real"])
def host(request, settings):
    start = partial(simulate, "no-gpu", isolation=request.param)
    with (real_machine if request.param == "real" else start)(settings=settings) as up:
        yield up


def spelled(command, host):
    return command.format(root=host.settings.root, python=Path(sys.executable))


@pytest.mark.parametrize(("command", "said"), NEVER_RAN.items())
def test_a_program_that_never_ran_is_an_error(host, command, said):
    with pytest.raises(HarnessError) as refusal:
        host.run(spelled(command, host))
    assert said in str(refusal.value)


@pytest.mark.parametrize(("command", "status"), RAN.items())
def test_a_program_that_ran_keeps_its_status(host, command, status):
    assert host.run(spelled(command, host)).exit_status == status


def test_a_tool_that_the_machine_lacks_gives_the_wrappers_own_failure():
    with simulate({"extends": "no-gpu", "tools": {"mytool": "absent"}}) as host:
        for command in (
            "env nvidia-smi",
            "env /opt/rocm/bin/rocminfo",
            "sh -c mytool",
            "sh -c 'mytool 2>&-'",
            "env PATH=/none lspci",
        ):
            assert host.run(command).exit_status == 127
        assert host.run("sudo nvidia-smi").exit_status == 1
        with pytest.raises(HarnessError, match="mycil never ran"):
            host.run("sudo -n mycil")


def test_a_file_in_the_current_directory_needs_its_path(tmp_path):
    (tmp_path / "mine").touch()
    with (
        simulate("no-gpu", settings=find_settings(tmp_path)) as host,
        pytest.raises(HarnessError, match=r"Write \./mine"),
    ):
        host.run("mine", cwd=tmp_path)


def test_on_a_terminal(host):
    with pytest.raises(HarnessError, match="mycil never ran"):
        host.start("env mycil", terminal=True).wait()


def test_a_command_that_nobody_waits_for_fails_when_the_machine_ends():
    host = simulate("no-gpu")
    command = host.start("env mycil")
    while command.outcome == "still running":
        host.run("true")
    with pytest.raises(HarnessError, match="mycil never ran"):
        host.close()


def test_a_scenario_is_an_error_that_names_its_line(suite, behave, cli):
    feature = """
        Feature: F
          Scenario: S
            Given the simulated machine "no-gpu"
            When I run `env A=1 mycil`
            Then the exit status should not be 0
    """
    suite({"features/a.feature": feature})
    for done in (behave(), cli("run")):
        assert done.returncode == 1
        assert "a.feature:4: mycil never ran" in done.stdout and "1 error" in done.stdout


def test_a_sweep_of_a_program_that_never_ran_is_bad_input(cli):
    done = cli("sweep", "-m", "no-gpu", "--", "env", "mycil")
    assert done.returncode == 2 and "mycil never ran" in done.stderr
