"""The messenger: a tiny program that takes a stand-in's call to the harness, and prints the reply.

    messenger SOCKET answer COUNT COMMAND...

It sends its words from `answer` on, and then its environment, as one request. COUNT is the number
of words in COMMAND, which is `fake-host-tool` with the call. If no reply comes, for whatever
reason, the messenger becomes that command. The two listings beside this file hold its code.
"""

import struct
from pathlib import Path

from e2e_harness.fake_tools.libraries import elf
from e2e_harness.fake_tools.outcomes import Answer

_REPLY = struct.Struct("<3I")  # the exit status, and the sizes of stderr and stdout, which follow


def messenger_file(processor: str) -> bytes | None:
    """The program, or None if it has no code for this processor."""
    listing = Path(__file__).with_name(f"{processor}.txt")
    return elf.executable(elf.code_in(listing), processor) if listing.exists() else None


def reply_with(answer: Answer) -> bytes:
    """What makes the messenger give this answer."""
    stdout, stderr = (text.encode("utf-8", "surrogateescape") for text in answer[:2])
    return _REPLY.pack(answer.exit, len(stderr), len(stdout)) + stderr + stdout
