"""`@pytest.mark.machines`, and what a failure shows."""

import subprocess
import sys

from junitparser import JUnitXml

USERS_TESTS = """
    import pytest

    @pytest.mark.machines("w79*", "ours.yaml")
    def test_kfd(host):
        assert host.run("ls /dev/kfd").exit_status == 0

    @pytest.mark.machines({"extends": "no-gpu"})
    def test_gap(host):
        host.start("sleep 600")
        host.run("lspci --odd")

    def test_slow(simulate):
        simulate("no-gpu").run(["sh", "-c", "echo waiting; sleep 600"], timeout=1)

    def test_unmarked(host):
        pass
"""
MISTAKES = {
    "test_typo.py": 'import pytest\n@pytest.mark.machines("w790")\ndef test_a(host): pass',
    "test_unused.py": 'import pytest\n@pytest.mark.machines("w7900")\ndef test_a(): pass',
    "test_idle.py": """
        import os, pytest
        pytestmark = pytest.mark.machines("no-gpu")
        def test_here(host): assert len(host.machine.gpus) == 0
        def test_reads(host): assert not host.path("/dev/kfd").exists()
        def test_in_process(host, in_process):
            in_process(host.name)
            assert not os.path.exists("/dev/kfd")
    """,
    "test_shadowed.py": """
        import pytest
        @pytest.fixture
        def host(): return "localhost"
        @pytest.mark.machines("w7900")
        def test_a(host): pass
    """,
}


def run_pytest(root, *options):
    """What pytest printed, and the text of each test's failures as its JUnit file has them."""
    argv = [sys.executable, "-m", "pytest", "--strict-markers", "--junitxml=out.xml", *options]
    printed = subprocess.run(argv, cwd=root, capture_output=True, text=True).stdout
    (cases,) = JUnitXml.fromfile(str(root / "out.xml"))
    return printed, {case.name: "".join(each.text or "" for each in case.result) for case in cases}


def test_each_machine_is_a_test_and_a_failure_has_its_evidence_under_xdist(suite):
    root = suite({"test_mine.py": USERS_TESTS, "ours.yaml": "extends: no-gpu"})
    printed, told = run_pytest(root, "-n", "2")
    assert told["test_kfd[w7900]"] == "", printed
    for part in (
        "machine:   ours.yaml",
        "command:   ls /dev/kfd    (exit status 2)",
        "No such file or directory",
        "reproduce: e2e-harness exec ours.yaml -- ls /dev/kfd",
        "this test: pytest 'test_mine.py::test_kfd[ours.yaml]'",
    ):
        assert part in told["test_kfd[ours.yaml]"] and part in printed
    assert "lspci --odd    <- not simulated" in told['test_gap[{"extends": "no-gpu"}]']
    assert "| waiting" in told["test_slow"] and "had not ended after 1 seconds" in told["test_slow"]
    assert "Mark the test" in told["test_unmarked"]
    assert "e2e_harness/" not in printed


def test_a_marker_that_would_use_no_machine_is_an_error(suite):
    printed, told = run_pytest(suite(MISTAKES), "--continue-on-collection-errors")
    assert 'Did you mean "w7900"' in told["test_typo"]
    assert "takes no `host`" in told["test_unused"]
    assert "started no machine" in told["test_a[w7900]"]
    assert "the machine was not tested" in told["test_here[no-gpu]"]
    assert told["test_reads[no-gpu]"] == told["test_in_process[no-gpu]"] == ""
    assert "e2e_harness/" not in printed


def test_xfail_excuses_the_program_but_not_a_gap(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.xfail\n"
        "@pytest.mark.machines('no-gpu')\n"
        "@pytest.mark.parametrize('line', ['false', 'lspci --unheard-of'])\n"
        "def test_it(host, line):\n"
        "    assert host.run(line).exit_status == 0\n"
    )
    printed, _ = run_pytest(tmp_path)
    assert "ERROR test_it.py::test_it[no-gpu-lspci --unheard-of]" in printed
    assert "2 xfailed, 1 error" in printed
