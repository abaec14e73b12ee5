"""Notice a misspelt name of a file, tag or variable, which would otherwise be ignored."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from e2e_harness.base.errors import BadInput, Location


def meant(found: str, names: Iterable[str], *, likeness: float = 0.85) -> str | None:
    """The name that `found` is or resembles, whatever its letter case and punctuation."""
    import difflib

    by_letters = {_letters(name): name for name in names}
    nearest = difflib.get_close_matches(_letters(found), by_letters, n=1, cutoff=likeness)
    return by_letters[nearest[0]] if nearest else None


def is_slip(found: str, right: str) -> bool:
    """Whether `found` looks like a typo for `right`. Names with different digits never do."""
    if "*" in found or re.sub(r"\D", "", found) != re.sub(r"\D", "", right):
        return False
    is_shuffled = sorted(_letters(found)) == sorted(_letters(right))
    is_as_long = abs(len(found) - len(right)) <= 1
    return is_shuffled or (is_as_long and meant(found, [right], likeness=0.8) is not None)


def refuse_misnamed(wanted: Path, suffixes: Collection[str]) -> None:
    """Refuse a file beside `wanted` that has one of these suffixes and nearly its name."""
    try:
        names = sorted(os.listdir(wanted.parent))
    except OSError:
        return
    for name in names:
        stem, dot, suffix = name.lstrip(".").lower().partition(".")
        if dot + suffix not in suffixes:
            continue
        says_more = wanted.stem in stem and len(stem) > len(wanted.stem) + 1
        if says_more or abs(len(stem) - len(wanted.stem)) > 2:
            continue
        if name != wanted.name and meant(stem, [wanted.stem]):
            raise misnamed(wanted.parent / name, wanted.name)


def misnamed(file: Path, right_name: str) -> BadInput:
    remedy = f"Call it {right_name}. If it is something else, give it a name less like that."
    return BadInput("under this name the file would not be read", remedy, Location(str(file)))


def refuse_misspelt_variables(environ: Collection[str], ours: Collection[str]) -> None:
    """Refuse an E2E_ variable that is nearly one of `ours`, while that one is not set."""
    prefix = "E2E_"
    unset = {name.removeprefix(prefix): name for name in ours if name not in environ}
    for name in environ:
        is_stranger = name.upper().startswith(prefix) and name not in ours
        if is_stranger and (right := meant(name[len(prefix) :], unset, likeness=0.87)):
            remedy = f"Did you mean {unset[right]}? If not, set that too, even to nothing."
            raise BadInput(f"the variable {name} would have no effect", remedy)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
