"""Look a path or a command up in the tables of rules, and judge a live value by its rule."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from e2e_harness.inputs.located import Node, load_yaml
from e2e_harness.machine.vendor import vendors

_FOLDER_NUMBER = re.compile(r"(/(?:cpu|index)?)\d+(?=/|$)")
_GLOB = {"*": "[^#]*", "{": "(?:", "}": ")", ",": "|"}
NEAR = 1 / 8  # ECC takes a sixteenth of GDDR memory
_PADDED_WIDTHS = (2, 4, 6, 8, 16)
_TOKEN = re.compile(
    r"(?P<address>\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b)"
    r"|(?P<uuid>\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)"
    r"|(?P<prefixed>\b0x[0-9a-f]+)"
    r"|(?P<hex>\b(?=\w*\d)(?=0|\w*[a-f])[0-9a-f]{6,}\b)"
    r"|(?P<decimal>(?:(?<!\w)-)?\d+)"
    r"|(?P<space>\s+)|.",
    re.IGNORECASE | re.ASCII,
)
_NUMBER = re.compile(r"(0x)[0-9a-f]+|-?\d+", re.IGNORECASE)
_NOT_AVAILABLE = re.compile(r"\[?(N/A|Not Supported|Insufficient Permissions|Unknown Error)\]?|")


class Rule(NamedTuple):
    fixed: bool
    near: bool
    free: bool
    optional: bool
    optional_without_driver: bool
    patterns: tuple[str, ...]


_SECTIONS = (
    *Rule._fields,
    *("skipped", "entrances", "files", "emptied", "id_files", "binary_files"),
    *("boot_words", "common_names"),
)


def subject_of(path: str) -> str:
    """A path as the rules spell it, with N for each folder's number."""
    return _FOLDER_NUMBER.sub(r"\1N", path)


@cache
def rule_for(subject: str, key: str = "") -> Rule:
    """Look up a value's rule. An entry for a file covers its keys too, unless it is optional."""
    globs, patterns = _rules()
    exact = f"{subject} # {key.replace('#', '')}" if key else subject

    def covers(glob: re.Pattern[str], *, inherited: bool = True) -> bool:
        return bool(glob.fullmatch(exact) or (inherited and glob.fullmatch(subject)))

    found = {name: covers(glob, inherited="optional" not in name) for name, glob in globs.items()}
    return Rule(**found, patterns=tuple(p for glob, each in patterns if covers(glob) for p in each))


@cache
def _rules() -> tuple[dict[str, re.Pattern[str]], list[tuple[re.Pattern[str], list[str]]]]:
    kinds = (name for name in Rule._fields if name != "patterns")
    return (
        {name: _globs(name) for name in kinds},
        [(_compile([glob]), each.texts()) for glob, each in mapped("patterns")],
    )


def is_skipped(path: str) -> bool:
    return bool(_globs("skipped").fullmatch(path))


def is_emptied(path: str) -> bool:
    return bool(_globs("emptied").fullmatch(path))


@cache
def _globs(section: str) -> re.Pattern[str]:
    return _compile(listed(section))


def is_binary_file(path: str) -> bool:
    return path.rpartition("/")[2] in _binary_names()


@cache
def _binary_names() -> list[str]:
    return listed("binary_files")


def listed(section: str) -> list[str]:
    """The items of a section that is a list, from all the tables."""
    return [text for table in _tables() if section in table for text in table[section].texts()]


def mapped(section: str) -> list[tuple[str, Node]]:
    """The keys and values of a section that is a map, from all the tables."""
    return [pair for t in _tables() if section in t for pair in t[section].mapping().items()]


@cache
def _tables() -> list[dict[str, Node]]:
    """Each vendor's drift.yaml, if it has one, and then the two shared tables."""
    paths = [Path(v.part("probe").__file__).with_name("drift.yaml") for v in vendors().values()]
    shared = [Path(__file__).with_name(name) for name in ("rules.yaml", "allowed.yaml")]
    return [load_yaml(path).mapping(_SECTIONS) for path in (*filter(Path.exists, paths), *shared)]


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join("".join(_GLOB.get(c) or re.escape(c) for c in g) for g in globs))


@lru_cache(maxsize=4096)
def disagreement(simulated: str, live: str, rule: Rule, *, of_tool: bool = False) -> str | None:
    """How a live value disagrees with a simulated one, or None.

    In a tool's answer, numbers may have any width and a value without digits may be any word.
    """
    if simulated == live:
        return None
    if rule.fixed:
        return "the value differs"
    if rule.near and simulated.isdecimal() and live.isdecimal():
        near = len(live) < 30 and abs(int(live) - int(simulated)) <= int(simulated) * NEAR
        return None if near else "the size differs"
    if rule.free or (of_tool and not any(map(str.isdigit, simulated))):
        return "the base differs" if _base(simulated) * _base(live) == 10 * 16 else None
    listed = (pattern for pattern in rule.patterns if re.fullmatch(pattern, simulated))
    pattern = next(listed, None) or shape(simulated, padded=not of_tool)
    return None if re.fullmatch(pattern, live) else "it is spelled differently"


def is_unavailable(value: str) -> bool:
    """Whether this is a tool's way to say that it has no figure."""
    return bool(_NOT_AVAILABLE.fullmatch(value))


def shape(value: str, *, padded: bool = True) -> str:
    """A regular expression for this value with other digits: same base, prefix, padding, unit."""
    return "".join(_token_shape(token, padded) for token in _TOKEN.finditer(value))


def _token_shape(token: re.Match[str], padded: bool) -> str:
    text = token[0]
    digits = text.removeprefix("0x")
    letters = "A-F" if digits.isupper() else "a-f" if digits.islower() else "a-fA-F"
    digit = f"[0-9{letters}]"
    match token.lastgroup:
        case "address" | "uuid" | "hex":
            return re.sub(r"\w+", lambda run: f"{digit}{{{len(run[0])}}}", re.escape(text))
        case "prefixed":
            fixed_width = padded and len(digits) in _PADDED_WIDTHS
            return f"0x{digit}" + (f"{{{len(digits)}}}" if fixed_width else "+")
        case "decimal":
            return r"-?\d+"
        case "space":
            return r"\s+"
    return re.escape(text)


def _base(value: str) -> int:
    """The base in which a number is written, or zero if it is not a number."""
    number = _NUMBER.fullmatch(value)
    return (16 if number[1] else 10) if number else 0
