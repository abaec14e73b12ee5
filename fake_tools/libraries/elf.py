"""Write ELF files: a library whose exports hand their calls to the service, or a tiny program.

A library needs no other, so glibc and musl both load it. It has section headers, so that `ld` can
link against it.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from e2e_harness.fake_tools.libraries import protocol
from e2e_harness.machine.running import LIBRARY_MARK

_COMPLAINT = LIBRARY_MARK + b" had a bad pointer, or could not reach the simulation\n"
_PROCESSORS = {"x86_64": (62, 6), "aarch64": (183, 1025)}  # e_machine, and its GLOB_DAT
_LARGEST_PAGE = 0x10000
_EXPORT_SIZE = 32
_ADDRESS_SIZE = 108  # of sun_path
_PROGRAM_ADDRESS = 0x400000

_MAGIC = b"\x7fELF\2\1\1"  # 64 bits, little-endian, version 1
_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<IIQQQQQQ")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_TAG = struct.Struct("<QQ")

_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_READ_EXECUTE, _READ_WRITE = 5, 6
_PLAIN_STACK = (_PT_GNU_STACK, _READ_WRITE, 0, 0, 0, 0, 0, 16)  # without it, stacks are executable
_LOCAL_IFUNC, _WEAK_OBJECT, _GLOBAL_FUNCTION = 0x0A, 0x21, 0x12
_RESOLVER, _ENVIRON, _FIRST_EXPORT = 1, 2, 3  # rows of the symbol table
_SEGMENTS, _TAGS = 4, 11


class _Section(NamedTuple):
    type: int
    flags: int
    link: str = ""
    info: int = 0
    row_size: int = 0


_SECTIONS = {
    ".hash": _Section(5, 2, ".dynsym", row_size=4),
    ".dynsym": _Section(11, 2, ".dynstr", _ENVIRON, _SYMBOL.size),
    ".dynstr": _Section(3, 2),
    ".rela.dyn": _Section(4, 2, ".dynsym", row_size=_RELOCATION.size),
    ".text": _Section(1, 6),
    ".dynamic": _Section(6, 3, ".dynstr", row_size=_TAG.size),
    ".data": _Section(1, 3),
}
_WRITABLE = (".dynamic", ".data")
_NUMBERS = {name: number for number, name in enumerate(["", *_SECTIONS])}


def shared_library(
    soname: str, identity: int, exports: Mapping[str, int | None], processor: str, address: bytes
) -> bytes:
    """The file of a library that calls the socket at `address`.

    `exports` gives what each function returns if it gets no answer: a code, or None for a string.
    """
    strings, string_at = _string_table([soname, "environ", *exports, *_SECTIONS])
    contents = {
        ".hash": _hash_table(list(exports)),
        ".dynsym": bytes(_SYMBOL.size * (_FIRST_EXPORT + len(exports))),
        ".dynstr": strings,
        ".rela.dyn": bytes(_RELOCATION.size * 2),
        ".text": bytes(_EXPORT_SIZE * (1 + len(exports)) + len(routine(processor))),
        ".dynamic": bytes(_TAG.size * _TAGS),
        ".data": _data(soname, identity, address),
    }
    # The sizes are final, so the sections can be placed, and then the blank ones filled in.
    sizes = [_aligned(len(content)) for content in contents.values()]
    *starts, end = accumulate(sizes, initial=_HEADER.size + _SEGMENT.size * _SEGMENTS)
    offset = dict(zip(contents, starts, strict=True))
    at = {name: offset[name] + _LARGEST_PAGE * (name in _WRITABLE) for name in offset}
    machine, glob_dat = _PROCESSORS[processor]
    contents[".dynsym"] = _symbols([string_at[name] for name in exports], string_at["environ"], at)
    contents[".rela.dyn"] = _relocations(glob_dat, at[".data"])
    contents[".text"] = _code(processor, [0, *exports.values()], at)
    contents[".dynamic"] = _dynamic(string_at[soname], contents, at)

    tables = _SEGMENT.size, _SEGMENTS, _SECTION.size, len(_NUMBERS), _NUMBERS[".dynstr"]
    parts = [_HEADER.pack(_MAGIC, 3, machine, 1, 0, _HEADER.size, end, 0, _HEADER.size, *tables)]
    parts.append(_segments(offset, at, end))
    parts += [content.ljust(_aligned(len(content)), b"\0") for content in contents.values()]
    parts.append(bytes(_SECTION.size))
    for name, (kind, flags, link, info, row_size) in _SECTIONS.items():
        place = at[name], offset[name], len(contents[name])
        parts.append(
            _SECTION.pack(string_at[name], kind, flags, *place, _NUMBERS[link], info, 16, row_size)
        )
    return b"".join(parts)


def executable(code: bytes, processor: str) -> bytes:
    """The file of a program that is nothing but this code."""
    start = _HEADER.size + _SEGMENT.size * 2
    at, size = _PROGRAM_ADDRESS, start + len(code)
    segments = [(_PT_LOAD, _READ_EXECUTE, 0, at, at, size, size, _LARGEST_PAGE), _PLAIN_STACK]
    machine, _ = _PROCESSORS[processor]
    places = at + start, _HEADER.size, 0  # of the code, the segments and the sections
    tables = _SEGMENT.size, len(segments), 0, 0, 0
    header = _HEADER.pack(_MAGIC, 2, machine, 1, *places, 0, _HEADER.size, *tables)
    return b"".join([header, *(_SEGMENT.pack(*row) for row in segments), code])


def readdressed(library: bytes, old: bytes, new: bytes) -> bytes:
    """The same library, calling another socket."""
    return library.replace(_socket(old), _socket(new))


def export_address(data: int, function: int, exports: int, processor: str) -> int:
    """Where a function lies in a process that has the library's data at `data`."""
    code = _aligned(_EXPORT_SIZE * (1 + exports) + len(routine(processor)))
    first = data - _aligned(_TAG.size * _TAGS) - _LARGEST_PAGE - code
    return first + _EXPORT_SIZE * function


@cache
def routine(processor: str) -> bytes:
    """The machine code that all exports share."""
    return code_in(Path(__file__).with_name(f"{processor}.txt"))


def code_in(listing: Path) -> bytes:
    """The machine code in a listing, which each line has before its `|`."""
    rows = listing.read_text("ascii").splitlines()
    return bytes.fromhex("".join(row.partition("|")[0] for row in rows))


def _aligned(size: int) -> int:
    return -(-size // 16) * 16


def _string_table(strings: Sequence[str]) -> tuple[bytes, dict[str, int]]:
    encoded = [f"{each}\0".encode() for each in ("", *strings)]
    starts = accumulate(map(len, encoded))
    return b"".join(encoded), dict(zip(strings, starts, strict=False))


def _hash_table(names: Sequence[str]) -> bytes:
    """One bucket, whose chain runs through every export: a few hundred are quickly searched."""
    count = _FIRST_EXPORT + len(names)
    chain = [0] * _FIRST_EXPORT + [(row + 1) % count for row in range(_FIRST_EXPORT, count)]
    return struct.pack(f"<{3 + count}I", 1, count, _FIRST_EXPORT if names else 0, *chain)


def _symbols(names: Sequence[int], environ: int, at: Mapping[str, int]) -> bytes:
    text = _NUMBERS[".text"]
    rows = [
        bytes(_SYMBOL.size),
        _SYMBOL.pack(0, _LOCAL_IFUNC, 0, text, at[".text"], _EXPORT_SIZE),
        _SYMBOL.pack(environ, _WEAK_OBJECT, 0, 0, 0, 0),
    ]
    for function, name in enumerate(names, 1):
        start = at[".text"] + _EXPORT_SIZE * function
        rows.append(_SYMBOL.pack(name, _GLOBAL_FUNCTION, 0, text, start, _EXPORT_SIZE))
    return b"".join(rows)


def _relocations(glob_dat: int, data: int) -> bytes:
    """Find `environ`, and report the load.

    A constructor alone would not do: it never runs if the program needs a symbol that we lack.
    glibc calls an indirect function's resolver before that. musl runs only the constructor.
    """
    slots = {_ENVIRON: protocol.ENVIRON, _RESOLVER: protocol.UNUSED}
    return b"".join(_RELOCATION.pack(data + slots[row], glob_dat, row, 0) for row in slots)


def _dynamic(soname: int, contents: Mapping[str, bytes], at: Mapping[str, int]) -> bytes:
    tags = [
        (14, soname),  # DT_SONAME
        (4, at[".hash"]),  # DT_HASH
        (5, at[".dynstr"]),  # DT_STRTAB
        (10, len(contents[".dynstr"])),  # DT_STRSZ
        (6, at[".dynsym"]),  # DT_SYMTAB
        (11, _SYMBOL.size),  # DT_SYMENT
        (7, at[".rela.dyn"]),  # DT_RELA
        (8, len(contents[".rela.dyn"])),  # DT_RELASZ
        (9, _RELOCATION.size),  # DT_RELAENT
        (12, at[".text"]),  # DT_INIT
        (0, 0),  # DT_NULL
    ]
    return b"".join(_TAG.pack(*tag) for tag in tags)


def _segments(offset: Mapping[str, int], at: Mapping[str, int], end: int) -> bytes:
    split, dynamic = offset[".dynamic"], at[".dynamic"]
    in_memory = at[".data"] - dynamic + protocol.DATA_SIZE
    tags = _TAG.size * _TAGS
    rows = [
        (_PT_LOAD, _READ_EXECUTE, 0, 0, 0, split, split, _LARGEST_PAGE),
        (_PT_LOAD, _READ_WRITE, split, dynamic, dynamic, end - split, in_memory, _LARGEST_PAGE),
        (_PT_DYNAMIC, _READ_WRITE, split, dynamic, dynamic, tags, tags, 8),
        _PLAIN_STACK,
    ]
    return b"".join(_SEGMENT.pack(*row) for row in rows)


def _data(soname: str, identity: int, address: bytes) -> bytes:
    data = bytearray(protocol.CONSTANTS)
    struct.pack_into("<Q", data, protocol.IDENTITY, identity)
    struct.pack_into("110s", data, protocol.SOCKET, _socket(address))
    struct.pack_into("<Q128s", data, protocol.COMPLAINT, len(_COMPLAINT), _COMPLAINT)
    struct.pack_into("128s", data, protocol.SONAME, soname.encode())
    return bytes(data)


def _socket(address: bytes) -> bytes:
    assert len(address) <= _ADDRESS_SIZE
    return struct.pack(f"<H{_ADDRESS_SIZE}s", 1, address)  # AF_UNIX


def _code(processor: str, failures: Sequence[int | None], at: Mapping[str, int]) -> bytes:
    """A few instructions for each function, and then the routine to which they all jump."""
    write = _x86_export if processor == "x86_64" else _arm_export
    exports = []
    for function, failure in enumerate(failures):
        to_data = at[".data"] - at[".text"] - _EXPORT_SIZE * function
        to_routine = _EXPORT_SIZE * (len(failures) - function)
        code = write(function, failure, to_data, to_routine)
        exports.append(code.ljust(_EXPORT_SIZE, b"\0"))
    return b"".join(exports) + routine(processor)


def _x86_export(number: int, failure: int | None, to_data: int, to_routine: int) -> bytes:
    """Distances are from the export's start. An operand counts from its instruction's end."""
    code = b"\xf3\x0f\x1e\xfa"  # endbr64
    code += struct.pack("<2sI", b"\x41\xba", number)  # mov r10d, number
    code += struct.pack("<3si", b"\x48\x8d\x05", to_data - len(code) - 7)  # lea rax, data
    if failure is None:
        code += struct.pack("<3si", b"\x4c\x8d\x98", protocol.COMPLAINT + 8)  # lea r11, [rax + n]
    else:
        code += struct.pack("<2sI", b"\x41\xbb", failure)  # mov r11d, failure
    return code + struct.pack("<si", b"\xe9", to_routine - len(code) - 5)  # jmp routine


def _arm_export(number: int, failure: int | None, to_data: int, to_routine: int) -> bytes:
    def move(register: int, value: int) -> list[int]:  # movz and movk
        high, low = divmod(value, 1 << 16)
        return [0x52800000 | low << 5 | register, 0x72A00000 | high << 5 | register]

    words = [0x1000000B | to_data >> 2 << 5, *move(9, number)]  # adr x11, data
    if failure is None:
        words.append(0x9100016A | protocol.COMPLAINT + 8 << 10)  # add x10, x11, n
    else:
        words += move(10, failure)
    words.append(0x14000000 | to_routine // 4 - len(words))  # b routine
    return struct.pack(f"<{len(words)}I", *words)
