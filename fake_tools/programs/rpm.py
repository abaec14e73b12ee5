"""rpm, asked what is installed. It installs and removes nothing."""

import re
from fnmatch import fnmatchcase

from e2e_harness.fake_tools.options import parse
from e2e_harness.fake_tools.outcomes import Answer, Args, Env, NotUnderstood, lines, printed
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.software import Package

_OPTIONS = "-q|--query -a|--all -i|--info -l|--list --qf|--queryformat= --quiet -E|--eval="
_USUAL = r"%{NAME}-%{VERSION}-%{RELEASE}.%{ARCH}\n"
_INFO = (
    r"Name        : %{NAME}\nVersion     : %{VERSION}\nRelease     : %{RELEASE}\n"
    r"Architecture: %{ARCH}\nSummary     : %{SUMMARY}\nDescription :\n%{SUMMARY}\n"
)


def rpm(machine: Machine, args: Args, env: Env) -> Answer:
    """The exit status is the number of packages that are not installed."""
    given = parse(_OPTIONS, args, operands=True)
    if "eval" in given:
        return printed(_macro(machine, given["eval"]))
    installed, names = software.packages(machine), given[""]
    if "query" not in given or not (names or "all" in given):
        raise NotUnderstood
    if "all" in given:
        names = [n for n in installed if any(fnmatchcase(n, glob) for glob in names or ["*"])]
    layout = given.get("queryformat", _INFO if "info" in given else _USUAL)

    def show(name: str) -> str:
        if name not in installed:
            return f"package {name} is not installed\n"
        if "list" in given:
            return lines((*installed[name].tools, *installed[name].libraries))
        return _formatted(machine, installed[name], layout)

    text = "" if "quiet" in given else "".join(map(show, names))
    return Answer(text, "", min(255, sum(name not in installed for name in names)))


def _formatted(machine: Machine, package: Package, layout: str) -> str:
    epoch, _, rest = package.version.rpartition(":")
    version, _, release = rest.partition("-")
    tags = {
        "NAME": package.name,
        "EPOCH": epoch or "(none)",
        "VERSION": version,
        "RELEASE": release or "1",
        "ARCH": machine.arch,
        "SUMMARY": package.summary,
    }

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
    if "rhel" in f"{release.get('ID')} {release.get('ID_LIKE')}":
        macros["rhel"] = release.get("VERSION_ID", "").partition(".")[0]
    match = re.fullmatch(r"%(\w+)|%\{\??(\w+)\}", expression)
    if not match or (match[1] or match[2]) not in macros:
        raise NotUnderstood
    return macros[match[1] or match[2]]
