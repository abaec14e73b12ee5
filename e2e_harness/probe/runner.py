"""What the machine that runs the suite has: its OS and its GPUs, before any visibility mask.

The probe is cheap, works on any OS, opens no device and never asks the program under test.
A missing, denied or hung driver raises nothing, and is reported in `Runner.problems`.
"""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from e2e_harness.machine.running import HOST_ROOT
from e2e_harness.probe.deadline import TOOL_SECONDS, Tools
from e2e_harness.probe.disk import DiskTree
from e2e_harness.probe.gpus import Runner
from e2e_harness.probe.vendor import probes
from e2e_harness.probe.windows import is_wsl

_OS_NAMES = {"win32": "windows", "darwin": "macos"}


def probe_runner(
    environ: Mapping[str, str] = os.environ, *, tool_seconds: float = TOOL_SECONDS
) -> Runner:
    """Probe this machine, or the simulated one that this process is in."""
    system = _OS_NAMES.get(sys.platform, "linux")
    tools = Tools(environ, tool_seconds)
    problems: list[str] = []
    with DiskTree(live_root(environ)) as tree:
        bare = Runner(system, wsl=system == "linux" and is_wsl(tree))
        gpus = [
            gpu for p in probes().values() for gpu in p.runner_gpus(bare, tree, tools, problems)
        ]
    return Runner(system, bare.wsl, tuple(gpus), tuple(dict.fromkeys(problems)))


def live_root(environ: Mapping[str, str] = os.environ) -> Path:
    """Where this machine's files are: `/`, but for a simulation in host-root mode."""
    return Path(environ.get(HOST_ROOT) or "/")
