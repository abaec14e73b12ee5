"""Start a command from the supervisor, copy its output to files, and report its exit.

This calls libc's posix_spawn(3) directly. `os.posix_spawn` holds the interpreter's lock, so no
trapped call could be answered meanwhile, and in conda's Python it cannot start a new session.

Output passes through pipes on its way to the spool files. Given the files themselves, a program
that opens /dev/stderr would truncate what it had already written.
"""

import ctypes
import errno
import os
import signal
import termios
from collections.abc import Sequence
from contextlib import suppress

from e2e_harness.base.errors import HarnessError
from e2e_harness.base.paths import for_the_os
from e2e_harness.sandbox.launch import TERMINAL_SIZE, CannotStart, Launch

# Python ignores the first two, and the supervisor the rest.
RESET_SIGNALS = (
    signal.SIGPIPE,
    signal.SIGXFSZ,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGHUP,
    signal.SIGTERM,
)
_SET_SIGNAL_DEFAULTS, _SET_SIGNAL_MASK, _SET_SESSION = 0x04, 0x08, 0x80
_Opaque = ctypes.c_uint64 * 128  # larger than any libc's attributes, file actions or signal set

_libc = ctypes.CDLL(None)
_CHUNK_BYTES = 2**16
_MOST_BUFFERED_CHUNKS = 32  # more than a pipe holds; a daemon could go on writing for ever


def spawn(launch: Launch, streams: Sequence[int | str]) -> int:
    """Start the command. A stream is an open file, or the path of a terminal to open."""
    try:
        os.chdir(launch.cwd)
    except OSError as error:
        raise HarnessError(f"cannot start in {launch.cwd}: {error.strerror}") from None
    program, *arguments = map(for_the_os, launch.argv)
    try:
        path = _find(program, launch.env.get("PATH", os.defpath))
        try:
            return _posix_spawn(path, [program, *arguments], launch, streams)
        except OSError as error:
            if error.errno != errno.ENOEXEC or not _is_plain_script(path):
                raise
            return _posix_spawn("/bin/sh", ["sh", path, *arguments], launch, streams)
    except OSError as error:
        raise CannotStart.because(launch.argv[0], error) from None


def _is_plain_script(path: str) -> bool:
    """Whether this is text with no #! line, which `sh` may run, and no binary of another host."""
    with open(path, "rb") as file:
        line = file.readline(_CHUNK_BYTES)
    return b"\0" not in line and not line.startswith((b"#!", b"\x7fELF"))


def _find(program: str, search_path: str) -> str:
    if "/" in program:
        return program
    for folder in search_path.split(":"):
        path = f"{(folder or '.').rstrip('/')}/{program}"
        if os.access(path, os.X_OK) and not os.path.isdir(path):
            return path
    raise FileNotFoundError


def _posix_spawn(path: str, argv: list[str], launch: Launch, streams: Sequence[int | str]) -> int:
    if any(not name or "=" in name[1:] for name in launch.env):
        raise ValueError("illegal environment variable name")
    env = [f"{name}={for_the_os(value)}" for name, value in launch.env.items()]
    strings = _c_strings(argv), _c_strings(env)
    attributes, actions, signals, pid = _Opaque(), _Opaque(), _Opaque(), ctypes.c_int()
    _libc.posix_spawnattr_init(attributes)
    _libc.posix_spawnattr_setsigmask(attributes, signals)  # still empty, so none is blocked
    for each in (*RESET_SIGNALS, signal.SIGCHLD):  # or libc would first ask, by a trapped call
        _libc.sigaddset(signals, each)
    _libc.posix_spawnattr_setsigdefault(attributes, signals)
    flags = _SET_SIGNAL_DEFAULTS | _SET_SIGNAL_MASK | (0 if launch.attached else _SET_SESSION)
    _check(_libc.posix_spawnattr_setflags(attributes, flags))
    _libc.posix_spawn_file_actions_init(actions)
    try:
        for number, stream in enumerate(streams):
            if isinstance(stream, str):
                opened = os.fsencode(stream), os.O_RDWR, 0
                _check(_libc.posix_spawn_file_actions_addopen(actions, number, *opened))
            else:
                _check(_libc.posix_spawn_file_actions_adddup2(actions, stream, number))
        program = os.fsencode(path)
        _check(_libc.posix_spawn(ctypes.byref(pid), program, actions, attributes, *strings))
        return pid.value
    finally:
        _libc.posix_spawn_file_actions_destroy(actions)


def _c_strings(texts: Sequence[str]) -> ctypes.Array[ctypes.c_char_p]:
    *encoded, _ = os.fsencode("\0".join([*texts, ""])).split(b"\0")  # far quicker than one by one
    if len(encoded) != len(texts):
        raise ValueError("embedded null byte")
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


def _check(error: int) -> None:
    if error:
        raise OSError(error, os.strerror(error))


class CommandStreams:
    """Connects one command to `files`: its stdin, stdout, stderr, and a pipe for its status."""

    def __init__(self, launch: Launch, files: list[int]) -> None:
        stdin, stdout, stderr, self._report = files
        self.outputs: dict[int, int] = {}  # what we read: the spool file that it goes to
        self.streams: list[int | str]
        self._keyboard: int | None = None
        self._lost = ""
        self._room = launch.output_limit + 1  # the harness tells a flood by that last byte
        if launch.attached:
            self.streams, self._spent = [stdin, stdout, stderr], [stdin, stdout, stderr]
        elif launch.terminal:
            self._keyboard, terminal = os.openpty()
            termios.tcsetwinsize(terminal, TERMINAL_SIZE)
            self.outputs[self._keyboard] = stdout
            self.streams, self._spent = [os.ttyname(terminal)] * 3, [stdin, stderr, terminal]
        else:
            (from_stdout, to_stdout), (from_stderr, to_stderr) = os.pipe(), os.pipe()
            self.outputs = {from_stdout: stdout, from_stderr: stderr}
            self.streams, self._spent = [stdin, to_stdout, to_stderr], [stdin, to_stdout, to_stderr]
        for source in self.outputs:
            os.set_blocking(source, False)

    @property
    def flooded(self) -> bool:
        return not self._room

    def started(self) -> None:
        for file in self._spent:
            os.close(file)

    def abandon(self) -> None:
        for file in (*self._spent, *self.outputs, *self.outputs.values(), self._report):
            os.close(file)

    def keyboard(self) -> list[int]:
        return [] if self._keyboard is None else [os.dup(self._keyboard)]

    def close_output(self, source: int) -> None:
        spool = self.outputs.pop(source)
        os.close(spool)
        os.close(source)

    def ended(self, status: int) -> None:
        """Spool all that the command wrote, then tell the harness."""
        for source in self.outputs:
            for _ in range(_MOST_BUFFERED_CHUNKS):
                if not self.copy(source):
                    break
        with suppress(BrokenPipeError):
            os.write(self._report, f"{status} {self._lost}".encode())
        os.close(self._report)

    def copy(self, source: int) -> int | None:
        """Spool one chunk, and return its size: 0 at the end, and None if none is waiting."""
        try:
            data = os.read(source, min(_CHUNK_BYTES, self._room))
        except BlockingIOError:
            return None
        except OSError:
            return 0  # a terminal ends with EIO
        size = len(data)
        self._room -= size
        try:
            while data:
                data = data[os.write(self.outputs[source], data) :]
        except OSError as error:
            self._lost = str(error.strerror)
        return size
