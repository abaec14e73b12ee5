"""JSON output

These steps read the last command's stdout as JSON. PATH joins keys and list positions with dots, as
in "gpus.0.name". An empty PATH means the whole document.
"""

import json
from typing import Any

from behave.runner import Context

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.host.base import Host
from e2e_harness.steps.checks import expect, finished, last_command, planted_gpus, something
from e2e_harness.steps.declare import then
from e2e_harness.steps.phrases import text_of

_LARGEST_BYTES = 64 * 2**20
_MOST_KEYS_SHOWN = 20


@then('the JSON output at "{path:Text}" should be "{text:Text}"')
def is_text(context: Context, path: str, text: str) -> None:
    """Compare the value as text. A value that is not a string is written as JSON, such as "8"."""
    found, wanted = _as_text(json_at(context.host, path)), text_of(context.host, text)
    expect(found == wanted, f'expected {quoted(wanted)} at "{path}", got {quoted(found)}')


@then('the JSON output at "{path:Text}" should be {value:JsonWord}')
def is_value(context: Context, path: str, value: str) -> None:
    """Compare with a number, true, false or null. The string "8" does not equal the number 8."""
    found, wanted = json_at(context.host, path), json.loads(value)
    same = found == wanted and isinstance(found, bool) == isinstance(wanted, bool)
    expect(same, f'expected {value} at "{path}", got {quoted(json.dumps(found))[1:-1]}')


@then('the JSON output at "{path:Text}" should contain "{text:Text}"')
def has_text(context: Context, path: str, text: str) -> None:
    """Look for the text as part of a string, as an item of a list, or as a key of an object."""
    found, wanted = json_at(context.host, path), something(text_of(context.host, text))
    whole = _as_text(found)
    within = list(map(_as_text, found)) if isinstance(found, list | dict) else whole
    expect(wanted in within, f'expected {quoted(wanted)} in "{path}", got {quoted(whole)}')


@then('the JSON output at "{path:Text}" should have {count:Count} items')
@then('the JSON output at "{path:Text}" should have {count:Count} item')
@then("the JSON output should have {count:Count} items")
def has_items(context: Context, count: int, path: str = "") -> None:
    """Count the items of a list, or the keys of an object."""
    found = json_at(context.host, path)
    if not isinstance(found, list | dict):
        raise AssertionError(f'expected a list at "{path}", got {quoted(_as_text(found))}')
    expect(len(found) == count, f'expected {count} items at "{path}", got {len(found)}')


@then('the JSON output at "{path:Text}" should have an item for each GPU')
@then("the JSON output should have an item for each GPU")
def has_item_for_each_gpu(context: Context, path: str = "") -> None:
    """Check that there are as many items as the machine has GPUs. This fails if it has none."""
    has_items(context, planted_gpus(context.host), path)


def json_at(host: Host, path: str = "") -> Any:
    """The value at `path` in the last command's JSON. A path that leads nowhere fails."""
    out = finished(last_command(host)).out
    if out.size > _LARGEST_BYTES:
        raise BadInput(f"{out.size:,} bytes of output is too much to read as JSON", "Print less.")
    try:
        value = json.loads(out.text())
    except ValueError as error:
        raise AssertionError(f"expected JSON on stdout: {error}") from None
    keys = path.split(".") if path else []
    for depth, key in enumerate(keys):
        value = _child(value, key, ".".join(keys[:depth]) or "the top")
    return value


def _child(value: Any, key: str, where: str) -> Any:
    if isinstance(value, dict) and key in value:
        return value[key]
    expect("[" not in key, f'the JSON has no "{key}". Write a position after a dot, as in "gpus.0"')
    if isinstance(value, dict):
        keys = ", ".join(list(value)[:_MOST_KEYS_SHOWN]) or "none"
        raise AssertionError(f'the JSON has no "{key}" at {where}; its keys are: {keys}')
    expect(
        isinstance(value, list), f'the JSON has no "{key}": {where} is {quoted(_as_text(value))}'
    )
    exists = key.removeprefix("-").isdecimal() and -len(value) <= int(key) < len(value)
    expect(exists, f'the JSON has no item "{key}": {where} is a list of {len(value)}')
    return value[int(key)]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
