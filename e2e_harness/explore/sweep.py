"""Run one trial on many machines at once."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2e_harness.explore.outcome import Outcome
from e2e_harness.explore.trials import MOST_JOBS, REAL_MACHINE, Trial, started_nowhere
from e2e_harness.explore.waiting import as_they_end, ending_with

_FEWEST_JOBS = 4  # so that a machine that hangs does not hold up a small host
USUAL_JOBS = min(max(os.cpu_count() or 1, _FEWEST_JOBS), MOST_JOBS)


class Sweep:
    """A trial, and the machines to run it on."""

    def __init__(self, trial: Trial, machines: Sequence[str], jobs: int) -> None:
        self.trial = trial
        self.machines = machines
        self.running: dict[str, float] = {}  # each machine that is up, with its monotonic start
        self._jobs = jobs

    def run(self, show: Callable[[list[Outcome]], None]) -> list[Outcome]:
        """One outcome for each machine, in their order. Ctrl-C ends every machine that is up.

        `show` is called often, from this thread, with the outcomes that are new since last time.
        A command that started nowhere is an error, not a finding.
        """
        _render_ahead([name for name in self.machines if name != REAL_MACHINE])
        pool = ThreadPoolExecutor(self._jobs)

        def end_all() -> None:
            self.trial.stop.set()
            pool.shutdown(cancel_futures=True)

        with ending_with(end_all):
            futures = [pool.submit(self._try, machine) for machine in self.machines]
            for ended in as_they_end(futures):
                show([ended.result()] if ended else [])
        outcomes = [future.result() for future in futures]
        if not any(outcome.started for outcome in outcomes):
            raise started_nowhere(outcomes[0], self.trial.argv)
        return outcomes

    def _try(self, machine: str) -> Outcome:
        self.running[machine] = time.monotonic()
        try:
            return self.trial.on(machine)
        finally:
            del self.running[machine]


def _render_ahead(machines: Sequence[str]) -> None:
    if machines and sys.platform == "linux":
        from e2e_harness.host.image import build_images

        build_images(machines, Path.cwd())
