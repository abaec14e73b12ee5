"""Read and check the entries of `gpus`. The boards that result are not yet numbered."""

from e2e_harness.base.errors import quoted
from e2e_harness.inputs import limits
from e2e_harness.inputs.forms import (
    BOOLEAN,
    Key,
    Keys,
    between,
    either,
    list_of,
    one_of,
    one_or_many,
    record,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, numa, tables
from e2e_harness.machine.description.faults import read_gpu_state
from e2e_harness.machine.description.vendor_rules import (
    Board,
    read_minor,
    read_render,
    vendor_rules,
)
from e2e_harness.machine.gpu import PARTITION_MODES, GpuModel
from e2e_harness.machine.vendor import vendors

NODES_PER_BOARD = 8  # the DRM devices that the driver makes for a board that can be partitioned

_RULES = vendor_rules().values()
BOARD_KEYS: Keys = {
    "pci": Key(fields.pci_address, "The board's PCI address."),
    "numa_node": Key(numa.read_node_number, "The NUMA node beside which the board sits."),
    "state": Key(read_gpu_state, "Whether the board is well, lost, suspended or busy."),
    "vram": Key(fields.size, "The board's memory, if it is not the model's."),
    **{name: key for rules in _RULES for name, key in rules.board_keys.items()},
}
DEVICE_KEYS: Keys = {
    "card": Key(read_minor, "N of /dev/dri/cardN. A lone number is where the entry starts."),
    "render": Key(read_render, "N of /dev/dri/renderDN. A lone number is where the entry starts."),
    "granted": Key(BOOLEAN, "False if a container or a scheduler withholds the device."),
    "vram_used": Key(fields.size, "How much of the device's memory is in use."),
    **{name: key for rules in _RULES for name, key in rules.device_keys.items()},
}
_read_memory_partition = one_of(("nps1", "nps2", "nps4", "nps8"), "memory partition mode")
_GROUP_KEYS: Keys = {
    "model": Key(either(tables.MODEL_NAME, tables.MODEL_ROW), "A model's name, or its own keys."),
    "count": Key(between(0, limits.GPUS), "How many such boards there are. By default, 1."),
    "partition": Key(one_of(PARTITION_MODES, "partition mode"), "How each board is split."),
    "memory_partition": Key(_read_memory_partition, "How each board's memory is split."),
    **{name: key for rules in _RULES for name, key in rules.group_keys.items()},
}
_ENTRY_KEYS: Keys = {
    **_GROUP_KEYS,
    **{k: Key(one_or_many(key.form), key.meaning) for k, key in BOARD_KEYS.items()},
    **{k: Key(one_or_many(key.form), key.meaning) for k, key in DEVICE_KEYS.items()},
}
GPUS = list_of(either(tables.MODEL_NAME, record(_ENTRY_KEYS, required=["model"])))


def read_boards(node: Node | None, models: Node | None) -> list[Board]:
    known = tables.with_rows(tables.table("gpus"), models, "GPU model")
    for name in fields.given(models):
        tables.read_model(known[name.lower()])  # a row that no GPU uses is checked too
    boards: list[Board] = []
    devices = 0
    for entry in node.items() if node else []:
        group = _group(entry if entry.is_map else Node({"model": entry}, entry.where), known)
        boards += group
        devices += sum(board.exposed for board in group)
        if devices > limits.GPUS:
            cause = f"{devices} GPUs are over the limit of {limits.GPUS}"
            raise entry.error(cause, "Describe fewer. Each partition counts as one.")
    return boards


def _group(entry: Node, known: tables.Table) -> list[Board]:
    said = fields.given(entry, _ENTRY_KEYS)
    if "model" not in said:
        raise entry.error("this GPU has no model", 'Add one, such as "model: mi300x".')
    model = tables.read_model(tables.resolve_row(said["model"], known, "GPU model"))
    _refuse_other_vendors_keys(said, model)
    if "partition" not in said:
        model = vendor_rules()[model.vendor].with_dies_apart(model)
    count = _pci_devices(said, model)
    partition, parts = _partition(said.get("partition"), model)
    memory_partition = _memory_partition(said.get("memory_partition"), model, parts)
    exposed = _exposed(said.get("exposed"), count, parts)
    spares = fields.optional(said.get("spare_nodes"), Node.boolean, parts > 1)
    nodes = [NODES_PER_BOARD if spares and n == parts else n for n in exposed]
    shares = {
        key: _share(said[key], key, [1] * count if key in BOARD_KEYS else exposed, nodes)
        for key in said
        if key not in _GROUP_KEYS
    }
    boards = []
    for n in range(count):
        own = {key: values[n] for key, values in shares.items()}
        layout = partition, memory_partition, parts, exposed[n], nodes[n]
        boards.append(Board(entry, model, own, *layout))
    return boards


def _pci_devices(said: dict[str, Node], model: GpuModel) -> int:
    """`count` counts whole boards. Without it, an entry has a device for each of its addresses."""
    if "pci" in said and "count" not in said:
        return len(said["pci"].items()) if said["pci"].is_list else 1
    return fields.optional(said.get("count"), _count, 1) * model.devices_per_board


def _count(node: Node) -> int:
    if (count := node.integer()) > limits.GPUS:
        raise node.error(f"{count} GPUs are over the limit of {limits.GPUS}", "Describe fewer.")
    return count


def _refuse_other_vendors_keys(said: dict[str, Node], model: GpuModel) -> None:
    own = vendor_rules()[model.vendor].entry_keys
    for vendor, rules in vendor_rules().items():
        for key in rules.entry_keys:
            if key in said and key not in own:
                cause = f"{quoted(key)} is for {vendors()[vendor].title} GPUs"
                raise said[key].key_error(f"{cause}, and {model.name} is not one", "Remove it.")


def _share(node: Node, key: str, devices: list[int], nodes: list[int]) -> list[list[Node]]:
    """Deal a value out to the boards: one for all, one for each board, or one for each device.

    A lone `card` or `render` is where the first board starts; the others count on from there.
    """
    numbered = key in ("card", "render")
    if not node.is_list:
        return [[] if numbered and n else [node] for n in range(len(devices))]
    values = node.items()
    choices = [[1] * len(devices), devices, *([nodes] if numbered else [])]
    for sizes in choices:
        if sum(sizes) == len(values):
            rest = iter(values)
            return [[next(rest) for _ in range(size)] for size in sizes]
    wanted = " or ".join(dict.fromkeys(str(sum(sizes)) for sizes in choices))
    raise node.error(f"{quoted(key)} lists {len(values)} values", f"Give {wanted}, or just one.")


def _partition(node: Node | None, model: GpuModel) -> tuple[str | None, int]:
    if node is None:
        return "spx" if model.dies > 1 else None, 1
    _need_dies(node, model)
    modes = model.partition_modes
    mode = node.choice(modes, f"partition mode for {model.name}")
    return mode, modes[mode]


def _memory_partition(node: Node | None, model: GpuModel, parts: int) -> str | None:
    if node is None:
        return "nps1" if model.dies > 1 else None
    _need_dies(node, model)
    mode = _read_memory_partition(node)
    if parts % int(mode[3:]):
        cause = f"{mode} needs a multiple of {mode[3:]} compute partitions, and there are {parts}"
        raise node.error(cause, 'Set "partition" to a finer mode, such as cpx.')
    return mode


def _need_dies(node: Node, model: GpuModel) -> None:
    if model.dies == 1:
        hint = 'Use "mig"' if model.mig_profiles else "Remove it, or use a model such as mi300x"
        raise node.key_error(f"{model.name} has no partition modes", f"{hint}.")


def _exposed(node: Node | None, count: int, parts: int) -> list[int]:
    """How many partitions each board shows. If `exposed` is short, the last boards lose some."""
    total = fields.optional(node, between(count, count * parts), count * parts)
    exposed = []
    for later in reversed(range(count)):
        exposed.append(min(parts, total - later))
        total -= exposed[-1]
    return exposed
