"""Write what a failure shows: the machine, the command, its output, and how to run it again."""

import os
from collections.abc import Iterator
from textwrap import indent

from e2e_harness.base.events import READ_FAULT
from e2e_harness.host.base import Host
from e2e_harness.host.read_only import advice_on
from e2e_harness.host.spool import Spool

_MOST_CALLS_SHOWN = 12


def evidence_of(host: Host) -> Iterator[str]:
    yield f"machine:   {host.name}" + (f", in {host.isolation}" if host.simulated else "")
    yield from (f"note:      {note}" for note in (*host.notes, *advice_on(host)))
    last = host.last
    for command in host.history:
        if command is last or command.in_background:
            yield f"command:   {command}    ({command.outcome})"
            yield from _output("terminal" if command.terminal else "stdout", command.out)
            if not command.terminal:
                yield from _output("stderr", command.err)
    if calls := host.calls():
        yield f"stand-in calls: {len(calls)}, ending with"
        for call in calls[-_MOST_CALLS_SHOWN:]:
            yield f"    {call}" + ("" if call.planted else "    <- not simulated")
    faults = [event for event in host.events() if event.kind == READ_FAULT]
    yield from (f"bad read:  {each.name}: {each.args[0]}" for each in faults[-_MOST_CALLS_SHOWN:])
    for pattern in host.watched_logs:
        folder, name = os.path.split(pattern)
        for log in sorted(host.path(folder).glob(name)):
            yield from _output(f"log {os.path.join(folder, log.name)}", Spool(log))
    if last:
        yield f"reproduce: {host.reproduce(last)}"


def _output(title: str, spool: Spool) -> Iterator[str]:
    if text := spool.excerpt():
        yield f"{title}:"
        yield indent(text.rstrip("\n"), "    | ", lambda _: True)
    else:
        yield f"{title + ':':<11}(empty)"
