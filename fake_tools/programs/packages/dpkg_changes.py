"""dpkg installing, removing and configuring packages, whether apt calls it or a program does."""

import os
from typing import Any

from e2e_harness.fake_tools.callers_files import callers_file
from e2e_harness.fake_tools.options import Env, NotUnderstood
from e2e_harness.fake_tools.outcomes import Answer, Change, joined, lines, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages import conditions
from e2e_harness.fake_tools.programs.packages.conditions import LOCK_HOLDER, changed
from e2e_harness.fake_tools.programs.packages.names import is_archive, unknown_package
from e2e_harness.fake_tools.programs.packages.transaction import Transaction
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed

ACTIONS = ("install", "remove", "purge", "configure")
_READING = "(Reading database ... 74512 files and directories currently installed.)"


def change(seen: Observed, given: dict[str, Any], env: Env) -> Answer | Change:
    machine, words = seen.machine, given[""]
    if not is_root(seen, env):
        return refused("dpkg: error: requested operation requires superuser privilege", exit=2)
    if conditions.is_locked(machine):
        held = f"was locked by another process with pid {LOCK_HOLDER}"
        return refused(f"dpkg: error: dpkg frontend lock {held}", exit=2)
    if not (words or "pending" in given):
        raise NotUnderstood
    plan, warnings = Transaction(machine), []
    if "install" in given:
        if refusal := _plan_install(plan, words):
            return refusal
    elif "configure" not in given:
        plan.drop(words)
        ignoring = "dpkg: warning: ignoring request to remove {} which isn't installed"
        warnings = list(map(ignoring.format, plan.missing))
        if refusal := _still_needed(plan):
            return refusal
        if not plan:
            return Answer("", lines(warnings))
    after, answer = run(plan, [os.path.basename(word) for word in words if is_archive(word)])
    return changed(joined([Answer("", lines(warnings)), answer]), machine, after)


def run(plan: Transaction, archives: list[str]) -> tuple[Machine, Answer]:
    """Carry a transaction out. `archives` are the names of the files that were given."""
    after, scripts = plan.commit()
    rows = [f"Removing {name} ({offer.version}) ..." for name, offer in plan.removing.items()]
    for name, offer in plan.installing.items():
        usual = f".../{name}_{offer.version.replace(':', '%3a')}_{after.debian_arch}.deb"
        file = next((archive for archive in archives if archive.startswith(name)), usual)
        old = plan.old_version(name)
        rows += [] if old else [f"Selecting previously unselected package {name}."]
        rows.append(f"Preparing to unpack {file} ...")
        rows.append(f"Unpacking {name} ({offer.version}){f' over ({old})' if old else ''} ...")
    if rows:
        rows.insert(int(rows[0].startswith("Selecting")), _READING)
    answers, installed = [printed(*rows)], software.packages(after)
    halted, failed = software.unconfigured(after), []
    for name in dict.fromkeys([*plan.installing, *software.unconfigured(plan.machine)]):
        if halted.get(name) == "unpacked":
            problem = "dependency problems - leaving unconfigured"
        elif name in installed:
            said = scripts.get(name, Answer())
            answers += [printed(f"Setting up {name} ({installed[name].version}) ..."), said]
            script = f"installed {name} package post-installation script subprocess"
            problem = f"{script} returned error exit status {said.exit}" if said.exit else ""
        else:
            continue
        if problem:
            failed.append(name)
            answers.append(_error(f"package {name} (--configure)", problem))
    return after, joined([*answers, _summary(failed)])._replace(exit=int(bool(failed)))


def _plan_install(plan: Transaction, files: list[str]) -> Answer | None:
    for file in files:
        if (content := callers_file(file)) is None:
            cause = f"cannot access archive '{file}': No such file or directory"
            return refused(f"dpkg: error: {cause}", exit=2)
        if not content or conditions.unreadable(plan.machine, [file]):
            cause = f"unexpected end of file in archive magic version number in {file}"
            cause = f"'{file}' is not a Debian format archive" if content else cause
            problem = "dpkg-deb --control subprocess returned error exit status 2"
            errors = [refused(f"dpkg-deb: error: {cause}")]
            return joined(
                [*errors, _error(f"archive {file} (--install)", problem), _summary([file])]
            )
        if not is_archive(file):
            raise unknown_package(file)
    plan.add(files, again=True)
    if plan.downloads or plan.unmet:  # the real one would leave the package unpacked
        raise NotUnderstood
    return None


def _still_needed(plan: Transaction) -> Answer | None:
    for other, offer in plan.removing.items():
        if other not in plan.asked and (needed := plan.asked.intersection(offer.needs)):
            name = min(needed)
            why = f"dpkg: dependency problems prevent removal of {name}:"
            error = _error(f"package {name} (--remove)", "dependency problems - not removing")
            return joined(
                [refused(why, f" {other} depends on {name}.", ""), error, _summary([name])]
            )
    return None


def _error(subject: str, problem: str) -> Answer:
    return refused(f"dpkg: error processing {subject}:", f" {problem}")


def _summary(failed: list[str]) -> Answer:
    if not failed:
        return Answer()
    return refused("Errors were encountered while processing:", *(f" {name}" for name in failed))
