"""Write the closing words of a hunt: the notes on what it could not judge, and its verdict."""

from collections.abc import Iterator

from e2e_harness.explore.hunt.search import Hunt
from e2e_harness.explore.outcome import OutcomeKind
from e2e_harness.machine.vendor import vendors
from e2e_harness.report.text import duration, first_line, plural, visible

_MOST_LINES = 5


def notes_on(hunt: Hunt, pattern: str | None) -> Iterator[str]:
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


def verdict_of(hunt: Hunt) -> str:
    """Say how the hunt ended. If it checked nothing, say why, and what to do."""
    lab = hunt.lab
    spent = f"{plural(lab.trials, 'trial')} in {duration(lab.seconds)}"
    if lab.broke and not hunt.findings:
        return f"{spent}: the harness itself failed on some machines, so they were not checked."
    if hunt.has_varied or hunt.findings:
        titles = [vendors()[each.plain.vendor].title for each in hunt.baselines]
        listed = " and ".join(filter(None, (", ".join(titles[:-1]), *titles[-1:])))
        seen = f", on {listed} GPUs" if titles else ""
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
