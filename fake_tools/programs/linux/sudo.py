"""sudo: what it makes of its arguments. `real.become` then runs the command as root."""

import re

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Sudo, printed, refused
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.running import AS_ROOT
from e2e_harness.machine.vendor import mask_variables

_OPTIONS = """
    -n|--non-interactive -E|--preserve-env -H|--set-home -S|--stdin -A|--askpass -u|--user=
    -p|--prompt= -k|--reset-timestamp -K|--remove-timestamp -v|--validate -V|--version
"""
_TAKES_NEXT_WORD = re.compile(r"-[nEHSAk]*[up]|--user|--prompt")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)


def as_caller(seen: Observed, env: Env) -> Observed:
    """What root sees if sudo started this tool, and otherwise what the user sees."""
    return (seen.as_root or seen) if env.get(AS_ROOT) else seen


def is_root(seen: Observed, env: Env) -> bool:
    return as_caller(seen, env).machine.user.uid == 0


def sudo(seen: Observed, args: Args, env: Env) -> Answer | Sudo:
    machine = seen.machine
    options, command = _split(args)
    kept = [word for word in options if word.startswith("--preserve-env=")]
    given = parse(_OPTIONS, [word for word in options if word not in kept])
    if given.get("user", "root") not in ("root", "#0", machine.user.name):
        raise NotUnderstood
    # sudo resets the environment. Of all that it drops, the masks are what tools would notice.
    names = {name for word in kept for name in word.partition("=")[2].split(",")}
    dropped = () if "preserve-env" in given else set(mask_variables()) - names
    changes: dict[str, str | None] = dict.fromkeys(dropped)
    changes[AS_ROOT] = "" if given.get("user") == machine.user.name else "1"
    changes["SUDO_USER"] = machine.user.name
    changes |= {"SUDO_UID": str(machine.user.uid), "SUDO_GID": str(machine.user.gid)}
    while command and (assignment := _ASSIGNMENT.fullmatch(command[0])):
        changes[assignment[1]] = assignment[2]
        del command[0]
    if "version" in given:
        return printed(f"Sudo version {version_of('sudo', machine)}")
    if (command or "validate" in given) and _wants_password(seen, env):
        if "non-interactive" in given:
            return refused("sudo: a password is required")
        prompt = given.get("prompt", f"[sudo] password for {machine.user.name}: ")
        return Sudo(command or ["true"], changes, prompt, from_stdin="stdin" in given)
    if command and command != ["true"]:
        return Sudo(command, changes)
    if command or given.keys() & {"validate", "reset-timestamp", "remove-timestamp"}:
        return Answer()
    raise NotUnderstood


def _wants_password(seen: Observed, env: Env) -> bool:
    return seen.machine.fault_of("sudo") is ToolFaultKind.NEEDS_PASSWORD and not is_root(seen, env)


def _split(args: Args) -> tuple[list[str], list[str]]:
    """Split the arguments into sudo's own options and the command that follows them."""
    end = 0
    while end < len(args) and args[end].startswith("-"):
        if args[end] == "--":
            return list(args[:end]), list(args[end + 1 :])
        end += 2 if _TAKES_NEXT_WORD.fullmatch(args[end]) else 1
    return list(args[:end]), list(args[end:])
