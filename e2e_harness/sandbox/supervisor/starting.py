"""Get a supervisor in the quickest way at hand, and collect its process when it has ended."""

import atexit
import os
import socket
from contextlib import suppress
from typing import NamedTuple

from e2e_harness.base import interrupts
from e2e_harness.processes.trees import reap
from e2e_harness.sandbox import launch, orders  # noqa: F401 (once, before a spare is forked)
from e2e_harness.sandbox.supervisor import channel, fork_server


class StartedSupervisor(NamedTuple):
    channel: socket.socket  # on which it awaits its orders
    child: int | None  # the process that is ours to reap


_spare: list[StartedSupervisor] = []
_ending: list[int] = []
os.register_at_fork(after_in_child=_ending.clear)


def start_supervisor(*, isolated: bool) -> StartedSupervisor:
    _reap_ended(wait=False)
    if isolated and _spare:
        return _spare.pop()
    ours, theirs = channel.pair()
    with theirs:
        if isolated and fork_server.hand_over(theirs):
            return StartedSupervisor(ours, None)
        from e2e_harness.sandbox.supervisor.server import fork_supervisor

        return StartedSupervisor(ours, fork_supervisor(theirs, isolated=isolated))


def start_spare() -> None:
    """Have another core import the supervisor's code and make its namespaces, while we go on.

    This is for a young process with no other thread, which is about to boot one machine.
    """
    if len(os.sched_getaffinity(0)) == 1:
        return
    ours, theirs = channel.pair()
    with theirs, interrupts.Held():
        if child := os.fork():
            _spare.append(StartedSupervisor(ours, child))
            atexit.register(_dismiss_spare)
            return
        try:
            ours.close()
            from e2e_harness.sandbox.supervisor.server import fork_supervisor

            supervisor = fork_supervisor(theirs, isolated=True)
            theirs.close()
            reap(supervisor, wait=True)
        finally:
            os._exit(0)


def reap_later(child: int) -> None:
    """The kernel takes milliseconds to undo a machine's mounts, and nothing depends on that."""
    _ending.append(child)
    atexit.unregister(_reap_ended)  # a fork may have dropped it, so it is registered each time
    atexit.register(_reap_ended, wait=True)


def _reap_ended(*, wait: bool) -> None:
    for child in list(_ending):
        with suppress(ChildProcessError):  # the caller has reaped it
            if reap(child, wait=wait) is None:
                continue
        with suppress(ValueError):  # another thread was quicker
            _ending.remove(child)


def _dismiss_spare() -> None:
    for unused in _spare:
        unused.channel.close()
        if unused.child:
            reap(unused.child, wait=True)
