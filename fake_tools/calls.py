"""The log of calls to stand-ins, written by shell builtins and by Python alike.

Only a short write to a shared file is atomic, and an argument can be long. So each process
appends its records to a file of its own, and then its process id to one index, which gives the
order. A record is a run of NUL-terminated fields, NUL being the one byte no argument can hold:
tool, planted, the number of arguments, the arguments, NAME=VALUE pairs, and an empty field.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

INDEX = "calls"
MASK_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
)


class Call(NamedTuple):
    """One call to a stand-in. `planted` is false when it had no answer, and exited 127.

    `env` holds the visibility masks that were set, and whatever else the stand-in chose to log.
    """

    tool: str
    args: tuple[str, ...]
    planted: bool
    env: Mapping[str, str]

    def __str__(self) -> str:
        import shlex

        return shlex.join([self.tool, *self.args])


def log_call(
    state: Path,
    tool: str,
    args: Iterable[str],
    *,
    planted: bool = True,
    env: Mapping[str, str] | None = None,
) -> None:
    """Record a call. `env` defaults to this process's visibility masks."""
    if env is None:
        env = {name: os.environ[name] for name in MASK_VARIABLES if name in os.environ}
    words = list(args)
    pairs = [f"{name}={value}" for name, value in env.items()]
    fields = [tool, str(int(planted)), str(len(words)), *words, *pairs, ""]
    with open(state / f"{INDEX}.{os.getpid()}", "ab") as records:
        records.write(b"".join(os.fsencode(field) + b"\0" for field in fields))
    with open(state / INDEX, "ab") as index:
        index.write(b"%d\n" % os.getpid())


def shell_logger(state: str, tool: str) -> str:
    """Shell code that does what `log_call` does for "$@". Both arguments are shell words."""
    pairs = " ".join(f'${{{name}+"{name}=${name}"}}' for name in MASK_VARIABLES)
    return (
        f"printf '%s\\0' {tool} 1 $# \"$@\" {pairs} '' >>{state}/{INDEX}.$$;"
        f" echo $$ >>{state}/{INDEX}"
    )


def read_calls(state: Path) -> list[Call]:
    """Every call so far, oldest first. It is safe to ask while stand-ins are running."""
    try:
        order = (state / INDEX).read_text(encoding="ascii").split("\n")[:-1]
    except FileNotFoundError:
        return []
    by_process = {pid: _records(state / f"{INDEX}.{pid}") for pid in set(order)}
    calls = (next(by_process[pid], None) for pid in order)
    return [call for call in calls if call]


def _records(path: Path) -> Iterator[Call]:
    fields = [os.fsdecode(field) for field in path.read_bytes().split(b"\0")[:-1]]
    start = 0
    while start < len(fields):
        tool, planted, count = fields[start : start + 3]
        first_arg = start + 3
        first_pair = first_arg + int(count)
        end = fields.index("", first_pair)
        env = dict(pair.split("=", 1) for pair in fields[first_pair:end])
        yield Call(tool, tuple(fields[first_arg:first_pair]), planted == "1", env)
        start = end + 1
