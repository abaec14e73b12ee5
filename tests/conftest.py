"""Fixtures that start the real entry points in a scratch folder."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from stat import S_IXOTH

import pytest

ROOT = Path(__file__).resolve().parent.parent
SCRIPTS = Path(sys.executable).parent
NOBODY = 65534
KEPT_VARIABLES = ("E2E_REQUIRE_PROGRAMS", "E2E_CACHE_DIR")


@pytest.fixture(autouse=True, scope="session")
def _plain_environment():
    """Tests see the harness's scripts on PATH, and nothing that a CI lane sets."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{SCRIPTS}{os.pathsep}{os.environ.get('PATH', os.defpath)}")
        for name in list(os.environ):
            if name.startswith(("E2E_", "GITHUB_", "ROCM_CLI")) and name not in KEPT_VARIABLES:
                patch.delenv(name)
        yield


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_not_ignored():
    """A shell starts a background job with SIGINT ignored, and our programs would inherit that."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_fork_server_of_another_test():
    """It would start this test's supervisors, without the test's patches and confinement."""
    fork_server = sys.modules.get("e2e_harness.sandbox.supervisor.fork_server")
    while fork_server and fork_server._servers:
        fork_server._servers.pop().requests.close()


@pytest.fixture(scope="session")
def repository():
    return ROOT


def _runner(program, default_cwd):
    def run(*args, env=None, cwd=default_cwd, timeout=180, **options):
        """`env` is laid over the environment; a value of None unsets."""
        merged = {**os.environ, **(env or {})}
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(
            [SCRIPTS / program, *map(str, args)],
            env={name: str(value) for name, value in merged.items() if value is not None},
            cwd=cwd,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            **options,
        )

    return run


@pytest.fixture
def cli(tmp_path):
    """Run `e2e-harness ARGS...` in tmp_path."""
    return _runner("e2e-harness", tmp_path)


@pytest.fixture
def behave(tmp_path):
    """Run plain `behave ARGS...` in tmp_path."""
    return _runner("behave", tmp_path)


@pytest.fixture
def suite(tmp_path):
    """Write {path: text} into tmp_path, dedented, beside the one-line step file."""

    def write(files):
        for name, text in {
            "features/steps/harness.py": "import e2e_harness.steps\n",
            **files,
        }.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
            if text.lstrip().startswith("#!"):
                path.chmod(0o755)
        return tmp_path

    return write


def _do_without(reason):
    (pytest.fail if os.environ.get("E2E_REQUIRE_PROGRAMS") == "1" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def need_program():
    """The path of an outside program. A missing one is a skip, but in CI a failure."""

    def find(name):
        path = shutil.which(name)
        if path is None:
            _do_without(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def as_plain_user(repository, need_program):
    """The words that run a command as `nobody`, who can then read Python and the checkout.

    Where one lies below a closed folder such as /root, a private mount namespace covers that
    folder with an open one that holds nothing else. Tests that are not root need no words.
    """
    if sys.platform != "linux" or os.geteuid():
        return []
    needed = sorted({Path(path).resolve() for path in (sys.base_prefix, sys.prefix, repository)})
    closed = {path: folder for path in needed if (folder := _closed_above(path))}
    script = [f"exec {fd}< {shlex.quote(str(path))}" for fd, path in enumerate(closed, 3)]
    for folder in set(closed.values()):
        script.append(f"mount -t tmpfs -o mode=755 none {shlex.quote(str(folder))}")
    for fd, path in enumerate(closed, 3):
        bind = ["mount", "--no-canonicalize", "--rbind", "-o", "X-mount.mkdir"]
        script += [shlex.join([*bind, f"/proc/self/fd/{fd}", str(path)]), f"exec {fd}<&-"]
    script.append('cd "$PWD"; exec "$@"')
    words = [need_program("unshare"), "--mount", "sh", "-ec", "\n".join(script), "sh"]
    words += [need_program("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    tried = [*words, sys.executable, "-c", "import behave; open('behave.ini')"]
    if (done := subprocess.run(tried, cwd=repository, capture_output=True, text=True)).returncode:
        _do_without(f"uid {NOBODY} cannot be given Python and the checkout: {done.stderr}")
    return words


def _closed_above(path):
    return next((up for up in reversed(path.parents) if not up.stat().st_mode & S_IXOTH), None)


@pytest.fixture
def plain_users_home(as_plain_user):
    """An empty folder of that user's. tmp_path is closed to other users."""
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        if as_plain_user:
            os.chown(home, NOBODY, NOBODY)
        yield Path(home)


@pytest.fixture(scope="session")
def real_machines():
    """Recordings of real machines. Their licences keep them out of this repository."""
    path = ROOT.parent / "shared" / "real-machines"
    if not path.is_dir():
        pytest.skip(f"the recordings of real machines are not at {path}")
    return path
