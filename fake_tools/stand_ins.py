"""The executables that stand in for a machine's tools.

Each is a short `sh` script. It answers planted and usual calls with builtins alone. The messenger
takes any other call to the harness, and what that leaves unanswered goes to `fake-host-tool`.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from shlex import join, quote
from typing import TypeVar

from e2e_harness.fake_tools.answers import ONE_WORD, THE_REST, respond, stand_in_names
from e2e_harness.fake_tools.calls import shell_logger
from e2e_harness.fake_tools.launcher import launcher
from e2e_harness.fake_tools.messenger.program import messenger_file
from e2e_harness.fake_tools.options import Args
from e2e_harness.fake_tools.outcomes import Answer, has_process_fault
from e2e_harness.fake_tools.registry import BUILT_INS, CALLED_BY_PATH, HIDDEN_TOOLS, VLLM
from e2e_harness.fake_tools.requests import ANSWER, SOCKET
from e2e_harness.machine import software
from e2e_harness.machine.edited import EDITABLE
from e2e_harness.machine.faults import DOWNLOADERS
from e2e_harness.machine.model import Machine, Tool
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.render.entries import Entry, Kind
from e2e_harness.machine.render.entry_tree import relative_target
from e2e_harness.machine.running import (
    AS_ROOT,
    BIN,
    FOLDER,
    FOR_ROOT,
    HOST_ROOT,
    SCRIPT_START,
    SECURE_BIN,
    STATE,
)

__all__ = ["HIDDEN_TOOLS", "stand_in_names", "stand_ins"]

_ANSWERS = f"{FOLDER}/answers"
_MESSENGER = f"{FOLDER}/e2e-messenger"
_RUN_A_PROGRAM = ("sudo", VLLM, *DOWNLOADERS)
_LONGEST_INLINE = 512  # characters; sh would parse a longer answer on its way to every later one
_HOSTS_FOLDERS = ("/usr/bin/", "/usr/sbin/")
_PROGRAM_FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin")
_SOURCE = "stand-ins"
_Value = TypeVar("_Value")

# `env -i` drops $E2E_HOST_ROOT, so the script's own path is asked first.
_PROLOGUE = f"""{SCRIPT_START}\
e2e_root=${{0%{BIN}/*}}
until [ -d "$e2e_root{STATE}" ]; do
  case $e2e_root in */*) e2e_root=${{e2e_root%/*}};; *) e2e_root=${HOST_ROOT}; break;; esac
done
"""
# "$@" is now the command of `fake-host-tool`. If that cannot start, sh must be the one to say so.
_ASK_THE_HARNESS = f"""\
[ -S "$e2e_root"{STATE}/{SOCKET} ] && [ -x "$1" ] &&
  exec "$e2e_root"{_MESSENGER} "$e2e_root"{STATE}/{SOCKET} {ANSWER} $# "$@"
"""
# Once root has its disk, the accounts can be edited, and root can call without sudo's variable.
_NO_ROOT_YET = f'[ ! -d "$e2e_root"{FOR_ROOT} ]'
# As on the other routes, a closed stdout does no harm, and any other failed write is status 1.
_QUIETLY = "2>&- || [ ! -e /dev/fd/1 ] || exit 1"
# Scripts run `stat` in loops, nearly always on files that are no devices.
_PLAIN_STAT = """\
case "$PWD $*" in *dev*) ;; *) [ -x /usr/bin/stat ] && log "$@" && exec /usr/bin/stat "$@";; esac
"""


def stand_ins(seen: Observed) -> list[Entry]:
    """The stand-ins and their data."""
    machine = seen.machine
    entries = [Entry(path, Kind.DIR, 0o555, source=_SOURCE) for path in (FOLDER, BIN, _ANSWERS)]
    if messenger := messenger_file(os.uname().machine):
        entries.append(Entry(_MESSENGER, Kind.FILE, 0o555, messenger, _SOURCE))
    for tool in stand_in_names(machine):
        entries += _stand_in(seen, tool, has_messenger=bool(messenger))
    return [
        *entries,
        *_on_secure_path(seen),
        *_at_usual_paths(seen),
        *_packaged_programs(seen.machine),
    ]


def _on_secure_path(seen: Observed) -> Iterator[Entry]:
    if lent := software.lent_by_windows(seen.machine):
        yield Entry(SECURE_BIN, Kind.DIR, 0o555, source=_SOURCE)
        for tool in (name for name in stand_in_names(seen.machine) if name not in lent):
            target = relative_target(f"{SECURE_BIN}/{tool}", f"{BIN}/{tool}")
            yield Entry(f"{SECURE_BIN}/{tool}", Kind.LINK, 0o777, target.encode(), _SOURCE)


def _at_usual_paths(seen: Observed) -> Iterator[Entry]:
    """What a program finds if it goes round PATH. A `real` tool stays as the host has it."""
    machine = seen.machine
    tools = {path: tool for tool, path in software.tools(machine).items()}
    for path, tool in tools.items():
        is_real = machine.tools.get(tool, Tool()).mode == "real"
        is_hosts = path.startswith(_HOSTS_FOLDERS) and (is_real or path not in CALLED_BY_PATH)
        if not is_hosts and tool not in seen.replaced_tools:
            yield _file(path, f'{_PROLOGUE}exec "$e2e_root"{BIN}/{quote(tool)} "$@"\n')
    for path in CALLED_BY_PATH:
        if path not in tools and path not in machine.files:
            yield Entry(path, Kind.ABSENT, source=_SOURCE)


def _packaged_programs(machine: Machine) -> Iterator[Entry]:
    """Put the programs that `available` describes on PATH, which holds copies of these folders."""
    for path, file in software.package_files(machine).items():
        folder, _, name = path.rpartition("/")
        runs = file.kind == "link" or (file.kind == "file" and (file.mode or 0) & 0o111)
        if runs and folder in _PROGRAM_FOLDERS and name not in stand_in_names(machine):
            yield _file(f"{BIN}/{name}", f'{_PROLOGUE}exec "$e2e_root"{quote(path)} "$@"\n')


class _Noting(Mapping[str, _Value]):
    """A mapping that notes the keys on which an answer depends."""

    def __init__(self, values: Mapping[str, _Value]) -> None:
        self._values = values
        self.asked: dict[str, None] = {}

    def __getitem__(self, name: str) -> _Value:
        self.asked[name] = None
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def _stand_in(seen: Observed, tool: str, *, has_messenger: bool) -> Iterator[Entry]:
    machine = seen.machine
    logger = shell_logger(f'"$e2e_root"{STATE}', quote(tool))
    script = f"{_PROLOGUE}log() {{ {logger}; }}\n"
    for number, (condition, answer) in enumerate(_fixed_answers(seen, tool)):
        reply = _reply(answer)
        if len(reply) > _LONGEST_INLINE:
            path = f"{_ANSWERS}/{tool}.{number}"
            yield _file(path, reply, 0o444)
            reply = f'. "$e2e_root"{quote(path)}'
        script += f'if {condition}; then log "$@"; {reply}; fi\n'
    if tool == "stat" and tool not in machine.tool_faults and tool not in machine.tools:
        script += _PLAIN_STAT
    script += f'[ -z "$e2e_root" ] || export {HOST_ROOT}="$e2e_root"\n'
    script += f'set -- {join([*launcher(), tool])} "$@"\n'
    if has_messenger and not _needs_its_process(machine, tool):
        script += _ASK_THE_HARNESS
    yield _file(f"{BIN}/{tool}", script + 'exec "$@"\n')


def _needs_its_process(machine: Machine, tool: str) -> bool:
    """Whether the harness would leave the tool's calls to `fake-host-tool` anyway."""
    is_real = machine.tools.get(tool, Tool()).mode == "real"
    return is_real or tool in _RUN_A_PROGRAM or has_process_fault(machine, tool)


def _fixed_answers(seen: Observed, tool: str) -> Iterator[tuple[str, Answer]]:
    """Shell conditions with their answers, in order, for as long as sh can give them."""
    machine = seen.machine
    if tool in machine.tool_faults:
        return
    for planted in machine.tools.get(tool, Tool()).answers:
        if planted.then or "\0" in "".join([*planted.args, planted.stdout, planted.stderr]):
            return
        yield _condition(planted.args), Answer(planted.stdout, planted.stderr, planted.exit)
    for call in BUILT_INS[tool].usual if tool in BUILT_INS else ():
        env, files = _Noting[str]({}), _Noting(seen.files)
        answer = respond(replace(seen, files=files), tool, call.split(), env)
        is_editable = not EDITABLE.isdisjoint(files.asked)
        if is_editable and machine.user.uid == 0:  # who has a disk from the start
            continue
        if isinstance(answer, Answer) and "\0" not in answer.stdout:
            unset = "".join(f"${{{name}+set}}" for name in env.asked)
            tests = [_condition(call.split()), *([f'[ -z "{unset}" ]'] if unset else [])]
            if is_editable or (AS_ROOT in env.asked and machine.user.uid):
                tests.append(_NO_ROOT_YET)
            yield " && ".join(tests), answer


def _condition(pattern: Args) -> str:
    """`answers.matches`, in sh."""
    open_ended = bool(pattern) and pattern[-1] == THE_REST
    words = pattern[:-1] if open_ended else pattern
    tests = [f"[ $# {'-ge' if open_ended else '='} {len(words)} ]"]
    tests += [
        f'[ "${{{place}}}" = {quote(word)} ]'
        for place, word in enumerate(words, 1)
        if word != ONE_WORD
    ]
    return " && ".join(tests)


def _reply(answer: Answer) -> str:
    commands = [f"printf %s {quote(answer.stderr)} >&2"] if answer.stderr else []
    commands += [f"printf %s {quote(answer.stdout)} {_QUIETLY}"] if answer.stdout else []
    return "; ".join([*commands, f"exit {answer.exit}"])


def _file(path: str, text: str, mode: int = 0o555) -> Entry:
    return Entry(path, Kind.FILE, mode, text.encode("utf-8", "surrogateescape"), _SOURCE)
