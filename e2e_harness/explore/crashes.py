"""Tell a crash from a plain failure, and identify it by its type and place, or by its assertion.

The error's message is left out. It often holds a path or a value, so one bug would look like many.
"""

import re
import signal
from collections.abc import Callable
from typing import NamedTuple

from e2e_harness.host.command import KILLED
from e2e_harness.processes.trees import signal_name

_FAULT_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")
_PYTHON_FRAME = re.compile(r'^  File "(.*)", line (\d+)', re.MULTILINE)
_PYTHONS_OWN = re.compile(r"<frozen |/lib(?:64)?/python[\d.]+/(?!(?:site|dist)-packages/)")
_IN_A_GROUP = re.compile(r"^ +[|+] (?:Exception Group )?", re.MULTILINE)  # Python's margin
_IGNORED = re.compile(r"^Exception ignored .*\nTraceback.*", re.MULTILINE)  # as in a __del__
_ERROR_CODE = re.compile(r"(?<=Error)_\w+")  # a binding's class for each code is one type
_RICH_FRAME = re.compile(r"^│ (\S+:\d+) in\b", re.MULTILINE)
_GO_FRAME = re.compile(r"^(?!panic\(|runtime\.)\S.*\n\t(\S+:\d+)", re.MULTILINE)
_JAVA_FRAME = re.compile(r"^\s+at (?!java[.x]|jdk\.|sun\.)(.*)", re.MULTILINE)
_NODE_FRAME = re.compile(r"^ +at (?!.*\bnode:)(.*)", re.MULTILINE)
_ABORTED = re.compile(
    r"[^\s:]+:\d+: .*Assertion .* failed|terminate called after throwing an instance of '.*'"
)


class Crash(NamedTuple):
    summary: str
    key: str  # equal for two crashes of one cause
    place: str = ""
    last_words: str = ""  # what its runtime prints for any such crash; nothing for a signal


def _python_place(error: str, frames: str) -> str:
    """The innermost frame outside Python itself.

    A library raises all its own errors in one place, so there the call to it is what counts.
    """
    found = _PYTHON_FRAME.findall(frames)
    found = [frame for frame in found if not _PYTHONS_OWN.search(frame[0])] or found
    if not found:
        return ""
    package, dot, _ = error.partition(":")[0].partition(".")
    innermost = found[-1][0]
    if dot and f"/{package}" in innermost and "-packages/" in innermost:
        found = [frame for frame in found if frame[0] != innermost] or found
    return ":".join(found[-1])


def _rich_place(_: str, frames: str) -> str:
    found = [place for place in _RICH_FRAME.findall(frames) if not _PYTHONS_OWN.search(place)]
    return found[-1] if found else ""


def _first(frame: re.Pattern[str]) -> Callable[[str, str], str]:
    return lambda _, frames: found[1] if (found := frame.search(frames)) else ""


class _Runtime(NamedTuple):
    """How a runtime tells of an error that the program did not handle."""

    last_words: str
    report: str  # a regular expression, with the groups `error` and `frames`
    place: Callable[[str, str], str]  # from those two groups


_RUNTIMES = (
    _Runtime(
        "Traceback (most recent call last)",
        r"^Traceback \(most recent call last\):\n(?P<frames>(?:[ \[].*\n)+)(?P<error>\S.*)",
        _python_place,
    ),
    _Runtime(  # as Rich draws it, which Typer's programs do by default
        "Traceback (most recent call last)",
        r"^╭─+ Traceback \(most recent call last\) .*\n(?P<frames>(?:│.*\n)+)╰.*\n(?P<error>\S.*)",
        _rich_place,
    ),
    _Runtime(
        "panicked at",
        r"^thread '.*'(?: \(\d+\))? (?P<error>panicked at (?P<frames>.*)(?:\n(?!note: ).+)?)",
        _first(re.compile(r"(\S+:\d+:\d+):?$")),
    ),
    _Runtime(
        "panic: ",
        r"^(?P<error>panic: .*)\n(?:.*\n){1,3}goroutine \d.*(?P<frames>(?:\n.+)*)",
        _first(_GO_FRAME),
    ),
    _Runtime(
        "Exception in thread",
        r'^Exception in thread ".*?" (?P<error>.*)(?P<frames>(?:\n\s.*)*)',
        _first(_JAVA_FRAME),
    ),
    _Runtime(
        "Node.js v",
        r"^(?P<error>\w*Error\b.*)\n(?P<frames> +at .*\n(?:.*\n){1,40})Node\.js v",
        _first(_NODE_FRAME),
    ),
)


def crash_of(status: int, stderr: str) -> Crash | None:
    """Describe the crash of a command that failed, or return None if it did not crash."""
    if name := _fatal_signal(status):
        if name == "SIGABRT" and (reasons := _ABORTED.findall(stderr)):
            return Crash(f"killed by {name}: {reasons[-1]}", reasons[-1])
        return Crash(f"killed by {name}", name)
    stderr = _IGNORED.sub("", _IN_A_GROUP.sub("", stderr))
    reports = [
        (report, runtime)
        for runtime in _RUNTIMES
        for report in re.finditer(runtime.report, stderr, re.MULTILINE)
    ]
    if not reports:
        return None
    report, runtime = max(reports, key=lambda pair: pair[0].start())
    error = " ".join(report["error"].split())
    place = runtime.place(error, report["frames"])
    kind = _ERROR_CODE.sub("", re.split(r"[:\s]", error)[0])
    key = f"{kind} at {place}" if place else _NUMBER.sub("N", error)
    return Crash(error, key, place, runtime.last_words)


def _fatal_signal(status: int) -> str | None:
    """Name the signal that killed the command, or one that a shell passes on as its status."""
    if status < 0:
        return signal_name(-status)
    return next((name for name in _FAULT_SIGNALS if status == KILLED + signal.Signals[name]), None)
