"""What steps and fake-vllm tell each other, through a scenario's state folder."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

_BEHAVIOUR = "vllm-behaviour.json"
_OPTIONS = "vllm-options.json"
_RUNNING = "vllm-running"


class Behaviour(NamedTuple):
    """How the server departs from a healthy one. A running server follows changes to it."""

    load_seconds: float = 0
    crash_while_loading: bool = False
    crash_after_requests: int | None = None  # completions that it answers first
    ignore_sigterm: bool = False
    leave_orphan: bool = False


def behaviour(state: Path | None) -> Behaviour:
    """Outside a scenario there is no state folder, and the server is healthy."""
    return Behaviour(**_read(state / _BEHAVIOUR)) if state else Behaviour()


def misbehave(state: Path, **changes: Any) -> None:
    """Change some fields of the scenario's `Behaviour`."""
    _write(state / _BEHAVIOUR, behaviour(state)._replace(**changes)._asdict())


def record_start(state: Path, options: dict[str, Any]) -> None:
    """Note the options, and hold a lock until this process and all that it forks have ended."""
    import fcntl

    _write(state / _OPTIONS, options)
    fcntl.flock(os.open(state / _RUNNING, os.O_RDONLY | os.O_CREAT), fcntl.LOCK_SH)


def last_options(state: Path) -> dict[str, Any]:
    """What the last `vllm serve` made of its arguments: nothing, if it refused them."""
    return _read(state / _OPTIONS)


def is_running(state: Path) -> bool:
    """Whether any server or engine is alive. Process ids would not do: a scenario has its own."""
    import fcntl

    with open(state / _RUNNING, "ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _write(path: Path, value: dict[str, Any]) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_text(json.dumps(value), encoding="utf-8")
    draft.replace(path)
