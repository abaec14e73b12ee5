"""Print the shell code that makes Tab complete commands, flags and machine names.

Put one of these in your shell's start-up file:

  eval "$(e2e-harness completion bash)"
  eval "$(e2e-harness completion zsh)"
  e2e-harness completion fish | source
"""

import argparse
import importlib
import os
from collections.abc import Mapping

import argcomplete
from argcomplete.completers import FilesCompleter

from e2e_harness.machine.description.catalog import catalog

_SHELLS = ("bash", "zsh", "fish")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=_SHELLS)


def run(args: argparse.Namespace) -> None:
    print(argcomplete.shellcode(["e2e-harness"], shell=args.shell))


def answer_the_shell(commands: Mapping[str, str]) -> None:
    """Give the shell its completions, and exit. Only a command that was typed is imported."""
    typed = os.environ["COMP_LINE"].split()[1:2]
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="store_true", help="print the version")
    choices = parser.add_subparsers()
    for name, does in commands.items():
        command = choices.add_parser(name, help=does)
        if name in typed:
            importlib.import_module(f"e2e_harness.cli.{name}").configure(command)
        for action in command._actions:
            if action.metavar == "MACHINE":
                action.completer = _machines  # type: ignore[attr-defined]
    argcomplete.autocomplete(parser, always_complete_options=False)


def _machines(prefix: str, **_: object) -> dict[str, str]:
    """Catalog names with their summaries, and files. Names may follow a comma, as in `sweep -m`."""
    earlier, comma, last = prefix.rpartition(",")
    files = FilesCompleter(("yaml", "yml", "json"))(last) if last else []
    found = catalog() | dict.fromkeys(files, "")
    return {earlier + comma + name: summary for name, summary in found.items()}
