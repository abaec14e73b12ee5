"""A new trap is one handler, and everything that is logged shares one order."""

import errno
import os
import sys

import pytest

from e2e_harness import HarnessError, simulate
from e2e_harness.base.events import read_events
from e2e_harness.sandbox.supervisor import server
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.seccomp import Wanted

MAP_SHARED = 1


@pytest.fixture
def trapping(monkeypatch):
    """Boot a machine with one more handler. The supervisor is a fork, so it sees the patch."""

    def boot(wanted, answer):
        class Handler(Trap):
            def wants(self):
                return [wanted]

            def answer(self, call):
                return answer(call)

            def do_without(self, reason):
                raise reason

        add = server.Dispatcher.add
        monkeypatch.setattr(server.Dispatcher, "add", lambda self, *old: add(self, Handler(), *old))
        return simulate("w7900")

    return boot


def refuse(call):
    call.fail(errno.EXDEV)
    return True


def test_a_handler_writes_its_answer_into_the_caller(trapping):
    def uname(call):
        call.write(call.arguments[0], b"Trapped".ljust(6 * 65, b"\0"))
        call.succeed()
        return True

    with trapping(Wanted("uname"), uname) as host:
        assert host.run("/bin/uname -s").stdout == "Trapped\n"


@pytest.mark.parametrize(
    ("wanted", "spared", "trapped"),
    [
        (
            Wanted("mmap", 3, 3, MAP_SHARED),
            "mmap.mmap(-1, 1, mmap.MAP_PRIVATE)",
            "mmap.mmap(-1, 1)",
        ),
        (Wanted("openat", 2, os.O_EXCL, os.O_EXCL), "open('a', 'w')", "open('b', 'x')"),
        (Wanted("statfs"), "os.stat('/')", "os.statvfs('/')"),
    ],
)
def test_only_the_wanted_calls_reach_a_handler(trapping, wanted, spared, trapped):
    script = f"import mmap, os; {spared}; print('spared'); {trapped}"
    with trapping(wanted, refuse) as host:
        command = host.run([sys.executable, "-BS", "-c", script], timeout=60)
        assert command.stdout == "spared\n"
        assert f"[Errno {errno.EXDEV}]" in command.stderr


def test_the_exec_that_starts_a_command_can_be_answered_or_left_to_the_kernel(trapping):
    def refuse_false(call):
        return call.read(call.arguments[0], 6) == b"/bin/f" and refuse(call)

    with trapping(Wanted("execve"), refuse_false) as host:
        assert host.run("/bin/echo ran").stdout == "ran\n"
        with pytest.raises(HarnessError, match=os.strerror(errno.EXDEV)):
            host.run("/bin/false")


def test_a_handler_that_breaks_ends_the_scenario_though_the_program_carries_on(trapping):
    ends = pytest.raises(HarnessError, match="supervisor process has ended")
    with ends, trapping(Wanted("statfs"), lambda call: 1 / 0) as host:
        host.run(["sh", "-c", "stat -f /; true"])


def test_shell_python_and_supervisor_write_one_log():
    ioctl = "import fcntl, os; fcntl.ioctl(os.open('/dev/kfd', os.O_RDWR), 0x4B02)"
    with simulate("w7900") as host:
        for argv in ("uname -r", [sys.executable, "-c", ioctl], "lspci -s 99:00.0"):
            host.run(argv)
        assert [(event.kind, event.name, event.answered) for event in read_events(host.state)] == [
            ("tool", "uname", True),
            ("driver", "/dev/kfd", False),
            ("tool", "lspci", True),
        ]
    assert [call.tool for call in host.calls()] == ["uname", "lspci"]
    assert len(host.notes) == 1


@pytest.mark.parametrize("given", [{"argv": ["echo", "a\0b"]}, {"argv": "true", "env": {"A=": ""}}])
def test_what_exec_cannot_pass_on_is_refused_rather_than_cut(host, given):
    with pytest.raises(ValueError, match=r"null byte|variable name"):
        host.run(**given)
