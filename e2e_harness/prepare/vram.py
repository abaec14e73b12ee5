"""Free GPU memory, as the vendors' own tools report it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from e2e_harness.machine.gpu import MIB
from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.runner import RunnerGpu

_NVIDIA_QUERY = ("--query-gpu=pci.bus_id,memory.total,memory.free", "--format=csv,noheader,nounits")
_ADDRESS = r"([0-9a-f]+):([0-9a-f]{2}):([0-9a-f]{2})\.\d+"


class Memory(NamedTuple):
    total: int
    free: int


class Row(NamedTuple):
    """One device in a tool's listing."""

    address: str
    memory: Memory | None


def read_rows(source: str, tools: Tools) -> list[Row]:
    """Raises OSError if the tool does not answer. An answer that makes no sense has no rows."""
    try:
        return list(_READERS[source](tools))
    except (ValueError, LookupError, TypeError, AttributeError):
        return []


def memory_of(gpu: RunnerGpu, peers: Sequence[RunnerGpu], rows: Sequence[Row]) -> Memory | None:
    """The figures of `gpu`, one of its vendor's `peers`.

    Tools number GPUs by PCI address and masks by KFD node, so rows are found by address.
    A board's partitions come in order. If they cannot be paired, the fullest speaks for all.
    """
    if gpu.pci:
        rows = [row for row in rows if _board(row.address) == _board(gpu.pci)]
        peers = [peer for peer in peers if peer.pci == gpu.pci]
    if len(rows) == len(peers) and (own := rows[peers.index(gpu)].memory):
        return own
    if not gpu.pci and len(rows) == len(peers):
        return None
    return min((row.memory for row in rows if row.memory), key=lambda m: m.free, default=None)


def _amd_smi(tools: Tools) -> Iterator[Row]:
    def ask(*args: str) -> Any:
        answer = _json(_output(tools, "amd-smi", *args, "--json"))
        return answer["gpu_data"] if isinstance(answer, dict) else answer

    addresses = {entry["gpu"]: entry["bdf"] for entry in ask("list")}
    for entry in ask("metric", "--mem-usage"):
        usage = entry["mem_usage"] if isinstance(entry["mem_usage"], dict) else {}
        total, used = (_value(usage.get(key)) for key in ("total_vram", "used_vram"))
        yield Row(addresses[entry["gpu"]], _memory(total, used, MIB))


def _rocm_smi(tools: Tools) -> Iterator[Row]:
    cards = _json(_output(tools, "rocm-smi", "--showbus", "--showmeminfo", "vram", "--json"))
    for name, card in cards.items():
        if name.startswith("card"):
            total, used = card.get("VRAM Total Memory (B)"), card.get("VRAM Total Used Memory (B)")
            yield Row(card.get("PCI Bus", ""), _memory(total, used, 1))


def _nvidia_smi(tools: Tools) -> Iterator[Row]:
    """The driver reserves some memory, so free is asked for and not worked out."""
    for line in _output(tools, "nvidia-smi", *_NVIDIA_QUERY).splitlines():
        if row := re.fullmatch(r"(\S+), (\d+), (\d+)", line.strip()):
            yield Row(row[1], Memory(int(row[2]) * MIB, int(row[3]) * MIB))


_READERS: dict[str, Callable[[Tools], Iterator[Row]]] = {
    "amd-smi": _amd_smi,
    "rocm-smi": _rocm_smi,
    "nvidia-smi": _nvidia_smi,
}
SOURCES = {"amd": ("amd-smi", "rocm-smi"), "nvidia": ("nvidia-smi",)}


def _output(tools: Tools, tool: str, *args: str) -> str:
    output = tools.run(tool, args)
    if output.exit:
        said = (output.stderr.strip() or output.stdout.strip()).splitlines()
        raise OSError(": ".join([f"{tool} exited {output.exit}", *said[-1:]]))
    return output.stdout


def _json(output: str) -> Any:
    """The tools print their warnings on the same stream, before the document and after it."""
    start = re.search(r"^[\[{]", output, re.MULTILINE)
    return json.JSONDecoder().raw_decode(output, start.start() if start else 0)[0]


def _value(quantity: Any) -> Any:
    """amd-smi has `{"value": 5, "unit": "MB"}`, and had "5 MB" before that. MB means MiB."""
    return quantity["value"] if isinstance(quantity, dict) else str(quantity).removesuffix(" MB")


def _memory(total: object, used: object, unit: int) -> Memory | None:
    if not (str(total).isdecimal() and str(used).isdecimal() and int(str(total))):
        return None
    return Memory(int(str(total)) * unit, max(0, int(str(total)) - int(str(used))) * unit)


def _board(address: str) -> tuple[int, ...] | None:
    """The function is left out: it is where tools put a partition's number."""
    found = re.fullmatch(_ADDRESS, address, re.IGNORECASE)
    return tuple(int(part, 16) for part in found.groups()) if found else None
