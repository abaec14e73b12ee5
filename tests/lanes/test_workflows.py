"""The rules of the generated workflows, judged from the files as GitHub would read them."""

import json
import re
import subprocess

import pytest
import yaml

KINDS = ("hosted", "self-hosted", "nightly")
OWN_JOBS = {"check", "changes", "report", "gate"}
AWKWARD = """
"on":
  runs_on: [self-hosted, linux, "123", "gpu=w7900"]
  hardware: w7900
  column: "Bob's \\"lab\\" #2: | ü"
  sdk: [6.10, n-1]
  sdk_index: http://127.0.0.1:1/simple
  blocking: true
  changes: ["a #b/*", "it's/**"]
  setup: |
    echo "one" # two
    echo 'three'
"""


def lanes_of(workflow):
    return {name: job for name, job in workflow["jobs"].items() if name not in OWN_JOBS}


def woken(workflow, event):
    return {name for name, job in lanes_of(workflow).items() if event.runs(job)}


def all_steps(project):
    action = yaml.safe_load(project.read(".github/actions/e2e-lane/action.yml"))
    jobs = [job for kind in KINDS for job in project.workflow(kind)["jobs"].values()]
    return [step for holder in (action["runs"], *jobs) for step in holder["steps"]]


def test_a_runner_wakes_only_for_its_own_tiers(project, github):
    project.add_lanes("""
        pr: {runs_on: [pr], hardware: w7900, tiers: pull-request}
        queue: {runs_on: [queue], hardware: w7900, tiers: merge-queue}
        night: {runs_on: [night], hardware: w7900, tiers: nightly}
    """)
    project.generate()
    day, night = project.workflow("self-hosted"), project.workflow("nightly")
    assert woken(day, github("pull_request")) == {"mi300x", "halo-wsl", "pr"}
    assert woken(day, github("push")) == {"mi300x", "halo-wsl", "pr"}
    assert woken(day, github("merge_group")) == {"mi300x", "halo-wsl", "queue"}
    assert woken(night, github("schedule")) == {"linux", "mi300x", "halo-wsl", "night"}
    assert night["on"]["schedule"] == [{"cron": "0 6 * * *"}]
    assert day["jobs"]["pr"]["runs-on"] == ["pr"]


def test_an_offline_runner_cannot_stall_a_required_check(project, github):
    project.add_lanes("must: {runs_on: ubuntu-gpu, hardware: h100, blocking: true}")
    project.generate()
    hosted, own, nightly = map(project.workflow, KINDS)
    assert {job["runs-on"][0] for job in lanes_of(hosted).values()} == {"ubuntu-24.04"}
    assert hosted["jobs"]["gate"]["needs"] == ["check", "linux"]
    assert own["jobs"]["gate"]["needs"] == ["changes", "must"]
    groups = {github("push").expand(w["concurrency"]["group"]) for w in (hosted, own, nightly)}
    assert len(groups) == 3


@pytest.mark.parametrize(
    ("result", "fails"),
    [("success", False), ("skipped", False), ("failure", True), ("cancelled", True)],
)
def test_the_gate_fails_with_a_blocking_lane(project, github, result, fails):
    project.generate()
    gate = project.workflow("hosted")["jobs"]["gate"]
    event = github("pull_request", needs={"check": "success", "linux": result})
    assert gate["if"] == "always()"
    assert [step["run"] for step in gate["steps"] if event.runs(step)] == ["exit 1"] * fails
    assert event.expand(gate["name"]) == "Required hosted lanes"
    assert github("workflow_dispatch").expand(gate["name"]) != "Required hosted lanes"


def test_a_failure_is_excused_only_where_it_would_block_a_merge(project):
    project.generate()
    excused = {
        (kind, name)
        for kind in KINDS
        for name, job in lanes_of(project.workflow(kind)).items()
        if job.get("continue-on-error") == "true"
    }
    assert excused == {("self-hosted", "mi300x"), ("self-hosted", "halo-wsl")}


@pytest.mark.parametrize(
    ("kind", "lane", "hardware"),
    [
        ("hosted", "linux", "simulated"),
        ("self-hosted", "mi300x", "real"),
        ("self-hosted", "halo-wsl", "real"),
    ],
)
def test_every_lane_sets_its_hardware_and_its_tier(project, github, kind, lane, hardware):
    project.generate()
    day, night = (project.workflow(each)["jobs"][lane] for each in (kind, "nightly"))
    pull, queue = (github(event).env(day) for event in ("pull_request", "merge_group"))
    nightly = github("schedule").env(night)
    assert {env["E2E_HARDWARE"] for env in (pull, queue, nightly)} == {hardware}
    assert [env.get("E2E_MERGE_QUEUE", "") for env in (pull, queue, nightly)] == ["", "1", ""]
    assert [env.get("E2E_INCLUDE_NIGHTLY") for env in (pull, queue, nightly)] == [None, None, "1"]


def test_paths_gate_gpu_lanes_on_pull_requests_alone(project, github):
    project.generate()
    own = project.workflow("self-hosted")
    assert woken(own, github("pull_request", changed=False)) == set()
    assert woken(own, github("merge_group", changed=False)) == {"mi300x", "halo-wsl"}
    assert woken(project.workflow("hosted"), github("pull_request", changed=False)) == {"linux"}
    assert {job["needs"] for job in lanes_of(own).values()} == {"changes"}
    assert "if" not in own["jobs"]["changes"]  # skipped, it would skip the lanes that need it
    filters = yaml.safe_load(own["jobs"]["changes"]["steps"][0]["with"]["filters"])
    assert {"src/**", "lanes.yaml"} <= set(filters["paths1"])


def test_a_gpu_lane_is_gated_even_if_nobody_wrote_a_filter(project, github):
    project.write("lanes.yaml", "install: x\nlanes: {gpu: {runs_on: gpu, hardware: amd}}")
    project.generate()
    assert woken(project.workflow("self-hosted"), github("pull_request", changed=False)) == set()


@pytest.mark.parametrize("kind", ["self-hosted", "nightly"])
def test_dispatch_picks_a_platform(project, github, kind):
    project.generate()
    workflow = project.workflow(kind)
    options = workflow["on"]["workflow_dispatch"]["inputs"]["platform"]["options"]
    assert options == ["all", *lanes_of(workflow)]
    assert woken(workflow, github("workflow_dispatch", platform="mi300x")) == {"mi300x"}
    assert woken(workflow, github("workflow_dispatch", platform="all")) == set(options[1:])


def test_forks_reach_only_the_self_hosted_lanes_that_opt_in(project, github):
    project.add_lanes("""
        open: {runs_on: [self-hosted, open], hardware: w7900, forks: true}
        unlabelled: {runs_on: scale-set, hardware: simulated}
    """)
    project.generate()
    fork = github("pull_request", fork=True)
    assert woken(project.workflow("self-hosted"), fork) == {"open"}
    assert woken(project.workflow("hosted"), fork) == {"linux"}


def test_permissions_are_least(project):
    project.generate()
    for workflow in map(project.workflow, KINDS):
        assert workflow["permissions"] == {}
        for name, job in workflow["jobs"].items():
            wanted = {"gate": None, "changes": {"pull-requests": "read"}}
            assert job.get("permissions") == wanted.get(name, {"contents": "read"})


def test_actions_are_pinned_and_nothing_is_spliced_into_a_shell(project):
    project.add_lanes(AWKWARD)
    project.generate()
    steps = all_steps(project)
    outside = [step for step in steps if not step.get("uses", "./").startswith("./")]
    assert len({step["uses"] for step in outside}) == 5
    assert all(re.fullmatch(r"[\w/-]+@[0-9a-f]{40}", step["uses"]) for step in outside)
    assert [step["run"] for step in steps if "${{" in step.get("run", "")] == []


@pytest.mark.parametrize(
    "value",
    ["a # b", "it's", '"so"', "a: b", "no", "010", "1e3", "", " x ", "$HOME `id`", "a\nb", "\\n"],
)
def test_values_arrive_whole(project, value):
    project.add_lanes(f"odd: {{runs_on: ubuntu-22.04, env: {{VALUE: {json.dumps(value)}}}}}")
    project.generate()
    typed = yaml.safe_load(project.read(".github/workflows/lanes-hosted.yml"))
    assert typed["jobs"]["odd"]["env"]["VALUE"] == value
    assert project.check().status == 0


def test_user_namespaces_are_opened_on_hosted_linux_alone(project, github):
    project.generate()
    (step,) = (step for step in all_steps(project) if "sysctl" in step.get("run", ""))
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in step["run"]
    runners = [("github-hosted", "Linux"), ("self-hosted", "Linux"), ("github-hosted", "macOS")]
    assert [
        github("push", inputs__lane="x", runner__environment=where, runner__os=os).runs(step)
        for where, os in runners
    ] == [True, False, False]


def test_each_lane_uploads_under_its_own_name_even_after_a_failure(project, github):
    project.add_lanes(AWKWARD)
    project.generate()
    jobs = project.workflow("self-hosted")["jobs"]
    assert jobs["on"]["strategy"] == {"fail-fast": "false", "matrix": {"sdk": ["6.10", "n-1"]}}
    event = github("push", matrix__sdk="6.10")
    names = [event.expand(jobs[lane]["steps"][1]["with"]["artifact"]) for lane in ("mi300x", "on")]
    assert names == ["e2e-results-mi300x", "e2e-results-on-6.10"]
    upload = next(step for step in all_steps(project) if "upload" in step.get("uses", ""))
    assert upload["if"].startswith("always()")
    assert jobs["report"]["needs"] == ["mi300x", "halo-wsl", "on"]
    assert jobs["report"]["steps"][2]["with"]["pattern"] == "e2e-results-*"
    assert github("push", needs={"on": "cancelled"}).runs(jobs["report"])
    assert not github("push", needs={"on": "skipped"}).runs(jobs["report"])


@pytest.fixture(params=["this repository", "another project"])
def generated(request, repository, project):
    if request.param == "this repository":
        return repository
    project.add_lanes(AWKWARD)
    project.generate()
    (project.root / ".git").mkdir()  # by which actionlint finds the root
    return project.root


def lint(*command, cwd):
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def test_actionlint_accepts_the_workflows(generated, need_program):
    done = lint(need_program("actionlint"), "-verbose", cwd=generated)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Linting 3 files" in done.stderr


def test_zizmor_finds_nothing_of_medium_or_above(generated, need_program):
    options = ["--offline", "--strict-collection", "--persona=auditor", "--format=json"]
    done = lint(need_program("zizmor"), *options, "--min-severity=medium", ".github", cwd=generated)
    # An auditor is told of every self-hosted runner, and of every secret, for being one.
    facts = {"self-hosted-runner", "secrets-outside-env"}
    assert {finding["ident"] for finding in json.loads(done.stdout)} - facts == set()
    assert done.stderr.count("completed") == 4
    usual = lint("zizmor", "--offline", "--min-severity=medium", ".github", cwd=generated)
    assert usual.returncode == 0, usual.stdout


def test_shellcheck_accepts_the_script(repository, need_program):
    done = lint(need_program("shellcheck"), ".github/actions/e2e-lane/lane.sh", cwd=repository)
    assert done.returncode == 0, done.stdout
