"""powershell.exe, as WSL programs use it: to ask WMI about the adapters, the CPU and the memory.

It runs the small part of the language in which such questions are put. A script that uses
anything more is a gap: no answer is guessed from a word in it.
"""

import json
import re
from fnmatch import fnmatchcase
from typing import TypeAlias

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood
from e2e_harness.fake_tools.outcomes import Answer
from e2e_harness.fake_tools.programs.layout import column_widths
from e2e_harness.fake_tools.programs.windows.system import Instance, instances, pick, said, variable
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

Value: TypeAlias = "Instance | str | int"

_SWITCHES = ("-nologo", "-noprofile", "-nop", "-noninteractive", "-noni")
_STRING = r"""'[^']*'|"(?:`.|[^"`])*\""""
_TOKEN = re.compile(rf"{_STRING}|.", re.DOTALL)
_NAMES = r"(\w+(?:\s*,\s*\w+)*)"
_INSIDE_STRING = re.compile(r"`(.)|\$\(([^()]*)\)|(\$(?:env:)?\w+)", re.DOTALL)
_DEEPEST = 20


def powershell(seen: Observed, args: Args, env: Env) -> Answer:
    words = list(args)
    while words and words[0].lower() in (*_SWITCHES, "-executionpolicy"):
        del words[: 1 if words[0].lower() in _SWITCHES else 2]
    if words and words[0].lower() in ("-command", "-c"):
        del words[0]
    if not words:
        raise NotUnderstood
    return said(*_printed(_Script(seen.machine).run(" ".join(words))))


def _match(pattern: str, text: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL)


def _split(text: str, separators: str) -> list[str]:
    """Split where a separator is outside all quotes and brackets."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "{")) - (token in (")", "}"))
        if not 0 <= depth <= _DEEPEST:
            raise NotUnderstood
        if depth == 0 and len(token) == 1 and token in separators:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def _instance(value: Value) -> Instance:
    if not isinstance(value, dict):
        raise NotUnderstood
    return value


def _text(value: Value) -> str:
    if isinstance(value, dict):
        raise NotUnderstood
    return str(value)


class _Script:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.variables: dict[str, list[Value]] = {}

    def run(self, script: str) -> list[Value]:
        return [value for statement in _split(script, ";\n") for value in self.statement(statement)]

    def statement(self, text: str) -> list[Value]:
        if found := _match(r"\$(\w+)\s*=\s*(.+)", text):
            self.variables[found[1].lower()] = self.pipeline(found[2])
            return []
        if found := _match(r"foreach\s*\(\$(\w+) in (.+?)\)\s*\{(.*)\}", text):
            return self.each(found[1], self.pipeline(found[2]), found[3])
        if found := _match(r"if\s*\((\$\w+)\)\s*\{(.*)\}", text):
            return self.run(found[2]) if any(self.source(found[1])) else []
        return self.pipeline(text)

    def each(self, name: str, values: list[Value], body: str) -> list[Value]:
        results = []
        for value in values:
            self.variables[name.lower()] = [value]
            results += self.run(body)
        return results

    def pipeline(self, text: str) -> list[Value]:
        first, *stages = _split(text, "|") or [""]
        values = self.source(first)
        for stage in stages:
            values = self.stage(stage, values)
        return values

    def source(self, text: str) -> list[Value]:
        wmi = r"(?:Get-CimInstance|Get-WmiObject|gcim|gwmi)\s+(?:-Class(?:Name)?\s+)?(\w+)"
        if found := _match(rf"{wmi}(?:\s+-Property\s+{_NAMES})?", text):
            return [*instances(self.machine, found[1])]
        if found := _match(r"(\(.+\)|\$\w+)\.(\w+)", text):
            return [pick(_instance(value), found[2])[1] for value in self.source(found[1])]
        if found := _match(r"\((.+)\)|(?:Write-Output|echo)\s+(.+)", text):
            return self.pipeline(found[1]) if found[1] else self.source(found[2])
        if found := _match(r"\$env:(\w+)", text):
            return [variable(self.machine, found[1])]
        if text.startswith("$") and text[1:].lower() in self.variables:
            return self.variables[text[1:].lower()]
        if _match(_STRING, text):
            return [text[1:-1] if text[0] == "'" else _INSIDE_STRING.sub(self.expand, text[1:-1])]
        raise NotUnderstood

    def expand(self, found: re.Match[str]) -> str:
        if found[1]:
            return {"t": "\t", "n": "\n", "r": "\r"}.get(found[1], found[1])
        return " ".join(map(_text, self.source(found[2] or found[3] or "")))

    def stage(self, text: str, values: list[Value]) -> list[Value]:
        if found := _match(r"(?:Where-Object|where|\?)\s*\{(.*)\}", text):
            return [value for value in values if self.holds(found[1], value)]
        if found := _match(r"(?:ForEach-Object|foreach|%)\s*\{(.*)\}", text):
            return self.each("_", values, found[1])
        select = r"(?:Select-Object|select)(?:\s+-First\s+(\d{1,9}))?"
        if found := _match(rf"{select}(?:\s+(-ExpandProperty\s+|-Property\s+|){_NAMES})?", text):
            return _selected(values[: int(found[1] or len(values))], found[2], found[3])
        if found := _match(r"ConvertTo-Json(\s+-Compress)?", text):
            return [_json(values, compress=bool(found[1]))] if values else []
        raise NotUnderstood

    def holds(self, condition: str, value: Value) -> bool:
        """Comparisons joined by -and and -or, which PowerShell takes from left to right."""
        self.variables["_"] = [value]
        one = rf"\s*(\$_\.\w+)\s+-(not)?(match|like|eq|ne)\s+({_STRING})\s*(-or|-and|$)"
        if not _match(f"(?:{one})+", condition):
            raise NotUnderstood
        result, joiner = False, "-or"
        for left, negated, operator, right, following in re.findall(one, condition, re.IGNORECASE):
            texts = (_text(self.source(side)[0]) for side in (left, right))
            true = _compare(operator.lower(), *texts) != bool(negated)
            result = result or true if joiner == "-or" else result and true
            joiner = following.lower()
        return result


def _compare(operator: str, left: str, right: str) -> bool:
    if operator == "match":
        try:
            return bool(re.search(right, left, re.IGNORECASE))
        except re.error:
            raise NotUnderstood from None
    if operator == "like":
        return fnmatchcase(left.lower(), right.lower())
    return (left.lower() == right.lower()) == (operator == "eq")


def _selected(values: list[Value], option: str | None, names: str | None) -> list[Value]:
    if not names:
        return values
    if option and option.lower().startswith("-expand"):
        return [pick(_instance(value), names)[1] for value in values]
    wanted = re.findall(r"\w+", names)
    return [dict(pick(_instance(value), name) for name in wanted) for value in values]


def _json(values: list[Value], *, compress: bool) -> str:
    """As PowerShell does, print a single object without a list around it."""
    value = values[0] if len(values) == 1 else values
    if compress:
        text = json.dumps(value, separators=(",", ":"))
    else:
        text = json.dumps(value, indent=4, separators=(",", ":  "))
    return text.replace("&", r"\u0026").replace("\n", "\r\n")


def _printed(values: list[Value]) -> list[str]:
    """Objects with few properties make a table, with numbers to the right; the others a list."""
    if not values or not isinstance(values[0], dict):
        return [_text(value) for value in values]
    objects = [_instance(value) for value in values]
    names = list(objects[0])
    if len(names) > 4:
        width = max(map(len, names))
        blocks = ([*(f"{k:<{width}} : {v}" for k, v in each.items()), ""] for each in objects)
        return ["", "", *(row for block in blocks for row in block), "", ""]
    rows = [names, ["-" * len(name) for name in names]]
    rows += [[str(pick(each, name)[1]) for name in names] for each in objects]
    widths = column_widths(rows)
    sides = [">" if isinstance(value, int) else "<" for value in objects[0].values()]
    layout = " ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return ["", *(layout.format(*row) for row in rows), "", ""]
