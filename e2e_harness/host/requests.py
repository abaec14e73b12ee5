"""Take the requests of a scenario's stand-ins, whatever the harness's own thread is doing."""

import _thread
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.errors import BadInput, HarnessError
from e2e_harness.base.interrupts import start_deaf
from e2e_harness.fake_tools.requests import ANSWER, ToolRequest, address_in, read_request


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
        self._listener = socket.socket(socket.AF_UNIX)
        with address_in(state) as address:
            self._listener.bind(address)
        self._listener.listen(socket.SOMAXCONN)
        self._turn = _thread.allocate_lock()
        self._accepting = _thread.allocate_lock()
        self._accepting.acquire()
        start_deaf(lambda: _thread.start_new_thread(self._accept, ()))

    def close(self) -> None:
        """Call this once the stand-ins have ended."""
        self._listener.shutdown(socket.SHUT_RDWR)
        with self._accepting, self._turn:
            self._listener.close()

    def _accept(self) -> None:
        try:
            with suppress(OSError):  # the listener was shut down
                while True:
                    _thread.start_new_thread(self._serve, (self._listener.accept()[0],))
        finally:
            self._accepting.release()

    def _serve(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as stream, suppress(ConnectionError):
            if request := read_request(stream):
                with self._turn:
                    reply = self._reply_to(request) if self._listener.fileno() >= 0 else b""
                connection.sendall(reply)

    def _reply_to(self, request: ToolRequest) -> bytes:
        if request.name != ANSWER:
            return self._act(request)
        try:
            return self._answer(request)
        except Exception:  # `fake-host-tool` gets the call, and shows a fault if it meets one too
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
