"""One queue, stopping early, retries, lanes, and the ledger."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from e2e_harness.report.results import Status
from e2e_harness.runner.ledger import Ledger
from e2e_harness.scenario.case import Case

REPORTS = ("results.json", "summary.md", "report.html", "junit")


def test_a_slow_scenario_holds_up_no_other(project):
    quick = {f"quick{n}": f"record('{n}')" for n in range(6)}
    project.write({"@timeout:60 slow": "wait_for('5')", **quick})
    assert project.run("-j", 2).returncode == 0
    workers = {name: each["worker"] for name, each in project.results.items()}
    assert workers == {"slow": "1"} | dict.fromkeys(quick, "2")


def test_jobs_default_to_the_cores_that_we_may_use(project):
    project.write({f"s{n}": "pass" for n in range(4)})
    cores = sorted(os.sched_getaffinity(0))
    for allowed in (cores[:1], cores[:2]):
        project.run(preexec_fn=lambda allowed=allowed: os.sched_setaffinity(0, allowed))
        assert len({each["worker"] for each in project.results.values()}) == len(allowed)


def test_fail_fast_marks_the_rest_not_run(project):
    project.write({"a": "pass", "b": "assert False", "c": "record('c')", "@nightly d": "pass"})
    assert project.run("-j", 1, "--fail-fast").returncode == 1
    assert list(project.statuses.values()) == ["passed", "failed", "not-run", "skipped"]
    assert "--fail-fast" in project.results["c"]["reason"]
    assert not (project.root / "records").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_still_writes_its_reports(project, number):
    project.write({"a": "pass", "b": "record('b', os.getpid()); time.sleep(99)", "c": "pass"})
    with project.start("-j", 1) as runner:
        running = project.record("b")
        os.killpg(runner.pid, number)  # as a terminal does
        said = runner.communicate()[0]
    assert runner.returncode == 130
    assert "Traceback" not in said
    assert project.statuses == {"a": "passed", "b": "not-run", "c": "not-run"}
    assert not project.is_running(running)
    assert all((project.root / "e2e-results" / name).exists() for name in REPORTS)


def test_when_nobody_reads_the_output_the_reports_still_list_the_whole_plan(project):
    project.write({"a": "wait_for('closed')", "b": "pass"})
    with project.start("-j", 1) as runner:
        runner.stdout.close()
        (project.root / "records").mkdir()
        (project.root / "records/closed").touch()
    assert runner.returncode == 1
    assert project.statuses == {"a": "passed", "b": "not-run"}


def test_retries_are_opt_in_and_a_pass_on_retry_is_flaky(project):
    once = "recorded('{0}') or (record('{0}'), {1})"
    project.write(
        {
            "steady": "pass",
            "flaky": once.format("flaky", "os.abort()"),
            "broken": "assert False",
            "first": once.format("first", "1 / 0"),
        }
    )
    assert project.run("--name", "first").returncode == 1
    assert project.run("--retries", 2).returncode == 1
    seen = {name: (r["status"], r["attempts"], r["flaky"]) for name, r in project.results.items()}
    assert seen == {
        "steady": ("passed", 1, False),
        "flaky": ("passed", 2, True),
        "broken": ("failed", 3, False),
        "first": ("passed", 1, False),
    }
    assert "SIGABRT" in project.results["flaky"]["notes"][0]


def test_fail_fast_waits_for_the_retries_and_no_longer(project):
    project.write({"a": "assert False", "b": "pass"})
    project.run("-j", 1, "--fail-fast", "--retries", 1)
    assert project.statuses == {"a": "failed", "b": "not-run"}
    assert project.results["a"]["attempts"] == 2


def test_a_retry_that_is_skipped_does_not_erase_the_failure(project):
    code = "first = not recorded('a'); record('a'); assert not first; context.scenario.skip()"
    project.write({"a": code, "b": "pass"})
    assert project.run("--retries", 1).returncode == 1
    assert project.statuses == {"a": "failed", "b": "passed"}


def test_artifacts_are_kept_until_the_next_run(project):
    feature = """
        Feature: f
          Scenario: keeps
            Given this real machine
            Then python: context.host.run(["sh", "-c", "echo kept > $E2E_ARTIFACTS/log"])
          Scenario: has none
            Given this real machine
            Then python: pass
    """
    project.write({}, {"features/a.feature": feature, "e2e-results/artifacts/mine/file": ""})
    artifacts = project.root / "e2e-results/artifacts"
    project.run()
    assert [path.read_text() for path in artifacts.glob("keeps-*/log")] == ["kept\n"]
    project.run("--name", "has none")
    assert [path.name for path in artifacts.iterdir()] == ["mine"]


def test_a_lane_gives_its_filter_variables_and_column(project):
    lanes = "lanes: {quick: {runs_on: ubuntu-24.04, tags: not @slow, env: {FROM_LANE: 'yes'}}}"
    scenarios = {"a": "assert os.environ['FROM_LANE'] == 'yes'", "@slow b": "pass", "@x c": "pass"}
    project.write(scenarios, {"lanes.yaml": lanes})
    done = project.run(
        "--lane", "quick", "--tags", "not @x", "--name=", env={"E2E_SDK_VERSION": "7"}
    )
    assert done.returncode == 0, done.stderr
    assert project.statuses == {"a": "passed"}
    assert project.results["a"]["sdk"] == "7"
    assert project.document["platform"]["lane"] == "quick"


def test_the_ledger_names_what_does_not_match_the_plan():
    done, twice, lost = plan = [Case(id="x", row=row) for row in ("done", "twice", "lost")]
    recorded, problems = [], []
    ledger = Ledger(plan, recorded.append, problems.append)
    for case in (done, twice, twice, Case(id="stranger")):
        ledger.enter(case.result(Status.PASSED))
    ledger.close()
    assert [(each.key, each.status) for each in recorded] == [
        (done.key, Status.PASSED),
        (twice.key, Status.PASSED),
        (lost.key, Status.ERROR),
    ]
    starts = ("doubled: x twice", "orphaned: stranger", "unclaimed: x lost")
    assert all(problem.startswith(start) for problem, start in zip(problems, starts, strict=True))


def test_a_result_under_the_wrong_name_fails_the_run(project):
    misnaming = """
        from dataclasses import replace
        def before_scenario(context, scenario):
            kind, make = type(context.case), type(context.case).result
            if scenario.name == "a":
                kind.result = lambda *args, **more: replace(make(*args, **more), row="renamed")
    """
    project.write({"a": "pass", "b": "pass"}, {"features/environment.py": misnaming})
    done = project.run()
    assert done.returncode == 1
    assert [each.split(":")[0] for each in project.document["problems"]] == [
        "orphaned",
        "unclaimed",
    ]
    assert "renamed" in done.stdout
    assert project.statuses == {"a": "error", "b": "passed"}


def test_a_lanes_time_limit_stops_the_run(project):
    project.write({"a": "time.sleep(99)", "b": "pass"})
    script = """
        from pathlib import Path
        from e2e_harness.runner import backend, coordinator, local, task
        options = backend.Options(Path("e2e-results"), jobs=1, timeout=99, seconds=0.2)
        exit(coordinator.run_suite(local.LocalBackend(task.Selection(), options), options))
    """  # a lane's own limit is in whole minutes
    argv = [sys.executable, "-c", textwrap.dedent(script)]
    assert subprocess.run(argv, cwd=project.root, capture_output=True).returncode == 1
    assert project.statuses == {"a": "not-run", "b": "not-run"}
    assert "the lane's time ran out" in project.results["b"]["reason"]


def test_isolation_reaches_the_scenarios(project):
    project.write({"a": "context.e2e.simulate('no-gpu')"})
    assert project.run("--isolation", "host-root").returncode == 1
    assert "host-root mode needs a canary" in project.results["a"]["reason"]


def test_a_folder_takes_one_run_at_a_time_and_a_killed_run_frees_it(project):
    project.write({"done": "pass", "waits": "record('waiting'); time.sleep(99)"})
    with project.start("-j", 1) as first:
        project.record("waiting")
        second = project.run("--name", "done")
        assert (project.statuses, project.document["complete"]) == ({"done": "passed"}, False)
        first.kill()
    assert second.returncode == 2
    assert f"another run (process {first.pid}) is writing its reports here" in second.stderr
    assert project.run("--name", "done").returncode == 0
    assert list(project.root.glob("e2e-results/.*")) == []
