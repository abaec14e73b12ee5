"""Intel's keys in a description: which of its two drivers has a board, and its sensors' number."""

from collections.abc import Mapping
from dataclasses import replace

from e2e_harness.inputs.forms import Key, one_of
from e2e_harness.machine.description import fields, vendor_rules
from e2e_harness.machine.description.vendor_rules import Board, Data, NumberPool, Pools
from e2e_harness.machine.gpu import Gpu, GpuModel, PciAddress
from e2e_harness.machine.model import Cpu
from e2e_harness.vendors.intel import I915, ONLY_ON_XE, XE

INTEGRATED_ADDRESS = PciAddress(0, 0, 2)
_read_module = one_of((I915, XE), "kernel module of an Intel GPU")


def has_xe2(model: GpuModel) -> bool:
    """Whether it is of the Xe2 design or a later one, which i915 does not drive."""
    return model.device_id >> 8 in ONLY_ON_XE


class IntelRules(vendor_rules.VendorRules):
    board_keys: Mapping[str, Key] = {
        "module": Key(_read_module, "Intel: the kernel module that drives the board."),
        "hwmon": vendor_rules.HWMON,
    }
    # An Arc GPU sits behind a switch on its card, and reports only its link to that.
    model_defaults: Mapping[str, object] = {"pcie_generation": 1}

    def pools(self, cpu: Cpu) -> Pools:
        return {"hwmon": NumberPool("hwmon number", vendor_rules.read_minor)}

    def usual_addresses(self, model: GpuModel) -> list[PciAddress]:
        return [INTEGRATED_ADDRESS] if model.integrated else []

    def number(self, board: Board, gpus: list[Gpu], pools: Pools, memory: int) -> list[Gpu]:
        usual = XE if has_xe2(board.model) else I915
        module = fields.optional(board.get("module"), _read_module, usual)
        if (stated := board.get("module")) and (usual, module) == (XE, I915):
            raise stated.error(f"only xe drives {board.model.name}", 'Remove "module".')
        [hwmon] = [0] if board.model.integrated else pools["hwmon"].run(board.said.get("hwmon"))
        return [replace(gpu, module=module, hwmon=hwmon) for gpu in gpus]

    def describe_board(self, gpus: list[Gpu]) -> Data:
        [gpu] = gpus
        return {"module": gpu.module} | ({} if gpu.model.integrated else {"hwmon": gpu.hwmon})


RULES = IntelRules()
