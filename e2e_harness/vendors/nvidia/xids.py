"""Xids, the errors that NVIDIA's driver reports of a GPU, and the lasting effects of each."""

from typing import NamedTuple

from e2e_harness.machine.model import FELL_OFF_THE_BUS, Gpu, GpuState, Machine, Xid


class XidEffect(NamedTuple):
    text: str = "Ch 00000008"  # the end of its line in the kernel's log; most name just a channel
    ecc_errors: int = 0  # uncorrectable, in the GPU's memory
    remapped_rows: int = 0  # they wait for a reset
    remapping_failed: bool = False
    needs_reset: bool = False


_ROW = "Row Remapper: New row (0x0000000100000000) marked for remapping, reset gpu to activate."
_EFFECTS = {
    13: XidEffect("Graphics Exception: ESR 0x404600=0x80000002"),
    31: XidEffect("Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS faulted @ 0x0_00000000"),
    48: XidEffect(
        "An uncorrectable double bit error (DBE) has been detected on GPU in the framebuffer "
        "at partition 0, subpartition 0.",
        ecc_errors=1,
        needs_reset=True,
    ),
    63: XidEffect(_ROW, remapped_rows=1),
    64: XidEffect("Row Remapper Error", remapping_failed=True, needs_reset=True),
    74: XidEffect("NVLink: fatal error detected on link 0", needs_reset=True),
    FELL_OFF_THE_BUS: XidEffect("GPU has fallen off the bus."),
    94: XidEffect("Contained: CE User Channel (0x9). RST: No, D-RST: No", ecc_errors=1),
    95: XidEffect("Uncontained: FBHUB. RST: Yes, D-RST: No", ecc_errors=1, needs_reset=True),
    119: XidEffect("Timeout waiting for RPC from GSP!", needs_reset=True),
    120: XidEffect("GSP task exception", needs_reset=True),
}


def effect_of(code: int) -> XidEffect:
    return _EFFECTS.get(code, XidEffect())


def reported(machine: Machine) -> list[Xid]:
    """Every Xid since boot, oldest first. A lost GPU has always reported its loss."""
    lost = [gpu.index for gpu in machine.gpus_of("nvidia") if gpu.state is GpuState.LOST]
    implied = [Xid(index, FELL_OFF_THE_BUS) for index in lost]
    return [*machine.xids, *(xid for xid in implied if xid not in machine.xids)]


def reported_by(machine: Machine, gpu: Gpu) -> list[int]:
    return [xid.code for xid in reported(machine) if xid.gpu == gpu.index]
