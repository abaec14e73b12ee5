"""Make a capture of a live machine: probe it, read it, ask its tools, and scrub all three."""

import getpass
import re
import socket
from contextlib import suppress
from typing import Any

from e2e_harness.drift.answers import calls_to_make
from e2e_harness.drift.collect import collect
from e2e_harness.drift.libraries import LibraryRecords
from e2e_harness.drift.rules import is_binary_file, mapped
from e2e_harness.drift.scrub import Scrubber
from e2e_harness.machine.description.capture import INFERRED_KEY, INFERRED_TOOLS, Capture
from e2e_harness.machine.description.dump import describe_file
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.description.tables import gpu_models
from e2e_harness.machine.model import DriverState, File, Machine
from e2e_harness.probe.live import Live, require_evidence
from e2e_harness.probe.machine import probe_description
from e2e_harness.probe.tree import parse_number, reason
from e2e_harness.probe.values import Data, known
from e2e_harness.probe.vendor import probes

_FIRST_HUMAN_UID, _NOBODY = 1000, 65534
_OUR_WORDS = ("platform", "container", "state", "partition", "memory_partition", "vendor", "args")
_HOST_KEYS, _GPU_KEYS = ("os", "kernel", "arch", "cpu", "memory"), ("pci", "vram")
_NODE_FILE = "/properties"
_NUMBERS = re.compile(r"(?:[a-z_0-9]+ [\d,]+\n)*")


def make_capture(live: Live) -> Capture:
    """Capture `live` without changing it. Raises BadInput if there is nothing to capture."""
    require_evidence(live, "capture")
    description = probe_description(live)
    twin = load_machine(description)
    description.pop("tools", None)  # the recorded answers take its place
    found = collect(twin, live.tree)
    tools, unanswered = _answers(twin, live)
    libraries = LibraryRecords(twin, live)
    scrubber = _scrubber(live)
    _learn(scrubber, found.files, tools)
    libraries.teach(scrubber)
    faults = found.faults | dict.fromkeys(sorted(live.tools.hung), "hung")
    machine = _scrubbed(scrubber, description)
    return Capture(
        machine=machine | known({"faults": faults}),
        inferred=found.inferred
        + _inferred_keys(description, live)
        + ([] if tools else [INFERRED_TOOLS]),
        unread=_scrubbed(scrubber, found.unread | unanswered | libraries.unread),
        tools=_scrubbed(scrubber, tools),
        files={path: _file(scrubber, path, file) for path, file in found.files.items()},
        libraries=libraries.scrubbed(scrubber),
    )


def _inferred_keys(description: Data, live: Live) -> list[str]:
    """The values that a replay takes from a table or a default, since the tree has none."""
    keys = [key for key in _HOST_KEYS if key not in description]
    for name, driver in description.get("driver", {}).items():
        is_needed = driver["state"] == DriverState.DKMS and "version" not in driver
        keys += [f"driver.{name}.version"] * is_needed
    for index, gpu in enumerate(description.get("gpus", ())):
        lacking = [key for key in _GPU_KEYS if key not in gpu]
        lacking += ["model"] * (not isinstance(gpu["model"], str))
        keys += [f"gpus.{index}.{key}" for key in lacking]
    for probe in probes().values():
        keys += probe.guessed_keys(live.tools, description)
    earlier = {name for name in live.tree.inferred if name.startswith(INFERRED_KEY)}
    return sorted(earlier.union(INFERRED_KEY + key for key in keys))


def _answers(twin: Machine, live: Live) -> tuple[Data, dict[str, str]]:
    tools: Data = {}
    unanswered = {}
    for tool, args in calls_to_make(twin):
        if live.tools.find(tool) is None:
            tools[tool] = "absent"
            continue
        try:
            output = live.tools.run(tool, args)
        except OSError as error:
            unanswered[" ".join((tool, *args))] = reason(error)
        else:
            status = output.exit if 0 <= output.exit < 256 else 128 + abs(output.exit) % 128
            tools.setdefault(tool, []).append(output._asdict() | {"args": args, "exit": status})
    has_any = any(answers != "absent" for answers in tools.values())
    return tools if has_any else {}, unanswered


def _scrubber(live: Live) -> Scrubber:
    """Collect the names to replace, this host's too, since a tree may be a copy of it."""
    hosts = [
        socket.gethostname(),
        *map(live.tree.text, ("/etc/hostname", "/proc/sys/kernel/hostname")),
    ]
    accounts = (line.split(":") for line in live.tree.text("/etc/passwd").splitlines())
    users = [
        name
        for name, _, uid, *_ in (account for account in accounts if len(account) > 2)
        if _FIRST_HUMAN_UID <= (parse_number(uid) or 0) != _NOBODY
    ]
    users += live.tree.names("/home")
    with suppress(OSError, KeyError):
        users.append(getpass.getuser())
    with suppress(OSError):
        hosts.append(live.tools.run("uname", ["-n"]).stdout.strip())
    return Scrubber(hosts, users)


def _learn(scrubber: Scrubber, files: Data, tools: Data) -> None:
    id_files = {name: base.integer(0) for name, base in mapped("id_files")}
    for path, content in files.items():
        if isinstance(content, bytes) and not _holds_no_id(path) and not is_binary_file(path):
            text, name = content.decode(errors="replace"), path.rpartition("/")[2]
            if name in id_files:
                scrubber.learn_value(text.strip(), base=id_files[name])
            else:
                scrubber.learn(text, base=10 if path.endswith(_NODE_FILE) else 0)
    for answers in tools.values():
        for answer in answers if isinstance(answers, list) else ():
            scrubber.learn(answer["stdout"])


def _holds_no_id(path: str) -> bool:
    """Whether this is a topology's cache or link, which most of a large machine's files are."""
    return path.endswith(_NODE_FILE) and ("/caches/" in path or "_links/" in path)


def _scrubbed(scrubber: Scrubber, value: Any, key: str = "") -> Any:
    """Scrub all text in `value` but our own words: a host may be called phoenix, as a GPU is."""
    if key in _OUR_WORDS or (key == "model" and isinstance(value, str) and value in gpu_models()):
        return value
    if isinstance(value, dict):
        return {name: _scrubbed(scrubber, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_scrubbed(scrubber, item) for item in value]
    return scrubber.text(value) if isinstance(value, str) else value


def _file(scrubber: Scrubber, path: str, content: object) -> object:
    if not isinstance(content, bytes):
        return content
    text = content.decode(errors="surrogateescape")
    if path.endswith(_NODE_FILE) and _NUMBERS.fullmatch(text):
        return text if _holds_no_id(path) else scrubber.ids(text)
    text = text if is_binary_file(path) else scrubber.text(text)
    return describe_file(File("file", text.encode(errors="surrogateescape")))
