"""Find the package that a word on a command line means: a name, a version, a file or a URL."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from e2e_harness.fake_tools.callers_files import callers_file
from e2e_harness.fake_tools.options import NotUnderstood
from e2e_harness.machine import repository, software
from e2e_harness.machine.model import Machine
from e2e_harness.machine.repository import Offer

_ARCHIVE = re.compile(r"\.(deb|rpm|pkg\.tar(\.\w+)?)$")
_ARCH = re.compile(r"[-_.](amd64|arm64|x86_64|aarch64)\.(deb|rpm|pkg\.tar)[.\w]*$")
_VERSION_IN_FILE_NAME = re.compile(r"[_-](\d[^_]*?)(_\w+|\.noarch|\.x86_64|\.aarch64|-any)?$")


def unknown_package(word: str) -> NotUnderstood:
    name = re.split(r"=|_\d", _ARCHIVE.sub("", os.path.basename(word)))[0]
    return NotUnderstood(
        f"Nothing is known of the package {word}. Describe it, or say that no repository has it:\n"
        f'  available:\n    {name}: {{version: "1.0"}}    # or `absent`\n'
    )


def is_archive(word: str) -> bool:
    return bool(_ARCHIVE.search(word))


def is_url(word: str) -> bool:
    return word.startswith(("http://", "https://"))


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The names that match any of the globs, or all if there is none."""
    globs = list(patterns) or ["*"]
    return sorted(name for name in names if any(fnmatchcase(name, glob) for glob in globs))


class Shelf:
    """The packages of one machine: those that it has, and those that it can get."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.installed = software.packages(machine)

    @cached_property
    def offers(self) -> dict[str, Offer | None]:
        """Every known package. One that is installed is up to date, unless `available` differs."""
        known = software.implied_packages(self.machine) | self.installed
        found: dict[str, Offer | None] = {
            n: Offer(n, p.version, p.summary) for n, p in known.items()
        }
        found |= repository.offers(self.machine)
        for name, package in self.installed.items():
            if not self.machine.available.get(name):
                offer = found[name] or Offer(name, package.version, package.summary)
                found[name] = replace(offer, version=package.version)
        return found

    @cached_property
    def offered(self) -> dict[str, Offer]:
        return {name: offer for name, offer in sorted(self.offers.items()) if offer}

    @property
    def outdated(self) -> list[str]:
        """The installed packages of which another version is on offer."""
        return [n for n, has in self.installed.items() if self.offered[n].version != has.version]

    def find(self, word: str) -> Offer | None:
        """The package that a word names, or None if no repository has it.

        Raises NotUnderstood if the machine's description does not say.
        """
        if is_archive(word):
            return self._in_archive(word)
        plain = word.removesuffix(f":{self.machine.debian_arch}")
        if plain in self.offers:
            return self.offers[plain]
        for offer in self.offered.values():
            if any(fnmatchcase(label, plain) for label in self._labels(offer, plain)):
                return offer
        raise unknown_package(word)

    def listed(self, patterns: Iterable[str]) -> list[str]:
        """The offered names that globs or versions ask for, or all if there is no pattern."""
        names: set[str] = set()
        for pattern in list(patterns) or ["*"]:
            if found := matching(self.offers, [pattern]):
                names.update(found)
            elif offer := self.find(pattern):
                names.add(offer.name)
        return sorted(names & self.offered.keys())

    def installed_as(self, pattern: str) -> list[str]:
        """The installed names that a glob, or a name with its version, asks for."""
        held = (Offer(name, package.version) for name, package in self.installed.items())
        return [o.name for o in held if matching([o.name, *self._labels(o, pattern)], [pattern])]

    def search(self, word: str) -> list[Offer]:
        """The offers with `word` in their names. If no known package has it, that is a gap."""
        glob = word if "*" in word else f"*{word}*"
        names = matching(self.offers, [glob])
        if not names:
            raise unknown_package(word)
        return [self.offered[name] for name in names if name in self.offered]

    def _labels(self, offer: Offer, word: str) -> list[str]:
        """The spellings of the offer's name with its version, such as `dkms=3.0.11-1`."""
        if not word.startswith((f"{offer.name}=", f"{offer.name}-")):
            return []
        if self.machine.os.packaging != "rpm":
            return [f"{offer.name}={offer.version}"]
        full = offer.version.rpartition(":")[2]
        versions = (full, full.partition("-")[0], f"{full}.{self.machine.arch}")
        return [f"{offer.name}{sign}{version}" for sign in "-=" for version in versions]

    def _in_archive(self, word: str) -> Offer | None:
        """An archive is known by its name, or by that of the URL which serves the same bytes."""
        places = (word, *self._sources_of(word))
        if foreign := next(filter(self._is_for_another_machine, places), None):
            raise NotUnderstood(f"{foreign} is for another distribution or architecture.\n")
        for place in places:
            stem = _ARCHIVE.sub("", os.path.basename(place))
            names = [n for n in self.offered if re.match(rf"{re.escape(n)}($|_|-\d|-latest)", stem)]
            if names:
                offer = self.offered[max(names, key=len)]
                version = _VERSION_IN_FILE_NAME.match(stem, len(offer.name))
                return replace(offer, version=version[1]) if version else offer
        raise unknown_package(word)

    def _is_for_another_machine(self, place: str) -> bool:
        machine, kind, arch = self.machine, _ARCHIVE.search(place), _ARCH.search(place)
        if kind and (kind[1] if kind[1] in ("deb", "rpm") else "pacman") != machine.os.packaging:
            return True
        return arch is not None and arch[1] not in (machine.arch, machine.debian_arch)

    def _sources_of(self, path: str) -> list[str]:
        if (content := callers_file(path)) is None:
            return []
        return [url for url, served in self.machine.urls.items() if served.content == content]
