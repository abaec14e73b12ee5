"""A small process that supervisors are forked from, when there will be many.

Forking costs by the size of the parent, which then pays again for each page that it writes, and
a process that holds behave and a suite is large. The server ends when the last process that
could ask it has gone.
"""

import os
import signal
import sys
from contextlib import closing, suppress
from typing import NamedTuple

import e2e_harness
from e2e_harness.sandbox.supervisor import channel
from e2e_harness.sandbox.supervisor.channel import Channel

_REQUESTS = 3  # the server's end of its socket, in its process
_TOP_OF_STATUS = 256  # bytes


class _Server(NamedTuple):
    pid: int
    requests: Channel
    inherited: object


_servers: list[_Server] = []


def start() -> None:
    if _servers:
        return
    ours, theirs = channel.pair()
    path = [os.path.dirname(e2e_harness.__path__[0]), *filter(os.path.isabs, sys.path)]
    code = f"import sys; sys.path += {path!a}; from {__name__} import serve; serve()"
    with closing(theirs):
        server = os.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", code],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), _REQUESTS)],
            setsigmask=[signal.SIGINT],  # Ctrl-C is for the harness, even while Python starts
        )
    _servers.append(_Server(server, ours, _inherited()))


def pid() -> int | None:
    return _servers[0].pid if _servers else None


def hand_over(theirs: Channel) -> bool:
    """Have the server fork a supervisor on `theirs`. False if we must fork it ourselves."""
    if not _servers or _servers[0].inherited != _inherited():
        return False
    try:
        channel.send(_servers[0].requests, None, [theirs.fileno()])
    except OSError:
        return False
    return True


def serve() -> None:
    import gc
    import socket  # noqa: F401 (once, for the library service of each supervisor)

    from e2e_harness.sandbox.supervisor.server import fork_supervisor

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so the kernel reaps them
    requests = Channel(fileno=_REQUESTS)
    gc.freeze()
    with suppress(EOFError):
        while files := channel.receive(requests)[1]:
            with closing(Channel(fileno=files[0])) as harness:
                fork_supervisor(harness, None)


def _inherited() -> object:
    """The settings that commands inherit. A hook may change them after the server has started."""
    import resource

    with open("/proc/self/status", "rb", 0) as status:  # umask(2) would change it for all threads
        mask = status.read(_TOP_OF_STATUS).partition(b"Umask:")[2].split()[:1]
    limits = [resource.getrlimit(each) for each in range(resource.RLIMIT_RTTIME + 1)]
    return os.geteuid(), os.getegid(), mask, limits, os.sched_getaffinity(0), os.nice(0)
