"""Describe the host: its platform, system, processors and memory. What a tree lacks is left out."""

import math
import re
import shlex

from e2e_harness.machine.description import fields, system, tables
from e2e_harness.machine.description.numa import MOST_NUMA_NODES
from e2e_harness.machine.gpu import GIB
from e2e_harness.machine.processors import ARCHES, NAMED_ARCHES
from e2e_harness.probe.cgroup import limits
from e2e_harness.probe.numa import listed_nodes, node_ids
from e2e_harness.probe.tree import FileTree, parse_number
from e2e_harness.probe.values import Data, accepted, known, within
from e2e_harness.probe.vendor import probes
from e2e_harness.probe.windows import ROCDXG, is_wsl

CPUS = "/sys/devices/system/cpu"
_CONTAINER_MARKS = {
    "/.dockerenv": "docker",
    "/run/.containerenv": "podman",
    "/run/secrets/kubernetes.io": "kubernetes",
    "/var/run/secrets/kubernetes.io": "kubernetes",
}
_SIMULATED_ARCHES = {"aarch64": "CPU implementer", "x86_64": r"(vendor_id|flags|cpu family)\s*:"}
_MEMORY = 64 * 2**20, 2**50  # the least and the most that is believed


def host(tree: FileTree) -> Data:
    cpuinfo = tree.pairs("/proc/cpuinfo", ":")
    banner = re.match(r"Linux version (\S+)", tree.text("/proc/version"))
    kernel = banner[1] if banner else tree.text("/proc/sys/kernel/osrelease")
    cpu = _cpu(tree, cpuinfo)
    cpu_count = math.prod(cpu.get(key, 0) for key in ("sockets", "cores", "threads"))
    return known(
        {
            **_platform(tree, cpu_count),
            "os": _os(tree),
            "kernel": accepted(system.read_kernel, kernel),
            "arch": _arch(tree, cpuinfo, kernel),
            "cpu": cpu,
            "memory": _memory(tree),
        }
    )


def _arch(tree: FileTree, cpuinfo: dict[str, str], kernel: str) -> str | None:
    """The architecture, from /proc/cpuinfo or else from the kernel. None if neither says."""
    text = tree.text("/proc/cpuinfo")
    for name, sign in (NAMED_ARCHES | _SIMULATED_ARCHES).items():
        if re.search(f"(?m)^{sign}", text):
            return name
    said = tree.text("/proc/sys/kernel/arch")
    named = ARCHES.get(said or re.split(r"[.-]", kernel)[-1])
    return named or ("unknown" if said or cpuinfo.keys() - {"processor", "model name"} else None)


def _platform(tree: FileTree, cpu_count: int) -> Data:
    if is_wsl(tree):
        wsl = {"dxg": tree.exists("/dev/dxg"), "rocdxg": tree.exists(ROCDXG)}
        return {"platform": "wsl2", "wsl": wsl}
    kinds = [kind for path, kind in _CONTAINER_MARKS.items() if tree.exists(path)]
    kinds += ["kubernetes"] * ("kubepods" in tree.text("/proc/1/cgroup"))
    if not kinds:
        return {"platform": "bare-metal"}
    return {"platform": "container", "container": kinds[0], "cgroup": limits(tree, cpu_count)}


def _os(tree: FileTree) -> str | Data | None:
    """The OS's name in our table, so that drift checks that row, or else its os-release."""
    said = tree.pairs("/etc/os-release", "=") or tree.pairs("/usr/lib/os-release", "=")
    release = {
        key: value
        for key in reversed(said)
        if re.fullmatch(r"[A-Z][A-Z0-9_]*", key)
        and (value := accepted(fields.line, _unquoted(said[key]))) is not None
    }
    for name, row in tables.table("systems").items():
        listed = system.read_os(row)[0].release
        if all(listed.get(key) == release.get(key) for key in ("ID", "VERSION_ID")):
            return name
    return {"release": release} if release else None


def _unquoted(value: str) -> str:
    try:
        return " ".join(shlex.split(value))
    except ValueError:
        return value


def _cpu(tree: FileTree, cpuinfo: dict[str, str]) -> Data:
    """Describe the processors. If only some cores have threads, each thread counts as a core."""
    cpus = list(tree.glob(f"{CPUS}/cpu[0-9]*"))
    nodes = max((probe.numa_cpus(tree) for probe in probes().values()), key=len)
    count = len(cpus) or len(re.findall(r"(?m)^processor\b", tree.text("/proc/cpuinfo")))
    count = count or sum(nodes)
    if not 0 < count <= system.MOST_CPUS:
        return {}
    numa_nodes = len(nodes) or len(node_ids(tree))
    cores = _distinct(tree, cpus, "thread_siblings_list") or count
    if listed := listed_nodes(tree, min(cores, count), _memory(tree)):
        numa_nodes = sum("cores" not in node for node in listed)
    numa_nodes = min(numa_nodes or 1, count, MOST_NUMA_NODES)
    sockets = _distinct(tree, cpus, "physical_package_id") or numa_nodes
    sockets = sockets if count % sockets == 0 else 1
    even = count % cores == 0 and cores % sockets == 0 and numa_nodes <= cores >= count / 8
    threads = count // cores if even else 1
    vendor = cpuinfo.get("vendor_id")
    is_known = accepted(lambda node: system.read_cpu(node, "x86_64"), {"vendor": vendor})
    return known(
        {
            "model": accepted(fields.line, cpuinfo.get("model name")),
            "vendor": vendor if is_known else None,
            "sockets": sockets,
            "cores": count // sockets // threads,
            "threads": threads,
            "numa_nodes": listed or numa_nodes,
        }
    )


def _distinct(tree: FileTree, cpus: list[str], name: str) -> int:
    """How many values a topology file has; 0 unless every CPU gives one."""
    values = {tree.text(f"{cpu}/topology/{name}") for cpu in cpus}
    return 0 if "" in values else len(values)


def _memory(tree: FileTree) -> int | None:
    """Rounded up to whole GiB: the kernel's total leaves out what it keeps for itself."""
    said = tree.pairs("/proc/meminfo", ":").get("MemTotal", "")
    kibibytes = parse_number(said.removesuffix("kB")) if said.endswith("kB") else None
    by_drivers = (probe.host_memory(tree) for probe in probes().values())
    total = within(kibibytes * 1024 if kibibytes else max(by_drivers), *_MEMORY)
    return total and -(-total // GIB) * GIB
