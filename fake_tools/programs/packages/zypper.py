"""zypper, and SUSEConnect, which SLES's installers call first."""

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
from e2e_harness.fake_tools.programs.layout import column_widths
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages import conditions
from e2e_harness.fake_tools.programs.packages.conditions import LOCK_HOLDER, MIRROR
from e2e_harness.fake_tools.programs.packages.names import Shelf, matching
from e2e_harness.fake_tools.programs.packages.rpm import full_name
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

_OPTIONS = """
    -n|--non-interactive|-y|--no-confirm|--yes -q|--quiet -v|--verbose --no-gpg-checks --no-refresh
    --gpg-auto-import-keys --allow-unsigned-rpm -l|--auto-agree-with-licenses --no-recommends
    -f|--force -u|--clean-deps -i|--installed-only -a|--all -G|--no-gpgcheck --refresh -V|--version
"""
_SHORT = {"in": "install", "rm": "remove", "up": "update", "ref": "refresh", "se": "search"}
_SHORT |= {"ar": "addrepo", "cc": "clean"}
_NO_PROVIDER, _SCRIPT_FAILED = 104, 107
_LOADING = ("Loading repository data...", "Reading installed packages...")
_NO_ADDRESS = f"Error message: Could not resolve host: {MIRROR}"
_PROMPT = "Continue? [y/n/v/...? shows all options] (y): "
_NO_INPUT = (
    "Cannot read input: bad stream or EOF.",
    "If you run zypper without a terminal, use '--non-interactive' global",
    "option to make zypper use default answers to prompts.",
)


def zypper(seen: Observed, args: Args, env: Env) -> Reply:
    machine = seen.machine
    given = parse(_OPTIONS, args, operands=True)
    command, *words = given[""] or [""]
    command = _SHORT.get(command, command)
    if "version" in given:
        return printed(f"zypper {version_of('zypper', machine)}")
    if command not in _SHORT.values():
        raise NotUnderstood
    if command == "search":
        return _search(Shelf(machine), words, "installed-only" in given)
    if not is_root(seen, env):
        return refused("Root privileges are required to run this command.", exit=5)
    if conditions.is_locked(machine):
        held = f"System management is locked by the application with pid {LOCK_HOLDER} (zypper)."
        return refused(held, "Close this application before trying again.", exit=7)
    if command == "clean":
        return printed("All repositories have been cleaned up.")
    if command == "addrepo" and words:  # every repository is there already
        return printed(f"Repository '{words[-1]}' successfully added")
    if command != "refresh":
        return _transact(machine, command, words, given)
    if conditions.is_offline(machine):
        return refused(_NO_ADDRESS, "Could not refresh the repositories because of errors.", exit=4)
    return printed(
        "Repository 'Basesystem' is up to date.", "All repositories have been refreshed."
    )


def suse_connect(seen: Observed, args: Args, env: Env) -> Answer:
    """The machine is registered, and every module's packages are there already."""
    product = parse("-p|--product= --gpg-auto-import-keys", args).get("product")
    if not product:
        raise NotUnderstood
    if not is_root(seen, env):
        return refused(
            "Root privileges are required to register products and change software repositories."
        )
    if conditions.is_offline(seen.machine):
        return refused(f"SUSEConnect error: lookup {MIRROR}: no such host")
    return printed(
        f"Activating {product.replace('/', ' ')} ...", "", "Successfully registered system"
    )


def _search(shelf: Shelf, words: list[str], installed_only: bool) -> Answer:
    if installed_only:
        names = matching(shelf.installed, [word if "*" in word else f"*{word}*" for word in words])
    else:
        names = sorted({offer.name for word in words or ["*"] for offer in shelf.search(word)})
    if not names:
        return Answer(lines([*_LOADING, "No matching items found."]), "", _NO_PROVIDER)
    table = [("S", "Name", "Summary", "Type")]
    for name in names:
        state = "i" if shelf.machine.mark_of(name).is_automatic else "i+"
        table.append(
            (state * (name in shelf.installed), name, shelf.offered[name].summary, "package")
        )
    widths = column_widths(table)
    head, *rows = (" | ".join(map(str.ljust, row, widths)).rstrip() for row in table)
    return printed(*_LOADING, "", head, "-+-".join("-" * width for width in widths), *rows)


def _transact(machine: Machine, command: str, words: list[str], given: dict[str, Any]) -> Reply:
    if file := conditions.unreadable(machine, words):
        return refused(f"Problem with the RPM file specified as '{file}', skipping.", exit=3)
    plan = Transaction(machine)
    if command == "remove":
        plan.drop_matching(words)
        if "clean-deps" in given:
            plan.drop_unneeded()
    elif command == "install" and words:
        plan.add(words, again="force" in given)
    elif command == "update" and not words:
        plan.upgrade()
    else:
        raise NotUnderstood
    rows = [*_LOADING, *(f"'{offer.name}' is already installed." for offer in plan.present)]
    rows += [f"'{word}' not found in package names. Trying capabilities." for word in plan.missing]
    if plan.missing:
        errors = lines(f"No provider of '{word}' found." for word in plan.missing)
        return Answer(lines(rows), errors, _NO_PROVIDER)
    rows.append("Resolving package dependencies...")
    rows += [f"Problem: nothing provides {need} needed by {name}" for name, need in plan.unmet]
    if plan.unmet:
        return Answer(lines(rows), "", 4)
    if not plan:
        return printed(*rows, "Nothing to do.")
    asked = Answer(lines([*rows, *_summary(plan)]) + _PROMPT)
    if "yes" in given:
        return preceded(joined([asked, printed("y")]), _carry_out(plan))
    return Question(asked, _carry_out(plan), Answer(), refused(*_NO_INPUT, exit=4), default=True)


def _summary(plan: Transaction) -> list[str]:
    rows, counts = [], []
    sections = (
        (plan.installing, "NEW ", "installed", "install"),
        (plan.removing, "", "REMOVED", "remove"),
    )
    for offers, new, done, verb in sections:
        if count := len(offers):
            these = f"{count} {new}packages are" if count > 1 else f"{new}package is"
            rows += [
                "",
                f"The following {these} going to be {done}:",
                f"  {' '.join(sorted(offers))}",
            ]
            counts.append(f"{count} {new.lower()}package{'s' * (count > 1)} to {verb}")
    return [*rows, "", ", ".join(counts) + "."]


def _carry_out(plan: Transaction) -> Answer | Change:
    machine = plan.machine
    if plan.cannot_download:
        problem = "Problem occurred during or after installation or removal of packages:"
        return refused(_NO_ADDRESS, problem, "Installation has been aborted as directed.", exit=8)
    after, scripts = plan.commit()
    steps = [("Removing", offer) for offer in plan.removing.values()]
    steps += [("Installing:", offer) for offer in plan.installing.values()]
    answers = []
    for number, (verb, offer) in enumerate(steps, 1):
        answers.append(
            printed(f"({number}/{len(steps)}) {verb} {full_name(machine, offer)} [...done]")
        )
        answers += [scripts[offer.name]] if offer.name in scripts else []
    answer = joined(answers)
    return conditions.changed(answer._replace(exit=answer.exit and _SCRIPT_FAILED), machine, after)
