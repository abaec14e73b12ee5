"""The keys of lanes.yaml."""

from e2e_harness.base.errors import Location
from e2e_harness.inputs import limits
from e2e_harness.inputs.forms import (
    BOOLEAN,
    Key,
    Keys,
    between,
    map_of,
    one_of,
    one_or_many,
    record,
    spelt,
)
from e2e_harness.inputs.located import Node
from e2e_harness.inputs.settings import format_key
from e2e_harness.lanes import values

FORMAT = 1
MOST_SDKS = 32
MOST_MINUTES = 5 * 24 * 60  # GitHub ends any job after five days
SYSTEMS = ("wsl", "windows", "macos", "linux")  # a WSL runner has one of the others' labels too
LANE_NAME = r"[A-Za-z][A-Za-z0-9_-]{0,63}"

_label = values.shaped(r"[\w.:=/+-]+", "a runner's label", "[self-hosted, linux, mi300x]")
_sdk_version = values.shaped(r"[\w.+-]{1,64}", "an SDK version", "n-1 or 7.13.0")
_cron = values.shaped(r"([\w*/,-]+\s+){4}[\w*/,-]+", "a cron schedule", "0 6 * * *")


@one_or_many(values.literal).reader
def _machines(node: Node) -> dict[str, Location]:
    return {values.literal(item): item.where for item in node.one_or_many()}


@one_or_many(_sdk_version).reader
def _sdk_versions(node: Node) -> dict[str, Location]:
    choices: dict[str, Location] = {}
    for item in node.one_or_many():
        choice = _sdk_version(item).lower()
        if choice in choices:
            raise item.error(f"{choice} is listed twice", "Keep one of the two.")
        if len(choices) == MOST_SDKS:
            raise item.error(f"this is over the limit of {MOST_SDKS} versions", "List fewer.")
        choices[choice] = item.where
    return choices


LANE_KEYS: Keys = {
    "runs_on": Key(one_or_many(_label), "The runner's labels."),
    "hardware": Key(values.hardware, "simulated, none, or a real GPU's model, target or vendor."),
    "gpus": Key(between(1, limits.GPUS), "How many such GPUs the runner has, at least."),
    "os": Key(one_of(SYSTEMS, "os"), "The runner's system. By default, what its labels say."),
    "tiers": Key(values.tiers, "When the lane runs. By default, in all three tiers."),
    "tags": Key(values.tag_expression, "A tag expression that selects the scenarios."),
    "paths": Key(one_or_many(values.inside), "The feature files or folders to run."),
    "command": Key(values.command, "A command to run in place of scenarios."),
    "machines": Key(_machines, "The simulated machines on which `command` runs."),
    "env": Key(map_of(values.literal, values.variable), "Variables, in CI and locally."),
    "secrets": Key(one_or_many(values.variable), "The GitHub secrets to pass as variables."),
    "setup": Key(values.literal, "Bash commands that run first, in CI only."),
    "timeout": Key(between(1, MOST_MINUTES), "The minutes that the run may take. By default, 30."),
    "jobs": Key(between(1), "How many scenarios run at once."),
    "shard_gpus": Key(BOOLEAN, "Whether to run with --shard-gpus."),
    "vram_floor": Key(values.vram_floor, "The free memory to wait for on each GPU."),
    "preflight": Key(
        one_of(("required", "advisory"), "preflight"),
        "With advisory, it is only a warning when no tool gives the free memory.",
    ),
    "sdk": Key(_sdk_versions, "SDK versions, such as current or n-1. Each gets a job."),
    "sdk_index": Key(values.line, "The package index in which current and n-1 are looked up."),
    "sdk_package": Key(values.shaped(r"[\w.-]+", "a package", "rocm"), "The package to look up."),
    "sdk_channel": Key(one_of(("release", "nightly"), "sdk_channel"), "Which versions count."),
    "prewarm": Key(BOOLEAN, "Whether to install each SDK version through the rocm CLI."),
    "blocking": Key(BOOLEAN, "Whether a failure blocks a merge. By default, if it is hosted."),
    "forks": Key(BOOLEAN, "Whether pull requests from forks run it. By default, if it is hosted."),
    "changes": Key(values.globs, "A pull request runs it only if it touches one of these globs."),
    "column": Key(values.line, "Its name in the report and in GitHub's list of checks."),
}
# Its values are read once the defaults have been merged into it.
lane_keys = record(LANE_KEYS).reader(
    lambda node: Node(node.mapping(LANE_KEYS), node.where, node.key_where)
)
FILE_KEYS: Keys = {
    "format": format_key(FORMAT),
    "lanes": Key(map_of(lane_keys.or_null(), spelt(LANE_NAME)), "The lanes, by name."),
    "install": Key(values.literal, "Bash commands that install the harness. uv is there."),
    "python": Key(
        values.shaped(r"3\.\d+(\.\d+)?", "a Python version", "3.12"), "The Python that CI uses."
    ),
    "defaults": Key(lane_keys, "Keys for every lane. Maps merge, and null in a lane undoes one."),
    "gpu_defaults": Key(lane_keys, "Keys for every lane that has a real GPU."),
    "branch": Key(
        values.shaped(r"[\w./-]+", "a branch", "main"), "Pushes to it run the pull-request tier."
    ),
    "nightly": Key(_cron, "The nightly schedule, as cron writes it, in UTC."),
    "docs": Key(values.inside, "The page that holds the table of lanes."),
}
LANES_FILE = record(FILE_KEYS, required=["lanes"])
