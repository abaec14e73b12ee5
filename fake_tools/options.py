"""Read a call to a tool as the real one does: any order, combined short flags, long forms."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NoReturn

Args = Sequence[str]
Env = Mapping[str, str]
_KINDS: dict[str, dict[str, Any]] = {
    "=": {},
    "+": {"nargs": "+"},
    "?": {"nargs": "?", "const": ""},
    "#": {"action": "count"},
}


class NotUnderstood(Exception):
    """The built-in stand-in does not know what the real tool would say to these arguments.

    Its message, if it has one, is the remedy.
    """


def parse(spec: str, args: Args, *, operands: bool = False) -> dict[str, Any]:
    """The options that were given, by their last name with no dashes; operands under "".

    `spec` has a word for each option, with `|` between its names. A last `=` takes a value, `+`
    several and `?` perhaps one, and `#` counts. Anything else raises NotUnderstood.
    """
    words = list(args)
    end = words.index("--") if "--" in words else len(words)
    namespace, others = _parser(spec)(words[:end])
    if any(word.startswith("-") and word != "-" for word in others):
        raise NotUnderstood
    others += words[end + 1 :]
    if others and not operands:
        raise NotUnderstood
    if [] in vars(namespace).values():  # argparse drops the value of `--name=--`
        raise NotUnderstood
    return vars(namespace) | ({"": others} if operands else {})


def option_names(spec: str) -> list[str]:
    """Each option of a spec, as a help text lists it."""
    return [word.rstrip("".join(_KINDS)).replace("|", ", ") for word in spec.split()]


def number(text: str) -> int:
    """An option's value as a whole number."""
    try:
        return int(text)
    except ValueError:
        raise NotUnderstood from None


@cache
def _parser(spec: str) -> Callable[[Args], tuple[object, list[str]]]:
    import argparse  # a planted answer does not wait for it

    class Parser(argparse.ArgumentParser):
        def error(self, message: str) -> NoReturn:
            raise NotUnderstood

    parser = Parser("tool", add_help=False, allow_abbrev=False, argument_default=argparse.SUPPRESS)
    parser.formatter_class = partial(argparse.HelpFormatter, width=80)  # or it asks the terminal
    for word in spec.split():
        names = word.rstrip("".join(_KINDS)).split("|")
        kind = _KINDS.get(word[-1], {"action": "store_true"})
        parser.add_argument(*names, dest=names[-1].lstrip("-"), **kind)
    return parser.parse_known_args
