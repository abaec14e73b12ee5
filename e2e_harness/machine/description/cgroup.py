"""Read and write `cgroup`: the limits of a container, a batch job or a service."""

from dataclasses import asdict, replace

from e2e_harness.base.errors import quoted
from e2e_harness.base.paths import is_within
from e2e_harness.inputs.forms import SIZE, Key, Keys, between, matching
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields
from e2e_harness.machine.description.vendor_rules import Data
from e2e_harness.machine.model import Cgroup, Cpu
from e2e_harness.machine.processors import cpu_set, ranges_in

_USUAL_PATH = "/system.slice/job.scope"
_LEAST_CPUS, _MOST_CPUS = 0.01, 10**6  # the kernel takes no quota below a millisecond
_SIZES = ("memory", "memory_used", "cache")
_read_cpuset = matching(
    r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?){0,2047}", "a set of CPUs", "0-3,8"
)
# A group cannot be named like one of the files beside it.
_read_path = matching(
    r"(/(?!(cgroup|cpu|cpuacct|cpuset|blkio|memory|pids)\.)\w[\w.@:-]{0,200}){1,16}",
    "a cgroup's path",
    "/slurm/job_7",
)
_read_cpus = matching(r"\d{1,9}(m|\.\d{1,9})?", "a number of CPUs", "1.5, or 1500m")


@_read_cpus.reader
def _cpus(node: Node) -> float:
    """A number of CPUs, or of thousandths as Kubernetes writes them."""
    text = _read_cpus(node)
    cpus = int(text[:-1]) / 1000 if text.endswith("m") else float(text)
    if not _LEAST_CPUS <= cpus <= _MOST_CPUS:
        remedy = f"Give at least {_LEAST_CPUS}. For no limit, leave it out."
        raise node.error(f"no cgroup can have a quota of {text} CPUs", remedy)
    return cpus


@SIZE.reader
def _memory_limit(node: Node) -> int:
    if not fields.size(node):
        raise node.error("nothing runs in no memory", "For no limit, leave it out.")
    return node.size()


@_read_cpuset.reader
def _cpuset(node: Node) -> str:
    """The set as the kernel would print it: in order, and with each run of CPUs as a range."""
    spans = ranges_in(_read_cpuset(node))
    if not all(spans):
        raise node.error("this set of CPUs is empty", "Write each range upwards.")
    return cpu_set(set().union(*spans), 0).list


CGROUP_FIELDS: Keys = {
    "version": Key(between(1, 2), "The version of cgroups. By default, 2."),
    "memory": Key(_memory_limit, "The limit on memory, such as 16 GiB."),
    "memory_used": Key(fields.size, "The memory that the group uses, its cache included."),
    "cache": Key(fields.size, "How much of the memory in use could be reclaimed."),
    "cpus": Key(_cpus, "The quota of processor time, such as 1.5 or 1500m."),
    "cpuset": Key(_cpuset, "The CPUs that the group may use, such as 0-3,8."),
    "pids": Key(between(1, 2**22), "The limit on processes."),
    "path": Key(_read_path, "The group in which programs run, such as /slurm/job_7."),
    "limits_at": Key(_read_path, "The group that has the limits, if it is above `path`."),
}


def read_cgroup(node: Node | None, cpu: Cpu, *, in_container: bool) -> Cgroup | None:
    if node is None:
        return None
    values, said = fields.read_fields(node, CGROUP_FIELDS), fields.given(node)
    group = Cgroup(**{"memory_used": values.get("cache", 0)} | values)
    if not (in_container or group.path):
        group = replace(group, path=_USUAL_PATH)
    if group.cache > group.memory_used:
        remedy = 'The cache is a part of "memory_used", so raise that.'
        raise said["cache"].error("there is more cache than memory in use", remedy)
    if group.memory and group.memory_used > group.memory:
        raise said["memory"].error(
            "more memory is in use than this limit", "Raise it, or use less."
        )
    if group.cpuset and ranges_in(group.cpuset)[-1].stop > cpu.count:
        remedy = f"The machine's CPUs are 0 to {cpu.count - 1}."
        raise said["cpuset"].error(f"{quoted(group.cpuset)} names a CPU that is not there", remedy)
    if group.limits_at and not is_within(group.path or "/", group.limits_at):
        remedy = 'Set "path" to a group below it.'
        raise said["limits_at"].error("the programs do not run within this group", remedy)
    return group


def describe_cgroup(group: Cgroup) -> Data:
    said = {key: value for key, value in asdict(group).items() if value}
    return said | {key: fields.spell_size(said[key]) for key in _SIZES if key in said}
