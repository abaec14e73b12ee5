"""The libraries that we write and the service that answers them, on a library made for the test."""

import random
import socket
import struct
import subprocess
import sys
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from e2e_harness.base.errors import ReadHangs
from e2e_harness.base.events import read_events
from e2e_harness.fake_tools.libraries import elf
from e2e_harness.fake_tools.libraries.installed import PROCESSOR, InstalledLibrary
from e2e_harness.fake_tools.libraries.interface import (
    Int,
    LibraryCall,
    NotAnswered,
    Pointer,
    SimulatedLibrary,
    UInt,
)
from e2e_harness.fake_tools.libraries.service import LibraryService
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render.host_root import observe

EXPORTS = ("add", "count", "mine", "variable", "reverse", "find", "wait", "hang", "odd", "lacking")
SAMPLE = SimulatedLibrary(lambda seen: EXPORTS, {}, null_pointer=2, no_answer=999)
LIBRARY = InstalledLibrary("libsample", "libsample.so.1", (), SAMPLE, EXPORTS)


@dataclass
class Tally:
    calls: int = 0


@SAMPLE.function("add")
def _add(
    call: LibraryCall, a: Int, b: Int, c: Int, d: Int, e: Int, f: Int, g: Int, h: Int, i: Int
) -> int:
    return sum(place * value for place, value in enumerate((a, b, c, d, e, f, g, h, i), 1))


@SAMPLE.function("count", "mine")
def _count(call: LibraryCall) -> int:
    tally = call.process(Tally) if call.function == "count" else call.thread(Tally)
    tally.calls += 1
    return tally.calls


@SAMPLE.function("variable")
def _variable(call: LibraryCall, name: Pointer) -> str:
    return call.env.get(name.get_text(), "unset")


@SAMPLE.function("reverse")
def _reverse(call: LibraryCall, data: Pointer, size: UInt) -> None:
    data.write(data.read(size)[::-1])


@SAMPLE.function("find")
def _find(call: LibraryCall, name: Pointer, found: Pointer) -> None:
    found.put("Q", call.address_of(name.get_text()) or 0)


@SAMPLE.function("wait")
def _wait(call: LibraryCall, milliseconds: UInt) -> int:
    return int(call.wait_for_change(milliseconds / 1000))


@SAMPLE.function("hang")
def _hang(call: LibraryCall) -> None:
    if not call.seen.broken:
        raise ReadHangs


@SAMPLE.function("odd")
def _odd(call: LibraryCall, case: Int) -> None:
    raise NotAnswered(f"case {1 // case}")


@pytest.fixture(scope="module")
def seen():
    return observe(load_machine("no-gpu"))


@pytest.fixture
def serve(seen, tmp_path):
    """Write the library into tmp_path, and serve it."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:

        def start(processor=PROCESSOR):
            address = f"\0sample-{random.random()}".encode().ljust(108, b"\0")
            listener.bind(address)
            listener.listen(128)
            (tmp_path / LIBRARY.soname).write_bytes(LIBRARY.file(processor, address))
            service = LibraryService(seen, tmp_path, processor)
            service.libraries[LIBRARY.identity] = LIBRARY
            service.serve(listener)
            return service

        yield start


def python(folder, code):
    start = (
        "import os, signal, threading\nfrom ctypes import *\n"
        "lib = CDLL('./libsample.so.1'); lib.variable.restype = c_char_p\n"
    )
    argv = [sys.executable, "-uS", "-c", start + textwrap.dedent(code)]
    return subprocess.Popen(argv, cwd=folder, stdout=subprocess.PIPE, text=True)


PRINTS = {
    "print(lib.add(1, 1, 1, 1, 1, 1, 1, 1, -10))": "-54",
    "os.environ['LATE'] = 'x' * 9000; print(len(lib.variable(b'LATE')))": "9000",
    "print(lib.variable(b'?'))": "b'unset'",
    "data = create_string_buffer(b'ab' * 300000); lib.reverse(data, 600000)\n"
    "print(data.value == b'ba' * 300000)": "True",
    "print(lib.reverse(None, 1), lib.reverse(c_void_p(8), 1), lib.reverse(b'', 0))": "2 999 0",
    "found = c_void_p(); lib.find(b'count', byref(found))\n"
    "print(CFUNCTYPE(c_int)(found.value)(), lib.count())": "1 2",
    "os.closerange(3, 999); print(lib.wait(1), os.open('/', 0))": "0 3",
    "lib.count(); go, say = os.pipe()\n"
    "if not os.fork(): os.read(go, 1); print(lib.count(), lib.count()); os._exit(0)\n"
    "lib.count(); lib.count(); os.write(say, b'!'); os.wait(); print(lib.count())": "2 3\n4",
    "print([row.split()[1] for row in open('/proc/self/maps') if '[stack]' in row])": "['rw-p']",
}


@pytest.mark.parametrize("code", PRINTS, ids=range(len(PRINTS)))
def test_a_call_is_answered(code, serve, tmp_path):
    serve()
    assert python(tmp_path, code).communicate(timeout=60)[0] == f"{PRINTS[code]}\n"


def test_threads_under_signals_share_a_process_and_keep_their_own(serve, tmp_path):
    serve()
    code = """
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        ends = []
        work = lambda: ends.append([(lib.count(), lib.mine()) for _ in range(50)][-1][1])
        threads = [threading.Thread(target=work) for _ in range(16)]
        [each.start() for each in threads], lib.wait(20), work(), [each.join() for each in threads]
        print(lib.count(), set(ends), lib.wait(20))
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert python(tmp_path, code).communicate(timeout=60)[0] == "851 {50} 0\n"


def test_calls_that_wait_hold_up_no_other_and_end_at_a_change(serve, seen, tmp_path):
    service = serve()
    code = """
        ends = []
        threads = [threading.Thread(target=lambda: ends.append(lib.hang())) for _ in range(40)]
        [each.start() for each in threads]
        print(lib.wait(50), ends)
        [each.join() for each in threads]
        print(len(ends), set(ends))
    """
    program = python(tmp_path, code)
    assert program.stdout.readline() == "0 []\n"
    service.follow(replace(seen, broken=frozenset("x")))
    assert program.communicate(timeout=60)[0] == "40 {0}\n"


def test_each_call_is_logged_once_and_no_failure_of_ours_is_silent(serve, tmp_path):
    serve()
    code = "print({(lib.count() > 0, lib.lacking(), lib.odd(1), lib.odd(0)) for _ in range(50)})"
    assert python(tmp_path, code).communicate(timeout=60)[0] == "{(True, 999, 999, 999)}\n"
    events = read_events(tmp_path)
    assert [e.name for e in events if e.answered] == ["libsample.so.1", "count", "lacking", "odd"]
    assert [(e.name, e.args[1][:41]) for e in events if not e.answered] == [
        ("lacking", ""),
        ("odd", "case 1"),
        ("odd", "a fault in the harness: ZeroDivisionError"),
    ]


def test_with_no_service_a_call_fails_and_says_so(tmp_path, capfd):
    (tmp_path / LIBRARY.soname).write_bytes(LIBRARY.file(PROCESSOR, bytes(tmp_path / "x")[-100:]))
    printed = python(tmp_path, "print(lib.count(), lib.variable(b'A'))").communicate(timeout=60)[0]
    assert printed.startswith("999 b'e2e-harness: ")
    assert "could not reach the simulation" in capfd.readouterr().err


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_c_links_against_it(compiler, serve, need_program, tmp_path):
    serve()
    (tmp_path / "main.c").write_text(
        "int puts(const char *); char *variable(char *);\n"
        'int main(void) { puts(variable("A")); return 0; }'
    )
    link = [need_program(compiler), "main.c", LIBRARY.soname, "-Wl,-rpath,.,--fatal-warnings"]
    subprocess.run(link, cwd=tmp_path, check=True)
    assert subprocess.check_output(["./a.out"], cwd=tmp_path, env={"A": "b"}, timeout=60) == b"b\n"
    assert [event.name for event in read_events(tmp_path)] == ["libsample.so.1", "variable"]


ARM_PROGRAM = """
.global _start
_start:
    adr x0, name; bl variable; bl puts
    adr x0, function; sub sp, sp, 16; mov x1, sp; bl find; ldr x19, [sp]
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7; mov x\\n, 1; .endr
    mov x8, 2; str x8, [sp]; blr x19; mov x20, x0
    bl count; bl count; mov x21, x0
    mov x0, 8; mov x1, 1; bl reverse; mov x3, x0
    adr x0, format; mov x1, x20; mov x2, x21; bl printf
    mov x0, 0; bl exit
name: .asciz "A"
function: .asciz "add"
format: .asciz "%d %d %d"
"""


def test_arm_programs_get_their_answers(serve, need_program, tmp_path):
    serve("aarch64")
    prefix = "/usr/aarch64-linux-gnu"
    (tmp_path / "main.s").write_text(ARM_PROGRAM)
    link = f"main.o {LIBRARY.soname} {prefix}/lib/libc.so.6 -rpath-link {prefix}/lib -rpath ."
    for tool, args in [("as", "main.s -o main.o"), ("ld", f"{link} -I/lib/ld-linux-aarch64.so.1")]:
        argv = [need_program(f"aarch64-linux-gnu-{tool}"), *args.split()]
        subprocess.run(argv, cwd=tmp_path, check=True)
    argv = [need_program("qemu-aarch64"), "-L", prefix, "a.out"]
    assert subprocess.check_output(argv, cwd=tmp_path, env={"A": "b"}, timeout=60) == b"b\n54 2 999"


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
@pytest.mark.parametrize("folder", ["libraries", "messenger"])
def test_a_listing_holds_the_code_of_its_source(folder, processor, need_program, tmp_path):
    file = Path(elf.__file__).parent.with_name(folder) / f"{processor}.txt"
    listing = file.read_text().splitlines()
    (tmp_path / "x.s").write_text("".join(line.partition("|")[2] + "\n" for line in listing))
    for tool, args in [("as", "x.s -o x.o"), ("objcopy", "-O binary -j .text x.o x")]:
        argv = [need_program(f"{processor}-linux-gnu-{tool}"), *args.split()]
        subprocess.run(argv, cwd=tmp_path, check=True)
    assert (tmp_path / "x").read_bytes() == elf.code_in(file)


def test_no_nonsense_from_a_caller_escapes_the_service(seen, tmp_path):
    service = LibraryService(seen, tmp_path)
    service.libraries[LIBRARY.identity] = LIBRARY
    chance = random.Random(12)
    waits = {EXPORTS.index("wait") + 1, EXPORTS.index("hang") + 1}
    functions = [number for number in (*range(len(EXPORTS) + 2), 2**63) if number not in waits]
    answered = 0
    for _ in range(3000):
        words = [chance.choice([0, 1, 4095, 2**64 - 1, chance.getrandbits(64)]) for _ in range(14)]
        words[8] = chance.choice(functions)
        request = struct.pack("<15Q", *words, LIBRARY.identity)
        messages = [request if chance.random() < 0.9 else chance.randbytes(chance.randrange(130))]
        messages += [chance.randbytes(chance.choice([1, 24, 4096])) for _ in range(4)]
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs:
            for message in messages:
                theirs.send(message)
            theirs.shutdown(socket.SHUT_WR)
            service.answer(ours)
            ours.shutdown(socket.SHUT_WR)
            answered += theirs.recv(8) == bytes(8)  # the order to return
        assert service.turn.acquire(blocking=False)
        service.turn.release()
    assert answered > 500
    faults = {event.name for event in read_events(tmp_path) if "a fault in" in "".join(event.args)}
    assert faults == {"odd"}  # which divides by zero
