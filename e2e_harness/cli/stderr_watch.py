"""Look for one phrase in what a command prints on our own stderr."""

import _thread
import os
import select
import stat
import sys
from contextlib import ExitStack, suppress
from typing import Self

from e2e_harness.base.interrupts import start_deaf

_STDOUT, _STDERR = 1, 2
_CHUNK = 2**16


class StderrWatch:
    """Relays stderr through a pipe of ours, if it is a pipe already, as in CI.

    A terminal or a file is left alone, since the command could tell the difference.
    """

    def __init__(self, phrase: str) -> None:
        self.watching = False
        self.seen = False
        self._phrase = phrase.encode()
        self._closing = ExitStack()
        self._relaying = _thread.allocate_lock()  # `threading` is slow to import

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Wait for the last output. Every command must have ended by now."""
        sys.stderr.flush()
        self._closing.close()

    def start(self) -> None:
        """Call this after the machine has booted, which is slower beside a thread."""
        if not stat.S_ISFIFO(os.fstat(_STDERR).st_mode):
            return
        original, (reading, writing) = os.dup(_STDERR), os.pipe()
        self._relaying.acquire()
        start_deaf(lambda: _thread.start_new_thread(self._relay, (reading, original)))
        self._closing.callback(os.close, original)
        self._closing.callback(self._relaying.acquire)
        for stream in (_STDOUT, _STDERR):
            if os.path.sameopenfile(stream, original):  # after `2>&1` they must keep their order
                os.dup2(writing, stream)
                self._closing.callback(os.dup2, original, stream)
        os.close(writing)
        self.watching = True

    def _relay(self, reading: int, original: int) -> None:
        try:
            self._copy(reading, original)
        finally:
            self._relaying.release()

    def _copy(self, reading: int, original: int) -> None:
        before = b""
        # If the reader leaves, our end closes, and the command gets its SIGPIPE.
        with open(reading, "rb", buffering=0) as pipe, suppress(BrokenPipeError):
            while data := pipe.read(_CHUNK):
                self.seen |= self._phrase in before + data
                before = (before + data)[-len(self._phrase) :]
                while data:
                    select.select([], [original], [])  # it may be non-blocking
                    data = data[os.write(original, data) :]
