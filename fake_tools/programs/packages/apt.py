"""apt-get and apt, as they answer when their output is no terminal."""

import re
import textwrap
from collections.abc import Iterable
from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, number, parse
from e2e_harness.fake_tools.outcomes import (
    Answer,
    Blocked,
    Change,
    Question,
    Reply,
    joined,
    lines,
    preceded,
    printed,
    refused,
)
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages import apt_queries, conditions, dpkg_changes
from e2e_harness.fake_tools.programs.packages.apt_queries import READING, SOURCE, suite
from e2e_harness.fake_tools.programs.packages.conditions import LOCK_HOLDER, MIRROR, PACKAGE_KIB
from e2e_harness.fake_tools.programs.packages.names import Shelf, is_archive
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

FAILED = 100
_OPTIONS = """
    -y|--assume-yes|--yes --assume-no -q|--quiet# -s|--dry-run|--simulate -f|--fix-broken -V
    -m|--fix-missing --no-install-recommends --no-install-suggests --reinstall --purge
    --auto-remove|--autoremove --allow-downgrades --allow-unauthenticated --force-yes
    --allow-change-held-packages --allow-releaseinfo-change --error-on= --installed --upgradable
    -v|--version
"""
_REMOVALS = ("remove", "purge", "autoremove", "autopurge")
_UPGRADES = ("upgrade", "dist-upgrade", "full-upgrade")
_FRONTEND_LOCK, _LISTS_LOCK = "/var/lib/dpkg/lock-frontend", "/var/lib/apt/lists/lock"
_HELD = f"It is held by process {LOCK_HOLDER} (unattended-upgr)"
_NO_ADDRESS = f"Temporary failure resolving '{MIRROR}'"
_UNSTABLE = "\nWARNING: apt does not have a stable CLI interface. Use with caution in scripts.\n\n"
_APT_WAITS_SECONDS = "120"


def apt_get(seen: Observed, args: Args, env: Env) -> Reply:
    return _respond(seen, _read(args), env)


def apt(seen: Observed, args: Args, env: Env) -> Reply:
    given: dict[str, Any] = {"dpkg::lock::timeout": _APT_WAITS_SECONDS} | _read(args)
    command, *words = given[""] or [""]
    if "version" in given:
        return _respond(seen, given, env)
    if command == "list" and not given.keys() & {"upgradable"}:
        outcome: Reply = apt_queries.listing(seen.machine, words, "installed" in given)
    elif command in ("show", "policy", "search"):
        outcome = apt_queries.apt_cache(seen, given[""], env)
    elif command == "update":
        outcome = _update(seen, given, env)
        if not outcome.exit:
            ending = _aloud(given, [*READING[1:], _upgradable(seen.machine)])
            outcome = joined([outcome, Answer(ending)])
    else:
        outcome = _respond(seen, given, env)
    return preceded(Answer("", _UNSTABLE), outcome)


def add_apt_repository(seen: Observed, args: Args, env: Env) -> Reply:
    """Only refresh the lists, since a simulated machine already has every repository."""
    given = parse("-y|--yes -u|--update -n|--no-update -r|--remove", args, operands=True)
    if not is_root(seen, env):
        return Answer("Error: must run as root\n", "", 1)
    return Answer() if "no-update" in given else _update(seen, {}, env)


def _read(args: Args) -> dict[str, Any]:
    """The options, and each `-o NAME=VALUE` under its name in lower case."""
    words, settings = [], {}
    for word in (rest := iter(args)):
        if found := re.fullmatch(r"(?:-o|--option)=?(.*)", word):
            name, _, value = (found[1] or next(rest, "")).partition("=")
            settings[name.lower()] = value
        else:
            words += ["-q"] * int(word[3]) if re.fullmatch(r"-q=\d", word) else [word]
    given: dict[str, Any] = settings | parse(_OPTIONS, words, operands=True)
    if given.get("quiet", 0) > 1:
        given |= {"silent": True, "yes": True}
    if settings.get("apt::get::assume-yes") in ("true", "1", "yes"):
        given["yes"] = True
    return given


def _respond(seen: Observed, given: dict[str, Any], env: Env) -> Reply:
    machine = seen.machine
    command, *words = given[""] or [""]
    if "version" in given:
        return printed(f"apt {version_of('apt', machine)} ({machine.debian_arch})")
    if command == "update":
        return _update(seen, given, env)
    if command not in ("install", "reinstall", "clean", "autoclean", *_REMOVALS, *_UPGRADES):
        raise NotUnderstood
    if "simulate" not in given and (refusal := _lock(seen, given, env)):
        return refusal
    if command.endswith("clean"):
        return Answer()
    plan = Transaction(machine)
    if bare := [w for w in words if is_archive(w) and not w.startswith(("/", "./", "../"))]:
        return preceded(Answer(_aloud(given, READING)), _not_located(bare))  # taken for names
    if file := conditions.unreadable(machine, words):
        error = f"E: Unsupported file {file} given on commandline\n"
        return Answer(_aloud(given, READING[:1]), error, FAILED)
    notes = _plan(plan, command, words, given)
    if refusal := _impossible(plan, given):
        return preceded(Answer(_aloud(given, READING)), refusal)
    summary = Answer(_aloud(given, [*READING, *notes, *_summary(plan, command, given)]))
    if "simulate" in given:
        return joined([summary, printed(*_simulated(plan))])
    return preceded(summary, _confirmed(plan, given))


def _update(seen: Observed, given: dict[str, Any], env: Env) -> Answer:
    machine, reading = seen.machine, _aloud(given, READING[:1])
    unable = "E: Unable to lock directory /var/lib/apt/lists/"
    if not is_root(seen, env):
        return Answer(reading, lines([_denied(_LISTS_LOCK), unable]), FAILED)
    if conditions.is_locked(machine):
        held = f"E: Could not get lock {_LISTS_LOCK}. {_HELD}"
        return Answer(reading, lines([held, unable]), FAILED)
    index = f"{SOURCE} {suite(machine)} InRelease"
    if not conditions.is_offline(machine):
        return Answer(_aloud(given, [f"Hit:1 {index}"]) + reading)
    # apt only warns of a temporary failure, so scripts go on with their old lists.
    is_strict = "any" in (given.get("error-on"), given.get("apt::update::error-mode"))
    errors = [
        f"Failed to fetch {SOURCE}/dists/{suite(machine)}/InRelease  {_NO_ADDRESS}",
        "Some index files failed to download. They have been ignored, or old ones used instead.",
    ]
    tries = _aloud(given, [f"Err:1 {index}", f"  {_NO_ADDRESS}"])
    stderr = lines(f"{'E' if is_strict else 'W'}: {error}" for error in errors)
    return Answer(tries + reading, stderr, FAILED if is_strict else 0)


def _lock(seen: Observed, given: dict[str, Any], env: Env) -> Answer | Blocked | None:
    unable = f"E: Unable to acquire the dpkg frontend lock ({_FRONTEND_LOCK}),"
    if not is_root(seen, env):
        return refused(_denied(_FRONTEND_LOCK), f"{unable} are you root?", exit=FAILED)
    if not conditions.is_locked(seen.machine):
        return None
    held = f"Could not get lock {_FRONTEND_LOCK}. {_HELD}"
    refusal = refused(f"E: {held}", f"{unable} is another process using it?", exit=FAILED)
    if seconds := number(given.get("dpkg::lock::timeout", "0")):
        waiting = printed(f"Waiting for cache lock: {held}...")
        return Blocked(waiting, conditions.is_locked, seconds if seconds > 0 else None, refusal)
    return refusal


def _denied(lock: str) -> str:
    return f"E: Could not open lock file {lock} - open (13: Permission denied)"


def _plan(plan: Transaction, command: str, words: list[str], given: dict[str, Any]) -> list[str]:
    """Fill the transaction. Returns what apt remarks as it does so."""
    notes = []
    if command in _REMOVALS:
        plan.drop(name for word in words for name in _named(plan.shelf, word))
        absent = [name for name in plan.missing if plan.shelf.offers.get(name, ...) is None]
        others = [name for name in plan.missing if name not in absent]
        notes = [f"Package '{name}' is not installed, so not removed" for name in others]
        plan.missing = absent
    else:
        plan.add(words, again=command == "reinstall" or "reinstall" in given)
        notes = [f"{o.name} is already the newest version ({o.version})." for o in plan.present]
        chosen = [o.name for o in plan.present if plan.machine.mark_of(o.name).is_automatic]
        notes += [f"{name} set to manually installed." for name in chosen]
    if command in _UPGRADES:
        plan.upgrade()
        notes.append("Calculating upgrade...")
    if command.startswith("auto") or "autoremove" in given:
        plan.drop_unneeded()
    return notes


def _named(shelf: Shelf, word: str) -> list[str]:
    """The installed packages that a glob or an anchored pattern names, or else the word."""
    if word.startswith("^") or ".*" in word:
        try:
            return [name for name in shelf.installed if re.search(word, name)]
        except re.error:
            raise NotUnderstood from None
    return shelf.installed_as(word) or ([] if "*" in word else [word])


def _not_located(words: Iterable[str]) -> Answer:
    return refused(*(f"E: Unable to locate package {word}" for word in words), exit=FAILED)


def _impossible(plan: Transaction, given: dict[str, Any]) -> Answer | None:
    if plan.missing:
        return _not_located(plan.missing)
    if plan.unmet:
        rows = ["The following packages have unmet dependencies:"]
        rows += [
            f" {name} : Depends: {need} but it is not installable" for name, need in plan.unmet
        ]
        error = "E: Unable to correct problems, you have held broken packages.\n"
        return Answer(lines(rows), error, FAILED)
    held = any(plan.machine.mark_of(name).is_held for name in (*plan.installing, *plan.removing))
    if held and "yes" in given and "allow-change-held-packages" not in given:
        cause = "Held packages were changed and -y was used without --allow-change-held-packages."
        return refused(f"E: {cause}", exit=FAILED)
    return None


def _summary(plan: Transaction, command: str, given: dict[str, Any]) -> list[str]:
    old = {name: plan.old_version(name) for name in plan.installing}
    new = [name for name in old if not old[name]]
    again = [name for name in old if old[name] == plan.installing[name].version]
    newer = [name for name in old if name not in (*new, *again)]
    star = "*" if "purge" in command or "purge" in given else ""
    rows = []
    if unneeded := plan.unneeded():
        were, are, them = ("package was", "is", "it")
        if len(unneeded) > 1:
            were, are, them = ("packages were", "are", "them")
        rows += _listed(f"{were} automatically installed and {are} no longer required", unneeded)
        rows.append(f"Use 'apt autoremove' to remove {them}.")
    if command not in _UPGRADES:
        rows += _listed("additional packages will be installed", old.keys() - plan.asked)
    rows += _listed("packages will be REMOVED", [name + star for name in plan.removing])
    rows += _listed("NEW packages will be installed", new)
    rows += _listed("packages will be upgraded", newer)
    counts = f"{len(newer)} upgraded, {len(new)} newly installed, "
    counts += f"{len(again)} reinstalled, " if again else ""
    stale = set(plan.shelf.outdated) - old.keys() - plan.removing.keys()
    rows.append(f"{counts}{len(plan.removing)} to remove and {len(stale)} not upgraded.")
    if plan and "simulate" not in given:
        rows += [f"Need to get {len(plan.downloads) * PACKAGE_KIB} kB of archives."] if old else []
        growth = (len(new) - len(plan.removing)) * PACKAGE_KIB
        space = (
            "disk space will be freed" if growth < 0 else "of additional disk space will be used"
        )
        rows.append(f"After this operation, {abs(growth)} kB {space}.")
    return rows


def _listed(title: str, names: Iterable[str]) -> list[str]:
    text = " ".join(sorted(names))
    rows = textwrap.wrap(text, 77, break_long_words=False, break_on_hyphens=False)
    return [f"The following {title}:", *(f"  {row}" for row in rows)] if rows else []


def _simulated(plan: Transaction) -> list[str]:
    origin = f"{suite(plan.machine)} [{plan.machine.debian_arch}]"
    rows = [f"Remv {name} [{offer.version}]" for name, offer in plan.removing.items()]
    for step in ("Inst", "Conf"):
        rows += [f"{step} {name} ({o.version} {origin})" for name, o in plan.installing.items()]
    return rows


def _confirmed(plan: Transaction, given: dict[str, Any]) -> Reply:
    """apt asks only if it would remove something, or install more than it was told to."""
    if "yes" in given or not (plan.removing or plan.installing.keys() - plan.asked):
        return _carry_out(plan, given)
    prompt, abort = "Do you want to continue? [Y/n] ", Answer("Abort.\n", "", 1)
    if "assume-no" in given:
        return joined([printed(f"{prompt}N"), abort])
    return Question(Answer(prompt), _carry_out(plan, given), abort, abort, default=True)


def _carry_out(plan: Transaction, given: dict[str, Any]) -> Answer | Change:
    machine, arch = plan.machine, plan.machine.debian_arch
    files = [
        f"{SOURCE} {suite(machine)}/main {arch} {o.name} {arch} {o.version}" for o in plan.downloads
    ]
    if plan.cannot_download:
        tries = [f"Err:{n} {file}\n  {_NO_ADDRESS}" for n, file in enumerate(files, 1)]
        urls = [f"{SOURCE}/pool/{o.name}_{o.version}_{arch}.deb" for o in plan.downloads]
        errors = [f"E: Failed to fetch {url}  {_NO_ADDRESS}" for url in urls]
        advice = "maybe run apt-get update or try with --fix-missing?"
        errors.append(f"E: Unable to fetch some archives, {advice}")
        return Answer(_aloud(given, tries), lines(errors), FAILED)
    rows = [f"Get:{n} {file} [{PACKAGE_KIB} kB]" for n, file in enumerate(files, 1)]
    rows += [f"Fetched {len(files) * PACKAGE_KIB} kB in 0s (0 B/s)"] if files else []
    after, said = dpkg_changes.run(plan, [])
    answer = joined([Answer(_aloud(given, rows)), said])
    if said.exit:  # apt gives dpkg a terminal of its own, so all that dpkg says comes on stdout
        error = "E: Sub-process /usr/bin/dpkg returned an error code (1)\n"
        answer = Answer(answer.stdout + answer.stderr, error, FAILED)
    return conditions.changed(answer, machine, after)


def _upgradable(machine: Machine) -> str:
    if count := len(Shelf(machine).outdated):
        packages, them = ("package", "it") if count == 1 else ("packages", "them")
        return f"{count} {packages} can be upgraded. Run 'apt list --upgradable' to see {them}."
    return "All packages are up to date."


def _aloud(given: dict[str, Any], rows: Iterable[str]) -> str:
    return "" if "silent" in given else lines(rows)
