"""The harness, installed as users install it, far from this checkout and without root."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

pytestmark = pytest.mark.xdist_group("install")
MAPPED = ("steps", "fake_tools", "drift", "examples")
NEW_PACKAGE = "fake_tools/unlisted/__init__.py"
LINUX_ONLY = ("fcntl", "termios", "pty", "pwd", "grp", "resource", "e2e_harness.base.linux")
FRAGILE = "import os; print(len(os.listdir('/sys/class/kfd/kfd/topology/nodes')) - 1, 'GPUs')"


def run(*argv, cwd, env=None, status=0):
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == status, f"{argv}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@pytest.fixture(scope="module")
def source(repository, tmp_path_factory, need_program):
    """A git repository of the working tree as it is now, with one more package."""
    copy = tmp_path_factory.mktemp("source")
    git = need_program("git")
    listed = run(
        git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=repository
    )
    for name in listed.split("\0"):
        if (repository / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(repository / name, copy / name)
    (copy / NEW_PACKAGE).parent.mkdir()
    (copy / NEW_PACKAGE).touch()
    run(git, "init", "-q", cwd=copy)
    run(git, "add", ".", cwd=copy)
    run(git, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "-q",
        "--no-deps",
        f"git+{source.as_uri()}",
        cwd=folder,
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_source_file_under_one_name(source, wheel):
    files = run("git", "ls-files", "e2e_harness", *MAPPED, cwd=source).splitlines()
    expected = {
        name if name.startswith("e2e_harness/") else f"e2e_harness/{name}" for name in files
    }
    assert "e2e_harness/py.typed" in expected
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name
    } == expected


def test_a_new_package_is_in_the_wheel_without_being_listed(wheel):
    assert f"e2e_harness/{NEW_PACKAGE}" in zipfile.ZipFile(wheel).namelist()


@pytest.mark.parametrize("flags", [[], ["-I"], ["-I", "-S"]], ids=["plain", "-I", "-I -S"])
def test_a_checkout_offers_its_source_folders_and_no_others(flags, repository):
    others = ("tests", "docs", "features", "benchmarks", "e2e_harness")
    script = f"""
import sys; sys.path.append({str(repository)!a})
from importlib.util import find_spec
for name in {MAPPED + others}:
    if spec := find_spec("e2e_harness." + name):
        print(spec.origin)
"""
    found = run(sys.executable, *flags, "-c", script, cwd=repository).splitlines()
    assert found == [str(repository / name / "__init__.py") for name in MAPPED]


@pytest.fixture
def home(source, wheel, plain_users_home):
    """A plain user's folder with the wheel, the repository and a copy of the shipped suite."""
    folder = plain_users_home
    shutil.copy(wheel, folder)
    shutil.copytree(source / ".git", folder / "harness.git")
    shutil.copytree(source / "features", folder / "shipped/features")
    for file in ("e2e-harness.yaml", "expectations.toml"):
        shutil.copy(source / file, folder / "shipped")
    for path in folder.rglob("*"):
        os.chown(path, folder.stat().st_uid, folder.stat().st_gid)
    return folder


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_plain_user_installs_it_and_tries_the_first_things(route, home, wheel, as_plain_user):
    clean = {"PATH": os.defpath, "HOME": str(home), "LC_ALL": "C"}
    scripts, work = home / "my venv é" / "bin", home / "suite"
    harness = scripts / "e2e-harness"

    def user(*argv, cwd=work, env=clean, status=0):
        return run(*as_plain_user, *argv, cwd=cwd, env=env, status=status)

    assert user("id", "-u", cwd=home) != "0\n"
    user(sys.executable, "-m", "venv", "--without-pip", scripts.parent, cwd=home)
    what = home / wheel.name if route == "wheel" else f"git+{(home / 'harness.git').as_uri()}"
    pip = sys.executable, "-m", "pip", "--python", scripts / "python"
    own_folders = dict.fromkeys(("HOME", "TMPDIR", "PIP_CACHE_DIR"), str(home))
    user(
        *pip,
        "install",
        "-q",
        "--no-compile",
        what,
        "gpustat",
        cwd=home,
        env=os.environ | own_folders,
    )

    user(harness, "init", work, cwd=home)
    assert user(scripts / "behave").endswith("e2e-harness: 4 passed\n")
    gpus = json.loads(user(harness, "exec", "h100-x8", "--", scripts / "gpustat", "--json"))["gpus"]
    assert [gpu["name"] for gpu in gpus] == ["NVIDIA H100 80GB HBM3"] * 8
    hunt = harness, "hunt", "--json", "--trials", "20", "--", scripts / "python", "-Sc", FRAGILE
    findings = json.loads(user(*hunt, status=1))["findings"]
    assert any("FileNotFoundError" in each["summary"] for each in findings), findings
    if route == "wheel":  # the other route installs the same files
        check_the_other_commands(user, scripts, home)


def check_the_other_commands(user, scripts, home):
    harness = scripts / "e2e-harness"
    user(harness, "run", "--out", "out")
    results = json.loads((home / "suite/out/results.json").read_text())["scenarios"]
    assert [result["status"] for result in results] == ["passed"] * 4
    assert user(harness, "exec", "mi300x-x8", "--", "lspci", "-n").count("74a1") == 8
    swept = user(harness, "sweep", "--machine", "wsl2,no-gpu", "--", "uname", "-r")
    assert "microsoft-standard-WSL2" in swept
    faulty = "{faults: {/proc/version: EIO}}", "--", "sh", "-c", "! cat /proc/version 2>&1"
    assert "Input/output error" in user(harness, "exec", *faulty)

    # The shipped suite finds its example subject in the installation.
    one = "--tags=@id:serve-vllm-default-on-instinct"
    assert "1 scenario passed" in user(scripts / "behave", one, cwd=home / "shipped")


def test_windows_and_macos_lanes_import_nothing_that_only_linux_has(tmp_path):
    modules = ["steps", "pytest_plugin", "fakefs", "host.real", "sandbox.portable"]
    commands = (
        "run",
        "report",
        "lanes",
        "preflight",
        "reclaim",
        "prewarm",
        "versions",
        "doctor",
        "init",
        "completion",
        "show",
    )
    modules += [f"cli.{name}" for name in commands]
    script = f"""
import builtins, importlib
plain_import = builtins.__import__
def watch(name, globals=None, locals=None, fromlist=(), level=0):
    wanted = {{name, *(f"{{name}}.{{each}}" for each in fromlist or ())}}
    ours = (globals or {{}}).get("__name__", "").startswith("e2e_harness")
    if ours and wanted & {set(LINUX_ONLY)}:
        print(globals["__name__"], "imports", name)
    return plain_import(name, globals, locals, fromlist, level)
builtins.__import__ = watch
for module in {modules}:
    importlib.import_module("e2e_harness." + module)
"""
    assert run(sys.executable, "-c", script, cwd=tmp_path) == ""
