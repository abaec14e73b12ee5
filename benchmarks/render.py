"""A first render must grow no faster than the number of files: 64 partitions against 8 GPUs."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from measure import HARNESS, Row, Work, command, interleave, main

from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render.host_root import render

WHOLE = "mi300x-x8"
SPLIT = "{extends: mi300x-x8, gpus: [{model: mi300x, count: 8, partition: cpx}]}"


def rows(scratch: Path) -> Iterator[Row]:
    """Each render is a new process that writes a new folder, with an empty cache."""
    split = scratch / "split.yaml"
    split.write_text(SPLIT, encoding="utf-8")
    folders = (scratch / str(number) for number in itertools.count())

    def first_render(machine: str | Path) -> Work:
        def work() -> None:
            env = os.environ | {"E2E_CACHE_DIR": str(next(folders))}
            command([HARNESS, "render", machine, next(folders)], env=env)()

        return work

    growth = len(render(load_machine(split))) / len(render(load_machine(WHOLE)))
    ours, peer = interleave(first_render(split), first_render(WHOLE), rounds=5, warm_up=False)
    yield Row("first render of 64 partitions", ours, peer, "8 GPUs", growth)


if __name__ == "__main__":
    main(rows)
