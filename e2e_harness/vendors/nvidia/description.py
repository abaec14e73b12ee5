"""NVIDIA's keys in a description: device minors, UUIDs, MIG slices and Xids."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from uuid import UUID

from e2e_harness.inputs.forms import (
    TEXT,
    Form,
    Key,
    Keys,
    Schema,
    between,
    either,
    list_of,
    matching,
    one_of,
    one_or_many,
    record,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, vendor_rules
from e2e_harness.machine.description.vendor_rules import Board, Data, NumberPool, Pools, digest
from e2e_harness.machine.gpu import Gpu, MigProfile
from e2e_harness.machine.model import Cpu, Jetson, Machine, Xid
from e2e_harness.vendors.nvidia.mig import NO_INSTANCES, describe_mig, is_in_mig_mode, read_mig
from e2e_harness.vendors.nvidia.smi_fields import nvidia_field_names

_LARGEST_XID = 999
_UUID = r"(?i)GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_read_uuid = matching(_UUID, "a GPU UUID", f"GPU-{UUID(int=0)}")
_read_compatible = matching(r"\w+,[\w.+-]{1,64}", "a device tree's name", "nvidia,tegra234")
_read_l4t = matching(r"\d{1,3}\.\d{1,3}\.\d{1,3}", "a release of L4T", "36.4.3")
_read_capability = matching(r"\d{1,3}\.\d{1,3}", "a compute capability", "9.0")
_read_device = matching(r"[0-9a-f]{1,16}\.\w{1,32}", "a device", "17000000.gpu")
_read_profile_name = matching(r"[1-7]g\.\d{1,4}gb", "a MIG profile", "3g.40gb")
_read_multiprocessors = between(1, 1024)
JETSON_FIELDS: Keys = {
    "model": Key(fields.line, "The board's name in the device tree."),
    "compatible": Key(list_of(_read_compatible), "The device tree's names for the board."),
    "l4t": Key(_read_l4t, "The release of Jetson Linux."),
}
_XID_FIELDS: Keys = {
    "gpu": Key(between(0), "The index of the GPU that reported it."),
    "code": Key(between(1, _LARGEST_XID), "The Xid's number, such as 79."),
}
_USUAL_JETSON = Jetson(
    "NVIDIA Jetson AGX Orin Developer Kit",
    ("nvidia,p3737-0000+p3701-0005", "nvidia,p3701-0005", "nvidia,tegra234"),
    "36.4.3",
)


def _mig_profile_schema() -> Schema:
    items = [fields.size.schema(), _read_multiprocessors.schema()]
    return {"type": "array", "items": items, "minItems": 2, "maxItems": 2}


def _mig_profile(row: Node) -> MigProfile:
    if len(row.items()) != 2:
        raise row.error("a MIG profile has two values", "Write [memory, multiprocessors].")
    memory, multiprocessors = row.items()
    return MigProfile(fields.size(memory), _read_multiprocessors(multiprocessors))


class NvidiaRules(vendor_rules.VendorRules):
    machine_keys: Mapping[str, Key] = {
        "xids": Key(
            list_of(record(_XID_FIELDS, required=_XID_FIELDS)),
            "The Xids that NVIDIA GPUs have reported since boot.",
        ),
        "jetson": Key(record(JETSON_FIELDS), "The board around a GPU that is not on PCI."),
    }
    group_keys: Mapping[str, Key] = {
        "mig": Key(
            either(list_of(one_or_many(TEXT)), one_of([NO_INSTANCES], "mig")),
            "NVIDIA: each board's MIG profiles, like 3g.40gb, or `enabled` for no instances.",
        ),
    }
    board_keys: Mapping[str, Key] = {
        "uuid": Key(_read_uuid, "NVIDIA: the board's UUID."),
        "minor": Key(vendor_rules.read_minor, "NVIDIA: N of /dev/nvidiaN."),
        "memory_node": Key(between(0), "NVIDIA: the NUMA node that its own memory is."),
    }
    model_fields: Mapping[str, Key] = {
        "architecture": Key(fields.line, "NVIDIA: its architecture, such as Hopper."),
        "compute_capability": Key(_read_capability, "NVIDIA: its compute capability."),
        "multiprocessors": Key(between(0, 1024), "NVIDIA: its multiprocessors."),
        "l2_cache": vendor_rules.L2_CACHE,
        "vram_reserved": Key(fields.size, "NVIDIA: the memory that the driver keeps."),
        "mig_profiles": Key(
            fields.named(Form(_mig_profile, _mig_profile_schema), _read_profile_name),
            "NVIDIA: its MIG profiles by name, each as [memory, multiprocessors].",
        ),
        "platform_device": Key(_read_device, "NVIDIA: its device's name, if it is not on PCI."),
        "compatible": Key(_read_compatible, "NVIDIA: how the device tree then names it."),
    }

    def read_machine(self, said: dict[str, Node], gpus: tuple[Gpu, ...]) -> Data:
        listed = said["xids"].items() if "xids" in said else []
        xids = tuple(_read_xid(node, gpus) for node in listed)
        return {"xids": xids, "jetson": _read_jetson(said.get("jetson"), gpus)}

    def describe_machine(self, machine: Machine) -> Data:
        board = machine.jetson
        jetson = board and asdict(board) | {"compatible": list(board.compatible)}
        return {"xids": [xid._asdict() for xid in machine.xids], "jetson": jetson}

    def pools(self, cpu: Cpu) -> Pools:
        def read_memory_node(node: Node) -> int:
            if not any(each.id == node.integer() and each.cores == 0 for each in cpu.nodes):
                remedy = 'List it under "numa_nodes", with "cores: 0".'
                raise node.error(f"there is no NUMA node {node.integer()} without CPUs", remedy)
            return node.integer()

        return {
            "minor": NumberPool("device minor", vendor_rules.read_minor),
            "memory_node": NumberPool("memory node", read_memory_node),
        }

    def number(self, board: Board, gpus: list[Gpu], pools: Pools, memory: int) -> list[Gpu]:
        usual = f"GPU-{UUID(int=digest(str(gpus[0].unique_id)))}"
        uuid = fields.optional(board.get("uuid"), _read_uuid, usual)
        [minor] = pools["minor"].run(board.said.get("minor"))
        node = fields.optional(board.get("memory_node"), Node.integer, None)
        mig = fields.given(board.entry).get("mig")
        own: Data = {"uuid": uuid, "minor": minor, "memory_node": node}
        own["mig"] = read_mig(mig, board.model, uuid)
        own["in_mig_mode"] = fields.optional(mig, is_in_mig_mode, False)
        return [replace(gpu, **own) for gpu in gpus]

    def describe_board(self, gpus: list[Gpu]) -> Data:
        [gpu] = gpus
        said: Data = {"minor": gpu.minor, "uuid": gpu.uuid, "memory_node": gpu.memory_node}
        said |= {"mig": describe_mig(gpu)}
        return {key: value for key, value in said.items() if value is not None}

    def tool_fields(self, tool: str) -> list[str]:
        return nvidia_field_names() if tool == "nvidia-smi" else []


def _read_jetson(node: Node | None, gpus: tuple[Gpu, ...]) -> Jetson | None:
    if any(not gpu.is_on_pci for gpu in gpus):
        return replace(_USUAL_JETSON, **fields.read_fields(node, JETSON_FIELDS))
    if node:
        raise node.key_error("a Jetson needs a GPU that is not on PCI", 'Add "gpus: [orin]".')
    return None


def _read_xid(node: Node, gpus: tuple[Gpu, ...]) -> Xid:
    said = fields.given(node, _XID_FIELDS)
    if len(said) != len(_XID_FIELDS):
        raise node.error("an Xid needs its GPU and its code", "Write {gpu: 0, code: 48}.")
    index, ours = said["gpu"].integer(), [gpu.index for gpu in gpus if gpu.vendor == "nvidia"]
    if index not in ours:
        remedy = f"Name one of them, such as GPU {ours[0]}." if ours else "Add one."
        raise said["gpu"].error(f"only an NVIDIA GPU reports Xids, and GPU {index} is none", remedy)
    return Xid(index, _XID_FIELDS["code"](said["code"]))


RULES = NvidiaRules()
