"""Read and write `libraries`: the GPU libraries that are absent, real, faulty or recorded."""

from e2e_harness.base.errors import unknown
from e2e_harness.inputs.forms import TEXT, Form, Key, Schema, either, map_of, one_of, record
from e2e_harness.inputs.located import Node
from e2e_harness.machine import software
from e2e_harness.machine.description import fields
from e2e_harness.machine.faults import FunctionFault
from e2e_harness.machine.model import LibraryAnswer, LibrarySetting, Machine

RECORDED = "recorded"

_mode = one_of(("absent", "real"), "library setting")


@either(TEXT, map_of(TEXT)).reader
def _answer(node: Node) -> LibraryAnswer:
    return map_of(TEXT)(node) if node.is_map else node.text()


_recorded = Key(fields.named(_answer), "The answers that `capture` recorded.")
_error = Key(TEXT, "The error that this function returns, or `hung`.")


def _functions_schema() -> Schema:
    return record({RECORDED: _recorded}).schema() | fields.named(_error).schema()


LIBRARIES = fields.named(either(_mode, Form(Node.mapping, _functions_schema)))


def read_libraries(node: Node | None, machine: Machine) -> dict[str, LibrarySetting]:
    """The names of functions and errors are checked when the libraries are written."""
    present = software.gpu_libraries(machine)
    settings = {}
    for name, value in fields.given(node).items():
        if name not in present:
            if value.is_map and list(value.mapping()) == [RECORDED]:
                continue  # this machine extends a capture, and has taken the library away
            raise unknown("GPU library of this machine", name, present, value.key_where)
        if not value.is_map:
            settings[name] = LibrarySetting(_mode(value))
        elif said := fields.given(value):
            recorded = _recorded(said.pop(RECORDED)) if RECORDED in said else {}
            faults = {k: FunctionFault(v.text(), v.key_where, v.where) for k, v in said.items()}
            settings[name] = LibrarySetting(faults=faults, recorded=recorded)
    return settings


def describe_libraries(machine: Machine) -> dict[str, object]:
    return {name: _describe(setting) for name, setting in machine.libraries.items()}


def _describe(setting: LibrarySetting) -> object:
    faults = {function: fault.error for function, fault in setting.faults.items()}
    return (faults | {RECORDED: setting.recorded} if setting.recorded else faults) or setting.mode
