"""Choose an isolation mode, and say why when none can be had."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from e2e_harness.base.errors import HarnessError, NotLinux, Unsupported, unknown
from e2e_harness.inputs.settings import FILE_NAME, Settings
from e2e_harness.machine import running
from e2e_harness.machine.vendor import ioctl_letters

if TYPE_CHECKING:
    from e2e_harness.sandbox.root.layout import Layout

VARIABLE = "E2E_ISOLATION"
AUTO, NAMESPACES, SYSCALLS, HOST_ROOT = MODES = ("auto", "namespaces", "syscalls", "host-root")

# A kernel setting, the value with which it forbids namespaces, and the value that allows them.
_SWITCHES = (
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
)
_CONTAINER_REMEDY = (
    "In Docker, start the container with --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined."
)
_CANARY_REMEDY = f"set `host_root: {{variable: ..., canary: ...}}` in {FILE_NAME}."


def requested_isolation(requested: str | None = None) -> str:
    """The mode that was asked for, here or in E2E_ISOLATION. It may be `auto`."""
    mode = requested or os.environ.get(VARIABLE) or AUTO
    if mode not in MODES:
        raise unknown("isolation mode" if requested else VARIABLE, mode, MODES)
    return mode


def choose_isolation(settings: Settings, requested: str | None = None) -> str:
    """The mode that scenarios will get on this host. Finding out costs one trial boot."""
    mode = requested_isolation(requested)
    check_can_simulate()
    if mode in (AUTO, NAMESPACES) and not namespace_refusal():
        return NAMESPACES
    if mode in (AUTO, HOST_ROOT) and settings.host_root.canary:
        return HOST_ROOT
    if mode in (AUTO, SYSCALLS) and not syscalls_refusal():
        return SYSCALLS
    if mode == HOST_ROOT:
        raise Unsupported(
            "host-root mode needs a canary, or a program that ignores the tree would pass "
            f"on the real machine.\nTo give it one, {_CANARY_REMEDY}"
        )
    raise Unsupported("\n".join(_refusals(mode)))


def _refusals(mode: str) -> Iterator[str]:
    if mode != SYSCALLS:
        yield f"this host does not allow namespaces ({namespace_refusal()})."
        yield namespace_remedy()
    if mode == NAMESPACES:
        yield f"Or try `--isolation {SYSCALLS}`, which needs no permission."
    else:
        start = "this host does not" if mode == SYSCALLS else "Nor does it"
        yield f"{start} allow syscalls mode ({syscalls_refusal()})."
        yield "That needs Linux 5.14 or later, seccomp, and ptrace of a process's own children."
    yield f"Or, for a program that can be pointed at a tree, {_CANARY_REMEDY}"


def check_can_simulate() -> None:
    if sys.platform != "linux":
        raise NotLinux("simulated machines need Linux")
    if os.path.exists(running.OBSERVED):
        raise Unsupported(
            "simulations do not nest, and this is one already.\n"
            "Here the harness takes it for the real machine: select only scenarios on that."
        )


@cache
def namespace_refusal() -> str | None:
    """The step of a whole boot that this host refuses, if any."""
    from e2e_harness.sandbox.launch import NamespacesRefused

    try:
        trial_boot()
    except NamespacesRefused as refusal:
        return str(refusal)
    return None


@cache
def syscalls_refusal() -> str | None:
    """Why a trial command does not work in syscalls mode on this host, if it does not."""
    from e2e_harness.base.folders import remove_tree
    from e2e_harness.processes.runs import current_run
    from e2e_harness.sandbox.launch import Launch
    from e2e_harness.sandbox.supervisor.client import Supervised

    # The `cd` needs ptrace, and the new file needs a trap that can hand one over.
    launch = Launch(["/bin/sh", "-c", "cd /run && : > trial"], {}, "/")
    (folder := current_run().folder / f"trial{os.urandom(4).hex()}").mkdir()
    try:
        with _empty_machine() as layout, open(os.devnull, "r+b") as nothing:
            layout = layout._replace(trapped_in=str(folder), writable={running.STATE: str(folder)})
            with closing(Supervised(layout, unprivileged=True)) as sandbox:
                status = sandbox.start(launch, [nothing.fileno()] * 3).wait(None)
    except HarnessError as refusal:
        return str(refusal)
    finally:
        remove_tree(folder)
    return "a trial command could not be redirected" if status else None


def trap_refusal(settings: Settings) -> str | None:
    """Why simulated programs get no answers to driver calls and system calls here, if so."""
    mode = choose_isolation(settings)
    if mode == HOST_ROOT:
        return "host-root mode has none"
    lost = mode == NAMESPACES and trial_boot(answer_drivers=True)
    return "this host refuses them: see `e2e-harness doctor`" if lost else None


def trial_boot(*, answer_drivers: bool = False) -> list[str]:
    """Boot an empty machine in namespaces, and return the supervisor's notes."""
    from e2e_harness.sandbox.supervisor.client import Supervised

    letters = ioctl_letters() if answer_drivers else ""
    with _empty_machine() as layout:
        sandbox = Supervised(layout._replace(ioctl_letters=letters))
        sandbox.close()
        return sandbox.notes


@contextmanager
def _empty_machine() -> Iterator["Layout"]:
    from e2e_harness.base import cache
    from e2e_harness.machine.render.entries import write_tree
    from e2e_harness.sandbox.root.layout import Layout, with_mount_points

    entries = with_mount_points([])
    lease = cache.find_or_build(cache.key_of(entries), lambda draft: write_tree(entries, draft))
    try:
        yield Layout(str(lease.folder), [], 1000, 1000, "trial", {}, {}, {}, None, "")
    finally:
        lease.release()


def namespace_remedy() -> str:
    for setting, forbids, allows in _SWITCHES:
        path = Path("/proc/sys", *setting.split("."))
        if os.access(path, os.R_OK) and path.read_text(encoding="ascii").strip() == forbids:
            return f"The host's owner can allow them: sudo sysctl -w {setting}={allows}"
    return f"They need Linux 5.12 or later. {_CONTAINER_REMEDY}"
