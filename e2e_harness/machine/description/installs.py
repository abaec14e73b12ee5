"""Read the keys that concern installers: `available`, `urls`, `dkms` and `package_marks`."""

from typing import Any

from e2e_harness.inputs.forms import (
    TEXT,
    Key,
    Keys,
    between,
    either,
    list_of,
    matching,
    one_of,
    record,
)
from e2e_harness.inputs.located import Node
from e2e_harness.machine.description import fields, overrides
from e2e_harness.machine.model import Available, Build, BuildState, Download, Mark
from e2e_harness.machine.vendor import vendors

read_package = matching(r"\w[\w.+:-]{0,127}", "a package's name", "my-tool")
_read_url = matching(r"https?://[^\s/?#]+[^\s#]*", "a URL", "https://example.org/key.gpg")
_PACKAGE_KEYS: Keys = {
    "version": Key(
        matching(r"\d[\w.+~:-]{0,63}", "a package's version", "1.2-1"), "The version on offer."
    ),
    "depends": Key(list_of(read_package), "The packages that are installed with it."),
    "files": Key(overrides.read_files, "The files that it installs."),
}
_DOWNLOAD_KEYS: Keys = {
    **overrides.CONTENT_KEYS,
    "status": Key(between(200, 599), "The HTTP status. By default, 200."),
}
_BUILD_KEYS: Keys = {
    "version": Key(fields.version, "The module's version."),
    "state": Key(one_of(list(BuildState), "DKMS state"), "How far DKMS has come with it."),
}


def read_installs(said: dict[str, Node]) -> dict[str, Any]:
    """The Machine's fields of the same names."""
    return {key: fields.optional(said.get(key), read, {}) for key, read in KEYS.items()}


@either(one_of(["absent"], "package"), record(_PACKAGE_KEYS)).reader
def _available(node: Node) -> Available | None:
    if node.is_scalar:
        if node.text().strip().lower() != "absent":
            remedy = 'Write {version: "1.2"}, or `absent` if no repository has it.'
            raise node.error("a package is described by a map", remedy)
        return None
    return Available(**fields.read_fields(node, _PACKAGE_KEYS))


@either(TEXT, record(_DOWNLOAD_KEYS)).reader
def _download(node: Node) -> Download:
    if node.is_scalar:
        return Download(overrides.read_file(node).content)
    body = fields.given(node, _DOWNLOAD_KEYS)
    status = fields.optional(body.pop("status", None), _DOWNLOAD_KEYS["status"], 200)
    if 300 <= status < 400:
        raise node.error("a redirect is not simulated", "Give what the URL serves in the end.")
    return Download(overrides.read_file(Node(body, node.where)).content if body else b"", status)


@record(_BUILD_KEYS).reader
def _build(node: Node) -> Build:
    said = fields.read_fields(node, _BUILD_KEYS)
    if len(said) != len(_BUILD_KEYS):
        remedy = "Write {version: 6.12.12, state: added}."
        raise node.error("a DKMS module needs its version and its state", remedy)
    return Build(said["version"], BuildState(said["state"]))


_MARKS = {str(mark): mark for mark in (Mark(), Mark(True), Mark(False, True), Mark(True, True))}
_MARK_NAME = one_of(tuple(_MARKS), "package mark")


@_MARK_NAME.reader
def _mark(node: Node) -> Mark:
    return _MARKS[_MARK_NAME(node)]


_MODULES = {each.module: Key(_build, f"{each.title}'s module.") for each in vendors().values()}
KEYS: Keys = {
    "available": Key(
        fields.named(_available, read_package),
        "What a package manager can install beyond the GPU stack, by name.",
    ),
    "urls": Key(fields.named(_download, _read_url), "What curl and wget get from each URL."),
    "dkms": Key(record(_MODULES), "The kernel modules that DKMS knows."),
    "package_marks": Key(
        fields.named(_mark, read_package),
        "The marks of installed packages, as apt-mark sets them.",
    ),
}
