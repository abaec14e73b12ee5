"""Files

Write a path as the program would see it. `~` is the scenario's home, and `%` is the suite's folder
of fixtures. A step that creates something also creates the directories above it.

No shell expands these paths, so `*`, `?`, `[0-9]`, `{a,b}` and `$NAME` are errors. They are allowed
if you escape them with a backslash, if a file has that exact name, or if the step creates the file.

While a command is running, a check that a file or its text is present waits up to 15 seconds. Every
other check waits that long for the last command to end.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from behave.runner import Context

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.host.spool import Spool
from e2e_harness.steps import checks
from e2e_harness.steps.checks import expect, finished, last_command, something
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.paths import is_there, literal_path, path_of
from e2e_harness.steps.phrases import doc_string, text_of, text_or_doc_string

_EXECUTABLE = 0o755


@action('a file named "{path}" with:')
@action('a file named "{path}" with "{text:Text}"')
def file_named(context: Context, path: str, text: str | None = None) -> None:
    """Write a file, or replace one of the machine's. A doc string gets a final line ending."""
    content = doc_string(context) + "\n" if text is None else text_of(context.host, text)
    _write(context, path_of(context, path), content)


@action('an executable named "{path}" with:')
def executable_named(context: Context, path: str) -> None:
    """Write the doc string to a file, and make the file executable."""
    _write(context, path_of(context, path), doc_string(context) + "\n", _EXECUTABLE)


@action('an empty file named "{path}"')
def empty_file(context: Context, path: str) -> None:
    """Create a file with no content."""
    _write(context, path_of(context, path), "")


@action('a directory named "{path}"')
def directory_named(context: Context, path: str) -> None:
    """Create a directory, unless it already exists."""
    with _making(folder := path_of(context, path)):
        context.host.make_folder(folder)


@action('I copy "{source}" to "{target}"')
def copy(context: Context, source: str, target: str) -> None:
    """Copy a file or a whole directory, such as a fixture."""
    found, to = context.host.path(literal_path(context, source)), path_of(context, target)
    if not found.exists():
        raise BadInput(f"there is no {path_of(context, source)} to copy", "Check the path.")
    if found.is_file() and (target.endswith("/") or context.host.path(to).is_dir()):
        to = os.path.join(to, found.name)
    for each in [found, *sorted(found.rglob("*"))] if found.is_dir() else [found]:
        path = os.path.normpath(os.path.join(to, each.relative_to(found)))
        if each.is_dir():
            with _making(path):
                context.host.make_folder(path)
        else:
            mode = stat.S_IMODE(each.stat().st_mode) | stat.S_IWUSR
            _write(context, path, each.read_bytes(), mode)


@action('I cd to "{path}"')
def change_directory(context: Context, path: str) -> None:
    """Change the directory in which later commands run and relative paths start."""
    folder = literal_path(context, path)
    if not context.host.path(folder).is_dir():
        raise BadInput(
            f"there is no directory {folder}", f'Make it: Given a directory named "{path}"'
        )
    context.host.cwd = folder


@then('the file "{path}" should contain "{text:Text}"')
@then('the file "{path}" should contain:')
def file_contains(context: Context, path: str, text: str | None = None) -> None:
    """Look for plain text, which is in quotes or in a doc string."""
    wanted = something(text_or_doc_string(context, text))
    absolute = path_of(context, path)

    def holds() -> bool:
        found = context.host.path(absolute)
        return bool(found.is_file() and Spool(found).contains(wanted))

    if not checks.while_running(context.host, holds):
        held = Spool(_existing_file(context, path)).excerpt()
        raise AssertionError(f"expected {absolute} to contain {quoted(wanted)}; it holds:\n{held}")


@then('the file "{path}" should not contain "{text:Text}"')
def file_does_not_contain(context: Context, path: str, text: str) -> None:
    """Check that the file exists and lacks the text."""
    unwanted = something(text_of(context.host, text))
    finished(last_command(context.host))
    found = Spool(_existing_file(context, path)).contains(unwanted)
    expect(not found, f"expected {path_of(context, path)} not to contain {quoted(unwanted)}")


@then('the file "{path}" should exist')
def file_exists(context: Context, path: str) -> None:
    """Check that the path exists and is not a directory."""
    expect(not _once_there(context, path).is_dir(), f"{path_of(context, path)} is a directory")


@then('the directory "{path}" should exist')
def directory_exists(context: Context, path: str) -> None:
    """Check that the path exists and is a directory."""
    expect(_once_there(context, path).is_dir(), f"{path_of(context, path)} is no directory")


@then('the file "{path}" should not exist')
@then('the directory "{path}" should not exist')
def does_not_exist(context: Context, path: str) -> None:
    """Check that nothing is at the path."""
    finished(last_command(context.host))
    absolute = literal_path(context, path)
    expect(not is_there(context.host, absolute), f"expected no {absolute}")


@then('the file "{path}" should be unchanged')
def is_unchanged(context: Context, path: str) -> None:
    """Check that the file has not changed since a step wrote it.

    If no step did, the file must have been in HOME or the current directory when a command started.
    It is compared with what it held the first time.
    """
    finished(last_command(context.host))
    found, absolute = _existing_file(context, path), path_of(context, path)
    expect(
        absolute in context.e2e.originals,
        f"there is no earlier {absolute} to compare with: a command made it, or no step did",
    )
    if not context.e2e.originals.is_unchanged(context.host, absolute):
        raise AssertionError(f"{absolute} has changed; it now holds:\n{Spool(found).excerpt()}")


def _write(context: Context, path: str, content: str | bytes, mode: int | None = None) -> None:
    with _making(path):
        context.host.write(path, content, mode)
    context.e2e.originals.note(context.host, path)


@contextmanager
def _making(path: str) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        remedy = "A file or a directory is in the way. Name another path."
        raise BadInput(f"cannot make {path}", remedy) from None


def _once_there(context: Context, path: str) -> Path:
    host, absolute = context.host, path_of(context, path)
    found = checks.while_running(host, lambda: host.path(absolute).exists())
    expect(found, f"expected {literal_path(context, path)} to exist")
    return Path(host.path(absolute))


def _existing_file(context: Context, path: str) -> Path:
    found: Path = context.host.path(absolute := literal_path(context, path))
    expect(found.is_file(), f"there is no file {absolute}")
    return found
