"""The forms that values take in our YAML files. Each reads a value, and describes it to editors.

A loader keeps its keys in a table of `Key`, and `e2e-harness schema` prints those same tables.
A schema is built only when it is asked for. It accepts every spelling that its reader does, such
as "8" in quotes, and leaves to the reader what depends on another value.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Generic, TypeVar

from e2e_harness.base.errors import quoted
from e2e_harness.inputs import located
from e2e_harness.inputs.located import Node

T = TypeVar("T")
U = TypeVar("U")
Schema = dict[str, Any]

_IGNORING_CASE = "(?i)"
# To us every scalar is text, but an editor's parser takes text like this for another type.
_NOT_TEXT_TO_YAML = {"integer": ("1",), "number": ("3.1", "1:00.0"), "boolean": ("true",)}


class Form(Generic[T]):
    """Call it to read a node. `schema()` gives the JSON Schema of what it accepts."""

    def __init__(self, read: Callable[[Node], T], schema: Callable[[], Schema]) -> None:
        self._read = read
        self.schema = schema

    def __call__(self, node: Node) -> T:
        return self._read(node)

    def reader(self, read: Callable[[Node], U]) -> Form[U]:
        """The same form, read by a function that checks or converts more. Works as a decorator."""
        return Form(read, self.schema)

    def or_null(self) -> Form[T | None]:
        return Form(lambda node: None if node.is_null else self(node), lambda: _or_null(self))


class Key(Form[Any]):
    """A row in a table of keys: the form of its value, and a sentence for an editor to show."""

    def __init__(self, form: Form[Any], meaning: str) -> None:
        super().__init__(form._read, lambda: {"description": meaning, **form.schema()})
        self.form = form
        self.meaning = meaning


Keys = Mapping[str, Key]


def spelt(pattern: str, remedy: str = "") -> Form[str]:
    """Text that fits a pattern, for a reader that refuses other text in its own words."""
    return Form(Node.text, lambda: _fitting(pattern, remedy))


def matching(pattern: str, what: str, example: str) -> Form[str]:
    """Text that fits a pattern. The pattern must mean the same in JavaScript, but for `(?i)`."""
    remedy = f"Write it like {example}."

    def read(node: Node) -> str:
        text = node.text().strip()
        if not re.fullmatch(pattern, text, re.ASCII):
            raise node.error(f"{quoted(text)} is not {what}", remedy)
        return text

    return spelt(pattern, remedy).reader(read)


def between(minimum: int, maximum: int | None = None) -> Form[int]:
    def schema() -> Schema:
        digits = _fitting(_IGNORING_CASE + located.INTEGER, "Write a whole number.")
        limits = {"minimum": minimum} | ({} if maximum is None else {"maximum": maximum})
        return digits | {"type": ["integer", "string"]} | limits

    return Form(lambda node: node.integer(minimum, maximum), schema)


def one_of(words: Collection[str], what: str) -> Form[str]:
    """One of these words, in any letter case."""
    return Form(lambda node: node.choice(words, what), lambda: choice_schema(words))


def choice_schema(words: Collection[str]) -> Schema:
    """Editors offer the words of an `enum`, and the pattern lets their other cases through."""
    pattern = "|".join(word.replace(".", r"\.") for word in words)
    in_any_case = _fitting(_IGNORING_CASE + pattern, f"Write one of: {', '.join(words)}.")
    return {"anyOf": [{"type": "string", "enum": list(map(str, words))}, in_any_case]}


def suggesting(words: Callable[[], Iterable[str]]) -> Form[str]:
    """Any text. Editors offer these words."""
    return Form(Node.text, lambda: {"anyOf": [{"enum": list(words())}, TEXT.schema()]})


def either(*forms: Form[Any]) -> Form[Node]:
    """Any of these forms. It gives the node itself, so add a `reader` that tells them apart."""

    def schema() -> Schema:
        schemas = (form.schema() for form in forms)
        return {"anyOf": [each for whole in schemas for each in whole.get("anyOf", [whole])]}

    return Form(lambda node: node, schema)


def list_of(item: Form[T]) -> Form[tuple[T, ...]]:
    return Form(
        lambda node: tuple(map(item, node.items())),
        lambda: {"type": "array", "items": item.schema()},
    )


def one_or_many(item: Form[T]) -> Form[tuple[T, ...]]:
    return either(item, list_of(item)).reader(lambda node: tuple(map(item, node.one_or_many())))


def map_of(value: Form[T], name: Form[str] | None = None) -> Form[dict[str, T]]:
    """A map whose keys the user chooses."""

    def read(node: Node) -> dict[str, T]:
        entries = node.mapping().items()
        return {(name or TEXT)(Node(key, each.key_where)): value(each) for key, each in entries}

    def schema() -> Schema:
        names = {"propertyNames": name.schema()} if name else {}
        return {"type": "object", **names, "additionalProperties": value.schema()}

    return Form(read, schema)


def record(
    keys: Keys, *, required: Collection[str] = (), nullable: bool = True
) -> Form[dict[str, Any]]:
    """A map with these keys. If it is `nullable`, an optional key that is null is left out."""
    may_be_null = keys.keys() - required if nullable else set()

    def read(node: Node) -> dict[str, Any]:
        entries = node.mapping(keys, required=required).items()
        return {k: keys[k](v) for k, v in entries if not (v.is_null and k in may_be_null)}

    def schema() -> Schema:
        known = {k: _or_null(key) if k in may_be_null else key.schema() for k, key in keys.items()}
        needed = {"required": list(required)} if required else {}
        return {"type": "object", "properties": known, **needed, "additionalProperties": False}

    return Form(read, schema)


def _or_null(form: Form[Any]) -> Schema:
    schema = form.schema()
    if "anyOf" in schema:
        return schema | {"anyOf": [*schema["anyOf"], {"type": "null"}]}
    types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    return schema | {"type": list(dict.fromkeys([*types, "null"]))}


def _fitting(pattern: str, remedy: str) -> Schema:
    others = [
        kind
        for kind, samples in _NOT_TEXT_TO_YAML.items()
        if any(re.fullmatch(pattern, sample) for sample in samples)
    ]
    unsigned = {"minimum": 0} if "integer" in others and not re.fullmatch(pattern, "-1") else {}
    if pattern.startswith(_IGNORING_CASE):  # JSON Schema's patterns have no flags
        letters = r"\\.|\[([^]]*[a-z][^]]*)\]|([A-Za-z])"
        pattern = re.sub(letters, _in_both_cases, pattern.removeprefix(_IGNORING_CASE))
    message = {"patternErrorMessage": remedy} if remedy else {}
    return {"type": ["string", *others], "pattern": rf"^\s*(?:{pattern})\s*$"} | unsigned | message


def _in_both_cases(found: re.Match[str]) -> str:
    letters = found[1] or found[2]
    return f"[{letters}{letters.swapcase()}]" if letters else found[0]


TEXT = Form(Node.text, lambda: {"type": ["string", "number", "boolean"]})
BOOLEAN = spelt(_IGNORING_CASE + "|".join(located.BOOLEANS), "Write true or false.").reader(
    Node.boolean
)
SIZE = spelt(_IGNORING_CASE + located.SIZE, "Write a size, such as 192 GiB.").reader(Node.size)
