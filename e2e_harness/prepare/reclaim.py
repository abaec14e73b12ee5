"""End what dead runs of this harness left behind, and remove their folders."""

from contextlib import suppress

from e2e_harness.prepare.notices import say, warn
from e2e_harness.processes.dead_runs import Orphans, process_name
from e2e_harness.processes.runs import Run, recorded_runs
from e2e_harness.processes.trees import GRACE_SECONDS, end_processes


def reclaim(*, dry_run: bool = False, grace: float = GRACE_SECONDS) -> None:
    """Clean up after each dead run. What cannot be ended is a warning, and is tried next time."""
    runs = recorded_runs()
    if not runs:
        say("reclaim", "nothing is left of earlier runs")
    for run in runs:
        if run.is_alive():
            say("reclaim", f"sparing run {run.id}, which is alive")
            continue
        orphans = Orphans(run)
        for name in map(process_name, orphans.find()):
            say("reclaim", f"{'would end' if dry_run else 'ending'} {name} of run {run.id}")
        if dry_run:
            say("reclaim", f"would remove {run.folder}")
        elif left := end_processes(orphans.find, grace):
            warn("reclaim", f"could not end {', '.join(map(process_name, left))} of run {run.id}")
        else:
            _remove(run)


def _remove(run: Run) -> None:
    with suppress(OSError):
        run.remove()
    if run.folder.exists():
        warn("reclaim", f"could not remove {run.folder}")
    else:
        say("reclaim", f"removed {run.folder}")
