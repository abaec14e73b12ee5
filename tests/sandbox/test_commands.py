"""Running commands: streams, statuses, variables, time limits, terminals."""

import gc
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e_harness import BadInput, HarnessError, NotSimulated, real_machine, simulate
from e2e_harness.host import spool
from e2e_harness.sandbox.portable import Portable
from e2e_harness.sandbox.root import readable
from e2e_harness.sandbox.supervisor import channel


def _without_setsid(*_, **__):
    raise NotImplementedError("posix_spawn: setsid unavailable on this platform")


@pytest.fixture(params=["simulated", "conda", "real", "portable"])
def any_host(request, monkeypatch):
    if request.param == "conda":
        monkeypatch.setattr(os, "posix_spawn", _without_setsid)
    with simulate("no-gpu") if request.param in ("simulated", "conda") else real_machine() as host:
        if request.param == "portable":  # what Windows and macOS use
            host._sandbox.close()
            host._sandbox = Portable()
        yield host


def test_streams_status_and_arguments_arrive_whole(any_host):
    script = 'cat; printf "%s|" "$@" "$X" >&2; exit 3'
    command = any_host.run(
        ["sh", "-c", script, "sh", "a b", "", "é\n"], stdin="in", env={"X": "$y"}
    )
    assert (command.exit_status, command.stdout, command.stderr) == (3, "in", "a b||é\n|$y|")
    assert any_host.run("cat").stdout == ""
    assert any_host.run("sh -c 'kill -SEGV $$'").exit_status == -signal.SIGSEGV


def test_a_command_ends_when_it_exits_and_its_daemon_with_the_scenario(any_host, sleeper, until):
    assert any_host.run(["sh", "-c", f"setsid sleep {sleeper.seconds} & echo up"]).stdout == "up\n"
    until(sleeper.running)
    any_host.close()
    assert sleeper.running() == []


def test_the_time_limit_ends_the_tree_and_keeps_the_output(any_host, sleeper, until):
    with pytest.raises(TimeoutError, match="had not ended"):
        any_host.run(["sh", "-c", f"echo so far; setsid sleep {sleeper.seconds} & wait"], timeout=1)
    assert (any_host.last.timed_out, any_host.last.stdout) == (True, "so far\n")
    until(lambda: not sleeper.running())


def test_a_missing_program_is_an_error_not_a_status(any_host):
    with pytest.raises(HarnessError, match="no-such-program: command not found"):
        any_host.run(["no-such-program"])


def test_opening_dev_stderr_loses_nothing(host):
    assert host.run(["sh", "-c", "echo a >&2; echo b > /dev/stderr"]).stderr == "a\nb\n"


def test_both_streams_can_flood_and_are_searched_in_windows(host, monkeypatch):
    monkeypatch.setattr(spool, "_WINDOW_BYTES", 1000)
    monkeypatch.setattr(spool, "_OVERLAP", 100)
    command = host.run(["sh", "-c", "seq 100000 >&2 & seq 100000; wait"])
    assert command.out.size == command.err.size == 588895
    assert command.out.contains("\n".join(map(str, range(54321, 54330))))
    assert command.out.search(re.compile(r"^99999$", re.M))
    assert not command.out.search(re.compile(r"^0|\A2|9\Z", re.M))
    assert command.err.count_lines(re.compile("^7")) == 11111
    assert "bytes left out" in command.out.excerpt()


def test_output_can_be_read_after_the_block_and_goes_with_its_command():
    with simulate("no-gpu") as host:
        command = host.run("echo kept")
    path = command.out.path
    assert command.stdout == "kept\n"
    del host, command
    gc.collect()
    assert not path.exists()


def test_a_terminal_takes_typing(host, until):
    command = host.start(
        ["sh", "-c", "test -t 0 && printf 'name? ' && read n </dev/tty && echo hi $n"],
        terminal=True,
    )
    until(lambda: command.out.contains("name? "))
    command.type("you\n")
    assert (command.wait(30), command.stdout) == (0, "name? you\nhi you\n")


def test_the_callers_gpu_variables_stay_out_of_a_simulation(suite, sh, monkeypatch):
    suite({"e2e-harness.yaml": "env:\n  DATA: ${HOME}/data\nunset_env: [VLLM_*]"})
    outer = [
        "HIP_VISIBLE_DEVICES",
        "ROCM_PATH",
        "HSA_OVERRIDE_GFX_VERSION",
        "WSL_DISTRO_NAME",
        "VLLM_X",
    ]
    for name in [*outer, "ORDINARY"]:
        monkeypatch.setenv(name, "1")
    with simulate("mi300x-x1") as host:
        seen = dict(line.partition("=")[::2] for line in sh(host, "env").splitlines())
        assert seen.keys().isdisjoint(outer)
        assert (seen["ORDINARY"], seen["USER"], seen["DATA"]) == (
            "1",
            "tester",
            "/home/tester/data",
        )
        host.clear_env()
        assert sh(host, "echo $ORDINARY $DATA") == "/home/tester/data"
    with real_machine() as host:
        assert sh(host, "echo $HIP_VISIBLE_DEVICES $VLLM_X") == "1"
        assert sh(host, "echo $HOME") != os.environ["HOME"]


def test_the_hosts_own_gpu_tools_are_off_the_path_but_not_gone(suite, sh, monkeypatch):
    root = suite({f"bin/{name}": "#!/bin/sh\necho real\n" for name in ("nvidia-smi", "other")})
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    with simulate("mi300x-x1") as host:
        assert sh(host, f"command -v nvidia-smi; other; {root}/bin/nvidia-smi") == "real\nreal"


def test_a_subject_under_tmp_runs_with_the_files_beside_it(tmp_path_factory, host):
    elsewhere = tmp_path_factory.mktemp("build")
    (elsewhere / "data").write_text("beside")
    (elsewhere / "mycli").write_text('#!/bin/sh\ncat "${0%/*}/data"\n')
    (elsewhere / "mycli").chmod(0o755)
    assert host.run([elsewhere / "mycli"]).stdout == "beside"


@pytest.mark.parametrize(
    ("written", "remedy"),
    [("./x.py", "chmod"), ("python x.py", "cannot have arguments"), ("ls", "already on PATH")],
)
def test_a_program_that_cannot_run_gets_the_remedy_that_fits(suite, written, remedy):
    suite({"e2e-harness.yaml": f"programs: {{mine: {written}}}", "x.py": "print()"})
    with simulate("no-gpu") as host, pytest.raises(BadInput, match=remedy):
        host.run("mine")


def test_a_subject_beats_a_stand_in_of_its_name_and_must_exist(suite):
    suite(
        {
            "e2e-harness.yaml": "programs: {lspci: ./mine, unbuilt: ./none}",
            "mine": "#!/bin/sh\necho mine\n",
        }
    )
    with simulate("mi300x-x1") as host:
        assert host.run("lspci").stdout == "mine\n"
        with pytest.raises(BadInput, match=r"e2e-harness.yaml:1: .*none is not an executable"):
            host.run("unbuilt")


def test_leaving_raises_for_a_hidden_unplanted_call():
    with pytest.raises(NotSimulated, match="lspci --nobody-planted"), simulate("no-gpu") as host:
        assert host.run(["sh", "-c", "lspci --nobody-planted 2>&-; true"]).exit_status == 0


def test_machines_boot_side_by_side_in_threads():
    def kernel(name):
        with simulate(name) as host:
            return host.run(["cat", "/proc/version"]).stdout

    with ThreadPoolExecutor(4) as pool:
        assert ["WSL2" in text for text in pool.map(kernel, ["wsl2", "no-gpu"] * 4)] == [
            True,
            False,
        ] * 4


def test_process_ids_stay_visible_however_many_have_gone(host):
    script = (
        "import os, threading\n"
        "for _ in range(4200): t = threading.Thread(target=int); t.start(); t.join()\n"
        "os.system('cat /proc/$$/comm')"
    )
    if "folder of links" in os.popen("e2e-harness doctor").read() and tuple(
        map(int, re.findall(r"\d+", os.uname().release)[:2])
    ) < (6, 14):
        pytest.skip("before Linux 6.14, a /proc made of links ends at process 4095")
    assert host.run([sys.executable, "-c", script]).stdout == "sh\n"


def test_an_interrupted_request_does_not_get_the_next_one_its_answer(host, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(channel, "receive", interrupt)
        host.path("/etc/passwd")
    assert host.path("/etc/group").name == "group"


def test_our_own_environment_stays_on_the_path_on_a_windows_drive(monkeypatch, tmp_path):
    monkeypatch.setattr(readable, "is_host_gpu_software", lambda _: True)
    ours = os.path.dirname(sys.executable)
    assert readable.filtered_path([str(tmp_path), ours], ()).folders == [ours]
