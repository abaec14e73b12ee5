"""A known failure excuses an unmet expectation about a command that ran, and nothing else."""

import json

RUN = "When I run `echo hi`"
FAILS = f'{RUN}\nThen the stdout should contain "bye"\n'
OWN_STEPS = """
    from behave import given, step, then

    @given("a broken set-up")
    def broken(context):
        assert False, "no set-up"

    @step("my step sets TOKEN")
    def sets(context):
        context.host.env["TOKEN"] = "t"

    @step("my step must not be called")
    def never(context):
        raise RuntimeError("it was called")

    @then("my step counts GPUs")
    def nested(context):
        context.execute_steps('Then the stdout should have a line matching "a" for each GPU')
"""
# Each scenario's steps, with a part of the reason why it is red.
UNEXCUSED = {
    'Then the stdout should contain "x"': "no command has run",
    'Then "http://127.0.0.1:9/" should answer 200': "no command had run",
    f"And a broken set-up\n{FAILS}": "no command had run",
    f'{RUN}\nThen the stdout should have a line matching "a" for each GPU': "has no GPU",
    f"{RUN}\nThen my step counts GPUs": "has no GPU",
    f"{RUN}\nThen rocm should report the machine's GPU target": "has no AMD GPU",
    f"{RUN}\nThen rocm should list each of the machine's GPUs once": "has no AMD GPU",
    f'{RUN}\nThen "lspic" should have been called': "lspic",
    f"{RUN}\nThen there should be no drift": "nothing was compared",
    "When I run `env mycil`\nThen the exit status should be 0": "never ran",
    "When I run `lspci --nonsense`\nThen the exit status should be 0": "not simulated",
    FAILS + 'And the stdout should match "("': "not a regular expression",
    FAILS + 'And the stdout should contain ""': "cannot fail",
    FAILS + 'And the stdout should contain "${TYPO}"': "TYPO",
    FAILS + 'And the stdout should contain "a"\n| table |': "ignore the table",
    FAILS + "And the exit status should not be 256": "cannot fail",
    FAILS + 'And the file "/dev/*" should not exist': "/dev/*",
    FAILS + 'And "lspic" should not have been called': "lspic",
    FAILS + "And the stdout should be nice": "undefined step",
    FAILS + "When I run `mycil`": "command not found",
    FAILS + "When I run `echo 'a`": "quot",
    FAILS + 'When I send the signal "TREM" to the command started last': "unknown signal",
    FAILS + "When GPU 3 is lost": "3",
    FAILS + 'Given the simulated machine "w7900"': "second machine",
    FAILS + 'When my step sets TOKEN\nThen the stdout should not match "("': "regular expression",
}
EXCUSED = [
    FAILS,
    "When I successfully run `false`\nThen the stdout should be empty",
    FAILS + 'When my step sets TOKEN\nThen the stdout should contain "${TOKEN}"',
    FAILS + 'When I set the environment variable "A" to "b"\nThen the stdout should match "${A}"',
    FAILS + 'When I cd to "made-by-the-subject"\nAnd I run `./installed`',
    FAILS + "When my step must not be called",
    FAILS + 'When I run `cat` interactively\nAnd I type "a"\nAnd I stop the command "cat"',
    FAILS + 'And "http://127.0.0.1:9/" should answer 200 within 900 seconds',
    FAILS + 'And "lspci" should not be called within 900 seconds',
]


def test_what_a_known_failure_covers(suite, cli, behave, tmp_path):
    scenarios = [*UNEXCUSED, *EXCUSED]
    feature = "".join(
        f'@id:s{number}\nScenario: {number}\nGiven the simulated machine "no-gpu"\n{steps}\n'
        for number, steps in enumerate(scenarios)
    )
    rows = "".join(f"[[s{number}]]\nreason = 'known'\n" for number in range(len(scenarios)))
    files = {"features/steps/own.py": OWN_STEPS, "expectations.toml": rows}
    suite({"features/a.feature": f"Feature: F\n{feature}", **files})

    cli("run", "--out", "out")
    results = json.loads((tmp_path / "out/results.json").read_text())["scenarios"]
    found = {scenarios[int(each["name"])]: (each["status"], each["reason"]) for each in results}
    assert {steps: found[steps] for steps in EXCUSED if found[steps][0] != "xfailed"} == {}
    assert {
        steps: found[steps]
        for steps, said in UNEXCUSED.items()
        if found[steps][0] not in ("failed", "error") or said not in found[steps][1]
    } == {}

    plain = behave()
    assert plain.returncode == 2 and f"{len(EXCUSED)} xfailed" in plain.stdout
    assert "it must still make sense" in plain.stdout
