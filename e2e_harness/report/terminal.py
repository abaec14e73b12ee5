"""What a stream can show. It imports little, since `sweep` pays for it at every start."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, TextIO

from e2e_harness.report.text import visible

if TYPE_CHECKING:
    from e2e_harness.report.live import LiveBar


def live_bar(total: int, stream: TextIO) -> LiveBar | None:
    """A bar if the stream is a terminal that can redraw one."""
    if not stream.isatty() or os.environ.get("TERM") == "dumb":
        return None
    from e2e_harness.report.live import LiveBar

    return LiveBar(total, stream)


def printable(text: str, stream: TextIO) -> str:
    """The text with nothing that a terminal would obey or the stream could not encode."""
    encoding = stream.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)
