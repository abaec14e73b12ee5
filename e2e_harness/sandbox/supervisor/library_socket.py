"""The socket on which the supervisor takes the calls of simulated libraries.

Most scenarios load no library, so the service is imported and started only at the first call.
"""

import _pickle as pickle
import _socket
import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from e2e_harness.machine.running import OBSERVED
from e2e_harness.sandbox.orders import LibraryOrders


class LibrarySocket:
    def __init__(self, orders: LibraryOrders) -> None:
        self._orders = orders
        self._service: Any = None
        self.listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        self.listener.bind(orders.address)
        self.listener.listen(_socket.SOMAXCONN)
        # Held open, since a change under way may have removed it when the first call comes.
        self._observed = os.open(orders.tree + OBSERVED, os.O_RDONLY)

    def start_service(self) -> None:
        import socket

        gc.freeze()  # what the fork inherited must never be finalised,
        gc.enable()  # but the garbage of millions of calls must be
        seen, state = self._seen(), Path(self._orders.state)
        self._service = import_module(self._orders.service).LibraryService(seen, state)
        self._service.serve(socket.socket(fileno=self.listener.detach()))

    def machine_changed(self) -> None:
        os.close(self._observed)
        self._observed = os.open(self._orders.tree + OBSERVED, os.O_RDONLY)
        if self._service:
            self._service.follow(self._seen())

    def _seen(self) -> object:
        return pickle.loads(os.pread(self._observed, os.fstat(self._observed).st_size, 0))
