"""features/programs/ on a bare host. The test command runs all of it as it is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

BEHAVE = [sys.executable, "-m", "behave", "--format", "null"]
PROGRAMS = [
    "busybox",
    "distro",
    "lspci",
    "lstopo-no-graphics",
    "rocm-bootstrap-detect",
    "rocm-smi",
    "rocm_agent_enumerator",
]


@pytest.fixture
def each_program_believes_it(repository, need_program):
    for program in PROGRAMS:
        need_program(program)

    def check(machines, count, *wrapper, env):
        rows = ["--name", f"^The (GPUs|targets|modules) .*({machines})|It names rhel"]
        command = [*wrapper, *BEHAVE, *rows, "features/programs"]
        done = subprocess.run(command, cwd=repository, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout.splitlines()[-1] == f"e2e-harness: {count} passed"

    return check


def test_each_real_program_believes_it_under_an_empty_environment(each_program_believes_it):
    each_program_believes_it("mi300x-x8", 8, env={})


def test_each_real_program_believes_it_for_a_plain_user(
    each_program_believes_it, as_plain_user, plain_users_home
):
    if not as_plain_user:
        pytest.skip("the tests are not root, so they all run as a plain user")
    env = dict.fromkeys(("HOME", "TMPDIR"), str(plain_users_home))
    each_program_believes_it("w7900|r9700", 7, *as_plain_user, env=env)  # small: the cache is cold


@pytest.mark.parametrize(
    ("required", "status", "counts"),
    [("", 0, "2 passed, 3 skipped"), ("1", 1, "3 error, 2 passed")],
)
def test_where_a_program_is_not_installed(repository, behave, tmp_path, required, status, counts):
    for name in ("sh", "cat"):
        Path(tmp_path, name).symlink_to(shutil.which(name))
    done = behave(
        "--name",
        "^KFD's topology|^The processors",
        "features/programs",
        cwd=repository,
        env={"PATH": os.fspath(tmp_path), "E2E_REQUIRE_PROGRAMS": required},
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (status, f"e2e-harness: {counts}")
    assert "needs the program lstopo-no-graphics" in done.stdout


@pytest.mark.parametrize(("required", "status"), [("", 5), ("1", 1)])
def test_none_of_it_runs_in_host_root_mode_where_it_would_read_the_host(
    repository, behave, required, status
):
    env = {"E2E_ISOLATION": "host-root", "E2E_REQUIRE_PROGRAMS": required}
    done = behave("features/programs", cwd=repository, env=env)
    assert done.returncode == status
    assert "needs namespaces" in done.stdout and "\n0 steps passed, 0 failed" in done.stdout
