"""The fields that nvidia-smi reports, which a `not-available` fault may name."""

import os
import re
from functools import cache
from typing import NamedTuple

from e2e_harness.base.releases import rows_in

_TABLE = os.path.join(os.path.dirname(__file__), "smi_fields.txt")
_EVENTS_BRANCH = 535  # the first that calls the reasons for throttling "events"


class Field(NamedTuple):
    name: str
    unit: str
    value: str
    heading: str = ""  # what the driver calls it, where that is not its name


@cache
def nvidia_fields(branch: int | None = None) -> dict[str, Field]:
    """The fields of `nvidia-smi --query-gpu`, by each of their names in lower case.

    They are those of one driver branch, or else of all.
    """
    with open(_TABLE, encoding="utf-8") as file:
        rows = [line for line in file if line.strip() and not line.startswith("#")]
    found: dict[str, Field] = {}
    for row in rows_in(None if branch is None else (branch,), rows):
        pattern, unit, value, *aliases = map(str.strip, row.split("|"))
        for name in expand(pattern):
            older = name.replace("clocks_event_reasons.", "clocks_throttle_reasons.")
            heading = older if branch is not None and branch < _EVENTS_BRANCH else name
            field = Field(name, unit, value, heading)
            found |= {key.lower(): field for key in (heading, older, *aliases)}
    return found


def nvidia_field_names() -> list[str]:
    """Each field's main name, without its aliases."""
    return list(dict.fromkeys(field.name for field in nvidia_fields().values()))


@cache
def expand(pattern: str) -> tuple[str, ...]:
    """`a.{b,c}` is `a.b` and `a.c`."""
    match = re.search(r"\{(.*?)\}", pattern)
    if not match:
        return (pattern,)
    choices = (pattern.replace(match[0], choice, 1) for choice in match[1].split(","))
    return tuple(name for choice in choices for name in expand(choice))
