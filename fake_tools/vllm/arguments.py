"""vLLM's command line. vLLM parses it with argparse, so prefixes and refusals match by doing so."""

import argparse
import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from e2e_harness.base.releases import Release, numbers
from e2e_harness.fake_tools.vllm import VERSION, spelling
from e2e_harness.machine.model import Machine

Options = dict[str, Any]  # by flag name, without the leading dashes
_Lists = dict[str, dict[str, str]]  # words, by section and key

DEFAULTS: Options = {
    "model": "Qwen/Qwen3-0.6B",
    "port": 8000,
    "gpu-memory-utilization": 0.92,
    "tensor-parallel-size": 1,
    "pipeline-parallel-size": 1,
    "data-parallel-size": 1,
    "prefill-context-parallel-size": 1,
    "nnodes": 1,
    "response-role": "assistant",
    "uvicorn-log-level": "info",
}
KINDS: dict[str, dict[str, Any]] = {
    "boolean": {"action": argparse.BooleanOptionalAction},
    "switch": {"action": "store_true"},
    "text": {"type": str},
    "integer": {"type": int},
    "number": {"type": float},
    "size": {"type": spelling.size},
    "size_or_auto": {"type": spelling.size_or_auto},
    "json": {"type": spelling.json_value},
    "json_or_text": {"type": spelling.json_or_text},
    "texts": {"nargs": "+"},
    "integers": {"nargs": "+", "type": int},
    "text_or_nothing": {"nargs": "?", "const": True},
    "repeated_text": {"action": "append"},
}
_FOLDED_CHOICES = ("moe-backend", "linear-backend", "sparse-indexer-topk-backend")
_NEEDS = {
    "enable-auto-tool-choice": "tool-call-parser",
    "enable-log-outputs": "enable-log-requests",
}
_OTHER_COMMANDS = ("chat", "complete", "launch", "bench", "collect-env", "run-batch")
_OTHER_PROTOCOLS = ("grpc", "headless", "ssl-certfile", "ssl-keyfile")
_FIRST_WITH_SERVE, _OLDEST, _NEWEST = (0, 5, 2), (0, 20), (0, 36)
# These are alike in 0.5.2 and from the oldest to the newest, so any release is taken to have them.
_LASTING_FLAGS = """
    --host --port --api-key --served-model-name --tensor-parallel-size -tp --pipeline-parallel-size
    -pp --gpu-memory-utilization --max-model-len --max-num-seqs --dtype --enforce-eager
    --trust-remote-code --download-dir --revision --seed --uvicorn-log-level
"""


class UnsimulatedUse(Exception):
    """vLLM would do something other than serve plain HTTP, or we do not know what it would do."""


def version_on(machine: Machine | None) -> str:
    """The version of the machine's `vllm` package, or else the usual one."""
    return (machine and machine.packages.get("vllm")) or VERSION


@cache
def flag_table(version: str = VERSION) -> dict[str, dict[str, list[str]]]:
    """flags.toml as it is for that version, with each value split into its words."""
    table = {
        section: {key: words.split() for key, words in rows.items()}
        for section, rows in _read("flags.toml").items()
    }
    for gone, come in _changes_towards(numbers(version)[:2]):
        for section, rows in table.items():
            for key, words in gone.get(section, {}).items():
                rows[key] = [word for word in rows[key] if word not in words.split()]
            for key, words in come.get(section, {}).items():
                rows[key] = rows.get(key, []) + words.split()
    return table


def _changes_towards(wanted: Release) -> Iterator[tuple[_Lists, _Lists]]:
    """Yield the words to remove and to add, for each release from the usual to the wanted."""
    usual = numbers(VERSION)[:2]
    changes = _read("flag_changes.toml") if wanted != usual else {}
    for name in sorted(changes, key=numbers, reverse=wanted < usual):
        added, removed = (changes[name].get(how, {}) for how in ("added", "removed"))
        if usual < numbers(name) <= wanted:
            yield removed, added
        elif wanted < numbers(name) <= usual:
            yield added, removed


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def flag_names(version: str = VERSION) -> list[str]:
    """Every flag of `vllm serve` in full, without the leading dashes."""
    return sorted(_flags(version))


def parse(argv: list[str], version: str = VERSION) -> Options:
    """The options that `vllm serve ...` was given, with no defaults filled in.

    Like vLLM, it exits 2 on what the parser refuses, and 0 after the help or the version.
    """
    if argv and argv[0] in _OTHER_COMMANDS:
        raise UnsimulatedUse(f"`vllm {argv[0]}`")
    if argv[:1] == ["serve"]:
        argv = ["serve", *spelling.plain_spelling(argv[1:])]
        _require_known_flags(argv, version)
    given = vars(_parser(version).parse_args(argv))
    if given.pop("command") is None:
        _parser(version).print_help()
        raise SystemExit(0)
    if model := given.pop("model_tag"):
        given["model"] = model
    for flag, needed in _NEEDS.items():
        if given.get(flag) and not given.get(needed):
            raise TypeError(f"Error: --{flag} requires --{needed}")
    if others := [f"--{flag}" for flag in _OTHER_PROTOCOLS if given.get(flag)]:
        raise UnsimulatedUse(others[0])
    return {flag: value for flag, value in given.items() if value is not None}


def _require_known_flags(argv: list[str], version: str) -> None:
    """For a release that the tables lack, any flag but the long-standing ones is a gap."""
    release = numbers(version)
    if _OLDEST <= release[:2] <= _NEWEST:
        return
    flags = (word.partition("=")[0] for word in argv if re.match("--?[A-Za-z]", word))
    unknown = [flag for flag in flags if flag not in _LASTING_FLAGS.split()]
    if unknown or () < release < _FIRST_WITH_SERVE:
        known = " to ".join(".".join(map(str, end)) for end in (_OLDEST, _NEWEST))
        raise UnsimulatedUse(f"`{[*unknown, 'serve'][0]}` of vLLM {version}, outside {known},")


@cache
def _parser(version: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="vllm", description="vLLM CLI (simulated by fake-vllm)")
    parser.add_argument("-v", "--version", action="version", version=version)
    serve = parser.add_subparsers(dest="command").add_parser(
        "serve",
        usage="vllm serve [model_tag] [options]",
        help="start an OpenAI-compatible API server",
        argument_default=argparse.SUPPRESS,
    )
    serve.add_argument("model_tag", nargs="?", default=None)
    for name, how in sorted(_flags(version).items()):
        if "type" in how and name not in DEFAULTS:
            how = how | {"type": spelling.or_none(how["type"])}
        serve.add_argument(
            f"--{name}", *flag_table(version)["short"].get(name, ()), dest=name, **how
        )
    return parser


def _flags(version: str) -> dict[str, dict[str, Any]]:
    table = flag_table(version)
    flags = {name: KINDS[kind] for kind, names in table["takes"].items() for name in names}
    for name, choices in table["choices"].items():
        if not choices:  # this version lacks the flag, or takes any text for it
            continue
        flags[name] = {"choices": choices}
        if name in _FOLDED_CHOICES:
            flags[name]["type"] = spelling.backend_name
    return flags
