"""Refuse, or at least name, whatever would take assertions, hooks or scenarios out of a run."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from behave.configuration import Configuration

from e2e_harness.base.errors import BadInput, Location
from e2e_harness.inputs.misspellings import is_slip, meant, misnamed, refuse_misnamed
from e2e_harness.inputs.settings import FILE_NAME, refuse_misnamed_settings
from e2e_harness.inputs.text import read_text

_FEATURE = ".feature"
_HOOKS = [
    f"{when}_{what}"
    for when in ("before", "after")
    for what in ("all", "feature", "rule", "scenario", "step", "tag")
]
_FILTERS = ("default_tags", "config_tags", "tags", "name", "include_re", "exclude_re")


def refuse_switched_off(config: Configuration, base: Path) -> None:
    """Check the interpreter, behave's configuration, and the names of the files below `base`."""
    if sys.flags.optimize:
        cause = "PYTHONOPTIMIZE or python -O is on, so every `assert` in a step would be dropped"
        remedy = "Unset it. To give it to the program alone, put it under `env` in the settings."
        raise BadInput(cause, remedy)
    if config.dry_run and config.defaults.get("dry_run"):
        cause = "behave's configuration file sets dry_run, so no run would check anything"
        raise BadInput(cause, "Remove it, and pass --dry-run when you want one.")
    if not (hooks := base / config.environment_file).exists():
        refuse_misnamed(hooks, [".py"])
        for folder in (base.parent, base / config.steps_dir):
            _refuse_misplaced_hooks(folder / hooks.name, base)
    for folder, below, names in os.walk(base):
        below[:] = [name for name in below if not _is_apart(Path(folder, name), config.steps_dir)]
        for name in names:
            _refuse_misnamed_feature(Path(folder, name))
        if Path(folder) != base and _holds_suites_files(Path(folder), names, config.steps_dir):
            refuse_misnamed_settings(Path(folder))
            if FILE_NAME in names:
                cause = "settings in a folder below the suite's would not be read"
                where = Location(os.path.join(folder, FILE_NAME))
                raise BadInput(cause, f"Move them to {base} or a folder above it.", where)


def refuse_misspelt_hooks(hooks: Mapping[str, object]) -> None:
    """`hooks` holds every name of environment.py. behave calls only those that it knows."""
    undefined = [name for name in _HOOKS if name not in hooks]
    helpers = ("_", *(f"{name}_" for name in _HOOKS))  # such as before_scenario_db
    for name, function in hooks.items():
        code = getattr(function, "__code__", None)
        is_stranger = code and name not in _HOOKS and not name.startswith(helpers)
        if code and is_stranger and (right := meant(name, undefined, likeness=0.88)):
            remedy = f"Call it {right}. If it is no hook, start its name with _."
            where = Location(code.co_filename, code.co_firstlineno)
            raise BadInput(f"behave would never call {name}", remedy, where)


def remarks_on_filters(config: Configuration, tags_in_use: Collection[str]) -> Iterator[str]:
    """Name the filters that the command line does not show, and tags that look misspelt."""
    for key in _FILTERS:
        if value := config.defaults.get(key):
            shown = " ".join(value) if isinstance(value, list) else value
            yield f"behave's configuration file selects scenarios: {key} = {shown}"
    for tag, right in misspelt_tags(config, tags_in_use).items():
        yield f"No scenario has the tag @{tag}, which --tags names. Did you mean @{right}?"


def misspelt_tags(config: Configuration, tags_in_use: Collection[str]) -> dict[str, str]:
    """The names in --tags that no scenario has, each with the tag that it is a slip away from."""
    expressions = [config.tags] if isinstance(config.tags, str) else config.tags or []
    named = re.findall(r"[^\s(),@~]+", " ".join(expressions))
    unused = [tag for tag in named if tag not in (*tags_in_use, "and", "or", "not")]
    others = sorted(set(tags_in_use).difference(named))
    return {tag: right for tag in unused for right in others if is_slip(tag, right)}


def _refuse_misplaced_hooks(file: Path, base: Path) -> None:
    hook = rf"(?m)^def ({'|'.join(_HOOKS)})\("
    if os.path.isfile(file) and (found := re.search(hook, file.read_text("utf-8", "replace"))):
        cause = f"behave would never call {found[1]} from this folder"
        raise BadInput(cause, f"Move the file to {base}.", Location(str(file)))


def _is_apart(folder: Path, steps: str) -> bool:
    """Whether the folder is hidden, or is a suite of its own."""
    return folder.name.startswith(".") or os.path.isdir(folder / steps)


def _holds_suites_files(folder: Path, names: Collection[str], steps: str) -> bool:
    return folder.name == steps or any(name.endswith(_FEATURE) for name in names)


def _refuse_misnamed_feature(file: Path) -> None:
    """A suffix such as `.feature.off` is how people put a file aside, so it is allowed."""
    named = Path(file.name.removesuffix(".txt"))
    if file.name.endswith((_FEATURE, "~")) or not named.suffix.lower().startswith(".f"):
        return
    if meant(named.suffix, [_FEATURE]) and _may_be_gherkin(file):
        raise misnamed(file, named.stem + _FEATURE)


def _may_be_gherkin(file: Path) -> bool:
    """Whether it is empty or has a heading, which a data file such as cpu.features has not."""
    with suppress(BadInput):
        text = read_text(file)
        return not text or bool(re.search(r"(?i)(feature|scenario|language) ?:", text))
    return False
