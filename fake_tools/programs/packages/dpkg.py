"""dpkg and dpkg-query, asked what is installed. `dpkg_changes` installs and removes."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import (
    Answer,
    Change,
    HandOver,
    joined,
    lines,
    printed,
    refused,
)
from e2e_harness.fake_tools.programs.layout import column_widths
from e2e_harness.fake_tools.programs.packages import dpkg_changes
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.stack import Package

_QUERIES = "-l|--list -s|--status -L|--listfiles -S|--search --no-pager"
_CHANGES = """
    -i|--install -r|--remove -P|--purge --configure -a|--pending
    --force-confold --force-confnew --force-confdef --force-overwrite
"""
_ABBREVIATIONS = {"installed": "i ", "half-configured": "F ", "unpacked": "U "}
_NOT_ABOUT_THE_MACHINE = ("--compare-versions", "--validate-version", "--version", "--help")
_LEGEND = (
    "Desired=Unknown/Install/Remove/Purge/Hold",
    "| Status=Not/Inst/Conf-files/Unpacked/halF-conf/Half-inst/trig-aWait/Trig-pend",
    "|/ Err?=(none)/Reinst-required (Status,Err: uppercase=bad)",
)
_COLUMNS = {"Name": 14, "Version": 12, "Architecture": 12, "Description": 33}  # least widths


def dpkg(seen: Observed, args: Args, env: Env) -> Answer | Change | HandOver:
    machine = seen.machine
    if args and args[0] in _NOT_ABOUT_THE_MACHINE:
        return HandOver(args)
    own = "--print-architecture --print-foreign-architectures --get-selections"
    given = parse(f"{_QUERIES} {_CHANGES} {own}", args, operands=True)
    if given.keys() & dpkg_changes.ACTIONS:
        return dpkg_changes.change(seen, given, env)
    if "print-architecture" in given:
        return printed(machine.debian_arch)
    if "print-foreign-architectures" in given:
        return Answer()
    if "get-selections" in given:
        found, missing = _matching(machine, given[""])
        rows = (
            p.name + "\t" * max(1, 6 - len(p.name) // 8) + _selection(machine, p) for p in found
        )
        return Answer(lines(rows), lines(f"dpkg: no packages found matching {m}" for m in missing))
    return _query(machine, given)


def dpkg_query(seen: Observed, args: Args, env: Env) -> Answer:
    return _query(
        seen.machine, parse(f"{_QUERIES} -W|--show -f|--showformat=", args, operands=True)
    )


def _query(machine: Machine, given: dict[str, Any]) -> Answer:
    names = given[""]
    if "list" in given or "show" in given:
        found, missing = _matching(machine, names)
        layout = given.get("showformat", r"${binary:Package}\t${Version}\n")
        text = _table(machine, found) if "list" in given else _shown(machine, found, layout)
        errors = lines(f"dpkg-query: no packages found matching {name}" for name in missing)
        return Answer(text, errors, int(bool(missing)))
    if "search" in given and names:
        return joined([_owners(machine, pattern) for pattern in names])
    if "status" in given and names:
        missing_tail = " and no information is available"
        return _each(machine, names, lambda package: _status(machine, package), missing_tail)
    if "listfiles" in given and names:
        return _each(machine, names, lambda p: lines(["/.", *software.paths_of(machine, p)]), "")
    raise NotUnderstood


def _matching(machine: Machine, patterns: list[str]) -> tuple[list[Package], list[str]]:
    """Return the packages that match (all, if there is no pattern), and the unmatched patterns."""
    everything = software.packages(machine)
    suffix = f":{machine.debian_arch}"
    hits = {
        pattern: {name for name in everything if fnmatchcase(name, pattern.removesuffix(suffix))}
        for pattern in patterns
    }
    wanted = set().union(*hits.values()) if patterns else set(everything)
    return [everything[name] for name in sorted(wanted)], [p for p in hits if not hits[p]]


def _state(machine: Machine, package: Package) -> str:
    return software.unconfigured(machine).get(package.name, "installed")


def _selection(machine: Machine, package: Package) -> str:
    return "hold" if machine.mark_of(package.name).is_held else "install"


def _abbreviated(machine: Machine, package: Package) -> str:
    return _selection(machine, package)[0] + _ABBREVIATIONS[_state(machine, package)]


def _fields(machine: Machine, package: Package) -> dict[str, str]:
    return {
        "Package": package.name,
        "Status": f"{_selection(machine, package)} ok {_state(machine, package)}",
        "Priority": "optional",
        "Architecture": machine.debian_arch,
        "Version": package.version,
        "Description": package.summary,
    }


def _table(machine: Machine, packages: list[Package]) -> str:
    if not packages:
        return ""
    rows = [(p.name, p.version, machine.debian_arch, p.summary) for p in packages]
    widths = list(map(max, _COLUMNS.values(), column_widths(rows)))

    def row(state: str, *cells: str) -> str:
        return " ".join([state, *map(str.ljust, cells, widths)]).rstrip()

    rule = "-".join(["+++", *("=" * width for width in widths)])
    body = (row(_abbreviated(machine, p), *cells) for p, cells in zip(packages, rows, strict=True))
    return lines([*_LEGEND, row("||/", *_COLUMNS), rule, *body])


def _shown(machine: Machine, packages: list[Package], layout: str) -> str:
    def show(package: Package) -> str:
        fields = {name.lower(): value for name, value in _fields(machine, package).items()} | {
            "binary:package": package.name,
            "binary:summary": package.summary,
            "db:status-abbrev": _abbreviated(machine, package),
            "db:status-status": _state(machine, package),
            "db:status-want": _selection(machine, package),
        }

        def fill(match: re.Match[str]) -> str:
            if match[1]:
                return {"n": "\n", "t": "\t", "r": "\r"}.get(match[1], match[1])
            if match[2].lower() not in fields:
                raise NotUnderstood
            return fields[match[2].lower()]

        return re.sub(r"\\(.)|\$\{([^}]*)\}", fill, layout)

    return "".join(map(show, packages))


def _status(machine: Machine, package: Package) -> str:
    return lines(f"{name}: {value}" for name, value in _fields(machine, package).items())


def _each(machine: Machine, names: Args, show: Callable[[Package], str], tail: str) -> Answer:
    installed = software.packages(machine)
    missing = [name for name in names if name not in installed]
    return Answer(
        "\n".join(show(installed[name]) for name in names if name in installed),
        lines(f"dpkg-query: package '{name}' is not installed{tail}" for name in missing),
        int(bool(missing)),
    )


def _owners(machine: Machine, pattern: str) -> Answer:
    glob = pattern if pattern[:1] in "/*?[" else f"*{pattern}*"
    rows = [
        f"{package.name}: {path}"
        for package in software.packages(machine).values()
        for path in software.paths_of(machine, package)
        if fnmatchcase(path, glob)
    ]
    return printed(*rows) if rows else refused(f"dpkg-query: no path found matching pattern {glob}")
