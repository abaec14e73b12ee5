"""`Given a managed runtime is active`, in a user's own suite."""

import json

import pytest

SETTINGS = 'programs: {rocm: "python:e2e_harness.examples.rocm"}'


@pytest.fixture
def run(suite, behave):
    def run_steps(steps, **env):
        feature = f"Feature: F\n Scenario: S\n{steps}"
        suite({"e2e-harness.yaml": SETTINGS, "features/f.feature": feature})
        result = behave("-f", "plain", env=env)
        return result.returncode, result.stdout + result.stderr

    return run_steps


def test_a_service_that_never_becomes_ready_shows_its_log(run):
    status, output = run("""
        Given the simulated machine "mi300x-x1"
        And a managed runtime is active
        And vLLM never becomes ready
        And I set the environment variable "ROCM_CLI_VLLM_READY_TIMEOUT_SECS" to "0"
        When I run `rocm serve a/model`
        And I run `sh -c 'until grep -q EngineCore ~/.rocm/services/*.log; do sleep 0.1; done'`
        Then the stdout should contain "readiness: ready"
    """)
    assert status == 1
    assert "Initializing a V1 LLM engine" in output


def test_it_can_be_planted_twice_and_keeps_the_config_but_not_the_callers_settings(run, tmp_path):
    status, output = run(
        """
        Given the simulated machine "w7900"
        And a file named "~/.rocm/config.json" with "{\\"default_engine\\": \\"vllm\\"}"
        And a managed runtime is active
        And a managed runtime is active
        When I run `rocm serve a/model --engine vllm`
        Then rocm should report "readiness: ready"
        And vLLM's environment should not have "VLLM_API_KEY"
        And the file "~/.rocm/config.json" should contain "default_engine"
        And the file "~/.rocm/config.json" should contain "release-wheel-gfx110x-all-"
        """,
        VLLM_API_KEY="the caller's",
        ROCM_CLI_CONFIG_DIR=tmp_path / "callers",
    )
    assert status == 0, output
    assert not (tmp_path / "callers").exists()


ON_THE_REAL_MACHINE = """
    Given this real machine
    And a managed runtime is active
    When I run `rocm --version`
    Then the file "~/.rocm/config.json" should contain "newer"
    And the file "~/.rocm/runtimes/registry/newer.json" should contain "its record"
"""


def test_a_real_machine_gets_the_prewarmed_runtime(run, suite, tmp_path):
    suite(
        {
            "tree/data/runtimes/registry/older.json": "{}",
            "tree/data/runtimes/registry/newer.json": '"its record"',
            "tree/config/config.json": json.dumps({"active_runtime_key": "newer"}),
        }
    )
    shared = tmp_path / "tree" / "data" / "runtimes"
    status, output = run(ON_THE_REAL_MACHINE, E2E_SHARED_RUNTIMES_DIR=shared)
    assert status == 0, output


def test_a_real_machine_never_gets_a_fake_runtime(run):
    status, output = run(ON_THE_REAL_MACHINE)
    assert status != 0
    assert "the runtime must be real" in output
