"""rpm: its queries, and installing and erasing single packages."""

import re
from fnmatch import fnmatchcase
from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Blocked, Reply, lines, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages import conditions
from e2e_harness.fake_tools.programs.packages.names import is_archive
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.machine import repository, software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.repository import Offer
from e2e_harness.machine.stack import Package

_OPTIONS = "-q|--query -a|--all -i|--info -l|--list --qf|--queryformat= --quiet -E|--eval="
_CHANGES = "--install -U|--upgrade -e|--erase --import -v -h|--hash --nosignature --force"
_LOCK = "transaction lock on /var/lib/rpm/.rpm.lock"
_USUAL = r"%{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}\n"
_INFO = """\
Name        : %{NAME}
Epoch       : %{EPOCH}
Version     : %{VERSION}
Release     : %{RELEASE}
Architecture: %{ARCH}
Install Date: Mon Jan  5 08:00:00 2026
Group       : Unspecified
Size        : 0
Signature   : (none)
Source RPM  : %{NAME}-%{VERSION}-%{RELEASE}.src.rpm
Build Date  : Mon Jan  5 07:00:00 2026
Build Host  : buildhost
Summary     : %{SUMMARY}
Description :
%{SUMMARY}
"""
# The ways to name a package.
_LABELS = ("{NAME}", "{NAME}-{VERSION}", "{NAME}-{VERSION}-{RELEASE}")


def rpm(seen: Observed, args: Args, env: Env) -> Reply:
    machine = seen.machine
    given = parse(f"{_OPTIONS} {_CHANGES}", args, operands=True)
    if "eval" in given:
        return printed(_macro(machine, given["eval"]))
    if "query" in given:
        return _query(machine, given)
    if not (given[""] and given.keys() & {"info", "install", "upgrade", "erase", "import"}):
        raise NotUnderstood
    if not is_root(seen, env):
        return refused(f"error: can't create {_LOCK} (Permission denied)")
    if conditions.is_locked(machine):
        waiting = Answer("", f"warning: waiting for {_LOCK}\n")
        return Blocked(waiting, conditions.is_locked)
    if "import" in given:  # no signature is checked
        return Answer()
    return _erase(machine, given[""]) if "erase" in given else _install(machine, given)


def full_name(machine: Machine, offer: Offer) -> str:
    return _formatted(_tags(machine, offer), _USUAL).strip()


def _install(machine: Machine, given: dict[str, Any]) -> Reply:
    files, plan = given[""], Transaction(machine)
    others = (word for word in files if not is_archive(word))
    if file := conditions.unreadable(machine, files) or next(others, None):
        return refused(f"error: open of {file} failed: No such file or directory")
    plan.add(files, again="force" in given)
    if needed := [*(offer.name for offer in plan.downloads), *(need for _, need in plan.unmet)]:
        return _failed_dependencies(needed, min(plan.asked))
    if plan.present:
        names = [full_name(machine, offer) for offer in plan.present]
        return refused(
            *(f"\tpackage {name} is already installed" for name in names), exit=len(names)
        )
    steps = [
        "Verifying...",
        "Preparing...",
        *(f"{n}-{o.version}" for n, o in plan.installing.items()),
    ]
    rows = [f"{step:<38}{'#' * 40}" for step in steps] if "hash" in given else []
    return plan.commit_and_print(*rows)


def _erase(machine: Machine, names: list[str]) -> Reply:
    plan = Transaction(machine)
    plan.drop(names)
    if plan.missing:
        rows = [f"error: package {name} is not installed" for name in plan.missing]
        return refused(*rows, exit=len(rows))
    if others := plan.removing.keys() - plan.asked:
        return _failed_dependencies(names, f"(installed) {min(others)}")
    return conditions.changed(Answer(), machine, plan.commit()[0])


def _failed_dependencies(needed: list[str], by: str) -> Answer:
    return refused("error: Failed dependencies:", *(f"\t{n} is needed by {by}" for n in needed))


def _query(machine: Machine, given: dict[str, Any]) -> Answer:
    """The exit status is the number of packages that are not installed."""
    packages, names = software.packages(machine), given[""]
    if not (names or "all" in given):
        raise NotUnderstood
    if "all" in given:
        names = [n for n in packages if any(fnmatchcase(n, glob) for glob in names or ["*"])]
    installed = {
        label.format_map(_tags(machine, package)) + suffix: package
        for package in packages.values()
        for label in _LABELS
        for suffix in ("", f".{machine.arch}")
    }

    def show(name: str) -> str:
        if not (package := installed.get(name)):
            return f"package {name} is not installed\n"
        if "list" in given:
            return lines(software.paths_of(machine, package) or ["(contains no files)"])
        layout = given.get("queryformat", _INFO if "info" in given else _USUAL)
        return _formatted(_tags(machine, package), layout).replace("Epoch       : (none)\n", "")

    text = "" if "quiet" in given else "".join(map(show, names))
    return Answer(text, "", min(255, sum(name not in installed for name in names)))


def _tags(machine: Machine, package: Package | Offer) -> dict[str, str]:
    epoch, _, rest = package.version.rpartition(":")
    version, _, release = rest.partition("-")
    return {
        "NAME": package.name,
        "EPOCH": epoch or "(none)",
        "VERSION": version,
        "RELEASE": release or "1",
        "ARCH": machine.arch,
        "SUMMARY": package.summary,
    }


def _formatted(tags: dict[str, str], layout: str) -> str:
    def fill(match: re.Match[str]) -> str:
        if match[1]:
            return {"n": "\n", "t": "\t"}.get(match[1], match[1])
        if (match[2] or "").upper() not in tags:
            raise NotUnderstood
        return tags[match[2].upper()]

    return re.sub(r"\\(.)|%\{([^}]*)\}|[%[]", fill, layout)


def _macro(machine: Machine, expression: str) -> str:
    release = machine.os.release
    macros = {"_arch": machine.arch, "_libdir": software.library_folder(machine)}
    if "rhel" in repository.family(machine):
        macros["rhel"] = release.get("VERSION_ID", "").partition(".")[0]
    elif expression in ("%rhel", "%{rhel}", "%{?rhel}"):  # an unknown macro stays, or vanishes
        return "" if "?" in expression else expression
    match = re.fullmatch(r"%(\w+)|%\{\??(\w+)\}", expression)
    if not match or (match[1] or match[2]) not in macros:
        raise NotUnderstood
    return macros[match[1] or match[2]]
