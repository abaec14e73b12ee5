"""Output

These steps check the last command. STREAM is `stdout`, `stderr`, or `output` for both. If the
command is still running, a check that text is present waits up to 15 seconds for the text. Every
other check waits that long for the command to end.
"""

import re
from collections.abc import Callable

from behave.runner import Context

from e2e_harness.base.errors import quoted
from e2e_harness.host.spool import Spool
from e2e_harness.report.text import plural
from e2e_harness.steps import checks
from e2e_harness.steps.checks import expect, finished, last_command, something
from e2e_harness.steps.declare import then
from e2e_harness.steps.patterns import pattern_of, refuse_catch_all
from e2e_harness.steps.phrases import text_or_doc_string

_NEAREST_IN_BYTES = 2**16


@then('the {stream:Stream} should contain "{text:Text}"')
@then("the {stream:Stream} should contain:")
def contains(context: Context, stream: str, text: str | None = None) -> None:
    """Look for plain text, which is in quotes or in a doc string."""
    wanted = something(text_or_doc_string(context, text))
    if not _appears(context, stream, lambda spool: spool.contains(wanted)):
        hint = _hint(context, stream, wanted)
        raise AssertionError(f"expected the {stream} to contain {quoted(wanted)}{hint}")


@then('the {stream:Stream} should not contain "{text:Text}"')
def does_not_contain(context: Context, stream: str, text: str) -> None:
    """Check that the plain text is absent. Empty output passes."""
    unwanted = something(text_or_doc_string(context, text))
    found = any(spool.contains(unwanted) for spool in _final(context, stream))
    expect(not found, f"expected the {stream} not to contain {quoted(unwanted)}")


@then('the {stream:Stream} should contain exactly "{text:Text}"')
@then("the {stream:Stream} should contain exactly:")
def contains_exactly(context: Context, stream: str, text: str | None = None) -> None:
    """Compare the whole stream with the text, ignoring line endings at the end of each."""
    wanted = text_or_doc_string(context, text).rstrip("\n")
    limit = len(wanted.encode()) + _NEAREST_IN_BYTES
    found = "".join(spool.excerpt(limit) for spool in _final(context, stream)).rstrip("\n")
    expect(found == wanted, f"expected the {stream} to be {quoted(wanted)}, got {quoted(found)}")


@then("the {stream:Stream} should be empty")
@then("the {stream:Stream} should not contain anything")
def is_empty(context: Context, stream: str) -> None:
    """Check that the command printed nothing there, not even a line ending."""
    expect(not any(s.size for s in _final(context, stream)), f"expected the {stream} to be empty")


@then('the {stream:Stream} should match "{pattern:Text}"')
@then("the {stream:Stream} should match /{pattern:Text}/")
def matches(context: Context, stream: str, pattern: str) -> None:
    """Search for a Python regular expression.

    `^` and `$` match at the start and end of each line, but not after the last line ending.
    """
    compiled = pattern_of(context.host, pattern)
    refuse_catch_all(compiled)
    found = _appears(context, stream, lambda _: _is_matched(context, stream, compiled))
    expect(found, f"expected the {stream} to match /{compiled.pattern}/")


@then('the {stream:Stream} should not match "{pattern:Text}"')
@then("the {stream:Stream} should not match /{pattern:Text}/")
def does_not_match(context: Context, stream: str, pattern: str) -> None:
    """Check that the regular expression matches nowhere."""
    compiled = pattern_of(context.host, pattern, absent=True)
    finished(last_command(context.host))
    found = _is_matched(context, stream, compiled)
    expect(not found, f"expected the {stream} not to match /{compiled.pattern}/")


@then('the {stream:Stream} should have {count:Count} lines matching "{pattern:Text}"')
@then('the {stream:Stream} should have {count:Count} line matching "{pattern:Text}"')
def has_lines(context: Context, stream: str, count: int, pattern: str) -> None:
    """Check that exactly that many lines match.

    Counting is worthwhile, because many tools exit 0 even when they misread a machine.
    """
    compiled = pattern_of(context.host, pattern, absent=count == 0)
    found = sum(spool.count_lines(compiled) for spool in _final(context, stream))
    wanted = f"{plural(count, 'line')} matching /{pattern}/"
    expect(found == count, f"expected {wanted} in the {stream}, got {found}")


@then('the {stream:Stream} should have a line matching "{pattern:Text}" for each GPU')
def has_line_for_each_gpu(context: Context, stream: str, pattern: str) -> None:
    """Check that as many lines match as the machine has GPUs. This fails if it has none."""
    has_lines(context, stream, checks.planted_gpus(context.host), pattern)


def _is_matched(context: Context, stream: str, pattern: re.Pattern[str]) -> bool:
    """An empty stream counts only if it is all that a finished command has to show."""
    command = last_command(context.host)
    has_ended = command.exit_status is not None
    if written := [spool for spool in checks.spools(command, stream) if spool.size]:
        return any(spool.search(pattern) for spool in written)
    return has_ended and bool(pattern.search(""))


def _final(context: Context, stream: str) -> list[Spool]:
    return checks.spools(finished(last_command(context.host)), stream)


def _appears(context: Context, stream: str, test: Callable[[Spool], bool]) -> bool:
    command = last_command(context.host)
    return checks.appears(command, checks.spools(command, stream), test)


def _hint(context: Context, stream: str, wanted: str) -> str:
    """Where the text is instead, or how much of it is there."""
    command = last_command(context.host)
    for name, spool in (("stdout", command.out), ("stderr", command.err)):
        if spool.contains(wanted):
            return f"; it is on {name}"
    found = "".join(spool.excerpt(_NEAREST_IN_BYTES) for spool in checks.spools(command, stream))
    length = next((n for n in range(len(wanted)) if wanted[: n + 1] not in found), len(wanted))
    return f"; matching stops after {quoted(wanted[:length])}" if length > len(wanted) / 2 else ""
