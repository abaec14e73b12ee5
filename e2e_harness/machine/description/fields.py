"""Read and write the kinds of value that several parts of a description share."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from e2e_harness.base.errors import quoted
from e2e_harness.inputs.forms import SIZE, TEXT, Form, map_of, matching, spelt
from e2e_harness.inputs.located import Node
from e2e_harness.machine.gpu import PciAddress

T = TypeVar("T")
Reader = Callable[[Node], Any]

_PCI = r"(?:([0-9a-f]{1,8}):)?([0-9a-f]{1,2}):([01]?[0-9a-f])\.([0-7])"
_LONGEST_LINE = 4096
_LARGEST_SIZE = 2**60


def given(node: Node | None, keys: Collection[str] | None = None) -> dict[str, Node]:
    """The entries of a map that are not null: a null undoes what `extends` brought in."""
    entries = node.mapping(keys) if node else {}
    return {key: value for key, value in entries.items() if not value.is_null}


def read_fields(node: Node | None, readers: Mapping[str, Reader]) -> dict[str, Any]:
    """Read each entry of a map with the reader for its key."""
    return {key: readers[key](value) for key, value in given(node, readers).items()}


def optional(node: Node | None, read: Callable[[Node], T], default: T) -> T:
    return default if node is None else read(node)


def named(value: Form[T], name: Form[str] | None = None) -> Form[dict[str, T]]:
    """A map whose keys the user chooses, without its null entries."""
    read = map_of(value, name)
    return map_of(value.or_null(), name).reader(lambda node: read(Node(given(node), node.where)))


@TEXT.reader
def line(node: Node) -> str:
    """Text that ends up inside one line of some file."""
    text = node.text().strip()
    if len(text) > _LONGEST_LINE or not text.isprintable():
        remedy = f"Use no line break or control character, and at most {_LONGEST_LINE} characters."
        raise node.error(f"{quoted(text)} is not one line of text", remedy)
    return text


@SIZE.reader
def size(node: Node) -> int:
    if node.size() > _LARGEST_SIZE:
        raise node.error(f"{quoted(node.text())} is over the limit of 1024 PiB", "Use less.")
    return node.size()


def spell_size(size: int) -> str | int:
    """Write a size in the largest unit that loses nothing."""
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size and size % 2**power == 0:
            return f"{size >> power} {unit}"
    return size


def one_or_all(values: list[Any]) -> Any:
    """Write a list of equal values as one value."""
    return values[0] if len(set(values)) == 1 else values


@spelt(f"(?i){_PCI}", "Write it like 0000:c7:00.0.").reader
def pci_address(node: Node) -> PciAddress:
    match = re.fullmatch(_PCI, node.text().strip().lower())
    if not match:
        remedy = "Write it like 0000:c7:00.0: domain, bus, device (up to 1f) and function."
        raise node.error(f"{quoted(node.text())} is not a PCI address", remedy)
    return PciAddress(*(int(part or "0", 16) for part in match.groups()))


def _hexadecimal(digits: int, what: str, example: str) -> Form[int]:
    """An id that is always hexadecimal, as lspci prints it, with or without 0x."""
    text = matching(rf"(?i)(0x)?[0-9a-f]{{1,{digits}}}", what, example)
    return text.reader(lambda node: int(text(node), 16))


pci_id = _hexadecimal(4, "a hexadecimal id", "0x74a1")
pci_revision = _hexadecimal(2, "a PCI revision", "0xc1")
version = matching(r"[0-9][\w.+~-]{0,63}", "a version", "6.4.1")
file_name = matching(r"\w[\w.+-]{0,127}", "a plain name", "my-name: letters, digits and . _ + -")
