"""A lane's job from its first step to the merged report, and `run --lane` on its own."""

import argparse
import json
import os
import subprocess

import pytest
import yaml

from e2e_harness import simulate
from e2e_harness.cli.lane_entry import enter_lane
from e2e_harness.lanes.load import load_lanes
from e2e_harness.lanes.table import behave_command

NEW_LANE = """
w7900:
  runs_on: [self-hosted, linux, w7900]
  hardware: w7900
  tiers: [pull-request, nightly]
  vram_floor: 16 GiB
"""
TIERS = """
    Feature: Tiers
      Background:
        Given this real machine
        When I run `printenv WORD`

      @picked
      Scenario: Always
        Then the stdout should contain "it's # here"

      @picked @nightly
      Scenario: At night
        Then the exit status should be 0

      Scenario: Left out
        Then the exit status should be 1
"""
REAL = """
    Feature: Real
      @requires-real-gpu
      Scenario: On a GPU
        Given this real machine
        When I run `test -e /dev/kfd`
        Then the exit status should be 0
"""
# What stands in for the runner's programs. wsl.exe, like the real one, passes on only WSLENV's.
PROGRAMS = {
    "uv": "exit 0",
    "wsl.exe": """
        shift 3
        kept=()
        for name in ${WSLENV//:/ }; do name=${name%/*}; kept+=("$name=${!name}"); done
        exec env -i PATH="$PATH" HOME="$HOME" INSIDE=wsl "${kept[@]}" bash "$@"
    """,
}


def put_on_path(project, monkeypatch, programs):
    for name, script in programs.items():
        project.write(f"bin/{name}", f"#!/usr/bin/env bash\n{script}\n")
        (project.root / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(project.root))
    monkeypatch.delenv("RUNNER_TEMP", raising=False)


def shell(command, env):
    argv = ["bash", "-e", "-c", command]
    return subprocess.run(argv, env=os.environ | env, capture_output=True, encoding="utf-8")


def play(project, github, kind, lane, event, **context):
    """Run the shell steps of a lane's job, as a self-hosted runner would, and give their output."""
    workflow = project.workflow(kind)
    job, outer = workflow["jobs"][lane], github(event, **context)
    env = outer.env(workflow, job)
    inner = github(
        event,
        runner__environment="self-hosted",
        **{f"inputs__{name}": outer.expand(text) for name, text in job["steps"][1]["with"].items()},
        **{f"env__{name}": value for name, value in env.items()},
    )
    action = yaml.safe_load(project.read(".github/actions/e2e-lane/action.yml"))
    steps = [step for step in action["runs"]["steps"] if "run" in step and inner.runs(step)]
    done = [shell(step["run"], env | inner.env(step)) for step in steps]
    assert [each.returncode for each in done] == [0] * len(steps), done
    return "".join(each.stdout for each in done)


def statuses(folder):
    results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    return {result["name"]: result["status"] for result in results["scenarios"]}


def test_a_wsl_job_gets_its_variables_and_a_hostile_name_whole(project, github, monkeypatch):
    telling = 'printf "%s\\n" "$@"; env'
    put_on_path(project, monkeypatch, {**PROGRAMS, "e2e-harness": telling})
    project.generate()
    name = """a "b" 'c' # $(touch spliced); `touch spliced`"""
    context = {"inputs__scenario": name, "secrets__HF_TOKEN": "t0ken"}
    lines = play(project, github, "self-hosted", "halo-wsl", "merge_group", **context).splitlines()
    assert lines[:5] == [
        "run",
        "--lanes=lanes.yaml",
        "--lane=halo-wsl",
        "--out=e2e-results",
        f"--name={name}",
    ]
    wanted = "INSIDE=wsl", "E2E_HARDWARE=real", "E2E_MERGE_QUEUE=1", "MODEL=small", "HF_TOKEN=t0ken"
    assert {*wanted, "reclaim"} <= set(lines)
    assert not (project.root / "spliced").exists()


def test_ci_a_local_run_and_plain_behave_run_the_same(project, github, monkeypatch, cli):
    put_on_path(project, monkeypatch, PROGRAMS)
    project.write("features/tiers.feature", TIERS)
    project.add_lanes("""
        x:
          runs_on: ubuntu-24.04
          tags: "@picked"
          env: {WORD: "it's # here"}
          setup: echo "set up for $WORD"
    """)
    project.generate()

    assert "set up for it's # here" in play(project, github, "nightly", "x", "schedule")
    assert cli("run", "--lane=x", "--tier=nightly", "--out=night").returncode == 0
    at_night = {"Always": "passed", "At night": "passed"}
    assert statuses(project.root / "e2e-results") == statuses(project.root / "night") == at_night

    assert cli("run", "--lane=X", "--out=day").returncode == 0
    assert statuses(project.root / "day") == {"Always": "passed", "At night": "skipped"}
    command = behave_command(load_lanes("lanes.yaml").named("x"))
    assert f"`{command}`" in project.read("docs/lanes.md")
    plain = shell(command, {})
    assert plain.returncode == 0
    assert "1 scenario passed, 0 failed" in plain.stdout


def test_plain_behave_is_given_the_devices_of_a_sharded_lane(repository):
    lane = load_lanes(repository / "lanes.yaml").named("multi-gpu")
    assert " E2E_TEST_DEVICES=non-default-gpu " in behave_command(lane)


def test_the_time_limit_is_the_runs_and_leaves_the_job_time_to_upload(project):
    project.add_lanes("x: {runs_on: ubuntu-24.04, timeout: 600, jobs: 3, paths: features/a}")
    project.generate()
    run = enter_lane(argparse.Namespace(lane="x", tier=None, sdk=None, lanes=None))
    assert (round(run.seconds / 3600), run.jobs) == (10, 3)
    assert run.paths == [project.root / "features/a"]
    assert project.workflow("hosted")["jobs"]["x"]["timeout-minutes"] == "615"


def run_on(machine, project, *args, env=None):
    """`run` inside a simulated machine, which it takes for the real one."""
    with simulate(machine, artifacts=project.root / "e2e-downloads") as host:
        out = host.expand("--out=${E2E_ARTIFACTS}/results")
        done = host.run(["e2e-harness", "run", out, *args], cwd=project.root, env=env)
        return done.exit_status, done.stdout + done.stderr


def test_a_lane_of_a_few_lines_is_everywhere(project, github):
    assert len(NEW_LANE.strip().splitlines()) <= 10
    project.write("features/real.feature", REAL)
    project.add_lanes(NEW_LANE)
    project.generate()
    assert project.check().status == 0
    for kind, event in [("self-hosted", "pull_request"), ("nightly", "schedule")]:
        workflow = project.workflow(kind)
        assert github(event).runs(workflow["jobs"]["w7900"])
        assert "w7900" in workflow["on"]["workflow_dispatch"]["inputs"]["platform"]["options"]
    assert "| `w7900` | w7900 | linux |" in project.read("docs/lanes.md")

    status, said = run_on("w7900", project, "--lane=w7900")
    assert status == 0, said
    assert said.index("reclaim:") < said.index("preflight: every GPU is at the floor of 16 GiB")
    (results,) = (project.root / "e2e-downloads").rglob("results.json")
    assert statuses(results.parent)["On a GPU"] == "passed"

    step = project.workflow("self-hosted")["jobs"]["report"]["steps"][3]
    needs = {"w7900": "success", "mi300x": "cancelled", "halo-wsl": "skipped"}
    merged = shell(step["run"], github("pull_request", needs=needs).env(step))
    lines = project.read("e2e-report/summary.md").splitlines()
    assert merged.returncode == 1
    assert any("w7900" in line and "missing" not in line for line in lines)
    assert any("mi300x" in line and "missing" in line for line in lines)
    assert not any("halo" in line for line in lines)


@pytest.mark.parametrize(
    ("machine", "lane", "env", "said"),
    [
        ("no-gpu", "mi300x", {}, "declares mi300x, but this runner has no usable GPU"),
        ("w7900", "mi300x", {}, "declares mi300x, but this runner has w7900"),
        ("mi300x-x1", "mi300x", {"HIP_VISIBLE_DEVICES": ""}, "HIP_VISIBLE_DEVICES is ''"),
        ("mi300x-x1", "two", {}, "declares 2 x gfx942, but this runner has mi300x"),
        ("strix-halo", "halo-wsl", {}, "declares wsl, but this runner is linux"),
        ("wsl2-not-ready", "halo-wsl", {}, "no usable GPU"),
        ({"gpus": [{"model": "w7900", "vram_used": "40 GiB"}]}, "w7900", {}, "too little free"),
    ],
)
def test_a_lane_on_the_wrong_runner_fails_rather_than_skips(project, machine, lane, env, said):
    project.add_lanes(f"{NEW_LANE}two: {{runs_on: two, hardware: gfx942, gpus: 2}}")
    env = env | {"GPU_PREFLIGHT_CEILING_SECS": "0.01"}
    status, output = run_on(machine, project, f"--lane={lane}", env=env)
    assert status == 1
    assert said in output


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--lane=linx"], 'Did you mean "linux"'),
        (["--lane=linux", "--tier=weekly"], 'unknown tier of lane linux "weekly"'),
        (["--lane=linux", "--sdk=n-1"], 'unknown SDK of lane linux "n-1"'),
        (["--tier=nightly"], "--tier needs --lane"),
    ],
)
def test_a_choice_that_the_lane_lacks_is_refused(project, args, said):
    done = project.harness("run", *args)
    assert done.status == 2
    assert said in done.said
