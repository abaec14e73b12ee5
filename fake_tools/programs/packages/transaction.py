"""What an install or a removal does to a machine, whichever package manager is asked."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from e2e_harness.fake_tools.options import NotUnderstood
from e2e_harness.fake_tools.outcomes import Answer, Change, joined, printed
from e2e_harness.fake_tools.programs.packages import conditions, dkms
from e2e_harness.fake_tools.programs.packages.names import Shelf, is_archive
from e2e_harness.machine import software
from e2e_harness.machine.model import Machine, Mark
from e2e_harness.machine.repository import Offer
from e2e_harness.machine.stack import stacks


class Transaction:
    """Say what is wanted with `add`, `drop` and `upgrade`, and then `commit`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.shelf = Shelf(machine)
        self.installing: dict[str, Offer] = {}  # each after those that it needs
        self.removing: dict[str, Offer] = {}  # each before those that it needs
        self.asked: set[str] = set()
        self.local: set[str] = set()  # those that come from files
        self.present: list[Offer] = []  # asked for, and there already
        self.missing: list[str] = []  # the words that name nothing to install, or to remove
        self.unmet: list[tuple[str, str]] = []  # a package, and what it needs that does not exist

    def __bool__(self) -> bool:
        return bool(self.installing or self.removing)

    @property
    def downloads(self) -> list[Offer]:
        return [offer for name, offer in self.installing.items() if name not in self.local]

    @property
    def cannot_download(self) -> bool:
        return bool(self.downloads) and conditions.is_offline(self.machine)

    def old_version(self, name: str) -> str | None:
        return self.shelf.installed[name].version if name in self.shelf.installed else None

    def add(self, words: Iterable[str], *, again: bool = False) -> None:
        for word in words:
            if not (offer := self.shelf.find(word)):
                self.missing.append(word)
                continue
            self.asked.add(offer.name)
            if is_archive(word):
                self.local.add(offer.name)
            if self.old_version(offer.name) == offer.version and not again:
                self.present.append(offer)
            else:
                self._add(offer, ())

    def upgrade(self) -> None:
        for name in self.shelf.outdated:
            if not self.machine.mark_of(name).is_held:
                self._add(self.shelf.offered[name], ())

    def drop(self, names: Iterable[str]) -> None:
        """Remove these, and all that need them."""
        for name in names:
            if name in self.shelf.installed:
                self.asked.add(name)
                self._drop(name, ())
            else:
                self.missing.append(name)

    def drop_matching(self, patterns: Iterable[str]) -> None:
        """Like `drop`, but each may also be a glob, or a name with its version."""
        self.drop(name for each in patterns for name in self.shelf.installed_as(each) or [each])

    def unneeded(self) -> list[str]:
        """The packages that came with others, and that nothing will need afterwards."""
        marks = {name: self.machine.mark_of(name) for name in self.shelf.installed}
        spare = {name for name, mark in marks.items() if mark.is_automatic and not mark.is_held}
        left = {name: self.shelf.offered[name] for name in self.shelf.installed} | self.installing
        left = {name: offer for name, offer in left.items() if name not in self.removing}
        kept = left.keys() - (spare - self.asked)
        while more := {need for n in kept for need in left[n].needs if need in left} - kept:
            kept |= more
        return sorted(left.keys() - kept)

    def drop_unneeded(self) -> None:
        for name in self.unneeded():
            self._drop(name, ())

    def commit(self) -> tuple[Machine, dict[str, Answer]]:
        """Return the changed machine, and the output of each package whose script ran DKMS."""
        before = self.machine
        wanted = {n: p.version for n, p in self.shelf.installed.items() if n not in self.removing}
        wanted |= {name: offer.version for name, offer in self.installing.items()}
        fields: dict[str, Any] = {key: None for o in self.removing.values() for key in o.sets}
        fields |= {key: value for o in self.installing.values() for key, value in o.sets.items()}
        marks = {n: Mark(is_automatic=True) for n in self.installing.keys() - self.shelf.installed}
        marks |= {name: Mark(is_held=before.mark_of(name).is_held) for name in self.asked}
        marks |= dict.fromkeys(self.removing, Mark())
        marks = {name: mark for name, mark in sorted(marks.items()) if mark != before.mark_of(name)}
        after = replace(
            before,
            packages=before.packages | {name: wanted[name] for name in self.installing},
            package_marks=before.package_marks | marks,
            **fields,
        )
        after = _with_exactly(after, wanted)
        for stack in stacks(after).values():
            if doubt := stack.doubt_about(self.installing):
                raise NotUnderstood(f"{doubt}\n")
        after, scripts = dkms.follow_packages(after, self.installing, self.removing)
        return _without_what_went(before, _with_exactly(after, wanted)), scripts

    def commit_and_print(self, *rows: str, heading: str = "") -> Answer | Change:
        """Commit, print the rows, and then any scripts' output under the heading.

        The exit status is 0 even if a script failed.
        """
        after, scripts = self.commit()
        if heading and scripts:
            rows = (*rows, heading)
        said = joined([printed(*rows), *scripts.values()])
        return conditions.changed(said._replace(exit=0), self.machine, after)

    def _add(self, offer: Offer, above: tuple[str, ...]) -> None:
        for name in offer.needs:
            if name not in (*self.shelf.installed, *self.installing, *above):
                if needed := self.shelf.find(name):
                    self._add(needed, (*above, offer.name))
                else:
                    self.unmet.append((offer.name, name))
        self.installing[offer.name] = offer
        for other in (self.shelf.offered[name] for name in self.shelf.installed):
            is_rival = offer.builds and other.builds and other.vendor == offer.vendor
            if is_rival and other.name != offer.name:  # a machine has one driver of a vendor
                self._drop(other.name, ())

    def _drop(self, name: str, above: tuple[str, ...]) -> None:
        for other in self.shelf.installed:
            is_done = other in (*self.removing, *self.installing, *above)
            if name in self.shelf.offered[other].needs and not is_done:
                self._drop(other, (*above, name))
        self.removing[name] = replace(
            self.shelf.offered[name], version=self.old_version(name) or ""
        )


def _with_exactly(machine: Machine, wanted: dict[str, str]) -> Machine:
    """Leave just the `wanted` packages installed, whatever the rest of the description implies."""
    while (has := software.packages(machine)).keys() != wanted.keys():
        said = {name: wanted.get(name) for name in sorted(has.keys() ^ wanted.keys())}
        machine = replace(machine, packages=machine.packages | said)
    return machine


def _without_what_went(before: Machine, after: Machine) -> Machine:
    """Drop the faults of removed tools and libraries, which would now match nothing."""
    tools = software.tools(before).keys() - software.tools(after).keys() - {"dkms"}
    libraries = software.gpu_libraries(replace(after, libraries={}))
    return replace(
        after,
        tool_faults={name: f for name, f in after.tool_faults.items() if name not in tools},
        libraries={name: said for name, said in after.libraries.items() if name in libraries},
    )
