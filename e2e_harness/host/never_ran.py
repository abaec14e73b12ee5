"""Tell a program that failed from one that never ran.

Behind `env`, a shell or a launcher, a program that cannot start leaves only an exit status and a
complaint. A complaint counts if the command itself names both its speaker and its object. What a
program under test fails to start on its own is that program's behaviour.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from e2e_harness.base.errors import quoted
from e2e_harness.host.command import Command
from e2e_harness.host.wrappers import (
    PYTHONS,
    SHELLS,
    WRAPPERS,
    named_programs,
    script_of,
    silenced_program,
    without_arguments_of,
)
from e2e_harness.inputs.settings import Settings
from e2e_harness.machine.vendor import vendors
from e2e_harness.sandbox.launch import NOT_EXECUTABLE, NOT_FOUND, CannotStart, Launch

_NAME = r"[^\w\s./]?(?P<name>[\w./+@-]+)[^\w\s:]?"  # in the quotes of any locale, or none
_AT_LINE = r"(?:(?:line )?\d+: )?(?:exec: |eval: )?"
_MISSING = "(?:command |cannot execute: required file )?not found"
_REFUSED = f"{_MISSING}|No such file.*|Permission denied|Exec format error|Not a directory"
# Who speaks, and what they say when they cannot start a program.
_COMPLAINTS = (
    (WRAPPERS, rf"(?:.* )?{_NAME}: (?:{_REFUSED})"),
    (SHELLS, rf"{_AT_LINE}{_NAME}: {_MISSING}"),
    (SHELLS, rf"0: cannot open {_NAME}: .+"),
    (PYTHONS, rf"can't open file {_NAME}: .+"),
    (PYTHONS, rf"No module named {_NAME}"),
)
# A shell says "Permission denied" of a redirection too, so these need the status 126 or 127.
_COMPLAINTS_WITH_STATUS = (
    (WRAPPERS, rf"(?:.* )?{_NAME}: [^:]+"),
    (SHELLS, rf"{_AT_LINE}{_NAME}: .+"),
)
_NO_MODULE = "No module named|Error while finding module specification|Relative module names"
_SYNTAX_ERROR = r"\A(?:\S*/)?(?:ba|da)?sh: (?:\d+: S|-c: line \d+: s)yntax error.*"
_BAD_SYNTAX = 2  # a shell's exit status
_SEARCHED_BYTES = 2**16
_FIRST_LINE_BYTES = 256  # as much as the kernel reads
_CHECK_THE_NAME = (
    "Check its name, or list it under `programs` in e2e-harness.yaml. "
    "If the machine is meant to lack it, describe that as `tools: {NAME: absent}`."
)
_CHECK_THE_SCRIPT = "Check its name, and that this Python can find it."


class Surroundings(Protocol):
    """What we ask of the host that a command ran on."""

    settings: Settings

    @property
    def stand_ins(self) -> Sequence[str]: ...

    def lacks(self, tool: str) -> bool: ...

    def path(self, path: str) -> Path: ...


def refuse_doomed(host: Surroundings, launch: Launch) -> None:
    """Raise for a suite's program that is not built, or a missing one that nobody would hear of."""
    for name in host.settings.programs and named_programs(launch.argv):
        if program := host.settings.programs.get(name):
            program.check()
    first = silenced_program(launch.argv) if os.name == "posix" else None
    if first and not (find_program(host, launch, first) or is_known_tool(host, first)):
        raise CannotStart(f"{first} never ran: it is not found.\n{_CHECK_THE_NAME}", NOT_FOUND)


def find_program(host: Surroundings, launch: Launch, name: str) -> Path | None:
    """Where the harness can read the program that `name` means to this command."""
    if name in host.settings.programs:
        return Path(host.settings.programs[name].argv[0])
    for folder in [""] if "/" in name else launch.env.get("PATH", os.defpath).split(os.pathsep):
        path = os.path.join(launch.cwd, folder, name)
        with suppress(OSError):
            for file in (host.path(path), Path(path)):  # a host root holds none of the host's
                if file.is_file() and os.access(file, os.X_OK):
                    return file
    return None


def is_known_tool(host: Surroundings, name: str) -> bool:
    """Whether it is the machine's own answer that this name is not found."""
    from e2e_harness.fake_tools.registry import HIDDEN_TOOLS

    tool = os.path.basename(name)
    if tool in host.stand_ins:  # the machine has it, so a path to it that fails is a slip
        return name == tool or host.lacks(tool) or name in _places_that_vary()
    return tool in HIDDEN_TOOLS or host.lacks(tool)


def _places_that_vary() -> set[str]:
    """A tool that WSL brings is in one of two places, and a script may well try both."""
    from e2e_harness.machine.software import WSL_LIB

    tools = (tool for each in vendors().values() for tool in each.part("stack").STACK.wsl_tools)
    return {f"{folder}/{tool}" for tool in tools for folder in ("/usr/bin", WSL_LIB)}


def why_it_never_ran(
    host: Surroundings, launch: Launch, command: Command, status: int
) -> CannotStart | None:
    """The error for a command that has ended without starting a program that it names."""
    said = command.err.excerpt(_SEARCHED_BYTES)
    if launch.terminal or any(">&" in word or "|&" in word for word in launch.argv):
        said += "\n" + command.out.excerpt(_SEARCHED_BYTES)
    refused = status in (NOT_FOUND, NOT_EXECUTABLE)
    if not (said or refused):
        return None
    names = named_programs(launch.argv)
    causes = [*_of_suites_programs(host, said), *_of_wrappers(host, launch, said, refused)]
    may_be_syntax = status == _BAD_SYNTAX and script_of(launch.argv)
    if may_be_syntax and (found := re.search(_SYNTAX_ERROR, said)):
        return CannotStart(f"the script never ran to its end: {found[0]}\nCorrect it.", status)
    if causes or refused or "env: " in said or "#!" in said:
        causes[:0] = filter(None, (_of_script(host, launch, name) for name in names))
    return CannotStart(causes[0], status if refused else NOT_FOUND) if causes else None


def _of_suites_programs(host: Surroundings, said: str) -> Iterator[str]:
    """A launcher prints nothing of its own unless it fails, and neither does `python -m`."""
    for name, program in host.settings.programs.items():
        speaker = rf"\S*/programs/{re.escape(name)}: {_AT_LINE}(?={re.escape(program.argv[0])}: )"
        remedy = "Build it for this host, or correct its path."
        if program.is_module:
            top = re.escape(program.origin.partition(".")[0])
            speaker = rf"{re.escape(program.argv[0])}: (?=(?:{_NO_MODULE})(?: for)? '?{top}\b)"
            remedy = "Correct the module's name, or install it beside the harness."
        if found := re.search(rf"(?m)^{speaker}(.*)", said):
            yield f"{name} never ran: {found[1]}\nIt is named at {program.written.where}. {remedy}"


def _of_wrappers(host: Surroundings, launch: Launch, said: str, refused: bool) -> Iterator[str]:
    names = named_programs(without_arguments_of(list(host.settings.programs), launch.argv))
    typed = {os.path.basename(name) for name in names}
    for speaker, words in re.findall(r"(?m)^(?:\S*/)?([\w.]+): (.{1,500})$", said):
        if any(words in word for word in launch.argv):
            continue  # the command only echoes it
        for speakers, complaint in _COMPLAINTS + (_COMPLAINTS_WITH_STATUS if refused else ()):
            if not (speaker in typed and re.fullmatch(speakers, speaker)):
                continue
            found = re.fullmatch(complaint, words)
            name = found["name"] if found else ""
            if name and os.path.basename(name) in typed and not is_known_tool(host, name):
                usual = _CHECK_THE_SCRIPT if speakers == PYTHONS else _CHECK_THE_NAME
                remedy = _where_it_is(host, launch, name) or usual
                yield f"{name} never ran: {speaker}: {words}\n{remedy}"


def why_it_cannot_start(host: Surroundings, launch: Launch, error: CannotStart) -> CannotStart:
    """Improve on "not found" if the program is there, but elsewhere or without its interpreter."""
    name = launch.argv[0]
    if cause := _of_script(host, launch, name):
        return CannotStart(cause, NOT_FOUND)
    if error.status == NOT_FOUND and (remedy := _where_it_is(host, launch, name)):
        return CannotStart(f"{error}\n{remedy}", NOT_FOUND)
    return error


def _where_it_is(host: Surroundings, launch: Launch, name: str) -> str | None:
    """The remedy for a file of the user's project that a command looked for in the wrong place."""
    root = host.settings.root
    relative = name.removeprefix(f"{launch.cwd}/")  # Python reports a script by its full path
    if os.path.isabs(relative) or not os.path.isfile(root / relative):
        return None
    if Path(launch.cwd) != root:
        return (
            f"It is in {root}, but the command started in {launch.cwd}. "
            f'List it under `programs` in e2e-harness.yaml, or first say: I cd to "{root}"'
            "\nIn Python, pass that folder as `cwd`."
        )
    return None if "/" in name else f"The current directory is not on PATH. Write ./{name}"


def _of_script(host: Surroundings, launch: Launch, name: str) -> str | None:
    line = ""
    with suppress(OSError):
        if file := find_program(host, launch, name):
            with file.open("rb") as script:
                line = script.readline(_FIRST_LINE_BYTES).decode(errors="replace")
    if line.startswith("\ufeff#!"):
        return f"{name} never ran: it starts with a byte order mark.\nSave it without one."
    if not (line.startswith("#!") and (words := line[2:].split())):
        return None
    if line.endswith("\r\n"):
        return f"{name} never ran: its #! line ends in CR LF.\nSave it with Unix line ends."
    needed = words[:1]
    if os.path.basename(words[0]) == "env":
        # Without -S, the kernel hands env the rest of the line as one word.
        splits = line.partition(words[0])[2].lstrip().startswith("-")
        rest = words[1:] if splits else [" ".join(words[1:])]
        needed += [word for word in rest if not word.startswith("-") and "=" not in word][:1]
    for interpreter in needed:
        if not find_program(host, launch, interpreter):
            cause = f"{name} never ran: its interpreter {quoted(interpreter)} is not found."
            return f"{cause}\nInstall that, or correct the script's #! line."
    return None
