"""A supervisor's process, from the fork to its exit."""

from __future__ import annotations

import gc
import os
import signal
import socket
from contextlib import suppress
from typing import NoReturn

from e2e_harness.inputs.errors import HarnessError
from e2e_harness.sandbox import channel, linux, processes
from e2e_harness.sandbox.launch import NamespacesRefused
from e2e_harness.sandbox.spawning import RESET_SIGNALS
from e2e_harness.sandbox.supervisor import Supervisor


def supervise(harness: socket.socket, harness_pid: int) -> NoReturn:
    """Tell the harness who we are, take its orders, and serve it until it is done or dead."""
    layout = None
    try:
        _leave_the_parent(harness.fileno())
        watched = _watch(harness_pid)
        channel.send(harness, os.getpid(), _watch(os.getpid()))
        (layout, unprivileged, attached), _ = channel.receive(harness)
        if not (layout or attached):
            os.setsid()  # it must outlive a kill of the harness's group, to clean up after it
        if unprivileged:
            linux.drop_privileges_on_exec()
        try:
            supervisor = Supervisor(harness, layout)
        except OSError as error:
            channel.send(harness, NamespacesRefused(f"{error.filename}: {error.strerror}"))
        except HarnessError as error:
            channel.send(harness, error)
        else:
            channel.send(harness, supervisor.notes)
            supervisor.serve(watched)
    except (EOFError, ConnectionError):
        pass
    except Exception:
        import traceback

        traceback.print_exc()
    finally:
        if not layout:
            processes.end_descendants(grace=0)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        os._exit(0)


def _watch(pid: int) -> list[int]:
    """A file that becomes readable when the process ends, if this kernel has such a thing."""
    try:
        return [os.pidfd_open(pid)]
    except (OSError, AttributeError):
        return []


def _leave_the_parent(keep: int) -> None:
    """Drop what the fork brought along: open files, signal handlers, garbage to finalise."""
    gc.disable()
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in RESET_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    os.closerange(3, keep)
    os.closerange(keep + 1, os.sysconf("SC_OPEN_MAX"))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
