"""What a trap is, and the one filter that passes each trapped call to the traps that want it."""

import _signal  # type: ignore[import-not-found]
import _thread
import errno
import fcntl
from _queue import SimpleQueue
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from e2e_harness.base.errors import Unsupported
from e2e_harness.sandbox.traps import seccomp
from e2e_harness.sandbox.traps.call_numbers import number_of
from e2e_harness.sandbox.traps.seccomp import CALL, OUTCOME, RECEIVE, SEND

_Result = TypeVar("_Result")
_Outcome = Callable[[int, int, int, int, int, int], bytearray | None]


class Trap(ABC):
    """A handler runs in the supervisor, which it must not block."""

    @abstractmethod
    def wants(self) -> Iterable[seccomp.Wanted]:
        """The calls to trap in commands that start from now on. Asked again after each change."""

    @abstractmethod
    def answer(self, call: seccomp.Trapped) -> bool:
        """Answer the call, or return False to leave it to later handlers and then the kernel."""

    def do_without(self, reason: Unsupported) -> str:
        """This host cannot trap calls. Return a note on what is lost, if scenarios can go on."""
        raise reason

    def machine_changed(self) -> None:  # noqa: B027 (most handlers remember nothing)
        """Forget what was read of the machine."""

    def take_stock(self) -> None:  # noqa: B027 (most handlers see all that matters to them)
        """A command has ended. Log what it did that no trapped call showed."""


class Shortcut(Trap):
    """A trap for a call so common that making a `Trapped` for it would slow a program.

    `outcome` takes the thread and five arguments. It gives a `seccomp.outcome_of`, or None to
    leave the call to later handlers.
    """

    def __init__(self, name: str, outcome: _Outcome) -> None:
        self._name = name
        self.outcome = outcome

    def wants(self) -> Iterable[seccomp.Wanted]:
        return [seccomp.Wanted(self._name)]

    def answer(self, call: seccomp.Trapped) -> bool:
        """This is the way only when another trap comes first for the same call."""
        if outcome := self.outcome(call.thread, *call.arguments[:5]):
            call.respond(outcome)
        return bool(outcome)


class Dispatcher:
    """Serves all traps, one call at a time, and only while its maker is in `serve_during`."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.inside: Callable[[str], str] = str  # see `Trapped`; in namespaces no path differs
        self._turn = _thread.allocate_lock()
        self._turn.acquire()
        self._broken: Exception | None = None
        # Each handler comes with the forms of the call that it wants, or with none for all.
        self._by_name: dict[str, list[tuple[Trap, list[seccomp.Wanted]]]] = {}
        self._shortcuts: dict[int, _Outcome] = {}  # by the call's number; they come before those
        self._wanted: dict[Trap, set[seccomp.Wanted]] = {}
        self._thread: _FilteredThread | None = None

    def add(self, *handlers: Trap) -> None:
        self._wanted |= {handler: set() for handler in handlers}
        self.update()

    def add_first(self, handler: Trap) -> None:
        """Add a handler that sees each of its calls before any other can answer it."""
        self._wanted = {handler: set(), **self._wanted}
        self.update()

    def update(self) -> None:
        """Follow a change to the machine. Running commands keep the filter that they have."""
        for handler in self._wanted:
            handler.machine_changed()
        wanted = {handler: {*calls, *handler.wants()} for handler, calls in self._wanted.items()}
        if wanted == self._wanted:
            return
        try:
            thread = _FilteredThread(set().union(*wanted.values()))
        except Unsupported as reason:
            notes = (handler.do_without(reason) for handler in wanted if wanted[handler])
            self.notes = list(filter(None, notes))
        else:
            self._thread = thread
            _thread.start_new_thread(self._serve, (thread.listener,))
        self._wanted = wanted
        self._by_name = {}
        for handler, calls in wanted.items():
            for name in {each.name for each in calls}:
                is_always = seccomp.Wanted(name) in calls
                only = [] if is_always else [each for each in calls if each.name == name]
                self._by_name.setdefault(name, []).append((handler, only))
        self._shortcuts = {}
        for name, handlers in self._by_name.items():
            if isinstance(first := handlers[0][0], Shortcut):
                self._shortcuts[number_of(name)] = first.outcome
                del handlers[0]

    def take_stock(self) -> None:
        for handler in self._wanted:
            handler.take_stock()

    def under_filter(self, spawn: Callable[[], int]) -> int:
        """Call `spawn` so that the process which it starts inherits the filter."""
        return self.serve_during(partial(self._thread.call, spawn)) if self._thread else spawn()

    def serve_during(self, wait: Callable[[], _Result]) -> _Result:
        """Let the handlers run until `wait` returns. If one of them broke, raise its error."""
        self._turn.release()
        try:
            result = wait()
        finally:
            self._turn.acquire()
        if self._broken:
            raise RuntimeError("a trap could not answer a call") from self._broken
        return result

    def _serve(self, listener: int) -> None:
        """Runs on a thread of its own, since waiting in poll(2) would slow each call by a tenth."""
        _ignore_ended_children()
        empty, ioctl, unpack = bytearray(CALL.size), fcntl.ioctl, CALL.unpack
        take_turn, end_turn = self._turn.acquire, self._turn.release
        while True:
            try:
                ioctl(listener, RECEIVE, message := empty.copy())
            except (FileNotFoundError, InterruptedError):  # its caller has just been killed
                continue
            thread, number, a, b, c, d, e = unpack(message)
            take_turn()
            try:
                shortcut = self._shortcuts.get(number)
                if shortcut and (outcome := shortcut(thread, a, b, c, d, e)):
                    message[OUTCOME] = outcome
                    try:  # noqa: SIM105 (`suppress` is slow)
                        ioctl(listener, SEND, message)
                    except FileNotFoundError:
                        pass  # the caller was killed meanwhile
                else:
                    self._ask_handlers(seccomp.Trapped(listener, message, self.inside))
            except Exception as error:
                self._broken = self._broken or error
                with suppress(OSError):  # it has its answer already
                    message[OUTCOME] = seccomp.outcome_of(error=errno.EIO)
                    ioctl(listener, SEND, message)
            finally:
                end_turn()

    def _ask_handlers(self, call: seccomp.Trapped) -> None:
        for handler, only in self._by_name[call.name]:
            if (not only or call.is_among(only)) and handler.answer(call):
                return
        call.leave_to_kernel()


class _FilteredThread:
    """A thread that holds the filter, so that the rest of the supervisor is spared it."""

    def __init__(self, wanted: set[seccomp.Wanted]) -> None:
        self._work: SimpleQueue[Callable[[], int]] = SimpleQueue()
        self._outcomes: SimpleQueue[int | Exception] = SimpleQueue()
        _thread.start_new_thread(self._run, ())
        self.listener = self.call(lambda: seccomp.trap(wanted))
        seccomp.wake_quickly(self.listener)

    def call(self, work: Callable[[], int]) -> int:
        """Do the work on the thread."""
        self._work.put(work)
        if isinstance(outcome := self._outcomes.get(), Exception):
            raise outcome
        return outcome

    def _run(self) -> None:
        _ignore_ended_children()
        while True:
            try:
                self._outcomes.put(self._work.get()())
            except Exception as error:
                self._outcomes.put(error)


def _ignore_ended_children() -> None:
    """Leave SIGCHLD to the main thread. It would interrupt this thread's calls."""
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
