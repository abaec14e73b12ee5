"""Each status and each exit code, through `e2e-harness run`."""

import re

import pytest

EXPECTED_FAILURES = """
    [[xfailed]]
    reason = "known"
    [[xpassed]]
    reason = "known"
"""


@pytest.mark.parametrize("start", [[], ["--spawn"]], ids=["fork", "spawn"])
def test_a_crash_or_a_hang_costs_one_scenario(project, start):
    project.write(
        {
            "@timeout:5 hangs" if start else "@timeout:1 hangs": "print('so far'); time.sleep(99)",
            "segfaults": "print('last words'); ctypes.string_at(0)",
            "exits": "os._exit(0)",
            "killed": "os.kill(os.getpid(), signal.SIGKILL)",
            "fails": "assert 1 == 2, 'not equal'",
            "@nightly skips": "pass",
            "passes": "pass",
        }
    )
    done = project.run("-j", 2, *start)
    results = project.results
    assert (done.returncode, done.stderr) == (1, "")
    assert project.statuses == {
        "hangs": "timeout",
        "segfaults": "error",
        "exits": "error",
        "killed": "error",
        "fails": "failed",
        "skips": "skipped",
        "passes": "passed",
    }
    assert "so far" in results["hangs"]["output"]
    assert "SIGSEGV (signal 11)" in results["segfaults"]["reason"]
    assert "last words" in results["segfaults"]["output"]
    assert "python.py" in results["segfaults"]["output"]  # where Python was
    assert "status 0 before it gave a result" in results["exits"]["reason"]
    assert "SIGKILL" in results["killed"]["reason"]
    assert "not equal" in results["fails"]["reason"]
    assert "E2E_INCLUDE_NIGHTLY" in results["skips"]["reason"]


def test_a_result_keeps_its_last_calls_and_counts_the_earlier_ones(project):
    loop = "for n in $(seq 510); do mytool $n; done"
    machine = {"tools": {"mytool": [{"args": ["*"], "stdout": ""}]}}
    start = f"context.host = context.e2e.simulate({machine})"
    project.write({"calls": f"{start}; context.host.run(['sh', '-c', {loop!r}])"})
    project.run()
    kept = [f"mytool {n}" for n in range(11, 511)]
    assert project.results["calls"]["calls"] == ["[... 10 earlier calls ...]", *kept]


def test_expected_failures_and_their_exit_codes(project):
    project.write(
        {"@id:xfailed xfailed": "assert False", "@id:xpassed xpassed": "pass"},
        {"expectations.toml": EXPECTED_FAILURES},
    )
    assert project.run().returncode == 1
    assert project.statuses == {"xfailed": "xfailed", "xpassed": "xpassed"}
    assert project.run("--name", "xfailed").returncode == 0


@pytest.mark.parametrize("selection", [["--tags", "@nightly"], ["--name", "nothing"]])
def test_running_nothing_is_not_success(project, selection):
    project.write({"@nightly skipped": "pass", "other": "pass"})
    assert project.run(*selection).returncode == 5
    assert set(project.statuses.values()) <= {"skipped"}


@pytest.mark.parametrize(
    ("arguments", "env", "said"),
    [
        (["-j", "0"], {}, "-j 0"),
        (["--timeout", "nan"], {}, "--timeout"),
        (["missing.feature"], {}, "missing.feature"),
        (["--label", "x"], {}, "--label has no meaning without --scheduler"),
        ([], {"HIP_VISIBLE_DEVICES": "0;1"}, 'HIP_VISIBLE_DEVICES="0;1" is malformed'),
        ([], {"E2E_ISOLATION": "none"}, "E2E_ISOLATION"),
    ],
)
def test_bad_input_runs_nothing_and_writes_nothing(project, arguments, env, said):
    project.write({"a": "record('ran')"})
    done = project.run(*arguments, env=env)
    assert done.returncode == 2
    assert said in done.stderr
    assert "Traceback" not in done.stderr
    assert [path.name for path in project.root.iterdir()] == ["features"]


def test_a_duplicate_id_is_bad_input(project):
    project.write({"@id:same a": "pass", "@id:same b": "pass"})
    done = project.run()
    assert done.returncode == 2
    assert "a.feature:" in done.stderr
    assert "same" in done.stderr


def test_rules_rows_and_hooks_get_the_verdicts_of_plain_behave(project, behave):
    feature = """
        Feature: {name}
          Background:
            Given python: context.seen.append("background")
          Scenario: hooked
            Then python: assert context.seen == ["all", "scenario", "background"]
          Rule: a rule
            Background:
              Given python: context.seen.append("rule")
            Scenario Outline: rows
              Then python: assert context.seen[-1] == "<last>"
              Examples:
                | last  |
                | rule  |
                | other |
            @broken-hook
            Scenario: hook raises
              Then python: pass
            Scenario: step raises
              Then python: 1 / 0
    """
    hooks = """
        import os, sys
        def after_all(context):
            for feature in context._runner.features if "TELL" in os.environ else []:
                for each in feature.walk_scenarios():
                    print("verdict", each.location, each.status.name, file=sys.__stdout__)
        def before_all(context):
            context.first = "all"
        def before_scenario(context, scenario):
            context.seen = [context.first, "scenario"]
            if "broken-hook" in scenario.tags:
                raise OSError("no")
    """
    same_base_name = {f"features/{name}/x.feature": feature.format(name=name) for name in "ab"}
    project.write({}, {"features/environment.py": hooks, **same_base_name})
    assert project.run().returncode == 1
    ours = {f"{r['feature']}:{r['line']}": r["status"] for r in project.document["scenarios"]}
    plain = behave(env={"TELL": "1"})
    assert plain.returncode == 1
    theirs = dict(re.findall(r"^verdict (\S+) (?:hook_)?(\w+)$", plain.stdout, re.MULTILINE))
    assert ours == theirs
    assert list(ours.values()) == ["passed", "passed", "failed", "error", "error"] * 2
    assert len(list((project.root / "e2e-results/junit").glob("*.xml"))) == 2


def test_a_bad_logging_format_is_each_scenarios_error_and_ends_no_worker(project):
    project.write({"passes": "pass"}, {"behave.ini": "[behave]\nlogging_format = {message}\n"})
    run = project.run()
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert "Invalid format '{message}'" in project.results["passes"]["reason"]


def test_behaves_warning_names_the_hook_whose_attribute_it_masks(project):
    hooks = "def before_all(context):\n    context.scenario = 'mine'\n"
    project.write({"passes": "pass"}, {"features/environment.py": hooks})
    assert project.run().returncode == 0
    assert re.search(
        r"set in before_all \(.*environment.py:2\)", project.results["passes"]["output"]
    )
