"""The keys at the top of a description. Their forms lead to every key below them."""

from e2e_harness.inputs.forms import (
    BOOLEAN,
    SIZE,
    TEXT,
    Key,
    Keys,
    either,
    map_of,
    one_of,
    record,
    suggesting,
)
from e2e_harness.inputs.located import Node
from e2e_harness.inputs.settings import format_key
from e2e_harness.machine.description import fields, installs, overrides, system, tables
from e2e_harness.machine.description.boards import GPUS
from e2e_harness.machine.description.catalog import catalog_names
from e2e_harness.machine.description.cgroup import CGROUP_FIELDS
from e2e_harness.machine.description.faults import FAULTS
from e2e_harness.machine.description.libraries import LIBRARIES
from e2e_harness.machine.description.placement import DISPLAYS
from e2e_harness.machine.description.sources import FORMAT
from e2e_harness.machine.description.vendor_rules import vendor_rules
from e2e_harness.machine.gpu import MIB
from e2e_harness.machine.model import Platform
from e2e_harness.machine.processors import ARCHES


@SIZE.reader
def _memory(node: Node) -> int:
    if fields.size(node) < 64 * MIB:
        raise node.error(f"{node.size()} bytes is too little memory", "Give a unit, as in 64 GiB.")
    return node.size()


@TEXT.reader
def _variable_value(node: Node) -> str:
    if "\0" in node.text():
        raise node.error("a variable cannot hold a NUL", "Remove it.")
    return node.text()


KEYS: Keys = {
    "format": format_key(FORMAT),
    "extends": Key(
        suggesting(catalog_names),
        "A catalog name or a file to start from. Maps merge, lists replace, and null undoes.",
    ),
    "platform": Key(one_of(list(Platform), "platform"), "What programs run on."),
    "container": Key(
        one_of(("docker", "podman", "kubernetes"), "container"), "Whose container it is."
    ),
    "wsl": Key(system.WSL, "What Windows gives to WSL."),
    "os": Key(system.OS, "The distribution: a name, or its own keys. By default, ubuntu-24.04."),
    "kernel": Key(system.read_kernel, "What `uname -r` prints."),
    "arch": Key(one_of(ARCHES, "arch"), "The architecture that files and tools name."),
    "hostname": Key(system.read_hostname, "The host's name."),
    "cmdline": Key(fields.line, "What is added to /proc/cmdline, such as iommu=pt."),
    "secure_boot": Key(BOOLEAN, "Whether Secure Boot is on."),
    "cpu": Key(system.CPU, "The processors and their NUMA nodes."),
    "memory": Key(_memory, "The system's memory. By default, 64 GiB."),
    "cgroup": Key(record(CGROUP_FIELDS), "The limits of a container or a job."),
    "driver": Key(system.DRIVER, "The state of the GPUs' kernel driver, or a map by vendor."),
    "models": Key(
        either(TEXT, fields.named(tables.MODEL_ROW)),
        "Your own GPU models by name, or the path of a file of them.",
    ),
    "gpus": Key(GPUS, "The GPUs, in order. Each entry is a model's name, or a map."),
    "displays": Key(DISPLAYS, "Display devices that have no compute stack, such as a BMC."),
    **{name: key for rules in vendor_rules().values() for name, key in rules.machine_keys.items()},
    "rocm": Key(fields.version, "The version that is installed under /opt/rocm."),
    "user": Key(system.USER, "Who runs the programs: a name, or a map."),
    "env": Key(
        fields.named(_variable_value, system.read_variable), "Variables that every program gets."
    ),
    "packages": Key(
        map_of(fields.line.or_null(), installs.read_package),
        "Installed packages and their versions. Null removes one.",
    ),
    "libraries": Key(LIBRARIES, "GPU libraries that are absent or real, or whose functions fail."),
    "tools": Key(overrides.read_tools, "Tools that are absent or real, or have planted answers."),
    "files": Key(overrides.read_files, "Paths to add or replace. Null removes one."),
    "faults": Key(FAULTS, 'What is broken: a path or a glob, "gpu N", or a tool.'),
    **installs.KEYS,
}
DESCRIPTION = record(KEYS)
