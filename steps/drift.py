"""Drift

*Drift* is a difference between a real machine and its simulation. These steps run `e2e-harness
drift` on the scenario's machine, and put its findings in the reports.
"""

import sys

from behave.runner import Context

from e2e_harness.base.errors import ExitStatus, HarnessError, NothingToCheck
from e2e_harness.drift.accepted import FILE_NAME
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.phrases import folder_of

_DRIFT = (sys.executable, "-P", "-m", "e2e_harness", "drift")


@action("I compare this machine with its simulated twin")
def compare_with_twin(context: Context) -> None:
    """Compare the machine with a simulation of the hardware that is detected on it."""
    _compare(context)


@action('I compare this machine with the simulated machine "{machine}"')
def compare_with(context: Context, machine: str) -> None:
    """Compare the machine with the named one. Different GPU models or counts are drift too."""
    name = context.host.expand(machine)
    file = folder_of(context, name) / name
    _compare(context, "--", str(file) if file.is_file() else name)


@then("there should be no drift")
def no_drift(context: Context) -> None:
    """Check that the comparison found no drift, other than what drift-accepted.yaml lists."""
    comparison = getattr(context, "drift", None)
    if comparison is None:
        raise NothingToCheck("nothing was compared: say `When I compare this machine with ...`")
    if comparison.exit_status != ExitStatus.OK:
        findings = comparison.stdout
        raise AssertionError(f"the simulation has drifted\n{findings[findings.find('drift: ') :]}")


def _compare(context: Context, *arguments: str) -> None:
    accepted = context.e2e.settings.root / FILE_NAME
    options = ["--accept", str(accepted)] if accepted.exists() else []
    command = context.host.run([*_DRIFT, *options, *arguments])
    if command.exit_status not in (ExitStatus.OK, ExitStatus.FAILED) or not command.stdout:
        raise HarnessError(f"the machines could not be compared: {command.stderr}")
    context.drift = command
    context.e2e.notes.append(command.stdout)
