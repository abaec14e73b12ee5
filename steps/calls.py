"""Calls to stand-ins and libraries

A *stand-in* is a simulated tool, such as `lspci`. The harness logs the calls to stand-ins and
to simulated GPU libraries. These checks fail if no command has run, or if TOOL is not a stand-in.
"""

from collections.abc import Sequence

from behave.runner import Context

from e2e_harness.base.errors import NothingToCheck
from e2e_harness.base.events import LIBRARY_CALL
from e2e_harness.fake_tools.calls import Call
from e2e_harness.host.base import Host
from e2e_harness.steps import checks
from e2e_harness.steps.checks import expect, finished, last_command
from e2e_harness.steps.declare import then
from e2e_harness.steps.phrases import words_of


@then('"{tool}" should have been called with "{arguments:Text}"')
@then('"{tool}" should have been called')
def was_called(context: Context, tool: str, arguments: str | None = None) -> None:
    """Look for a call that has those arguments next to each other.

    Only whole arguments match, so "--port 8000" is not found in `--port 80001`.
    """
    host = context.host
    wanted = [] if arguments is None else words_of(host, arguments)
    found = checks.while_running(host, lambda: _calls_with(host, tool, wanted))
    with_them = f" with {arguments}" if wanted else ""
    expect(found, f"expected a call to {tool}{with_them}; {_listing(host.calls(tool))}")


@then('"{tool}" should have been called {count:Count} times')
@then('"{tool}" should have been called {count:Count} time')
def was_called_times(context: Context, tool: str, count: int) -> None:
    """Wait for the last command to end, and check that there were exactly that many calls."""
    finished(last_command(context.host))
    calls = logged_calls(context.host, tool)
    expect(len(calls) == count, f"expected {count} calls to {tool}; {_listing(calls)}")


@then('"{tool}" should not have been called with "{arguments:Text}"')
@then('"{tool}" should not have been called')
def was_not_called(context: Context, tool: str, arguments: str | None = None) -> None:
    """Wait for the last command to end, and check that there was no such call.

    If a daemon might make the call later, use `should not be called within` instead.
    """
    host = context.host
    finished(last_command(host))
    calls = _calls_with(host, tool, [] if arguments is None else words_of(host, arguments))
    expect(not calls, f"expected no such call to {tool}; {_listing(calls)}")


@then('"{tool}" should not be called within {seconds:Seconds} seconds')
@then('"{tool}" should not be called within {seconds:Seconds} second')
def is_not_called_within(context: Context, tool: str, seconds: float) -> None:
    """Check that the tool has not been called so far, and is not called during that time."""
    last_command(context.host)
    called = checks.eventually(lambda: logged_calls(context.host, tool), seconds)
    expect(not called, f"expected no call to {tool}; {_listing(context.host.calls(tool))}")


@then('the function "{function}" should have been called')
def function_was_called(context: Context, function: str) -> None:
    """Look for a call to a GPU library's function, or to a variant such as its `_v2`."""
    host = context.host
    found = checks.while_running(host, lambda: host.called(function))
    expect(found, f"expected a call of {function}; {_functions(host)}")


@then('the function "{function}" should not have been called')
def function_was_not_called(context: Context, function: str) -> None:
    """Wait for the last command to end, and check that the function was not called.

    A name that no simulated library has is an error.
    """
    host = context.host
    finished(last_command(host))
    expect(not host.called(function), f"expected no call of {function}; {_functions(host)}")


def logged_calls(host: Host, tool: str) -> list[Call]:
    if tool not in host.stand_ins:
        raise NothingToCheck(
            f'there is nothing to check: "{tool}" is no stand-in on {host.name}, so its calls are '
            f"not logged. The stand-ins are: {', '.join(host.stand_ins) or 'none'}"
        )
    return host.calls(tool)


def _calls_with(host: Host, tool: str, wanted: Sequence[str]) -> list[Call]:
    def has_them(args: Sequence[str]) -> bool:
        return any(list(args[at : at + len(wanted)]) == wanted for at in range(len(args) + 1))

    return [call for call in logged_calls(host, tool) if has_them(call.args)]


def _functions(host: Host) -> str:
    names = dict.fromkeys(event.name for event in host.events() if event.kind == LIBRARY_CALL)
    return f"the functions called were: {', '.join(names)}" if names else "none was called"


def _listing(calls: Sequence[Call]) -> str:
    return "\n    ".join(["the calls were:", *map(str, calls)]) if calls else "there was none"
