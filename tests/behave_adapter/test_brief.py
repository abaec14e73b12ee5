"""The README's first command prints its failures in full, and little else."""

import os
import shutil

import pytest

FEATURE = """
    Feature: Mixed
      Scenario Outline: Passes <n>
        Given the simulated machine "no-gpu"
        When I run `true`
        Then the exit status should be 0
        Examples:
          | n |
          | 1 |
          | 2 |

      @requires-program:no-such-a
      Scenario: Lacks one
        Then the exit status should be 0

      @requires-program:no-such-b
      Scenario: Lacks another
        Then the exit status should be 0

      @nightly
      Scenario: Waits for the night
        Then the exit status should be 0

      @red
      Scenario: Goes wrong
        Given the simulated machine "no-gpu"
        When I run `echo found`
        Then the stdout should contain "sought"
"""


@pytest.fixture
def project(suite, repository):
    root = suite({"features/a.feature": FEATURE, "e2e-harness.yaml": "install_programs: ./get\n"})
    shutil.copy(repository / "behave.ini", root)
    return root


def test_a_green_run_prints_only_its_counts_and_the_remedy(project, behave):
    done = behave("--tags=not @red", env={"E2E_REQUIRE_PROGRAMS": None})
    assert (done.returncode, done.stderr) == (0, "")
    assert "Passes" not in done.stdout and "Lacks" not in done.stdout
    assert done.stdout.splitlines()[-4:] == [
        "Skipped 1: @nightly needs E2E_INCLUDE_NIGHTLY=1",
        "Skipped 2: needs the program no-such-a or no-such-b",
        "To install what is missing, run: ./get",
        "e2e-harness: 2 passed, 3 skipped",
    ]


def test_a_failure_is_shown_in_full(project, behave):
    done = behave("--tags=@red")
    assert done.returncode == 1 and "To install" not in done.stdout
    for part in (
        "failed: Goes wrong (features/a.feature:",
        "When I run `echo found`",
        'expected the stdout to contain "sought"',
        "| found",
        "reproduce: e2e-harness exec no-gpu -- echo found",
    ):
        assert part in done.stdout


@pytest.mark.parametrize("hook", ["before_all", "after_scenario", "after_feature"])
def test_a_broken_hook_is_shown(hook, project, behave):
    (project / "features/environment.py").write_text(f"def {hook}(*_): raise OSError('no luck')")
    done = behave("--name=Passes 1")
    assert done.returncode == 1 and "no luck" in done.stdout + done.stderr
    assert ("failed outside its scenarios" in done.stderr) == (hook != "after_scenario")


def test_the_shipped_remedy_exists(repository):
    from e2e_harness.inputs.settings import find_settings

    assert os.access(repository / find_settings(repository).install_programs, os.X_OK)
