"""Write a description as one line, which a person can read and paste into a shell."""

import json
import re
from typing import Any

from e2e_harness.explore.hunt.variations import Description

_PLAIN_TEXT = re.compile(r"(?!(?:true|false|null)$)[A-Za-z/][\w./-]*")


def tidied(description: Description) -> Description:
    """The description as a person would write it: one GPU has no `count`."""
    entries = []
    for entry in description.get("gpus", []):
        if isinstance(entry, dict) and entry["count"] == 1:
            entry = {key: value for key, value in entry.items() if key != "count"}
            if list(entry) == ["model"] and isinstance(entry["model"], str):
                entry = entry["model"]
        entries.append(entry)
    return description | {"gpus": entries} if entries else description


def in_one_line(value: Any) -> str:
    """YAML in braces, with no quotes that a shell would need to escape."""
    if isinstance(value, dict):
        pairs = (f"{in_one_line(key)}: {in_one_line(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(in_one_line, value))}]"
    return value if isinstance(value, str) and _PLAIN_TEXT.fullmatch(value) else json.dumps(value)
