"""Readers for the values of vLLM's flags. Each raises ValueError for a text that vLLM refuses."""

import json
import re
from collections.abc import Callable
from typing import Any

AUTO = -1
_SIZE = re.compile(r"(\d+(?:\.\d+)?)([kmgt])|(\d+)([KMGT])")
_STRING_OR_BARE_SIZE = re.compile(r'"(?:[^"\\]|\\.)*"|(\b\d+(?:\.\d+)?[kmgtKMGT]\b)')


def size(text: str) -> int:
    """`32k` is 32000 and `32K` is 32768. Only the lower-case units take a fraction."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        return int(text)
    decimal, decimal_unit, binary, binary_unit = match.groups()
    if decimal:
        return int(float(decimal) * 1000 ** ("kmgt".index(decimal_unit) + 1))
    return int(int(binary) * 1024 ** ("KMGT".index(binary_unit) + 1))


def size_or_auto(text: str) -> int:
    return AUTO if text.strip().lower() == "auto" else size(text)


def json_value(text: str) -> Any:
    """JSON, in which a bare size such as `80m` is a number."""
    return json.loads(
        _STRING_OR_BARE_SIZE.sub(lambda found: str(size(found[1])) if found[1] else found[0], text)
    )


def json_or_text(text: str) -> Any:
    bare = text.strip()
    return json.loads(text) if bare.startswith("{") and bare.endswith("}") else text


def loose(text: str) -> Any:
    """The value of a dotted key: JSON if it can be, else a size, else the text itself."""
    readers: tuple[Callable[[str], Any], ...] = (json.loads, size)
    for read in readers:
        try:
            return read(text)
        except ValueError:
            continue
    return text


def backend_name(text: str) -> str:
    return text.lower().replace("-", "_")


def or_none(read: Callable[[str], Any]) -> Callable[[str], Any]:
    """`read`, for a flag that "None" or an empty word leaves unset."""

    def optional(text: str) -> Any:
        return None if text in ("", "None") else read(text)

    optional.__name__ = read.__name__  # argparse names the type in its message
    return optional
