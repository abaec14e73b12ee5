"""Print the JSON Schema of a kind of file, with which an editor completes and checks it.

`init` writes all three into .schemas/. For yaml-language-server, name one on a file's first line:

  e2e-harness schema lanes > .schemas/lanes.json
  # yaml-language-server: $schema=.schemas/lanes.json
"""

import argparse
import json
from typing import Any

from e2e_harness.inputs.forms import Form
from e2e_harness.inputs.settings import settings_form
from e2e_harness.lanes.keys import LANES_FILE
from e2e_harness.machine.description.keys import DESCRIPTION

# The title and the form of each kind. An empty description or settings file is sound.
KINDS: dict[str, tuple[str, Form[Any]]] = {
    "description": ("A machine for e2e-harness", DESCRIPTION.or_null()),
    "settings": ("The settings in e2e-harness.yaml", settings_form().or_null()),
    "lanes": ("The CI lanes in lanes.yaml", LANES_FILE),
}
_DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that every editor reads


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=KINDS, help="a machine, e2e-harness.yaml or lanes.yaml")


def run(args: argparse.Namespace) -> None:
    print(schema_text(args.kind), end="")


def schema_text(kind: str) -> str:
    title, form = KINDS[kind]
    return json.dumps({"$schema": _DRAFT, "title": title, **form.schema()}, indent=1) + "\n"
