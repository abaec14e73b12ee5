"""Answer a messenger's call in the harness, if the answer is plain output and an exit status."""

import os
import sys
from pathlib import Path

from e2e_harness.fake_tools.answers import respond, stand_in_names
from e2e_harness.fake_tools.callers_files import OutOfReach, out_of_reach
from e2e_harness.fake_tools.calls import log_call
from e2e_harness.fake_tools.launcher import launcher
from e2e_harness.fake_tools.messenger.program import reply_with
from e2e_harness.fake_tools.outcomes import Answer, has_process_fault
from e2e_harness.fake_tools.programs.remembered import once_per_machine
from e2e_harness.fake_tools.requests import ToolRequest
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.running import AS_ROOT, LOGGED_VARIABLES


def reply_to(request: ToolRequest, seen: Observed, state: Path, *, has_root: bool) -> bytes:
    """Log the call and return its reply, or return nothing to leave both to `fake-host-tool`.

    `has_root` says that the machine has a disk for root, so that user 0 counts as root.
    """
    if sys.getfilesystemencoding() != "utf-8":  # as it always is in `fake-host-tool`
        return b""
    count, *words = map(os.fsdecode, request.words)
    tool, *args = words[len(launcher()) : int(count)]
    env = {name: value for name, _, value in (each.partition("=") for each in words[int(count) :])}
    if has_root and request.uid == 0:
        env.setdefault(AS_ROOT, "1")
    if tool not in _tools(seen):  # the machine has changed since the script began
        return b""
    try:
        with out_of_reach():
            outcome = respond(seen, tool, args, env)
    except OutOfReach:
        return b""
    if not isinstance(outcome, Answer):
        return b""
    reply = reply_with(outcome)
    log_call(state, tool, args, env={name: env[name] for name in LOGGED_VARIABLES if name in env})
    return reply


@once_per_machine
def _tools(seen: Observed) -> set[str]:
    """Those that the harness may answer for."""
    machine = seen.machine
    return {tool for tool in stand_in_names(machine) if not has_process_fault(machine, tool)}
