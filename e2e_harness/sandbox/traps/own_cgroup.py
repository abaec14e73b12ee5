"""The trap for what a process is told of its control group.

Each process has its own /proc/self/cgroup and list of mounts, so no mount can cover them. On a
machine with a cgroup, we open those files in the caller's place.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator

from e2e_harness.base import linux
from e2e_harness.base.errors import Unsupported
from e2e_harness.base.paths import is_within
from e2e_harness.machine.running import CgroupMount, identity_in
from e2e_harness.sandbox.root.layout import REAL_PROC
from e2e_harness.sandbox.traps.dispatcher import Trap
from e2e_harness.sandbox.traps.kernel_facts import statfs_of
from e2e_harness.sandbox.traps.own_cpuset import OwnCpuset
from e2e_harness.sandbox.traps.path_calls import open_flags, paths_of
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted, proc_fields

_NAMES = ("cgroup", "cpuset", "mountinfo", "mounts", "mtab", "status")
_PROCESS = r"(self|thread-self|(?!1/)\d+)(/task/\d+)?"  # the first one's file is the machine's own
_OWN_FILE = rf"(/proc|{REAL_PROC})/({_PROCESS}/\w+|mounts)|/etc/mtab"
_OF_CGROUPS = r" cgroup2? |/sys/fs/cgroup|/proc/(1/)?cgroup"  # in a list of mounts
_NOT_PLAIN_READING = os.O_ACCMODE | os.O_DIRECTORY | os.O_PATH
_MAGIC_NUMBERS = {"cgroup2": 0x63677270, "cgroup": 0x27E0EB, "tmpfs": 0x01021994}
_FLAGS = "ro,nosuid,nodev,noexec,relatime"
_UNMAPPED_ID = "65534"
_FIRST_MOUNT_ID = 90000  # above those of the real mounts


class OwnCgroup(Trap):
    """`root` comes before the scenario's own files, and `real_path` finds the machine's.

    `on_read` is told of each real list of mounts that a program gets through us.
    """

    def __init__(
        self,
        root: str,
        real_path: Callable[[str], str],
        on_read: Callable[[str], object],
        cpuset: OwnCpuset,
    ) -> None:
        self._on_read = on_read
        self._root = root
        self._real_path = real_path
        self._membership = ""
        self._mounts: tuple[CgroupMount, ...] = ()
        self._cpuset = cpuset

    def machine_changed(self) -> None:
        identity = identity_in(self._root)
        self._membership, self._mounts = identity.cgroups, identity.cgroup_mounts

    def wants(self) -> Iterable[Wanted]:
        opens = Wanted("open", 1, _NOT_PLAIN_READING), Wanted("openat", 2, _NOT_PLAIN_READING)
        return [*opens, Wanted("statfs"), Wanted("fstatfs")] if self._mounts else []

    def do_without(self, reason: Unsupported) -> str:
        return f"/proc/self/cgroup and the list of mounts describe the host: {reason}."

    def answer(self, call: Trapped) -> bool:
        try:
            if not self._mounts:
                return False
            return self._describe_mount(call) if "statfs" in call.name else self._open(call)
        except OSError:
            return False  # the kernel has the right error for a bad pointer or file

    def _describe_mount(self, call: Trapped) -> bool:
        path = call.path_of(0) if call.name == "fstatfs" else _path(call, bool)
        holding = [mount for mount in self._mounts if is_within(path, mount.folder)]
        if not holding or not os.path.exists(self._real_path(path)):
            return False
        call.write(call.arguments[1], statfs_of(_MAGIC_NUMBERS[holding[-1].file_system]))
        call.succeed()
        return True

    def _open(self, call: Trapped) -> bool:
        path = _path(call, lambda text: text.endswith(_NAMES))
        name = os.path.basename(path)
        if name not in _NAMES or not re.fullmatch(_OWN_FILE, path):
            return False
        group = self._membership.splitlines()[0].split(":", 2)[2]
        told = {"cgroup": self._membership, "cpuset": f"{group}\n"}
        if name == "status":
            text = self._status(call, path)
        else:
            text = told.get(name) or "".join(self._mount_lines(call, name))
        if not text:
            return False
        with open(linux.memory_file(), "r+b", buffering=0) as file:
            os.pwrite(file.fileno(), os.fsencode(text), 0)
            close_on_exec = bool(open_flags(call)[0] & os.O_CLOEXEC)
            call.finish_with_file(file.fileno(), close_on_exec=close_on_exec)
        return True

    def _status(self, call: Trapped, path: str) -> str:
        """Return a thread's status with the simulated affinity, or nothing with no cpuset."""
        named = path.removeprefix(REAL_PROC).removeprefix("/proc").split("/")[1:-1]
        if named[0] == "thread-self":
            named[0] = str(call.thread)
        elif named[0] == "self":
            named[0] = proc_fields(f"/proc/{call.thread}/status")["Tgid"]
        elif not os.path.exists(self._real_path(f"/proc/{named[0]}")):
            return ""
        if not (ours := self._cpuset.status_lines(int(named[-1]))):
            return ""
        with open(os.path.join("/proc", *named, "status"), "rb") as file:
            real = _with_own_ids(os.fsdecode(file.read()), call.thread)
        return re.sub(r"^Cpus_allowed:.*\n.*\n", ours, real, flags=re.MULTILINE)

    def _mount_lines(self, call: Trapped, name: str) -> Iterator[str]:
        """The real list, with the machine's cgroups in the place of the host's."""
        is_long = name == "mountinfo"
        self._on_read(path := f"/proc/{call.thread}/{name if is_long else 'mounts'}")
        with open(path, "rb") as file:
            real = [os.fsdecode(line) for line in file]
        yield from (line for line in real if not re.search(_OF_CGROUPS, line))
        for number, (folder, kind, options, root) in enumerate(self._mounts, _FIRST_MOUNT_ID):
            if is_long:
                ids = f"{number} {_parent(number, real)} 0:{number}"
                yield f"{ids} {root} {folder} {_FLAGS} - {kind} {kind} rw,{options}\n"
            else:
                yield f"{kind} {folder} {kind} {_FLAGS},{options} 0 0\n"


def _with_own_ids(status: str, process: int) -> str:
    """We read our own ids in a status. A process under sudo has others, in its own namespace."""
    if os.readlink(f"/proc/{process}/ns/user") == os.readlink("/proc/self/ns/user"):
        return status
    for label in ("Uid", "Gid"):
        with open(f"/proc/{process}/{label.lower()}_map", encoding="ascii") as file:
            own = "".join(file.read().split()[:1]) or _UNMAPPED_ID
        status = re.sub(rf"(?m)^{label}:.*", "\t".join([f"{label}:", *[own] * 4]), status)
    return status


def _parent(number: int, real: list[str]) -> str:
    """The id of the mount that holds one of ours: our first, which itself lies on the root."""
    roots = [words[0] for words in map(str.split, real) if words[4] == "/"]
    return roots[-1] if roots and number == _FIRST_MOUNT_ID else str(_FIRST_MOUNT_ID)


def _path(call: Trapped, is_of_interest: Callable[[str], bool]) -> str:
    """The absolute path that a call names, or nothing if its text is of no interest."""
    [given] = paths_of(call)
    if not is_of_interest(given.text):
        return ""
    start = call.inside(os.readlink(given.start)) if given.start else ""
    return os.path.normpath(os.path.join(start, given.text))
