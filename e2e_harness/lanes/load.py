"""Read lanes.yaml."""

import os
import re
from pathlib import Path
from typing import TypeVar

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.inputs.forms import Keys
from e2e_harness.inputs.located import Node, load_yaml
from e2e_harness.inputs.settings import check_format
from e2e_harness.lanes.keys import FILE_KEYS, FORMAT, LANE_KEYS, LANE_NAME, SYSTEMS, lane_keys
from e2e_harness.lanes.model import NO_HARDWARE, SIMULATED, Lane, Lanes, Sdk, Tier, is_hosted

FILE_NAME = "lanes.yaml"
OWN_JOBS = ("changes", "check", "gate", "report")
MOST_LANES = 200

_TAKEN_NAMES = ("all", *OWN_JOBS)  # the first is the dispatch choice for every lane
_ALL_BUT_PROSE = ("!**/*.md",)

_Value = TypeVar("_Value")


class _Keys:
    """A map whose keys are optional. Null is the same as absent, so it can undo a default."""

    def __init__(self, entries: dict[str, Node], table: Keys) -> None:
        self.given = {key: node for key, node in entries.items() if not node.is_null}
        self._table = table

    def get(self, key: str, default: _Value) -> _Value:
        return self._table[key](self.given[key]) if key in self.given else default


def find_lanes() -> Path:
    """The lanes.yaml in the current folder, or in the nearest one above it."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / FILE_NAME).is_file():
            return Path(os.path.relpath(folder / FILE_NAME))
    remedy = "Write one at the repository's root, or name it with --lanes."
    raise BadInput(f"there is no {FILE_NAME} in {here} or above it", remedy)


def load_lanes(path: str | os.PathLike[str]) -> Lanes:
    document = load_yaml(path)
    check_format(document, FORMAT)
    written = document.mapping(FILE_KEYS, required=["lanes"])
    keys = _Keys(written, FILE_KEYS)
    nodes = written["lanes"].mapping()
    if not 0 < len(nodes) <= MOST_LANES:
        cause = f"there are {len(nodes)} lanes, and the limit is 1 to {MOST_LANES}"
        raise written["lanes"].key_error(cause, "Give each lane a name, with its keys below it.")
    nothing = Node({}, document.where)
    defaults = keys.get("defaults", nothing)
    gpu_defaults = keys.get("gpu_defaults", nothing).merged_over(defaults)
    return Lanes(
        path=Path(os.path.abspath(path)),
        lanes=tuple(_lane(name, node, defaults, gpu_defaults) for name, node in nodes.items()),
        install=keys.get("install", ""),
        python=keys.get("python", "3.12"),
        branch=keys.get("branch", "main"),
        nightly=keys.get("nightly", "0 6 * * *"),
        docs=keys.get("docs", "docs/lanes.md"),
    )


def _lane(name: str, node: Node, defaults: Node, gpu_defaults: Node) -> Lane:
    if not re.fullmatch(LANE_NAME, name) or name.lower() in _TAKEN_NAMES:
        remedy = f"Use a letter, then letters, digits, - or _, and not {', '.join(_TAKEN_NAMES)}."
        raise node.key_error(f"{quoted(name)} cannot name a lane", remedy)
    node = lane_keys(node)
    keys = _Keys(node.merged_over(defaults).mapping(), LANE_KEYS)
    hardware: str | None = keys.get("hardware", None)
    has_gpu = hardware not in (None, SIMULATED, NO_HARDWARE)
    if has_gpu:
        keys = _Keys(node.merged_over(gpu_defaults).mapping(), LANE_KEYS)
    labels = _labels(keys, node)
    hosted = is_hosted(labels)
    system = keys.get("os", _system_of(labels))
    if hardware is None and not hosted:
        remedy = "Add `hardware:` with the GPU's model, or with simulated or none."
        raise node.key_error(f"the self-hosted lane {name} does not say what it runs on", remedy)
    lane = Lane(
        name=name,
        where=node.key_where,
        hardware=hardware or (SIMULATED if system == "linux" else NO_HARDWARE),
        gpus=keys.get("gpus", int(has_gpu)),
        os=system,
        runs_on=labels,
        tiers=keys.get("tiers", tuple(Tier)),
        tags=keys.get("tags", ""),
        paths=keys.get("paths", ()),
        command=keys.get("command", ()),
        machines=keys.get("machines", {}),
        env=keys.get("env", {}),
        secrets=keys.get("secrets", ()),
        setup=keys.get("setup", ""),
        minutes=keys.get("timeout", 30),
        jobs=keys.get("jobs", None),
        shard_gpus=keys.get("shard_gpus", False),
        vram_floor=keys.get("vram_floor", 0),
        advisory=keys.get("preflight", "required") == "advisory",
        sdk=_sdk(keys),
        blocking=keys.get("blocking", hosted),
        forks=keys.get("forks", hosted),
        changes=keys.get("changes", _ALL_BUT_PROSE if has_gpu else ()),
        column=keys.get("column", name) or name,
    )
    _refuse_contradictions(lane, keys.given)
    _check_command(lane, keys.given)
    return lane


def _labels(keys: _Keys, lane: Node) -> tuple[str, ...]:
    labels: tuple[str, ...] = keys.get("runs_on", ())
    if not labels:
        raise lane.key_error("this lane has no runner", "Add `runs_on:` with the runner's labels.")
    return tuple(dict.fromkeys(labels))


def _system_of(labels: tuple[str, ...]) -> str:
    stems = {label.lower().partition("-")[0] for label in labels}
    return next((system for system in SYSTEMS if system in stems), "linux")


def _sdk(keys: _Keys) -> Sdk:
    return Sdk(
        choices=keys.get("sdk", {}),
        index=keys.get("sdk_index", None),
        package=keys.get("sdk_package", "rocm"),
        channel=keys.get("sdk_channel", "release"),
        prewarm=keys.get("prewarm", False),
    )


def _refuse_contradictions(lane: Lane, given: dict[str, Node]) -> None:
    for key in ("gpus", "vram_floor", "shard_gpus"):
        if getattr(lane, key) and not lane.has_gpu:
            remedy = "Name its GPU under `hardware`, or move the key to gpu_defaults."
            raise given[key].key_error(f"{key} is set, but {lane.name} has no real GPU", remedy)
    if lane.hardware == SIMULATED and lane.os in ("windows", "macos"):
        cause = f"simulation needs Linux, so {lane.name} would skip every simulated scenario"
        raise given["hardware"].error(cause, "Write `hardware: none`.")
    for secret in set(lane.secrets) & set(lane.env):
        raise given["secrets"].error(f"{secret} is under `env` too", "Keep one of the two.")


def _check_command(lane: Lane, given: dict[str, Node]) -> None:
    if not lane.command:
        if lane.machines:
            remedy = "Add `command:`, or remove the key: scenarios name their own machines."
            raise given["machines"].key_error(f"{lane.name} has machines but no command", remedy)
        return
    for key in ("tags", "paths", "shard_gpus"):
        if getattr(lane, key):
            cause = f"{key} is for scenarios, but {lane.name} runs a command"
            raise given[key].key_error(cause, f"Remove it, or give this lane `{key}: null`.")
    if lane.machines and lane.hardware != SIMULATED:
        cause = f"machines are simulated, but the hardware of {lane.name} is {lane.hardware}"
        remedy = "Give this lane `machines: null` to run on the runner itself, or move them."
        raise given["machines"].key_error(cause, remedy)
    if not lane.machines and lane.hardware == SIMULATED:
        remedy = "List them under `machines`, or name the runner's own GPU under `hardware`."
        raise given["command"].key_error(f"{lane.name} has no machines to run this on", remedy)
