"""Answers that the running harness works out, and the messenger that fetches them."""

import ast
import io
import os
import random
import resource
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

from e2e_harness import NotSimulated, simulate
from e2e_harness.fake_tools import host_tool, programs
from e2e_harness.fake_tools.answers import answer
from e2e_harness.fake_tools.messenger.program import messenger_file, reply_with
from e2e_harness.fake_tools.outcomes import Answer
from e2e_harness.fake_tools.requests import SOCKET, address_in, ask, read_request
from e2e_harness.host import requests
from e2e_harness.host.requests import RequestServer
from e2e_harness.inputs.settings import HostRoot, Settings

# Too little memory for Python to start, so only the harness can have answered.
NO_PYTHON = "ulimit -v 8000"
WAITING = "grep -lx e2e-messenger /proc/[0-9]*/comm | wc -l"
MACHINE = {
    "extends": "h100-x8",
    "tools": {"mine": [{"args": ["..."], "stdout": "a\0é", "stderr": "b", "exit": 3}]},
    "faults": {"lsmod": {"cut-off": 6}, "dmesg": {"fails": {"exit": 4, "stderr": "nope"}}},
}
CALLS = [
    ["nvidia-smi", "--query-gpu=uuid,power.draw", "--format=csv", "-i", "3"],
    ["nvidia-smi", "--query-gpu=é,", "--format=csv"],
    ["nvidia-smi", "-x", "-q"],
    ["dpkg-query", "-W", "nothing"],
    ["mine", "", "a b\n", "\udcff", *["x" * 100_000] * 4],
    ["lsmod"],
    ["dmesg"],
]


def without_python(host, script, *args, **options):
    done = host.run(["sh", "-c", f"{NO_PYTHON}; {script}", "sh", *args], timeout=60, **options)
    return done.stdout, done.stderr, done.exit_status


@pytest.fixture(scope="module")
def host():
    with simulate(MACHINE) as up:
        yield up


@pytest.mark.parametrize("isolation", ["namespaces", "host-root"])
def test_a_computed_answer_is_whole_and_logged_and_starts_no_python(isolation, tmp_path):
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    settings, mask = Settings(tmp_path, host_root=canary), {"CUDA_VISIBLE_DEVICES": "a=b"}
    with simulate(MACHINE, settings=settings, isolation=isolation) as host:
        assert without_python(host, '"$@" -c pass || echo no', sys.executable)[0] == "no\n"
        for tool, *args in CALLS:
            said = without_python(host, '"$@"', tool, *args, env=mask)
            assert said == answer(host.machine, tool, args)
        assert host.calls() == [(tool, tuple(args), True, mask) for tool, *args in CALLS]


def test_each_answer_follows_its_callers_variables_and_the_latest_change():
    with simulate("mi300x-x8") as host:
        for mask, count in [("1,2", 2), ("5", 1)]:
            listing = without_python(host, f"ROCR_VISIBLE_DEVICES={mask} rocminfo")[0]
            assert listing.count("GPU-") == count
        for version in ("1", "2"):
            host.change({"packages": {"mine": version}})
            assert without_python(host, "dpkg-query -W mine")[0] == f"mine\t{version}\n"
        host.change({"faults": {"/dev/kfd": "denied"}})
        assert "Permission denied" in without_python(host, "ROCR_VISIBLE_DEVICES=1 rocminfo")[0]


def test_root_is_known_and_its_edits_are_followed():
    with simulate("mi300x-x1") as host:
        user = host.machine.user.name
        script = f"{NO_PYTHON}; unset E2E_AS_ROOT; id --user; id -nG {user}"
        before = host.run(["sudo", "sh", "-c", script]).stdout
        assert before.startswith("0\n") and "mine" not in before
        host.run(["sudo", "sh", "-c", f"echo mine:x:4321:{user} >> /etc/group"])
        uid, groups = without_python(host, f"id --user; id -nG {user}")[0].splitlines()
        assert int(uid) == host.machine.user.uid and "mine" in groups.split()


def test_a_fixed_answer_gives_way_to_root_and_to_its_edits():
    with simulate("no-render-group") as host:
        bare = host.run(["sh", "-c", 'sudo env -i PATH="$PATH" sh -c "id -u; rocminfo"']).stdout
        assert bare.startswith("0\n") and "GPU-" in bare
        host.run(["sudo", "sed", "-i", f"s/^{host.machine.user.name}:/renamed:/", "/etc/group"])
        assert host.run(["sh", "-c", "id -gn; groups"]).stdout.split()[:2] == ["renamed"] * 2


@pytest.mark.parametrize("call", ["uname -r", "uname --kernel-release", "nvidia-smi"])
def test_a_failed_write_ends_a_fixed_answer_as_it_does_a_computed_one(host, call):
    script = f"{call} >/dev/full; echo $?; {call} >&-; echo $?"
    assert without_python(host, script) == ("1\n0\n", "", 0)


def test_a_file_is_looked_for_where_the_caller_is(host, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = host.run(["sh", "-c", ": > empty.deb; sudo dpkg -i empty.deb"]).stderr
    assert "unexpected end of file" in said


def test_no_stand_in_reads_a_file_by_itself():
    """In the harness it would find the host's. `callers_file` is the way."""
    reading = {"open", "read_bytes", "read_text", "isfile", "isdir", "exists", "listdir", "getsize"}
    reading |= {"is_file", "is_dir", "scandir", "getcwd", "environ", "getenv", "geteuid", "glob"}
    top = Path(programs.__file__).parent
    found = {
        str(file.relative_to(top))
        for file in top.rglob("*.py")
        if {"library", "nvml", "cuda"}.isdisjoint(file.relative_to(top).parts)
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if getattr(node, "attr", None) in reading or getattr(node, "id", None) == "open"
    }
    assert found == {"layout.py"}  # which reads our own tables


def test_stdin_is_left_to_the_caller_and_closed_streams_do_no_harm(host):
    script = "mine <&- >&- 2>&-; echo $?; mine 2>&-; mine >/dev/full; echo $?; cat"
    assert without_python(host, script, stdin="kept") == ("3\na\0é1\nkept", "b", 0)


def test_a_closed_pipe_kills_it_even_if_the_caller_ignores_that(host):
    script = "trap '' PIPE; { nvidia-smi -x -q; echo $? >&2; } | :"
    assert without_python(host, script) == ("", f"{128 + signal.SIGPIPE}\n", 0)


def test_callers_in_parallel_get_their_own_answers_while_others_are_stuck(host):
    unread = host.start(["sh", "-c", "nvidia-smi -x -q | sleep 60"])
    script = """for n in $(seq 0 39); do
        echo $n $(nvidia-smi --query-gpu=index --format=csv,noheader -i $((n % 8))) &
    done; wait"""
    with socket.socket(socket.AF_UNIX) as silent, address_in(host.state) as address:
        silent.connect(address)
        said = host.run(["sh", "-c", script], timeout=60).stdout
    assert sorted(said.splitlines()) == sorted(f"{n} {n % 8}" for n in range(40))
    unread.stop()


def test_what_the_harness_leaves_is_done_by_the_caller_and_logged_once(host, monkeypatch):
    before = len(host.calls())
    loop = "nvidia-smi --query-gpu=index --format=csv -i 1 -lms 5"
    assert host.run(["sh", "-c", f"{loop} | head -3"]).stdout == "index\n1\n1\n"
    monkeypatch.setattr("e2e_harness.fake_tools.messenger.answering.respond", None)
    assert host.run(["uname", "-o"]).stdout == "GNU/Linux\n"
    assert [str(call) for call in host.calls()[before:]] == [loop, "uname -o"]


def test_a_stand_in_that_crashes_is_a_gap(monkeypatch):
    monkeypatch.setattr(host_tool, "respond", lambda *_: 1 / 0)
    gap = r"uname -o\n.*crashed.*ZeroDivisionError"
    with pytest.raises(NotSimulated, match=gap), simulate("no-gpu") as host:
        assert host_tool._call(host._as_rendered(), "uname", ["-o"], host.state) == 127


def test_a_crowd_of_callers_takes_few_of_the_harnesss_files(host):
    def files():
        return len(os.listdir("/proc/self/fd"))

    call = "nvidia-smi --query-gpu=index --format=csv,noheader -i 1"
    with host._changing:  # which holds up every answer
        crowd = host.start(["sh", "-c", f"sleep .1; for _ in $(seq 80); do {call} & done; wait"])
        before = files()
        host.run(["sh", "-c", f"until [ $({WAITING}) = 80 ]; do sleep .1; done"], timeout=60)
        assert files() - before <= requests._MOST_CONNECTIONS + 4
    assert crowd.wait(timeout=60) == 0 and crowd.stdout == "1\n" * 80


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_requests_outlast_a_lack_of_files_or_threads_and_a_fork(tmp_path, monkeypatch):
    forks = []

    def fork():
        forks.append(os.fork() or signal.pause())

    server = RequestServer(tmp_path, None, {"fork": fork, "nothing": list})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with socket.socket(socket.AF_UNIX) as first, address_in(tmp_path) as address:
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            first.connect(address)  # the next `accept` fails
            time.sleep(0.1)
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    socket.setdefaulttimeout(20)
    try:
        assert ask(tmp_path, "fork") == ""
        monkeypatch.setattr("_thread.start_new_thread", Mock(side_effect=RuntimeError))
        assert [ask(tmp_path, "nothing") for _ in range(2)] == ["", ""]
    finally:
        socket.setdefaulttimeout(None)
        for child in forks:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    server.close()


@pytest.fixture(params=["x86_64", "aarch64"])
def messenger(request, need_program, tmp_path):
    """Start the messenger of each processor, with `echo left` as its command."""
    file = tmp_path / "messenger"
    file.write_bytes(messenger_file(request.param))
    file.chmod(0o755)
    start = [] if request.param == os.uname().machine else [need_program(f"qemu-{request.param}")]
    argv = [*start, file, SOCKET, "answer", "2", "/bin/echo", "left"]

    def run(env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        done = subprocess.run(argv, env=env or {}, cwd=tmp_path, timeout=60, **options)
        return done.stdout, done.stderr, done.returncode

    return run


def test_each_processors_messenger_gives_a_whole_reply_or_runs_its_command(messenger, tmp_path):
    left, long = (b"left\n", b"", 0), reply_with(Answer("o" * 3_000_000, "err", 7))
    assert messenger() == left
    asked, replies = [], [long, reply_with(Answer()), b"", long[:5], long[:-1], long, long, long]
    server = RequestServer(tmp_path, lambda request: asked.append(request) or replies.pop(0), {})
    assert messenger({"A": "b" * 100_000}) == (b"o" * 3_000_000, b"err", 7)
    assert [messenger() for _ in range(4)] == [(b"", b"", 0), left, left, left]
    with open("/dev/full", "wb") as full, open(os.devnull, "rb") as unwritable:
        assert [messenger(stdout=file)[2] for file in (full, unwritable)] == [1, 7]
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:  # Python ignores SIGPIPE, and so hands that on
        assert messenger(stdout=closed, restore_signals=False)[2] == -signal.SIGPIPE
    server.close()
    words = [b"2", b"/bin/echo", b"left"]
    assert asked[0] == ("answer", [*words, b"A=" + b"b" * 100_000], os.geteuid())
    assert asked[1].words == words


def test_only_a_whole_request_is_taken():
    dice = random.Random(18)
    for _ in range(2000):
        body = bytes(dice.choices(b"\0\0a=\xff", k=dice.randrange(12)))
        sent = struct.pack("<2I", len(body), 5) + body
        assert read_request(io.BytesIO(sent[: dice.randrange(len(sent))])) is None
        request = read_request(io.BytesIO(sent))
        words = [os.fsencode(request.name), *request.words, b""] if request else []
        assert b"\0".join(words) == (body if body.endswith(b"\0") else b"")
