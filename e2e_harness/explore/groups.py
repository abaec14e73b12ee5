"""Group the machines on which a command did the same, and write a scenario for each group."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from e2e_harness.explore.outcome import Outcome, OutcomeKind
from e2e_harness.explore.scenario_steps import (
    LEFT_OUT,
    can_be_expected,
    how_many,
    program_name,
    steps_to_run,
)


class Group(NamedTuple):
    machines: list[str]
    example: Outcome  # the first machine's
    telling: list[str]  # the lines of its stdout that some other group with output lacks
    scenario: str

    def to_json(self) -> dict[str, Any]:
        return {
            "outcome": self.example.kind,
            "summary": self.example.summary,
            "machines": self.machines,
            "exit_status": self.example.exit_status,
            "stdout": self.example.stdout,
            "stderr": self.example.stderr,
            "exec": self.example.rerun,
            "scenario": self.scenario,
        }


def group(outcomes: Sequence[Outcome], argv: Sequence[str], timeout: float) -> list[Group]:
    """Group like outcomes. Groups are in the order of their kinds, then the smallest first."""
    alike: dict[tuple[OutcomeKind, str], list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        alike[outcome.kind, outcome.likeness].append(outcome)
    ordered = sorted(
        alike.values(), key=lambda own: (list(OutcomeKind).index(own[0].kind), len(own))
    )
    printed = [set(own[0].stdout.splitlines()) for own in ordered if own[0].stdout]
    groups_with = Counter(line for lines in printed for line in lines)
    groups = []
    for own in ordered:
        first = own[0]
        lines = [line for line in first.stdout.splitlines() if line.strip()]
        checks = _output_checks(first, groups_with)
        groups.append(
            Group(
                machines=[outcome.machine for outcome in own],
                example=first,
                telling=[line for line in lines if groups_with[line] < len(printed)],
                scenario="\n".join(_scenario(first, argv, checks, timeout)),
            )
        )
    return groups


def _scenario(
    outcome: Outcome, argv: Sequence[str], output_checks: Iterable[str], timeout: float
) -> Iterator[str]:
    """A scenario that expects this outcome. After a crash, a hang or a gap it expects status 0."""
    program, machine = program_name(argv), outcome.machine
    described = machine.startswith("{")
    if outcome.kind is OutcomeKind.HANG:
        yield f"@timeout:{timeout:g}"
    yield f"Scenario: {program} on {'this machine' if described else machine}"
    yield from steps_to_run(machine, argv)
    as_it_was = outcome.kind in (OutcomeKind.OK, OutcomeKind.FAILURE)
    yield f"  Then the exit status should be {outcome.exit_status if as_it_was else 0}"
    if as_it_was:
        yield from (f"  And {check}" for check in output_checks)


def _output_checks(outcome: Outcome, groups_with: Counter[str]) -> Iterator[str]:
    """Steps that tell this output from the other groups', as far as steps can."""
    lines = outcome.stdout.splitlines()
    rarest = min(filter(can_be_expected, lines), key=groups_with.__getitem__, default=None)
    if not outcome.stdout:
        yield "the stdout should be empty"
        complaints = list(filter(can_be_expected, outcome.stderr.splitlines()))
        if complaints and outcome.exit_status:
            yield f'the stderr should contain "{complaints[-1].strip()}"'
    elif rarest and outcome.stdout == f"{rarest.strip()}\n":
        yield f'the stdout should contain exactly "{rarest}"'
    else:
        if rarest:
            yield f'the stdout should contain "{rarest.strip()}"'
        if (not rarest or groups_with[rarest] > 1) and LEFT_OUT not in outcome.stdout:
            count = sum(map(bool, outcome.stdout.split("\n")))  # others print all of this, and more
            yield f'the stdout should have {how_many(count, "line")} matching "."'
