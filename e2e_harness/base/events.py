"""A scenario's event log: what its programs asked of the machine, in order.

Shell builtins, stand-ins and the supervisor all write to it. Only a short write to a shared file
is atomic, and an argument can be long. So each process appends its records to a file of its own,
and then its process id to one index, which gives the order. A record is a run of NUL-terminated
fields, since no argument can hold a NUL: the kind, the name, whether it was answered, the number
of arguments, the arguments, NAME=VALUE pairs, and an empty field.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.folders import read_file

TOOL_CALL = "tool"  # named by the tool
DRIVER_CALL = "driver"  # named by the device; those with an answer are logged only in a trace
LIBRARY_LOAD = "load"  # named by the soname; not answered if the library is not simulated
LIBRARY_CALL = "function"  # named by the function, with the soname; repeats are not logged
MISLED = "misled"  # named by a library that gave no true answer, with the cause and the remedy
READ_FAULT = "read"  # named by the path, with what the read met; each is logged once
LOST_ROOT = "lost-root"  # named by a program that was started without the root variable
NO_NUMBERS = "no-numbers"  # the device nodes could not be given their numbers, with the reason
REFUSED = "refused"  # named by a system call that syscalls mode cannot answer, with the reason
PATH_USE = "path"  # in a trace: named as spelled, with the action and where it leads, if anywhere
DEVICE_CALL = "ioctl"  # in a trace: named by a device whose call was left to the kernel
HOSTS_OWN = "hosts-own"  # named by what syscalls mode shares with the host; each is logged once
WAITED = "waited"  # named by a port that another scenario held, with the seconds

_INDEX = "events"


class Event(NamedTuple):
    kind: str
    name: str
    args: tuple[str, ...]
    answered: bool
    env: Mapping[str, str]


class EventWriter:
    """Keeps the log in the folder `state` open, for a process that writes many events."""

    def __init__(self, state: str | Path) -> None:
        self._records = open(f"{state}/{_INDEX}.{os.getpid()}", "ab", 0)  # noqa: SIM115
        self._index = open(f"{state}/{_INDEX}", "ab", 0)  # noqa: SIM115

    def write(self, event: Event) -> None:
        kind, name, args, answered, env = event
        pairs = [f"{variable}={value}" for variable, value in env.items()]
        fields = [kind, name, str(int(answered)), str(len(args)), *args, *pairs, "", ""]
        record = os.fsencode("\0".join(fields))
        while record:  # a short write means a full disk, which the next one raises
            record = record[self._records.write(record) :]
        self._index.write(b"%d\n" % os.getpid())

    def close(self) -> None:
        self._records.close()
        self._index.close()


def log_event(state: str | Path, event: Event) -> None:
    """Append an event to the log in the folder `state`."""
    writer = EventWriter(state)
    try:
        writer.write(event)
    finally:
        writer.close()


def shell_to_log(state: str, kind: str, name: str, variables: Iterable[str]) -> str:
    """Shell code that logs an answered event with "$@". `state` and `name` are shell words."""
    pairs = " ".join(f'${{{each}+"{each}=${each}"}}' for each in variables)
    return (
        f"printf '%s\\0' {kind} {name} 1 $# \"$@\" {pairs} '' >>{state}/{_INDEX}.$$;"
        f" echo $$ >>{state}/{_INDEX}"
    )


def read_events(state: Path) -> list[Event]:
    """Every event so far, oldest first. It is safe to ask while others are writing."""
    try:
        order = read_file(f"{state}/{_INDEX}").decode().split("\n")[:-1]
    except FileNotFoundError:
        return []
    by_process = {pid: _records(f"{state}/{_INDEX}.{pid}") for pid in set(order)}
    return [event for pid in order if (event := next(by_process[pid], None))]


def _records(path: str) -> Iterator[Event]:
    fields = [os.fsdecode(field) for field in read_file(path).split(b"\0")[:-1]]
    start = 0
    while start < len(fields):
        first_arg = start + 4
        kind, name, answered, count = fields[start:first_arg]
        first_pair = first_arg + int(count)
        end = fields.index("", first_pair)
        env = dict(pair.split("=", 1) for pair in fields[first_pair:end])
        yield Event(kind, name, tuple(fields[first_arg:first_pair]), answered == "1", env)
        start = end + 1
