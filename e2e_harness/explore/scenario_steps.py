"""Write the Gherkin steps that the scenarios of a sweep and of a hunt have in common."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from e2e_harness.host.wrappers import PYTHONS, SHELLS

LEFT_OUT = "[... "  # marks where a long output has lost its middle
_LONGEST_EXPECTATION = 100


def program_name(argv: Sequence[str]) -> str:
    """What to call a command in a scenario's title. For `python x.py`, that is the script."""
    first = os.path.basename(argv[0])
    rest = [word for word in argv[1:3] if word != "-m"]
    runs_a_script = re.fullmatch(f"{PYTHONS}|{SHELLS}|node|perl|ruby", first)
    if runs_a_script and rest and re.fullmatch(r"[\w./][\w./-]*", rest[0]):
        return os.path.basename(rest[0]) or first
    return first


def steps_to_run(machine: str, argv: Sequence[str], *, needs_folder: bool = False) -> Iterator[str]:
    """The Given and When of a scenario that repeats a trial.

    It enters the current folder if the command names a file there, or with `needs_folder`.
    """
    if machine.startswith("{"):
        yield "  Given a simulated machine:"
        yield from _doc_string(machine)
    else:
        name = os.path.abspath(machine) if os.path.isfile(machine) else machine
        yield f'  Given the simulated machine "{name}"'
    if needs_folder or any(os.path.exists(word) and not os.path.isabs(word) for word in argv):
        yield f'  And I cd to "{os.getcwd()}"'  # a scenario starts in an empty folder
    if all(word.isprintable() and not word.startswith(("~/", "%/")) for word in argv):
        yield f"  When I run `{shlex.join(argv)}`"
    else:  # a step is one line, and gives those two prefixes a meaning
        yield "  When I run `sh`"
        yield from _doc_string(f"exec {shlex.join(argv)} < /dev/null")


def _doc_string(text: str) -> Iterator[str]:
    quotes = "'''" if '"""' in text else '"""'
    yield from (f"    {line}" for line in (quotes, *text.split("\n"), quotes))


def can_be_expected(line: str) -> bool:
    """Whether a step can hold the line between quotes, as it is."""
    text = line.strip()
    plain = text.isprintable() and not any(part in text for part in ('"', "\\", "${", LEFT_OUT))
    return plain and len(text) <= _LONGEST_EXPECTATION and any(map(str.isalnum, text))


def how_many(count: int, noun: str) -> str:
    """Write a count as a step reads it, with no comma between the thousands."""
    return f"{count} {noun}{'s' * (count != 1)}"
