"""libcuda's contexts. A process owns them, and each of its threads has a stack of current ones."""

from dataclasses import dataclass, field
from typing import Annotated

from e2e_harness.fake_tools.libraries.interface import Int, LibraryCall, NotAnswered, Pointer, Word
from e2e_harness.fake_tools.programs.nvidia.cuda.devices import memory, put_size
from e2e_harness.fake_tools.programs.nvidia.cuda.library import (
    LIBRARY,
    Ordinal,
    checked_ordinal,
    failure,
    reach,
    started,
)

_FIRST_PRIMARY, _FIRST_CREATED, _SPACING = 0xC0DA_0000_0000, 0xC0DB_0000_0000, 0x100  # handles
_ALL_FLAGS = 0xFF
_API_VERSION = 3020  # contexts last changed in CUDA 3.2


@dataclass
class _Context:
    handle: int
    ordinal: int
    flags: int = 0
    users: int = 0  # of a primary context: how many have retained it
    active: bool = False


@dataclass
class _Contexts:
    by_handle: dict[int, _Context] = field(default_factory=dict)
    created: int = 0


@dataclass
class _Current:
    handles: list[int] = field(default_factory=list)


def _stack(call: LibraryCall) -> list[int]:
    started(call)
    return call.thread(_Current).handles


def _known(call: LibraryCall, handle: int) -> _Context:
    started(call)
    if not (context := call.process(_Contexts).by_handle.get(handle)):
        raise failure("INVALID_CONTEXT")
    return context


def _given_or_current(call: LibraryCall, handle: int = 0) -> _Context:
    if handle or not (stack := _stack(call)):
        return _known(call, handle)
    context = call.process(_Contexts).by_handle.get(stack[-1])
    if not context or not context.active:
        raise failure("CONTEXT_IS_DESTROYED")
    return context


def _primary(call: LibraryCall, word: int) -> _Context:
    ordinal = checked_ordinal(call, word)
    handle = _FIRST_PRIMARY + ordinal * _SPACING
    return call.process(_Contexts).by_handle.setdefault(handle, _Context(handle, ordinal))


def _flags(call: LibraryCall, word: int) -> int:
    if word & 0xFFFFFFFF > _ALL_FLAGS:
        raise failure("INVALID_VALUE")
    return word & _ALL_FLAGS


Known = Annotated[_Context, _known]
GivenOrCurrent = Annotated[_Context, _given_or_current]
Primary = Annotated[_Context, _primary]
Flags = Annotated[int, _flags]


@LIBRARY.function("cuCtxCreate", "cuCtxCreate_v2")
def create(call: LibraryCall, made: Pointer, flags: Flags, ordinal: Ordinal) -> None:
    reach(call, ordinal)
    contexts = call.process(_Contexts)
    handle = _FIRST_CREATED + contexts.created * _SPACING
    made.put("P", handle)
    contexts.created += 1
    contexts.by_handle[handle] = _Context(handle, ordinal, flags, active=True)
    _stack(call).append(handle)


@LIBRARY.function("cuCtxCreate_v3")
def create_v3(
    call: LibraryCall, made: Pointer, affinity: Pointer, count: Int, flags: Flags, ordinal: Ordinal
) -> None:
    if affinity and count:
        raise NotAnswered("a context with execution affinity")
    create(call, made, flags, ordinal)


@LIBRARY.function("cuCtxCreate_v4")
def create_v4(
    call: LibraryCall, made: Pointer, options: Pointer, flags: Flags, ordinal: Ordinal
) -> None:
    if options and any(options.get("PiP")):
        raise NotAnswered("a context with execution affinity, or shared with graphics")
    create(call, made, flags, ordinal)


@LIBRARY.function("cuCtxDestroy", "cuCtxDestroy_v2")
def destroy(call: LibraryCall, context: Known) -> None:
    if context.handle < _FIRST_CREATED:
        raise failure("INVALID_CONTEXT")
    del call.process(_Contexts).by_handle[context.handle]
    if (stack := _stack(call))[-1:] == [context.handle]:
        stack.pop()


@LIBRARY.function("cuCtxPushCurrent", "cuCtxPushCurrent_v2")
def push(call: LibraryCall, context: Known) -> None:
    _stack(call).append(context.handle)


@LIBRARY.function("cuCtxPopCurrent", "cuCtxPopCurrent_v2")
def pop(call: LibraryCall, popped: Pointer) -> None:
    if not (stack := _stack(call)):
        raise failure("INVALID_CONTEXT")
    handle = stack.pop()
    if popped:
        popped.put("P", handle)


@LIBRARY.function("cuCtxSetCurrent")
def set_current(call: LibraryCall, handle: Word) -> None:
    """Replace the context on top of the thread's stack. A null handle just removes that one."""
    _stack(call)[-1:] = [_known(call, handle).handle] if handle else []


@LIBRARY.function("cuCtxGetCurrent")
def get_current(call: LibraryCall, current: Pointer) -> None:
    stack = _stack(call)
    current.put("P", stack[-1] if stack else 0)


@LIBRARY.function("cuCtxGetDevice")
def get_device(call: LibraryCall, device: Pointer) -> None:
    device.put("i", _given_or_current(call).ordinal)


@LIBRARY.function("cuCtxGetDevice_v2")
def get_device_v2(call: LibraryCall, device: Pointer, context: GivenOrCurrent) -> None:
    device.put("i", context.ordinal)


@LIBRARY.function("cuCtxGetFlags")
def get_flags(call: LibraryCall, flags: Pointer) -> None:
    flags.put("I", _given_or_current(call).flags)


@LIBRARY.function("cuCtxSetFlags")
def set_flags(call: LibraryCall, flags: Flags) -> None:
    _given_or_current(call).flags = flags


@LIBRARY.function("cuCtxGetId")
def get_id(call: LibraryCall, context: GivenOrCurrent, number: Pointer) -> None:
    number.put("Q", context.handle)


@LIBRARY.function("cuCtxGetApiVersion")
def get_api_version(call: LibraryCall, context: GivenOrCurrent, version: Pointer) -> None:
    version.put("I", _API_VERSION)


@LIBRARY.function("cuCtxSynchronize")
def synchronize(call: LibraryCall) -> None:
    reach(call, _given_or_current(call).ordinal)


@LIBRARY.function("cuCtxSynchronize_v2")
def synchronize_v2(call: LibraryCall, context: GivenOrCurrent) -> None:
    reach(call, context.ordinal)


@LIBRARY.function("cuMemGetInfo", "cuMemGetInfo_v2")
def get_memory(call: LibraryCall, free: Pointer, total: Pointer) -> None:
    device = reach(call, _given_or_current(call).ordinal)
    for place, size in zip((free, total), memory(call.seen.machine, device), strict=True):
        if place:
            put_size(call, place, size)


@LIBRARY.function("cuDevicePrimaryCtxRetain")
def retain_primary(call: LibraryCall, retained: Pointer, context: Primary) -> None:
    reach(call, context.ordinal)
    retained.put("P", context.handle)
    context.users += 1
    context.active = True


@LIBRARY.function("cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxRelease_v2")
def release_primary(call: LibraryCall, context: Primary) -> None:
    if not context.users:
        raise failure("INVALID_CONTEXT")
    context.users -= 1
    context.active = context.active and context.users > 0


@LIBRARY.function("cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2")
def reset_primary(call: LibraryCall, context: Primary) -> None:
    """Deactivate the context. Its count of users stays, so each of them must still release it."""
    context.active, context.flags = False, 0


@LIBRARY.function("cuDevicePrimaryCtxSetFlags", "cuDevicePrimaryCtxSetFlags_v2")
def set_primary_flags(call: LibraryCall, context: Primary, flags: Flags) -> None:
    if context.active and not call.function.endswith("_v2"):
        raise failure("PRIMARY_CONTEXT_ACTIVE")
    context.flags = flags


@LIBRARY.function("cuDevicePrimaryCtxGetState")
def get_primary_state(call: LibraryCall, context: Primary, flags: Pointer, active: Pointer) -> None:
    flags.put("I", context.flags)
    active.put("i", context.active)
