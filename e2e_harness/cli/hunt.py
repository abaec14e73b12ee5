"""Find machines that crash a command, hang it, or change the number of GPUs that it shows.

  e2e-harness hunt -- ./mycli detect
  e2e-harness hunt --budget 20 --count 'found (\\d+) devices' --out findings -- mycli info

It learns how the output shows the GPU count, varies what must not matter, and breaks what the
command reads. Each finding is shrunk, and has a scenario that fails until the bug is fixed.
Exits 1 with findings, 0 with none, and 5 if it checked nothing, as when it never saw a GPU.
"""

import argparse
import json
import math
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from e2e_harness.base.errors import BadInput, ExitStatus
from e2e_harness.cli.options import add_sandbox, count, refuse_zero, seconds, settings_for
from e2e_harness.explore.hunt import reports
from e2e_harness.explore.hunt.lab import Budget, Lab
from e2e_harness.explore.hunt.search import Hunt
from e2e_harness.explore.hunt.variations import Realism
from e2e_harness.explore.hunt.verdict import notes_on, verdict_of
from e2e_harness.explore.trials import MOST_JOBS, Trial
from e2e_harness.report.progress import in_colour, live_bar
from e2e_harness.report.text import duration, first_line, plural, visible

_FORMAT = 1
_BUDGET = 60.0
_LIMITS = 12.0, 35.0  # programs often wait 10 or 30 seconds for a tool, and then give up
_LIMITS_SHARE = 0.6  # of the budget
_PROGRESS_SECONDS = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs="+", metavar="COMMAND", help="after --")
    usual = f"default: {_BUDGET:g}, or no limit with --trials"
    add("--budget", type=seconds, metavar="SECONDS", help=f"end after this long ({usual})")
    add("--trials", type=count, metavar="N", help="end after this many runs, under any load")
    add("--seed", type=count, default=0, metavar="N", help="the order of trials (default: 0)")
    add("--count", metavar="REGEX", help="its group is the GPU count, or it matches once for each")
    add(
        "--rank",
        choices=[str(realism) for realism in Realism],
        default=str(Realism.RECORDED),
        help="the least realistic fault that makes a finding (default: %(default)s)",
    )
    limits = "default: {:g} to {:g}, by the budget".format(*_LIMITS)
    add("--timeout", type=seconds, metavar="SECONDS", help=f"a longer run has hung ({limits})")
    add("-j", "--jobs", type=count, metavar="N", help="trials at once (default: cores plus one)")
    add_sandbox(parser)
    add("--out", type=Path, metavar="DIR", help="write the reports and a feature file")
    add("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    hunt = _planned(args)
    if args.out:
        from e2e_harness.report.write import writing_to  # slow to import

        with writing_to(args.out):  # refuse a bad folder before the budget is spent
            args.out.mkdir(parents=True, exist_ok=True)
    with suppress(KeyboardInterrupt), _showing_progress(hunt):
        hunt.run()
    trial, status = hunt.lab.trial, _status(hunt)
    verdict, notes = verdict_of(hunt), list(notes_on(hunt, args.count))
    if args.json:
        about = {"format": _FORMAT, "command": trial.argv, "seed": args.seed}
        found = {
            "trials": hunt.lab.trials,
            "vendors": [baseline.plain.vendor for baseline in hunt.baselines],
            "findings": [bug.to_json(trial) for bug in hunt.findings],
            "less_likely": [bug.to_json(trial) for bug in hunt.less_likely],
            "notes": notes,
        }
        print(json.dumps(about | found, indent=2))
        print(verdict, file=sys.stderr)
    else:
        _print_findings(hunt)
        print(visible("\n".join([*(f"note: {note}" for note in notes), verdict])))
    if args.out:
        reports.write_reports(hunt.findings, trial, args.out, verdict, status == ExitStatus.OK)
        print(f"Report: {args.out / 'report.html'}", file=sys.stderr if args.json else sys.stdout)
    return status


def _status(hunt: Hunt) -> int:
    if hunt.findings:
        return ExitStatus.FAILED
    if hunt.lab.broke:
        return ExitStatus.HARNESS_FAILED
    return ExitStatus.OK if hunt.has_varied else ExitStatus.NOTHING_RAN


def _planned(args: argparse.Namespace) -> Hunt:
    refuse_zero(args, "jobs", "trials")
    try:
        re.compile(args.count or "")
    except re.error as error:
        remedy = r"Write one such as 'found (\d+) GPUs' or '^GPU \d'."
        raise BadInput(f"--count is not a regular expression: {error}", remedy) from None
    budget = Budget(args.budget or (math.inf if args.trials else _BUDGET), args.trials or math.inf)
    timeout = args.timeout or min(max(_LIMITS[0], _LIMITS_SHARE * budget.seconds), _LIMITS[1])
    trial = Trial(args.command, settings_for(args), timeout, args.isolation)
    lab = Lab(trial, budget, args.jobs or min((os.cpu_count() or 1) + 1, MOST_JOBS))
    return Hunt(lab, args.seed, args.count, Realism[args.rank.upper()])


@contextmanager
def _showing_progress(hunt: Hunt) -> Iterator[None]:
    """Draw a bar of the budget on a terminal, and otherwise print a line now and then."""
    lab, bar, lines = hunt.lab, live_bar(100, sys.stderr), 0

    def show() -> None:
        nonlocal lines
        tally = f"{plural(lab.trials, 'trial')}, {plural(len(hunt.findings), 'finding')}"
        if bar:
            bar.draw(min(int(100 * lab.share_spent), 100), tally, {}, failing=bool(hunt.findings))
        elif lab.seconds >= lines * _PROGRESS_SECONDS:
            lines = int(lab.seconds // _PROGRESS_SECONDS) + 1
            print(f"[{duration(lab.seconds)}] {tally}", file=sys.stderr, flush=True)

    lab.on_progress = show
    try:
        yield
    finally:
        if bar:
            bar.stop()


def _print_findings(hunt: Hunt) -> None:
    for bug in hunt.findings:
        heading = in_colour(bug.kind.replace("-", " ").upper(), "red")
        print(f"{heading}: {first_line(bug.summary, 1000)}")
        body = "\n".join(reports.describe(bug, hunt.lab.trial))
        print(textwrap.indent(visible(body), "  "), end="\n\n")
    if hunt.less_likely:
        print("Under less realistic faults (--rank makes these findings):")
        for bug in hunt.less_likely:
            print(f"  {first_line(bug.summary)}\n    $ {visible(bug.outcome.rerun)}")
        print()
