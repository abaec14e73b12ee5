"""Options that several commands share, and number types stricter than `int` and `float`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from e2e_harness.base.errors import BadInput

if TYPE_CHECKING:
    import argparse  # a plain `exec` imports this module, and does without argparse

    from e2e_harness.inputs.settings import Settings


def count(text: str) -> int:
    """A whole number of zero or more."""
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError(text)
    return int(text)


def seconds(text: str) -> float:
    """A finite time above zero."""
    if not re.fullmatch(r"[0-9]{0,7}\.?[0-9]{1,7}", text) or not float(text):
        raise ValueError(text)
    return float(text)


def refuse_zero(args: argparse.Namespace, *options: str) -> None:
    for option in options:
        if getattr(args, option) == 0:
            raise BadInput(f"--{option} cannot be 0", "Give a number above 0.")


def add_seconds(parser: argparse.ArgumentParser, flag: str, default: float, meaning: str) -> None:
    text = f"{meaning} (default: %(default)g)"
    parser.add_argument(flag, type=seconds, default=default, metavar="SECONDS", help=text)


def add_machine(parser: argparse.ArgumentParser) -> None:
    text = "a catalog name, a YAML file, a capture, or a description in braces"
    parser.add_argument("machine", metavar="MACHINE", help=text)


def add_isolation(parser: argparse.ArgumentParser) -> None:
    from e2e_harness.sandbox.isolation import MODES

    parser.add_argument("--isolation", choices=MODES, help="default: $E2E_ISOLATION, else auto")


def add_sandbox(parser: argparse.ArgumentParser) -> None:
    """The options of every command that runs the user's own. `settings_for` reads the folders."""
    add_isolation(parser)
    for flag, meaning in (
        ("--overlay", "writable with its contents kept; the changes are thrown away"),
        ("--writable", "really writable: the changes stay"),
        ("--scratch", "empty, writable and thrown away"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="PATH", help=meaning)


def settings_for(args: argparse.Namespace | None) -> Settings:
    """The nearest settings, with the folders that the options add."""
    from e2e_harness.host.image import remembered_yaml
    from e2e_harness.inputs.settings import find_settings, with_folders

    settings = find_settings(load=remembered_yaml)
    if not args:
        return with_folders(settings)
    return with_folders(
        settings, overlay=args.overlay, writable=args.writable, scratch=args.scratch
    )


def add_lanes_file(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--lanes", metavar="FILE", help="default: the nearest lanes.yaml")
