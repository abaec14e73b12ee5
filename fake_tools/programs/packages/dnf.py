"""dnf, which is also yum, and Azure Linux's tdnf."""

from collections.abc import Iterator
from typing import Any

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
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
from e2e_harness.fake_tools.programs.packages import conditions
from e2e_harness.fake_tools.programs.packages.conditions import LOCK_HOLDER, MIRROR
from e2e_harness.fake_tools.programs.packages.names import Shelf, is_url
from e2e_harness.fake_tools.programs.packages.rpm import full_name
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.fake_tools.programs.versions import version_of
from e2e_harness.machine import repository
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

_OPTIONS = """
    -y|--assumeyes --assumeno -q|--quiet -b|--best --nobest --allowerasing --nogpgcheck --refresh
    --enablerepo= --disablerepo= --setopt= --installed --available --showduplicates --version
    --add-repo= --enable|--set-enabled --disable|--set-disabled --save
"""
_INSTALLS = ("install", "localinstall", "reinstall")
_REMOVALS = ("remove", "erase", "autoremove")
_UPGRADES = ("update", "upgrade", "distro-sync")
_NOT_ROOT = (
    "This command has to be run with superuser privileges (under the root user on most systems)."
)
_NO_ADDRESS = f"Curl error (6): Couldn't resolve host name for https://{MIRROR}/"
_WAITING = f"Waiting for process with pid {LOCK_HOLDER} to finish."
_PROMPT = "Is this ok [y/N]: "
_RULE = "=" * 80
# What tdnf says when it fails, by the number whose low byte is its exit status.
_TDNF_ERRORS = {
    1011: "No matching packages",
    1032: "Operation aborted.",
    1207: "Couldn't resolve host name",
    1301: "Solv general runtime error",
    1601: "Operation not permitted. You have to be root.",
    1602: "No such file or directory",
}


def dnf(seen: Observed, args: Args, env: Env) -> Reply:
    machine = seen.machine
    given = parse(_OPTIONS, args, operands=True)
    command, *words = given[""] or [""]
    if answer := _query(machine, command, words, given):
        return answer
    if command == "makecache":
        failure = refused("Error: Failed to download metadata for repo 'baseos': " + _NO_ADDRESS)
        return failure if conditions.is_offline(machine) else printed("Metadata cache created.")
    if command not in ("config-manager", "module", *_INSTALLS, *_REMOVALS, *_UPGRADES):
        raise NotUnderstood
    if not is_root(seen, env):
        return refused(f"Error: {_NOT_ROOT}")
    if command == "config-manager":
        return _configure(machine, given)
    if conditions.is_locked(machine):
        return Blocked(printed(_WAITING), conditions.is_locked)
    if command == "module":
        return _module(machine, words, given)
    return _transact(machine, command, words, given)


def yum_config_manager(seen: Observed, args: Args, env: Env) -> Reply:
    return dnf(seen, ["config-manager", *args], env)


def tdnf(seen: Observed, args: Args, env: Env) -> Reply:
    machine = seen.machine
    given = parse(_OPTIONS, args, operands=True)
    command, *words = given[""] or [""]
    if answer := _query(machine, command, words, given):
        return _tdnf_error(1011) if answer.exit else answer
    if command not in ("makecache", *_INSTALLS, *_REMOVALS, *_UPGRADES):
        raise NotUnderstood
    if not is_root(seen, env):
        return _tdnf_error(1601)
    if conditions.is_locked(machine):
        waiting = printed("waiting for tdnf_instance lock on /var/run/.tdnf-instance-lockfile")
        return Blocked(waiting, conditions.is_locked)
    if command == "makecache":
        is_offline = conditions.is_offline(machine)
        return _tdnf_error(1207) if is_offline else printed("Metadata cache created.")
    if conditions.unreadable(machine, words):
        return _tdnf_error(1602)
    return _tdnf_transact(_plan(machine, command, words), given)


def _tdnf_transact(plan: Transaction, given: dict[str, Any]) -> Reply:
    machine = plan.machine
    if plan.missing or plan.unmet:
        rows = [f"No package {word} available" for word in plan.missing]
        return joined([printed(*rows), _tdnf_error(1011 if rows else 1301)])
    if not plan:
        there = [f"Package {offer.name} is already installed." for offer in plan.present]
        return refused(*there, "Nothing to do.", exit=0)
    rows = []
    for title, offers in (("Installing:", plan.installing), ("Removing:", plan.removing)):
        rows += ["", title] if offers else []
        rows += [f"{o.name:<30} {machine.arch:<12} {o.version}" for o in offers.values()]
    steps = ["Testing transaction", "Running transaction"]
    steps += [f"Installing/Updating: {full_name(machine, o)}" for o in plan.installing.values()]
    steps += [f"Removing: {full_name(machine, offer)}" for offer in plan.removing.values()]
    done = plan.commit_and_print(*steps)
    if plan.cannot_download:
        done = _tdnf_error(1207)
    return preceded(printed(*rows), _confirmed(given, done, _tdnf_error(1032)))


def _tdnf_error(number: int) -> Answer:
    return refused(f"Error({number}) : {_TDNF_ERRORS[number]}", exit=number % 256)


def _query(
    machine: Machine, command: str, words: list[str], given: dict[str, Any]
) -> Answer | None:
    shelf = Shelf(machine)
    if "version" in given:
        return printed(version_of(repository.manager(machine), machine))
    if command == "clean":
        return printed("0 files removed")
    if command == "repolist":
        return printed(f"{'repo id':<42}repo name", f"{'baseos':<42}BaseOS")
    if command == "check-update":
        newer = _plan(machine, "update", []).downloads
        rows = [_row(machine, offer.name, offer.version, "baseos") for offer in newer]
        return Answer(lines(rows), "", 100 if rows else 0)
    if command == "search" and words:
        found = [offer for word in words for offer in shelf.search(word)]
        rows = [f"{offer.name}.{machine.arch} : {offer.summary}" for offer in found]
        return printed(*rows) if rows else refused("No matches found.", exit=0)
    return _list(shelf, words, given) if command == "list" else None


def _list(shelf: Shelf, words: list[str], given: dict[str, Any]) -> Answer:
    scopes = {"installed", "available"}
    scope = scopes.intersection([*words[:1], *given]) or scopes
    patterns = [word for word in words if word not in scopes]
    has = sorted({name for pattern in patterns or ["*"] for name in shelf.installed_as(pattern)})
    rows = []
    if "installed" in scope and has:
        rows.append("Installed Packages")
        rows += [_row(shelf.machine, n, shelf.installed[n].version, "@baseos") for n in has]
    if "available" in scope:
        others = [shelf.offered[n] for n in shelf.listed(patterns) if n not in has]
        rows += ["Available Packages"] if others else []
        rows += [_row(shelf.machine, offer.name, offer.version, "baseos") for offer in others]
    return printed(*rows) if rows else refused("Error: No matching Packages to list")


def _row(machine: Machine, name: str, version: str, repository: str) -> str:
    return f"{f'{name}.{machine.arch}':<40} {version:<31} {repository}"


def _configure(machine: Machine, given: dict[str, Any]) -> Answer:
    """Answer config-manager. It changes nothing, since the machine already has every repository."""
    if url := given.get("add-repo"):
        if conditions.cannot_fetch(machine, url):
            return Answer(f"Adding repo from: {url}\n", "Error: Configuration of repo failed\n", 1)
        return printed(f"Adding repo from: {url}")
    if given.keys() & {"set-enabled", "set-disabled", "save"}:
        return Answer()
    raise NotUnderstood


def _module(machine: Machine, words: list[str], given: dict[str, Any]) -> Reply:
    """Answer `dnf module`, which treats NAME:STREAM as the package NAME."""
    action, *streams = words or [""]
    names = [stream.partition(":")[0] for stream in streams]
    if not names or any(stream.partition(":")[2][:1].isdigit() for stream in streams):
        raise NotUnderstood  # it would choose a version
    if action in ("install", "remove"):
        return _transact(machine, action, names, given)
    if action in ("enable", "disable", "reset") and all(map(Shelf(machine).find, names)):
        done = _confirmed(given, printed("Complete!"), refused("Operation aborted."))
        return preceded(printed("Dependencies resolved."), done)
    raise NotUnderstood


def _plan(machine: Machine, command: str, words: list[str]) -> Transaction:
    plan = Transaction(machine)
    if command in _REMOVALS:
        plan.drop_matching(words)
        plan.drop_unneeded()
    elif command in _UPGRADES and not words:
        plan.upgrade()
    elif words and (command in _INSTALLS or plan.shelf.installed.keys() >= set(words)):
        plan.add(words, again=command == "reinstall")
    else:
        raise NotUnderstood
    return plan


def _transact(machine: Machine, command: str, words: list[str], given: dict[str, Any]) -> Reply:
    if file := conditions.unreadable(machine, words):
        if not is_url(file):
            return refused(f"Can not load RPM file: {file}.", f"Could not open: {file}")
        if conditions.is_offline(machine):
            return refused(f"Curl error (6): Couldn't resolve host name for {file}")
        return refused(f"Status code: {machine.urls[file].status} for {file}")
    plan = _plan(machine, command, words)
    rows = [f"No match for argument: {word}" for word in plan.missing]
    if plan.missing and command not in _REMOVALS:
        return Answer(lines(rows), f"Error: Unable to find a match: {' '.join(plan.missing)}\n", 1)
    if plan.unmet:
        problems = (f"  - nothing provides {need} needed by {name}" for name, need in plan.unmet)
        return refused("Error: ", " Problem: conflicting requests", *problems)
    rows += [f"Package {full_name(machine, o)} is already installed." for o in plan.present]
    rows.append("Dependencies resolved.")
    if not plan:
        unmarked = "No packages marked for removal.\n" if plan.missing else ""
        return Answer(lines([*rows, "Nothing to do.", "Complete!"]), unmarked)
    outcome = _confirmed(given, _carry_out(plan), refused("Operation aborted."))
    return preceded(printed(*rows, *_table(plan)), outcome)


def _table(plan: Transaction) -> Iterator[str]:
    layout = " {:<30} {:<12} {:<18} {:<10} {:>5}"
    yield from (
        _RULE,
        layout.format("Package", "Architecture", "Version", "Repository", "Size"),
        _RULE,
    )
    sections = (("Installing", plan.installing, ""), ("Removing", plan.removing, " unused"))
    for title, offers, unused in sections:
        for heading, is_asked in ((f"{title}:", True), (f"{title}{unused} dependencies:", False)):
            own = [o for name, o in sorted(offers.items()) if (name in plan.asked) == is_asked]
            yield from [heading] if own else []
            for offer in own:
                yield layout.format(offer.name, plan.machine.arch, offer.version, "baseos", "1.0 M")
    yield from ("", "Transaction Summary", _RULE)
    for title, count in (("Install", len(plan.installing)), ("Remove", len(plan.removing))):
        yield from [f"{title}  {count} Package{'s' * (count > 1)}"] if count else []
    yield ""


def _confirmed(given: dict[str, Any], done: Answer | Change, aborted: Answer) -> Reply:
    if "assumeno" in given:
        return aborted
    return done if "assumeyes" in given else Question(Answer(_PROMPT), done, aborted, aborted)


def _carry_out(plan: Transaction) -> Answer | Change:
    """A script that fails is only a warning, so a failed DKMS build leaves the exit status 0."""
    machine = plan.machine
    if plan.cannot_download:
        errors = lines(["Error: Error downloading packages:", f"  {_NO_ADDRESS}"])
        return Answer("Downloading Packages:\n", errors, 1)
    after, scripts = plan.commit()
    rows = ["Downloading Packages:"] if plan.installing else []
    for step in ("check", "test"):
        rows += [f"Running transaction {step}", f"Transaction {step} succeeded."]
    answers = [printed(*rows, "Running transaction")]
    steps = [("Installing", o) for o in plan.installing.values()]
    steps += [("Erasing", offer) for offer in plan.removing.values()]
    for number, (verb, offer) in enumerate(steps, 1):
        answers.append(
            printed(f"  {verb:<17}: {full_name(machine, offer):<54} {number}/{len(steps)} ")
        )
        if said := scripts.get(offer.name):
            answers.append(said)
            if said.exit:
                answers.append(refused(f"Error in POSTIN scriptlet in rpm package {offer.name}"))
    for title, offers in (("Installed:", plan.installing), ("Removed:", plan.removing)):
        names = sorted(f"  {full_name(machine, offer)}" for offer in offers.values())
        answers += [printed("", title, *names)] if names else []
    answer = joined([*answers, printed("", "Complete!")])._replace(exit=0)
    return conditions.changed(answer, machine, after)
