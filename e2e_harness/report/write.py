"""Take results as they come, and write every report at the end.

with ReportWriter(out, platform) as writer:
    writer.add(result)
return writer.contents.exit_status
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.base.folders import whole_file
from e2e_harness.report import results_file
from e2e_harness.report.contents import Contents
from e2e_harness.report.html_page import render_page
from e2e_harness.report.results import Result, RunPlatform, last_calls
from e2e_harness.report.summary import render_summary
from e2e_harness.report.text import clip

SUMMARY = "summary.md"
PAGE = "report.html"
JUNIT = "junit"
ARTIFACTS = "artifacts"

LONGEST_TEXT = 64 * 1024  # characters of a reason, an output or a note

# Our JUnit files start like this, which tells them from another tool's in the same folder.
_JUNIT_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="e2e-harness">\n'


class ReportWriter:
    """Owns the reports in one folder. It starts no thread, so its process may fork.

    It first removes an earlier run's reports, so that nobody takes them for this one's. Leaving
    the `with` block writes the new ones. If an exception ends it, they name that as a problem.
    """

    def __init__(self, out: Path, platform: RunPlatform) -> None:
        self.out = out.absolute()
        with writing_to(out):
            _clear(out)
            self._growing = results_file.GrowingFile(out / results_file.NAME, platform)
        self.contents = Contents()
        self._column = self.contents.column(platform)

    def add(self, result: Result) -> None:
        """Keep a result; it is in results.json when this returns. Long texts lose their middle."""
        result = _bounded(result)
        with writing_to(self.out):
            self._growing.add(result)
            self.contents.add(result, self._column)

    def problem(self, text: str) -> None:
        """Record a fault of the run itself, such as a doubled result. It fails the run."""
        self.contents.problems.append(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, _: object) -> None:
        if kind is not None:
            self.problem(f"The run stopped early: {str(error) or kind.__name__}")
        self._growing.close()
        with closing(self.contents):
            write_reports(self.contents, self.out)


def write_reports(contents: Contents, out: Path) -> None:
    """Write results.json, junit/, summary.md and report.html, and add to GITHUB_STEP_SUMMARY."""
    from e2e_harness.report.junit import write_junit  # late, or every fork would carry urllib

    summary = render_summary(contents)
    with writing_to(out):
        _clear(out)
        with whole_file(out / results_file.NAME) as file:
            file.writelines(results_file.render_results(contents))
        write_junit(contents, lambda name: whole_file(out / JUNIT / name))
        with whole_file(out / SUMMARY) as file:
            file.write(summary)
        with whole_file(out / PAGE) as file:
            file.writelines(render_page(contents))
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with writing_to(Path(step_summary)), open(step_summary, "a", encoding="utf-8") as file:
            file.write(summary)


def _bounded(result: Result) -> Result:
    return replace(
        result,
        reason=clip(result.reason, LONGEST_TEXT),
        output=clip(result.output, LONGEST_TEXT),
        notes=tuple(clip(note, LONGEST_TEXT) for note in result.notes),
        calls=tuple(clip(call, LONGEST_TEXT // 64) for call in last_calls(result.calls)),
    )


def _clear(out: Path) -> None:
    """Remove old reports. Another tool's JUnit files stay."""
    (out / JUNIT).mkdir(parents=True, exist_ok=True)
    (out / SUMMARY).unlink(missing_ok=True)
    (out / PAGE).unlink(missing_ok=True)
    for path in (out / JUNIT).glob("*.xml"):
        with path.open(encoding="utf-8", errors="replace") as file:
            ours = file.read(len(_JUNIT_OPENING)) == _JUNIT_OPENING
        if ours:
            path.unlink()


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Report a full or read-only `path` as bad input."""
    try:
        yield
    except OSError as error:
        cause = f"cannot write reports here: {error.strerror}"
        remedy = "Choose a place that you can write to, with free space."
        raise BadInput(cause, remedy, Location(str(path))) from error
