"""vLLM

On a simulated machine, `vllm` is a simulated server called fake-vllm. These steps make it
misbehave, even if it is already running, and check how it was started.
"""

import json
import math
from typing import Any

from behave.runner import Context

from e2e_harness.base.errors import HarnessError, quoted, unknown
from e2e_harness.fake_tools.calls import Call
from e2e_harness.fake_tools.vllm import control
from e2e_harness.host.base import Host
from e2e_harness.steps import checks
from e2e_harness.steps.calls import logged_calls
from e2e_harness.steps.checks import expect
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.phrases import text_of, variable_name

_STOP_SECONDS = 2.0  # for a process that has been signalled to go


@action("vLLM takes {seconds:Seconds} seconds to load")
@action("vLLM takes {seconds:Seconds} second to load")
def loads_slowly(context: Context, seconds: float) -> None:
    """Make loading take that long. The server refuses connections until it has loaded."""
    _misbehave(context.host, load_seconds=seconds)


@action("vLLM never becomes ready")
def never_ready(context: Context) -> None:
    """Make it keep loading until it is stopped, or until the step `vLLM finishes loading`."""
    _misbehave(context.host, load_seconds=math.inf)


@action("vLLM finishes loading")
def finishes_loading(context: Context) -> None:
    """End a slow or endless load now, so that the scenario does not depend on timing."""
    _misbehave(context.host, load_seconds=0)


@action("vLLM crashes while loading")
def crashes_while_loading(context: Context) -> None:
    """Make it exit 1 at the end of loading."""
    _misbehave(context.host, crash_while_loading=True)


@action("vLLM crashes while serving")
@action("vLLM crashes after {count:Count} requests")
@action("vLLM crashes after {count:Count} request")
def crashes_while_serving(context: Context, count: int = 0) -> None:
    """Make its engine die at once, or after that many completions.

    The server then answers /health with 503 for 5 seconds, and exits.
    """
    _misbehave(context.host, crash_after_requests=count)


@action("vLLM ignores SIGTERM")
def ignores_sigterm(context: Context) -> None:
    """Make both the server and its engine process ignore SIGTERM."""
    _misbehave(context.host, ignore_sigterm=True)


@action("vLLM leaves an orphan child")
def leaves_orphan(context: Context) -> None:
    """Make the engine process outlive the server, unless their whole group gets the signal."""
    _misbehave(context.host, leave_orphan=True)


@then('vLLM should have been started with "{flag}" set to "{value:Text}"')
def has_option(context: Context, flag: str, value: str) -> None:
    """Check the value that vLLM read, however the flag was spelled, and even from --config.

    Name the flag in full. Write a value that is not text as JSON, such as "8" or "true".
    """
    from e2e_harness.fake_tools.vllm.arguments import flag_names, version_on

    host, name = context.host, flag.removeprefix("--")
    flags = flag_names(version_on(host.machine))
    if name not in flags:
        raise unknown("vLLM flag", flag, [f"--{known}" for known in flags])
    _last_start(host)
    options = control.last_options(host.state)
    expect(name in options, f"vLLM did not get {flag}; it read {json.dumps(options)}")
    found = options[name] if isinstance(options[name], str) else json.dumps(options[name])
    wanted = text_of(host, value)
    expect(found == wanted, f"expected {flag} to be {quoted(wanted)}, got {quoted(found)}")


@then('vLLM\'s environment should have "{name}" set to "{value:Text}"')
def has_variable(context: Context, name: str, value: str) -> None:
    """Check a variable in the environment of the last `vllm serve`."""
    found, wanted = _last_start(context.host).env.get(name), text_of(context.host, value)
    got = "it was unset" if found is None else f"got {quoted(found)}"
    expect(found == wanted, f"expected vLLM's {name} to be {quoted(wanted)}; {got}")


@then('vLLM\'s environment should not have "{name}"')
def lacks_variable(context: Context, name: str) -> None:
    """Check that the last `vllm serve` did not get the variable, even with an empty value."""
    got = variable_name(name) in _last_start(context.host).env
    expect(not got, f"expected vLLM not to get {name}")


@then("a vLLM process should be running")
def is_running(context: Context) -> None:
    """Check that a server is running, or an engine process that has outlived its server."""
    _last_start(context.host)
    expect(control.is_running(context.host.state), "expected a vLLM process; all have ended")


@then("no vLLM process should be running")
def is_not_running(context: Context) -> None:
    """Wait up to 2 seconds for every vLLM process to end. This fails if vLLM never started."""
    _last_start(context.host)
    ended = checks.eventually(lambda: not control.is_running(context.host.state), _STOP_SECONDS)
    expect(ended, "expected vLLM to have ended; a server or its engine is still running")


def _misbehave(host: Host, **changes: Any) -> None:
    if "vllm" not in host.stand_ins:
        raise HarnessError(
            f"`vllm` is no stand-in on {host.name}, so it cannot be made to misbehave.\n"
            "Use a simulated machine that does not mark it absent or real."
        )
    control.misbehave(host.state, **changes)


def _last_start(host: Host) -> Call:
    def starts() -> list[Call]:
        return [call for call in logged_calls(host, "vllm") if call.args[:1] == ("serve",)]

    expect(checks.while_running(host, starts), "there is nothing to check: no `vllm serve` ran")
    return starts()[-1]
