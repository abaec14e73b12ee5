"""Get a supervisor in the quickest way at hand, and collect its process when it has ended."""

import atexit
import os
from contextlib import closing, suppress
from typing import NamedTuple

from e2e_harness.base import interrupts
from e2e_harness.processes.trees import reap
from e2e_harness.sandbox import launch  # noqa: F401 (once, before a spare is forked)
from e2e_harness.sandbox.orders import Orders
from e2e_harness.sandbox.root import grafts, procfs  # noqa: F401
from e2e_harness.sandbox.supervisor import channel
from e2e_harness.sandbox.supervisor.channel import Channel


class StartedSupervisor(NamedTuple):
    channel: Channel
    child: int | None  # set if it is our own fork, which has its orders and is ours to reap


_PID_BYTES = 16
_spare: list[Channel] = []
_ending: list[int] = []
os.register_at_fork(after_in_child=_ending.clear)


def start_supervisor(orders: Orders) -> StartedSupervisor:
    reap_ended(wait=False)
    if orders.isolated and _spare:
        return StartedSupervisor(_spare.pop(), None)
    from e2e_harness.sandbox.supervisor import fork_server

    ours, theirs = channel.pair()
    with closing(theirs):
        if orders.isolated and fork_server.hand_over(theirs):
            return StartedSupervisor(ours, None)
        from e2e_harness.sandbox.supervisor.server import fork_supervisor

        return StartedSupervisor(ours, fork_supervisor(theirs, orders))


def start_spare() -> None:
    """Have another core import the supervisor's code and make its namespaces, while we go on.

    This is for a young process with no other thread, which is about to boot one machine.
    The spare forks the supervisor as our child and ends, so that `exec` need not wait for two ends.
    """
    if len(os.sched_getaffinity(0)) == 1:
        return
    ours, theirs = channel.pair()
    told, tell = os.pipe()  # for the supervisor's process id
    with closing(theirs), interrupts.Held():
        if child := os.fork():
            os.close(tell)
            _spare.append(ours)
            _ending.append(child)
            atexit.register(_dismiss_spare, ours, told)
            return
        try:
            ours.close()
            from e2e_harness.sandbox.supervisor.server import fork_supervisor

            supervisor = fork_supervisor(theirs, None, as_sibling=True)
            theirs.close()
            os.write(tell, b"%d" % supervisor)
            with suppress(ChildProcessError):  # it is the spare's only where the kernel refused
                reap(supervisor, wait=True)
        finally:
            os._exit(0)


def reap_later(child: int) -> None:
    """The kernel takes milliseconds to undo a machine's mounts, and nothing depends on that."""
    _ending.append(child)
    atexit.unregister(reap_ended)  # a fork may have dropped it, so it is registered each time
    atexit.register(reap_ended, wait=True)


def reap_ended(*, wait: bool) -> None:
    for child in list(_ending):
        with suppress(ChildProcessError):  # another has reaped it
            if reap(child, wait=wait) is None:
                continue
        with suppress(ValueError):  # another thread was quicker
            _ending.remove(child)


def _dismiss_spare(ours: Channel, told: int) -> None:
    ours.close()
    if supervisor := os.read(told, _PID_BYTES):
        _ending.append(int(supervisor))
    reap_ended(wait=True)
