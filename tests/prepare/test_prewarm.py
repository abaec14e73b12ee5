"""`prewarm` from end to end, against a scripted `rocm` and an index on loopback."""

import json
import os
import subprocess

import pytest
from filelock import FileLock

KEY = "release-wheel-gfx94x-dcgpu-"
INSTALL = ["install", "sdk", "--channel", "release"]
PRUNE = ["storage", "remove-old-installs", "--keep", "2", "--yes"]


@pytest.fixture
def prewarm(cli, rocm):
    """Gives the exit status, the CLI's calls after its first `update`, and all that was said."""

    def run(*args, **env):
        done = cli("prewarm", *args, env=env)
        calls = rocm.calls()
        assert calls[:1] == [["update"]], done.stderr
        return done.returncode, calls[1:], done.stdout + done.stderr

    return run


def test_install_then_reuse_then_update(prewarm, index, tmp_path):
    options = "--prewarm-dir", "my tree", "--keep", "3"
    prune = [*PRUNE[:3], "3", "--yes"]
    status, calls, said = prewarm(*options)
    assert (status, calls) == (0, [INSTALL, prune])
    assert "install, because the tree has no managed runtime" in said
    assert (tmp_path / f"my tree/data/runtimes/registry/{KEY}7-13-0.json").is_file()

    status, calls, said = prewarm(*options)
    assert (status, calls) == (0, [])
    assert f"reuse, because {KEY}7-13-0 has the status up_to_date" in said

    index.versions.append("7.14.0")
    status, calls, said = prewarm(*options)
    update = ["update", "--apply", "--runtime", f"{KEY}7-13-0", "--activate"]
    assert (status, calls) == (0, [update, prune])
    assert f"{KEY}7-14-0 is active" in said


def test_a_reuse_that_leaves_another_channel_active_warns(prewarm):
    assert "warning" not in prewarm()[2] + prewarm("--channel=nightly")[2]
    assert "warning: prewarm: that is not the release channel" in prewarm()[2]


def test_a_pin_is_installed_and_never_updated(prewarm):
    pin = ["--version", "7.12.0"]
    assert prewarm(*pin)[:2] == (0, [[*INSTALL, *pin], PRUNE])
    assert prewarm(*pin)[:2] == (0, [["runtimes", "activate", f"{KEY}7-12-0"]])


def test_the_three_spellings_of_a_date_are_one_pin(prewarm):
    nightly = ["--channel", "nightly", "--build-date"]
    assert prewarm(*nightly, "06052026")[1] == [["install", "sdk", *nightly, "2026-06-05"], PRUNE]
    activate = ["runtimes", "activate", "nightly-wheel-gfx94x-dcgpu-7-14-0a20260605"]
    assert prewarm(*nightly, "20260605")[1] == prewarm(*nightly, "2026-06-05")[1] == [activate]


@pytest.mark.parametrize("trouble", ["the index is unreachable", "`rocm update` exited 1"])
def test_offline_the_tree_is_reused_unless_it_lacks_the_pin(prewarm, index, trouble):
    prewarm()
    env = {"SCRIPTED_FAILS": "update"} if "exited" in trouble else {}
    index.stop()
    status, calls, said = prewarm(**env)
    assert (status, calls) == (0, [])
    assert f"reuse, because {trouble}" in said
    assert prewarm("--version=7.13.0", **env)[:2] == (0, [["runtimes", "activate", f"{KEY}7-13-0"]])
    status, calls, said = prewarm("--version=7.12.0", **env)
    assert (status, calls) == (1, [])
    assert f"version 7.12.0 is not in the tree, which holds {KEY}7-13-0" in said


@pytest.mark.parametrize(
    ("env", "status", "said"),
    [
        ({"SCRIPTED_FAILS": "update"}, 0, "there is no registry yet"),
        ({"SCRIPTED_FAILS": "storage"}, 0, "warning: prewarm: `rocm storage"),
        ({"SCRIPTED_FAILS": "install"}, 1, "--version 7.13.0` exited 1"),
        ({"SCRIPTED_INSTALLS": "", "GITHUB_ACTIONS": "true"}, 0, "::warning::prewarm: no registry"),
        ({"SCRIPTED_INSTALLS": "7.13.0a20260101"}, 1, "yet the pinned version 7.13.0 is not in"),
    ],
)
def test_what_warns_and_what_fails(prewarm, env, status, said):
    outcome = prewarm("--version", "7.13.0", **env)
    assert (outcome[0], outcome[1][0]) == (status, [*INSTALL, "--version", "7.13.0"])
    assert said in outcome[2]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (
            "--version=7.13.0 --build-date=20260605",
            "--build-date: not allowed with argument --version",
        ),
        ("--build-date=2026-02-30", "not a day in the calendar"),
        ("--version=", "is not a version"),
        ("--keep=-1", "--keep"),
        ("--rocm=./absent", "cannot run ./absent"),
    ],
)
def test_bad_arguments_change_nothing(cli, rocm, args, said):
    done = cli("prewarm", *args.split())
    assert (done.returncode, rocm.calls()) == (2, [])
    assert said in done.stderr
    assert not os.path.exists(os.environ["E2E_PREWARM_DIR"])


def test_a_second_prewarm_waits_for_the_first(cli, rocm):
    with FileLock(os.path.join(os.environ["E2E_PREWARM_DIR"], "prewarm.lock")):
        impatient = cli("prewarm", "--lock-timeout", "0.1")
        assert impatient.returncode == 1
        assert "another prewarm still holds" in impatient.stderr
        patient = subprocess.Popen(["e2e-harness", "prewarm"], stdout=subprocess.PIPE, text=True)
        assert "waiting for another prewarm" in patient.stdout.readline()
        assert rocm.calls() == []
    patient.communicate()
    assert (patient.returncode, rocm.calls()) == (0, [["update"], INSTALL, PRUNE])


@pytest.fixture
def sdk_lane(suite, index, rocm):
    return suite(
        {
            "lanes.yaml": f"""
                lanes:
                  sdk:
                    runs_on: ubuntu-24.04
                    sdk: [current, n-1, unpinned]
                    sdk_index: {index.url}
                    prewarm: true
            """,
            "features/sdk.feature": """
                Feature: SDK
                  Scenario: The tree is the lane's
                    Given this real machine
                    When I run `cat "${E2E_SHARED_RUNTIMES_DIR}/../../config/config.json"`
                    Then the stdout should contain "${WANTED}"
            """,
        }
    )


@pytest.mark.parametrize(
    ("sdk", "version", "pin"),
    [("n-1", "7.12.2", ["--version", "7.12.2"]), ("unpinned", "7.13.0", [])],
)
def test_a_lane_resolves_prewarms_and_records_its_sdk(cli, sdk_lane, rocm, sdk, version, pin):
    wanted = {"WANTED": KEY + version.replace(".", "-")}
    done = cli("run", "--lane", "sdk", "--sdk", sdk, "--out", "out", env=wanted)
    assert done.returncode == 0, done.stdout + done.stderr
    assert rocm.calls() == [["update"], [*INSTALL, *pin], PRUNE]
    results = json.loads((sdk_lane / "out/results.json").read_text(encoding="utf-8"))
    assert results["platform"]["lane"] == f"sdk (SDK {sdk})"
    assert [result["sdk"] for result in results["scenarios"]] == [version]


def test_a_lane_with_no_sdk_in_its_tree_fails(cli, sdk_lane):
    done = cli("run", "--lane", "sdk", env={"SCRIPTED_INSTALLS": ""})
    assert done.returncode == 1
    assert "the lane is to test SDK current" in done.stderr
