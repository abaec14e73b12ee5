"""The trap for who a process is, whom it may signal, and the ways round the other traps."""

import errno
import os
import struct
from collections.abc import Iterable

from e2e_harness.base import linux
from e2e_harness.processes import trees
from e2e_harness.sandbox.syscalls.base import RootTrap
from e2e_harness.sandbox.syscalls.family import group_of, is_in_scenario
from e2e_harness.sandbox.syscalls.hosts_own import HostsOwn
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

# Calls that would reach the host's files unseen. Programs expect these errors, and do without.
_REFUSED = {
    **dict.fromkeys(("openat2", "io_uring_setup", "name_to_handle_at"), errno.ENOSYS),
    **dict.fromkeys(("getxattrat", "listxattrat", "setxattrat", "removexattrat"), errno.ENOSYS),
    **dict.fromkeys(("chroot", "mount"), errno.EPERM),
}
# The calls on user ids. Those on group ids have `gid` for `uid` in their names.
_GETTERS = ("getuid", "geteuid", "getresuid")
_SETTERS = {"setuid": 1, "setreuid": 2, "setresuid": 3}  # with how many ids each takes
_IPC = ("msgget", "msgctl", "semget", "semctl", "shmget", "shmctl", "shmat", "mq_open", "mq_unlink")
_ALL_BITS = 0xFFFFFFFF
# The ioctls of chattr(1), which change a file that is open only for reading.
_SET_ATTRIBUTES = (0x40086602, 0x401C5820)


class Processes(RootTrap):
    def __init__(self, root: TrappedRoot, uid: int, gid: int) -> None:
        super().__init__(root)
        self._ids: dict[str, int] = {}  # for each call that we answer, the id that it is about
        for kind, described, real in (("uid", uid, os.geteuid()), ("gid", gid, os.getegid())):
            if described != real:
                self._ids |= {n.replace("uid", kind): described for n in (*_GETTERS, *_SETTERS)}

    def wants(self) -> Iterable[Wanted]:
        yield from map(Wanted, (*_REFUSED, *_IPC, *self._ids, "getgroups", "kill"))
        yield Wanted("prctl", 0, _ALL_BITS, linux.PR_SET_DUMPABLE)
        yield from (Wanted("ioctl", 1, _ALL_BITS, request) for request in _SET_ATTRIBUTES)

    def handle(self, call: Trapped) -> bool:
        if call.name in _REFUSED:
            raise linux.error(_REFUSED[call.name])
        if call.name in _IPC:
            self._root.hosts_own.add(HostsOwn.IPC)
            return False
        if call.name == "kill":
            return _signal_within_scenario(call)
        if call.name == "ioctl":
            if not self._places.behind(call.file(0)).is_open_for_changes:
                raise linux.error(errno.EROFS)
            return False
        if call.name in self._ids:
            call.finish(_identify(call, self._ids[call.name]))
        else:  # the host's groups mean nothing here, and an undumpable process could not be read
            call.finish(0)
        return True


def _identify(call: Trapped, own: int) -> int:
    name = call.name.replace("gid", "uid")
    if name in _SETTERS:
        if any(call.integer(position) not in (-1, own) for position in range(_SETTERS[name])):
            raise linux.error(errno.EPERM)
        return 0
    if name != "getresuid":
        return own
    for address in call.arguments[:3]:
        call.write(address, struct.pack("=I", own))
    return 0


def _signal_within_scenario(call: Trapped) -> bool:
    """The host's processes do not exist for a scenario, whatever it asks."""
    target, number = call.integer(0), call.integer(1)
    if target > 0:
        if target == 1 or target == os.getpid():  # process 1 ignores signals
            call.finish(0)
            return True
        if not is_in_scenario(target):
            raise linux.error(errno.ESRCH)
        return False
    ours = trees.descendants(os.getpid())
    if target == -1:
        chosen = [pid for pid in ours if not os.path.exists(f"/proc/{pid}/task/{call.thread}")]
    else:
        group = -target or group_of(call.thread)
        if is_in_scenario(group):
            return False
        chosen = [pid for pid in ours if group_of(pid) == group]
    if not chosen:
        raise linux.error(errno.ESRCH)
    trees.signal_all(chosen, number)
    call.finish(0)
    return True
