"""Gather the results of many lanes and shards, and name whatever did not arrive whole."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.report.contents import Contents
from e2e_harness.report.results import Result, RunPlatform, Status
from e2e_harness.report.results_file import NAME, ResultsFile
from e2e_harness.report.text import plural
from e2e_harness.report.write import ARTIFACTS

_MOST_NAMED = 5  # unreadable or doubled results of one file


def merge(places: Sequence[Path], out: Path, expected: Sequence[str] = ()) -> Contents:
    """Read every results.json in or under `places`. Nothing is written yet.

    A damaged file gives the results before the damage, and a problem that fails the report.
    Each of the `expected` lanes that sent nothing is a problem too. If none is expected, each
    place without results is.
    """
    unreadable: list[OSError] = []
    found = {place: list(_find(place, unreadable)) for place in places}
    paths = {_identity(path): path for within in found.values() for path in within}
    if not paths and not expected:
        remedy = "Give the folders that `e2e-harness run --out` wrote."
        raise BadInput(f"found no {NAME} here", remedy, Location(", ".join(map(str, places))))
    files = _spare_inputs([ResultsFile(path) for path in paths.values()], out)

    merger = _Merger()
    for file in sorted(files, key=lambda file: "columns" in file.head):  # runs, then merges
        merger.add(file)
    merger.contents.problems += [f"{e.filename} cannot be read: {e.strerror}." for e in unreadable]
    merger.expect(expected)
    if not expected:
        merger.contents.problems += [f"{p} is missing its {NAME}." for p in found if not found[p]]
    return merger.contents


def _find(place: Path, unreadable: list[OSError]) -> Iterator[Path]:
    """Yield each results.json at any depth and through links, but none that a scenario left."""
    if place.is_file():
        yield place
    if not place.is_dir():
        return
    visited, top = set(), place.resolve()
    for folder, inner, names in os.walk(place, onerror=unreadable.append, followlinks=True):
        real = Path(folder).resolve()
        if real in visited or (_is_artifact(real) and not _is_artifact(top)):
            inner.clear()
            continue
        visited.add(real)
        inner.sort()
        if NAME in names:
            yield Path(folder, NAME)


def _is_artifact(folder: Path) -> bool:
    """Whether a folder is, or lies in, a run's artifacts. A merged report has none."""
    runs = (each.parent / NAME for each in (folder, *folder.parents) if each.name == ARTIFACTS)
    return any(run.is_file() and "columns" not in ResultsFile(run).head for run in runs)


def _identity(path: Path) -> object:
    """A value that is equal for all links to one file, whether hard or symbolic."""
    try:
        found = path.stat()
    except OSError:
        return path
    return (found.st_dev, found.st_ino) if found.st_ino else path.resolve()


def _is_earlier_merge(path: Path, out: Path) -> bool:
    return path.resolve() == (out / NAME).resolve() and "columns" in ResultsFile(path).head


def _spare_inputs(files: list[ResultsFile], out: Path) -> list[ResultsFile]:
    """Leave out the merge that this one replaces, and refuse to write over one run of several."""
    others = [file for file in files if not _is_earlier_merge(file.path, out)] or files
    if len(others) > 1 and (out / NAME).resolve() in [file.path.resolve() for file in others]:
        cause = "the merged report would replace this run's own results"
        raise BadInput(cause, "Give --out another folder.", Location(str(out / NAME)))
    return others


class _Merger:
    def __init__(self) -> None:
        self.contents = Contents(merged=True)
        self._first_seen_in: dict[int, Path] = {}
        self._added: set[int] = set()

    def add(self, file: ResultsFile) -> None:
        problems = self.contents.problems
        try:
            columns = self._columns(file)
        except ValueError as error:
            problems.append(f"{file.path} has a platform that cannot be read: {error}.")
            return
        kept, faults = self._add_scenarios(file, columns)
        problems += [f"{file.path}: {fault}." for fault in faults[:_MOST_NAMED]]
        if len(faults) > _MOST_NAMED:
            problems.append(f"{file.path}: and {len(faults) - _MOST_NAMED:,} more like these.")
        unfinished = "is from a run that did not finish" * (file.head.get("complete") is False)
        if fault := file.damage or unfinished:
            problems.append(f"{file.path} {fault}; it gave {plural(kept, 'result')}.")
        if isinstance(own := file.head.get("problems"), list):
            source = "" if "columns" in file.head else f"{file.path}: "
            problems += [f"{source}{problem}" for problem in own]

    def expect(self, lanes: Sequence[str]) -> None:
        """Name each lane in which nothing ran. One with no result gets a column that says so."""
        columns = self.contents.columns
        for lane in dict.fromkeys(lanes):
            own = [column for column in columns if column.platform.lane == lane]
            statuses = {status for column in own for status in column.counts}
            if statuses == {Status.SKIPPED}:
                self.contents.problems.append(f'The lane "{lane}" skipped all its scenarios.')
            elif not statuses:
                for column in own or [columns[self.contents.column(RunPlatform(lane=lane))]]:
                    column.missing = True
                self.contents.problems.append(f'The lane "{lane}" is missing: it sent no results.')

    def _columns(self, file: ResultsFile) -> list[int]:
        if "scenarios" not in file.head and "platform" not in file.head:
            return []
        listed = file.head.get("columns", [file.head.get("platform", {})])
        if not isinstance(listed, list):
            raise ValueError('"columns" must be a list')
        numbers = [self.contents.column(RunPlatform.from_json(data)) for data in listed]
        for number, data in zip(numbers, listed, strict=True):
            self.contents.columns[number].missing = data.get("missing") is True
        return numbers

    def _add_scenarios(self, file: ResultsFile, columns: list[int]) -> tuple[int, list[str]]:
        kept, faults = 0, []
        for number, data in enumerate(file.scenarios(), 1):
            try:
                result = Result.from_json(data)
                index = data.get("column", 0) if isinstance(data, dict) else 0
                if not isinstance(index, int) or index not in range(len(columns)):
                    raise ValueError(f"there is no column {index!r:.40}")
            except ValueError as error:
                faults.append(f"scenario {number} cannot be read: {error}")
                continue
            same = hash((columns[index], result.key, result.shard, result.started, result.status))
            if "columns" in file.head and same in self._added:
                continue  # an earlier merge repeats a run that is here too
            self._added.add(same)
            self.contents.add(result, columns[index])
            kept += 1
            if other := self._doubles(result, columns[index], file.path):
                faults.append(f'"{result.title}" is doubled: {other} has it for the same lane')
        return kept, faults

    def _doubles(self, result: Result, column: int, path: Path) -> Path | None:
        """The file that already gave this result. Every shard may skip the same scenario."""
        if result.status is Status.SKIPPED:
            return None
        key = hash((column, result.key, result.shard, result.sdk))
        earlier = self._first_seen_in.get(key)
        self._first_seen_in.setdefault(key, path)
        return earlier
