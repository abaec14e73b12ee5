"""A failure as plain text, told the same way in the terminal, in JUnit and in Markdown."""

from __future__ import annotations

from e2e_harness.report.results import Result
from e2e_harness.report.text import clip


def evidence(result: Result, limit: int | None = None) -> str:
    """The steps, reason, output, tool calls and rerun line, each cut to `limit` characters."""
    width = max((len(step.status) for step in result.steps), default=0)
    sections = [
        ("", "\n".join(f"{step.status:<{width}}  {step.text}" for step in result.steps)),
        ("", result.reason),
        ("Output:\n", "" if result.output.strip() in result.reason else result.output),
        ("Tool calls:\n", "\n".join(result.calls)),
        ("Run it again:\n", result.rerun),
    ]
    return "\n\n".join(
        heading + (clip(text, limit) if limit else text).rstrip()
        for heading, text in sections
        if text.strip()
    )


def location(result: Result) -> str:
    return f"{result.feature}:{result.line}" if result.line else result.feature
