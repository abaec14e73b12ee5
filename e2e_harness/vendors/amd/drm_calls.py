"""An amdgpu card or render node. Numbers and layouts are those of drm.h and amdgpu_drm.h."""

import errno
import os
import struct
from collections.abc import Callable
from dataclasses import asdict

from e2e_harness.machine.model import GpuState
from e2e_harness.machine.observed import MonitoredGpu
from e2e_harness.machine.sensors import readings
from e2e_harness.sandbox.traps.drivers import Ioctl, Unanswered

VERSION, _GET_MAGIC, _GET_CLIENT, _AMDGPU_INFO = 0x00, 0x02, 0x05, 0x45
_REQUESTS = {VERSION: "VERSION", _GET_MAGIC: "GET_MAGIC", _GET_CLIENT: "GET_CLIENT"}
_NAMES = (b"amdgpu", b"20150101", b"AMD GPU")
_VBIOS_INFO = 3
_FUSION = 1
_PAGE = 4096
_KHZ = 1000
_COUNTER_KHZ = 100_000
_VRAM_TYPES = {"GDDR5": 5, "HBM": 6, "DDR4": 8, "GDDR6": 9, "DDR5": 10, "LPDDR4": 11, "LPDDR5": 12}
# The readings that can answer for each sensor, in order.
_SENSORS = {
    1: ("clock",),
    2: ("memory_clock",),
    3: ("edge_temperature", "junction_temperature"),
    4: ("utilization",),
    5: ("power",),
    7: ("voltage",),
}
# By the start of the gfx version; the longest match wins.
_FAMILIES = {
    (8,): 130,
    (9,): 141,
    (9, 0, 2): 142,
    (9, 0, 12): 142,
    (10,): 143,
    (10, 3, 3): 144,
    (10, 3, 5): 146,
    (10, 3, 6): 149,
    (11,): 145,
    (11, 0, 3): 148,
    (11, 5): 150,
    (12,): 152,
}


def answer(request: Ioctl, found: MonitoredGpu, interface: tuple[int, int, int]) -> None:
    request.name = _REQUESTS.get(request.number, "")
    if request.number == VERSION:
        request.put_drm_version(interface, _NAMES)
    elif request.number == _GET_MAGIC and "renderD" in request.device:
        raise OSError(errno.EACCES, "a render node has no authentication")
    elif request.number == _GET_CLIENT:
        request.put("i", 4, 1)  # authenticated
    elif request.number == _AMDGPU_INFO:
        address, room, query, detail = request.get("QIII")
        request.name = f"AMDGPU_INFO query {query:#x}"
        if query not in _QUERIES:
            raise Unanswered(request.name)
        reply = _QUERIES[query](found, detail)
        request.write(address, reply[:room].ljust(min(room, _PAGE), b"\0"))
    else:
        raise Unanswered


def _read(found: MonitoredGpu, *names: str) -> int:
    """The first of these readings that there is. With none the request fails, as its file does."""
    for name in names:
        if (value := found.read(name)) is not None and 0 <= value < 2**64:
            return value
    raise OSError(errno.EINVAL, "no such reading")


def _sizes(*names: str) -> Callable[[MonitoredGpu, int], bytes]:
    return lambda found, _: b"".join(struct.pack("=Q", _read(found, name)) for name in names)


def _device(found: MonitoredGpu, _: int) -> bytes:
    gpu, model = found.gpu, found.gpu.model
    version = model.gfx_version
    family = next((_FAMILIES[version[:n]] for n in (3, 2, 1) if version[:n] in _FAMILIES), 0)
    info = bytearray(244)
    for offset, layout, values in (
        (0, "I8xII", (model.device_id & 0xFFFF, model.revision & 0xFF, family)),
        (20, "III", (model.shader_engines // model.dies, model.shader_arrays, _COUNTER_KHZ)),
        (32, "QQI", (model.clock * _KHZ, model.memory_clock * _KHZ, gpu.compute_units)),
        (136, "QQQ", (_FUSION if model.integrated else 0, 2**21, 2**47)),
        (160, "III", (_PAGE, 2**21, _PAGE)),
        (176, "II", (_VRAM_TYPES.get(model.vram_type, 0), model.vram_width)),
        (240, "I", (model.wavefront_size,)),
    ):
        struct.pack_into(f"={layout}", info, offset, *values)
    return bytes(info)


def _memory(found: MonitoredGpu, _: int) -> bytes:
    """Three heaps (VRAM, visible VRAM, GTT): the size, the usable, the used, the largest piece."""
    heaps = [(_read(found, n), _read(found, f"{n}_used")) for n in ("vram", "vis_vram", "gtt")]
    return b"".join(struct.pack("=4Q", size, size, used, size * 3 // 4) for size, used in heaps)


def _vbios(found: MonitoredGpu, kind: int) -> bytes:
    if kind != _VBIOS_INFO:
        raise Unanswered("AMDGPU_INFO for the VBIOS image")
    return struct.pack("=64s64s", *map(os.fsencode, (found.gpu.name, found.gpu.model.vbios)))


def _sensor(found: MonitoredGpu, kind: int) -> bytes:
    if kind not in _SENSORS:
        raise Unanswered(f"AMDGPU_INFO sensor {kind}")
    if found.gpu.state is GpuState.SUSPENDED:  # an ioctl wakes it, which reading a file does not
        found = found._replace(readings=asdict(readings(found.gpu)))
    scale = 1000 if "edge_temperature" in _SENSORS[kind] else 1
    return struct.pack("=I", _read(found, *_SENSORS[kind]) * scale % 2**32)


_QUERIES: dict[int, Callable[[MonitoredGpu, int], bytes]] = {
    0x00: lambda found, _: struct.pack("=I", 1),  # ACCEL_WORKING
    0x10: _sizes("vram_used"),  # VRAM_USAGE
    0x11: _sizes("gtt_used"),  # GTT_USAGE
    0x14: _sizes("vram", "vis_vram", "gtt"),  # VRAM_GTT
    0x15: lambda found, _: b"",  # READ_MMR_REG: zeros
    0x16: _device,
    0x17: _sizes("vis_vram_used"),  # VIS_VRAM_USAGE
    0x19: _memory,
    0x1B: _vbios,
    0x1D: _sensor,
}
