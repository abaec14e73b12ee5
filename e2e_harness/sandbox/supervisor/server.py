"""The process that starts a scenario's commands, and kills them all when it ends.

In namespaces it is process 1; elsewhere it adopts orphans. It ends when the harness says so or
dies, however that happens.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import fcntl
import gc
import os
import select
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from e2e_harness.base import interrupts, linux
from e2e_harness.base.errors import HarnessError, Unsupported
from e2e_harness.machine.render.entries import Entry
from e2e_harness.machine.running import STATE
from e2e_harness.processes import trees
from e2e_harness.sandbox.launch import Launch, NamespacesRefused
from e2e_harness.sandbox.orders import DiskOrders, LibraryOrders, Orders
from e2e_harness.sandbox.root import namespaces
from e2e_harness.sandbox.root.view import View
from e2e_harness.sandbox.supervisor import channel
from e2e_harness.sandbox.supervisor.channel import Channel
from e2e_harness.sandbox.supervisor.library_socket import LibrarySocket
from e2e_harness.sandbox.supervisor.spawning import RESET_SIGNALS, CommandStreams, spawn
from e2e_harness.sandbox.traps.dispatcher import Dispatcher, Trap
from e2e_harness.sandbox.traps.drivers import DriverCalls
from e2e_harness.sandbox.traps.drm_nodes import DrmNodes
from e2e_harness.sandbox.traps.execs import Execs
from e2e_harness.sandbox.traps.failed_calls import FailedLibraryCalls
from e2e_harness.sandbox.traps.kernel_facts import KernelFacts
from e2e_harness.sandbox.traps.own_cgroup import OwnCgroup
from e2e_harness.sandbox.traps.own_cpuset import OwnCpuset
from e2e_harness.sandbox.traps.own_drivers import OwnDrivers
from e2e_harness.sandbox.traps.read_faults import ReadFaults
from e2e_harness.sandbox.traps.restarts import Restarts

if TYPE_CHECKING:
    from e2e_harness.sandbox.syscalls.root import TrappedRoot

Reply = tuple[object, Sequence[int]]  # a value, and files to hand over
_FIRST_FREE = 3  # of the file numbers, after the standard streams


def fork_supervisor(harness: Channel, orders: Orders | None, *, as_sibling: bool = False) -> int:
    """Start a supervisor, and return its process id.

    Without `orders`, it starts in namespaces and awaits them on `harness`.
    """
    isolated = not orders or orders.isolated
    with interrupts.Held():
        pid = namespaces.fork_init(as_sibling=as_sibling) if isolated else -1
        if pid < 0:
            pid = _plain_fork()
        if pid:
            return pid
    try:
        if harness.fileno() < _FIRST_FREE:  # the harness was started with its streams closed
            harness = Channel(
                fileno=fcntl.fcntl(harness.detach(), fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE)
            )
        _leave_the_parent(harness.fileno())
        with suppress(EOFError, ConnectionError):
            _supervise(harness, orders)
    except Exception:
        import traceback

        traceback.print_exc()
    finally:
        try:
            _end_everything()
            harness.close()  # which tells the harness that all has ended
        finally:
            os._exit(0)


def _plain_fork() -> int:
    """This is safe beside threads: the child forgets their imports, and takes no other lock."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


def _supervise(harness: Channel, inherited: Orders | None) -> None:
    sent, harness_ended = channel.receive(harness)
    orders: Orders = inherited or sent
    try:
        if orders.layout and orders.isolated:
            namespaces.become_init(orders.layout, orders.uid, orders.gid)
        else:
            trees.adopt_orphans()  # with no process namespace, we outlive the harness to end them
            if not orders.attached:
                os.setsid()
            if orders.unprivileged:
                linux.drop_privileges_on_exec()
        # As the harness knows us, read while /proc is still the host's.
        pid = int(os.readlink("/proc/self")) if orders.isolated else os.getpid()
        supervisor = Supervisor(harness, orders)
    except OSError as error:
        channel.send(harness, (0, NamespacesRefused(f"{error.filename}: {error.strerror}")))
    except HarnessError as error:
        channel.send(harness, (0, error))
    else:
        channel.send(harness, (0, (pid, supervisor.traps.notes)))
        supervisor.serve(harness_ended)


def _end_everything() -> dict[int, int]:
    """Returns the exit status of each child."""
    is_init = os.getpid() == 1  # of our own namespace: a fork is never the host's
    if is_init:
        trees.signal_all([-1], signal.SIGKILL)
    else:
        trees.end_descendants(grace=0)
    return trees.reap_all(wait=is_init)


def _leave_the_parent(keep: int) -> None:
    """Drop what the fork inherited: open files, signal handlers, garbage to finalise."""
    gc.disable()
    _forget_unfinished_imports()
    _socket.setdefaulttimeout(None)
    signal.set_wakeup_fd(-1)
    _signal.signal(signal.SIGCHLD, _signal.SIG_DFL)
    for number in RESET_SIGNALS:
        _signal.signal(number, _signal.SIG_IGN)
    _signal.pthread_sigmask(signal.SIG_SETMASK, ())
    linux.close_files(_FIRST_FREE, keep)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    if sys.__stderr__ is None:  # so number 2 is free, or one of the harness's own files
        os.dup2(nothing, 2)


def _forget_unfinished_imports() -> None:
    """Their threads are gone, so to import one of those modules would be to wait for ever."""
    locks = sys.modules["_frozen_importlib"]._module_locks  # Python has no public way to them
    for name in list(locks):
        if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
            del sys.modules[name]
    locks.clear()


class Supervisor:
    """Each public method answers the harness's request of that name."""

    def __init__(self, harness: Channel, orders: Orders) -> None:
        self._harness = harness
        self._poll = select.poll()
        self._when_readable: dict[int, Callable[[], object]] = {}
        self._commands: dict[int, CommandStreams] = {}
        self.traps = Dispatcher()
        self._view: View | TrappedRoot
        layout = self._layout = orders.layout
        self._restarts = Restarts(in_every_program=bool(layout and layout.trapped_in))
        traps: list[Trap] = []
        real_path: Callable[[str], str] = str
        on_read: Callable[[str], object] = str
        if layout and layout.trapped_in:
            from e2e_harness.sandbox.syscalls.start import show_by_traps

            self._view, self._ports, own_traps = show_by_traps(layout, layout.trapped_in)
            self.traps.inside, real_path = self._view.places.inside, self._view.real_path
            on_read = self._view.hosts_own.add_file
            self._driver_calls = DriverCalls(layout.ioctl_letters, self._view.mirror)
            traps += [self._driver_calls, *own_traps]
        elif layout:
            read_faults = ReadFaults()
            self._view = namespaces.build_root(layout, read_faults.file)
            self._driver_calls = DriverCalls(layout.ioctl_letters)
            traps += [read_faults, self._driver_calls, DrmNodes(self._view)]
        if watched := orders.watched:  # first, since they must see the program's own call
            traps = [Execs(watched, real_path), KernelFacts(watched.root), self._restarts, *traps]
            if layout:
                cpuset = OwnCpuset(watched.root)
                traps[:0] = OwnCgroup(watched.root, real_path, on_read, cpuset), cpuset
            traps += [FailedLibraryCalls(watched.root), OwnDrivers(watched.root)]
        self.traps.add(*traps)
        if orders.libraries:
            self._open_library_socket(orders.libraries)

    def serve(self, harness_ended: list[int]) -> None:
        woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        _signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        self._watch(woken, lambda: self._reap(woken))
        self._watch(self._harness.fileno(), self._answer_harness)
        for file in harness_ended:
            self._watch(file, self._halt)
        with suppress(EOFError, BrokenPipeError):
            while True:
                for file, _ in self.traps.serve_during(self._poll.poll):
                    self._when_readable[file]()
        self.traps.take_stock()

    def start(self, files: list[int], launch: Launch) -> Reply:
        command = CommandStreams(launch, files)
        try:
            pid = self.traps.under_filter(partial(spawn, launch, command.streams))
        except BaseException:
            command.abandon()
            raise
        command.started()
        self._commands[pid] = command
        for source in command.outputs:
            self._watch(source, partial(self._copy_output, pid, command, source))
        return pid, command.keyboard()

    def kill(self, _: list[int], pid: int, number: int, tree: bool) -> Reply:
        if tree:
            trees.signal_tree(pid, number, reaped=pid not in self._commands)
        elif pid in self._commands:
            trees.signal_all([pid], number)
        return None, []

    def end_all(self, _: list[int]) -> Reply:
        self._report(_end_everything())
        return None, []

    def open_socket(self, _: list[int], family: int) -> Reply:
        return None, [_socket.socket(family).detach()]

    def lay(self, _: list[int], entries: Sequence[Entry]) -> Reply:
        with self._view.changing():
            for entry in entries:
                try:
                    self._view.lay(entry)
                except OSError as error:
                    raise Unsupported(f"cannot change {entry.path}: {error.strerror}") from None
        self.traps.update()
        return None, []

    def open_disk(self, _: list[int], orders: DiskOrders) -> Reply:
        assert isinstance(self._view, View)
        try:
            with self._view.changing():
                self._view.open_disk(orders)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}"
            raise Unsupported(f"this host cannot give root a disk to write ({cause})") from None
        return None, []

    def show(self, _: list[int], paths: dict[str, str]) -> Reply:
        with self._view.changing():
            for path, source in paths.items():
                self._view.show(path, source)
        return None, []

    def trace(self, _: list[int]) -> Reply:
        from e2e_harness.sandbox.traps.tracing import Finder, Tracing, find_in_namespaces

        assert self._layout
        find: Finder = find_in_namespaces if isinstance(self._view, View) else self._view.find
        state = Path(self._view.locate(STATE)[0] if self._layout.trapped_in else STATE)
        self._restarts.in_every_program = self._driver_calls.logs_answers = True
        self.traps.add_first(Tracing(state, find, self._layout.ioctl_letters))
        return None, []

    def machine_changed(self, _: list[int]) -> Reply:
        self._libraries.machine_changed()
        return None, []

    def ports(self, _: list[int], request: str, number: int) -> Reply:
        return getattr(self._ports, request)(number), []

    def locate(self, _: list[int], path: str) -> Reply:
        return self._view.locate(path), []

    def _open_library_socket(self, orders: LibraryOrders) -> None:
        if orders.address.startswith(b"/"):  # its real path can be too long for an address
            folder, name = os.path.split(orders.address)
            os.chdir(self._view.locate(os.fsdecode(folder))[0])
            orders = orders._replace(address=name)
        self._libraries = LibrarySocket(orders)
        self._watch(self._libraries.listener.fileno(), self._start_library_service)

    def _start_library_service(self) -> None:
        self._poll.unregister(self._libraries.listener)
        self._libraries.start_service()

    def _halt(self) -> None:
        raise EOFError

    def _answer_harness(self) -> None:
        (number, request, *arguments), files = channel.receive(self._harness)
        try:
            value, handed = getattr(self, request)(files, *arguments)
        except (HarnessError, OSError, ValueError) as error:
            value, handed = error, []
        channel.send(self._harness, (number, value), handed)
        for file in handed:
            os.close(file)

    def _watch(self, file: int, handler: Callable[[], object]) -> None:
        self._when_readable[file] = handler
        self._poll.register(file, select.POLLIN)

    def _copy_output(self, pid: int, command: CommandStreams, source: int) -> None:
        if command.copy(source) == 0 or command.flooded:
            if command.flooded:
                self.kill([], pid, signal.SIGKILL, tree=True)
            self._poll.unregister(source)
            command.close_output(source)

    def _reap(self, woken: int) -> None:
        os.read(woken, select.PIPE_BUF)
        self._report(trees.reap_all())

    def _report(self, statuses: dict[int, int]) -> None:
        for pid, status in statuses.items():
            if command := self._commands.pop(pid, None):
                self.traps.take_stock()
                command.ended(status)
