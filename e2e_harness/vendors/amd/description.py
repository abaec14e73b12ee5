"""AMD's keys in a description, and how KFD numbers and orders its GPUs."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

from e2e_harness.inputs.forms import BOOLEAN, Key, between, matching, one_of, record
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, vendor_rules
from e2e_harness.machine.description.vendor_rules import Board, Data, NumberPool, PlacedBoard, Pools
from e2e_harness.machine.model import Cpu, Gpu, GpuModel, Machine
from e2e_harness.vendors.amd import uuid_of
from e2e_harness.vendors.amd.topology import TUNABLE_PROPERTIES

_PARTITION_NAMES = ("amdgpu_xcp_N", "amdgpu_xcp.N")
_PROPERTIES = {
    name: Key(between(0, 2**32 - 1), f"The line {name} in the KFD node's properties.")
    for name in TUNABLE_PROPERTIES
}
_read_gfx = matching(r"(?i)gfx[1-9]\d?[0-9a-f]{2}", "a gfx target", "gfx942")
_read_gc_version = matching(r"\d{1,3}\.\d{1,3}\.\d{1,3}", "an IP version", "9.4.3")
_read_partition_name = one_of(_PARTITION_NAMES, "partition_devices")
_read_layout = one_of(("portable", "driver"), "metrics_layout")
_read_unique_id = between(0, 2**64 - 1)
_read_gpu_id = between(1, 2**32 - 1)


class AmdRules(vendor_rules.VendorRules):
    machine_keys: Mapping[str, Key] = {
        "partition_devices": Key(_read_partition_name, "How sysfs names AMD's partitions."),
        "metrics_layout": Key(_read_layout, "AMD: `driver` gives layouts that old tools abort at."),
    }
    group_keys: Mapping[str, Key] = {
        "exposed": Key(between(0), "AMD: how many partitions appear in all, if not every one."),
        "spare_nodes": Key(BOOLEAN, "AMD: whether each board takes eight card and render numbers."),
    }
    board_keys: Mapping[str, Key] = {
        "unique_id": Key(_read_unique_id, "AMD: the board's serial number."),
        "hwmon": vendor_rules.HWMON,
        "gtt": Key(fields.size, "AMD: the system memory that it may map. By default, half."),
    }
    device_keys: Mapping[str, Key] = {
        "kfd_node": Key(vendor_rules.read_minor, "AMD: its node's number in the KFD topology."),
        "gpu_id": Key(_read_gpu_id, "AMD: the id by which KFD knows it."),
    }
    model_defaults: Mapping[str, object] = {"compute_units": 8}
    model_fields: Mapping[str, Key] = {
        "gfx": Key(_read_gfx.reader(lambda node: _read_gfx(node).lower()), "AMD: its target."),
        "gc_version": Key(_read_gc_version, "AMD: the version of its graphics IP."),
        "compute_units": Key(between(0, 1024), "AMD: its compute units."),
        "dies": Key(between(1, 8), "AMD: its compute dies. With several, it can be partitioned."),
        "shader_engines": Key(between(1, 256), "AMD: its shader engines."),
        "shader_arrays": Key(between(1, 8), "AMD: the shader arrays in each engine."),
        "l1_cache": Key(fields.size, "AMD: the size of its level 1 cache."),
        "l2_cache": vendor_rules.L2_CACHE,
        "l3_cache": Key(fields.size, "AMD: the size of its level 3 cache."),
        "xgmi": Key(BOOLEAN, "AMD: whether boards of this model link to each other."),
        "kfd": Key(record(_PROPERTIES), "AMD: the KFD properties that differ from the usual."),
    }

    def read_machine(self, said: dict[str, Node], gpus: tuple[Gpu, ...]) -> Data:
        stated = said.get("partition_devices")
        name = fields.optional(stated, _read_partition_name, _PARTITION_NAMES[0])
        layout = fields.optional(said.get("metrics_layout"), _read_layout, "portable")
        return {"xcp_separator": name[-2], "has_drivers_layouts": layout == "driver"}

    def describe_machine(self, machine: Machine) -> Data:
        names = {"partition_devices": _PARTITION_NAMES[1]} if machine.xcp_separator == "." else {}
        return names | ({"metrics_layout": "driver"} if machine.has_drivers_layouts else {})

    def with_dies_apart(self, model: GpuModel) -> GpuModel:
        """Partitions came with gfx942. The dies of an MI250 are separate GPUs."""
        if model.gfx != "gfx90a" or model.dies == 1:
            return model
        return replace(model, dies=1, devices_per_board=model.dies)

    def pools(self, cpu: Cpu) -> Pools:
        def read_kfd_node(node: Node) -> int:
            if node.integer(0, vendor_rules.LARGEST_MINOR) < cpu.numa_nodes:
                remedy = f"The CPU's NUMA nodes come first, so GPUs start at {cpu.numa_nodes}."
                raise node.error(f"KFD node {node.integer()} is a CPU's", remedy)
            return node.integer()

        return {
            "kfd_node": NumberPool("KFD node", read_kfd_node, cpu.numa_nodes),
            "gpu_id": NumberPool("gpu_id", _read_gpu_id),
            "hwmon": NumberPool("hwmon number", vendor_rules.read_minor),
        }

    def number(self, board: Board, gpus: list[Gpu], pools: Pools, memory: int) -> list[Gpu]:
        serial = 0 if board.model.is_igpu else gpus[0].unique_id
        serial = fields.optional(board.get("unique_id"), _read_unique_id, serial)
        shared: Data = {
            "unique_id": serial,
            "uuid": uuid_of(serial),
            "hwmon": pools["hwmon"].run(board.said.get("hwmon"))[0],
            "gtt": fields.optional(board.get("gtt"), fields.size, memory // 2),
        }
        nodes = pools["kfd_node"].run(board.said.get("kfd_node"), len(gpus))
        return [
            replace(gpu, **shared, kfd_node=node, gpu_id=_gpu_id(board, gpu, pools["gpu_id"]))
            for gpu, node in zip(gpus, nodes, strict=True)
        ]

    def in_order(self, boards: list[PlacedBoard]) -> list[PlacedBoard]:
        boards = sorted(boards, key=lambda pair: pair[1][0].kfd_node or 0)
        nodes = [(board, gpu.kfd_node or 0) for board, gpus in boards for gpu in gpus]
        for (_, last), (board, node) in itertools.pairwise(nodes):
            if node < last:
                cause = f"KFD node {node} is out of place among a board's partitions"
                raise board.entry.error(cause, "Number each board's partitions in a row.")
        return boards

    def describe_board(self, gpus: list[Gpu]) -> Data:
        return {
            "kfd_node": fields.one_or_all([gpu.kfd_node for gpu in gpus]),
            "gpu_id": fields.one_or_all([gpu.gpu_id for gpu in gpus]),
            "hwmon": gpus[0].hwmon,
            "unique_id": f"{gpus[0].unique_id:#018x}",
            "gtt": fields.spell_size(gpus[0].gtt),
        }


def _gpu_id(board: Board, gpu: Gpu, pool: NumberPool) -> int:
    stated, part = board.said.get("gpu_id", []), gpu.partition_id
    if part < len(stated):
        return stated[part].integer()
    hashes = (vendor_rules.digest(f"{gpu.pci} {part} {attempt}") for attempt in itertools.count())
    return pool.take(value % 0xFFFF + 1 for value in hashes)


RULES = AmdRules()
