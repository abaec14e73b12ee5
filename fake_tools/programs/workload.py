"""The process that the monitoring tools show on a busy GPU."""

from e2e_harness.machine.model import Gpu, GpuState, Machine

PID = 2**22 + 1  # above the kernel's limit, so that a program that kills it hits nothing
NAME = "python3"


def is_shown(machine: Machine, gpu: Gpu) -> bool:
    """From a container, or from WSL, other people's processes cannot be seen."""
    return gpu.state is GpuState.BUSY and not machine.container and not machine.wsl
