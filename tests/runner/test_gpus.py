"""`run` inside a simulated machine, judged by the masks that the scenarios themselves saw."""

import json
import random
from collections import Counter
from itertools import combinations

import pytest

HOLD = "hold_gpus(context)"


@pytest.fixture
def run_on(project, cli):
    def run(machine, *args, env=()):
        (project.root / "e2e-harness.yaml").write_text("writable: [records, e2e-results]\n")
        command = ["env", *env, "e2e-harness", "run", *args]
        return cli("exec", machine, "--", *command)

    return run


def records(project):
    return [json.loads(path.read_text()) for path in (project.root / "records").iterdir()]


def physical(record):
    """The runtimes' rule, written out here so that the harness does not judge itself."""
    visible = list(range(8))
    for name in ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"):
        if name in record["masks"]:
            visible = [visible[int(entry)] for entry in record["masks"][name].split(",")]
    return set(visible)


def assert_parallel_but_never_on_one_gpu(seen):
    together = [
        (a, b)
        for a, b in combinations(seen, 2)
        if a["began"] < b["ended"] and b["began"] < a["ended"]
    ]
    assert together
    assert [(a, b) for a, b in together if physical(a) & physical(b)] == []


def test_200_scenarios_with_mixed_requests_never_overlap(project, run_on):
    chance = random.Random(8)
    wanted = {f"s{n}": chance.choice([1, 1, 1, 2, 2, 3, 4, 8]) for n in range(200)}
    crashes = {f"s{n}" for n in range(0, 200, 20)}
    project.write(
        {
            f"@gpus:{count} {name}": HOLD + ("; os._exit(1)" if name in crashes else "")
            for name, count in wanted.items()
        }
    )
    done = run_on("mi300x-x8", "-j", 6)
    assert done.returncode == 1, done.stderr
    assert project.statuses == {name: "error" if name in crashes else "passed" for name in wanted}
    seen = records(project)
    assert {each["name"]: len(physical(each)) for each in seen} == wanted
    assert_parallel_but_never_on_one_gpu(seen)
    for each in seen:
        assert set(map(int, project.results[each["name"]]["gpus"])) == physical(each)


def test_under_outer_masks_only_their_gpus_are_used(project, run_on):
    untagged = {f"@requires-real-gpu s{n}": HOLD for n in range(12)}
    project.write({**untagged, "@gpus:8 greedy": HOLD})
    outer = ["ROCR_VISIBLE_DEVICES=2,4,5,7", "HIP_VISIBLE_DEVICES=1,2,3", "E2E_HARDWARE=real"]
    done = run_on("mi300x-x8", "-j", 6, env=outer)
    assert done.returncode == 0, done.stderr
    seen = records(project)
    assert {frozenset(physical(each)) for each in seen} == set(
        map(frozenset, [{4}, {5}, {7}, {4, 5, 7}])
    )
    assert_parallel_but_never_on_one_gpu(seen)
    assert "took the whole pool of 3" in project.results["greedy"]["notes"][0]


def test_an_empty_mask_means_no_gpu(project, run_on):
    project.write({"@gpus:1 a": HOLD})
    assert run_on("mi300x-x8", env=["ROCR_VISIBLE_DEVICES="]).returncode == 5
    assert "the visibility masks leave none" in project.results["a"]["reason"]


def test_nvidias_mig_slices_are_slots(project, run_on):
    project.write({"@gpus:1 one": HOLD, "@gpus:9 all": HOLD})
    done = run_on("{gpus: [{model: h100, mig: [3g.40gb, 3g.40gb]}]}")
    assert done.returncode == 0, done.stderr
    masks = {each["name"]: each["masks"] for each in records(project)}
    first, second = masks["all"].pop("CUDA_VISIBLE_DEVICES").split(",")
    assert first != second
    assert first.startswith("MIG-")
    assert masks == {"one": {"CUDA_VISIBLE_DEVICES": first}, "all": {}}


def test_one_shard_for_each_gpu_but_the_default(project, run_on):
    feature = f"""
        @devices:gpu
        Feature: inherits its scope
          Scenario: inherited
            Then python: {HOLD}
    """
    scoped = {f"@devices:all s{n}": HOLD for n in range(3)}
    others = {"@devices:0001 third": HOLD, "unscoped": "assert False, '@devices:gpu'"}
    project.write(scoped | others, {"features/b.feature": feature})
    done = run_on("mi300x-x8", "--shard-gpus", "-j", 7)
    assert done.returncode == 0, done.stdout + done.stderr
    seen = records(project)
    shards = Counter(each["shard"] for each in project.document["scenarios"])
    assert shards == {f"gpu-{n}": 5 if n == 2 else 4 for n in range(1, 8)}
    assert len(seen) == shards.total()
    assert all({int(each["device"].removeprefix("gpu:"))} == physical(each) for each in seen)
    homes = {(each["device"], each["home"]) for each in seen}
    assert len(homes) == len({home for _, home in homes}) == 7
    assert_parallel_but_never_on_one_gpu(seen)


def test_shards_with_no_second_gpu_do_not_pass(project, run_on):
    project.write({"@devices:all a": HOLD})
    assert run_on("mi300x-x1", "--shard-gpus").returncode == 5
