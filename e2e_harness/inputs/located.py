"""YAML values that remember where they were written, and how.

A scalar stays the text that the user typed until its reader says what it is. So `6.10` is never
6.1, `0000:03:00.0` is never a base-60 number, and every complaint can point at its line.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from e2e_harness.base.errors import BadInput, Location, quoted, unknown
from e2e_harness.inputs import limits
from e2e_harness.inputs.text import read_text

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
INTEGER = r"[+-]?(?:0x[0-9a-f]{1,32}|\d{1,32}(?:_\d{1,32}){0,9})"
SIZE = r"(\d{1,20}(?:\.\d{1,20})?)\s*(?:([kmgtp])(?:i?b|i)?|b|bytes)?"
_NULLS = ("", "~", "null", "Null", "NULL")
_MERGE_KEY = "<<"
_FORBIDDEN = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]"


class Node:
    """One value: null, text, a list of nodes or a map of nodes."""

    __slots__ = ("key_where", "value", "where")

    def __init__(
        self,
        value: str | list[Node] | dict[str, Node] | None,
        where: Location,
        key_where: Location | None = None,
    ) -> None:
        self.value = value
        self.where = where
        self.key_where = key_where or where

    def __repr__(self) -> str:
        return f"Node({self.value!r}, {self.where})"

    @property
    def is_null(self) -> bool:
        return self.value is None

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.value, str)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def is_map(self) -> bool:
        return isinstance(self.value, dict)

    def error(self, cause: str, remedy: str = "") -> BadInput:
        """An error that points at this value, for the caller to raise."""
        return BadInput(cause, remedy, self.where)

    def key_error(self, cause: str, remedy: str = "") -> BadInput:
        """An error that points at the key under which this value stands."""
        return BadInput(cause, remedy, self.key_where)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self._expected("text", "Write one value here, in quotes if it has [ { : or #.")
        return self.value

    def integer(self, minimum: int = 0, maximum: int | None = None) -> int:
        """A whole number in decimal (leading zeros change nothing) or with 0x."""
        text = self._word()
        if not re.fullmatch(INTEGER, text, re.ASCII):
            raise self._expected("a whole number", "Write digits only, such as 8.")
        number = int(text, 16 if "x" in text else 10)
        if number < minimum:
            raise self.error(f"{number} is too small", f"The least is {minimum}.")
        if maximum is not None and number > maximum:
            raise self.error(f"{number} is over the limit of {maximum}", "Use a smaller number.")
        return number

    def number(self) -> float:
        """A number of zero or more, with or without a fraction."""
        if not re.fullmatch(r"\d{1,20}(\.\d*)?|\.\d+", self._word(), re.ASCII):
            raise self._expected("a number", "Write it like 2 or 0.5.")
        return float(self._word())

    def boolean(self) -> bool:
        if self._word() not in BOOLEANS:
            raise self._expected("true or false", "Write one of those two.")
        return BOOLEANS[self._word()]

    def size(self) -> int:
        """Bytes, from `192GB`, `1.5 TiB` or a bare count. GB and GiB both mean 2^30."""
        from fractions import Fraction

        match = re.fullmatch(SIZE, self._word())
        if not match:
            raise self._expected("a size", "Write it like 192 GiB, 512MB or 1.5 TiB.")
        power = "kmgtp".index(match[2]) + 1 if match[2] else 0
        return int(Fraction(match[1]) * (1 << 10 * power))

    def choice(self, accepted: Iterable[str], what: str) -> str:
        """The accepted word that this value spells, in any letter case."""
        by_folded = {name.casefold(): name for name in accepted}
        try:
            return by_folded[self.text().strip().casefold()]
        except KeyError:
            raise unknown(what, self.text(), by_folded.values(), self.where) from None

    def items(self) -> list[Node]:
        """The items of a list. Null is an empty list."""
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            raise self._expected("a list", 'Write [a, b], or start each item with "- ".')
        return self.value

    def one_or_many(self) -> list[Node]:
        """The items of a list. A lone text is a list of one."""
        return [self] if self.is_scalar else self.items()

    def texts(self) -> list[str]:
        return [item.text() for item in self.one_or_many()]

    def mapping(
        self, keys: Collection[str] | None = None, *, required: Iterable[str] = ()
    ) -> dict[str, Node]:
        """The entries of a map, refusing any key outside `keys`. Null is an empty map."""
        entries = {} if self.value is None else self.value
        if not isinstance(entries, dict):
            raise self._expected("a map", 'Write "key: value", with a space after the colon.')
        for key, node in entries.items():
            if keys is not None and key not in keys:
                raise unknown("key", key, keys, node.key_where)
        for key in required:
            if key not in entries:
                raise self.error(f'the key "{key}" is missing', "Add it.")
        return dict(entries)

    def merged_over(self, base: Node) -> Node:
        """This value laid over `base`: maps merge, and everything else replaces."""
        if not (isinstance(self.value, dict) and isinstance(base.value, dict)):
            return self
        merged = dict(base.value)
        for key, node in self.value.items():
            merged[key] = node.merged_over(merged[key]) if key in merged else node
        return Node(merged, self.where, self.key_where)

    def plain(self) -> object:
        """The value without its locations, as JSON could hold it."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [item.plain() for item in self.value] if isinstance(self.value, list) else self.value

    def _word(self) -> str:
        return self.value.strip().lower() if isinstance(self.value, str) else ""

    def _expected(self, what: str, remedy: str) -> BadInput:
        if isinstance(self.value, str):
            found = quoted(self.value)
        else:
            found = "nothing" if self.is_null else "a list" if self.is_list else "a map"
        return self.error(f"expected {what}, found {found}", remedy)


def load_yaml(path: str | os.PathLike[str]) -> Node:
    """The one document in a YAML file. An empty file is null."""
    return parse_yaml(read_text(path), os.fspath(path))


def parse_yaml(text: str, file: str, *, first_line: int = 1) -> Node:
    """The one document in `text`, which starts at `first_line` of `file`."""
    import yaml  # slow, and a warm `exec` parses nothing

    events = yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    composer = _Composer(events, text, file, first_line)
    if control := re.search(_FORBIDDEN, text):
        line = text.count("\n", 0, control.start())
        cause = f"YAML does not allow the character U+{ord(control[0]):04X}"
        raise BadInput(cause, "Remove it.", Location(file, first_line + line))
    try:
        return composer.document()
    except yaml.MarkedYAMLError as error:
        raise composer.explain(error) from None


def from_value(value: object, where: Location, *, _depth: int = 0) -> Node:
    """Python data (from code, JSON or TOML) as a node, so that one reader checks every source."""
    if isinstance(value, Node):
        return value
    if _depth > limits.NESTING:
        raise too_deep(where)
    if isinstance(value, Mapping):
        entries = {str(k): from_value(v, where, _depth=_depth + 1) for k, v in value.items()}
        return Node(entries, where)
    if isinstance(value, list | tuple):
        return Node([from_value(item, where, _depth=_depth + 1) for item in value], where)
    if isinstance(value, bool):
        return Node(str(value).lower(), where)
    return Node(None if value is None else str(value), where)


def too_deep(where: Location) -> BadInput:
    cause = f"nesting is over the limit of {limits.NESTING} levels"
    return BadInput(cause, "Check for brackets that are never closed.", where)


class _Composer:
    """Builds nodes from PyYAML's events, and stops as soon as a limit is passed."""

    def __init__(self, events: Iterator[Any], text: str, file: str, first_line: int) -> None:
        self._events = events
        self._lines = text.split("\n")
        self._file = file
        self._first_line = first_line
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._values = 0
        self._characters = 0

    def document(self) -> Node:
        root = None
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                node = self._node(next(self._events), 0)
                if root and not node.is_null:
                    cause = "a second YAML document starts here"
                    raise BadInput(cause, "Keep one to a file.", self._where(event.start_mark))
                root = root or (None if node.is_null else node)
        return root or Node(None, Location(self._file, self._first_line))

    def explain(self, error: Any) -> BadInput:
        where = self._where(error.problem_mark)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and got there first
            return too_deep(where)
        if re.match(r" *\t", where.text):
            return BadInput("a tab is used to indent", "YAML indents with spaces only.", where)
        cause = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {self._where(error.context_mark).line})"
        return BadInput(cause, "Check the indents, quotes and brackets here.", where)

    def _node(self, event: Any, depth: int) -> Node:
        where = self._where(event.start_mark, event.end_mark)
        if depth > limits.NESTING:
            raise too_deep(where)
        if type(event).__name__ == "AliasEvent":
            return self._alias(str(event.anchor), where)
        values, characters = self._values, self._characters
        self._count(1, len(getattr(event, "value", "")), where)
        if type(event).__name__ == "ScalarEvent":
            is_null = not event.style and not event.tag and event.value in _NULLS
            node = Node(None if is_null else event.value, where)
        elif type(event).__name__ == "SequenceStartEvent":
            node = Node(list(self._children(depth)), where)
        else:
            node = Node(self._entries(depth), where)
        if event.anchor:
            self._anchors[event.anchor] = node, self._values - values, self._characters - characters
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            yield self._node(event, depth + 1)

    def _entries(self, depth: int) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        entries: dict[str, Node] = {}
        children = self._children(depth)
        for key in children:
            name, node = key.text(), next(children)
            if name == _MERGE_KEY:
                for source in node.items() if node.is_list else [node]:
                    inherited = source.mapping() | inherited
            elif name in entries:
                first = entries[name].key_where.line
                raise key.error(
                    f"duplicate key {quoted(name)}, first written on line {first}",
                    "Keep one of the two.",
                )
            else:
                entries[name] = Node(node.value, node.where, key.where)
        return inherited | entries

    def _alias(self, anchor: str, where: Location) -> Node:
        if anchor not in self._anchors:
            cause = f"the alias *{anchor} has no finished anchor before it"
            raise BadInput(cause, "Put text that starts with * in quotes.", where)
        node, values, characters = self._anchors[anchor]
        self._count(values, characters, where)
        return node

    def _count(self, values: int, characters: int, where: Location) -> None:
        self._values += values
        self._characters += characters
        if self._values > limits.VALUES:
            limit = f"{limits.VALUES:,} values"
        elif self._characters > limits.EXPANDED_CHARACTERS:
            limit = f"{limits.EXPANDED_CHARACTERS:,} characters"
        else:
            return
        cause = f"with its aliases expanded, the document is over the limit of {limit}"
        raise BadInput(cause, "Use fewer values or aliases.", where)

    def _where(self, start: Any, end: Any = None) -> Location:
        line = min(start.line, len(self._lines) - 1)
        width = end.column - start.column if end and end.line == start.line else 1
        return Location(self._file, self._first_line + line, start.column, width, self._lines[line])
