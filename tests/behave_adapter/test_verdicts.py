"""One suite of every outcome, under plain behave and under `e2e-harness run`."""

import json
import re
from xml.etree.ElementTree import parse

import pytest

STEPS = """
    import sys, time
    from behave import register_type, step
    from behave.api.pending_step import StepNotImplementedError

    register_type(Even=lambda text: {"2": 2}[text])

    @step("it holds")
    def _(context): pass

    @step("it fails")
    def _(context): assert 1 + 1 == 3

    @step("it raises")
    def _(context): {}["absent"]

    @step("it exits")
    def _(context): sys.exit(0)

    @step("it yields")
    def _(context): yield

    @step("it skips")
    def _(context): context.scenario.skip("not today")

    @step("it hangs")
    def _(context): time.sleep(600)

    @step("it is pending")
    def _(context): raise StepNotImplementedError()

    @step("its clean-up raises")
    def _(context): context.add_cleanup(lambda: 1 / 0)

    @step("inside, {text}")
    def _(context, text): context.execute_steps(f"When {text}")

    @step("{number:Even} is even")
    def _(context, number): pass
"""

# The id, whether an expectation names it, its steps, and its verdict.
OUTCOMES = [
    ("passes", None, ["Then it holds"], "passed"),
    ("fails", None, ["Then it fails"], "failed"),
    ("raises", None, ["Then it raises"], "error"),
    ("exits", None, ["Then it exits"], "error"),
    ("yields", None, ["Then it yields"], "error"),
    ("skips", None, ["Given it skips", "Then it fails"], "skipped"),
    ("hangs @timeout:0.3", None, ["Then it hangs"], "timeout"),
    ("pending @wip", None, ["Then it is pending"], "error"),
    ("empty", None, [], "error"),
    ("missing @requires-program:no-such-program", None, ["Then it holds"], "error"),
    ("xfails", "", ["Then it fails"], "xfailed"),
    ("xfails-inside", "", ["Then inside, it fails"], "xfailed"),
    ("xpasses", "", ["Then it holds"], "xpassed"),
    ("flaky-passes", "flaky = true", ["Then it holds"], "passed"),
    ("flaky-fails", "flaky = true", ["Then it fails"], "xfailed"),
    ("elsewhere", 'when.os = "windows"', ["Then it fails"], "failed"),
    ("skip-comes-first @nightly", "", ["Then it holds"], "skipped"),
    ("no-excuse", "", ["Then it raises"], "error"),
    ("no-excuse-inside", "", ["Then inside, it raises"], "error"),
    ("no-excuse-undefined", "", ["When it fails", "Then it hlods"], "error"),
    ("no-excuse-undefined-inside", "", ["Then inside, it hlods"], "error"),
    ("no-excuse-no-then", "", ["When it fails"], "error"),
    ("no-excuse-clean-up", "", ["Given its clean-up raises", "Then it fails"], "error"),
    (
        "no-excuse-unplanted",
        "",
        ['Given the simulated machine "no-gpu"', "When I run `lspci --odd`", "Then it fails"],
        "failed",
    ),
    (
        "on-that-machine",
        'when.machine = "no-*"',
        ['Given the simulated machine "no-gpu"', "When I run `true`", "Then it fails"],
        "xfailed",
    ),
    ("on-another-machine", 'when.machine = "wsl2"', ["Then it fails"], "failed"),
]
EXPECTED = {tags.split()[0]: status for tags, _, _, status in OUTCOMES}
STRICT = {"E2E_REQUIRE_PROGRAMS": "1"}


@pytest.fixture
def outcomes(suite):
    feature, rows = ["Feature: Outcomes"], []
    for tags, row, steps, _ in OUTCOMES:
        name = tags.split()[0]
        feature += [f"@id:{tags}", f"Scenario: {name}", *steps]
        if row is not None:
            rows += [f"[[{name}]]", 'bug = "BUG-7"', 'reason = "It is known."', row]
    return suite(
        {
            "features/a.feature": "\n".join(feature),
            "features/steps/own.py": STEPS,
            "expectations.toml": "\n".join(rows),
        }
    )


def test_the_runner_gives_each_verdict(outcomes, cli):
    done = cli("run", "--out", "out", env=STRICT)
    results = json.loads((outcomes / "out/results.json").read_bytes())["scenarios"]
    assert {result["id"]: result["status"] for result in results} == EXPECTED
    assert done.returncode == 1
    reasons = {result["id"]: result["reason"] for result in results}
    assert "assert 1 + 1 == 3 (features/steps/own.py:" in reasons["fails"]
    assert reasons["raises"].startswith("KeyError: 'absent'\n  File \"features/steps/own.py\"")
    assert reasons["skips"] == "not today"
    assert reasons["xfails"].startswith("It is known. (BUG-7)")
    assert "remove the row at expectations.toml:" in reasons["xpasses"]


def test_plain_behave_gives_the_same_verdicts(outcomes, behave):
    done = behave("--junit", env=STRICT)
    [report] = (outcomes / "reports").iterdir()
    in_behaves_words = {"xfailed": "skipped", "xpassed": "failed", "timeout": "error"}
    shown = {case.get("name"): case.get("status") for case in parse(report).iter("testcase")}
    assert shown == {name: in_behaves_words.get(each, each) for name, each in EXPECTED.items()}
    assert done.returncode == 1
    counts = {
        status: int(n) for n, status in re.findall(r"(\d+) (\w+)", done.stdout.splitlines()[-1])
    }
    assert counts == {s: list(EXPECTED.values()).count(s) for s in set(EXPECTED.values())}


def test_expected_failures_alone_pass_and_do_not_stop_the_run(outcomes, behave):
    done = behave("--stop", "--name", "^xfails|^flaky")
    assert done.returncode == 0
    assert "xfailed: xfails: It is known. (BUG-7)" in done.stdout
    assert "e2e-harness: 3 xfailed, 1 passed" in done.stdout


def test_an_unexpected_pass_alone_fails_the_run(outcomes, behave):
    done = behave("--name", "^xpasses")
    assert done.returncode == 1
    assert "passed, but was expected to fail: It is known. (BUG-7)" in done.stdout


@pytest.mark.parametrize(
    ("step", "said", "formatter"),
    [
        ('the simulated machine "mi300x-x9"', '"mi300x-x9"', "pretty"),
        ('inside, the simulated machine "mi300x-x9"', '"mi300x-x9"', "progress"),
        ('a simulated machine with 2 "h10O" GPUs', '"h10O"', "null"),
        ("3 is even", "'3'", "plain"),
    ],
)
def test_a_bad_step_argument_is_one_message_and_exit_2(suite, behave, step, said, formatter):
    feature = f"Feature: f\nScenario: s\nGiven {step}\nThen it holds"
    suite({"features/a.feature": feature, "features/steps/own.py": STEPS})
    done = behave("--format", formatter)
    printed = done.stdout + done.stderr
    assert done.returncode == 2
    [message] = re.findall(r"features/a\.feature:3: .*", printed)
    assert said in message and "Traceback" not in printed


def test_a_failure_shows_its_evidence_and_a_typo_the_nearest_step(suite, behave):
    feature = """
        Feature: f
          Scenario: s
            Given the simulated machine "w7900"
            When I run `expr 6 * 7`
            Then the stdout should contain "forty"
          Scenario: t
            Then the exit staus should be 0
    """
    suite({"features/a.feature": feature})
    printed = behave("--format", "plain").stdout
    failure = printed[printed.index("... failed") :]
    for part in ("forty", "42", "e2e-harness exec w7900 -- expr 6 '*' 7"):
        assert part in failure
    assert "Did you mean: Then the exit status should be STATUS" in failure


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('I run "mycli detect --json --verbose"', "I run `COMMAND`"),
        ("I run mycli detect --json --verbose", "I run `COMMAND`"),
        ("the stdout should contain 'a rather long line of output'", 'should contain "TEXT"'),
        ("the simulated machine mi300x-dpx-qpx", 'the simulated machine "'),
        ("the exit code should be 0", "the exit status should be STATUS"),
        ("my own step about something else entirely", None),
    ],
)
def test_the_nearest_step_does_not_depend_on_values_or_quotes(suite, behave, written, meant):
    suite({"features/a.feature": f"Feature: f\n Scenario: s\n  When {written}"})
    suggested = re.search("Did you mean: .*", behave().stdout)
    assert meant in suggested[0] if meant else not suggested


def test_a_failure_lists_its_few_tool_calls_once(suite, cli):
    steps = 'Given the simulated machine "w7900"\nWhen I run `sh -c "lspci -n; lspci -nn"`\n'
    check = 'Then the stdout should have 1 line matching "absent"'
    suite({"features/a.feature": f"Feature: f\nScenario: s\n{steps}{check}"})
    printed = cli("run").stdout
    assert "expected 1 line matching" in printed
    assert len(re.findall(r"\| +lspci -nn$", printed, re.M)) == 1


def test_plain_behave_ends_a_command_at_the_time_limit_and_shows_its_output(suite, behave):
    feature = """
        Feature: Où
          @timeout:3
          Scenario: s
            Given this real machine
            When I run `sh -c "expr 6 \\* 7; sleep 600"`
            Then the exit status should be 0
    """
    suite({"features/a.feature": feature})
    done = behave(env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.returncode == 1
    assert "over the time limit of 3 s" in done.stdout and "| 42" in done.stdout
