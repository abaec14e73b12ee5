"""Messages, with open files attached, between the harness and a scenario's supervisor."""

from __future__ import annotations

import os
import pickle
import socket
from collections.abc import Sequence
from typing import Any

_HEADER_BYTES = 8
_MOST_FILES = 8


def send(channel: socket.socket, message: object, files: Sequence[int] = ()) -> None:
    body = pickle.dumps(message)
    data = len(body).to_bytes(_HEADER_BYTES) + body
    sent = socket.send_fds(channel, [data], files) if files else 0
    if sent < len(data):
        channel.sendall(data[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its files. Raises EOFError once the other side has gone."""
    try:
        header, files, _, _ = socket.recv_fds(channel, _HEADER_BYTES, _MOST_FILES)
    except ConnectionResetError:
        raise EOFError from None
    for file in files:
        os.set_inheritable(file, False)
    header += _exactly(channel, _HEADER_BYTES - len(header))
    return pickle.loads(_exactly(channel, int.from_bytes(header))), files


def _exactly(channel: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        if not (more := channel.recv(count - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data
