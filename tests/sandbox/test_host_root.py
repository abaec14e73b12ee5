import pytest

from e2e_harness import Unsupported, simulate

OBEYS = '#!/bin/sh\ncat "$MYCLI_ROOT$1"\n'
IGNORES = '#!/bin/sh\ncat "$1"\n'
SETTINGS = """
    programs: {mycli: ./mycli}
    host_root: {variable: MYCLI_ROOT, canary: mycli /etc/os-release}
"""
VERSION = "/sys/module/amdgpu/version"


def test_a_program_that_obeys_sees_the_machine_and_no_canary(suite):
    suite({"e2e-harness.yaml": SETTINGS, "mycli": OBEYS})
    with simulate("mi300x-x8", isolation="host-root") as host:
        assert (host.isolation, host.last, host.calls()) == ("host-root", None, [])
        assert 'PRETTY_NAME="Ubuntu' in host.run("mycli /etc/os-release").stdout
        assert (
            host.run(["env", "-i", f"PATH={host.env['PATH']}", "lspci", "-n"]).stdout.count(
                "1002:74a1"
            )
            == 8
        )
        assert [call.tool for call in host.calls()] == ["lspci"]


def test_a_program_that_ignores_the_root_is_refused(suite):
    suite({"e2e-harness.yaml": SETTINGS, "mycli": IGNORES})
    with pytest.raises(Unsupported, match=r"ignores \$MYCLI_ROOT"):
        simulate("mi300x-x1", isolation="host-root")


def test_without_a_canary_the_mode_is_refused():
    with pytest.raises(Unsupported, match="needs a canary"):
        simulate("mi300x-x1", isolation="host-root")


def test_changes_stay_out_of_the_cache_and_impossible_faults_are_refused(suite):
    suite({"e2e-harness.yaml": SETTINGS, "mycli": OBEYS})
    with simulate("mi300x-x1", isolation="host-root") as host:
        original = host.run(["mycli", VERSION]).stdout
        host.write(VERSION, "changed")
        host.change({"faults": {"/dev/kfd": "denied"}})
        assert host.run(["mycli", VERSION]).stdout == "changed"
        assert "Permission denied" in host.run("mycli /dev/kfd").stderr
        with pytest.raises(Unsupported, match="cannot make reads of /proc/version fail"):
            host.change({"faults": {"/proc/version": "EIO"}})
    with simulate("mi300x-x1", isolation="host-root") as host:
        assert host.run(["mycli", VERSION]).stdout == original != ""


@pytest.mark.parametrize("isolation", ["host-root", "namespaces"])
def test_described_files_in_home_are_in_the_scenarios_home(suite, sh, isolation):
    suite({"e2e-harness.yaml": SETTINGS, "mycli": OBEYS})
    with simulate({"files": {"/home/tester/.config/a": "planted"}}, isolation=isolation) as host:
        assert sh(host, "touch ~/.config/b && cat ~/.config/a") == "planted"
