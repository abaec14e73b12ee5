"""Turn a Machine into the entries of its host root."""

from dataclasses import replace

from e2e_harness.machine.entries import Entry
from e2e_harness.machine.model import Machine
from e2e_harness.machine.overrides import apply_faults, apply_files
from e2e_harness.machine.templating import run_templates
from e2e_harness.machine.tree import Tree

# A fault is checked at loading and again part-way through a scenario, each time on the same tree.
_latest: list[tuple[Machine, Tree]] = []


def render(machine: Machine) -> list[Entry]:
    """The host root, parents before children. Equal machines give equal entries."""
    tree = _from_templates(replace(machine, files={}, path_faults={}))
    if machine.files or machine.path_faults:
        tree = tree.copy()
        apply_files(tree, machine.files)
        apply_faults(tree, machine.path_faults)
    return tree.entries()


def _from_templates(machine: Machine) -> Tree:
    for known, tree in _latest[:]:
        if known == machine:
            return tree
    tree = run_templates(machine)
    _latest[:] = [(machine, tree)]
    return tree
