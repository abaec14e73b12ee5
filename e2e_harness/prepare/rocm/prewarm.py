"""Keep one SDK tree for all of a runner's scenarios, through the `rocm` CLI."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from e2e_harness.base.errors import BadInput, HarnessError
from e2e_harness.inputs.settings import Settings
from e2e_harness.prepare.notices import say, warn
from e2e_harness.prepare.rocm.pins import Pin, RuntimeKey, parse_key

# A nightly's version is followed by " (build DATE)". After `status=error` comes free text,
# which may hold anything, so the first status on the line is the one that counts.
_RUNTIME_LINE = re.compile(r"^ *runtime (\S+) format=\S+ (?:channel=.*? )?status=(\w+)", re.M)
KEEP = 2
LOCK_SECONDS = 3600.0  # the other prewarm may be downloading gigabytes
_CHECK_SECONDS = 300.0  # for `rocm update`, which only reads the index
_FOLDERS = ("config", "data", "cache")


class Action(StrEnum):
    INSTALL = "install"
    UPDATE = "update"
    ACTIVATE = "reuse and activate"
    REUSE = "reuse"
    REFUSE = "refuse"


class Decision(NamedTuple):
    action: Action
    reason: str
    key: str = ""  # the runtime to update or activate


def decide(report: str, channel: str, pin: Pin | None) -> Decision:
    """Decide what to do with the tree, from the report that `rocm update` printed."""
    statuses = {parse_key(key): status for key, status in _RUNTIME_LINE.findall(report)}
    if not statuses:
        return Decision(Action.INSTALL, "the tree has no managed runtime")
    if set(statuses.values()) == {"error"}:
        return decide_offline("the index is unreachable", list(statuses), channel, pin)
    ours = [key for key in statuses if key.channel == channel]  # the last installed comes first
    if not ours:
        return Decision(Action.INSTALL, f"the tree has no runtime of the {channel} channel")
    if pin:
        if key := find_pinned(ours, channel, pin):
            return Decision(Action.ACTIVATE, f"{key.text} is the pinned {pin}", key.text)
        return Decision(Action.INSTALL, f"the pinned {pin} is not in the tree")
    for key in ours:
        if statuses[key] == "update_available":
            return Decision(Action.UPDATE, f"{key.text} is behind the {channel} index", key.text)
    return Decision(Action.REUSE, f"{ours[0].text} has the status {statuses[ours[0]]}")


def decide_offline(why: str, keys: Sequence[RuntimeKey], channel: str, pin: Pin | None) -> Decision:
    """Decide from the tree's own keys, with no index. Only an empty tree gets an install."""
    if not keys:
        return Decision(Action.INSTALL, f"{why}, and there is no registry yet")
    if pin is None:
        return Decision(Action.REUSE, f"{why}, so the tree stays as it is")
    if key := find_pinned(keys, channel, pin):
        return Decision(Action.ACTIVATE, f"{why}, but {key.text} is the pinned {pin}", key.text)
    held = ", ".join(key.text for key in keys)
    reason = f"{why}, and the pinned {channel} {pin} is not in the tree, which holds {held}"
    return Decision(Action.REFUSE, reason)


def find_pinned(keys: Sequence[RuntimeKey], channel: str, pin: Pin) -> RuntimeKey | None:
    return next((key for key in keys if key.channel == channel and pin.matches(key)), None)


@dataclass(frozen=True)
class SdkFolder:
    """A shared SDK tree and the CLI that keeps it. It holds absolute paths, so cannot move."""

    folder: Path
    rocm: Sequence[str]

    @property
    def runtimes(self) -> Path:
        return self.folder / "data" / "runtimes"

    def keys(self) -> list[RuntimeKey]:
        """The runtimes in the registry."""
        return [parse_key(path.stem) for path in sorted(self.runtimes.glob("registry/*.json"))]

    def active(self) -> RuntimeKey | None:
        """The runtime that the CLI would use: the one that is activated, else the only one."""
        keys = self.keys()
        with suppress(OSError, ValueError, LookupError, TypeError):
            name = json.loads((self.folder / "config" / "config.json").read_bytes())
            keys = [key for key in keys if key.text == name["active_runtime_key"]] or keys
        return keys[0] if len(keys) == 1 else None

    def ask(self, *args: str) -> str:
        """Run the CLI for its output."""
        return self._run(args, subprocess.PIPE, _CHECK_SECONDS).decode("utf-8", "replace")

    def change(self, *args: str) -> None:
        """Run the CLI with its output showing, for as long as it takes."""
        say("prewarm", f"running rocm {shlex.join(args)}")
        self._run(args, None, None)

    def _run(self, args: Sequence[str], stdout: int | None, timeout: float | None) -> bytes:
        env = {f"ROCM_CLI_{name.upper()}_DIR": str(self.folder / name) for name in _FOLDERS}
        env["ROCM_CLI_DISABLE_STARTUP_UPDATE_CHECK"] = "1"
        command = f"`rocm {shlex.join(args)}`"
        try:
            done = subprocess.run(
                [*self.rocm, *args],
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                timeout=timeout,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise HarnessError(f"{command} failed: {error}") from None
        if done.returncode:
            raise HarnessError(f"{command} exited {done.returncode}")
        return done.stdout or b""


def default_folder() -> Path:
    """The tree lies outside the checkout, because a runner cleans that before each job."""
    return Path(os.environ.get("E2E_PREWARM_DIR") or Path.home() / "e2e-prewarm").absolute()


def find_rocm(settings: Settings, given: str | None = None) -> Sequence[str]:
    """The CLI: as given, else ROCM_CLI_BINARY, else the suite's `rocm` program, else on PATH."""
    given = given or os.environ.get("ROCM_CLI_BINARY")
    if not given and "rocm" in settings.programs:
        settings.programs["rocm"].check()
        return settings.programs["rocm"].argv
    name = given or "rocm"
    if found := shutil.which(name):
        return [os.path.abspath(found)]
    raise BadInput(f"cannot run {name}", "Put the rocm CLI on PATH, or set ROCM_CLI_BINARY.")


def prewarm(
    tree: SdkFolder, *, channel: str, pin: Pin | None, keep: int, lock_seconds: float = LOCK_SECONDS
) -> RuntimeKey | None:
    """Bring the tree to the pin, or to the channel's newest, and give the runtime now in use."""
    with _locked(tree.folder, lock_seconds):
        decision = _decide(tree, channel, pin)
        say("prewarm", f"{decision.action}, because {decision.reason}")
        _carry_out(decision, tree, channel, pin)
        runtime = _outcome(tree, channel, pin)
        if decision.action in (Action.INSTALL, Action.UPDATE):
            _prune(tree, keep)
    return runtime


@contextmanager
def _locked(folder: Path, seconds: float) -> Iterator[None]:
    """Lock the folder. The system drops the lock if its holder dies, so none is left behind."""
    lock = FileLock(folder / "prewarm.lock")
    try:
        for name in _FOLDERS:
            (folder / name).mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say("prewarm", f"waiting for another prewarm of {folder}")
            lock.acquire(timeout=seconds)
    except Timeout:
        raise HarnessError(f"another prewarm still holds {folder} after {seconds:g} s") from None
    except OSError as error:
        cause = f"cannot write to {folder}: {error.strerror}"
        raise BadInput(cause, "Choose another folder with --prewarm-dir.") from None
    try:
        yield
    finally:
        lock.release()


def _decide(tree: SdkFolder, channel: str, pin: Pin | None) -> Decision:
    try:
        return decide(tree.ask("update"), channel, pin)
    except HarnessError as error:
        return decide_offline(str(error), tree.keys(), channel, pin)


def _carry_out(decision: Decision, tree: SdkFolder, channel: str, pin: Pin | None) -> None:
    match decision.action:
        case Action.INSTALL:
            tree.change("install", "sdk", "--channel", channel, *(pin.arguments if pin else []))
        case Action.UPDATE:
            tree.change("update", "--apply", "--runtime", decision.key, "--activate")
        case Action.ACTIVATE:
            tree.change("runtimes", "activate", decision.key)
        case Action.REFUSE:
            raise HarnessError("Another SDK will not do for a pin. Retry when the index answers.")


def _outcome(tree: SdkFolder, channel: str, pin: Pin | None) -> RuntimeKey | None:
    keys = tree.keys()
    if not keys:
        warn("prewarm", f"no registry resulted in {tree.runtimes}; scenarios will find no SDK")
        return None
    runtime = find_pinned(keys, channel, pin) if pin else tree.active()
    if pin and runtime is None:
        raise HarnessError(f"the install succeeded, yet the pinned {pin} is not in {tree.runtimes}")
    say("prewarm", f"{runtime.text if runtime else 'no runtime'} is active in {tree.runtimes}")
    if runtime and runtime.channel != channel:
        warn("prewarm", f"that is not the {channel} channel; give each channel a folder of its own")
    return runtime


def _prune(tree: SdkFolder, keep: int) -> None:
    try:
        tree.change("storage", "remove-old-installs", "--keep", str(keep), "--yes")
    except HarnessError as error:
        warn("prewarm", f"{error}; old installs stay on the disk")
