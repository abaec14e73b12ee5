"""Which row of the GPU table a live GPU is."""

from e2e_harness.machine.gpu import GpuModel


def find_model(vendor: str, device_id: int | None, name: str = "") -> GpuModel | None:
    """The row with this PCI id. Where boards share an id, or none is known, the name decides."""
    from e2e_harness.machine.tables import gpu_models  # here, so that no GPU means no YAML

    rows = [row for row in gpu_models().values() if row.vendor == vendor]
    same_id = [row for row in rows if row.device_id == device_id]
    named = (row for row in (same_id if device_id else rows) if row.product == name)
    return next(named, same_id[0] if same_id else None)
