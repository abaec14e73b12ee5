"""Where a running stand-in finds its scenario's machine and state."""

import os
import pickle
from pathlib import Path

from e2e_harness.machine.model import Machine

FOLDER = "/run/e2e-harness"
BIN = f"{FOLDER}/bin"
STATE = f"{FOLDER}/state"
MACHINE = f"{FOLDER}/machine.pickle"
HOST_ROOT = "E2E_HOST_ROOT"
SCRIPT_START = "#!/bin/sh\n# An e2e-harness stand-in.\n"


def host_root() -> str:
    """What comes before a simulated path: nothing in namespaces, the tree in host-root mode."""
    return os.environ.get(HOST_ROOT, "")


def current_machine() -> Machine | None:
    """The machine as it is now, faults included, or None outside a scenario."""
    try:
        machine: Machine = pickle.loads(Path(host_root() + MACHINE).read_bytes())
    except FileNotFoundError:
        return None
    return machine


def state_folder() -> Path:
    """Where calls are logged."""
    return Path(host_root() + STATE)
