"""The trap for every call that takes a path.

A call that would reach the right file anyway is left to the kernel. The supervisor makes any
other itself, on the real path, and hands back the result.
"""

import _thread
import errno
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import nullcontext

from e2e_harness.base.linux import error
from e2e_harness.sandbox.syscalls.base import RootTrap
from e2e_harness.sandbox.syscalls.family import is_supervisors
from e2e_harness.sandbox.syscalls.places import Access, Place
from e2e_harness.sandbox.syscalls.programs import Programs
from e2e_harness.sandbox.syscalls.proxy import callers_umask, make_for
from e2e_harness.sandbox.syscalls.refusals import OF_A_NAME, check_change
from e2e_harness.sandbox.syscalls.root import TrappedRoot
from e2e_harness.sandbox.syscalls.status import FileStatus
from e2e_harness.sandbox.syscalls.tracee import repeat_with
from e2e_harness.sandbox.traps.path_calls import (
    AT_EMPTY_PATH,
    PATH_CALLS,
    GivenPath,
    Use,
    given_path,
    open_flags,
    paths_of,
)
from e2e_harness.sandbox.traps.seccomp import Trapped, Wanted

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_UNNAMED = os.O_TMPFILE & ~os.O_DIRECTORY


class Files(RootTrap):
    def __init__(self, root: TrappedRoot, status: FileStatus, uid: int, gid: int) -> None:
        super().__init__(root)
        self._owners = uid, gid
        self._changes = root.changes
        self._status = status
        self._programs = Programs(root.places)
        by_use: dict[Use, Callable[[Trapped, GivenPath], bool]] = {
            Use.OPEN: self._open,
            Use.STAT: self._stat,
            Use.ACCESS: self._access,
            Use.READ_LINK: self._read_link,
            Use.EXECUTE: self._execute,
            Use.ENTER: self._repeat,
            Use.WATCH: self._repeat,
            Use.INSPECT: self._inspect,
            Use.OWN: self._own,
        }
        self._handlers = {name: by_use.get(row[0].use) for name, row in PATH_CALLS.items()}

    def wants(self) -> Iterable[Wanted]:
        return map(Wanted, PATH_CALLS)

    def machine_changed(self) -> None:
        self._status.machine_changed()

    def handle(self, call: Trapped) -> bool:
        if call.name == "execveat" and self._programs.is_redirected(call):
            return False
        if handler := self._handlers[call.name]:
            return handler(call, given_path(call, PATH_CALLS[call.name][0]))
        return self._change(call, paths_of(call))

    def _find(self, call: Trapped, given: GivenPath) -> Place:
        argument, text, link, follows = given
        start = None
        if link:
            if not text:
                _check_may_be_empty(call, given)
            try:
                start = self._places.behind(link)
            except FileNotFoundError:
                raise error(errno.EBADF) from None
            if not text:
                return start
        is_folder = text[-1] == "/" and argument.use not in OF_A_NAME
        follows = follows or is_folder
        place = self._places.resolve(text, follow=follows, start=start, thread=call.thread)
        if is_folder and place.kind(follow=True) not in (0, stat.S_IFDIR):
            raise error(errno.ENOTDIR)
        return place

    def _stat(self, call: Trapped, given: GivenPath) -> bool:
        if given.text:
            real = os.fsencode(self._find(call, given).real)
            failure = self._status.answer(call, real, follow=given.follows)
        else:
            _check_may_be_empty(call, given)
            failure = self._status.answer(call, given.start.encode(), follow=True) and errno.EBADF
        if failure:
            call.fail(failure)
        return True

    def _open(self, call: Trapped, given: GivenPath) -> bool:
        flags, mode = open_flags(call)
        place = self._find(call, given)
        self._root.hosts_own.add_file(place.real)
        if flags & os.O_CREAT and given.text.endswith("/"):
            raise error(errno.EISDIR)
        if flags & os.O_CREAT and not place.kind(follow=False):
            self._changes.check_folder_of(place)
        if flags & (_WRITING | os.O_CREAT) and not flags & os.O_PATH:
            place, flags = self._for_writing(place, flags)
        if place.is_direct:
            return False
        kind = place.kind(follow=given.follows)
        if kind == stat.S_IFCHR or flags & os.O_PATH:  # which only the caller itself can open
            repeat_with(call, given.argument.text or 0, os.fsencode(place.real))
        elif kind == stat.S_IFIFO:  # opening it waits for the other end
            _thread.start_new_thread(_open_for, (call, place.real, flags, mode))
        else:
            is_new = flags & _UNNAMED or (flags & os.O_CREAT and not kind)
            with callers_umask(call) if is_new else nullcontext():
                _open_for(call, place.real, flags, mode)
        return True

    def _for_writing(self, place: Place, flags: int) -> tuple[Place, int]:
        """Where to open a file that may be written or made, and with which flags."""
        if place.access is not Access.READ_ONLY:
            return place, flags
        kind = place.kind(follow=place.real.startswith("/proc/"))
        if not kind and not flags & os.O_CREAT:
            raise error(errno.ENOENT)
        if self._is_device(place):
            return place, flags & ~os.O_TRUNC
        if flags & _UNNAMED:
            raise error(errno.EOPNOTSUPP if self._changes.can_write(place) else errno.EROFS)
        must_fail = flags & os.O_DIRECTORY or (flags & os.O_EXCL and flags & os.O_CREAT)
        if kind and (kind != stat.S_IFREG or must_fail or not flags & _WRITING):
            return place, flags  # the open fails, or changes no file
        is_emptied = flags & os.O_TRUNC and os.access(place.real, os.W_OK)
        return self._changes.writable(place, with_content=not is_emptied), flags

    def _is_device(self, place: Place) -> bool:
        try:
            return self._root.devices.get(os.stat(place.real).st_ino) == place.path
        except OSError:
            return False

    def _access(self, call: Trapped, given: GivenPath) -> bool:
        place = self._find(call, given)
        asks_to_write = call.arguments[(given.argument.text or 0) + 1] & os.W_OK
        if (
            asks_to_write
            and not (self._changes.can_write(place) or self._is_device(place))
            and place.kind(follow=given.follows) in (stat.S_IFREG, stat.S_IFDIR)
        ):
            raise error(errno.EROFS)
        return self._make_unless_direct(call, given, place)

    def _inspect(self, call: Trapped, given: GivenPath) -> bool:
        return self._make_unless_direct(call, given, self._find(call, given))

    def _make_unless_direct(self, call: Trapped, given: GivenPath, place: Place) -> bool:
        if not place.is_direct:
            make_for(call, [(given, place.real)])
        return not place.is_direct

    def _read_link(self, call: Trapped, given: GivenPath) -> bool:
        if not given.text:
            return False
        place = self._find(call, given)
        if place.is_direct and not place.personal:
            return False
        target = os.readlink(place.real)
        position = (given.argument.text or 0) + 1
        found = os.fsencode(self._places.inside(target) if place.personal else target)
        found = found[: max(call.integer(position + 1), 0)]
        call.write(call.arguments[position], found)
        call.finish(len(found))
        return True

    def _execute(self, call: Trapped, given: GivenPath) -> bool:
        return bool(given.text) and self._programs.start(call, given, self._find(call, given))

    def _repeat(self, call: Trapped, given: GivenPath) -> bool:
        if starts_command := is_supervisors(call.thread):
            self._places.forget()  # the harness may have changed files since the last one
        place = self._find(call, given)
        if place.is_direct:
            return False
        os.lstat(place.real)  # a missing one needs no visit
        if starts_command:
            make_for(call, [(given, place.real)])
        else:
            repeat_with(call, given.argument.text or 0, os.fsencode(place.real))
        return True

    def _own(self, call: Trapped, given: GivenPath) -> bool:
        """Files can belong only to the machine's user, who has them already."""
        place = self._find(call, given)
        os.lstat(place.real)
        first = (given.argument.text or 0) + 1
        if not self._changes.can_write(place):
            raise error(errno.EROFS)
        if any(call.integer(first + n) not in (-1, own) for n, own in enumerate(self._owners)):
            raise error(errno.EPERM)
        call.finish(0)
        return True

    def _change(self, call: Trapped, paths: list[GivenPath]) -> bool:
        """We make even a direct change ourselves, so that no remembered folder outlives it."""
        places = [self._find(call, given) for given in paths]
        uses = [given.argument.use for given in paths]
        if not paths[0].text and uses == [Use.CHANGE] and places[0].is_open_for_changes:
            return False
        check_change(self._root, call, paths, places)
        reals = [
            self._changes.writable(place, with_content=use is not Use.REMOVE).real
            for use, place in zip(uses, places, strict=True)
        ]
        kinds = {place.kind(follow=False) for place in places}
        if call.name.startswith("symlink") or kinds & {stat.S_IFDIR, stat.S_IFLNK}:
            self._places.forget()
        with callers_umask(call) if uses == [Use.CREATE] else nullcontext():
            make_for(call, list(zip(paths, reals, strict=True)))
        return True


def _check_may_be_empty(call: Trapped, given: GivenPath) -> None:
    """An empty path means an open file only if the call says so."""
    _, text, _, _, flags, _ = given.argument
    is_null = text is None or not call.arguments[text]
    if not is_null and (flags is None or not call.arguments[flags] & AT_EMPTY_PATH):
        raise error(errno.ENOENT)


def _open_for(call: Trapped, real: str, flags: int, mode: int) -> None:
    try:
        file = os.open(real, flags, mode & 0o7777)
        try:
            call.finish_with_file(file, close_on_exec=bool(flags & os.O_CLOEXEC))
        finally:
            os.close(file)
    except OSError as failure:
        call.fail(failure.errno or errno.EIO)
