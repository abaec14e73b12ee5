"""Read `tools` and `files`, which override what the rest of a description makes."""

import base64

from e2e_harness.base.errors import quoted
from e2e_harness.inputs.forms import (
    BOOLEAN,
    TEXT,
    Form,
    Key,
    Keys,
    between,
    either,
    list_of,
    map_of,
    matching,
    one_of,
    record,
    spelt,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields
from e2e_harness.machine.model import File, Planted, Tool

_LONGEST_NAME = 255
_LONGEST_PATH = 1024
STREAMS: Keys = {
    "stdout": Key(TEXT, "What the tool prints."),
    "stderr": Key(TEXT, "What it prints on stderr."),
    "exit": Key(between(0, 255), "Its exit status."),
}
FILE_ONLY_KEYS = ("format", "extends")  # a planted answer's `then` takes every other key
_A_CHANGE = {
    "type": "object",
    "allOf": [{"$ref": "#"}],
    "propertyNames": {"not": {"enum": list(FILE_ONLY_KEYS)}},
}


@list_of(TEXT).reader
def _arguments(node: Node) -> tuple[str, ...]:
    arguments = tuple(item.text() for item in node.items())
    if "..." in arguments[:-1]:
        raise node.error('"..." stands for the rest, so nothing can follow it', 'Use "*" there.')
    return arguments


def _then(node: Node) -> dict[str, object]:
    return {key: value.plain() for key, value in node.mapping().items()}


_PLANTED_KEYS: Keys = {
    "args": Key(_arguments, 'The arguments to answer: "*" is any one, and "..." is the rest.'),
    **STREAMS,
    "then": Key(Form(_then, lambda: _A_CHANGE), "Keys to lay over the machine during the call."),
}


@record(_PLANTED_KEYS).reader
def _planted(node: Node) -> Planted:
    values = fields.read_fields(node, _PLANTED_KEYS)
    return Planted(values.pop("args", ()), **values)


_tool_setting = one_of(("stand-in", "absent", "real"), "tool setting")


@either(_tool_setting, _planted, list_of(_planted.or_null())).reader
def _tool(node: Node) -> Tool:
    if node.is_scalar:
        return Tool(_tool_setting(node))
    return Tool(answers=tuple(map(_planted, [node] if node.is_map else node.items())))


read_tools = fields.named(_tool, fields.file_name)


def planted_changes(tools: Node | None) -> list[Node]:
    """The `then` of each planted answer that has one."""
    described = (tool for tool in fields.given(tools).values() if not tool.is_scalar)
    answers = (each for tool in described for each in ([tool] if tool.is_map else tool.items()))
    return [then for answer in answers if (then := fields.given(answer).get("then"))]


@spelt(r"/[\s\S]+", "Write an absolute path.").reader
def read_path(node: Node) -> str:
    path = node.text()
    names = path.split("/")
    if not path.startswith("/"):
        raise node.error(f"the path {quoted(path)} is not absolute", "Start it with /.")
    if ".." in names:
        cause = f"the path {quoted(path)} could leave the machine's root"
        raise node.error(cause, 'Write it without "..".')
    if not set(names) - {"", "."}:
        raise node.error("the root itself cannot be replaced", "Name a path below it.")
    return _path_text(node)


@TEXT.reader
def _path_text(node: Node) -> str:
    """Text that the kernel would take as a path."""
    data = _encoded(node)
    longest = max(map(len, data.split(b"/")))
    if not 0 < len(data) <= _LONGEST_PATH or longest > _LONGEST_NAME or 0 in data:
        remedy = f"Use no NUL, at most {_LONGEST_NAME} bytes a name, and {_LONGEST_PATH} in all."
        raise node.error(f"{quoted(node.text())} cannot be a path", remedy)
    return node.text()


@TEXT.reader
def _encoded(node: Node) -> bytes:
    try:
        return node.text().encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        remedy = "Retype it. For a file's bytes, use base64."
        raise node.error("this text is not valid Unicode", remedy) from None


@TEXT.reader
def _decoded(node: Node) -> bytes:
    try:
        return base64.b64decode("".join(node.text().split()), validate=True)
    except ValueError:
        raise node.error("this is not valid base64", "Encode it with `base64 FILE`.") from None


_octal = matching(r"(0o|0)?[0-7]{1,3}", "a file mode", "0644")
CONTENT_KEYS: Keys = {
    "text": Key(_encoded, "The contents, exactly as written."),
    "base64": Key(_decoded, "The contents, in base64."),
}
_FILE_KEYS: Keys = {
    **CONTENT_KEYS,
    "link": Key(_path_text, "It is a symbolic link to this path."),
    "dir": Key(BOOLEAN.or_null(), "It is a folder."),
    "mode": Key(_octal.reader(lambda node: int(_octal(node), 8)), "Its mode, always in octal."),
}
_file_in_full = record(_FILE_KEYS, nullable=False)


@either(TEXT, _file_in_full).or_null().reader
def read_file(node: Node) -> File:
    if node.is_null:
        return File("absent")
    if node.is_scalar:
        return File("file", _encoded(node))
    said = _file_in_full(node)
    if said.get("dir") is False:
        raise node.mapping()["dir"].error("dir cannot be false", "To remove a path, give it null.")
    mode = said.pop("mode", None)
    if len(said) > 1 or not (said or mode is not None):
        raise node.error("a path is one thing", "Give one of text, base64, link and dir.")
    if "link" in said:
        return File("link", target=said["link"])
    if "dir" in said:
        return File("dir", mode=mode)
    return File("file", said.popitem()[1], mode=mode) if said else File("mode", mode=mode)


read_files = map_of(read_file, read_path)
