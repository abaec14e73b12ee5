"""Turn names, patterns and files into the list of machines to try."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from e2e_harness.base import errors
from e2e_harness.base.errors import BadInput
from e2e_harness.machine.description.catalog import catalog_names


def choose_machines(
    wanted: Sequence[str], unwanted: Sequence[str] = (), base: Path | None = None
) -> list[str]:
    """The wanted machines, or else the whole catalog. A bad one is refused before any runs.

    Each item is a MACHINE, a pattern over the catalog such as `mi3*`, or several with commas.
    Files start at `base`, by default the current directory.
    """
    base = base or Path.cwd()
    chosen = list(_expand(wanted, base)) if wanted else catalog_names()
    left_out = set(_expand(unwanted, base))
    if machines := [machine for machine in dict.fromkeys(chosen) if machine not in left_out]:
        return machines
    raise BadInput("--skip leaves no machine to sweep", "Skip fewer.")


def _expand(items: Sequence[str], base: Path) -> Iterator[str]:
    for item in items:
        whole = item.lstrip().startswith("{") or os.path.exists(base / item)
        for part in [item] if whole else item.split(","):
            yield from _machines_for(part.strip(), base)


def _machines_for(item: str, base: Path) -> list[str]:
    from e2e_harness.host.image import image_for  # Linux only, unlike the lanes that import us
    from e2e_harness.machine.description.sources import unknown_machine

    if item.startswith("{") or os.path.exists(base / item) or item.endswith((".yaml", ".yml")):
        image_for(item, base).release()
        return [item]
    names = catalog_names()
    if matches := [name for name in names if fnmatchcase(name, item.casefold())]:
        return matches
    if set(item) & set("*?[") and ": " not in item:
        cause = f"no catalog machine matches {errors.quoted(item)}"
        raise BadInput(cause, "List them with `e2e-harness machines`.")
    raise unknown_machine(item)
