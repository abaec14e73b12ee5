"""The runner and its GPUs as values: what the vendors' probes give to the shared code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from e2e_harness.base.errors import BadInput, quoted
from e2e_harness.machine.gpu import GpuModel

_NO_GPU = ("", "-1", "NoDevFiles")  # the last is what Slurm sets for a job with none
_ENTRY = re.compile(r"0|[1-9][0-9]{0,8}|(GPU|MIG)-[0-9A-Fa-f][0-9A-Fa-f-]*")


class Slice(NamedTuple):
    """One MIG device."""

    number: int  # on its GPU
    profile: str
    uuid: str


@dataclass(frozen=True)
class RunnerGpu:
    """A GPU as its runtime numbers it. Each partition counts as a GPU, but no MIG slice does."""

    vendor: str  # its name in the registry
    index: int  # among its vendor's: what a visibility mask means by this number
    uuid: str  # "GPU-..."; "GPU-XX" where the board has none
    name: str
    model: str | None = None  # its name in the GPU table
    gfx: str | None = None
    usable: bool = True  # False: it is there, but this user cannot compute on it
    mig: tuple[Slice, ...] = ()
    pci: str | None = None  # "0000:c7:00.0"; partitions share their board's
    integrated: bool = False
    memory: int | None = None  # the bytes that it has to work with, if there is a figure

    def of_model(self, model: GpuModel | None) -> "RunnerGpu":
        """This GPU with the facts from its row in the GPU table, if it has one."""
        if model is None:
            return self
        return replace(
            self, model=model.name, gfx=self.gfx or model.gfx or None, integrated=model.integrated
        )


@dataclass(frozen=True)
class Runner:
    os: str  # "linux", "windows" or "macos"; WSL is "linux"
    wsl: bool = False
    gpus: tuple[RunnerGpu, ...] = ()
    problems: tuple[str, ...] = ()  # why a GPU is missing or unusable, a sentence each

    @property
    def system(self) -> str:
        """The OS as lanes and reports name it."""
        return "wsl" if self.wsl else self.os

    @property
    def hardware(self) -> str:
        """Its GPUs' models, as reports name them."""
        return "+".join(sorted({gpu.model or gpu.name for gpu in self.gpus})) or "no-gpu"

    @property
    def bare_metal(self) -> bool:
        """True everywhere but on WSL, since containers and guests use the GPU's own driver."""
        return not self.wsl

    @property
    def usable_gpus(self) -> tuple[RunnerGpu, ...]:
        return tuple(gpu for gpu in self.gpus if gpu.usable)

    def gpus_of(self, vendor: str) -> list[RunnerGpu]:
        return [gpu for gpu in self.gpus if gpu.vendor == vendor]

    @property
    def gfx(self) -> str | None:
        """The target to build for. A discrete GPU is preferred, whether it is usable or not."""
        known = sorted((gpu for gpu in self.gpus if gpu.gfx), key=lambda gpu: gpu.integrated)
        return known[0].gfx if known else None


class Memory(NamedTuple):
    total: int
    free: int


class MemoryRow(NamedTuple):
    """One device in a tool's listing."""

    address: str
    vram: Memory | None
    gtt: Memory | None = None  # the system's memory, as far as the GPU may map it

    def pool(self, integrated: bool) -> Memory | None:
        """The memory that the GPU computes in. An integrated one uses the larger of the two."""
        return max(self.vram, self.gtt) if integrated and self.vram and self.gtt else self.vram


@dataclass(frozen=True)
class Slot:
    """What one scenario can have to itself: a GPU, a partition or a MIG slice."""

    gpu: RunnerGpu
    mig_uuid: str | None = None

    @property
    def name(self) -> str:
        """Its entry in a visibility mask, when no other mask is set."""
        return self.mig_uuid or str(self.gpu.index)


def mask_entries(mask: str) -> list[str]:
    return [] if mask in _NO_GPU else mask.removesuffix(",").split(",")


def check_spelling(name: str, mask: str) -> None:
    entries = mask_entries(mask)
    for position, entry in enumerate(entries):
        if not _ENTRY.fullmatch(entry):
            raise _malformed(name, mask, f"{quoted(entry)} is neither a GPU's number nor a UUID")
        if entry in entries[:position]:
            raise _malformed(name, mask, f"{quoted(entry)} is there twice")


def check_found(name: str, masks: Mapping[str, str], found: int, among: str) -> None:
    """Refuse the mask `name` if it has more entries than the `found` that name a GPU."""
    entries = mask_entries(masks.get(name, ""))
    if found < len(entries):
        cause = (
            f"it has {len(entries)} entries but only {found} name a GPU ({among}, counted from 0)"
        )
        raise _malformed(name, masks[name], cause)


def _malformed(name: str, mask: str, cause: str) -> BadInput:
    remedy = "Write numbers or UUIDs with commas between, such as 0,2. Empty means no GPU."
    return BadInput(f"{name}={quoted(mask)} is malformed: {cause}", remedy)
