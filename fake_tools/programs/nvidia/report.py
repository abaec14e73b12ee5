"""`nvidia-smi -q`, as text and as XML, from the one outline in report.txt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from html import escape
from typing import NamedTuple

from e2e_harness.base.releases import dated, numbers, rows_in
from e2e_harness.fake_tools.options import NotUnderstood
from e2e_harness.fake_tools.outcomes import lines
from e2e_harness.fake_tools.programs.layout import cells, indent, layout
from e2e_harness.fake_tools.programs.nvidia.driver import branch, cuda_version
from e2e_harness.fake_tools.programs.nvidia.fields import NOW, SmiBoard, with_unit
from e2e_harness.fake_tools.programs.nvidia.values import is_consumer
from e2e_harness.machine.model import Machine

_LABEL_WIDTHS = ("42 until 590", "55 since 590")
_SCHEMAS = ("11 until 530", "12 since 530 until 580", "13 since 580")
_GOING = "[Deprecated; will be removed in CUDA 14.0. Use {} Version instead]"
_VERSIONS = (
    "Driver Version | driver_version | {driver}  until 610",
    "CUDA Version | cuda_version | {cuda}  until 610",
    f"Driver Version | - | {{driver}} {_GOING.format('KMD')}  since 610",
    f"CUDA Version | - | {{cuda}} {_GOING.format('CUDA UMD')}  since 610",
    "KMD Version | driver_version | {driver}  since 610",
    "CUDA UMD Version | cuda_version | {cuda}  since 610",
)
_SRAM_SOURCES_BRANCH = 550
_LEFT_OUT = "-"
_CONDITION = re.compile(r"  (if|unless) (\w+)$")
_FIELD = re.compile(r"\{(.*?)\}")


class _Item(NamedTuple):
    label: str
    tag: str
    value: str
    section: str
    children: list["_Item"]

    @property
    def repeats(self) -> str:
        """If the item stands for a list, the XML tag of each member. Otherwise it is empty."""
        return self.value.removeprefix("each ") if self.value.startswith("each ") else ""


class _Scope(NamedTuple):
    values: Mapping[str, str]
    lists: Mapping[str, list[dict[str, str]]]

    def fill(self, item: _Item) -> str:
        return _FIELD.sub(lambda match: self.values[match[1]], item.value)


def text(machine: Machine, boards: list[SmiBoard], count: int, sections: str | None) -> str:
    """The report as text. `sections` is the value of -d, which chooses parts of it."""
    wanted = set(sections.upper().split(",")) if sections is not None else set()
    if not wanted <= {item.section for item in _outline(branch(machine)) if item.section}:
        raise NotUnderstood
    width = int(next(rows_in((branch(machine),), _LABEL_WIDTHS)))
    head = [f"{label:<{width}}: {value}" for label, _, value in _header(machine, count)]
    rows = ["", "==============NVSMI LOG==============", "", *head[:-1], "", head[-1]]
    for board in boards:
        items = _outline(branch(machine), _traits(machine, board))
        items = [item for item in items if not wanted or item.section in wanted]
        rows.append(f"GPU {board.values['pci.bus_id']}")
        for label, value in _text(items, _scope(board), 1):
            rows.append(label if value is None else f"{label:<{width}}: {value}")
        rows.append("")
    return lines(rows)


def xml(machine: Machine, boards: list[SmiBoard], count: int) -> str:
    schema = next(rows_in((branch(machine),), _SCHEMAS))
    head = [(tag, value) for _, tag, value in _header(machine, count) if tag != _LEFT_OUT]
    rows = [
        '<?xml version="1.0" ?>',
        f'<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v{schema}.dtd">',
        "<nvidia_smi_log>",
        *(f"\t<{tag}>{escape(value)}</{tag}>" for tag, value in head),
    ]
    for board in boards:
        scope, items = _scope(board), _outline(branch(machine), _traits(machine, board))
        bare = {k: v.removeprefix("0x") for k, v in scope.values.items() if k.startswith("pci.")}
        rows.append(f'\t<gpu id="{board.values["pci.bus_id"]}">')
        rows += [*_xml(items, scope._replace(values={**scope.values, **bare}), 2), "\t</gpu>", ""]
    return lines([*rows, "</nvidia_smi_log>"])


def _header(machine: Machine, count: int) -> list[tuple[str, str, str]]:
    versions = {"driver": machine.drivers["nvidia"].version, "cuda": cuda_version(machine)}
    rows = map(cells, rows_in((branch(machine),), _VERSIONS))
    return [
        ("Timestamp", "timestamp", NOW.ctime()),
        *((label, tag, value.format_map(versions)) for label, tag, value in rows),
        ("Attached GPUs", "attached_gpus", str(count)),
    ]


def _traits(machine: Machine, board: SmiBoard) -> frozenset[str]:
    """What the board has that changes the lines of its report."""
    capability = numbers(board.gpu.model.compute_capability or "")
    is_ampere_or_later, is_professional = capability >= (8, 0), not is_consumer(board.gpu)
    traits = {
        "sram_sources": is_ampere_or_later and branch(machine) >= _SRAM_SOURCES_BRANCH,
        "remapping": is_ampere_or_later and is_professional and not board.gpu.in_mig_mode,
        "margins": capability >= (8, 9) and is_professional,  # thresholds as distances to T.Limit
    }
    return frozenset(name for name, has in traits.items() if has)


@cache
def _outline(driver_branch: int, traits: frozenset[str] = frozenset()) -> list[_Item]:
    levels: list[list[_Item]] = [[]]
    for row in layout("nvidia/report"):
        line, is_shown = dated(row, (driver_branch,))
        if condition := _CONDITION.search(line):
            line = line[: condition.start()]
            is_shown &= (condition[2] in traits) == (condition[1] == "if")
        label, tag, value, section = [*cells(line), "", ""][:4]
        item = _Item(label, tag, value, section, [])
        if is_shown:
            levels[indent(line)].append(item)
        levels[indent(line) + 1 :] = [item.children]
    return levels[0]


def _scope(board: SmiBoard) -> _Scope:
    def shown(values: dict[str, str]) -> dict[str, str]:
        return {name: with_unit(name, text) for name, text in values.items()}

    lists = {"mig_device": board.mig_devices, "process_info": board.processes}
    return _Scope(shown(board.values), {tag: [*map(shown, rows)] for tag, rows in lists.items()})


def _text(items: Sequence[_Item], scope: _Scope, depth: int) -> Iterator[tuple[str, str | None]]:
    """Each line's indented label, and its value if it has one."""
    for item in items:
        label = "    " * depth + item.label
        if item.label == _LEFT_OUT:
            yield from _text(item.children, scope, depth)
        elif item.repeats == "process_info":  # one heading for them all, unlike MIG devices
            yield label, None if scope.lists[item.repeats] else "None"
            for process in scope.lists[item.repeats]:
                yield from _text(item.children, scope._replace(values=process), depth + 1)
        else:
            for values in scope.lists[item.repeats] if item.repeats else [scope.values]:
                yield label, scope.fill(item) if item.value and not item.repeats else None
                yield from _text(item.children, scope._replace(values=values), depth + 1)


def _xml(items: Sequence[_Item], scope: _Scope, depth: int) -> Iterator[str]:
    tabs = "\t" * depth
    for item in items:
        if item.tag == _LEFT_OUT:
            yield from _xml(item.children, scope, depth)
            continue
        if item.value and not item.repeats:
            yield f"{tabs}<{item.tag}>{escape(scope.fill(item), quote=False)}</{item.tag}>"
            yield from _xml(item.children, scope, depth)  # only the text nests below a value
            continue
        yield f"{tabs}<{item.tag}>"
        if not item.repeats:
            yield from _xml(item.children, scope, depth + 1)
        elif item.repeats == "mig_device" and not scope.lists[item.repeats]:
            yield f"{tabs}\tNone"
        for values in scope.lists.get(item.repeats, []):
            one = item._replace(tag=item.repeats, value="")
            yield from _xml([one], scope._replace(values=values), depth + 1)
        yield f"{tabs}</{item.tag}>"
