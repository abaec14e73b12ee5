"""How the words of a step become values."""

import os
import re
from pathlib import Path

from behave.runner import Context

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.host.base import Host
from e2e_harness.inputs.command_lines import QUOTED, split_words
from e2e_harness.inputs.located import Node, parse_yaml

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", '"': '"', "\\": "\\"}
_ESCAPES |= dict.fromkeys(("e", "033", "x1b"), "\x1b")
_ESCAPED = re.compile(r'\\([nt"\\]|[re](?![A-Za-z])|033|x1b)')  # C:\rocm is a path
_HIGHEST_PORT = 65535


def text_of(host: Host, written: str) -> str:
    """Quoted text, with its escapes and ${NAME} replaced."""
    return host.expand(_ESCAPED.sub(lambda match: _ESCAPES[match[1]], written))


def words_of(host: Host, written: str) -> list[str]:
    """A command's words. As in a shell, nothing is expanded between single quotes."""

    def protect(match: re.Match[str]) -> str:
        return match[0].replace("${", "$${") if match[0].startswith("'") else match[0]

    words = [host.expand(word) for word in split_words(re.sub(QUOTED, protect, written))]
    if not words:
        raise BadInput("the command is empty", "Give a program or an argument.")
    return [host.absolute(word) if word.startswith(("%/", "~/")) else word for word in words]


def variable_name(name: str) -> str:
    if found := re.search(r"[=$*?\s]", name):
        remedy = f"Name one variable, with no {quoted(found[0])}."
        raise BadInput(f"{quoted(name)} cannot name a variable", remedy)
    return name


def port_of(number: int) -> int:
    if not 0 < number <= _HIGHEST_PORT:
        raise BadInput(f"there is no port {number}", f"Ports run from 1 to {_HIGHEST_PORT}.")
    return number


def doc_string(context: Context) -> str:
    """The step's doc string, exactly as written."""
    if context.text is None:
        raise BadInput("this step needs a doc string", 'Put the text below it, between """ lines.')
    return str(context.text)


def text_or_doc_string(context: Context, text: str | None) -> str:
    return doc_string(context) if text is None else text_of(context.host, text)


def doc_yaml(context: Context) -> Node:
    """The step's doc string as YAML, with the lines that it has in the feature file."""
    first_line = getattr(context.text, "line", 0) + 1
    return parse_yaml(doc_string(context), context.feature.filename, first_line=first_line)


def folder_of(context: Context, path: str) -> Path:
    """Where a relative path in a step starts: beside the feature if it is there, else the suite."""
    beside = os.path.dirname(os.path.join(os.getcwd(), context.feature.filename))
    return Path(beside if os.path.isfile(os.path.join(beside, path)) else context.e2e.settings.root)
