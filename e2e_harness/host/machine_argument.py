"""Spell a running machine as the MACHINE of a command line, for the line that reproduces a run."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from e2e_harness.host.image import Spec
from e2e_harness.inputs.located import Node, from_value
from e2e_harness.machine.description.load import describe
from e2e_harness.machine.description.sources import IN_CODE, in_braces
from e2e_harness.machine.model import Machine


def machine_argument(spec: Spec | Machine, base: Path, changes: Sequence[Node]) -> str:
    """The MACHINE argument that gives `spec` with these changes."""
    if isinstance(spec, str | os.PathLike):
        name = os.fspath(spec)
        if not (description := in_braces(name)):
            name = os.path.relpath(base / name) if (base / name).is_file() else name
            if not changes:
                return name
            description = from_value({"extends": name}, IN_CODE)
    else:
        written = spec if isinstance(spec, Node | Mapping) else describe(spec)
        description = from_value(written, IN_CODE)
    for fragment in changes:
        description = fragment.merged_over(description)
    return json.dumps(description.plain() or {}, ensure_ascii=False)
