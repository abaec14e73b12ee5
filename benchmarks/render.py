"""A first render must grow no faster than the number of files: 64 partitions against 8 GPUs."""

from collections.abc import Iterator
from pathlib import Path

from measure import Row, interleave, main

from e2e_harness.machine.description import load_machine
from e2e_harness.machine.entries import write_tree
from e2e_harness.machine.render import render


def rows(scratch: Path) -> Iterator[Row]:
    """The two are rendered in turns, so neither finds its own tree remembered."""
    whole = load_machine("mi300x-x8")
    gpus = [{"model": "mi300x", "count": 8, "partition": "cpx"}]
    split = load_machine({"extends": "mi300x-x8", "gpus": gpus})
    growth = len(render(split)) / len(render(whole))
    folders = (scratch / str(number) for number in range(1000))
    ours, peer = interleave(
        lambda: write_tree(render(split), next(folders)),
        lambda: write_tree(render(whole), next(folders)),
        rounds=7,
        warm_up=False,
    )
    yield Row("first render of 64 partitions, to disk", ours, peer, "8 GPUs", growth)


if __name__ == "__main__":
    main(rows)
