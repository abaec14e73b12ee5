"""apt-cache, apt-mark and `apt list`."""

from dataclasses import replace

from e2e_harness.fake_tools.options import Args, Env, NotUnderstood, parse
from e2e_harness.fake_tools.outcomes import Answer, Change, printed, refused
from e2e_harness.fake_tools.programs.linux.sudo import is_root
from e2e_harness.fake_tools.programs.packages.conditions import MIRROR, changed
from e2e_harness.fake_tools.programs.packages.names import Shelf, matching
from e2e_harness.machine.model import Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.repository import Offer

SOURCE = f"http://{MIRROR}/apt"
READING = (
    "Reading package lists...",
    "Building dependency tree...",
    "Reading state information...",
)
# By apt-mark's command: the field of `Mark` that it sets, its value, and that state in words.
_MARKINGS = {
    "hold": ("is_held", True, "set on hold"),
    "unhold": ("is_held", False, "not on hold"),
    "auto": ("is_automatic", True, "set to automatically installed"),
    "manual": ("is_automatic", False, "set to manually installed"),
}


def suite(machine: Machine) -> str:
    release = machine.os.release
    return release.get("UBUNTU_CODENAME") or release.get("VERSION_CODENAME", "stable")


def apt_cache(seen: Observed, args: Args, env: Env) -> Answer:
    machine, shelf = seen.machine, Shelf(seen.machine)
    command, *words = parse("-q|--quiet# -n|--names-only", args, operands=True)[""] or [""]
    if command == "search" and len(words) == 1:
        found = shelf.search(words[0].removeprefix("^").removesuffix("$").replace(".*", "*"))
        return printed(*(f"{offer.name} - {offer.summary}" for offer in found))
    if command not in ("policy", "show", "madison") or not words:
        raise NotUnderstood
    offers = list(filter(None, map(shelf.find, words)))
    if command == "policy":
        return printed(*(row for offer in offers for row in _policy(shelf, offer)))
    if command == "madison":
        return printed(*(f"{o.name:>10} | {o.version:>10} | {_index(machine)}" for o in offers))
    if not offers:
        return refused("E: No packages found", exit=100)
    return printed(*(row for offer in offers for row in _record(machine, offer)))


def apt_mark(seen: Observed, args: Args, env: Env) -> Answer | Change:
    machine, shelf = seen.machine, Shelf(seen.machine)
    command, *words = parse("", args, operands=True)[""] or [""]
    marking = command.removeprefix("show")
    if marking not in _MARKINGS or command == "showunhold":
        raise NotUnderstood
    (field, value, state), names = _MARKINGS[marking], matching(shelf.installed, words)
    already = [name for name in names if getattr(machine.mark_of(name), field) == value]
    if command != marking:
        return printed(*already)
    if not words or not all(matching(names, [word]) for word in words):
        raise NotUnderstood
    if not is_root(seen, env):
        denied = "dpkg: error: requested operation requires superuser privilege"
        return refused(denied, "E: Executing dpkg failed. Are you root?", exit=100)
    marks = {n: machine.mark_of(n)._replace(**{field: value}) for n in names if n not in already}
    rows = [f"{name} was already {state}." for name in already]
    rows += [f"Canceled hold on {n}." if command == "unhold" else f"{n} {state}." for n in marks]
    after = replace(machine, package_marks=machine.package_marks | marks)
    return changed(printed(*rows), machine, after)


def listing(machine: Machine, patterns: list[str], installed_only: bool) -> Answer:
    shelf, rows = Shelf(machine), ["Listing..."]
    for name in matching(shelf.installed, patterns) if installed_only else shelf.listed(patterns):
        version, state, place = shelf.offered[name].version, "", suite(machine)
        if name in shelf.installed:
            is_automatic = machine.mark_of(name).is_automatic
            version, place = shelf.installed[name].version, f"{place},now"
            state = " [installed,automatic]" if is_automatic else " [installed]"
        rows.append(f"{name}/{place} {version} {machine.debian_arch}{state}")
    return printed(*rows)


def _index(machine: Machine) -> str:
    return f"{SOURCE} {suite(machine)}/main {machine.debian_arch} Packages"


def _policy(shelf: Shelf, offer: Offer) -> list[str]:
    has = shelf.installed[offer.name].version if offer.name in shelf.installed else None
    rows = [f"{offer.name}:", f"  Installed: {has or '(none)'}", f"  Candidate: {offer.version}"]
    rows += ["  Version table:", f" {'***' if has == offer.version else '   '} {offer.version} 500"]
    rows.append(f"        500 {_index(shelf.machine)}")
    rows += [f" *** {has} 100"] if has not in (None, offer.version) else []
    return rows + (["        100 /var/lib/dpkg/status"] if has else [])


def _record(machine: Machine, offer: Offer) -> list[str]:
    fields = {
        "Package": offer.name,
        "Version": offer.version,
        "Architecture": machine.debian_arch,
        "Depends": ", ".join(offer.needs),
        "Description": offer.summary,
    }
    return [*(f"{name}: {value}" for name, value in fields.items() if value), ""]
