"""amdgpu's ioctls: those of /dev/kfd, as in linux/kfd_ioctl.h. DRM's go on to `drm_calls`."""

import errno
import itertools
import struct
import time
from collections.abc import Callable

from e2e_harness.machine.graphics import check_graphics
from e2e_harness.machine.model import Gpu
from e2e_harness.machine.running import observed_in
from e2e_harness.sandbox.traps.drivers import Ioctl, Unanswered
from e2e_harness.vendors.amd import drm_calls
from e2e_harness.vendors.amd.hosts_runtime import check_hosts_runtime
from e2e_harness.vendors.amd.interfaces import interfaces

_KFD = "/dev/kfd"
_WAIT_TIMED_OUT = 1
_WAIT_SECONDS = 0.005  # an instant answer would make the runtime's event thread spin
_EVENT_SLOTS = 4096
_GIB = 2**30
_LDS, _SCRATCH = 1 << 48, 2 << 48
# The first and last address of the LDS, scratch and GPU virtual memory apertures.
_APERTURES = (_LDS, _LDS + 4 * _GIB - 1, _SCRATCH, _SCRATCH + 4 * _GIB - 1, 1 << 24, 2**47 - 1)
# Requests that set up state which only a running GPU kernel would use.
_ACCEPTED = {
    0x04: "SET_MEMORY_POLICY",
    0x09: "DESTROY_EVENT",
    0x0A: "SET_EVENT",
    0x0B: "RESET_EVENT",
    0x11: "SET_SCRATCH_BACKING_VA",
    0x12: "GET_TILE_CONFIG",
    0x13: "SET_TRAP_HANDLER",
    0x15: "ACQUIRE_VM",
    0x17: "FREE_MEMORY_OF_GPU",
    0x25: "RUNTIME_ENABLE",
    0x82: "a request of the DKMS driver, which older runtimes make",
}


class Amdgpu:
    def __init__(self) -> None:
        self._handles = itertools.count(1)
        self._events = itertools.cycle(range(1, _EVENT_SLOTS))

    def read_machine(self, root: str) -> None:
        seen = self._seen = observed_in(root)
        self._root = root
        self._interfaces = interfaces(seen.machine)
        self._usable = seen.usable("amd")
        driven = {found.gpu.index: found for found in seen.stacks["amd"].driven}
        ours = (node for node in seen.nodes.values() if node.gpu and node.gpu.vendor == "amd")
        self._gpus = {node.path: driven[node.gpu.index] for node in ours if node.gpu}

    def serves(self, device: str) -> bool:
        return device == _KFD or device in self._gpus

    def answer(self, request: Ioctl) -> None:
        if request.device == _KFD and request.letter == "K":
            self._answer_kfd(request)
        elif request.device in self._gpus and request.letter == "d":
            if request.number == drm_calls.VERSION:  # which every driver asks first
                check_graphics(request.caller, self._root, b"/libdrm_amdgpu")
            drm_calls.answer(request, self._gpus[request.device], self._interfaces.drm)
        else:
            raise Unanswered

    def _answer_kfd(self, request: Ioctl) -> None:
        if request.number in _ACCEPTED:
            request.name = _ACCEPTED[request.number]
            return
        handlers: dict[int, tuple[str, Callable[[], None]]] = {
            0x01: ("GET_VERSION", lambda: request.put("II", 0, *self._interfaces.kfd)),
            0x05: (
                "GET_CLOCK_COUNTERS",
                lambda: request.put("4Q", 0, *[time.monotonic_ns()] * 3, 10**9),
            ),
            0x08: ("CREATE_EVENT", lambda: self._create_event(request)),
            0x0C: ("WAIT_EVENTS", lambda: _wait_for_events(request)),
            0x14: ("GET_PROCESS_APERTURES_NEW", lambda: self._list_gpus(request)),
            0x16: ("ALLOC_MEMORY_OF_GPU", lambda: request.put("QQ", 16, next(self._handles), 0)),
            0x18: ("MAP_MEMORY_TO_GPU", lambda: _all_devices_succeed(request)),
            0x19: ("UNMAP_MEMORY_FROM_GPU", lambda: _all_devices_succeed(request)),
            0x21: ("SET_XNACK_MODE", lambda: request.put("i", 0, 0)),  # it is off
            0x23: ("AVAILABLE_MEMORY", lambda: _available_memory(request, self._usable)),
        }
        if request.number not in handlers:
            raise Unanswered
        request.name, handle = handlers[request.number]
        handle()

    def _list_gpus(self, request: Ioctl) -> None:
        check_hosts_runtime(self._seen, request.caller, self._root)
        _apertures(request, self._usable)

    def _create_event(self, request: Ioctl) -> None:
        event = next(self._events)
        request.put("QI", 0, 0, event)
        request.put("II", 24, event, event)


def _wait_for_events(request: Ioctl) -> None:
    request.put("I", 20, _WAIT_TIMED_OUT)
    request.delay = _WAIT_SECONDS


def _apertures(request: Ioctl, usable: tuple[Gpu, ...]) -> None:
    """With no room given, the caller is asking how many GPUs it may use."""
    address, room = request.get("QI")
    gpus = usable[: room or None]
    if room:
        rows = (struct.pack("=6QI4x", *_APERTURES, gpu.gpu_id) for gpu in gpus)
        request.write(address, b"".join(rows))
    request.put("I", 8, len(gpus))


def _all_devices_succeed(request: Ioctl) -> None:
    request.put("I", 20, *request.get("I", 16))


def _available_memory(request: Ioctl, usable: tuple[Gpu, ...]) -> None:
    (gpu_id,) = request.get("I", 8)
    for gpu in usable:
        if gpu.gpu_id == gpu_id:
            request.put("Q", 0, max(gpu.usable_memory - gpu.vram_used, 0) % 2**64)
            return
    raise OSError(errno.EINVAL, "no such GPU")


DRIVER = Amdgpu()
