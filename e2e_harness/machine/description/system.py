"""Read what a description says of the host: its system, processors, drivers and user."""

import re
from collections.abc import Collection
from typing import Any

from e2e_harness.base.errors import quoted
from e2e_harness.inputs.forms import (
    BOOLEAN,
    TEXT,
    Key,
    Keys,
    between,
    either,
    matching,
    one_of,
    one_or_many,
    record,
    spelt,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, numa, tables
from e2e_harness.machine.description.numa import MOST_NUMA_NODES
from e2e_harness.machine.model import Cpu, Driver, DriverState, Os, User, Wsl
from e2e_harness.machine.processors import CPU_VENDORS
from e2e_harness.machine.vendor import vendors

MOST_CPUS = 4096

_VARIABLE = r"[A-Za-z_]\w*"
_USUAL_CPU: dict[str, Any] = {"cores": 8, "threads": 1, "clock": 2750}
_CPU_NAMES = {row["alias"]: name for name, row in CPU_VENDORS.items() if "alias" in row}
_CPU_NAMES |= {name: name for name in CPU_VENDORS}
_CPU_BRANDS = {row["brand"]: name for name, row in CPU_VENDORS.items() if "brand" in row}

_account = matching(r"[A-Za-z_0-9][\w.@-]{0,63}\$?", "a user or group name", "tester")
_folder = matching(
    r"(/(?!\.\.?(/|$))[^/:\x00-\x1f]{1,255})+", "an absolute path below /", "/home/me"
)
_node_count = between(1, MOST_NUMA_NODES)
_cpu_vendor = one_of(_CPU_NAMES, "CPU vendor")
_driver_state = one_of(list(DriverState), "driver state")
_os_name = tables.row_name(lambda: tables.table("systems"), "OS")
read_kernel = matching(r"\w[\w.+~-]{0,63}", "a kernel release", "6.8.0-45-generic")
read_hostname = matching(r"\w[\w.-]{0,63}", "a host name", "node-01")


def read_os(node: Node) -> tuple[Os, str]:
    """A distribution, from the table or spelt out, and its usual kernel."""
    row = tables.resolve_row(node, tables.table("systems"), "OS")
    values = fields.read_fields(row, _OS_FIELDS)
    release = values.setdefault("release", {"NAME": "Linux", "ID": "linux"})
    family = f"{release.get('ID')} {release.get('ID_LIKE')}".split()
    defaults: dict[str, Any] = {
        "name": "-".join(release[key] for key in ("ID", "VERSION_ID") if key in release),
        "packaging": "rpm" if {"fedora", "rhel", "suse", "azurelinux"} & set(family) else "deb",
        "compiler": "gcc (GCC) 13.2.0, GNU ld (GNU Binutils) 2.42",
        "build": "#1 SMP PREEMPT_DYNAMIC Mon Jun  2 12:00:00 UTC 2025",
    }
    kernel = values.pop("kernel", "6.8.0")
    return Os(**defaults | values), kernel


@spelt(_VARIABLE).reader
def read_variable(node: Node) -> str:
    if not re.fullmatch(_VARIABLE, name := node.text(), re.ASCII):
        remedy = "Use letters, digits and underscores."
        raise node.error(f"{quoted(name)} is not a variable's name", remedy)
    return name


def read_cpu(node: Node | None, arch: str) -> Cpu:
    values = fields.read_fields(node, _CPU_FIELDS)
    branded = (name for brand, name in _CPU_BRANDS.items() if brand in values.get("model", ""))
    by_model = next(branded, next(iter(CPU_VENDORS)))
    vendor = values.setdefault("vendor", "ARM" if arch == "aarch64" else by_model)
    sockets = values.setdefault("sockets", 1)
    nodes = values.setdefault("numa_nodes", min(sockets, MOST_NUMA_NODES))
    if isinstance(nodes, tuple):
        values |= {"listed_nodes": nodes, "numa_nodes": sum(each.cores != 0 for each in nodes)}
    values.setdefault("model", CPU_VENDORS[vendor]["model"])
    cpu = Cpu(**_USUAL_CPU | values)
    if node and cpu.count > MOST_CPUS:
        cause = f"{cpu.count} CPUs are over the limit of {MOST_CPUS}"
        raise node.error(cause, "`cores` counts one socket's cores, and `threads` one core's.")
    if node and cpu.numa_nodes > cpu.sockets * cpu.cores:
        remedy = "Give each node a core, or list the nodes and give some `cores: 0`."
        raise node.error("there are more NUMA nodes than cores", remedy)
    return cpu


@either(_node_count, numa.read_nodes).reader
def _numa_nodes(node: Node) -> object:
    return numa.read_nodes(node) if node.is_list else _node_count(node)


def read_drivers(node: Node | None, present: Collection[str], wsl: bool) -> dict[str, Driver]:
    """Every vendor's driver. A lone state applies to the vendors whose GPUs are `present`."""
    said = _by_vendor(node)
    drivers = {}
    for name, vendor in vendors().items():
        values: dict[str, Any] = {
            "state": vendor.usual_state if name in present else DriverState.ABSENT,
            "version": vendor.windows_driver_version if wsl else vendor.driver_version,
        }
        if name in present or (vendor.is_default and not present):
            values |= _driver(said.get("default"))
        values |= _driver(said.get(name))
        values["state"] = DriverState.ABSENT if wsl else DriverState(values["state"])
        drivers[name] = Driver(vendor.module, **values)
    return drivers


def _by_vendor(node: Node | None) -> dict[str, Node]:
    if node and node.is_scalar:
        return {"default": node}
    return fields.given(node, _DRIVERS)


def _driver(node: Node | None) -> dict[str, Any]:
    if node and not node.is_map:
        return {"state": _driver_state(node)}
    return fields.read_fields(node, _DRIVER_FIELDS)


def read_user(node: Node | None) -> User:
    if node and node.is_scalar:
        node = Node({"name": node}, node.where)
    values = fields.read_fields(node, _USER_FIELDS)
    name = values.setdefault("name", "root" if values.get("uid") == 0 else "tester")
    uid = values.setdefault("uid", 0 if name == "root" else 1000)
    home = "/root" if name == "root" else f"/home/{name}"
    return User(**{"gid": uid, "groups": ("render", "video"), "home": home} | values)


@one_or_many(_account).reader
def _groups(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_account, node.one_or_many())))


def read_wsl(node: Node | None, driver: Node | None) -> Wsl:
    """Read `wsl`. The GPU's driver is in Windows, so an absent driver means no /dev/dxg."""
    said = _driver(_by_vendor(driver).get("default"))
    values = fields.read_fields(node, _WSL_FIELDS)
    values.setdefault("dxg", said.get("state") not in (DriverState.ABSENT, DriverState.NOT_LOADED))
    return Wsl(**values)


_OS_FIELDS: Keys = {
    "name": Key(fields.line, "A short name for the distribution."),
    "release": Key(fields.named(fields.line, read_variable), "The lines of /etc/os-release."),
    "packaging": Key(one_of(("deb", "rpm", "pacman"), "packaging"), "Its kind of package."),
    "kernel": Key(read_kernel, "Its usual kernel release."),
    "compiler": Key(fields.line, "The compiler that /proc/version names."),
    "build": Key(fields.line, "What `uname -v` prints."),
}
_CPU_FIELDS: Keys = {
    "model": Key(fields.line, "The model's name in /proc/cpuinfo."),
    "vendor": Key(_cpu_vendor.reader(lambda node: _CPU_NAMES[_cpu_vendor(node)]), "Who makes it."),
    "sockets": Key(between(1, MOST_CPUS), "The number of sockets. By default, 1."),
    "cores": Key(between(1, MOST_CPUS), "The cores in each socket. By default, 8."),
    "threads": Key(between(1, 8), "The threads in each core. By default, 1."),
    "numa_nodes": Key(_numa_nodes, "The number of NUMA nodes in all, or a list of them."),
    "clock": Key(between(1, 10**5), "The clock, in MHz."),
}
_USER_FIELDS: Keys = {
    "name": Key(_account, "The user's name. By default, tester."),
    "uid": Key(between(0, 2**32 - 2), "The user's id."),
    "gid": Key(between(0, 2**32 - 2), "The id of the user's own group."),
    "groups": Key(_groups, "The groups, which decide access to devices: render and video."),
    "home": Key(_folder, "The home folder."),
    "shell": Key(_folder, "The login shell."),
}
_WSL_FIELDS: Keys = {
    "distro": Key(fields.line, "The distribution's name in WSL."),
    "dxg": Key(BOOLEAN, "Whether Windows passes its GPUs in, through /dev/dxg."),
    "rocdxg": Key(BOOLEAN, "Whether ROCm's bridge to /dev/dxg is installed."),
    "interop": Key(BOOLEAN, "Whether Windows' shells can be run."),
}
_DRIVER_FIELDS: Keys = {
    "state": Key(_driver_state, "How the driver is installed, and whether it is loaded."),
    "version": Key(fields.version, "Its version. On WSL, that of Windows' driver."),
    "signed": Key(BOOLEAN, "Whether Secure Boot lets it be loaded."),
    "unloaded": Key(one_or_many(TEXT), "Those of its other modules that are not loaded."),
}
_one_driver = either(_driver_state, record(_DRIVER_FIELDS))
_DRIVERS: Keys = {
    **{name: Key(_one_driver, f"{vendor.title}'s driver.") for name, vendor in vendors().items()},
    "default": Key(_one_driver, "The driver of each vendor whose GPUs the machine has."),
}

OS = either(_os_name, record({"extends": Key(_os_name, "An OS to start from."), **_OS_FIELDS}))
CPU = record(_CPU_FIELDS)
USER = either(_account, record(_USER_FIELDS))
WSL = record(_WSL_FIELDS)
DRIVER = either(_driver_state, record(_DRIVERS))
