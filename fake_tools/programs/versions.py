"""The version that a tool gives for itself, which is that of its installed package."""

from e2e_harness.fake_tools.options import NotUnderstood
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine


def version_of(package: str, machine: Machine) -> str:
    """The package's version without its epoch and revision, such as 3.10.0 for 1:3.10.0-2."""
    if not (installed := software.packages(machine).get(package)):
        raise NotUnderstood
    return installed.version.rpartition(":")[2].partition("-")[0]
