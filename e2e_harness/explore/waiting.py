"""Wait for trials, and end them, in ways that Ctrl-C cannot turn into a hang."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from types import FrameType

from e2e_harness.explore.outcome import Outcome
from e2e_harness.explore.trials import POLL_SECONDS


def as_they_end(futures: Sequence[Future[Outcome]]) -> Iterator[Future[Outcome] | None]:
    """Yield each future as it ends, and None now and then while none does.

    `futures.wait` will not do: Ctrl-C inside it can leave a lock held, and the pool then hangs.
    """
    ended: SimpleQueue[Future[Outcome]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    while left:
        try:
            yield ended.get(timeout=POLL_SECONDS)
            left -= 1
        except Empty:
            yield None


@contextmanager
def ending_with(clean_up: Callable[[], None]) -> Iterator[None]:
    """Run the block, and then `clean_up`. Ctrl-C can end the block, but not the clean-up.

    If a pool is interrupted while it shuts down, Python waits for its workers for ever at exit.
    """
    usual, is_ending = signal.getsignal(signal.SIGINT), False

    def interrupt(number: int, frame: FrameType | None) -> None:
        assert callable(usual)
        if not is_ending and not isinstance(sys.exception(), KeyboardInterrupt):
            usual(number, frame)

    can_interrupt = callable(usual) and threading.current_thread() is threading.main_thread()
    if can_interrupt:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        is_ending = True
        try:
            clean_up()
        finally:
            if can_interrupt:
                signal.signal(signal.SIGINT, usual)
