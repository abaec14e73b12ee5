"""Lead a hunt through plain machines, one variation of each kind, and then less likely ones."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from e2e_harness.base.errors import BadInput
from e2e_harness.explore.hunt.baseline import Baseline, baseline_of, is_like
from e2e_harness.explore.hunt.causes import Causes
from e2e_harness.explore.hunt.faults import faults_on, hung_tool, targets_of
from e2e_harness.explore.hunt.findings import Bug
from e2e_harness.explore.hunt.lab import BudgetSpent, Lab
from e2e_harness.explore.hunt.variations import (
    USUAL_GPUS,
    Description,
    PlainMachine,
    Realism,
    Variation,
    combinations,
    in_rounds,
    plain_machines,
    variations,
)
from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.trials import started_nowhere
from e2e_harness.explore.waiting import ending_with
from e2e_harness.machine.vendor import vendors

_COMBINATIONS = 60  # for each vendor
_SHRINK_FROM = 0.6  # after this share of the budget, findings are shrunk even in the first round


class Hunt:
    """Chooses the machines to try. The lab runs them, and `causes` judges the outcomes."""

    def __init__(
        self, lab: Lab, seed: int, count: str | None = None, rank: Realism = Realism.RECORDED
    ) -> None:
        self.lab = lab
        self.rank = rank  # the least realistic that is a finding
        self.causes = Causes(lab)
        self.is_complete = False  # it tried all that it had before the budget ended
        self.has_varied = False  # some variation had a verdict
        self.untried: dict[tuple[PlainMachine, str], None] = {}  # kinds with no verdict yet
        self.on_plain_machines: list[tuple[Variation, Outcome]] = []
        self.gaps: dict[str, None] = {}  # why trials had no verdict, each once
        self.notes: dict[str, None] = {}
        self._count = count
        self._needs_folder = False
        self._chance = random.Random(seed)

    @property
    def baselines(self) -> list[Baseline]:
        return list(self.causes.baselines.values())

    @property
    def findings(self) -> list[Bug]:
        return [bug for bug in self._bugs() if bug.variation.realism <= self.rank]

    @property
    def less_likely(self) -> list[Bug]:
        return [bug for bug in self._bugs() if bug.variation.realism > self.rank]

    def run(self) -> None:
        """Hunt until the budget or the variations end. After Ctrl-C the findings so far stand."""
        with ending_with(self.lab.close):
            try:
                with suppress(BudgetSpent):
                    self._survey()
                    self._search()
                    self.is_complete = True
                self.causes.settle_hangs(wait=True)
            except KeyboardInterrupt:
                self.causes.settle_hangs(wait=False)
                raise

    def _bugs(self) -> list[Bug]:
        return [replace(bug, needs_folder=self._needs_folder) for bug in self.causes.bugs]

    def _try_elsewhere(self, description: Description, here: Sequence[Outcome]) -> None:
        """Learn whether a scenario must enter this folder, as one for `python -m mine` must."""
        self._needs_folder = not is_like(self.lab.run(description, elsewhere=True), here)

    def _survey(self) -> None:
        """For each vendor, find a model that the program sees."""
        first = self.lab.open({})
        if not first.started and first.kind is OutcomeKind.NOT_SIMULATED:
            raise started_nowhere(first, self.lab.trial.argv)
        candidates = [plain_machines(vendor) for vendor in vendors()]
        without_gpus = {}
        for plain, *_ in filter(None, candidates):
            outcome = self.lab.run(software) if (software := plain.with_gpus(0)) else first
            without_gpus[plain.vendor] = self._keep(plain, 0, outcome)
        for models in itertools.zip_longest(*candidates):
            seen = {plain.vendor for plain in self.causes.baselines}
            unseen = [plain for plain in models if plain and plain.vendor not in seen]
            for plain, healthy in list(self.lab.each(unseen, lambda p: p.with_gpus(USUAL_GPUS))):
                runs = without_gpus[plain.vendor], self._keep(plain, USUAL_GPUS, healthy)
                if baseline := baseline_of(self.lab, plain, runs, self._count, self._keep):
                    self.causes.baselines[plain] = baseline
        if not any(outcome.started for _, outcome in self.on_plain_machines):
            raise started_nowhere(first, self.lab.trial.argv)
        self._drop_vendors_that_it_skips()
        if self._count and self.baselines and not any(each.reader for each in self.baselines):
            healthy = self.baselines[0].healthy
            remedy = f"Compare it with the output of:\n  {healthy.rerun}"
            raise BadInput("--count matches nothing that rises in step with the GPUs", remedy)

    def _drop_vendors_that_it_skips(self) -> None:
        """Drop each vendor whose cards the program only mentions, as in "skipping card0".

        Such lines rise with the GPUs too. A machine with only a BMC tells them from a real count,
        because it adds one such line while the real count stays 0.
        """
        readers = {each.plain: each.reader for each in self.baselines if each.reader}
        if len(readers) < 2:
            return
        bmc_alone = self.lab.run({"displays": ["aspeed"]})
        takes_bmc = {plain for plain in readers if readers[plain].reads_one(bmc_alone)}
        for plain in takes_bmc if len(takes_bmc) < len(readers) else ():
            del self.causes.baselines[plain]

    def _keep(self, plain: PlainMachine, gpus: int, outcome: Outcome) -> Outcome:
        variation = Variation(plain, plain.with_gpus(gpus), plain.in_words(gpus))
        self.on_plain_machines.append((variation, outcome))
        self._note(outcome)
        return outcome

    def _search(self) -> None:
        if not self.baselines:
            self._consider_crashes_on_gpus()
            return
        self.lab.expect_runs_of(max(baseline.healthy.seconds for baseline in self.baselines))
        plains = [baseline.plain for baseline in self.baselines]
        rows = [variation for plain in plains for variation in variations(plain)]
        self.untried = dict.fromkeys((each.plain, each.kinds[0]) for each in rows)
        self._try_elsewhere(plains[0].with_gpus(USUAL_GPUS), self.baselines[0].with_gpus)
        faults = self._faults()
        first, again, second, last = in_rounds(rows, self._chance)
        for variation, outcome in self.on_plain_machines:
            if outcome.kind is not OutcomeKind.HANG or variation.plain in plains:
                self.causes.consider(variation, outcome)

        self._try([*first, *faults[Realism.STATE]], is_first_round=True)
        self._try(_in_turns(again, second, faults[Realism.RECORDED]))
        self._try(last)
        combined = [
            itertools.islice(combinations(plain, self._chance), _COMBINATIONS) for plain in plains
        ]
        in_turns = _in_turns(*map(list, combined))
        fresh = (each for each in in_turns if not self.causes.may_explain(each))
        self._try(_in_turns(fresh, faults[Realism.POSSIBLE]))
        if self.rank is Realism.INVENTED:
            self._try(faults[Realism.INVENTED])

    def _consider_crashes_on_gpus(self) -> None:
        """Report the crashes that happen only on machines with a GPU, though it shows no count."""
        runs = self.on_plain_machines
        anyway = {outcome.likeness for each, outcome in runs if "gpus" not in each.description}
        for variation, outcome in runs:
            if outcome.kind is OutcomeKind.CRASH and outcome.likeness not in anyway:
                if not self.causes.bugs:
                    self._try_elsewhere(variation.description, [outcome])
                self.causes.consider(variation, outcome)
        self.causes.shrink_all()

    def _faults(self) -> dict[Realism, list[Variation]]:
        """The faults on what the program uses, by rank. Those that hang a tool start at once."""
        found: dict[Realism, list[Variation]] = {realism: [] for realism in Realism}
        for baseline in self.baselines:
            plain = baseline.plain
            traced = self.lab.run(plain.with_gpus(1), traced=True)
            self._note(traced)
            targets = list(targets_of(traced))
            baseline.functions = [target.name for target in targets if target.library]
            for variation in faults_on(targets, plain):
                tool = hung_tool(variation)
                if not tool:
                    found[variation.realism].append(variation)
                elif variation.realism <= self.rank:
                    self.causes.watch_for_hang(variation, tool)
        self._chance.shuffle(found[Realism.POSSIBLE])
        return found

    def _try(self, planned: Iterable[Variation], *, is_first_round: bool = False) -> None:
        for variation, outcome in self.lab.each(planned, lambda each: each.description):
            self._note(outcome)
            if variation.kinds and outcome.kind is not OutcomeKind.NOT_SIMULATED:
                self.has_varied = True
                self.untried.pop((variation.plain, variation.kinds[0]), None)
            self.causes.consider(variation, outcome)
            if not is_first_round or self.lab.share_spent > _SHRINK_FROM:
                self.causes.shrink_all()
        self.causes.shrink_all()

    def _note(self, outcome: Outcome) -> None:
        self.notes.update(dict.fromkeys(outcome.notes))
        if outcome.kind is OutcomeKind.NOT_SIMULATED and outcome.likeness:
            self.gaps[outcome.summary] = None


def _in_turns(*sources: Iterable[Variation]) -> Iterator[Variation]:
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sources)))
