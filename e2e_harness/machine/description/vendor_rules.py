"""What a vendor adds to descriptions, and the pools from which its boards get their numbers."""

import hashlib
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from e2e_harness.inputs.forms import Key, between
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields
from e2e_harness.machine.model import Cpu, Gpu, GpuModel, Machine, PciAddress
from e2e_harness.machine.vendor import vendors

LARGEST_MINOR = 2**20 - 1
FIRST_RENDER = 128
read_minor = between(0, LARGEST_MINOR)
read_render = between(FIRST_RENDER, LARGEST_MINOR)

# Keys that more than one vendor has.
HWMON = Key(read_minor, "N of the board's /sys/class/hwmon/hwmonN.")
L2_CACHE = Key(fields.size, "The size of its level 2 cache.")

T = TypeVar("T", bound=Hashable)
Data = dict[str, Any]


@dataclass
class Board:
    """One PCI device. `said` maps a key to its value, or to a value for each of its devices."""

    entry: Node
    model: GpuModel
    said: dict[str, list[Node]]
    partition: str | None
    memory_partition: str | None
    parts: int
    exposed: int
    nodes: int  # DRM devices: the exposed partitions, then any spare ones

    def get(self, key: str, device: int = 0) -> Node | None:
        values = self.said.get(key, [])
        return values[min(device, len(values) - 1)] if values else None


class Pool(Generic[T]):
    """Values that no two devices may share. Claim every stated one before taking any."""

    def __init__(self, what: str, read: Callable[[Node], T]) -> None:
        self._what = what
        self._read = read
        self._owners: dict[T, Node | None] = {}

    def claim(self, node: Node) -> T:
        value = self._read(node)
        if value in self._owners:
            first = self._owners[value]
            other = f" The other is at {first.where}." if first and first is not node else ""
            remedy = f"Give each device its own; with a count, give a list.{other}"
            raise node.error(f"two devices have the {self._what} {value}", remedy)
        self._owners[value] = node
        return value

    def take(self, candidates: Iterable[T]) -> T:
        """The first free candidate."""
        value = next(value for value in candidates if value not in self._owners)
        self._owners[value] = None
        return value


class NumberPool(Pool[int]):
    """A pool that counts upwards, as the kernel does with device numbers."""

    def __init__(self, what: str, read: Callable[[Node], int], first: int = 0) -> None:
        super().__init__(what, read)
        self.next = first

    def run(self, stated: list[Node] | None, length: int = 1) -> list[int]:
        """The stated numbers, then free ones after them. With none stated, go on from `next`."""
        numbers = [node.integer() for node in stated or []]
        start = numbers[-1] if numbers else self.next
        while len(numbers) < length:
            start = self.take(itertools.count(start))
            numbers.append(start)
        if not stated:
            self.next = start
        return numbers


Pools = dict[str, NumberPool]  # by the key that states such a number
PlacedBoard = tuple[Board, list[Gpu]]


class VendorRules:
    """A vendor's own keys and numbers. Its `description.py` names an instance `RULES`.

    The defaults suit a vendor whose boards have only a PCI address and DRM nodes.
    """

    machine_keys: Mapping[str, Key] = {}  # at the top of a description
    group_keys: Mapping[str, Key] = {}  # in an entry of `gpus`, with one value for the entry
    board_keys: Mapping[str, Key] = {}  # with a value for each board
    device_keys: Mapping[str, Key] = {}  # with a value for each partition
    model_fields: Mapping[str, Key] = {}
    model_defaults: Mapping[str, object] = {}

    @property
    def entry_keys(self) -> tuple[str, ...]:
        return (*self.board_keys, *self.device_keys, *self.group_keys)

    def read_machine(self, said: dict[str, Node], gpus: tuple[Gpu, ...]) -> Data:
        """The fields of the Machine that `machine_keys` set."""
        return {}

    def describe_machine(self, machine: Machine) -> Data:
        return {}

    def with_dies_apart(self, model: GpuModel) -> GpuModel:
        """The model with a PCI device for each of its dies, if they cannot act as one."""
        return model

    def pools(self, cpu: Cpu) -> Pools:
        return {}

    def usual_addresses(self, model: GpuModel) -> list[PciAddress]:
        """Where such a board always sits, if it has a fixed place."""
        return []

    def number(self, board: Board, gpus: list[Gpu], pools: Pools, memory: int) -> list[Gpu]:
        """Fill in the vendor's own fields of a board's devices. `memory` is the machine's."""
        return gpus

    def in_order(self, boards: list[PlacedBoard]) -> list[PlacedBoard]:
        """The vendor's boards in the order in which its runtime lists them."""
        return boards

    def describe_board(self, gpus: list[Gpu]) -> Data:
        """The keys from which `number` would make these devices again."""
        return {}

    def tool_fields(self, tool: str) -> list[str]:
        """The single fields of a tool that a `not-available` fault may name."""
        return []


@cache
def vendor_rules() -> dict[str, VendorRules]:
    return {name: vendor.part("description").RULES for name, vendor in vendors().items()}


def digest(text: str) -> int:
    """128 bits that look random and never change, for serial numbers and ids."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16])
