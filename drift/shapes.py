"""Whether a live value agrees with a simulated one.

A value's shape is all of it but its digits: the base, the prefix, the padding and the unit.
"""

import re
from functools import lru_cache

from e2e_harness.drift.rules import Rule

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


@lru_cache(maxsize=4096)
def disagreement(simulated: str, live: str, rule: Rule, *, of_tool: bool = False) -> str | None:
    """What is wrong, or None. A tool pads no number, and its lone words tell of a state."""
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
    """A regular expression for the values that differ from this one only in their digits."""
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
    """Zero for what is not a number."""
    number = _NUMBER.fullmatch(value)
    return (16 if number[1] else 10) if number else 0
