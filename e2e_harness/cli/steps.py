"""Print the step reference, or the steps that hold a word.

e2e-harness steps
e2e-harness steps json
"""

import argparse
import inspect
from collections.abc import Callable, Iterator
from textwrap import indent
from types import ModuleType

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.behave_adapter.features import phrase_of, step_definitions
from e2e_harness.steps import MODULES

_INTRODUCTION = r"""
These are the steps that a scenario can use. `e2e-harness steps WORD` prints those that mention a
word. Replace each word in capitals with a value of your own.

A step that does something may follow any keyword. A Then step fails if it has nothing to check, as
when no command has run.

In quoted text, `${NAME}` is replaced by the scenario's environment variable, and `$${NAME}` gives
the literal text `${NAME}`. The escapes are `\n`, `\t`, `\"`, `\\`, `\033` and `\x1b`. `\r` and `\e`
are escapes too, unless a letter follows them, as in `C:\rocm`.

A *doc string* is the block between two lines of three double quotes, below a step. It is used
exactly as written, with no variables or escapes.
""".strip()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", default="", metavar="WORD", help="only steps with it")
    parser.add_argument("--markdown", action="store_true", help="as the manual's page")


def run(args: argparse.Namespace) -> None:
    write = _markdown if args.markdown else _plain
    sections = []
    for module in MODULES:
        title, _, about = (inspect.getdoc(module) or "").partition("\n")
        if steps := [step for step in _steps_of(module) if args.word.lower() in str(step).lower()]:
            sections.append("\n\n".join(write(title.rstrip("."), about.strip(), steps)))
    if not sections:
        raise BadInput(f"no step holds {quoted(args.word)}", "Leave it out to see them all.")
    head = ["# Steps", "<!-- Written by `e2e-harness steps --markdown`. -->"] * args.markdown
    print("\n\n".join([*head, *([] if args.word else [_INTRODUCTION]), *sections]))


def _steps_of(module: ModuleType) -> Iterator[tuple[list[str], str]]:
    """Each step function's phrases and docstring, in the order of its file."""
    phrases: dict[Callable[..., object], list[str]] = {}
    for keyword, definition in step_definitions():
        if definition.func.__module__.startswith(module.__name__):
            phrase = phrase_of(definition)
            function = inspect.unwrap(definition.func)
            phrases.setdefault(function, []).insert(0, _with_keyword(keyword, phrase))
    for function in sorted(phrases, key=lambda f: (f.__module__, f.__code__.co_firstlineno)):
        yield phrases[function], inspect.getdoc(function) or ""


def _with_keyword(keyword: str, phrase: str) -> str:
    if keyword == "step":
        is_deed = phrase.startswith("I ") and "environment" not in phrase
        keyword = "when" if is_deed else "given"
    return f"{keyword.title()} {phrase}"


def _plain(title: str, about: str, steps: list[tuple[list[str], str]]) -> Iterator[str]:
    yield f"{title}\n{'-' * len(title)}\n{about}".rstrip()
    for phrases, does in steps:
        yield "\n".join([*phrases, indent(does, "    ")]).rstrip()


def _markdown(title: str, about: str, steps: list[tuple[list[str], str]]) -> Iterator[str]:
    yield f"## {title}\n\n{about}".rstrip()
    rows = ["| Step | What it does |", "| --- | --- |"]
    for phrases, does in steps:
        cells = "<br>".join(f"`` {p} ``" if "`" in p else f"`{p}`" for p in phrases), does
        rows.append(
            "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"
        )
    yield "\n".join(rows)
