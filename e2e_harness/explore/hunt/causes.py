"""Turn suspect outcomes into findings: one for each cause, confirmed by fresh runs, and shrunk."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from e2e_harness.explore.hunt.baseline import Baseline
from e2e_harness.explore.hunt.faults import hung_tool
from e2e_harness.explore.hunt.findings import Bug, BugKind
from e2e_harness.explore.hunt.lab import BudgetSpent, Lab
from e2e_harness.explore.hunt.shrink import shrink
from e2e_harness.explore.hunt.spelling import in_one_line
from e2e_harness.explore.hunt.variations import (
    USUAL_GPUS,
    CountRule,
    Description,
    PlainMachine,
    Variation,
    own_gpus,
)
from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.usage import UsedKind

_CONFIRMATIONS = 2
_COUNT = "its GPU count"  # the key under which every wrong answer is distrusted at once


class _Watch(NamedTuple):
    """Two runs with the whole time limit, on a machine where the command may hang."""

    key: str
    variation: Variation
    runs: list[Future[Outcome]]
    is_shrunk: bool

    @property
    def has_ended_in_time(self) -> bool:
        return any(run.done() and run.result().kind is not OutcomeKind.HANG for run in self.runs)


class Causes:
    """The bugs that a hunt has confirmed so far, and the suspects that it could not confirm."""

    def __init__(self, lab: Lab) -> None:
        self.baselines: dict[PlainMachine, Baseline] = {}
        self.unsteady: dict[str, str] = {}  # what came and went on one machine, in words, by key
        self.unconfirmed: list[tuple[BugKind, Variation]] = []  # the hunt ended first
        self.unanswered: dict[str, list[str]] = {}  # the driver calls before a signal, by machine
        self._lab = lab
        self._bugs: dict[str, Bug] = {}
        self._watches: list[_Watch] = []
        self._controls: dict[str, Outcome] = {}

    @property
    def bugs(self) -> list[Bug]:
        steady = [bug for bug in self._bugs.values() if _trust_key(bug) not in self.unsteady]
        return sorted(steady, key=lambda bug: bug.variation.realism)

    def may_explain(self, variation: Variation) -> bool:
        """Whether a wrong count here could be one that has been found already."""
        wrong = (bug for bug in self._bugs.values() if bug.kind is BugKind.WRONG_ANSWER)
        return any(bug.variation.blamed <= set(variation.kinds) for bug in wrong)

    def consider(self, variation: Variation, outcome: Outcome) -> None:
        """Keep what this outcome shows, if it is new and fresh runs show it again."""
        if outcome.kind is OutcomeKind.HANG:
            self.watch_for_hang(variation, outcome.likeness)
            return
        bug = self._bug_in(variation, outcome)
        if not bug or not self._is_new(bug):
            return
        with self._confirming(bug.kind, variation):
            is_its_own = self._has_sound_control(bug) and not self._follows_a_gap(bug)
            if is_its_own and self._comes_again(bug, _CONFIRMATIONS):
                self._bugs[bug.key] = bug

    def shrink_all(self) -> None:
        for bug in self.bugs:
            if not bug.is_shrunk and bug.kind is not BugKind.HANG:
                self._shrink(bug)

    def watch_for_hang(self, variation: Variation, key: str) -> None:
        """Give the machine the whole time limit, twice, while the hunt goes on."""
        if any(watch.key == key and not watch.has_ended_in_time for watch in self._watches):
            return
        with self._confirming(BugKind.HANG, variation):
            is_shrunk = bool(hung_tool(variation))
            if not is_shrunk and self._lab.has_time_to_spare:
                variation, is_shrunk = self._smallest_that_stalls(variation)
            runs = [self._lab.start_patiently(variation.description) for _ in range(2)]
        self._watches.append(_Watch(key, variation, runs, is_shrunk))

    def settle_hangs(self, *, wait: bool) -> None:
        while self._watches:
            watch = self._watches[0]
            if wait or all(run.done() for run in watch.runs):
                with suppress(BudgetSpent), self._confirming(BugKind.HANG, watch.variation):
                    self._settle(watch, [self._lab.wait_for(run) for run in watch.runs])
            else:
                self.unconfirmed.append((BugKind.HANG, watch.variation))
            del self._watches[0]

    def _settle(self, watch: _Watch, outcomes: list[Outcome]) -> None:
        key, variation, _, is_shrunk = watch
        if all(_waits_for_ever(variation, outcome) for outcome in outcomes):
            hang = self._new_bug(BugKind.HANG, key, variation, outcomes[0])
            self._bugs[f"hang: {key}"] = replace(hang, is_shrunk=is_shrunk)
            return
        # It was only slow, or it gave up, perhaps with an uncaught time-out.
        bug = self._bug_in(variation, outcomes[0])
        if not bug or not self._same_cause(bug, variation.description, outcomes[1]):
            return
        if self._is_new(bug) and self._has_sound_control(bug):
            self._bugs[bug.key] = bug

    @contextmanager
    def _confirming(self, kind: BugKind, variation: Variation) -> Iterator[None]:
        """The suspect stays unconfirmed if the budget or Ctrl-C ends the block."""
        self.unconfirmed.append((kind, variation))
        yield
        self.unconfirmed.pop()

    def _bug_in(self, variation: Variation, outcome: Outcome) -> Bug | None:
        if outcome.kind is OutcomeKind.CRASH:
            return self._new_bug(BugKind.CRASH, outcome.likeness, variation, outcome)
        baseline = self.baselines.get(variation.plain)
        if baseline and baseline.is_miscounted(variation, outcome):
            key = ", ".join(variation.kinds)
            return self._new_bug(BugKind.WRONG_ANSWER, key, variation, outcome)
        return None

    def _new_bug(self, kind: BugKind, key: str, variation: Variation, outcome: Outcome) -> Bug:
        baseline = self.baselines.get(variation.plain)
        return Bug(kind, key, variation, outcome, baseline, baseline.healthy if baseline else None)

    def _is_new(self, bug: Bug) -> bool:
        """Whether its cause is unknown so far, or is known only from a less realistic machine."""
        if _trust_key(bug) in self.unsteady:
            return False
        if bug.kind is BugKind.WRONG_ANSWER:
            return not self.may_explain(bug.variation)
        known = self._bugs.get(bug.key)
        return not known or bug.variation.realism < known.variation.realism

    def _follows_a_gap(self, bug: Bug) -> bool:
        """Whether a signal came after a call to a driver that is not simulated at all.

        Only a trace sees such calls. A program is not to blame for assuming that such a call
        succeeds, if it always does on real machines.
        """
        if not bug.outcome.crash or bug.outcome.crash.last_words:
            return False
        if (machine := bug.outcome.machine) not in self.unanswered:
            used = self._lab.run(bug.variation.description, traced=True).used
            calls = (each for each in used if each.kind is UsedKind.DRIVER_CALL and each.is_gap)
            self.unanswered[machine] = [f"{call.place}: {call.name}" for call in calls]
        return bool(self.unanswered[machine])

    def _has_sound_control(self, bug: Bug) -> bool:
        """Whether the program counts right with as many plain GPUs and the same software.

        If not, the variation is not to blame. Programs often word one GPU differently, and
        shrinking may take away a tool that the program needs.
        """
        if bug.kind is not BugKind.WRONG_ANSWER or not bug.baseline:
            return True
        description = bug.variation.description
        plain = bug.variation.plain.with_gpus(min(own_gpus(description), USUAL_GPUS))
        control = {key: value for key, value in plain.items() if key in description}
        if control == bug.variation.plain.with_gpus(USUAL_GPUS):
            return True
        if (name := in_one_line(control)) not in self._controls:
            self._controls[name] = self._lab.run(control)
        bug.healthy = self._controls[name]
        expected = replace(bug.variation, description=control, rule=CountRule.SAME)
        is_answered = bug.healthy.kind is bug.baseline.healthy.kind
        return is_answered and not bug.baseline.is_miscounted(expected, bug.healthy)

    def _same_cause(self, bug: Bug, description: Description, outcome: Outcome) -> Bug | None:
        again = self._bug_in(bug.variation.on(description), outcome)
        if not again or again.kind is not bug.kind:
            return None
        if bug.kind is BugKind.CRASH:
            return again if again.key == bug.key else None
        return replace(again, key=bug.key)

    def _comes_again(self, bug: Bug, times: int) -> bool:
        for description, outcome in self._lab.each([bug.variation.description] * times, dict):
            if not self._same_cause(bug, description, outcome):
                if outcome.exit_status is not None:
                    what = bug.summary if bug.kind is BugKind.CRASH else _COUNT
                    self.unsteady[_trust_key(bug)] = what
                return False
        return True

    def _shrink(self, bug: Bug) -> None:
        smaller = [bug]

        def first_that_keeps(candidates: Iterable[Description]) -> Description | None:
            if bug.kind is BugKind.WRONG_ANSWER:
                candidates = filter(own_gpus, candidates)
            for description, outcome in self._lab.each(candidates, dict):
                again = self._same_cause(bug, description, outcome)
                if again and self._has_sound_control(again) and not self._follows_a_gap(again):
                    smaller.append(again)
                    return description
            return None

        for _ in shrink(bug.variation.description, first_that_keeps):
            pass
        if self._comes_again(smallest := smaller[-1], 1):
            self._bugs[bug.key] = replace(smallest, is_shrunk=True)
        else:
            bug.is_shrunk = True

    def _smallest_that_stalls(self, variation: Variation) -> tuple[Variation, bool]:
        """Shrink a machine on which the command stalls, and say whether the shrinking finished."""

        def first_that_stalls(candidates: Iterable[Description]) -> Description | None:
            outcomes = self._lab.each(candidates, dict)
            return next((each for each, o in outcomes if o.kind is OutcomeKind.HANG), None)

        for description in shrink(variation.description, first_that_stalls):
            variation = variation.on(description)
            if not self._lab.has_time_to_spare:
                return variation, False
        return variation, True


def _trust_key(bug: Bug) -> str:
    return _COUNT if bug.kind is BugKind.WRONG_ANSWER else bug.key


def _waits_for_ever(variation: Variation, outcome: Outcome) -> bool:
    """Whether the run hung. A second call to the hung tool shows that the first timed out."""
    tool = hung_tool(variation)
    calls = [call for call in outcome.calls if call.split()[0] == tool]
    return outcome.kind is OutcomeKind.HANG and len(calls) <= 1
