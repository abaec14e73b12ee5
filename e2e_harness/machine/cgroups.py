"""The control group in which a machine's programs run, and where its files are."""

from typing import NamedTuple

from e2e_harness.base.paths import parents
from e2e_harness.machine.model import Cgroup, Machine
from e2e_harness.machine.processors import ranges_in
from e2e_harness.machine.running import AllowedCpus, CgroupMount

TOP = "/sys/fs/cgroup"
PERIOD = 100_000  # microseconds, of which a CPU quota is a part
NO_MEMORY_LIMIT = 2**63 - 4096  # as version 1 spells it
V1_HIERARCHIES = ("cpuset", "cpu,cpuacct", "blkio", "memory", "pids")

_ID = "5e" * 32
_CONTAINERS_PATHS = {  # as the host names them, under version 1 and under version 2
    "docker": (f"/docker/{_ID}", f"/system.slice/docker-{_ID}.scope"),
    "podman": (f"/libpod_parent/libpod-{_ID}", f"/machine.slice/libpod-{_ID}.scope"),
    "kubernetes": (f"/kubepods/burstable/{_ID}", f"/kubepods.slice/cri-containerd-{_ID}.scope"),
}


class CgroupFolder(NamedTuple):
    path: str  # below a hierarchy's mount
    group: Cgroup
    is_root: bool  # the kernel's own top group, which has fewer files


def cgroup_of(machine: Machine) -> Cgroup | None:
    return machine.cgroup or (Cgroup() if machine.container else None)


def folders(group: Cgroup) -> list[CgroupFolder]:
    """The group and those above it. Only one has the limits, but all show the memory in use."""
    if group.path is None:
        return [CgroupFolder("", group, False)]
    unlimited = Cgroup(group.version, None, group.memory_used, group.cache)
    limited = group.limits_at or group.path
    paths = sorted({"", group.path, *parents(group.path)} - {"/"})
    return [CgroupFolder(p, group if p == limited else unlimited, not p) for p in paths]


def mounts(machine: Machine) -> tuple[CgroupMount, ...]:
    """A container has only its own part of version 1's hierarchies mounted."""
    if not (group := cgroup_of(machine)):
        return ()
    if group.version == 2:
        return (CgroupMount(TOP, "cgroup2", "nsdelegate"),)
    root = "/" if group.path else _path(machine, group)
    each = (CgroupMount(f"{TOP}/{name}", "cgroup", name, root) for name in V1_HIERARCHIES)
    return (CgroupMount(TOP, "tmpfs", "mode=755"), *each)


def membership(machine: Machine) -> str:
    """The text of /proc/self/cgroup, or nothing where the machine has no group."""
    group = cgroup_of(machine)
    return _lines(group.version, _path(machine, group)) if group else ""


def membership_of_init(machine: Machine) -> str:
    """The text of /proc/1/cgroup. Unless `cgroup` is described, it names the kind of container."""
    if not machine.container:
        return _lines((machine.cgroup or Cgroup()).version, "/init.scope")
    by_name = _lines(2, _CONTAINERS_PATHS[machine.container][1])
    return membership(machine) if machine.cgroup else by_name


def _path(machine: Machine, group: Cgroup) -> str:
    """Under version 2 a container has a cgroup namespace, which hides the host's name."""
    is_named = machine.container and group.version == 1
    return group.path or (_CONTAINERS_PATHS[str(machine.container)][0] if is_named else "/")


def _lines(version: int, path: str) -> str:
    numbered = [(0, "")] if version == 2 else reversed(list(enumerate(V1_HIERARCHIES, 1)))
    return "".join(f"{number}:{name}:{path}\n" for number, name in numbered)


def allowed_cpus(machine: Machine) -> AllowedCpus | None:
    if not (machine.cgroup and machine.cgroup.cpuset):
        return None
    mask = sum(1 << cpu for span in ranges_in(machine.cgroup.cpuset) for cpu in span)
    return AllowedCpus(mask, machine.cpu.count)
