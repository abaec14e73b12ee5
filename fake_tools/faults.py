"""What tool faults do to an answer, and to the process that gives it."""

import os
import signal
import time
from dataclasses import replace

from e2e_harness.fake_tools.outcomes import Answer
from e2e_harness.fake_tools.registry import VLLM
from e2e_harness.machine.faults import ToolFault, ToolFaultKind
from e2e_harness.machine.model import DriverState, Machine

READINGS = ("clocks", "fan", "memory", "power", "temperature", "utilization")


def check(machine: Machine) -> None:
    """Raise BadInput for a fault that would change nothing."""
    from e2e_harness.inputs.errors import BadInput, unknown

    for tool, fault in machine.tool_faults.items():
        if tool == VLLM and fault.kind is ToolFaultKind.CUT_OFF:
            raise BadInput("vllm is a server, with no answer to cut off", "Use killed or fails.")
        for field in fault.fields:
            if field not in _fields(tool):
                raise unknown(f"field of {tool}", field, _fields(tool))


def _fields(tool: str) -> tuple[str, ...]:
    if tool != "nvidia-smi":
        return READINGS
    from e2e_harness.fake_tools.programs.nvidia_fields import field_names

    return (*READINGS, *field_names())


def unavailable(machine: Machine, tool: str) -> tuple[str, ...]:
    """The fields, or whole kinds of reading, that a fault takes from this tool."""
    fault = machine.tool_faults.get(tool)
    if fault and fault.kind is ToolFaultKind.NOT_AVAILABLE:
        return fault.fields or READINGS
    return ()


def without_drivers(machine: Machine) -> Machine:
    """The machine as a tool sees it when it cannot reach the driver."""
    drivers = {
        vendor: replace(driver, state=DriverState.NOT_LOADED) if driver.loaded else driver
        for vendor, driver in machine.drivers.items()
    }
    return replace(machine, drivers=drivers, wsl=machine.wsl and replace(machine.wsl, dxg=False))


def cut_off(answer: Answer, fault: ToolFault) -> Answer:
    """The answer with the end of its stdout lost. The exit status does not betray it."""
    data = os.fsencode(answer.stdout)
    length = len(data) // 2 if fault.length is None else fault.length
    return answer._replace(stdout=os.fsdecode(data[:length]))


def suffer(fault: ToolFault) -> None:
    """Do to this process what a slow, hung or killed tool does before it answers."""
    if fault.kind is ToolFaultKind.SLOW:
        time.sleep(fault.seconds)
    elif fault.kind is ToolFaultKind.HUNG:
        while True:
            signal.pause()
    elif fault.kind is ToolFaultKind.KILLED:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        number = signal.Signals[f"SIG{fault.signal.removeprefix('SIG')}"]
        if number not in (signal.SIGKILL, signal.SIGSTOP):
            signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.raise_signal(number)
