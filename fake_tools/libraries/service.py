"""Answer the calls of a scenario's simulated libraries.

The supervisor starts this at the first call, and it runs on threads of its own. Each call in
progress has a thread, so one that waits holds up no other.
"""

import os
import socket
import struct
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from e2e_harness.base.errors import ReadHangs
from e2e_harness.base.events import LIBRARY_CALL, LIBRARY_LOAD, MISLED, Event, log_event
from e2e_harness.fake_tools.libraries import elf, protocol
from e2e_harness.fake_tools.libraries.installed import (
    PROCESSOR,
    InstalledLibrary,
    installed_libraries,
)
from e2e_harness.fake_tools.libraries.interface import (
    LibraryError,
    NotAnswered,
    NullPointer,
    SimulatedLibrary,
    WrongCaller,
)
from e2e_harness.fake_tools.libraries.protocol import LOADED, PAGE, WORD, CallerGone, CallerLink
from e2e_harness.fake_tools.libraries.running import run_function
from e2e_harness.fake_tools.libraries.states import ProcessState, ProcessStates
from e2e_harness.machine.observed import Observed

_State = TypeVar("_State")
_CREDENTIALS = struct.Struct("iII")
_MOST_IDLE_THREADS = 4
_CHECK_SECONDS = 1.0  # how often a waiting call looks whether its caller is still there
_LONGEST_TEXT = 2**20


class LibraryService:
    def __init__(self, seen: Observed, state: Path, processor: str = PROCESSOR) -> None:
        self.processor = processor
        self.turn = threading.Condition(threading.Lock())  # held while a handler runs
        self.states = ProcessStates()
        self.libraries: dict[int, InstalledLibrary] = {}  # all that the machine has ever had
        self._state = state
        self._logged: set[tuple[object, ...]] = set()
        self._constants: dict[bytes, int] = {}
        self._free = protocol.CONSTANTS
        self._idle = 0
        self.follow(seen)

    def follow(self, seen: Observed) -> None:
        """Answer from this machine from now on."""
        with self.turn:
            self.seen = seen
            self.libraries |= {each.identity: each for each in installed_libraries(seen)}
            self._logged.clear()
            self.turn.notify_all()

    def serve(self, listener: socket.socket) -> None:
        """Start to answer calls, and return at once."""
        self._idle += 1
        threading.Thread(target=self._take_calls, args=[listener], daemon=True).start()

    def answer(self, connection: socket.socket) -> None:
        """Answer the one call that comes on this connection."""
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        pid, uid, _ = _CREDENTIALS.unpack(peer)
        if uid != os.geteuid():
            return  # without namespaces, the host's other users can reach the socket
        link = CallerLink(connection)
        with suppress(CallerGone):
            request = link.request()
            with self.turn:
                value = _Call(self, link, request, pid).answer()
            link.finish(value)

    def log(self, kind: str, name: str, *args: str, answered: bool = True) -> None:
        """Log an event only once, since a monitor may make millions of calls."""
        if (key := (kind, name, args, answered)) not in self._logged:
            self._logged.add(key)
            with suppress(OSError):  # the harness reports a full disk
                log_event(self._state, Event(kind, name, args, answered, {}))

    def offset_of(self, constant: bytes) -> int:
        """Where this string belongs in any library's data."""
        if constant not in self._constants:
            if self._free + len(constant) > protocol.DATA_SIZE:
                raise NotAnswered("more strings than the library has room for")
            self._constants[constant] = self._free
            self._free += len(constant)
        return self._constants[constant]

    def _take_calls(self, listener: socket.socket) -> None:
        while True:
            try:
                connection = listener.accept()[0]
            except OSError:
                if listener.fileno() < 0:
                    return
                time.sleep(0.01)  # no file is free until a call has ended
                continue
            with connection:
                with self.turn:
                    self._idle -= 1
                    if not self._idle:
                        self.serve(listener)
                self.answer(connection)
            with self.turn:
                if self._idle >= _MOST_IDLE_THREADS:
                    return
                self._idle += 1


class _Call:
    """The `LibraryCall` that handlers get. It is made and used while holding the service's turn."""

    def __init__(
        self, service: LibraryService, link: CallerLink, request: protocol.CallRequest, pid: int
    ) -> None:
        library = service.libraries.get(request.library)
        if not library or request.function > len(library.exports):
            raise CallerGone
        self.pid = pid
        self.function = "" if request.function == LOADED else library.exports[request.function - 1]
        self.write = link.write
        self._service, self._link, self._request, self._library = service, link, request, library
        self._state: ProcessState | None = None
        self._pages: dict[int, bytes] = {}

    def answer(self) -> int:
        soname, simulated = self._library.soname, self._library.simulated
        if simulated and self.function:
            value = self._answer_or_gap(simulated)
        else:
            self._service.log(LIBRARY_LOAD, soname, answered=bool(simulated))
            self._own_state()  # before the process has two threads that could each get one
            try:
                if simulated and simulated.on_load:
                    simulated.on_load(self)
            except WrongCaller as wrong:
                self._service.log(MISLED, soname, *wrong.args, answered=False)
            value = 0
        if self._state:
            token = self._service.states.token_for(self._state)
            if token != self._request.token:
                self.write(self._request.data + protocol.TOKEN, WORD.pack(token))
        return value

    @property
    def seen(self) -> Observed:
        return self._service.seen

    @cached_property
    def env(self) -> Mapping[str, str]:
        found: dict[str, str] = {}
        row = self._request.environ and self._word(self._request.environ)
        while row and (address := self._word(row)):
            name, _, value = os.fsdecode(self.read_text(address)).partition("=")
            found.setdefault(name, value)
            row += WORD.size
        return found

    def process(self, kind: type[_State]) -> _State:
        values: dict[type, _State] = self._own_state().values
        if kind not in values:
            values[kind] = kind()
        return values[kind]

    def thread(self, kind: type[_State]) -> _State:
        values: dict[tuple[int, type], _State] = self._own_state().threads
        if (key := (self._request.thread, kind)) not in values:
            values[key] = kind()
        return values[key]

    def constant(self, text: str) -> int:
        encoded = text.encode() + b"\0"
        address = self._request.data + self._service.offset_of(encoded)
        self.write(address, encoded)
        return address

    def address_of(self, function: str) -> int | None:
        exports = self._library.exports
        if function not in exports:
            return None
        number = exports.index(function) + 1
        return elf.export_address(self._request.data, number, len(exports), self._service.processor)

    def wait_for_change(self, seconds: float | None = None) -> bool:
        before = self.seen
        end = time.monotonic() + (float("inf") if seconds is None else seconds)
        while self.seen is before:
            if (left := end - time.monotonic()) <= 0:
                return False
            self._service.turn.wait(min(left, _CHECK_SECONDS))
            self._link.check_waiting()
        return True

    def read(self, address: int, size: int) -> bytes:
        with self._letting_others_run():
            return self._link.read(address, size)

    def read_text(self, address: int) -> bytes:
        text = b""
        while len(text) < _LONGEST_TEXT:
            part, end, _ = self._rest_of_page(address + len(text)).partition(b"\0")
            text += part
            if end:
                break
        return text

    def _answer_or_gap(self, library: SimulatedLibrary) -> int:
        log, soname = self._service.log, self._library.soname
        try:
            log(LIBRARY_CALL, self.function, soname)
            while True:
                try:
                    return self._run_handler(library)
                except ReadHangs:
                    self.wait_for_change()
        except LibraryError as error:
            return error.code
        except NullPointer:
            return library.null_pointer
        except NotAnswered as case:
            log(LIBRARY_CALL, self.function, soname, str(case), answered=False)
        except CallerGone:
            raise
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            fault = f"a fault in the harness: {error!r} at {where.filename}:{where.lineno}"
            log(LIBRARY_CALL, self.function, soname, fault, answered=False)
        handler = library.handlers.get(self.function)
        if handler and handler.returns_text:
            return self._request.data + protocol.COMPLAINT + WORD.size
        return library.no_answer

    def _run_handler(self, library: SimulatedLibrary) -> int:
        words = self._request.registers[: protocol.REGISTERS[self._service.processor]]
        handler = library.handlers.get(self.function)
        if handler and (more := len(handler.converters) - len(words)) > 0:
            words += struct.unpack(f"<{more}Q", self.read(self._request.stack, more * WORD.size))
        return run_function(self._library.name, library, self, words)

    def _own_state(self) -> ProcessState:
        self._state = self._state or self._service.states.find(self._request.token, self.pid)
        return self._state

    def _word(self, address: int) -> int:
        return int.from_bytes(self._rest_of_page(address)[: WORD.size], "little")

    def _rest_of_page(self, address: int) -> bytes:
        """Read to the end of the page, which is always safe. The page is kept for later reads."""
        page, offset = divmod(address, PAGE)
        if page not in self._pages:
            self._pages[page] = self.read(page * PAGE, PAGE)
        return self._pages[page][offset:]

    @contextmanager
    def _letting_others_run(self) -> Iterator[None]:
        self._service.turn.release()
        try:
            yield
        finally:
            self._service.turn.acquire()
