"""Commands"""

import os
import signal

from behave.runner import Context

from e2e_harness.base.errors import BadInput, quoted, unknown
from e2e_harness.host.command import Command
from e2e_harness.inputs.command_lines import refuse_shell_syntax
from e2e_harness.sandbox.launch import CannotStart
from e2e_harness.steps import checks
from e2e_harness.steps.checks import expect, finished, last_command
from e2e_harness.steps.declare import action, then, wait
from e2e_harness.steps.paths import refuse_globs
from e2e_harness.steps.phrases import doc_string, text_of, variable_name, words_of

_HIGHEST_STATUS = 255


@action('I set the environment variable "{name}" to "{value:Text}"')
def set_variable(context: Context, name: str, value: str) -> None:
    """Set the variable for the commands that follow."""
    context.host.env[variable_name(name)] = text_of(context.host, value)


@action('I unset the environment variable "{name}"')
@action('I delete the environment variable "{name}"')
def unset_variable(context: Context, name: str) -> None:
    """Remove the variable for the commands that follow."""
    context.host.env.pop(variable_name(name), None)


@action("a clean environment")
def clean_environment(context: Context) -> None:
    """Remove every inherited variable. PATH, HOME and the suite's own variables remain."""
    context.host.clear_env()


@action("I run `{command}`", stdin=True)
def run(context: Context, command: str) -> None:
    """Run the command and wait for it to end. A doc string becomes its stdin.

    The command is split into words as a shell would split it, but no shell runs. So an unquoted
    `|`, `&&`, `>`, `$NAME` or glob in a path is an error: use `sh -c '...'` for those. A program
    that cannot be found is an error too, unless the machine is described as lacking it.
    """
    started = _start(context, command)
    started.in_background = False
    started.wait()


@action("I successfully run `{command}`", stdin=True)
def run_successfully(context: Context, command: str) -> None:
    """Run the command, and fail unless it exits 0."""
    run(context, command)
    exit_status_is(context, 0)


@action("I run `{command}` in background", stdin=True)
def run_in_background(context: Context, command: str) -> None:
    """Start the command without waiting. If nothing stops it, it ends with the scenario."""
    _start(context, command)


@action("I run `{command}` interactively")
def run_interactively(context: Context, command: str) -> None:
    """Start the command on a terminal, which merges its stdout and stderr into "the output"."""
    _start(context, command, terminal=True)


@wait('I wait for {stream:Stream} to contain "{text:Text}"')
def wait_for_output(context: Context, stream: str, text: str) -> None:
    """Wait up to 15 seconds. On a terminal, only the output since you last typed counts."""
    command = last_command(context.host)
    wanted = checks.something(text_of(context.host, text))
    spools = [command.out] if command.terminal else checks.spools(command, stream)
    found = checks.appears(command, spools, lambda spool: spool.contains(wanted, command.typed_at))
    expect(found, f"waited in vain for the {stream} to contain {quoted(wanted)}")


@action('I type "{text:Text}"')
def type_line(context: Context, text: str) -> None:
    """Type the text on the command's terminal, and press Enter."""
    last_command(context.host).type(text_of(context.host, text) + "\n")


@action("I close the stdin stream")
def close_stdin(context: Context) -> None:
    """Press Ctrl-D on the command's terminal."""
    last_command(context.host).type("\x04")


@action('I send the signal "{name}" to the command started last')
@action('I send the signal "{name}" to the command "{command}"')
def send_signal(context: Context, name: str, command: str | None = None) -> None:
    """Send a signal, such as "TERM" or "INT", to the command but not to its children."""
    by_name = {each.name.removeprefix("SIG"): each for each in signal.Signals}
    if (short := name.upper().removeprefix("SIG")) not in by_name:
        raise unknown("signal", name, by_name)
    target = _look_at(context, command)
    expect(target.exit_status is None, f"`{target}` had ended before the signal was sent")
    target.signal(by_name[short])


@action("I stop the command started last")
@action('I stop the command "{command}"')
def stop(context: Context, command: str | None = None) -> None:
    """Send SIGTERM to the command and its children, and SIGKILL two seconds later.

    The checks that follow are about this command.
    """
    _look_at(context, command).stop()


@then("the exit status should be {status:d}")
def exit_status_is(context: Context, status: int) -> None:
    """Check the last command's exit status. Death by signal N counts as 128 + N.

    A command that is still running gets 15 seconds to end.
    """
    command = finished(last_command(context.host))
    expect(command.shell_status == status, f"expected exit status {status}, got {command.outcome}")


@then("the exit status should not be {status:d}")
def exit_status_is_not(context: Context, status: int) -> None:
    """Check that the last command ended with any other status, or died of a signal."""
    if status < 0 or (status > _HIGHEST_STATUS and os.name == "posix"):
        remedy = f"A status is from 0 to {_HIGHEST_STATUS}, and signal N counts as 128 + N."
        raise BadInput(f"no command exits with {status}, so this check cannot fail", remedy)
    command = finished(last_command(context.host))
    expect(command.shell_status != status, f"expected any exit status but {status}, got just that")


@then("the command should still be running")
def still_running(context: Context) -> None:
    """Check that the last command has not ended."""
    command = last_command(context.host)
    expect(command.exit_status is None, f"expected it to be running, got {command.outcome}")


def _start(context: Context, command: str, *, terminal: bool = False) -> Command:
    host = context.host
    argv = words_of(host, command)
    stdin = None if context.text is None else doc_string(context) + "\n"
    refuse_shell_syntax(command)
    refuse_globs(host, command)
    context.e2e.originals.note_new_files(host)
    try:
        started: Command = host.start(argv, stdin=stdin, terminal=terminal)
    except CannotStart:
        if not host.lacks(argv[0]):
            raise  # or a typo would pass "the exit status should not be 0"
        started = host.start(["/bin/sh", "-c", '"$@"', "sh", *argv], terminal=terminal)
    return started


def _look_at(context: Context, command: str | None) -> Command:
    """Make the named command the last one, so that the next checks are about it."""
    history: list[Command] = context.host.history
    if command is not None:
        argv = words_of(context.host, command)
        named = [each for each in history if each.argv == argv]
        if not named:
            raise unknown("command", command, map(str, history))
        history.remove(named[-1])
        history.append(named[-1])
    return last_command(context.host)
