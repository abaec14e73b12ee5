"""Look a path or a command up in rules.yaml."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from e2e_harness.inputs.located import Node, load_yaml

_FOLDER_NUMBER = re.compile(r"(/(?:cpu|index)?)\d+(?=/|$)")
_GLOB = {"*": "[^#]*", "{": "(?:", "}": ")", ",": "|"}


class Rule(NamedTuple):
    fixed: bool
    near: bool
    free: bool
    optional: bool
    optional_without_driver: bool
    patterns: tuple[str, ...]


def subject_of(path: str) -> str:
    """A path as the rules spell it. Thousands of paths make a few subjects."""
    return _FOLDER_NUMBER.sub(r"\1N", path)


@cache
def rule_for(subject: str, key: str = "") -> Rule:
    """An entry without a key covers every value of its file, except in what is optional."""
    globs, patterns = _rules()
    exact = f"{subject} # {key.replace('#', '')}" if key else subject

    def listed(glob: re.Pattern[str], *, inherited: bool = True) -> bool:
        return bool(glob.fullmatch(exact) or (inherited and glob.fullmatch(subject)))

    found = {name: listed(glob, inherited="optional" not in name) for name, glob in globs.items()}
    return Rule(**found, patterns=tuple(p for glob, each in patterns if listed(glob) for p in each))


@cache
def _rules() -> tuple[dict[str, re.Pattern[str]], list[tuple[re.Pattern[str], list[str]]]]:
    sections: dict[str, Node] = load_yaml(Path(__file__).with_name("rules.yaml")).mapping()
    patterns = sections.pop("patterns").mapping()
    return (
        {name: _compile(section.texts()) for name, section in sections.items()},
        [(_compile([glob]), each.texts()) for glob, each in patterns.items()],
    )


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join("".join(_GLOB.get(c) or re.escape(c) for c in g) for g in globs))
