"""Where a running scenario keeps its machine, stand-ins and logs, for all who look there."""

import pickle
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from e2e_harness.machine.model import Machine

FOLDER = "/run/e2e-harness"
BIN = f"{FOLDER}/bin"
STATE = f"{FOLDER}/state"
MACHINE = f"{FOLDER}/machine.pickle"
HOST_ROOT = "E2E_HOST_ROOT"  # the variable that, in host-root mode, holds what comes before them


def machine_in(root: str = "") -> "Machine":
    """The machine of the tree at `root`, as it is now."""
    with open(root + MACHINE, "rb") as file:
        machine: Machine = pickle.load(file)
    return machine
