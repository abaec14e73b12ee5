"""The tables of GPU models, displays and distributions, and the rows that users add to them."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from e2e_harness.base.errors import quoted
from e2e_harness.inputs.forms import (
    BOOLEAN,
    Form,
    Key,
    Keys,
    between,
    choice_schema,
    one_of,
    record,
    suggesting,
)
from e2e_harness.inputs.located import Node, load_yaml
from e2e_harness.machine.description import fields
from e2e_harness.machine.description.vendor_rules import vendor_rules
from e2e_harness.machine.gpu import VENDOR_IDS, GpuModel
from e2e_harness.machine.vendor import vendors

DATA = str(Path(__file__).parent / "data")
_OF_ANY_PCI_DEVICE = ("name", "device_id", "pci_name", "pci_class", "revision", "audio_id")

Table = Mapping[str, Node]

_figure = between(0, 10**6)
MODEL_FIELDS: Keys = {
    "name": Key(
        fields.file_name.reader(lambda node: fields.file_name(node).lower()), "The model's name."
    ),
    "vendor": Key(one_of(VENDOR_IDS, "GPU vendor"), "Who makes it."),
    "device_id": Key(fields.pci_id, "Its PCI device id, in hexadecimal."),
    "vram": Key(fields.size, "Its memory, or an integrated GPU's carve-out."),
    "pci_class": Key(fields.pci_id, "Its PCI class and subclass, such as 0x0300."),
    "revision": Key(fields.pci_revision, "Its PCI revision."),
    "subsystem_vendor_id": Key(fields.pci_id, "The PCI id of the board's maker."),
    "subsystem_id": Key(fields.pci_id, "The id that the board's maker gave it."),
    "audio_id": Key(fields.pci_id, "The device id of its audio function, if it has one."),
    "pcie_generation": Key(between(1, 6), "The generation of its PCIe link."),
    "product": Key(fields.line, "Its name in the vendor's tools."),
    "pci_name": Key(fields.line, "Its name in lspci."),
    "vbios": Key(fields.line, "The version of its video BIOS."),
    "integrated": Key(BOOLEAN, "Whether it shares the system's memory."),
    "virtual_function": Key(BOOLEAN, "Whether it is a guest's share of a GPU."),
    "devices_per_board": Key(between(1, 8), "How many PCI devices one board has."),
    "vram_type": Key(fields.line, "The kind of its memory, such as HBM3."),
    "vram_width": Key(_figure, "The width of its memory bus, in bits."),
    "clock": Key(_figure, "Its highest clock, in MHz."),
    "memory_clock": Key(_figure, "Its memory's highest clock, in MHz."),
    "power_cap": Key(_figure, "Its power limit, in watts."),
    **{key: read for rules in vendor_rules().values() for key, read in rules.model_fields.items()},
}


@cache
def table(name: str) -> Table:
    """The shipped table `displays` or `systems`, or `gpus`, which joins every vendor's rows."""
    rows: Table = {}
    for folder in [vendor.folder for vendor in vendors().values()] if name == "gpus" else [DATA]:
        rows = with_rows(rows, load_yaml(Path(folder, f"{name}.yaml")), name)
    return rows


MODEL_NAME = suggesting(lambda: table("gpus"))
MODEL_ROW = record({"extends": Key(MODEL_NAME, "A known model to start from."), **MODEL_FIELDS})


@cache
def gpu_models() -> dict[str, GpuModel]:
    """The shipped GPU table, by name."""
    return {name: read_model(row) for name, row in table("gpus").items()}


@cache
def display_rows() -> Table:
    """The shipped displays. Each PCI GPU is one too, for when a driver such as vfio holds it."""
    rows = {}
    for name, row in table("gpus").items():
        said = fields.given(row)
        if "platform_device" not in said:
            vendor_id = Node(f"{VENDOR_IDS[said['vendor'].text()]:04x}", row.where)
            kept = {key: said[key] for key in _OF_ANY_PCI_DEVICE if key in said}
            rows[name] = Node(kept | {"vendor_id": vendor_id}, row.where)
    return {**rows, **table("displays")}


def row_name(rows: Callable[[], Table], what: str) -> Form[str]:
    """The name of a row in a shipped table, which is read only when it is needed."""
    return Form(lambda node: node.choice(rows(), what), lambda: choice_schema(rows()))


def with_rows(known: Table, rows: Node | None, what: str) -> Table:
    """A table with more rows, each of which knows its name and may extend an earlier one."""
    merged = dict(known)
    for name, row in fields.given(rows).items():
        named = {**row.mapping(), "name": Node(name, row.key_where)}
        merged[name.lower()] = resolve_row(Node(named, row.where), merged, what)
    return merged


def resolve_row(node: Node, known: Table, what: str) -> Node:
    """The row that `node` names, or the one that it spells out, with its `extends` applied."""
    if not node.is_map:
        return known[node.choice(known, what)]
    own = node.mapping()
    parent = own.pop("extends", None)
    row = Node(own, node.where)
    if parent is None or parent.is_null:
        return row
    base = known[parent.choice(known, what)].mapping()
    if "mig_profiles" in own:  # a board's profiles are a set, which merging would muddle
        base.pop("mig_profiles", None)
    return row.merged_over(Node(base, node.where))


def read_model(row: Node) -> GpuModel:
    """A GPU model from a resolved row. Only its vendor, device id and memory must be given."""
    values = fields.read_fields(row, MODEL_FIELDS)
    for key in ("vendor", "device_id", "vram"):
        if key not in values:
            remedy = 'Add it, or start from a known model with "extends: mi300x".'
            raise row.error(f"this GPU model has no {quoted(key)}", remedy)
    device_id = values["device_id"]
    defaults = {
        "name": f"{values['vendor']}-{device_id:04x}",
        "product": f"Device {device_id:04x}",
        "pci_name": f"Device {device_id:04x}",
        "subsystem_vendor_id": VENDOR_IDS[values["vendor"]],
        "subsystem_id": device_id,
        **vendor_rules()[values["vendor"]].model_defaults,
    }
    return GpuModel(**defaults | values)
