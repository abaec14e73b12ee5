"""What the first use of a machine costs. Each round starts from a cache that is wholly empty.

The cache is where a user's would be: in the scratch folder on disk, with its part in memory.
"""

from __future__ import annotations

import itertools
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from measure import HARNESS, QUICK, Row, Work, command, interleave, main, umockdev_run

from e2e_harness.base.folders import USER_ID, remove_tree
from e2e_harness.base.memory_cache import MEMORY_FOLDER
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render.host_root import render

MACHINE = "mi300x-x8"
FAULTS = {
    "a file's fault": "/sys/class/drm/card1/device/mem_info_vram_total: missing",
    "a GPU's fault": "gpu 3: lost",
}
# The catalog of the release, 15df28b.
RELEASED = """
    a100-mig-container bmc-only container-some-gpus dgpu-first driver-absent driver-built-in
    driver-in-tree driver-not-loaded first-gpu-busy gb10 h100-mig h100-x8 igpu-first l40s laptop-apu
    masked mi210-x8-numa4 mi300a mi300x-cpx mi300x-cpx-63 mi300x-dpx-qpx mi300x-vf mi300x-x1
    mi300x-x8 mi308x-cpx mi350p mi350x-x8-bmc no-gpu no-render-group nvidia-hung nvidia-lost
    nvidia-mismatch orders-disagree r9700 scheduler-one-gpu strix-halo suspended three-vendors w7900
    wsl2 wsl2-no-gpu wsl2-not-ready wsl2-nvidia-x2
""".split()  # noqa: SIM905
PEER = "one umockdev-run"


class EmptyCaches:
    """Runs the harness with one new cache after another."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._numbers = itertools.count()
        self._folder = scratch

    def first(self, *words: str) -> Work:
        def work() -> None:
            self._folder = self._scratch / f"cache{next(self._numbers)}"
            self.next(*words)()

        return work

    def next(self, *words: str) -> Work:
        def work() -> None:
            env = os.environ | {"E2E_CACHE_DIR": str(self._folder)}
            command([HARNESS, *words], cwd=self._scratch, env=env, stderr=subprocess.DEVNULL)()

        return work

    def megabytes(self) -> tuple[float, float]:
        """What `du` says of the latest cache: on disk, and in memory."""
        return _du([self._folder]), _du(_in_memory(self._folder))

    def free_memory(self) -> None:
        for cache in self._scratch.glob("cache*"):
            for folder in _in_memory(cache):
                remove_tree(folder)


def rows(scratch: Path) -> Iterator[Row]:
    caches = EmptyCaches(scratch)
    try:
        yield from one_machine(caches, umockdev_run(scratch))
        yield from first_sweep(caches, umockdev_run(scratch))
        yield growth(caches)
    finally:
        caches.free_memory()


def one_machine(caches: EmptyCaches, umockdev: Work) -> Iterator[Row]:
    works = [caches.first("exec", MACHINE, "--", "true")]
    rows = [(f"`exec {MACHINE} -- true`, empty cache", 7.0)]
    for name, fault in FAULTS.items():
        variant = caches.next("exec", f"{{extends: {MACHINE}, faults: {{{fault}}}}}", "--", "true")
        works += [variant, variant]
        rows += [(f"the same with {name} added, first time", 4), ("the same, warm", 1.5)]
    *times, peer, _ = interleave(*works, umockdev, caches.free_memory, rounds=7, warm_up=False)
    for (work, target), ours in zip(rows, times, strict=True):
        yield Row(work, ours, peer, PEER, target)


def first_sweep(caches: EmptyCaches, umockdev: Work) -> Iterator[Row]:
    machines = RELEASED[-3:] if QUICK else RELEASED
    sweep = caches.first("sweep", "--machine", ",".join(machines), "--", "true")
    works = caches.free_memory, lambda: [umockdev() for _ in range(5)], sweep
    _, peers, ours = interleave(*works, rounds=3, warm_up=False)
    yield Row(f"first `sweep -- true` of {len(machines)} machines", ours, peers / 5, PEER, 60)
    on_disk, in_memory = caches.megabytes()
    work = f"its cache, of which {in_memory:.0f} MB is in memory"
    yield Row(work, on_disk + in_memory, 100, "the limit", 1, "MB")


def growth(caches: EmptyCaches) -> Row:
    few, many = (1, 8) if QUICK else (64, 512)
    small, large = (f"{{gpus: [{{model: h100, count: {count}}}]}}" for count in (few, many))
    files = len(render(load_machine(large))) / len(render(load_machine(small)))
    works = (caches.first("exec", machine, "--", "true") for machine in (large, small))
    ours, peer, _ = interleave(*works, caches.free_memory, rounds=3, warm_up=False)
    return Row(f"`exec -- true` on {many} GPUs, empty cache", ours, peer, f"{few} GPUs", files)


def _in_memory(cache: Path) -> list[Path]:
    identity = (cache / f"user-{USER_ID}" / "identity").readlink()
    return list(MEMORY_FOLDER.glob(f"{identity}-*"))


def _du(folders: list[Path]) -> float:
    if not folders:
        return 0
    total = subprocess.check_output(["du", "-sc", "-B1", *folders]).splitlines()[-1]
    return int(total.split()[0]) / 10**6


if __name__ == "__main__":
    main(rows)
