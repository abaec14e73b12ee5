"""The list of Jinja templates, and their code, which is compiled once and kept in the cache."""

import marshal
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from e2e_harness.base.errors import HarnessError
from e2e_harness.machine.vendor import Vendor, vendors

if TYPE_CHECKING:
    import jinja2

_PACKAGE = Path(__file__).parents[2]
_SHARED = "machine/render/templates"
_FIRST = ("host", "system", "cgroup", "cpu", "pci", "drm", "dev", "platform")

# Each template's path in the package, with its vendor if it has one, in the order of running.
TEMPLATES: dict[str, Vendor | None] = {
    **{f"{_SHARED}/{name}.j2": None for name in _FIRST},
    **{f"vendors/{v.name}/templates/{t}.j2": v for v in vendors().values() for t in v.templates},
    f"{_SHARED}/software.j2": None,
}


@cache
def template(path: str) -> "jinja2.Template":
    environment = _environment()
    code = marshal.loads(_code(path))
    return environment.template_class.from_code(environment, code, environment.globals)


def compile_all() -> None:
    """Start from the last, so that a render in another process compiles none of the same ones."""
    for path in reversed(TEMPLATES):
        _code(path)


def _code(path: str) -> bytes:
    import jinja2

    def compiled() -> bytes:
        text = (_PACKAGE / path).read_text(encoding="utf-8")
        source = re.sub(r"(?m)^ +", "", text)  # indentation is there only for the reader
        return marshal.dumps(_environment().compile(source, path))

    if sys.platform == "linux":
        from e2e_harness.base.cache import key_of, remembered
        from e2e_harness.base.code_version import code_version

        with suppress(HarnessError):  # rendering works without a cache
            return bytes(remembered(key_of(path, code_version(), jinja2.__version__), compiled))
    return compiled()


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        optimized=False,  # folding constants takes longer than it ever saves here
    )
    environment.filters["release_value"] = _release_value
    return environment


def _release_value(text: str) -> str:
    """Quote a value as os-release(5) asks, so that a shell that sources the file runs nothing."""
    plain = re.fullmatch(r"[a-z][a-z0-9_-]*", text)
    return text if plain else '"' + re.sub(r'([$"\\`])', r"\\\1", text) + '"'
