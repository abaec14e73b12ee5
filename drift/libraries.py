"""Ask the live side's GPU libraries what we ask the simulated ones, and compare the answers."""

import json
import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from e2e_harness.base.errors import ReadHangs
from e2e_harness.drift import library_child
from e2e_harness.drift.contents import ContentComparison
from e2e_harness.drift.fields import Fields
from e2e_harness.drift.findings import Difference, DriftReport, Level
from e2e_harness.drift.library_child import LOADING, NOT_LOADED, LibraryRequest
from e2e_harness.drift.rules import rule_for
from e2e_harness.drift.scrub import Scrubber
from e2e_harness.fake_tools.libraries.in_process import InProcessLibrary
from e2e_harness.fake_tools.libraries.installed import InstalledLibrary, installed_libraries
from e2e_harness.fake_tools.libraries.questions import (
    CRASHED,
    NOT_EXPORTED,
    NOT_SIMULATED,
    ON_DEVICE,
    Asker,
    LibrarySurvey,
)
from e2e_harness.fake_tools.libraries.replay import survey_of
from e2e_harness.fake_tools.registry import LIBRARIES
from e2e_harness.machine.faults import HUNG
from e2e_harness.machine.model import LibraryAnswer, LibrarySetting, Machine
from e2e_harness.machine.observed import Observed
from e2e_harness.machine.render.host_root import observe
from e2e_harness.machine.running import HOST_ROOT
from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.live import Live
from e2e_harness.processes.trees import signal_name

LIBRARY_SECONDS = 60.0  # for all of one library's questions: a host of 64 partitions gets thousands
Answers = dict[str, LibraryAnswer]


class _Asked(NamedTuple):
    name: str
    no_figure: Sequence[str] = ()
    ours: Mapping[str, LibraryAnswer] = {}
    live: Mapping[str, LibraryAnswer] = {}  # empty if it cannot be asked, and has no recording


def compare_libraries(report: DriftReport, machine: Machine, live: Live) -> None:
    for asked in _ask_each(machine, live):
        if asked.live:
            _compare(report, asked)
        else:
            problem = "the live side's library cannot be asked, and there is no record of it"
            report.findings.append(Difference(Level.UNCHECKED, asked.name, problem))


class LibraryRecords:
    """What a capture keeps of the live side's libraries."""

    def __init__(self, machine: Machine, live: Live) -> None:
        self._answers = {asked.name: asked.live for asked in _ask_each(machine, live) if asked.live}
        self.unread = {
            f"{name} {question}": problem
            for name, answers in self._answers.items()
            for question, answer in answers.items()
            if (problem := _why_it_stopped(answer))
        }

    def teach(self, scrubber: Scrubber) -> None:
        for answers in self._answers.values():
            for values in answers.values():
                for name, value in values.items() if isinstance(values, dict) else ():
                    scrubber.learn(f"{name}: {value}")

    def scrubbed(self, scrubber: Scrubber) -> dict[str, str | Answers]:
        """By library: its answers, or "absent" if it does not load."""

        def scrub(answer: LibraryAnswer) -> LibraryAnswer:
            if isinstance(answer, str):
                return scrubber.text(answer) if _why_it_stopped(answer) else answer
            # The scrubber gets each value with its name, to tell a version from an IP address.
            return {n: scrubber.text(f"{n}: {v}").partition(": ")[2] for n, v in answer.items()}

        return {
            name: "absent"
            if str(answers.get(LOADING)).startswith(NOT_LOADED)
            else {question: scrub(answer) for question, answer in answers.items()}
            for name, answers in self._answers.items()
        }


def _ask_each(machine: Machine, live: Live) -> Iterator[_Asked]:
    """Ask each simulated library that the machine has, on both sides."""
    seen = observe(machine)
    for library in installed_libraries(seen):
        if library.simulated and library.soname in seen.libraries:
            yield _ask(library, seen, live)


def _ask(library: InstalledLibrary, seen: Observed, live: Live) -> _Asked:
    name, survey = library.name, survey_of(library.name)
    theirs = live.libraries.get(name, LibrarySetting()).recorded
    if not survey or (live.environ is None and not theirs):
        return _Asked(name)
    ours = _our_answers(library, survey, seen)
    skip = {q.partition(f" {ON_DEVICE}")[0] for q, said in ours.items() if said == NOT_SIMULATED}
    if survey.starts[0].function in skip:  # we do not simulate this release
        return _Asked(name)
    if live.environ is not None:
        root = live.environ.get(HOST_ROOT, "")
        files = [*(root + path for path in library.paths), library.soname]
        request = LibraryRequest(name, files, survey.questions(seen.machine), frozenset(skip))
        theirs = _ask_in_child(request, {**live.environ, **survey.env})
    return _Asked(name, survey.no_figure, ours, theirs)


def _our_answers(library: InstalledLibrary, survey: LibrarySurvey, seen: Observed) -> Answers:
    answers: Answers = {LOADING: {}}

    def tell(question: str, answer: LibraryAnswer | None) -> None:
        if answer is not None:
            answers[question] = answer
        if answer == HUNG:
            raise ReadHangs

    assert library.simulated
    asker = Asker(InProcessLibrary(library, seen, survey.env).call, library.simulated.errors, tell)
    with suppress(ReadHangs):
        asker.ask_all(survey, survey.questions(seen.machine))
    return answers


def _ask_in_child(request: LibraryRequest, environ: Mapping[str, str]) -> Answers:
    with tempfile.TemporaryDirectory(prefix="e2e-drift-") as folder:
        asked, told = Path(folder, "request"), Path(folder, "answers")
        asked.write_bytes(pickle.dumps(request))
        told.touch()
        arguments = ["-P", "-m", library_child.__name__, str(asked), str(told)]
        try:
            _, stderr, status = Tools(environ, LIBRARY_SECONDS).run(sys.executable, arguments)
        except TimeoutError:
            ending, status = HUNG, 1
        else:
            how = signal_name(-status) if status < 0 else f"exit status {status}"
            ending = ": ".join([CRASHED, how, *stderr.strip().splitlines()[-1:]])
        lines = told.read_text(encoding="ascii").split("\n")[:-1]
    answers = dict(map(json.loads, lines))
    if status and None not in answers.values():
        answers["between two calls"] = None
    return {question: ending if said is None else said for question, said in answers.items()}


def _why_it_stopped(answer: LibraryAnswer) -> str:
    if answer == HUNG:
        return "it gave no answer in time"
    return answer if isinstance(answer, str) and answer.startswith((CRASHED, NOT_LOADED)) else ""


def _compare(report: DriftReport, asked: _Asked) -> None:
    """Compare the questions that both sides were asked. Others follow from an earlier finding."""
    name, no_figure, ours, live = asked
    folder = LIBRARIES[name].rpartition(".")[0].replace(".", "/")
    for question, theirs in live.items():
        subject = f"{name} {question}"
        contents = ContentComparison(
            report, subject, subject, f"fake_tools/programs/{folder}/", of_tool=True
        )
        simulated = ours.get(question, NOT_SIMULATED)
        if problem := _why_it_stopped(theirs):
            if problem.startswith(CRASHED):
                contents.find(Level.DRIFT, "the live library crashed", "", ("an answer", problem))
            contents.find(Level.UNCHECKED, f"{problem}, so nothing more was asked")
        elif isinstance(simulated, dict) and isinstance(theirs, dict):
            contents.compare(Fields(simulated, []), Fields(theirs, []))
        elif simulated != NOT_SIMULATED:
            report.compared += 1
            if simulated != theirs:
                _find_other_status(contents, no_figure, simulated, theirs)


def _find_other_status(
    contents: ContentComparison,
    no_figure: Sequence[str],
    simulated: LibraryAnswer,
    live: LibraryAnswer,
) -> None:
    """Report unequal statuses. A missing reading is a note, and a model's missing fact is drift."""
    errors = [side for side in (simulated, live) if isinstance(side, str)]
    keys = [key for side in (simulated, live) if isinstance(side, dict) for key in side]
    rules = [rule_for(contents.subject, key) for key in ("", *keys)]
    is_fact = any(rule.fixed or rule.near for rule in rules)
    if live == NOT_EXPORTED:
        level = Level.NOTE if rules[0].optional else Level.DRIFT
        problem = "the live library lacks this function"
    elif not is_fact and all(error in no_figure for error in errors):
        level, problem = Level.NOTE, "one side has no figure"
    else:
        level, problem = Level.DRIFT, "the status differs"
    sides = tuple(side if isinstance(side, str) else "success" for side in (simulated, live))
    contents.find(level, problem, "", sides)
