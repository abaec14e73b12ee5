"""What a machine's package manager can install: the shared table, each vendor's, and `available`.

A table is a `packages.toml`. The shared one, in `data/`, explains the columns.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from e2e_harness.machine.model import Machine
from e2e_harness.machine.stack import stacks
from e2e_harness.machine.vendor import vendors

_SHARED = os.path.join(os.path.dirname(__file__), "data")
_HEADERS = {"zypper": "kernel-default-devel", "pacman": "linux-headers"}
# The versions that installers ask for. A release is its ID and the first number of its VERSION_ID.
_USUAL_VERSIONS = {"apt": "2.7.14", "dkms": "3.0.11", "sudo": "1.9.15p5"}
_VERSIONS_BY_RELEASE = {
    "ubuntu 22": {"apt": "2.4.12", "dkms": "2.8.7", "sudo": "1.9.9"},
    "debian 12": {"apt": "2.6.1", "dkms": "3.0.10", "sudo": "1.9.13p3"},
    "rhel 9": {"sudo": "1.9.5p2"},
}


@dataclass(frozen=True)
class Offer:
    """A package in a repository."""

    name: str
    version: str
    summary: str = ""
    needs: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # the paths of its stand-ins
    vendor: str = ""  # whose table it is in
    builds: str = ""  # the version of that vendor's module, if it hands one to DKMS
    sets: Mapping[str, str] = field(default_factory=dict)  # fields of the Machine


def family(machine: Machine) -> list[str]:
    """The distribution's ID, and those that it is like."""
    release = machine.os.release
    return f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()


def manager(machine: Machine) -> str:
    """One of apt, dnf, tdnf, zypper and pacman."""
    if machine.os.packaging != "rpm":
        return "apt" if machine.os.packaging == "deb" else "pacman"
    if {"suse", "sles", "opensuse"} & set(family(machine)):
        return "zypper"
    return "tdnf" if {"azurelinux", "mariner", "photon"} & set(family(machine)) else "dnf"


def headers_package(machine: Machine) -> str:
    """The package that DKMS needs to build for the running kernel."""
    if manager(machine) == "apt":
        return f"linux-headers-{machine.kernel}"
    return _HEADERS.get(manager(machine), "kernel-devel")


def kernel_version(machine: Machine) -> str:
    """The version of the running kernel's packages: `uname -r`, less what it adds to that."""
    release = machine.kernel
    for suffix in (f".{machine.arch}", f"-{machine.debian_arch}", "-generic", "-default"):
        release = release.removesuffix(suffix)
    return release


def versions(machine: Machine) -> dict[str, str]:
    """The versions of apt, dkms and sudo in the machine's distribution."""
    release = machine.os.release
    key = f"{release.get('ID')} {release.get('VERSION_ID', '').partition('.')[0]}"
    return _USUAL_VERSIONS | _VERSIONS_BY_RELEASE.get(key, {})


def offers(machine: Machine) -> dict[str, Offer | None]:
    """By name. None says that no repository has it; of other names we know nothing."""
    values = {
        "kernel": machine.kernel,
        "kernel_version": kernel_version(machine),
        "headers": headers_package(machine),
        "arch": machine.debian_arch,
        **{f"{name}_version": version for name, version in versions(machine).items()},
    }
    found: dict[str, Offer | None] = {o.name: o for o in _rows(machine, _SHARED, values)}
    if machine.wsl:  # Microsoft builds its kernel, so no distribution has packages for it
        found |= dict.fromkeys(name for name in found if machine.kernel in name)
    for vendor, stack in stacks(machine).items():
        for edition in stack.editions():
            rows = _rows(machine, vendors()[vendor].folder, values | edition, vendor)
            found |= {offer.name: offer for offer in rows}
    for name, said in machine.available.items():
        found[name] = Offer(name, said.version, name, said.depends) if said else None
    return found


def _rows(
    machine: Machine, folder: str, values: dict[str, str], vendor: str = ""
) -> Iterator[Offer]:
    ours = {"all", manager(machine), *family(machine)}
    for systems, rows in _table(folder).items():
        for names, row in rows.items() if ours & set(systems.split()) else ():
            for name in names.format_map(values).split():
                yield Offer(
                    name,
                    row["version"].format_map(values),
                    row.get("summary", name),
                    tuple(row.get("needs", "").format_map(values).split()),
                    tuple(row.get("tools", "").split()),
                    vendor=vendor,
                    builds=row.get("builds", "").format_map(values),
                    sets={k: v.format_map(values) for k, v in row.get("sets", {}).items()},
                )


@cache
def _table(folder: str) -> dict[str, Any]:
    import tomllib

    path = os.path.join(folder, "packages.toml")
    if not os.path.exists(path):
        return {}
    with open(path, "rb") as file:
        return tomllib.load(file)
