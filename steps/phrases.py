"""How our steps are declared, and how their words become values."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from behave import register_type, step
from behave.runner import Context
from parse import with_pattern

from e2e_harness.host.base import Host
from e2e_harness.host.command import split
from e2e_harness.inputs.errors import BadInput
from e2e_harness.inputs.located import Node, parse_yaml
from e2e_harness.inputs.variables import expand

_Step = TypeVar("_Step", bound=Callable[..., Any])
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\"}
_QUOTED = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""")
_ESCAPED = re.compile(r'\\([nt"\\])')
_HIGHEST_PORT = 65535


def _matching(pattern: str, convert: Callable[[str], object] = str) -> Callable[[str], object]:
    converter: Callable[[str], object] = with_pattern(pattern)(lambda text: convert(text))
    return converter


register_type(
    Text=_matching(r".*?"),  # unlike a bare field, it may be empty
    Stream=_matching(r"stdout|stderr|output"),
    Seconds=_matching(r"\d+(?:\.\d+)?", float),
    Count=_matching(r"\d+", int),
    JsonWord=_matching(r"true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?"),
)


def action(phrase: str) -> Callable[[_Step], _Step]:
    """Declare a step that does something. It may follow any keyword, but never counts as a Then."""

    def declare(function: _Step) -> _Step:
        function.checks_nothing = True  # type: ignore[attr-defined]
        step(phrase)(function)
        return function

    return declare


def text_of(host: Host, written: str) -> str:
    r"""Quoted text, with \n, \t, \", \\ and ${NAME} replaced."""
    return host.expand(_ESCAPED.sub(lambda match: _ESCAPES[match[1]], written))


def pattern_of(host: Host, written: str) -> re.Pattern[str]:
    """A regular expression, in which ^ and $ match at each line and ${NAME} is literal text."""
    if "${" in written:
        written = expand(written, {name: re.escape(value) for name, value in host.env.items()})
    try:
        return re.compile(written, re.MULTILINE)
    except re.error as error:
        remedy = "Correct it, or use `should contain` for plain text."
        raise BadInput(f"not a regular expression: {error}", remedy) from None


def words_of(host: Host, written: str) -> list[str]:
    """A command's words. As in a shell, nothing is expanded between single quotes."""

    def protect(match: re.Match[str]) -> str:
        return match[0].replace("${", "$${") if match[0].startswith("'") else match[0]

    words = [host.expand(word) for word in split(_QUOTED.sub(protect, written))]
    return [host.absolute(word) if word.startswith(("%/", "~/")) else word for word in words]


def port_of(number: int) -> int:
    if not 0 < number <= _HIGHEST_PORT:
        raise BadInput(f"there is no port {number}", f"Ports run from 1 to {_HIGHEST_PORT}.")
    return number


def doc_string(context: Context) -> str:
    """The step's doc string, exactly as written."""
    if context.text is None:
        raise BadInput("this step needs a doc string", 'Put the text below it, between """ lines.')
    return str(context.text)


def doc_yaml(context: Context) -> Node:
    """The step's doc string as YAML, with the lines that it has in the feature file."""
    first_line = getattr(context.text, "line", 0) + 1
    return parse_yaml(doc_string(context), context.feature.filename, first_line=first_line)


def folder_of(context: Context, path: str) -> Path:
    """Where a relative path in a step starts: beside the feature if it is there, else the suite."""
    beside = Path(context.feature.filename).absolute().parent
    return beside if (beside / path).is_file() else Path(context.e2e.settings.root)
