"""How a stand-in asks the harness for an answer, or to act on its machine, and waits for that.

Requests go to a socket in the scenario's state folder. Each has a header, and then words that end
in NUL, of which the first is its name. `ANSWER` is the messenger's request. In any other, one more
word holds the arguments as JSON, and the reply is empty, or says why the harness refused.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

ANSWER = "answer"
SOCKET = "requests"
_HEADER = struct.Struct("<2I")  # the size of the words, and the caller's user
_LONGEST_ADDRESS = 107  # bytes


class ToolRequest(NamedTuple):
    name: str
    words: list[bytes]
    uid: int  # as the caller knows itself


def ask(state: Path, name: str, *arguments: object) -> str:
    """Have the harness act. Returns the reason if it refused, and otherwise nothing."""
    import json  # the harness imports this module at each start, and needs neither
    import socket

    words = f"{name}\0{json.dumps(arguments)}\0".encode()
    with socket.socket(socket.AF_UNIX) as harness:
        try:
            with address_in(state) as address:
                harness.connect(address)
        except OSError as error:
            return f"no running scenario can change this machine ({error.strerror})"
        harness.sendall(_HEADER.pack(len(words), os.geteuid()) + words)
        with harness.makefile("rb") as reply:
            return os.fsdecode(reply.read())


def read_request(stream: BinaryIO) -> ToolRequest | None:
    """The request, or None if it is not whole, as when its stand-in was killed."""
    if len(header := stream.read(_HEADER.size)) < _HEADER.size:
        return None
    size, uid = _HEADER.unpack(header)
    if len(body := stream.read(size)) < size or not body.endswith(b"\0"):
        return None
    name, *words = body[:-1].split(b"\0")
    return ToolRequest(os.fsdecode(name), words, uid)


@contextmanager
def address_in(state: Path) -> Iterator[str]:
    """A path to the socket that is short enough for an address."""
    if len(os.fsencode(state / SOCKET)) <= _LONGEST_ADDRESS:
        yield str(state / SOCKET)
        return
    folder = os.open(state, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)
