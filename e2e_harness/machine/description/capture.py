"""The capture format: one JSON file that holds a description, files as found and tools' answers.

Captures come from strangers. Reading one checks all of it before any of it is used, and
keeps it to data: it can name no program, no other file and no variable.
"""

import json
import os
import posixpath
import re
from dataclasses import asdict, dataclass, field
from typing import Any

from e2e_harness.base.errors import BadInput, Location, quoted
from e2e_harness.base.paths import parents
from e2e_harness.inputs import limits
from e2e_harness.inputs.located import Node, from_value
from e2e_harness.inputs.text import read_text
from e2e_harness.machine.description.libraries import RECORDED
from e2e_harness.machine.description.vendor_rules import vendor_rules
from e2e_harness.machine.vendor import vendors

FORMAT = 1
MAX_BYTES = 16 * 2**20  # a host of 64 partitions and 384 CPUs needs about a third of this
MAX_VALUES = 400_000

INFERRED_FILE = "/etc/e2e-harness-inferred"
"""In a replay, lists what was inferred, so that drift never takes those parts for evidence."""
INFERRED_TOOLS = "tools"
"""Stands among the inferred paths when no tool's answer was recorded."""
INFERRED_KEY = "machine."
"""Starts the name of a value of the description that the tree did not give: `machine.memory`."""

_MARK = {"capture": "e2e-harness"}
_MARKED = re.compile(r'\{\s*"capture"|,\s*"capture"\s*:\s*"e2e-harness"')
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_AGAIN = "Copy the file again, or make a new one with `e2e-harness capture`."

READ_ONLY_TOOLS = (
    *("uname", "lspci", "lsmod", "modinfo", "ldconfig", "powershell.exe"),
    *(tool for vendor in vendors().values() for tool in vendor.tools),
)
"""The only tools that capture and drift run, and whose answers a capture may hold."""

# No `extends`, `env`, `tools` or `files`: each could bring in code or a file of the reader's.
_DESCRIPTION_KEYS = (
    *("platform", "container", "wsl", "os", "kernel", "arch", "cmdline", "cpu", "memory"),
    *("cgroup", "driver", "gpus", "displays", "rocm", "user", "packages", "faults"),
    *(key for rules in vendor_rules().values() for key in rules.machine_keys),
)
_DATA_FILES = re.compile(
    r"/sys/.+|/proc/(version|cpuinfo|meminfo|cmdline|modules|sys/kernel/\w+)"
    r"|/(etc|usr/lib)/os-release"
    + "".join(f"|{files}" for vendor in vendors().values() for files in vendor.captured_files)
)
_REMOVABLE = re.compile(r"/(sys|proc|dev|opt|usr/lib/wsl)/.+|/etc/(\w+-release|wsl\.conf)")
_NAME = r"(?!\.\.?(?:/|$))[^/\0-\x1f]{1,255}"
_PATH = re.compile(f"(?:/{_NAME}){{1,40}}")
_LINK = re.compile(rf"(?:\.\./)*(?:\.\.|{_NAME}(?:/{_NAME})*)/?")
_LONGEST_PATH = 1024
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Capture:
    """`machine`, `tools` and `files` are spelled as a description spells them."""

    machine: dict[str, Any]
    inferred: list[str] = field(default_factory=list)  # paths that `machine` supplies
    unread: dict[str, str] = field(default_factory=dict)  # a path or a command, to the reason
    tools: dict[str, Any] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)
    libraries: dict[str, Any] = field(default_factory=dict)  # each one's answers, or "absent"

    def description(self) -> dict[str, Any]:
        """The description that replays it."""
        marker = {INFERRED_FILE: "".join(f"{path}\n" for path in self.inferred)}
        # Sorted, a folder comes before what is in it, however a JSON tool left the keys.
        files = dict(sorted((self.files | marker if self.inferred else self.files).items()))
        libraries = {
            name: answers if answers == "absent" else {RECORDED: answers}
            for name, answers in self.libraries.items()
        }
        return self.machine | {"libraries": libraries, "tools": self.tools, "files": files}

    def dumps(self) -> str:
        """JSON with a line for each file, so that it can be read and searched before it is sent."""
        parts = _MARK | {"format": FORMAT} | vars(self)
        lines = (
            f" {json.dumps(key)}: {_spread(part, key == 'libraries')}"
            for key, part in parts.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}\n"


def is_capture(path: str | os.PathLike[str]) -> bool:
    """Whether a file is a capture, judged by its contents in any encoding and not by its name."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES)
    except OSError:
        return False
    text = data.decode(json.detect_encoding(data), "replace")
    return text.lstrip().startswith("{") and bool(_MARKED.search(text))


def load_capture(path: str | os.PathLike[str]) -> Node:
    """The description that replays the capture at `path`."""
    capture = parse_capture(read_text(path, limit=MAX_BYTES), os.fspath(path))
    return from_value(capture.description(), Location(os.fspath(path)))


def parse_capture(text: str, file: str) -> Capture:
    try:
        document = _document(text, file)
        parts = {name: document.get(name, empty) for name, empty in asdict(Capture({})).items()}
        _check_parts(**parts)
    except Refused as refusal:
        found = text.find(json.dumps(refusal.key)) if refusal.key else -1
        line = text.count("\n", 0, found) + 1 if found >= 0 else 0
        raise BadInput(refusal.cause, refusal.remedy or _AGAIN, Location(file, line)) from None
    return Capture(**parts)


def _document(text: str, file: str) -> dict[str, Any]:
    _check_size(text)
    try:
        document = json.loads(text, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        cut = error.pos >= len(text.rstrip()) - 1 or not text.endswith(("\n}", "\n}\n", "}}"))
        cause = "the capture is cut off" if cut else f"the capture is not valid JSON: {error.msg}"
        raise BadInput(cause, _AGAIN, Location(file, error.lineno)) from None
    except RecursionError:
        raise Refused(f"nesting is over the limit of {limits.NESTING} levels") from None
    except ValueError:
        raise Refused("the capture holds a number that is too long") from None
    if not isinstance(document, dict) or not _MARK.items() <= document.items():
        raise Refused("this is not a capture")
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise Refused("the capture's format is not a number from 1 up", "format")
    if version > FORMAT:
        cause = f"capture format {version} is newer than this release reads (format {FORMAT})"
        raise Refused(cause, "format", "Upgrade e2e-harness.")
    return document


def _check_size(text: str) -> None:
    """Count values before they are built: a few bytes of JSON can cost a hundred in memory."""
    bare, strings = _STRING.subn("", text, count=MAX_VALUES + 1)
    if strings > MAX_VALUES or bare.count(",") > MAX_VALUES:
        raise Refused(f"the capture is over the limit of {MAX_VALUES:,} values")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Refused(f"duplicate key {quoted(key)}", key)
        found[key] = value
    return found


def _spread(part: object, is_nested: bool = False) -> str:
    if isinstance(part, dict) and part:
        spell = (lambda value: _spread(value).replace("\n", "\n ")) if is_nested else json.dumps
        items = [f"{json.dumps(key)}: {spell(value)}" for key, value in part.items()]
        return "{\n  " + ",\n  ".join(items) + "\n }"
    if isinstance(part, list) and part:
        return "[\n  " + ",\n  ".join(map(json.dumps, part)) + "\n ]"
    return json.dumps(part)


class Refused(Exception):
    """The capture is not acceptable. Searching the file for `key` finds the line at fault."""

    def __init__(self, cause: str, key: str = "", remedy: str = "") -> None:
        self.cause, self.key, self.remedy = cause, key, remedy


def _check_parts(
    *, machine: Any, inferred: Any, unread: Any, tools: Any, libraries: Any, files: Any
) -> None:
    """Raise Refused for anything but data that stays inside the machine's own root."""
    _check_values([machine, inferred, unread, tools, libraries, files], 0)
    _check_description(_map(machine, "machine"))
    _map(unread, "unread")
    if not isinstance(inferred, list) or not all(isinstance(path, str) for path in inferred):
        raise Refused('"inferred" is not a list of paths', "inferred")
    for name, answers in _map(tools, "tools").items():
        if name not in READ_ONLY_TOOLS:
            raise Refused(f"a capture cannot answer for the tool {quoted(name)}", name)
        if answers != "absent" and not isinstance(answers, list):
            raise Refused(f"a capture holds only the recorded answers of {name}", name)
    for name, answers in _map(libraries, "libraries").items():
        if answers != "absent" and not isinstance(answers, dict):
            raise Refused(f"a capture holds only the recorded answers of {quoted(name)}", name)
    _check_files(_map(files, "files"))


def may_hold(path: str) -> bool:
    """Whether a capture may give the contents of this path."""
    return _is_plain(path) and bool(_DATA_FILES.fullmatch(path))


def may_remove(path: str) -> bool:
    return _is_plain(path) and bool(_REMOVABLE.fullmatch(path))


def may_link(path: str, target: str) -> bool:
    """Whether a link stays in /sys. `..` may only come first: after a link it could climb out."""
    climbs = target.split("/").count("..")
    return (
        path.startswith("/sys/")
        and len(target) <= _LONGEST_PATH
        and bool(_LINK.fullmatch(target))
        and climbs < posixpath.dirname(path).count("/")
    )


def _is_plain(path: str) -> bool:
    return len(path) <= _LONGEST_PATH and bool(_PATH.fullmatch(path))


def _map(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Refused(f'"{name}" is not a map', name)
    return value


def _check_values(value: Any, depth: int) -> None:
    if depth > limits.NESTING:
        raise Refused(f"nesting is over the limit of {limits.NESTING} levels")
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise Refused("the capture holds text that is not Unicode", value)
    elif isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_values(item, depth + 1)


def _check_description(machine: dict[str, Any]) -> None:
    for key in machine:
        if key not in _DESCRIPTION_KEYS:
            raise Refused(f"a capture cannot set {quoted(key)}", key)
    for key in _map(machine.get("user", {}), "user"):
        if key != "groups":
            raise Refused(f"a capture cannot set the user's {quoted(key)}", key)
    for key in _map(machine.get("faults", {}), "faults"):
        if key not in READ_ONLY_TOOLS and not may_hold(key):
            raise Refused(f"a capture cannot plant a fault on {quoted(key)}", key)


def _check_files(files: dict[str, Any]) -> None:
    links = {path for path, file in files.items() if isinstance(file, dict) and "link" in file}
    for path, file in files.items():
        if path == "/sys" and file is None:
            continue
        if not _is_plain(path):
            raise Refused(f"the path {quoted(path)} leaves the root, or is not a plain path", path)
        if not (may_remove(path) if file is None else may_hold(path)):
            raise Refused(f"the path {quoted(path)} is not one that a capture may hold", path)
        if isinstance(file, dict):
            _check_file(path, file)
        if not links.isdisjoint(parents(path)):
            raise Refused(f"the path {quoted(path)} leads through a link", path)
    # Through one of the simulation's own links, a link could land higher up than its path says.
    if links and files.get("/sys", "") is not None:
        raise Refused('a capture that holds links must have "/sys": null among its files', "files")


def _check_file(path: str, file: dict[str, Any]) -> None:
    if list(file) not in (["base64"], ["link"], ["dir"]):
        raise Refused(f"{quoted(path)} is not text, base64, a link or a folder", path)
    target = file.get("link")
    if "link" in file and not (isinstance(target, str) and may_link(path, target)):
        cause = f"the link {quoted(path)} points out of the root's /sys, to {quoted(str(target))}"
        raise Refused(cause, path)
