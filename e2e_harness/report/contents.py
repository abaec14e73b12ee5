"""The contents of a report. Results are kept on disk, with a few fields of each in memory."""

import io
import os
import pickle
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from e2e_harness.base.errors import ExitStatus
from e2e_harness.report.results import Result, RunPlatform, Status

_AND = " and "


@dataclass
class Column:
    """The results of one combination of hardware, OS and lane."""

    platform: RunPlatform
    missing: bool = False  # it was expected, and sent nothing
    counts: Counter[Status] = field(default_factory=Counter)


class Stub(NamedTuple):
    """Enough of a result to sort, count and fetch it."""

    feature: str
    line: int
    column: int
    offset: int
    size: int
    status: Status
    seconds: float
    shard: str | None
    flaky: bool
    has_notes: bool


class Contents:
    """Results by column, and the problems of the run itself, such as a lane that is missing."""

    def __init__(self, *, merged: bool = False) -> None:
        self.merged = merged
        self.columns: list[Column] = []
        self.problems: list[str] = []
        self.counts: Counter[Status] = Counter()
        self.isolations: set[str] = set()
        self._stubs: list[Stub] = []
        # Unbuffered, so that a forked child has nothing of ours to flush.
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def column(self, platform: RunPlatform) -> int:
        """The number of the platform's column, which is added if it is new.

        A column names every subject in it, so that a shard which tested an old build is noticed.
        """
        for number, column in enumerate(self.columns):
            if column.platform.column == platform.column:
                subjects = [*column.platform.subject.split(_AND), *platform.subject.split(_AND)]
                subject = _AND.join(dict.fromkeys(filter(None, subjects)))
                column.platform = replace(column.platform, subject=subject)
                return number
        self.columns.append(Column(platform))
        return len(self.columns) - 1

    def add(self, result: Result, column: int) -> None:
        offset = self._spool.seek(0, os.SEEK_END)
        write_all(self._spool, record := pickle.dumps(result))
        self._stubs.append(
            Stub(
                feature=sys.intern(result.feature),
                line=result.line,
                column=column,
                offset=offset,
                size=len(record),
                status=result.status,
                seconds=result.seconds,
                shard=result.shard and sys.intern(result.shard),
                flaky=result.flaky,
                has_notes=bool(result.notes),
            )
        )
        self.counts[result.status] += 1
        self.columns[column].counts[result.status] += 1
        if result.isolation:
            self.isolations.add(result.isolation)

    def stubs(self) -> list[Stub]:
        """In the order of the feature files, whatever the order of arrival."""
        self._stubs.sort()
        return self._stubs

    def load(self, stubs: Iterable[Stub]) -> Iterator[tuple[int, Result]]:
        """Each one's column and result, read back one at a time."""
        for stub in stubs:
            self._spool.seek(stub.offset)
            yield stub.column, pickle.loads(self._spool.read(stub.size))

    @property
    def exit_status(self) -> ExitStatus:
        """The verdict on the whole run. One that left scenarios `not-run` has not passed."""
        if self.problems or any(each.is_failure or each is Status.NOT_RUN for each in self.counts):
            return ExitStatus.FAILED
        return ExitStatus.OK if any(each.ran for each in self.counts) else ExitStatus.NOTHING_RAN

    @property
    def verdict(self) -> str:
        """The exit status in words."""
        if self.exit_status is ExitStatus.OK:
            return "Passed"
        if self.exit_status is ExitStatus.NOTHING_RAN:
            return "No scenario ran"
        return "Failed" if any(status.is_failure for status in self.counts) else "Incomplete"

    def close(self) -> None:
        self._spool.close()


def write_all(file: io.FileIO, data: bytes) -> None:
    """Write all of `data`. After a short write on a full disk, the next one raises the error."""
    while data:
        data = data[file.write(data) :]
