"""A suite's settings, from e2e-harness.yaml."""

import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from e2e_harness.base.errors import BadInput, HarnessError, Location, quoted
from e2e_harness.base.folders import program_file
from e2e_harness.base.paths import for_the_os
from e2e_harness.inputs import limits
from e2e_harness.inputs.forms import (
    BOOLEAN,
    SIZE,
    TEXT,
    Form,
    Key,
    between,
    either,
    map_of,
    one_or_many,
    record,
    spelt,
)
from e2e_harness.inputs.located import Node, load_yaml
from e2e_harness.inputs.misspellings import refuse_misnamed
from e2e_harness.inputs.variables import expand

FILE_NAME = "e2e-harness.yaml"
FORMAT = 1

_MODULE_PREFIX = "python:"
_LIKELY_SUFFIXES = (".yaml", ".yml", ".yam", ".ymal", ".yaml.txt", ".toml", ".json", ".ini", ".cfg")
_VARIABLE = r"[^=\0\s]+"
_PROGRAM = r"[^/\\\0]+"
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Program(NamedTuple):
    """A program that the suite puts on the scenario's PATH."""

    argv: tuple[str, ...]
    written: Node

    @property
    def origin(self) -> str:
        """The path or the module, for reports."""
        return self.argv[-1]

    @property
    def is_module(self) -> bool:
        return len(self.argv) > 1

    def check(self) -> None:
        """Refuse a program that is not there, so that nothing else on PATH is tested instead."""
        path = self.argv[0]
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return
        remedy = "Build the program first, or correct the path."
        if os.path.isfile(path):
            remedy = "Run `chmod +x` on it. A script also needs a first line that starts with #!."
        elif " " in self.written.text():
            remedy += " It is one file's path, and cannot have arguments or an interpreter."
        elif "/" not in self.written.text():
            remedy += " A program that is already on PATH needs no entry here."
        raise self.written.error(f"{path} is not an executable file", remedy)


class SubjectSetting(NamedTuple):
    """The program under test, and the command that prints its version."""

    program: str
    version: str | None


class HostRoot(NamedTuple):
    """How the subject is pointed at a tree, and the command that proves that it looks there."""

    variable: str | None = None
    canary: str | None = None


class Settings(NamedTuple):
    """A suite's settings. Paths are absolute, with their variables already expanded."""

    root: Path
    programs: Mapping[str, Program] = _NOTHING
    subject: SubjectSetting | None = None
    env: Mapping[str, Node] = _NOTHING  # expanded later, so that ${HOME} is the scenario's
    unset_env: tuple[str, ...] = ()
    fixtures: Path | None = None
    scratch: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    host_root: HostRoot = HostRoot()
    tiers: Mapping[str, str] = _NOTHING  # tag: the variable that turns it on
    requires: Mapping[str, str] = _NOTHING  # NAME of @requires-NAME: the command that decides
    expectations: Path | None = None
    overlay: tuple[Path, ...] = ()
    build_caches: bool = False  # whether the caches of the user's toolchains are found
    allow_gaps: tuple[str, ...] = ()  # globs
    flags: tuple[str, ...] = ()  # what the command line added, for the line that repeats a command
    output_limit: int = limits.OUTPUT_BYTES
    install_programs: str | None = None  # the command that installs what scenarios were skipped for

    def find_program(self, name: str) -> str | None:
        """Where the real program is: in `programs`, on PATH, or installed beside the harness."""
        if name in self.programs:
            return self.programs[name].origin
        import shutil

        return shutil.which(name, path=os.pathsep.join(search_path(os.environ)))


def search_path(environ: Mapping[str, str]) -> list[str]:
    """PATH's folders, then the interpreter's own, which a venv that is not activated leaves out."""
    folders = [*environ.get("PATH", os.defpath).split(os.pathsep), os.path.dirname(sys.executable)]
    return list(dict.fromkeys(os.path.abspath(folder) for folder in folders if folder))


def find_settings(
    start: str | os.PathLike[str] = ".", *, load: Callable[[Path], Node] = load_yaml
) -> Settings:
    """The settings in `start` or the nearest folder above it; with no file, the defaults."""
    try:
        here = Path(os.path.abspath(start))
    except FileNotFoundError:
        raise HarnessError("the current directory has been removed. Change to another.") from None
    for folder in (here, *here.parents):
        refuse_misnamed_settings(folder)
        if os.path.isfile(folder / FILE_NAME):
            return _read(load(folder / FILE_NAME), folder)
    return Settings(here.parent if here.is_file() else here)


def with_folders(
    settings: Settings,
    *,
    overlay: Sequence[str] = (),
    writable: Sequence[str] = (),
    scratch: Sequence[str] = (),
) -> Settings:
    """The settings for a command that a user typed, which may well be a build.

    The folders are those of its flags, and start at the current directory.
    """
    flags: list[str] = []
    for flag, paths in (("--overlay", overlay), ("--writable", writable), ("--scratch", scratch)):
        for path in paths:
            if not path or not os.path.abspath(path).strip("/"):
                raise BadInput(f"{flag} cannot be {quoted(path)}", "Name a folder below /.")
            flags += [f"{flag}={path}"] if path.startswith("-") else [flag, path]
    return settings._replace(
        overlay=(*settings.overlay, *(Path(os.path.abspath(path)) for path in overlay)),
        writable=(*settings.writable, *(Path(os.path.abspath(path)) for path in writable)),
        scratch=tuple(dict.fromkeys((*settings.scratch, *map(os.path.abspath, scratch)))),
        build_caches=True,
        flags=tuple(flags),
    )


def refuse_misnamed_settings(folder: Path) -> None:
    """Refuse a file such as e2e-harness.yml, whose settings would be passed over."""
    if folder.parts[-2:] != (".github", "workflows"):
        has_settings = os.path.isfile(folder / FILE_NAME)
        refuse_misnamed(folder / FILE_NAME, [".yml"] if has_settings else _LIKELY_SUFFIXES)
    if os.path.isfile(project := folder / "pyproject.toml") and os.access(project, os.R_OK):
        for number, line in enumerate(project.read_bytes().splitlines(), 1):
            if line.startswith((b"[tool.e2e-harness", b"[tool.e2e_harness")):
                cause, remedy = "settings here would not be read", f"Move them to {FILE_NAME}."
                raise BadInput(cause, remedy, Location(str(project), number))


def _read(document: Node, root: Path) -> Settings:
    check_format(document, FORMAT)
    said = settings_form(root)(document)
    said.pop("format", None)
    said.setdefault("build_caches", bool(said.get("overlay")))
    if programs := said.get("programs"):
        said.setdefault("subject", SubjectSetting(next(iter(programs)), None))
    return Settings(root, **said)


def settings_form(root: Path = Path()) -> Form[dict[str, Any]]:
    """The keys of the file, whose paths start at `root`. Each sets its field of Settings."""
    path = TEXT.reader(lambda node: _path(node, root))
    paths, texts = one_or_many(path), one_or_many(TEXT)
    programs = map_of(TEXT.reader(lambda node: _program(node, root)), _program_name)
    keys = {
        "format": format_key(FORMAT),
        "programs": Key(programs, "Programs for the scenario's PATH: a path, or python:MODULE."),
        "subject": Key(_subject, "The program that reports name. By default, the first program."),
        "env": Key(map_of(_passable, _variable), "Variables that are set in every scenario."),
        "unset_env": Key(texts, "Variables that are never inherited, as names or globs."),
        "allow_gaps": Key(texts, "Globs for the gaps that are only notes, and fail nothing."),
        "fixtures": Key(path, "The folder that %/name means in steps."),
        "readable": Key(paths, "Real paths to keep in sight where the simulation covers them."),
        "scratch": Key(one_or_many(_scratch), "Folders that are empty, writable and thrown away."),
        "overlay": Key(paths, "Folders that keep their contents, and whose changes are dropped."),
        "writable": Key(paths, "Real paths that a scenario may write."),
        "build_caches": Key(BOOLEAN, "Whether the caches of your toolchains are found."),
        "host_root": Key(_host_root, "How to point the program at a tree, without namespaces."),
        "tiers": Key(map_of(_variable), "Your own tiers: a tag, and the variable that runs it."),
        "requires": Key(map_of(_command), "NAME of @requires-NAME, and the command that decides."),
        "install_programs": Key(TEXT, "The command to suggest when a missing program is a skip."),
        "expectations": Key(path, "The file of known failures."),
        "output_limit": Key(_output_limit, "The most that one command may print."),
    }
    return record(keys)


def format_key(newest: int) -> Key:
    return Key(between(1, newest), "The version of this file's format. Left out, it is 1.")


def check_format(document: Node, newest: int) -> None:
    """Refuse a file from a later release by name, before its new keys look like typos."""
    node = document.mapping().get("format")
    if node and not node.is_null and node.integer(1) > newest:
        cause = f"format {node.integer()} is newer than this release reads (format {newest})"
        raise node.error(cause, "Upgrade e2e-harness.")


@TEXT.reader
def _passable(node: Node) -> Node:
    if "\0" in node.text():
        raise node.error("a NUL character cannot be passed to a program", "Remove it.")
    return node


def _expanded(node: Node) -> str:
    return for_the_os(expand(_passable(node).text(), os.environ, node.where))


def _path(node: Node, root: Path) -> Path:
    return Path(os.path.normpath(root / os.path.expanduser(_expanded(node))))


@spelt(_VARIABLE).reader
def _variable(node: Node) -> str:
    if not re.fullmatch(_VARIABLE, name := node.text()):
        raise node.error(f"{quoted(name)} cannot name a variable", "Write it like MY_VARIABLE.")
    return name


@TEXT.reader
def _command(node: Node) -> str:
    from e2e_harness.inputs.command_lines import refuse_shell_syntax

    refuse_shell_syntax(node.text(), node.where)
    if not node.text().strip():
        raise node.error("the command is empty", "Write a program and its arguments.")
    return node.text()


@spelt(_PROGRAM).reader
def _program_name(node: Node) -> str:
    if not re.fullmatch(_PROGRAM, name := node.text()) or name in (".", ".."):
        raise node.error(f"{quoted(name)} cannot name a program", "Write `name: path`.")
    return name


def _program(node: Node, root: Path) -> Program:
    written = _expanded(node)
    if written.startswith(_MODULE_PREFIX):
        module = written.removeprefix(_MODULE_PREFIX)
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", module):
            remedy = "Write it like python:mycli.main, with what follows `python -m`."
            raise node.error(f"{quoted(module)} cannot name a module", remedy)
        return Program((sys.executable, "-P", "-m", module), node)
    return Program((program_file(str(_path(node, root))),), node)


_subject_in_full = record(
    {
        "program": Key(TEXT, "The name of the program under test."),
        "version": Key(_command, "The command that prints its version."),
    },
    required=["program"],
    nullable=False,
)


@either(TEXT, _subject_in_full).reader
def _subject(node: Node) -> SubjectSetting:
    said = {"program": node.text()} if node.is_scalar else _subject_in_full(node)
    return SubjectSetting(said["program"], said.get("version"))


@TEXT.reader
def _scratch(node: Node) -> str:
    import posixpath

    path = posixpath.normpath(_expanded(node))
    if not path.startswith("/") or not path.strip("/"):
        raise node.error("a scratch folder needs an absolute path below /", "Write it like /opt/x.")
    return path


@SIZE.reader
def _output_limit(node: Node) -> int:
    if not node.size():
        raise node.error("with this limit no command could print", "Write a size such as 100 MiB.")
    return node.size()


_host_root_keys = record(
    {
        "variable": Key(_variable, "The variable that tells the program where the tree is."),
        "canary": Key(_command, "A command that prints the OS name that it finds there."),
    },
    nullable=False,  # a blank `canary:` must not switch that check off
)
_host_root = _host_root_keys.reader(lambda node: HostRoot(**_host_root_keys(node)))
