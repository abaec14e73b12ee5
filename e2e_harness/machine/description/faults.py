"""Read `faults`: what is broken about a path, a GPU or a tool."""

import re
import signal
from dataclasses import dataclass, field
from typing import Any

from e2e_harness.inputs.forms import (
    TEXT,
    Form,
    Key,
    Keys,
    Schema,
    between,
    either,
    one_of,
    one_or_many,
    record,
    spelt,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields
from e2e_harness.machine.description.overrides import STREAMS, read_path
from e2e_harness.machine.faults import PathFault, ToolFault, ToolFaultKind
from e2e_harness.machine.model import GpuState

GPU_KEY = re.compile(r"[Gg][Pp][Uu][Ss]?[ :.]?(\d{1,9}|\*)", re.ASCII)
_LONGEST_DELAY = 24 * 3600
_SIGNALS = ("KILL", "SEGV", "ABRT", "TERM", "BUS", "ILL", "FPE", "HUP", "INT", "PIPE", "QUIT")


@dataclass
class Faults:
    paths: dict[str, PathFault] = field(default_factory=dict)
    tools: dict[str, ToolFault] = field(default_factory=dict)
    gpus: list[tuple[int | None, GpuState, Node]] = field(default_factory=list)  # None: all


_gpu_state = one_of(list(GpuState), "GPU state")
read_gpu_state = _gpu_state.reader(lambda node: GpuState(_gpu_state(node)))


@either(one_of(list(PathFault), "path fault"), spelt("(?i)hang|hung")).reader
def _path_fault(node: Node) -> PathFault:
    if node.text().lower() in ("hang", "hung"):
        return PathFault.HANGS
    return PathFault(node.choice(PathFault, "path fault"))


@spelt(r"[\d.]+\s*(s(econds?)?)?", "Write a number of seconds.").reader
def _delay(node: Node) -> dict[str, Any]:
    seconds = Node(re.sub(r"\s*s(econds?)?$", "", node.text()), node.where).number()
    if seconds > _LONGEST_DELAY:
        raise node.error(f"the delay is over the limit of {_LONGEST_DELAY} seconds", "Use hung.")
    return {"seconds": round(seconds, 3)}


@either(one_of(_SIGNALS, "signal"), spelt(rf"(?i)(sig)?(\d+|{'|'.join(_SIGNALS)})")).reader
def _signal(node: Node) -> dict[str, Any]:
    name = node.text().upper().removeprefix("SIG")
    by_number = {str(number.value): number.name[3:] for number in signal.Signals}
    return {"signal": Node(by_number.get(name, name), node.where).choice(_SIGNALS, "signal")}


_length = between(0, 2**31)
_DETAILS: Keys = {
    "slow": Key(_delay, "It answers after this many seconds."),
    "killed": Key(_signal, "It dies of this signal."),
    "fails": Key(record(STREAMS), "It prints this, and exits with this status."),
    "cut-off": Key(
        _length.reader(lambda node: {"length": _length(node)}),
        "It prints only this many bytes of its answer.",
    ),
    "not-available": Key(
        one_or_many(TEXT).reader(lambda node: {"fields": tuple(node.texts())}),
        "These readings or fields have no value.",
    ),
}
_fault_kind = one_of(list(ToolFaultKind), "tool fault")


@either(_fault_kind, record(_DETAILS), record(STREAMS)).reader
def _tool_fault(node: Node) -> ToolFault:
    """Read `KIND` or `{KIND: DETAIL}`. The detail of `fails` may also stand alone."""
    if not node.is_map:
        return ToolFault(ToolFaultKind(_fault_kind(node)))
    if node.mapping().keys() & STREAMS.keys():
        return ToolFault(ToolFaultKind.FAILS, **fields.read_fields(node, STREAMS))
    said = node.mapping(_DETAILS)
    if len(said) != 1:
        raise node.error("a tool has one fault at a time", "Write one, such as {slow: 2}.")
    ((kind, detail),) = said.items()
    return ToolFault(ToolFaultKind(kind), **({} if detail.is_null else _DETAILS[kind](detail)))


def read_faults(node: Node | None) -> Faults:
    faults = Faults()
    for key, value in fields.given(node).items():
        if key.startswith("/"):
            faults.paths[read_path(Node(key, value.key_where))] = _path_fault(value)
        elif match := GPU_KEY.fullmatch(key):
            index = None if match[1] == "*" else int(match[1])
            faults.gpus.append((index, read_gpu_state(value), value))
        else:
            faults.tools[key] = _tool_fault(value)
    return faults


def _faults_schema() -> Schema:
    by_key: dict[str, Form[Any]] = {"^/": _path_fault, f"^{GPU_KEY.pattern}$": read_gpu_state}
    patterns = {pattern: form.or_null().schema() for pattern, form in by_key.items()}
    return fields.named(_tool_fault).schema() | {"patternProperties": patterns}


FAULTS = Form(read_faults, _faults_schema)
