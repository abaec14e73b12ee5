"""Find the description that a name or a path stands for, and merge its `extends` chain."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from e2e_harness.base.errors import BadInput, Location, quoted, unknown
from e2e_harness.inputs import limits
from e2e_harness.inputs.located import Node, from_value, load_yaml, parse_yaml
from e2e_harness.inputs.settings import check_format
from e2e_harness.machine.description import capture
from e2e_harness.machine.description.catalog import catalog_file, catalog_names

FORMAT = 1
IN_CODE = Location("<description>")

Spec = str | os.PathLike[str] | Node | Mapping[str, object]

# Keys that take a word or a map, and the key in the map for which the word stands.
_SHORT_FORMS = {"user": "name", "os": "extends"}
_ENTRIES_REPLACED = ("files", "faults", "urls", "available")  # each entry whole, and not merged


@dataclass
class Sources:
    """Reads descriptions, and notes each file in `read`."""

    read: list[Path]
    base: Path = Path()  # where relative paths start
    chain: tuple[Path, ...] = ()  # the files whose `extends` led here

    def description(self, spec: Spec) -> Node:
        if isinstance(spec, str):
            spec = in_braces(spec) or spec
        if isinstance(spec, Node) and spec.is_scalar:
            return self._named(spec.text(), spec.where)
        if isinstance(spec, Node | Mapping):
            return self._extended(from_value(spec, IN_CODE))
        return self._named(spec, None)

    def _named(self, name: str | os.PathLike[str], where: Location | None) -> Node:
        path, chain = _find(name, where, self.base), self.chain
        real = path.resolve()
        if real in chain:
            loop = " -> ".join(file.name for file in (*chain[chain.index(real) :], real))
            raise BadInput(f"extends makes a loop: {loop}", "Remove one of those links.", where)
        if len(chain) > limits.EXTENDS_DEPTH:
            cause = f"extends is over the depth limit of {limits.EXTENDS_DEPTH}"
            raise BadInput(cause, "Merge some of the files.", where)
        self.read.append(real)
        captured = path.is_file() and capture.is_capture(path)  # a pipe can be read only once
        node = capture.load_capture(path) if captured else load_yaml(path)
        return Sources(self.read, path.parent, (*chain, real))._extended(node)

    def _extended(self, node: Node) -> Node:
        check_format(node, FORMAT)
        own = node.mapping()
        own.pop("format", None)
        parent = own.pop("extends", None)
        if "models" in own and own["models"].is_scalar:
            own["models"] = self._table(own["models"])
        layer = Node(own, node.where)
        if parent is None or parent.is_null:
            return layer
        return merge(self._named(parent.text(), parent.where), layer)

    def _table(self, name: Node) -> Node:
        path = self.base / name.text()
        if not os.path.isfile(path):
            raise name.error(f"there is no file {quoted(str(path))}", "Check the path.")
        self.read.append(path.resolve())
        return load_yaml(path)


def in_braces(spec: str) -> Node | None:
    """A description that stands in place of a name, as in `exec '{gpus: [...]}'`."""
    return parse_yaml(spec, IN_CODE.file) if spec.lstrip().startswith("{") else None


def merge(base: Node, layer: Node) -> Node:
    """`layer` over `base`: maps merge and lists replace.

    What is said of one file or one fault is replaced whole, and moves to the end of its map,
    since later entries have the last word.
    """
    under, over = base.mapping(), layer.mapping()
    for key in under.keys() & over.keys():
        if key in _ENTRIES_REPLACED and over[key].is_map and under[key].is_map:
            replaced = over[key].mapping()
            kept = {k: v for k, v in under[key].mapping().items() if k not in replaced}
            under[key] = Node(kept, under[key].where)
        elif key in _SHORT_FORMS and under[key].is_scalar and over[key].is_map:
            under[key] = Node({_SHORT_FORMS[key]: under[key]}, under[key].where)
        elif key == "driver" and not (under[key].is_null or over[key].is_null):
            under[key], over[key] = _drivers_to_merge(under[key], over[key])
    return Node(over, layer.where).merged_over(Node(under, base.where))


def _drivers_to_merge(under: Node, over: Node) -> tuple[Node, Node]:
    """Write both `driver` values as maps, so that a new state keeps the inherited version."""

    def spelt_out(node: Node, *, with_state: bool = True) -> Node:
        vendors = {"default": node} if node.is_scalar else node.mapping()
        for vendor, value in vendors.items():
            said = {"state": value} if value.is_scalar else value.mapping()
            kept = {key: said[key] for key in said if with_state or key != "state"}
            vendors[vendor] = Node(kept, value.where, value.key_where)
        return Node(vendors, node.where, node.key_where)

    return spelt_out(under, with_state=not over.is_scalar), spelt_out(over)


def _find(name: str | os.PathLike[str], where: Location | None, base: Path) -> Path:
    """Find a machine's file. The catalog wins, so a stray file cannot change a suite's meaning."""
    if isinstance(name, str) and (shipped := catalog_file(name)):
        return shipped
    text = os.fspath(name)
    path = base / os.path.expanduser(text) if "\0" not in text else base
    if os.path.exists(path) and not os.path.isdir(path):
        return path
    if isinstance(name, str) and not any(mark in text for mark in ("/", os.sep, ".")):
        raise unknown_machine(text, where)
    remedy = "Give a YAML file, a capture, or a name that `e2e-harness machines` lists."
    raise BadInput(f"there is no file {quoted(str(path))}", remedy, where)


def unknown_machine(name: str, where: Location | None = None) -> BadInput:
    """The error for a name that the catalog lacks. It may be a GPU's, or a whole description."""
    from e2e_harness.machine.description.tables import gpu_models

    error = unknown("machine", name, catalog_names(), where)
    remedy = f"{error.remedy}\n`e2e-harness machines` lists them all."
    if (model := name.casefold()) in gpu_models():
        remedy = (
            f"That is a GPU model. A machine with one is '{{gpus: [{model}]}}', "
            "and `e2e-harness machines` lists the ready-made ones."
        )
    elif ": " in name:
        remedy = "Put a description in braces, as in '{gpus: [w7900]}'."
    return BadInput(error.cause, remedy, where)
