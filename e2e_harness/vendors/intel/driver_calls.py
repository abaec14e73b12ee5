"""The ioctls of i915 and xe that name the driver and size its memory, which no file does."""

import errno
import struct

from e2e_harness.machine.graphics import check_graphics
from e2e_harness.machine.model import Gpu
from e2e_harness.machine.running import observed_in
from e2e_harness.sandbox.traps.drivers import Ioctl, Unanswered
from e2e_harness.vendors.intel import I915, VENDOR, XE

_VERSION, _XE_QUERY, _I915_QUERY = 0x00, 0x40, 0x79
_XE_MEMORY, _I915_MEMORY = 1, 4  # the queries for the memory regions
_SYSTEM, _DEVICE = 0, 1  # the classes of region
_IDENTITIES = {
    I915: ((1, 6, 0), (b"i915", b"20230929", b"Intel Graphics")),
    XE: ((1, 1, 0), (b"xe", b"20201103", b"Intel Xe Graphics")),
}


class IntelDrm:
    def read_machine(self, root: str) -> None:
        seen = observed_in(root)
        self._root = root
        self._memory = seen.machine.memory
        nodes = seen.nodes.values()
        self._gpus = {n.path: n.gpu for n in nodes if n.gpu and n.gpu.vendor == VENDOR.name}

    def serves(self, device: str) -> bool:
        return device in self._gpus

    def answer(self, request: Ioctl) -> None:
        gpu = self._gpus[request.device]
        if request.letter != "d":
            raise Unanswered
        check_graphics(request.caller, self._root)
        if request.number == _VERSION:
            request.put_drm_version(*_IDENTITIES[gpu.module])
        elif (gpu.module, request.number) == (XE, _XE_QUERY):
            _answer_xe(request, self._regions(gpu))
        elif (gpu.module, request.number) == (I915, _I915_QUERY):
            _answer_i915(request, self._regions(gpu))
        else:
            raise Unanswered

    def _regions(self, gpu: Gpu) -> list[tuple[int, int, int]]:
        """The class, the size and the bytes in use of each."""
        own = [] if gpu.model.integrated else [(_DEVICE, gpu.vram, gpu.vram_used)]
        return [(_SYSTEM, self._memory, 0), *own]


def _answer_xe(request: Ioctl, regions: list[tuple[int, int, int]]) -> None:
    """Callers ask twice: for the answer's size, and then with that much room."""
    query, room, address = request.get("IIQ", 8)
    if query != _XE_MEMORY:
        raise Unanswered(f"query {query}")
    data = struct.pack("=I4x", len(regions)) + b"".join(
        struct.pack("=HHI4Q48x", kind, kind, 4096, size, used, size * kind, used)
        for kind, size, used in regions
    )
    if room == len(data):
        request.write(address, data)
    elif room:
        raise OSError(errno.EINVAL, "the wrong size")
    request.put("I", 12, len(data))


def _answer_i915(request: Ioctl, regions: list[tuple[int, int, int]]) -> None:
    """As for xe, but the query lies in an item to which the request points."""
    count, _, item = request.get("IIQ")
    query, room, _, address = struct.unpack("=QiIQ", request.read(item, 24))
    if (count, query) != (1, _I915_MEMORY):
        raise Unanswered(f"query {query}")
    data = struct.pack("=I12x", len(regions)) + b"".join(
        struct.pack("=HH4x4Q48x", kind, 0, size, size - used, size, size - used)
        for kind, size, used in regions
    )
    fits = room >= len(data)
    if fits:
        request.write(address, data)
    request.write(item + 8, struct.pack("=i", len(data) if fits or not room else -errno.EINVAL))


DRIVER = IntelDrm()
