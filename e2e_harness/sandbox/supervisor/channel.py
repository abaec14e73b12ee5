"""Messages, with open files attached, between the harness and a scenario's supervisor.

Each is one packet, so Ctrl-C or a time limit cannot leave half of one behind.
"""

import _pickle as pickle
import _socket
import struct
from collections.abc import Sequence
from typing import Any

Channel = _socket.socket  # `socket` is slow to import, and a boot would wait for it

_PACKET_BYTES = 2**16  # well within a socket's buffer
_IN_A_FILE = b"file"  # in place of a longer message, which is in the last file attached
_MOST_FILES = 8
_FILE = struct.Struct("i")


def pair() -> tuple[Channel, Channel]:
    ends = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    for end in ends:
        end.setblocking(True)  # whatever default timeout the caller has set
    return ends


def send(channel: Channel, message: object, files: Sequence[int] = ()) -> None:
    body = pickle.dumps(message)
    if len(body) <= _PACKET_BYTES:
        _send_packet(channel, body, files)
        return
    from e2e_harness.base import linux  # ctypes is slow to load

    with open(linux.memory_file(), "wb") as file:
        file.write(body)
        file.seek(0)
        _send_packet(channel, _IN_A_FILE, [*files, file.fileno()])


def _send_packet(channel: Channel, body: bytes, files: Sequence[int]) -> None:
    numbers = b"".join(map(_FILE.pack, files))
    channel.sendmsg([body], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)] if files else [])


def receive(channel: Channel) -> tuple[Any, list[int]]:
    """The next message and its files. Raises EOFError once the other side has gone."""
    room = _socket.CMSG_LEN(_MOST_FILES * _FILE.size)
    try:
        body, attached, _, _ = channel.recvmsg(_PACKET_BYTES, room, _socket.MSG_CMSG_CLOEXEC)
    except ConnectionResetError:
        raise EOFError from None
    files = [file for _, _, numbers in attached for (file,) in _FILE.iter_unpack(numbers)]
    if body == _IN_A_FILE:
        with open(files.pop(), "rb") as file:
            body = file.read()
    if not body:
        raise EOFError
    return pickle.loads(body), files
