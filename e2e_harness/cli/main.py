"""Run unmodified programs on simulated GPU machines."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType

from e2e_harness import __version__
from e2e_harness.base import interrupts
from e2e_harness.base.errors import BadInput, ExitStatus, HarnessError, unknown

# Each is a module of this package with `configure(parser)` and `run(args)`, which may return an
# exit status. Only the chosen one is imported.
COMMANDS = {
    "Try a program": {
        "machines": "list the catalog of machines",
        "show": "print a machine's resolved description",
        "render": "write a machine's host root to a folder",
        "exec": "run one command on a machine",
        "shell": "open a shell on a machine",
        "sweep": "run one command on every machine, and group the outcomes",
        "trace": "list the paths, tools and calls that a command uses on a machine",
        "hunt": "find machines that crash a command, hang it or change its GPU count",
        "doctor": "say what this host allows, and the remedy",
        "completion": "print the shell code that completes commands and machines",
    },
    "Write and run a suite": {
        "init": "write a starter suite",
        "steps": "print the step reference",
        "schema": "print a JSON Schema, for an editor",
        "run": "run scenarios in parallel, each in its own process",
        "report": "merge the results of lanes or shards",
    },
    "Hold the simulation against real machines": {
        "capture": "save a live machine as a file that replays it",
        "drift": "say how a live machine differs from the simulation",
    },
    "Run in CI": {
        "lanes": "generate or check the workflows from lanes.yaml",
        "preflight": "wait until the GPUs have enough free memory",
        "reclaim": "end what earlier runs left on this runner",
        "prewarm": "keep a shared SDK tree ready",
        "versions": "resolve current, n-1 and n-2 from a package index",
    },
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status. After Ctrl-C that is 130, whatever came of it."""
    try:
        try:
            status = _reporting_errors(argv)
        finally:
            if argv is None:
                interrupts.stop_watching()
    except BaseException as error:
        if not (interrupts.noted or isinstance(error, KeyboardInterrupt)):
            raise
        status = ExitStatus.INTERRUPTED
    if interrupts.noted:
        interrupts.noted.clear()
        status = ExitStatus.INTERRUPTED
    if argv is None and sys.argv[1:2] == ["exec"]:
        _exit_at_once(status)
    return status


def _exit_at_once(status: int) -> None:
    """Exit without taking Python's modules apart, which would add a tenth to an `exec`."""
    import atexit

    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)


def _reporting_errors(argv: Sequence[str] | None) -> int:
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by our caller: no other file may get its number
            setattr(sys, name, open(os.devnull, "r+", encoding="utf-8"))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv), argv is None)
        sys.stdout.flush()
    except HarnessError as error:
        print(error, file=sys.stderr)
        return ExitStatus.BAD_INPUT if isinstance(error, BadInput) else ExitStatus.FAILED
    except BrokenPipeError:
        _drop_unwritten_output()  # the reader has left, as `head` does
        return ExitStatus.FAILED
    except OSError as error:  # a full disk, most often
        print(f"e2e-harness: {error}", file=sys.stderr)
        _drop_unwritten_output()
        return ExitStatus.FAILED
    return status


def _drop_unwritten_output() -> None:
    """Discard output that cannot be written, or Python would fail on it again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _dispatch(argv: list[str], is_whole_process: bool) -> int:
    commands = {name: does for group in COMMANDS.values() for name, does in group.items()}
    if not argv and "_ARGCOMPLETE" in os.environ:  # the shell's code sets it when Tab is pressed
        from e2e_harness.cli.completion import answer_the_shell

        answer_the_shell(commands)
    if not argv:
        print(_overview(), file=sys.stderr)
        return ExitStatus.BAD_INPUT
    name, *rest = argv
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", "-h", "--help", "--version"):
        print(f"e2e-harness {__version__}" if name == "--version" else _overview())
        return ExitStatus.OK
    if name not in commands:
        raise unknown("command", name, commands)
    if name == "exec" and rest[1:2] == ["--"] and rest[2:] and not rest[0].startswith("-"):
        return _exec_at_once(rest[0], rest[2:], is_whole_process)
    return _run(name, importlib.import_module(f"e2e_harness.cli.{name}"), rest)


def _exec_at_once(machine: str, command: list[str], is_whole_process: bool) -> int:
    """Run `exec MACHINE -- COMMAND` without argparse, which would add a tenth to its time."""
    if is_whole_process and sys.platform == "linux" and not os.environ.get("E2E_ISOLATION"):
        from e2e_harness.sandbox.supervisor.starting import start_spare

        start_spare()
    from e2e_harness.cli.exec import run_attached

    return run_attached(machine, command)


def _run(name: str, command: ModuleType, words: list[str]) -> int:
    import argparse

    parser = argparse.ArgumentParser(
        prog=f"e2e-harness {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    command.configure(parser)
    if name in ("exec", "trace") and _lacks_a_machine(words):
        parser.error(f"name a machine before --, as in: e2e-harness {name} w7900 -- COMMAND")
    # Only the first `--` is ours, but argparse would drop one from the user's command too.
    first = words.index("--") if "--" in words else len(words)
    args, strays = parser.parse_known_args(
        ["\0" if word == "--" and at > first else word for at, word in enumerate(words)]
    )
    if strays:
        hint = "\nPut -- before the command." if "command" in args and "--" not in words else ""
        if "machine" in args and strays[0] in ("-m", "--machine"):
            hint = f"\nWrite the machine without {strays[0]}."
        parser.error(f"unrecognized arguments: {' '.join(strays)}{hint}")
    for value in vars(args).values():
        if isinstance(value, list):
            value[:] = ["--" if word == "\0" else word for word in value]
    return int(command.run(args) or ExitStatus.OK)


def _lacks_a_machine(words: list[str]) -> bool:
    """Whether a program follows a leading `--`. argparse would take it for the machine."""
    import shutil

    if words[:1] != ["--"] or not words[1:] or words[1].endswith((".yaml", ".yml")):
        return False
    return bool(shutil.which(words[1]) or shutil.which(words[1], path=os.curdir))


def _overview() -> str:
    lines = ["usage: e2e-harness COMMAND [--help] ...", "", str(__doc__)]
    for title, group in COMMANDS.items():
        lines += ["", f"{title}:", *(f"  {name:<12}{does}" for name, does in group.items())]
    lines += ["", "Exit status: 0 fine, 1 a failure or drift, 2 bad input, 5 no scenario ran."]
    return "\n".join(lines)
