"""Escape, shorten and format text for reports, so that programs' output never becomes markup."""

import re
from collections.abc import Callable

# What XML forbids, what a terminal obeys, what reorders a line, and bytes that were not UTF-8.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_BYTES = range(0xDC80, 0xDD00)  # how "surrogateescape" holds the bytes 0x80 to 0xff
_MARKDOWN = re.compile(r"[\\`*_\[\]|~$#!]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def visible(text: str) -> str:
    r"""Spell out control characters and undecodable bytes, as `\x1b`. Tabs and newlines stay."""
    return _UNPRINTABLE.sub(_spell, text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """Spell out only what UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub(_spell, text)


def map_texts(change: Callable[[str], str], value: object) -> object:
    """Apply `change` to every text in JSON data, keys included."""
    if isinstance(value, dict):
        return {change(key): map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def clip(text: str, limit: int) -> str:
    """Keep both ends of a long text, and say how much is gone."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters left out ...]\n{text[-half:]}"


def first_line(text: str, limit: int = 200) -> str:
    """The first line that says something, made visible and cut to fit a table."""
    line = text.strip().partition("\n")[0].rstrip()
    return visible(line if len(line) <= limit else line[: limit - 3] + "...")


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def markdown_line(text: str, limit: int = 200) -> str:
    """One line that Markdown shows as it is, in a heading, a list or a table's cell."""
    return _MARKDOWN.sub(r"\\\g<0>", first_line(text, limit)).translate(_ENTITIES)


def markdown_block(text: str) -> str:
    """A code block whose fence is longer than any run of backticks inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{visible(text).rstrip()}\n{fence}"


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code <= 0xFF or code in _ESCAPED_BYTES:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}"
