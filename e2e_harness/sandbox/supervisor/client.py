"""The harness's side of a supervisor: start one, send it requests, and end it."""

import _socket
import _thread
import os
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from e2e_harness.base.errors import HarnessError
from e2e_harness.machine.render.entries import Entry
from e2e_harness.processes.trees import exit_files, reap
from e2e_harness.sandbox.launch import Launch
from e2e_harness.sandbox.orders import LibraryOrders, Orders, Watched
from e2e_harness.sandbox.root.layout import Layout
from e2e_harness.sandbox.supervisor import channel
from e2e_harness.sandbox.supervisor.starting import reap_ended, reap_later, start_supervisor

if TYPE_CHECKING:
    import socket

_GONE = "the scenario's supervisor process has ended"


class Supervised:
    """A sandbox that a supervisor runs: on a machine if given its layout, else on the host."""

    notes: list[str]

    def __init__(
        self,
        layout: Layout | None = None,
        *,
        watched: Watched | None = None,
        libraries: LibraryOrders | None = None,
        unprivileged: bool = False,
        attached: bool = False,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        """`meanwhile` is work for us to do while the supervisor gets ready."""
        ids = os.geteuid(), os.getegid()
        orders = Orders(layout, *ids, unprivileged, attached, watched, libraries)
        self._isolated = orders.isolated
        self._channel, self._child = start_supervisor(orders)
        self._asking = _thread.allocate_lock()
        self._asked = 0  # the number of the latest request; the orders are 0
        self._processes: list[SupervisedProcess] = []
        try:
            with exit_files(os.getpid()) as our_end, suppress(ConnectionError):  # the reply says so
                channel.send(self._channel, None if self._child else orders, our_end)
            meanwhile()
            self._pid, self.notes = self._reply()[0]
            reap_ended(wait=False)  # a spare has done its work by now
        except BaseException:
            self.close()
            raise

    def start(self, launch: Launch, streams: Sequence[int]) -> "SupervisedProcess":
        exited, report = os.pipe()
        try:
            pid, keyboard = self.ask("start", launch, files=[*streams, report])
        except BaseException:
            os.close(exited)
            raise
        finally:
            os.close(report)
        self._processes.append(process := SupervisedProcess(self, pid, exited, keyboard))
        return process

    def socket(self, family: int) -> "socket.socket":
        import socket

        return socket.socket(fileno=self.ask("open_socket", family)[1][0])

    def lay(self, entries: Sequence[Entry]) -> None:
        self.ask("lay", entries)

    def show(self, paths: dict[str, str]) -> None:
        self.ask("show", paths)

    def locate(self, path: str) -> str:
        """A path by which the harness reaches what the scenario sees at `path`."""
        found, on_host = self.ask("locate", path)[0]
        return str(found) if on_host else f"/proc/{self._pid}/root{found}"

    def close(self) -> None:
        if self._channel.fileno() < 0:
            return
        with closing(self._channel), suppress(OSError):
            self._channel.shutdown(_socket.SHUT_WR)  # reaches it even if a fork holds our end
            while self._channel.recv(select.PIPE_BUF):
                pass
        if self._child and self._isolated:
            reap_later(self._child)
        elif self._child:  # which may hold a port until it has ended
            with suppress(ChildProcessError):
                reap(self._child, wait=True)
        for process in self._processes:
            process.release()

    def ask(self, *request: object, files: Sequence[int] = ()) -> tuple[Any, list[int]]:
        with self._asking:
            self._asked += 1
            try:
                channel.send(self._channel, (self._asked, *request), files)
            except OSError:
                raise HarnessError(_GONE) from None
            return self._reply()

    def _reply(self) -> tuple[Any, list[int]]:
        """Wait for the answer to the latest request, and drop answers to interrupted ones."""
        while True:
            try:
                (number, value), files = channel.receive(self._channel)
            except EOFError:
                raise HarnessError(_GONE) from None
            if number == self._asked:
                break
            for file in files:
                os.close(file)
        if isinstance(value, Exception):
            raise value
        return value, files


class SupervisedProcess:
    def __init__(self, supervisor: Supervised, pid: int, exited: int, keyboard: list[int]) -> None:
        self._supervisor = supervisor
        self._pid = pid
        self._exited = exited
        self._keyboard = keyboard
        self._status: int | None = None

    def wait(self, timeout: float | None) -> int | None:
        if self._status is None and _is_readable(self._exited, timeout):
            status, _, lost = os.read(self._exited, select.PIPE_BUF).decode().partition(" ")
            if not status:
                raise HarnessError(_GONE)
            self._status = int(status)
            os.close(self._exited)
            if lost:
                raise HarnessError(f"some of the command's output could not be kept: {lost}")
        return self._status

    def signal(self, number: int, *, tree: bool = False) -> None:
        self._supervisor.ask("kill", self._pid, number, tree)

    def type(self, data: bytes) -> None:
        while data:
            select.select([], self._keyboard, [])
            data = data[os.write(self._keyboard[0], data) :]

    def release(self) -> None:
        """Close our files once the supervisor has ended, which kills a running process."""
        with suppress(HarnessError):
            self.wait(0)
        if self._status is None:
            self._status = -signal.SIGKILL
            os.close(self._exited)
        while self._keyboard:
            os.close(self._keyboard.pop())


def _is_readable(file: int, timeout: float | None) -> bool:
    waiting = select.poll()
    waiting.register(file, select.POLLIN)
    return bool(waiting.poll(None if timeout is None else timeout * 1000))
