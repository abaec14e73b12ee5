"""features/drift, run inside simulated machines, which it takes for real ones."""

import json

import pytest

from e2e_harness import simulate

BARE = {"extends": "w7900", "cpu": {"cores": 2}}
WSL = {"extends": "wsl2", "cpu": {"cores": 2}}
BUSY = "/sys/class/drm/card0/device/gpu_busy_percent"
DXCORE = "/usr/lib/wsl/lib/libdxcore.so"


@pytest.mark.parametrize(
    ("machine", "scenario", "status", "named"),
    [
        (BARE, "drift-bare-metal", "passed", "no drift"),
        (BARE | {"files": {BUSY: "0x3\n"}}, "drift-bare-metal", "failed", "gpu_busy_percent"),
        (BARE | {"files": {"/dev/kfd": None}}, "drift-bare-metal", "failed", "/dev/kfd"),
        (WSL, "drift-wsl2", "passed", "no drift"),
        (WSL | {"files": {DXCORE: None}}, "drift-wsl2", "failed", DXCORE),
    ],
)
def test_the_nightly_scenarios(repository, tmp_path, machine, scenario, status, named):
    with simulate(machine, artifacts=tmp_path) as host:
        out = f"{host.env['E2E_ARTIFACTS']}/reports"
        run = host.run(
            ["e2e-harness", "run", "features/drift", "--out", out],
            env={"E2E_INCLUDE_NIGHTLY": "1"},
            cwd=repository,
        )
    assert run.exit_status == (status == "failed"), run.stdout + run.stderr
    (results,) = tmp_path.rglob("results.json")
    scenarios = json.loads(results.read_text(encoding="utf-8"))["scenarios"]
    assert {s["id"]: s["status"] for s in scenarios if s["status"] != "skipped"} == {
        scenario: status
    }
    for report in ("summary.md", "report.html"):
        assert named in results.with_name(report).read_text(encoding="utf-8")


def test_the_steps_compare_with_a_named_machine_and_never_pass_on_nothing(behave, suite):
    suite(
        {
            "features/a.feature": """
            Feature: Drift
              Scenario: Another machine
                Given the simulated machine "l40s"
                When I compare this machine with the simulated machine "no-gpu"
                Then there should be no drift

              Scenario: No comparison
                Given this real machine
                Then there should be no drift
            """
        }
    )
    result = behave()
    assert "0 scenarios passed, 2 failed" in result.stdout
    assert "drift: gpus: l40s: the machines differ" in result.stdout
    assert "nothing was compared" in result.stdout
