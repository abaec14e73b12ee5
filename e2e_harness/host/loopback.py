"""The loopback network of a running machine, on which the harness listens and connects."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING

from e2e_harness.base.errors import BadInput, HarnessError
from e2e_harness.host.files import HostFiles
from e2e_harness.sandbox.launch import LOOPBACK, Sandbox

if TYPE_CHECKING:
    import socket

    from e2e_harness.host.network import HttpResponse

_CONNECT_SECONDS = 5.0


class HostLoopback(HostFiles):
    """The part of `Host` that talks to servers, and serves its own folders."""

    _sandbox: Sandbox
    _closing: ExitStack

    def listen(self, port: int = 0) -> socket.socket:
        """A listening socket on the scenario's loopback, for a mock server."""
        import socket

        listener = self._closing.enter_context(self._sandbox.socket(socket.AF_INET))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
        try:
            listener.bind((LOOPBACK, port))
        except OSError as error:
            raise HarnessError(f"cannot listen on port {port}: {error.strerror}") from None
        listener.listen()
        return listener

    def connect(self, port: int, address: str = LOOPBACK) -> socket.socket:
        """A connection to a port on the scenario's loopback."""
        import socket

        connection = self._sandbox.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            connection.settimeout(_CONNECT_SECONDS)
            connection.connect((address, port))
        except OSError:
            connection.close()
            raise
        connection.settimeout(None)
        return connection

    def forward(self, port: int) -> None:
        """Let the scenario reach the server at `port` on the real loopback."""

    def http(
        self,
        url: str,
        *,
        method: str = "GET",
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = _CONNECT_SECONDS,
    ) -> HttpResponse:
        """One request to the scenario's loopback. Raises OSError if nothing answers."""
        from e2e_harness.host.network import request

        return request(self.connect, url, method, body, dict(headers or {}), timeout)

    def serve(self, folder: str | os.PathLike[str], port: int = 0) -> int:
        """Serve a folder over HTTP on the scenario's loopback, and return the port."""
        from e2e_harness.host.network import serve_folder

        if not self.path(folder).is_dir():
            raise BadInput(f"there is no directory {self.absolute(folder)}", "Check the path.")
        listener = self.listen(port)
        self._closing.callback(serve_folder(listener, self.path(folder)).close)
        return int(listener.getsockname()[1])
