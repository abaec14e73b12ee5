"""Run one command on a machine, and list the paths, tools, libraries and driver calls it used.

  e2e-harness trace w7900 -- ./mycli detect
  e2e-harness trace h100-x8 --json -- python -m gpustat

Each is listed as missing, simulated or the host's. The trace goes to stdout, and the command's own
output to stderr. Ctrl-C ends the command, and prints the trace so far. The exit status is the
command's, or 124 if it ran out of time, or 125 if it asked for something that is not simulated.
"""

import argparse
import json
import signal
import sys
from collections import Counter

from e2e_harness.base.errors import ExitStatus
from e2e_harness.cli.options import add_machine, add_sandbox, add_seconds, settings_for
from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.trace_listing import listing
from e2e_harness.explore.trials import Trial
from e2e_harness.explore.usage import Origin
from e2e_harness.host.command import as_shell_status
from e2e_harness.report.text import encodable, first_line, map_texts, visible

_FORMAT = 1
_TIMEOUT = 60.0
_TIMED_OUT = 124  # as timeout(1) has it


def configure(parser: argparse.ArgumentParser) -> None:
    add_machine(parser)
    parser.add_argument("command", nargs="+", metavar="COMMAND", help="after --")
    add_seconds(parser, "--timeout", _TIMEOUT, "end the command after this long")
    add_sandbox(parser)
    parser.add_argument("--all", action="store_true", help="list each path, and fold none")
    parser.add_argument("--json", action="store_true", help="print the whole trace as JSON")


def run(args: argparse.Namespace) -> int:
    trial = Trial(args.command, settings_for(args), args.timeout, args.isolation, traced=True)
    usual = signal.signal(signal.SIGINT, lambda *_: trial.stop.set())
    try:
        outcome = trial.on(args.machine)
    finally:
        signal.signal(signal.SIGINT, usual)
    if not outcome.started:
        print(f"e2e-harness: {outcome.summary}", file=sys.stderr)
        return outcome.exit_status or ExitStatus.HARNESS_FAILED
    if trial.stop.is_set():
        outcome = outcome._replace(summary="interrupted")
    if args.json:
        print(json.dumps(map_texts(encodable, _as_json(args.command, outcome)), indent=2))
    else:
        _print(outcome, folded=not args.all)
    return ExitStatus.INTERRUPTED if trial.stop.is_set() else _status(outcome)


def _print(outcome: Outcome, *, folded: bool) -> None:
    for output in filter(None, (outcome.stdout, outcome.stderr)):
        print(visible(output).rstrip("\n"), end="\n\n", file=sys.stderr, flush=True)
    for line in listing(outcome.used, folded=folded):
        print(line)
    for note in outcome.notes:
        print(f"note: {visible(note)}")
    counts = Counter(each.origin for each in outcome.used)
    tally = "{:,} missing, {:,} simulated, {:,} the host's".format(*(counts[o] for o in Origin))
    print(f"In {outcome.isolation}: {tally}; {first_line(outcome.summary, 1000)}")


def _as_json(command: list[str], outcome: Outcome) -> dict[str, object]:
    return {
        "format": _FORMAT,
        "command": command,
        "machine": outcome.machine,
        "isolation": outcome.isolation,
        "outcome": outcome.kind,
        "summary": outcome.summary,
        "exit_status": outcome.exit_status,
        "stdout": outcome.stdout,
        "stderr": outcome.stderr,
        "notes": outcome.notes,
        "used": [each._asdict() for each in outcome.used],
    }


def _status(outcome: Outcome) -> int:
    if outcome.kind is OutcomeKind.NOT_SIMULATED:
        return ExitStatus.HARNESS_FAILED
    if outcome.exit_status is None:
        return _TIMED_OUT
    return as_shell_status(outcome.exit_status)
