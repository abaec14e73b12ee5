"""The functions that need no start-up: cuGetProcAddress, and the names and texts of errors."""

from e2e_harness.fake_tools.libraries.interface import Int, LibraryCall, NotAnswered, Pointer, Word
from e2e_harness.fake_tools.programs.nvidia.cuda.library import LIBRARY, failure
from e2e_harness.fake_tools.programs.nvidia.cuda.tables import ERROR_NAMES, ERROR_TEXTS, functions
from e2e_harness.fake_tools.programs.nvidia.driver import cuda_version_number

_PER_THREAD_STREAM = 2
_FOUND, _NO_SUCH_SYMBOL, _VERSION_TOO_OLD = range(3)


@LIBRARY.function("cuGetProcAddress_v2")
def get_address(
    call: LibraryCall, symbol: Pointer, address: Pointer, version: Int, flags: Word, status: Pointer
) -> None:
    found, outcome = _look_up(call, symbol.get_text(), version, flags)
    address.put("P", found)
    if status:
        status.put("i", outcome)


@LIBRARY.function("cuGetProcAddress")
def get_address_v1(
    call: LibraryCall, symbol: Pointer, address: Pointer, version: Int, flags: Word
) -> None:
    found, _ = _look_up(call, symbol.get_text(), version, flags)
    address.put("P", found)
    if not found:
        raise failure("NOT_FOUND")


def _look_up(call: LibraryCall, name: str, version: int, flags: int) -> tuple[int, int]:
    """The address of the newest export that suits the caller's CUDA version, and the outcome."""
    newest = cuda_version_number(call.seen.machine)
    if version > newest or flags > _PER_THREAD_STREAM:
        raise failure("INVALID_VALUE")
    known = [export for export in functions().get(name, ()) if export.since <= newest]
    allowed = [export for export in known if flags == _PER_THREAD_STREAM or not export.per_thread]
    if suited := [export for export in allowed if export.since <= version]:
        return call.address_of(suited[-1].name) or 0, _FOUND
    return 0, _VERSION_TOO_OLD if known else _NO_SUCH_SYMBOL


@LIBRARY.function("cuGetErrorName", "cuGetErrorString")
def describe_error(call: LibraryCall, code: Int, text: Pointer) -> None:
    texts = ERROR_NAMES if call.function == "cuGetErrorName" else ERROR_TEXTS
    if code not in texts:
        text.put("P", 0)
        raise failure("INVALID_VALUE")
    text.put("P", call.constant(texts[code]))


@LIBRARY.function("cuGetExportTable")
def get_private_table(call: LibraryCall) -> None:
    raise NotAnswered("the private tables that the CUDA runtime needs")
