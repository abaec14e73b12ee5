"""Find out what a program does on plain machines: which vendors it sees, and how it counts."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from e2e_harness.explore.hunt.counts import STREAMS, CountReader, learn, without_colour
from e2e_harness.explore.hunt.lab import Lab
from e2e_harness.explore.hunt.variations import (
    USUAL_GPUS,
    CountRule,
    PlainMachine,
    Variation,
    right_counts,
)
from e2e_harness.explore.outcome import Outcome, OutcomeKind

_ANSWERED = (OutcomeKind.OK, OutcomeKind.FAILURE)
_MORE_SIZES = (2, 5, USUAL_GPUS, 0)  # the last two again, to see what varies by itself
_SMALLER_SIZES = (2, USUAL_GPUS, 4)  # for a program that has already gone wrong with five


@dataclass
class Baseline:
    """What the program does on the plain machines of a vendor that it sees."""

    plain: PlainMachine
    with_gpus: Sequence[Outcome]  # the first had the usual number
    without_gpus: Sequence[Outcome]
    reader: CountReader | None
    is_steady: bool  # two runs on one machine print the same
    program: str = ""  # its name, which may be that of a tool
    functions: Sequence[str] = ()  # those of simulated libraries that a trace saw it call

    @property
    def healthy(self) -> Outcome:
        return self.with_gpus[0]

    def is_miscounted(self, variation: Variation, outcome: Outcome) -> bool:
        right = right_counts(variation)
        if outcome.kind not in _ANSWERED or variation.rule is CountRule.ANY:
            return False
        asked = {*self.functions, *(call.split()[0] for call in outcome.calls)}
        asks_a_blind_tool = asked.intersection(variation.blind) - {self.program}
        if asks_a_blind_tool or variation.rule is CountRule.NO_MORE:
            return bool(self.reader and self.reader.claimed(outcome) not in (0, *right))
        if right[0] == 0:
            return False
        if self.sees_none(outcome):
            return True
        return bool(self.reader and not self.reader.reads(outcome, right))

    def sees_none(self, outcome: Outcome) -> bool:
        """Whether it answers as it does with no GPU. This needs no count."""
        none, healthy, now = map(self._gist, (self.without_gpus[0], self.healthy, outcome))
        return now == none != healthy or self._has_the_words_for_none(outcome)

    def telling_words(self) -> tuple[set[str], set[str]]:
        """Find the words that only the runs with GPUs all print, and likewise for those without."""
        some, none = (
            [set(_words(o)) for o in runs] for runs in (self.with_gpus, self.without_gpus)
        )
        return set.intersection(*some).difference(*none), set.intersection(*none).difference(*some)

    def _has_the_words_for_none(self, outcome: Outcome) -> bool:
        """Whether its words are those for no GPU. Others may vary, such as the name of the OS."""
        of_gpus, of_none = self.telling_words()
        none, words = self.without_gpus[0], _words(outcome)
        if outcome.exit_status != none.exit_status or of_gpus.intersection(words):
            return False
        if of_none:
            return of_none.issubset(words)
        return bool(of_gpus) and len(words) == len(_words(none))

    def _gist(self, outcome: Outcome) -> tuple[object, ...]:
        texts = (getattr(outcome, stream) for stream in STREAMS)
        return outcome.exit_status, *(t if self.is_steady else _masked(t) for t in texts)


def baseline_of(
    lab: Lab,
    plain: PlainMachine,
    first: Sequence[Outcome],
    pattern: str | None,
    keep: Callable[[PlainMachine, int, Outcome], Outcome],
) -> Baseline | None:
    """Learn how the program shows these GPUs. Return None if it does not see them.

    `first` has the runs with no GPU and with three. `keep` is given each further run.
    """
    none, healthy = first
    is_alike = (healthy.kind, healthy.likeness) == (none.kind, none.likeness)
    if healthy.kind not in _ANSWERED or is_alike:
        return None
    more = {gpus: keep(plain, gpus, run) for gpus, run in lab.each(_MORE_SIZES, plain.with_gpus)}
    runs = [(USUAL_GPUS, healthy), *((gpus, more[gpus]) for gpus in more if gpus)]
    is_steady = healthy.likeness == more[USUAL_GPUS].likeness and none.likeness == more[0].likeness
    reader = learn(runs, pattern)
    if not reader and more[2].likeness != healthy.likeness:
        runs.append((4, keep(plain, 4, lab.run(plain.with_gpus(4)))))
        reader = learn([run for run in runs if run[0] in _SMALLER_SIZES], pattern)
    answered = [outcome for _, outcome in runs if outcome.kind in _ANSWERED]
    program = os.path.basename(lab.trial.argv[0])
    baseline = Baseline(plain, answered, [none, more[0]], reader, is_steady, program)
    return baseline if reader or is_steady or any(baseline.telling_words()) else None


def is_like(outcome: Outcome, runs: Sequence[Outcome]) -> bool:
    """Whether it ends as the first run did, with as many words, and all that the runs share."""
    words, shared = _words(outcome), set.intersection(*(set(_words(run)) for run in runs))
    first = runs[0].exit_status, len(_words(runs[0]))
    return (outcome.exit_status, len(words)) == first and shared.issubset(words)


def _words(outcome: Outcome) -> list[str]:
    return _masked(f"{outcome.stdout}\n{outcome.stderr}").split()


def _masked(text: str) -> str:
    return re.sub(r"\d+", "N", without_colour(text))
