"""The import table in docs/architecture.md is true."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCES = ("e2e_harness", "steps", "fake_tools", "drift", "examples")
# The package's own files: the public names, and the entry points for Python users.
FACES = {"__init__", "__main__", "cli", "pytest_plugin"}


def table():
    """Each part, and those that its row lets it import."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| `(?:e2e_harness/)?(\w+)(?:/|\.py)` \|[^|]*\|([^|]*)\|$", page, re.M)
    return {part: set(re.findall(r"`(\w+)`", cell)) for part, cell in rows}


def reachable(part, rows, path=()):
    assert part not in path, f"the table has a cycle: {[*path, part]}"
    return {part, "inputs"}.union(*(reachable(each, rows, (*path, part)) for each in rows[part]))


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level <= 1, "a relative import stays in its own package"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            package, _, rest = name.partition(".")
            assert package not in SOURCES[1:], f"import {name} as e2e_harness.{name}"
            if package == "e2e_harness" and rest not in ("", "__version__"):
                yield rest.partition(".")[0]


def files_by_part():
    parts = {}
    for top in SOURCES:
        for file in (ROOT / top).rglob("*.py"):
            names = file.relative_to(ROOT).with_suffix("").parts
            if "features" not in names:  # starter and example suites are users' code
                parts.setdefault(names[1] if top == "e2e_harness" else top, []).append(file)
    return parts


@pytest.mark.parametrize("part", sorted(files_by_part().keys() - FACES))
def test_a_part_imports_only_what_its_row_allows(part):
    allowed = reachable(part, table()) if part != "examples" else {"examples"}
    strays = {
        f"{file.relative_to(ROOT)} imports {other}"
        for file in files_by_part()[part]
        for other in imported_parts(file.read_text("utf-8"))
        if other not in allowed
    }
    assert strays == set()


def test_every_spelling_of_an_import_is_seen():
    source = (
        "import e2e_harness.a.x\nfrom e2e_harness import b\ndef f():\n from e2e_harness.c import x"
    )
    assert list(imported_parts(source)) == ["a", "b", "c"]
