"""pacman, the package manager of Arch Linux."""

from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import (
    Answer,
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
from e2e_harness.fake_tools.programs.packages import conditions
from e2e_harness.fake_tools.programs.packages.conditions import MIRROR
from e2e_harness.fake_tools.programs.packages.names import Shelf, matching
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.repository import Offer

# -s searches, but after -R it also removes what is no longer needed.
_OPTIONS = """
    -S|--sync -R|--remove -Q|--query -U|--upgrade -y|--refresh -u|--sysupgrade -q|--quiet
    -s|--recursive|--search -i|--info -n|--nosave --noconfirm --needed --noprogressbar
"""
_SYNCHRONIZING = ":: Synchronizing package databases...\n"
_NO_ADDRESS = f"from {MIRROR} : Could not resolve host: {MIRROR}"
_LOCKED = (
    "error: failed to init transaction (unable to lock database)",
    "error: could not lock database: File exists",
    "  if you're sure a package manager is not already",
    "  running, you can remove /var/lib/pacman/db.lck",
)


def pacman(seen: Observed, args: Args, env: Env) -> Reply:
    machine = seen.machine
    given = parse(_OPTIONS, args, operands=True)
    if len(given.keys() & {"sync", "remove", "query", "upgrade"}) != 1:
        raise NotUnderstood
    if "query" in given or ("sync" in given and given.keys() & {"search", "info"}):
        return _query(Shelf(machine), given)
    if not is_root(seen, env):
        return refused("error: you cannot perform this operation unless you are root.")
    if "refresh" not in given:
        return refused(*_LOCKED) if conditions.is_locked(machine) else _transact(seen, given)
    failed = "error: failed to synchronize all databases"
    if conditions.is_locked(machine):
        return Answer(_SYNCHRONIZING, f"{failed} (unable to lock database)\n", 1)
    if conditions.is_offline(machine):
        errors = [f"error: failed retrieving file 'extra.db' {_NO_ADDRESS}"]
        return Answer(_SYNCHRONIZING, lines([*errors, f"{failed} (download library error)"]), 1)
    done = Answer(f"{_SYNCHRONIZING} extra downloading...\n")
    return preceded(done, _transact(seen, given)) if given[""] or "sysupgrade" in given else done


def _query(shelf: Shelf, given: dict[str, Any]) -> Answer:
    words, is_local = given[""], "query" in given
    if "search" in given:
        names = matching(shelf.installed, [f"*{word}*" for word in words])
        if not is_local:
            names = [offer.name for word in words or ["*"] for offer in shelf.search(word)]
        rows = [_found(shelf, shelf.offered[name], given) for name in names]
        return Answer(lines(rows), "", int(not rows))
    answers = []
    for name in words or shelf.installed:
        if not (package := shelf.installed.get(name) if is_local else shelf.find(name)):
            answers.append(refused(f"error: package '{name}' was not found"))
        elif "info" in given:
            fields = {"Name": name, "Version": package.version, "Description": package.summary}
            answers.append(printed(*(f"{key:<16}: {value}" for key, value in fields.items()), ""))
        else:
            answers.append(printed(name if "quiet" in given else f"{name} {package.version}"))
    return joined(answers)


def _found(shelf: Shelf, offer: Offer, given: dict[str, Any]) -> str:
    if "quiet" in given:
        return offer.name
    mark = " [installed]" if offer.name in shelf.installed and "sync" in given else ""
    place = "local" if "query" in given else "extra"
    return f"{place}/{offer.name} {offer.version}{mark}\n    {offer.summary}"


def _transact(seen: Observed, given: dict[str, Any]) -> Reply:
    plan, words, rows = Transaction(seen.machine), given[""], []
    if file := conditions.unreadable(seen.machine, words):
        return refused(f"error: '{file}': could not find or read package")
    if "remove" in given:
        plan.drop(words)
        if others := sorted(plan.removing.keys() - plan.asked):
            broken = (
                f":: removing {words[0]} breaks dependency required by {name}" for name in others
            )
            return _unsatisfied(*broken)
        if "search" in given:
            plan.drop_unneeded()
    else:
        plan.add(words, again="needed" not in given)
    if "sysupgrade" in given:
        plan.upgrade()
        rows.append(":: Starting full system upgrade...")
    if plan.missing:
        return refused(*(f"error: target not found: {word}" for word in plan.missing))
    if plan.unmet:
        unable = ":: unable to satisfy dependency '{1}' required by {0}"
        return _unsatisfied(*(unable.format(*pair) for pair in plan.unmet))
    skipped = lines(
        f"warning: {o.name}-{o.version} is up to date -- skipping" for o in plan.present
    )
    if not plan:
        return Answer(lines([*rows, " there is nothing to do"]), skipped)
    return preceded(Answer(lines(rows), skipped), _confirmed(plan, "noconfirm" in given))


def _unsatisfied(*rows: str) -> Answer:
    error = "error: failed to prepare transaction (could not satisfy dependencies)\n"
    return Answer(lines(rows), error, 1)


def _confirmed(plan: Transaction, is_sure: bool) -> Reply:
    rows, question = ["checking dependencies..."], "Do you want to remove these packages?"
    if plan.installing:
        rows = ["resolving dependencies...", "looking for conflicting packages..."]
        question = "Proceed with installation?"
    names = sorted(f"{o.name}-{o.version}" for o in (plan.installing | plan.removing).values())
    summary = lines([*rows, "", f"Packages ({len(names)}) {'  '.join(names)}", ""])
    prompt, declined = f":: {question} [Y/n] ", Answer("", "", 1)
    if is_sure:
        return preceded(Answer(f"{summary}{prompt}\n"), _carry_out(plan))
    return Question(Answer(summary, prompt), _carry_out(plan), declined, declined, default=True)


def _carry_out(plan: Transaction) -> Answer | Change:
    """DKMS runs in a hook, whose failure leaves the exit status 0."""
    rows = [":: Retrieving packages..."] if plan.downloads else []
    if plan.cannot_download:
        errors = [f"error: failed retrieving file '{o.name}' {_NO_ADDRESS}" for o in plan.downloads]
        errors.append("error: failed to commit transaction (download library error)")
        return Answer(
            lines([*rows, "Errors occurred, no packages were upgraded."]), lines(errors), 1
        )
    rows.append(":: Processing package changes...")
    rows += [f"removing {name}..." for name in plan.removing]
    for name, offer in plan.installing.items():
        verbs = {None: "installing", offer.version: "reinstalling"}
        rows.append(f"{verbs.get(plan.old_version(name), 'upgrading')} {name}...")
    return plan.commit_and_print(*rows, heading=":: Running post-transaction hooks...")
