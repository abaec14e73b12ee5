"""Read single values of lanes.yaml, and refuse those that a workflow would change."""

import posixpath
import re

from e2e_harness.base.errors import quoted, unknown
from e2e_harness.inputs.command_lines import QUOTED, split_words
from e2e_harness.inputs.forms import (
    SIZE,
    TEXT,
    Form,
    choice_schema,
    either,
    matching,
    one_of,
    one_or_many,
    spelt,
)
from e2e_harness.inputs.located import Node
from e2e_harness.lanes.model import NO_HARDWARE, SIMULATED, Tier
from e2e_harness.machine.description.tables import gpu_models
from e2e_harness.machine.vendor import counted_vendors
from e2e_harness.selection.tags import HARDWARE

_LONGEST_FILTER = 2000
_VARIABLE = r"[A-Za-z_][A-Za-z0-9_]*"
_TARGET = r"(?i)gfx[0-9a-f]{3,4}"
_TIER_RESPELT = "(?i)" + "|".join(Tier).replace("-", r"(\s+|_)")
_SET_FOR_THE_LANE = (
    HARDWARE,
    Tier.MERGE_QUEUE.variable,
    "WSLENV",
    "E2E_INSTALL",
    "E2E_LANE",
    "E2E_LANES",
    "E2E_PYTHON",
    "E2E_SCENARIO",
    "E2E_SDK",
    "E2E_SDK_VERSION",
    "E2E_SETUP",
    "E2E_THROUGH_WSL",
)


@TEXT.or_null().reader
def literal(node: Node) -> str:
    """Read text that means the same in CI as in a local run. Null is the empty text."""
    text = "" if node.is_null else node.text()
    if "${{" in text:
        remedy = "Write the value itself, and list a secret's name under `secrets`."
        raise node.error("GitHub would evaluate ${{ here, and a local run would not", remedy)
    if re.search("[\0\ud800-\udfff]", text):
        raise node.error("this has a character that no program can be passed", "Remove it.")
    return text


@literal.reader
def line(node: Node) -> str:
    """A literal on one line, with its spaces tidied."""
    return " ".join(literal(node).split())


@one_or_many(literal).reader
def command(node: Node) -> tuple[str, ...]:
    """A list of words, or text that is split as a shell would. No shell runs."""
    words = _words(node) if node.is_scalar else [literal(item) for item in node.one_or_many()]
    if not words or not words[0]:
        raise node.error("the command is empty", "Write a program and its arguments.")
    return tuple(words)


def _words(node: Node) -> list[str]:
    """Refuse what needs a shell: as arguments, the second half of `a && b` would never run."""
    text = literal(node).strip()
    if found := re.search(r"[;&|<>$`\n]", re.sub(QUOTED, "", text)):
        cause = f"{quoted(found[0])} needs a shell, and none runs the command"
        raise node.error(cause, "Write it like sh -ec 'make && make check'.")
    return split_words(text, node.where)


def shaped(pattern: str, what: str, example: str) -> Form[str]:
    """A line that fits a pattern."""
    form = matching(pattern, what, example)
    return form.reader(lambda node: form(Node(line(node), node.where)))


@literal.reader
def inside(node: Node) -> str:
    """A path in the repository, with forward slashes."""
    path = posixpath.normpath(literal(node).replace("\\", "/"))
    if re.match(r"/|\w:|\.\.(/|$)", path) or not path.isprintable():
        raise node.error(f"{quoted(path)} is not in the repository", "Write it from the root.")
    return path


@spelt(_VARIABLE).reader
def variable(node: Node) -> str:
    if not re.fullmatch(_VARIABLE, name := node.text()):
        raise node.error(f"{quoted(name)} cannot name a variable", "Write it like MY_VARIABLE.")
    if name.upper() in _SET_FOR_THE_LANE:
        raise node.error(f"{name} follows from the lane's other keys", "Remove it.")
    return name


def _hardware_names() -> list[str]:
    models = [model.name for model in gpu_models().values() if model.vendor in counted_vendors()]
    return [SIMULATED, NO_HARDWARE, *counted_vendors(), *models]


@either(Form(Node.text, lambda: choice_schema(_hardware_names())), spelt(_TARGET)).reader
def hardware(node: Node) -> str:
    name = line(node).lower()
    needs_no_table = name in (SIMULATED, NO_HARDWARE) or re.fullmatch(_TARGET, name)
    if not needs_no_table and name not in _hardware_names():
        raise unknown("hardware", node.text(), ["gfxNNNN", *_hardware_names()], node.where)
    return name


@one_or_many(either(one_of(list(Tier), "tier"), spelt(_TIER_RESPELT))).reader
def tiers(node: Node) -> tuple[Tier, ...]:
    """Read a lane's tiers. The spellings `merge queue` and `pull_request` are accepted too."""
    spelled = (Node(re.sub("[ _]", "-", line(item)), item.where) for item in node.one_or_many())
    chosen = {item.choice(Tier, "tier") for item in spelled}
    if not chosen:
        raise node.error("a lane in no tier would never run", f"List any of {', '.join(Tier)}.")
    return tuple(tier for tier in Tier if tier in chosen)


@line.reader
def tag_expression(node: Node) -> str:
    from e2e_harness.behave_adapter.features import tag_filter

    text = line(node)
    if len(text) > _LONGEST_FILTER:
        cause = f"this filter is over the limit of {_LONGEST_FILTER} characters"
        raise node.error(cause, "Give the scenarios one tag in common.")
    try:
        tag_filter(text)
    except ValueError:
        remedy = 'Write it like "@smoke and not (@slow or @flaky)".'
        raise node.error(f"{quoted(text)} is not a tag expression", remedy) from None
    return text


@one_or_many(literal).reader
def globs(node: Node) -> tuple[str, ...]:
    patterns = tuple(literal(item) for item in node.one_or_many())
    if len(patterns) > 1 and any(pattern.startswith("!") for pattern in patterns):
        cause = "a file need match only one glob, so one with ! lets nearly every change through"
        raise node.error(cause, "List only what counts, or give the ! glob alone.")
    return patterns


@SIZE.reader
def vram_floor(node: Node) -> int:
    """Read a size that has a unit. A bare 16 would be 16 bytes, which every GPU has free."""
    if re.fullmatch(r"[\d.]+", line(node)) and node.size():
        raise node.error("the floor has no unit", f"Write it like {line(node)} GiB.")
    return node.size()
