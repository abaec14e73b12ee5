"""The trap for the addresses of sockets. Scenarios share the host's network, but must not see it.

A scenario reaches only the servers that it started. One that wants a port which another
scenario holds waits for its turn.
"""

import errno
import os
import socket
import struct
import time
from _thread import start_new_thread
from collections.abc import Iterable, Iterator
from contextlib import suppress

from e2e_harness.base.errors import Unsupported
from e2e_harness.base.events import WAITED, Event
from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.base import RootTrap
from e2e_harness.sandbox.syscalls.hosts_own import HostsOwn
from e2e_harness.sandbox.syscalls.ports import Ports, wait_for_turn
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.syscalls.tracee import repeat_with
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_ADDRESS_ARGUMENT = {"bind": 1, "connect": 1, "sendto": 4}  # its size is in the next
_MESSAGE_NAME = struct.Struct("PI")  # the start of struct msghdr
_MESSAGE_BYTES, _MOST_MESSAGES = 64, 1024  # of struct mmsghdr, and in one call
_FAMILY, _PORT = struct.Struct("=H"), struct.Struct("!2xH")
_LONGEST_ADDRESS, _LONGEST_PATH = 128, 107
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_LOOPBACK_NETWORK = 127
_NETLINK_PROTOCOLS = {0: HostsOwn.INTERFACES, 4: HostsOwn.NETWORK}  # ROUTE and SOCK_DIAG
_INTERFACE_REQUESTS = range(0x8910, 0x8A00)  # the ioctls from SIOCGIFNAME on


class Sockets(RootTrap):
    def __init__(self, root: TrappedRoot, ports: Ports) -> None:
        super().__init__(root)
        self._ports = ports
        self._folders: dict[str, int] = {}  # real path: the folder, opened for a shorter one

    def wants(self) -> Iterable[Wanted]:
        yield from map(Wanted, ("bind", "connect", "sendmsg", "sendmmsg"))
        yield Wanted("sendto", 5, mask=0xFFFFFFFF, value=0, equal=False)
        yield Wanted("socket", 0, mask=0xFFFFFFFF, value=socket.AF_NETLINK)
        yield Wanted("ioctl", 1, mask=0xFFFFFF00, value=0x8900)

    def handle(self, call: Trapped) -> bool:
        if call.name not in ("socket", "ioctl"):
            return any(self._check(call, address) for address in _addresses_in(call))
        if call.name == "socket" and (asked := _NETLINK_PROTOCOLS.get(call.integer(2))):
            self._root.hosts_own.add(asked)
        elif call.name == "ioctl" and call.integer(1) in _INTERFACE_REQUESTS:
            self._root.hosts_own.add(HostsOwn.INTERFACES)
        return False

    def _check(self, call: Trapped, address: bytes) -> bool:
        if len(address) < _PORT.size:
            return False
        (family,) = _FAMILY.unpack_from(address)
        if family == socket.AF_UNIX:
            path = os.fsdecode(address[_FAMILY.size :].partition(b"\0")[0])
            if not path:
                self._root.hosts_own.add(HostsOwn.ABSTRACT_SOCKET)
            return bool(path) and self._redirect(call, path)
        if family not in (socket.AF_INET, socket.AF_INET6):
            return False
        (port,) = _PORT.unpack_from(address)
        host = address[4:8] if family == socket.AF_INET else address[8:24]
        host = host.removeprefix(_IPV4_IN_IPV6)
        if call.name == "bind":
            return self._bind(call, host, port)
        if not _is_local(host):
            raise error(errno.ENETUNREACH)
        if not self._ports.is_ours(port):
            raise error(errno.ECONNREFUSED)
        return False

    def _bind(self, call: Trapped, host: bytes, port: int) -> bool:
        if not _is_local(host):
            raise error(errno.EADDRNOTAVAIL)
        if not any(host):
            self._root.hosts_own.add(HostsOwn.ANY_ADDRESS)
        self._ports.add_socket(os.stat(call.file(0)).st_ino)
        if not port or self._ports.take(port):
            return False
        start_new_thread(self._bind_in_turn, (call, port))
        return True

    def _bind_in_turn(self, call: Trapped, port: int) -> None:
        began = time.monotonic()
        try:
            wait_for_turn(port, lambda: self._ports.take(port))
        except Unsupported as reason:
            self.refuse(call, str(reason), errno.EADDRINUSE)
        else:
            self.log(Event(WAITED, str(port), (f"{time.monotonic() - began:.1f}",), True, {}))
            call.leave_to_kernel()

    def _redirect(self, call: Trapped, path: str) -> bool:
        start = None if path[0] == "/" else self._places.behind(f"/proc/{call.thread}/cwd")
        binds = call.name == "bind"
        place = self._places.resolve(path, follow=not binds, start=start, thread=call.thread)
        if not binds:
            os.stat(place.real)
        elif os.path.lexists(place.real):
            raise error(errno.EADDRINUSE)
        else:
            place = self._root.changes.writable(place)
        if place.is_direct:
            return False
        if call.name not in ("bind", "connect"):
            raise Unsupported(f"a datagram cannot be sent to {path} without connecting to it first")
        address = _FAMILY.pack(socket.AF_UNIX) + os.fsencode(self._short(place.real))
        repeat_with(call, 1, address, with_size=True)
        return True

    def _short(self, real: str) -> str:
        """A spelling of the path that fits in an address."""
        if len(os.fsencode(real)) <= _LONGEST_PATH:
            return real
        folder, name = os.path.split(real)
        opened = os.open(folder, os.O_PATH)
        with suppress(KeyError):  # the folder may have been made anew since
            os.dup2(opened, self._folders[folder], inheritable=False)
            os.close(opened)
        return f"/proc/{os.getpid()}/fd/{self._folders.setdefault(folder, opened)}/{name}"


def _addresses_in(call: Trapped) -> Iterator[bytes]:
    if position := _ADDRESS_ARGUMENT.get(call.name):
        names = [(call.arguments[position], call.integer(position + 1))]
    else:
        count = min(call.integer(2), _MOST_MESSAGES) if call.name == "sendmmsg" else 1
        starts = (call.arguments[1] + number * _MESSAGE_BYTES for number in range(count))
        names = [_MESSAGE_NAME.unpack(call.read(start, _MESSAGE_NAME.size)) for start in starts]
    for address, size in names:
        if address and 0 < size <= _LONGEST_ADDRESS:
            yield call.read(address, size)


def _is_local(address: bytes) -> bool:
    """Whether it is a loopback address, or the one that means any."""
    number = int.from_bytes(address)
    return not number or (address[0] == _LOOPBACK_NETWORK if len(address) == 4 else number == 1)
