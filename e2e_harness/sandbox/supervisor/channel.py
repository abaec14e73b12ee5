"""Messages, with open files attached, between the harness and a scenario's supervisor.

Each is one packet, so Ctrl-C or a time limit cannot leave half of one behind.
"""

import os
import pickle
import socket
from collections.abc import Sequence
from typing import Any

_PACKET_BYTES = 2**16  # well within a socket's buffer
_IN_A_FILE = b"file"  # in place of a longer message, which is in the last file attached
_MOST_FILES = 8


def pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


def send(channel: socket.socket, message: object, files: Sequence[int] = ()) -> None:
    body = pickle.dumps(message)
    if len(body) <= _PACKET_BYTES:
        socket.send_fds(channel, [body], files)
        return
    from e2e_harness.base import linux  # ctypes is slow to load

    with open(linux.memory_file(), "wb") as file:
        file.write(body)
        file.seek(0)
        socket.send_fds(channel, [_IN_A_FILE], [*files, file.fileno()])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The next message and its files. Raises EOFError once the other side has gone."""
    try:
        body, files, _, _ = socket.recv_fds(channel, _PACKET_BYTES, _MOST_FILES)
    except ConnectionResetError:
        raise EOFError from None
    for each in files:
        os.set_inheritable(each, False)
    if body == _IN_A_FILE:
        with open(files.pop(), "rb") as file:
            body = file.read()
    if not body:
        raise EOFError
    return pickle.loads(body), files
