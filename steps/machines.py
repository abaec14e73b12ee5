"""Machines and faults

A scenario starts by naming its machine. A *fault* is something that you break on purpose.
"""

from behave.runner import Context

from e2e_harness.base.errors import BadInput, Location, NotLinux
from e2e_harness.inputs.located import Node, from_value, parse_yaml
from e2e_harness.machine.vendor import vendors
from e2e_harness.steps.declare import action
from e2e_harness.steps.phrases import doc_yaml, folder_of

# For values that come from a step's own words. The adapter fills in its file and line.
_THIS_STEP = Location("")


@action('the simulated machine "{machine}"')
def simulated_machine(context: Context, machine: str) -> None:
    """Start a machine from the catalog, from a YAML description or from a capture."""
    if machine.startswith("%/") and context.e2e.settings.fixtures:
        machine = str(context.e2e.settings.fixtures / machine.removeprefix("%/"))
    _simulate(context, machine, machine, beside=machine)


@action('a simulated machine with {count:Count} "{model}" GPUs')
@action('a simulated machine with {count:Count} "{model}" GPU')
def machine_with_gpus(context: Context, count: int, model: str) -> None:
    """Start an ordinary server with those GPUs and their usual software, such as ROCm."""
    _simulate(context, _with_gpus(count, model), f"{count} x {model}")


@action("a simulated machine:")
def described_machine(context: Context) -> None:
    """Start the machine that the doc string describes in YAML."""
    description = doc_yaml(context)
    parent = description.mapping().get("extends")
    name = f"described at {description.where._replace(line=context.text.line)}"
    _simulate(
        context, description, name, beside=parent.text() if parent and parent.is_scalar else ""
    )


@action("this real machine")
def this_real_machine(context: Context) -> None:
    """Run commands on the real machine. The scenario still has its own HOME and directory."""
    context.host = context.e2e.use_real()


@action("the machine also has:")
@action("the machine changes to:")
def change_machine(context: Context) -> None:
    """Merge the doc string's YAML, such as `tools` or `faults`, into the machine's description."""
    context.host.change(doc_yaml(context))


@action('the tool "{tool}" is absent')
def tool_is_absent(context: Context, tool: str) -> None:
    """Take the tool off PATH."""
    host = context.host
    is_the_hosts = tool not in host.stand_ins and host.settings.find_program(tool)
    if not host.lacks(tool):  # as a fault, a name that matches nothing is refused
        _change(context, "tools" if is_the_hosts else "faults", tool, "absent")


@action('the tool "{tool}" is real')
def tool_is_real(context: Context, tool: str) -> None:
    """Use the host's own program, which reads the simulated machine. Its calls are still logged."""
    _change(context, "tools", tool, "real")


@action('the tool "{target}" has the fault "{fault}"')
@action('the path "{target}" has the fault "{fault}"')
def has_fault(context: Context, target: str, fault: str) -> None:
    """Break a tool or a path, with a fault such as "hung", "slow: 2", "denied" or "EIO".

    The path may be a glob. The fault also affects commands that are already running.
    """
    _change(context, "faults", target, parse_yaml(fault, _THIS_STEP.file))


@action("GPU {index:Count} is {state:w}")
def gpu_is(context: Context, index: int, state: str) -> None:
    """Make a GPU `lost`, `suspended`, `busy`, or `ok` again. GPUs count from 0."""
    _change(context, "faults", f"gpu {index}", state)


@action("GPU {index:Count} reports Xid {code:Count}")
def gpu_reports_xid(context: Context, index: int, code: int) -> None:
    """Make the GPU report that error, in the kernel's log and as an NVML event.

    Some Xids have a further effect. For example, after Xid 79 the GPU is lost.
    """
    context.host.report_xid(index, code)


@action('the fault on "{target}" is cleared')
def clear_fault(context: Context, target: str) -> None:
    """Make the path or the tool work again. Spell it as you did when you broke it."""
    machine = context.host.machine
    if target not in (*machine.path_faults, *machine.tool_faults):
        raise BadInput(f'"{target}" has no fault to clear', "Spell it as the fault was spelled.")
    _change(context, "faults", target, None)


def _with_gpus(count: int, model: str) -> Node:
    from e2e_harness.machine.description.load import load_machine

    gpus = [{"model": model, "count": count or 1}]
    vendor = vendors()[load_machine(from_value({"gpus": gpus}, _THIS_STEP)).gpus[0].vendor]
    return from_value({"gpus": gpus if count else [], **dict(vendor.usual_software)}, _THIS_STEP)


def _simulate(context: Context, machine: str | Node, name: str, beside: str = "") -> None:
    try:
        context.host = context.e2e.simulate(machine, name=name, base=folder_of(context, beside))
    except NotLinux as reason:
        context.scenario.skip(str(reason))


def _change(context: Context, key: str, name: str, value: object) -> None:
    context.host.change(from_value({key: {name: value}}, _THIS_STEP))
