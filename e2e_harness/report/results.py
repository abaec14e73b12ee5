"""What became of one scenario, and where it ran. These are the records of results.json."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, TypeVar

from e2e_harness.report.text import clip

_MOST_CALLS = 500


class Status(StrEnum):
    """What became of a scenario. Reports list these in this order, the most alarming first."""

    ERROR = "error"
    TIMEOUT = "timeout"
    FAILED = "failed"
    XPASSED = "xpassed"
    NOT_RUN = "not-run"
    XFAILED = "xfailed"
    PASSED = "passed"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        """The scenario ran and its verdict fails the run."""
        return self in (Status.ERROR, Status.TIMEOUT, Status.FAILED, Status.XPASSED)

    @property
    def ran(self) -> bool:
        return self not in (Status.SKIPPED, Status.NOT_RUN)


@dataclass(frozen=True)
class Step:
    """One step: `text` starts with its keyword, and `status` is behave's word for it."""

    text: str
    status: str
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Heading:
    """Says which run of which scenario is meant. A case and its result share these fields."""

    id: str
    row: str | None = None  # which row of an outline
    device: str | None = None  # which device of a `@devices:` scope
    name: str = ""
    feature: str = ""  # the file's path, with forward slashes
    line: int = 0
    tags: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, str | None, str | None]:
        return self.id, self.row, self.device

    @property
    def title(self) -> str:
        """The name, with what tells this run from the scenario's others."""
        parts = [part for part in (self.row, self.device) if part]
        return (self.name or self.id) + (f" [{', '.join(parts)}]" if parts else "")

    @property
    def location(self) -> str:
        return f"{self.feature}:{self.line}" if self.line else self.feature


@dataclass(frozen=True, kw_only=True)
class Result(Heading):
    """The verdict on one (id, row, device). Change one with `dataclasses.replace`."""

    machine: str | None = None
    status: Status
    reason: str = ""  # why it did not pass; the first line stands alone in tables
    seconds: float = 0.0
    attempts: int = 1
    flaky: bool = False

    steps: tuple[Step, ...] = ()
    output: str = ""
    calls: tuple[str, ...] = ()  # the stand-ins' calls, as command lines
    notes: tuple[str, ...] = ()  # shown whatever the status, such as drift findings
    rerun: str = ""  # the command that runs this one again

    started: float | None = None  # seconds since the epoch
    worker: str | None = None
    gpus: tuple[str, ...] = ()  # the slots that it held
    shard: str | None = None
    isolation: str | None = None
    sdk: str | None = None

    def evidence(self, limit: int | None = None) -> str:
        """The steps, reason, output, tool calls and rerun line, each cut to `limit` characters."""
        width = max((len(step.status) for step in self.steps), default=0)
        calls_are_told = "".join(f"\n    {call}" for call in self.calls) in self.reason
        sections = [
            ("", "\n".join(f"{step.status:<{width}}  {step.text}" for step in self.steps)),
            ("", self.reason),
            ("Output:\n", "" if self.output.strip() in self.reason else self.output),
            ("Tool calls:\n", "" if calls_are_told else "\n".join(self.calls)),
            ("Run it again:\n", self.rerun),
        ]
        return "\n\n".join(
            heading + (clip(text, limit) if limit else text).rstrip()
            for heading, text in sections
            if text.strip()
        )

    def to_json(self) -> dict[str, Any]:
        return _plain(self) | {"steps": [_plain(step) for step in self.steps]}

    @classmethod
    def from_json(cls, data: object) -> Result:
        """Unknown keys are ignored. Raises ValueError for a missing or ill-typed one."""
        return _build(cls, data)


def last_calls(calls: Sequence[object]) -> tuple[str, ...]:
    """The calls that a result keeps, after a line that counts those that it leaves out."""
    earlier = len(calls) - _MOST_CALLS
    if earlier > 1:  # one more may be that line itself, in a list that was shortened before
        calls = (f"[... {earlier:,} earlier calls ...]", *calls[earlier:])
    return tuple(map(str, calls))


@dataclass(frozen=True, kw_only=True)
class RunPlatform:
    """Where a run took place. Runs with the same hardware, OS and lane share a report column."""

    hardware: str = ""  # such as "mi300x"
    os: str = ""  # such as "linux", "wsl" or "windows"
    lane: str = ""
    mode: str = ""  # E2E_HARDWARE
    subject: str = ""  # the program under test, and its version or commit
    harness: str = ""  # our version
    details: Mapping[str, str] = field(default_factory=dict)  # anything else worth showing

    @property
    def column(self) -> tuple[str, str, str]:
        return self.hardware, self.os, self.lane

    @property
    def title(self) -> str:
        where = ", ".join(part for part in (self.hardware, self.os) if part)
        if self.lane and where:
            return f"{self.lane} ({where})"
        return self.lane or where or "this run"

    def to_json(self) -> dict[str, Any]:
        return _plain(self) | {"details": dict(self.details)}

    @classmethod
    def from_json(cls, data: object) -> RunPlatform:
        """Unknown keys are ignored. Raises ValueError for an ill-typed one."""
        return _build(cls, data)


def describe_counts(counts: Mapping[Status, int]) -> str:
    """Such as "2 failed, 1,040 passed"."""
    parts = [f"{counts[status]:,} {status}" for status in Status if counts.get(status)]
    return ", ".join(parts) or "no scenarios"


_Record = TypeVar("_Record", Step, Result, RunPlatform)


def _plain(record: Step | Result | RunPlatform) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def _build(kind: type[_Record], data: object) -> _Record:
    noun = kind.__name__.removeprefix("Run").lower()
    if not isinstance(data, dict):
        raise ValueError(f"a {noun} must be an object")
    values = {}
    for known in fields(kind):
        if (value := data.get(known.name)) is not None:
            try:
                values[known.name] = _READERS[str(known.type).removesuffix(" | None")](value)
            except (TypeError, ValueError, OverflowError):
                raise ValueError(f'"{known.name}" cannot be {value!r:.60}') from None
    try:
        return kind(**values)
    except TypeError as error:  # names the keys that are required and absent
        raise ValueError(f"a {noun} lacks{str(error).split(':')[-1]}") from None


def _only(value: Any, *kinds: type) -> Any:
    if not isinstance(value, kinds) or (isinstance(value, float) and not math.isfinite(value)):
        raise TypeError
    return value


def _text(value: object) -> str:
    return str(_only(value, str, int))


_READERS: dict[str, Any] = {
    "str": _text,
    "int": lambda value: _only(value, int),
    "float": lambda value: float(_only(value, int, float)),
    "bool": lambda value: _only(value, bool),
    "Status": Status,
    "tuple[str, ...]": lambda value: tuple(map(_text, _only(value, list, tuple))),
    "tuple[Step, ...]": lambda value: tuple(_build(Step, s) for s in _only(value, list, tuple)),
    "Mapping[str, str]": lambda value: {k: str(v) for k, v in _only(value, dict).items()},
}
