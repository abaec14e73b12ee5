"""Show a trace as text. What was missing comes first, and similar lines are folded into one."""

import os
import textwrap
from collections.abc import Iterator, Sequence

from e2e_harness.explore.usage import Origin, Used, UsedKind, without_numbers
from e2e_harness.report.text import plural, visible
from e2e_harness.sandbox.root.layout import is_host_gpu_software

_HEADINGS = {
    Origin.MISSING: "MISSING: looked for, and not found",
    Origin.SIMULATED: "SIMULATED",
    Origin.HOST: "THE HOST'S",
}
_MACHINE_FOLDERS = (
    "/sys/",
    "/proc/",
    "/dev/",
    "/etc/",
    "/run/",
    "/lib/modules/",
    "/usr/lib/modules/",
)
_PERL_MODULES = "/etc/perl/"  # Debian's Perl looks here first for each module
_SHORTEST_RUN = 3
_FOLDER_DEPTH = 3  # the paths that do not describe a machine are folded this far from the root
_LABEL_WIDTH = 13
_WIDTH = 100


def listing(used: Sequence[Used], *, folded: bool = True) -> Iterator[str]:
    for origin, heading in _HEADINGS.items():
        if section := [each for each in used if each.origin is origin]:
            yield heading
            for kind in UsedKind:
                same = [each for each in section if each.kind is kind]
                for line in _folded(kind, same) if folded else map(_line, same):
                    yield f"  {kind.replace('-', ' '):{_LABEL_WIDTH}}{line}"
            yield ""


def _folded(kind: UsedKind, used: Sequence[Used]) -> Iterator[str]:
    if kind is UsedKind.LIBRARY and used and used[0].origin is Origin.HOST:
        names = ", ".join(_text(each.name) for each in used)
        yield from textwrap.wrap(names, _WIDTH - _LABEL_WIDTH, break_on_hyphens=False)
    elif kind is UsedKind.PATH:
        yield from _runs([each for each in used if _describes_machine(each)])
        yield from _folders([each for each in used if not _describes_machine(each)])
    elif kind is UsedKind.DRIVER_CALL:
        yield from _runs(used)
    else:
        yield from map(_line, used)


def _runs(used: Sequence[Used]) -> Iterator[str]:
    """Show the first of those that differ only in their numbers."""
    runs: dict[tuple[str, ...], list[Used]] = {}
    for each in used:
        is_path = each.kind is UsedKind.PATH
        numbered, exact = (each.name, "") if is_path else (each.place, each.name)
        runs.setdefault((without_numbers(numbered), exact, each.note), []).append(each)
    for run in runs.values():
        if len(run) < _SHORTEST_RUN:
            yield from map(_line, run)
        else:
            yield f"{_line(run[0])}, and {len(run) - 1:,} like it"


def _folders(used: Sequence[Used]) -> Iterator[str]:
    """Count the paths in each folder. Most are a runtime's modules and the locale's files."""
    folders: dict[tuple[str, ...], list[Used]] = {}
    for each in used:
        name = _PERL_MODULES if _PERL_MODULES in each.name else each.name
        folders.setdefault(tuple(name.split("/")[: _FOLDER_DEPTH + 1]), []).append(each)
    for inside in folders.values():
        if len(inside) < _SHORTEST_RUN:
            yield from map(_line, inside)
        else:
            folder = os.path.commonpath([each.name for each in inside])
            yield f"{plural(len(inside), 'path')} in {_text(folder)}"


def _describes_machine(used: Used) -> bool:
    is_in_folder = f"{used.name}/".startswith(_MACHINE_FOLDERS) and _PERL_MODULES not in used.name
    return is_in_folder or is_host_gpu_software(used.name) or bool(used.note)


def _line(used: Used) -> str:
    if used.kind is UsedKind.FUNCTION:
        text = f"{used.name} in {used.place}"
    elif used.kind is UsedKind.DRIVER_CALL:
        text = f"{used.name} on {used.place}"
    elif used.kind is UsedKind.TOOL:
        where = f" ({used.place})" if used.origin is Origin.HOST else ""
        text = ("; ".join(used.how) or used.name) + where
    elif used.kind is UsedKind.PATH:
        text = f"{used.name} ({', '.join(used.how)})"
    else:
        text = used.name
    return _text(f"{text}: {used.note}" if used.note else text)


def _text(text: str) -> str:
    return visible(text).replace("\n", "\\n")
