"""Run one command on every catalog machine, and group the machines by what it did.

  e2e-harness sweep -- ./mycli detect
  e2e-harness sweep --machine 'mi3*,wsl2' --machine ours.yaml --timeout 30 -- mycli info
  e2e-harness sweep --strict --overlay . --out e2e-results -m w7900,no-gpu -- cargo test

Crashes and hangs come first. Each group has the `exec` line that repeats it, and a scenario to
paste. Exits 1 on a crash or a hang, 5 if no machine could answer the command's calls, and 125 if
the harness itself failed on some machine. With --strict it exits 1 on any outcome but ok.
"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from e2e_harness.base.errors import ExitStatus
from e2e_harness.cli.options import add_sandbox, count, refuse_zero, seconds, settings_for
from e2e_harness.explore.groups import group
from e2e_harness.explore.machines import choose_machines
from e2e_harness.explore.outcome import FINDINGS, Outcome, OutcomeKind
from e2e_harness.explore.sweep import USUAL_JOBS, Sweep
from e2e_harness.explore.sweep_listing import listing
from e2e_harness.explore.trials import Trial
from e2e_harness.host.real import RealHost
from e2e_harness.report.progress import live_bar
from e2e_harness.report.text import first_line, plural

_FORMAT = 1
_TIMEOUT = 10.0
_STRICT_TIMEOUT = 300.0
_Record = Callable[[Outcome], None]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs="+", metavar="COMMAND", help="after --")
    add(
        *("-m", "--machine", "--machines"),
        action="append",
        default=[],
        metavar="MACHINE",
        help="a catalog name or pattern, a YAML file or a capture; default: the whole catalog",
    )
    add("--skip", action="append", default=[], metavar="MACHINE", help="leave these out")
    add("--strict", action="store_true", help="be a gate: any outcome but ok fails")
    add("--out", type=Path, metavar="DIR", help="write the reports that `run` writes")
    limits = f"default: {_TIMEOUT:g}, or {_STRICT_TIMEOUT:g} with --strict"
    add("--timeout", type=seconds, metavar="SECONDS", help=f"a longer run has hung ({limits})")
    add(
        "-j",
        "--jobs",
        type=count,
        default=USUAL_JOBS,
        metavar="N",
        help="machines at once (default: %(default)s)",
    )
    add_sandbox(parser)
    add("--json", action="store_true", help="print the groups as JSON")


def run(args: argparse.Namespace) -> int:
    refuse_zero(args, "jobs")
    machines = choose_machines(args.machine, args.skip)
    timeout = args.timeout or (_STRICT_TIMEOUT if args.strict else _TIMEOUT)
    trial = Trial(args.command, settings_for(args), timeout, args.isolation)
    sweep = Sweep(trial, machines, args.jobs)
    return run_sweep(sweep, strict=args.strict, out=args.out, as_json=args.json)


def run_sweep(
    sweep: Sweep, *, strict: bool, out: Path | None, lane: str = "", as_json: bool = False
) -> ExitStatus:
    """Run the sweep, print its groups, and write the reports to `out`."""
    failing = set(OutcomeKind) - {OutcomeKind.OK} if strict else FINDINGS
    with _reporting(sweep, out, lane) as record:
        outcomes = _run_showing_progress(sweep, record, failing)
    groups = group(outcomes, sweep.trial.argv, sweep.trial.timeout)
    counts = Counter(outcome.kind for outcome in outcomes)
    isolation = ", ".join(sorted({outcome.isolation for outcome in outcomes} - {""}))
    notes = list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes))

    if as_json:
        about = {"format": _FORMAT, "command": sweep.trial.argv, "isolation": isolation}
        found = {"notes": notes, "groups": [one.to_json() for one in groups]}
        print(json.dumps(about | found, indent=2))
    else:
        for text in listing(groups, strict=strict):
            print(text, end="\n\n")
        for note in notes:
            print(f"note: {note}")
        mode = "" if isolation == RealHost.isolation else f", in {isolation}"
        print(f"{plural(len(outcomes), 'machine')}{mode}: {_tally(counts)}")
        if out:
            print(f"Report: {out / 'report.html'}")

    if not failing.isdisjoint(counts):
        return ExitStatus.FAILED
    if any(outcome.broke for outcome in outcomes):
        return ExitStatus.HARNESS_FAILED
    return ExitStatus.NOTHING_RAN if set(counts) == {OutcomeKind.NOT_SIMULATED} else ExitStatus.OK


def _reporting(sweep: Sweep, out: Path | None, lane: str) -> AbstractContextManager[_Record]:
    if not out:
        return nullcontext(lambda _: None)
    from e2e_harness.explore.reports import reporting

    return reporting(sweep, out, lane)


def _run_showing_progress(
    sweep: Sweep, record: _Record, failing: set[OutcomeKind]
) -> list[Outcome]:
    """Draw a live bar on a terminal, and otherwise print a line for each machine."""
    counts: Counter[OutcomeKind] = Counter()
    machines = sweep.machines
    bar = live_bar(len(machines), sys.stderr)

    def show(finished: list[Outcome]) -> None:
        for outcome in finished:
            record(outcome)
            counts[outcome.kind] += 1
            if not bar:
                line = f"{first_line(outcome.machine)}: {outcome.kind.in_words}"
                print(f"[{counts.total()}/{len(machines)}] {line}", file=sys.stderr, flush=True)
        if bar:
            red = not failing.isdisjoint(counts)
            bar.draw(counts.total(), _tally(counts), sweep.running.copy(), failing=red)

    try:
        return sweep.run(show)
    finally:
        if bar:
            bar.stop()


def _tally(counts: Mapping[OutcomeKind, int]) -> str:
    return ", ".join(f"{counts[kind]} {kind.in_words}" for kind in OutcomeKind if counts.get(kind))
