"""Take the requests of a scenario's stand-ins, whatever the harness's own thread is doing."""

import _socket
import _thread
import os
import time
from _queue import SimpleQueue  # `queue` would import `threading` at each start
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from e2e_harness.base.errors import BadInput, HarnessError
from e2e_harness.base.interrupts import start_deaf
from e2e_harness.fake_tools.requests import ANSWER, ToolRequest, address_in, read_request

_MOST_CONNECTIONS = 32  # other callers wait, and take none of the harness's threads or files
_PAUSE_SECONDS = 0.01


class RequestServer:
    """Carries out one request at a time.

    `answer` replies to a messenger, and `actions` holds what else may be asked for, by name.
    Each connection has a thread, so a stand-in that is stopped part-way holds up no other.
    """

    def __init__(
        self,
        state: Path,
        answer: Callable[[ToolRequest], bytes],
        actions: Mapping[str, Callable[..., object]],
    ) -> None:
        self.errors: list[Exception] = []  # of the actions that failed
        self._answer = answer
        self._actions = actions
        self._listener = _socket.socket(_socket.AF_UNIX)  # `socket` is slow to import
        self._listener.setblocking(True)  # or `close` would wait out a hook's default timeout
        with address_in(state) as address:
            self._listener.bind(address)
        self._listener.listen(_socket.SOMAXCONN)
        self._turn = _thread.allocate_lock()
        self._is_closing = False
        self._vacancies: SimpleQueue[None] = SimpleQueue()
        for _ in range(_MOST_CONNECTIONS):
            self._vacancies.put(None)
        self._accepting = _thread.allocate_lock()
        self._accepting.acquire()
        start_deaf(lambda: _thread.start_new_thread(self._accept, ()))

    def close(self) -> None:
        """Call this once the stand-ins have ended."""
        self._is_closing = True
        self._vacancies.put(None)
        self._listener.shutdown(_socket.SHUT_RDWR)
        with self._accepting, self._turn:
            self._listener.close()

    def _accept(self) -> None:
        try:
            while connection := self._next_connection():
                try:
                    _thread.start_new_thread(self._serve, (connection,))
                except RuntimeError:  # this process may have no more threads
                    self._serve(connection)
        finally:
            self._accepting.release()

    def _next_connection(self) -> _socket.socket | None:
        self._vacancies.get()
        while True:
            try:
                file, _ = self._listener._accept()  # type: ignore[attr-defined]
                return _socket.socket(fileno=file)
            except OSError:
                if self._is_closing:
                    return None
                time.sleep(_PAUSE_SECONDS)  # until this process has a free file number again

    def _serve(self, connection: _socket.socket) -> None:
        try:
            with (
                closing(connection),
                open(connection.fileno(), "rb", closefd=False) as stream,
                suppress(ConnectionError),
            ):
                connection.setblocking(True)  # whatever default timeout a hook has set
                if request := read_request(stream):
                    with self._turn:
                        reply = self._reply_to(request) if self._listener.fileno() >= 0 else b""
                    connection.sendall(reply)
                connection.shutdown(_socket.SHUT_RDWR)  # a fork of ours may keep it open
        finally:
            self._vacancies.put(None)

    def _reply_to(self, request: ToolRequest) -> bytes:
        if request.name != ANSWER:
            return self._act(request)
        try:
            return self._answer(request)
        except Exception:  # `fake-host-tool` gets the call, and logs a gap if it fails too
            return b""

    def _act(self, request: ToolRequest) -> bytes:
        import json

        try:
            self._actions[request.name](*json.loads(request.words[0]))
        except Exception as error:  # raised again when the scenario ends
            self.errors.append(error)
            is_ours = isinstance(error, BadInput | HarnessError)
            return os.fsencode(str(error) if is_ours else repr(error))
        return b""
