"""What all package tools share: the lock, the network, and how they change the machine."""

from collections.abc import Iterable

from e2e_harness.fake_tools.callers_files import callers_file
from e2e_harness.fake_tools.outcomes import Answer, Change
from e2e_harness.fake_tools.programs.packages.names import is_archive, is_url
from e2e_harness.machine.faults import PACKAGE_MANAGERS, ToolFaultKind
from e2e_harness.machine.model import Machine

LOCK_HOLDER = 4194305  # above the kernel's limit, so a program that kills it harms nothing
MIRROR = "mirror.example"
PACKAGE_KIB = 1024  # every package has this size


def is_locked(machine: Machine) -> bool:
    return _has_fault(machine, ToolFaultKind.LOCKED)


def is_offline(machine: Machine) -> bool:
    return _has_fault(machine, ToolFaultKind.DOWNLOAD_FAILS)


def _has_fault(machine: Machine, kind: ToolFaultKind) -> bool:
    return kind in map(machine.fault_of, PACKAGE_MANAGERS)


def cannot_fetch(machine: Machine, url: str) -> bool:
    """Whether the machine is offline, or `urls` gives this address an error's status."""
    return is_offline(machine) or (url in machine.urls and machine.urls[url].status >= 400)


def unreadable(machine: Machine, words: Iterable[str]) -> str | None:
    """The first archive among the words that is no package, or cannot be downloaded."""
    error_pages = {served.content for served in machine.urls.values() if served.status >= 400}
    for word in filter(is_archive, words):
        if not is_url(word):
            if callers_file(word) in {None, b"", *error_pages}:
                return word
        elif cannot_fetch(machine, word):
            return word
    return None


def changed(answer: Answer, before: Machine, after: Machine) -> Answer | Change:
    """Give the answer, and turn the machine `before` into `after`.

    The change holds only the entries that differ, so it never undoes another program's change.
    """
    from e2e_harness.machine.description.dump import describe

    old, new = describe(before), describe(after)
    then = {key: _difference(old.get(key), new.get(key)) for key in old | new}
    then = {key: value for key, value in then.items() if old.get(key) != new.get(key)}
    for vendor, driver in after.drivers.items():
        if before.drivers[vendor].signed and not driver.signed:  # `describe` omits a false one
            then["driver"] = {vendor: new["driver"][vendor] | {"signed": False}}
    return Change(answer, then) if then else answer


def _difference(old: object, new: object) -> object:
    """What to lay over `old` to get `new`. In a map, None takes an entry away."""
    if not isinstance(old, dict):
        return new
    entries = new if isinstance(new, dict) else {}
    return {k: entries.get(k) for k in old | entries if old.get(k, ...) != entries.get(k, ...)}
