"""Keep Ctrl-C from being lost, and from ending in a traceback.

Python raises KeyboardInterrupt wherever the program happens to be. In a finaliser or a fork
handler it is printed and dropped, and other code may catch it or wrap it. So each one is noted
here too. This module loads before all else, and so imports only what Python has loaded already.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_AGAIN_SECONDS = 0.01
_STOPPING = {
    getattr(_signal, name)
    for name in ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP")
    if hasattr(_signal, name)
}

noted: list[int] = []  # the signals that have asked this process to stop


def watch() -> None:
    """Note each Ctrl-C from now on, unless the process ignores it or has a handler of its own."""
    if _signal.getsignal(_signal.SIGINT) is not _signal.default_int_handler:
        return
    try:
        _signal.signal(_signal.SIGINT, _interrupt)
    except ValueError:  # this is not the main thread
        return
    print_uncaught, print_dropped = sys.excepthook, sys.unraisablehook

    def uncaught(kind: type[BaseException], error: BaseException, trace: object) -> None:
        if not noted:
            print_uncaught(kind, error, error.__traceback__)

    def dropped(what: "sys.UnraisableHookArgs") -> None:
        if what.exc_type is KeyboardInterrupt:
            _thread.start_new_thread(_interrupt_again, ())  # from here it would be dropped again
        elif not noted:  # or it is the finaliser of an object that was left half made
            print_dropped(what)

    sys.excepthook, sys.unraisablehook = uncaught, dropped


def stop_watching() -> None:
    """Let Ctrl-C end the process at once, since all that is left is for Python to exit."""
    if _signal.getsignal(_signal.SIGINT) is _interrupt:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)


class Held:
    """Signals that ask to stop wait until this block ends, and in a child until `release`."""

    def __enter__(self) -> set[int]:
        self._pid = os.getpid()
        self._before = _mask("SIG_BLOCK", _STOPPING)
        return _STOPPING

    def __exit__(self, *_: object) -> None:
        if os.getpid() == self._pid:
            _mask("SIG_SETMASK", self._before)


def start_deaf(start: "Callable[[], object]") -> None:
    """Start a thread with every signal blocked, so that they all reach the main thread."""
    before = _mask("SIG_BLOCK", _signal.valid_signals())
    try:
        start()
    finally:
        _mask("SIG_SETMASK", before)


def release() -> None:
    """Let held signals in. A child calls this once its own handlers are in place."""
    _mask("SIG_UNBLOCK", _STOPPING)


def _mask(how: str, numbers: set[int]) -> set[int]:
    if sys.platform == "win32":
        return set()
    return set(_signal.pthread_sigmask(getattr(_signal, how), numbers))


def _interrupt(number: int, _frame: object) -> None:
    noted.append(number)
    raise KeyboardInterrupt


def _interrupt_again() -> None:
    time.sleep(_AGAIN_SECONDS)
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:
        os.kill(os.getpid(), _signal.SIGINT)
