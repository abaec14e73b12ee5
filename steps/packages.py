"""Packages and downloads"""

import base64

from behave.runner import Context

from e2e_harness.base.errors import Location, NothingToCheck, unknown
from e2e_harness.inputs.located import from_value
from e2e_harness.inputs.text import read_bytes
from e2e_harness.steps.checks import expect
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.paths import literal_path
from e2e_harness.steps.phrases import doc_string


@action('the URL "{url}" serves "{path}"')
@action('the URL "{url}" serves:')
def url_serves(context: Context, url: str, path: str | None = None) -> None:
    """Make `curl` and `wget` get that file from the URL, or the doc string and a line ending."""
    host = context.host
    if path is None:
        content = f"{doc_string(context)}\n".encode()
    else:
        content = read_bytes(host.path(literal_path(context, path)))
    served = {host.expand(url): {"base64": base64.b64encode(content).decode()}}
    host.change(from_value({"urls": served}, Location("")))


@then('the package "{name}" should be installed')
def package_is_installed(context: Context, name: str) -> None:
    """Check that the package is fully installed. A half-configured one does not count."""
    state = _state_of(context, name)
    expect(state == "installed", f"expected the package {name} to be installed; it is {state}")


@then('the package "{name}" should not be installed')
def package_is_not_installed(context: Context, name: str) -> None:
    """Check that the package is not installed.

    A name that the machine could never have is an error, because the check could not fail.
    """
    from e2e_harness.machine import repository, software

    state, machine = _state_of(context, name), context.host.machine
    known = {*repository.offers(machine), *software.implied_packages(machine), *machine.packages}
    planted = (answer.then for tool in machine.tools.values() for answer in tool.answers)
    known.update(name for change in planted for name in change.get("packages") or ())
    if name not in known:
        hint = unknown("package", name, sorted(known)).remedy
        raise NothingToCheck(f'there is nothing to check: no package "{name}" is known. {hint}')
    expect(state != "installed", f"expected the package {name} not to be installed")


def _state_of(context: Context, name: str) -> str:
    from e2e_harness.machine import software

    if not context.host.simulated:
        raise NothingToCheck("there is nothing to check: only a simulated machine lists packages")
    machine = context.host.machine
    if name not in software.packages(machine):
        return "not"
    return software.unconfigured(machine).get(name, "installed")
