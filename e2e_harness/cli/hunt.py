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
from e2e_harness.explore.outcome import OutcomeKind
from e2e_harness.explore.trials import MOST_JOBS, Trial
from e2e_harness.machine.vendor import vendors
from e2e_harness.report.progress import in_colour, live_bar
from e2e_harness.report.text import duration, first_line, plural, visible

_FORMAT = 1
_BUDGET = 60.0
_LIMITS = 12.0, 35.0  # programs often wait 10 or 30 seconds for a tool, and then give up
_LIMITS_SHARE = 0.6  # of the budget
_PROGRESS_SECONDS = 5
_MOST_LINES = 5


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
        _make_folder(args.out)
    with suppress(KeyboardInterrupt), _showing_progress(hunt):
        hunt.run()
    trial, status = hunt.lab.trial, _status(hunt)
    verdict, notes = _verdict(hunt), list(_notes(hunt, args.count))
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


def _make_folder(out: Path) -> None:
    """Refuse a folder that cannot be made now, before the hunt has spent its budget."""
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"--out {out}: {error.strerror}", "Name a folder to write in.") from None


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


def _notes(hunt: Hunt, pattern: str | None) -> Iterator[str]:
    """Say what the hunt could not judge, so that nobody trusts a clean result too far."""
    for baseline in hunt.baselines:
        if not baseline.reader:
            title = vendors()[baseline.plain.vendor].title
            cause = "--count does not" if pattern else "nothing in its output was seen to"
            yield (
                f"{cause} rise in step with {title} GPUs, so only an answer like that for no GPU"
                " was taken as wrong. Say with --count how it shows their number."
            )
    for what in hunt.causes.unsteady.values():
        yield f"this varies from run to run on one machine, so it is no finding: {what}"
    for plain in dict.fromkeys(plain for plain, _ in hunt.untried):
        kinds = ", ".join(kind for own, kind in hunt.untried if own == plain)
        yield f"on {vendors()[plain.vendor].title} GPUs, these were not varied: {kinds}"
    for kind, when in dict.fromkeys((kind, each.when) for kind, each in hunt.causes.unconfirmed):
        yield f"the hunt ended before it could confirm a {kind.replace('-', ' ')} when {when}"
    yield from (f"some machines had no verdict: {gap}" for gap in hunt.gaps)
    for call in dict.fromkeys(calls[0] for calls in hunt.causes.unanswered.values() if calls):
        yield f"a crash is no finding, since it followed a driver call with no answer: {call}"
    yield from hunt.notes


def _verdict(hunt: Hunt) -> str:
    lab = hunt.lab
    spent = f"{plural(lab.trials, 'trial')} in {duration(lab.seconds)}"
    if lab.broke and not hunt.findings:
        return f"{spent}: the harness itself failed on some machines, so they were not checked."
    if hunt.has_varied or hunt.findings:
        titles = " and ".join(vendors()[each.plain.vendor].title for each in hunt.baselines)
        titles = titles.replace(" and ", ", ", max(len(hunt.baselines) - 2, 0))
        seen = f", on {titles} GPUs" if titles else ""
        return f"{spent}{seen}: {plural(len(hunt.findings), 'finding')}"
    if not hunt.is_complete:
        before = "varied anything" if hunt.baselines else "saw a GPU in the output"
        remedy = "Raise --budget or --trials, and see that the command ends by itself."
        return f"{spent}: the hunt ended before it {before}, so nothing was checked.\n{remedy}"
    if hunt.baselines:
        return f"{spent}: no variation had a verdict, so nothing was checked."
    _, last = hunt.on_plain_machines[-1]
    lines = [
        f"{spent}: it never saw a GPU, so nothing was checked.",
        "It must end by itself, and print something that depends on the GPUs.",
        f"On {last.machine}: {last.summary}",
    ]
    if last.kind is not OutcomeKind.NOT_SIMULATED:
        output = f"{last.stdout}\n{last.stderr}".strip().splitlines()
        lines += [f"  | {first_line(line)}" for line in output[-_MOST_LINES:]]
    return visible("\n".join(lines))
