"""libamd_smi's declaration, its start-up and its handles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from e2e_harness.base.errors import ReadHangs
from e2e_harness.fake_tools.libraries.interface import (
    LibraryCall,
    LibraryError,
    NotAnswered,
    Pointer,
    SimulatedLibrary,
    UInt,
    Word,
)
from e2e_harness.fake_tools.programs.amd import values
from e2e_harness.fake_tools.programs.amd.devices import SmiGpu, devices_for
from e2e_harness.fake_tools.programs.amd.driver import is_live, rocm_release
from e2e_harness.fake_tools.programs.amd.library.bindings import check_bindings
from e2e_harness.fake_tools.programs.amd.library.tables import ERRORS, OLDEST, exports, layouts
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import PciAddress

_Value = TypeVar("_Value")
_TOOL = "amd-smi"  # a description says that the driver is unwell by giving this a fault
_CPUS, _GPUS = 1, 2  # flags of amdsmi_init
_AMD_GPU = 1  # a type of processor
# A handle is one of these marks and a PCI address, so it outlasts changes to the machine.
_PROCESSOR, _SOCKET = 0xA5 << 48, 0xA6 << 48
_FUNCTION_BITS = 7

LIBRARY = SimulatedLibrary(
    exports=lambda seen: exports(rocm_release(seen.machine)),
    errors=ERRORS,
    null_pointer=ERRORS["INVAL"],
    no_answer=ERRORS["NOT_YET_IMPLEMENTED"],
    on_load=check_bindings,
)


@dataclass
class AmdSmiSession:
    addresses: tuple[int, ...] | None = None  # of the devices that amdsmi_init found


def failure(name: str) -> LibraryError:
    return LibraryError(ERRORS[name])


def supported(value: _Value | None) -> _Value:
    if value is None:
        raise failure("NOT_SUPPORTED")
    return value


def since(call: LibraryCall, *release: int) -> bool:
    return rocm_release(call.seen.machine) >= release


def packed(call: LibraryCall, name: str, fields: Mapping[str, Any], filler: bytes = b"\0") -> bytes:
    """A structure, as the machine's release lays it out."""
    return layouts(rocm_release(call.seen.machine))[name].pack(fields, filler)


def address_of(device: SmiGpu) -> int:
    """Its amdsmi_bdf_t, in which a partition's number takes the place of the PCI function."""
    return device.gpu.pci.domain << 16 | device.gpu.location_id


def all_devices(call: LibraryCall) -> list[SmiGpu]:
    """Those that amdsmi_init found, and that the driver still has."""
    addresses = set(_addresses(call))
    _wait_for_driver(call)
    return [device for device in devices_for(call.seen, _TOOL) if address_of(device) in addresses]


def _addresses(call: LibraryCall) -> tuple[int, ...]:
    addresses = call.process(AmdSmiSession).addresses
    if addresses is None:
        raise failure("NOT_INIT")
    return addresses


def _fault(call: LibraryCall) -> ToolFaultKind | None:
    return call.seen.machine.fault_of(_TOOL)


def _wait_for_driver(call: LibraryCall) -> None:
    if _fault(call) is ToolFaultKind.HUNG:
        raise ReadHangs


def device_at(call: LibraryCall, handle: int) -> SmiGpu:
    for device in all_devices(call):
        if _PROCESSOR | address_of(device) == handle:
            return device
    raise failure("NOT_FOUND" if handle else "INVAL")


def _socket(call: LibraryCall, handle: int) -> list[int]:
    """The addresses of a board's partitions."""
    if found := [address for address in _addresses(call) if _socket_of(address) == handle]:
        return found
    raise failure("INVAL")


def _socket_of(address: int) -> int:
    return _SOCKET | address & ~_FUNCTION_BITS


Device = Annotated[SmiGpu, device_at]
Socket = Annotated[list[int], _socket]


def _put_handles(handles: Sequence[int], count: Pointer, place: Pointer) -> None:
    if place:
        handles = handles[: count.get("I")]
        place.put(f"{len(handles)}Q", *handles)
    count.put("I", len(handles))


@LIBRARY.function("amdsmi_init")
def init(call: LibraryCall, flags: Word) -> None:
    """A second call changes nothing, and one amdsmi_shut_down undoes both."""
    if not since(call, *OLDEST):
        raise NotAnswered("a ROCm before 6.0")
    session = call.process(AmdSmiSession)
    if session.addresses is not None:
        return
    if flags & _CPUS and not flags & _GPUS:
        raise NotAnswered("AMD's CPUs")
    _wait_for_driver(call)
    if not is_live(call.seen) or _fault(call) is ToolFaultKind.DRIVER_NOT_LOADED:
        raise failure("DRIVER_NOT_LOADED")
    found = devices_for(call.seen, _TOOL) if flags & _GPUS else []
    session.addresses = tuple(map(address_of, found))


@LIBRARY.function("amdsmi_shut_down")
def shut_down(call: LibraryCall) -> None:
    call.process(AmdSmiSession).addresses = None


@LIBRARY.function("amdsmi_get_lib_version")
def get_version(call: LibraryCall, version: Pointer) -> None:
    text = values.version(call.seen.machine)
    numbers = [*map(int, text.split(".")), 0]
    names = ["major", "minor", "release"]
    if not since(call, 6, 4):
        names.insert(0, "year")
    fields = {"year": numbers[0], "build": call.constant(text)}
    version.write(packed(call, "version", fields | dict(zip(names, numbers, strict=False))))


@LIBRARY.function("amdsmi_status_code_to_string")
def describe_status(call: LibraryCall, code: UInt, text: Pointer) -> None:
    names = {number: name for name, number in ERRORS.items()} | {0: "SUCCESS"}
    text.put("P", call.constant(f"AMDSMI_STATUS_{names.get(code, 'UNKNOWN_ERROR')}"))
    if code not in names:
        raise failure("UNKNOWN_ERROR")


@LIBRARY.function("amdsmi_get_socket_handles")
def get_sockets(call: LibraryCall, count: Pointer, handles: Pointer) -> None:
    _put_handles(list(dict.fromkeys(map(_socket_of, _addresses(call)))), count, handles)


@LIBRARY.function("amdsmi_get_socket_info")
def get_socket_name(call: LibraryCall, socket: Socket, size: Word, name: Pointer) -> None:
    domain, location = divmod(socket[0], 2**16)
    address = PciAddress(domain, location >> 8, location >> 3 & 0x1F)
    name.put_text(str(address).partition(".")[0].upper(), size)


@LIBRARY.function("amdsmi_get_processor_handles")
def get_processors(call: LibraryCall, socket: Socket, count: Pointer, handles: Pointer) -> None:
    _put_handles([_PROCESSOR | address for address in socket], count, handles)


@LIBRARY.function("amdsmi_get_processor_handles_by_type")
def get_processors_by_type(
    call: LibraryCall, socket: Socket, kind: UInt, handles: Pointer, count: Pointer
) -> None:
    get_processors(call, socket if kind == _AMD_GPU else [], count, handles)


@LIBRARY.function("amdsmi_get_processor_handle_from_bdf")
def get_processor_at(call: LibraryCall, address: Word, handle: Pointer) -> None:
    if address not in _addresses(call):
        raise failure("API_FAILED")
    handle.put("Q", _PROCESSOR | address)


@LIBRARY.function("amdsmi_get_processor_type")
def get_processor_type(call: LibraryCall, device: Device, kind: Pointer) -> None:
    kind.put("I", _AMD_GPU)
