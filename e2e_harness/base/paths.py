"""Helpers for paths as text. None of them looks at the disk."""

import os
from collections.abc import Iterator


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def parents(path: str) -> Iterator[str]:
    """The folders above an absolute path, nearest first, without the root."""
    while path := path[: path.rindex("/")]:
        yield path


def for_the_os(text: str) -> str:
    """`text` as a path or an argument: in UTF-8, if the locale has no way to spell it."""
    if text.isascii():
        return text
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        return os.fsdecode(text.encode("utf-8", "surrogateescape"))
    return text
