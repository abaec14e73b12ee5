"""Modules, logins and reboots"""

from behave.runner import Context

from e2e_harness.steps.declare import action, then


@action("the machine reboots")
def machine_reboots(context: Context) -> None:
    """End every process, empty /run, and load the installed drivers. The disk is kept."""
    context.host.reboot()


@action("I log in again")
def log_in_again(context: Context) -> None:
    """Give later commands the groups that /etc/group now lists for the user."""
    context.host.log_in_again()


@then('the module "{name}" should be loaded')
def module_is_loaded(context: Context, name: str) -> None:
    """Check that the module is loaded, or is built into the kernel."""
    if not context.host.has_loaded(name):
        loaded = ", ".join(context.host.modules()) or "none"
        raise AssertionError(f'expected the module "{name}" to be loaded, but these are: {loaded}')


@then('the module "{name}" should not be loaded')
def module_is_not_loaded(context: Context, name: str) -> None:
    """Check that the module is not loaded. A likely typo of a GPU driver's name is an error."""
    if context.host.has_loaded(name):
        raise AssertionError(f'expected the module "{name}" not to be loaded, but it is')
