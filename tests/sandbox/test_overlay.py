"""Builds work inside: overlays, the folder flags and the user's toolchains."""

import os

import pytest

from e2e_harness import BadInput, simulate
from e2e_harness.base.cache import cache_folder
from e2e_harness.inputs.settings import Settings, find_settings

CHANGE_ALL = """
    echo new >> src/a && cat src/a && rm -r old && mkdir old && ls old && touch made
    stat -c %Y kept
"""


@pytest.fixture
def checkout(tmp_path):
    for name in ("src/a", "old/b", "kept"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("first\n")
    os.utime(tmp_path / "kept", (1000, 1000))
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("kernel_refuses", [False, True])
def test_an_overlay_keeps_contents_and_times_and_the_host_stays(
    checkout, monkeypatch, kernel_refuses
):
    if kernel_refuses:
        monkeypatch.setattr("e2e_harness.sandbox.root.overlay._mounted", lambda *_: False)
    (checkout / "e2e-harness.yaml").write_text("overlay: [., src]")
    before = contents(checkout)
    for _ in range(2):  # the second machine sees nothing of the first one's changes
        with simulate("no-gpu", settings=find_settings(checkout)) as host:
            done = host.run(["sh", "-ec", CHANGE_ALL], cwd=checkout)
            assert (done.stdout, done.stderr) == ("first\nnew\n1000\n", "")
            assert host.path(checkout / "made").exists()
    assert contents(checkout) == before


def test_the_machines_own_files_stay_in_an_overlay(tmp_path):
    machine = {"extends": "no-gpu", "files": {"/etc/ours": "described\n"}}
    with simulate(machine, settings=Settings(tmp_path, overlay=("/etc",))) as host:
        done = host.run(["sh", "-c", "echo more >> /etc/ours; cat /etc/ours /etc/hostname"])
        assert done.stdout == f"described\nmore\n{host.machine.hostname}\n"
    assert not os.path.exists("/etc/ours")


def test_the_three_flags_nest(cli, checkout):
    flags = ["--overlay", ".", "--writable", "coverage", "--scratch", "old"]
    done = cli("exec", *flags, "no-gpu", "--", "sh", "-c", "ls old; touch x old/y coverage/z")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [(checkout / n).exists() for n in ("x", "old/y", "coverage/z")] == [False, False, True]


def test_exec_names_the_flag_only_after_a_failure_on_the_read_only_host(cli):
    done = cli("exec", "no-gpu", "--", "touch", "built")
    assert done.returncode == 1
    assert done.stderr.index("Read-only file system") < done.stderr.index("`--overlay .`")
    assert cli("exec", "no-gpu", "--", "sh", "-c", "echo no >&2; exit 1").stderr == "no\n"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        *(("/no/such", "no such folder"), ("/sys", "kernel"), ("/dev/pts", "kernel")),
        *(("/", "kept in it"), ("/dev/shm", "an empty one"), ("/var/tmp", "an empty one")),
    ],
)
def test_what_cannot_be_overlaid_is_refused(tmp_path, path, cause):
    with pytest.raises(BadInput, match=cause):
        simulate("no-gpu", settings=Settings(tmp_path, overlay=(path,)))


def test_the_machines_home_cannot_be_overlaid_since_it_starts_empty(tmp_path):
    machine = {"extends": "no-gpu", "user": {"home": str(tmp_path)}}
    with pytest.raises(BadInput, match="an empty one of its own"):
        simulate(machine, settings=Settings(tmp_path, overlay=(tmp_path,)))


@pytest.mark.parametrize("key", ["overlay", "scratch", "writable"])
def test_no_folder_may_cover_the_simulations_own(tmp_path, key):
    (tmp_path / "e2e-harness.yaml").write_text(f"{key}: [/run]")
    with pytest.raises(BadInput, match=f"the {key} folder /run would cover /run/e2e-harness"):
        simulate("no-gpu", settings=find_settings(tmp_path))


def test_a_scratch_folder_above_home_leaves_it_there(tmp_path):
    with simulate("no-gpu", settings=Settings(tmp_path, scratch=("/home",))) as host:
        assert host.run(["sh", "-c", "touch ~/file; ls /home/*"]).stdout == "file\n"


def test_a_writable_folder_that_covers_the_machines_files_is_noted(tmp_path):
    machine = {"extends": "no-gpu", "files": {f"{tmp_path}/out/described": "text"}}
    settings = Settings(tmp_path, writable=(tmp_path / "out", tmp_path / "other"))
    with simulate(machine, settings=settings) as host:
        [note] = host.notes
        assert f"covers the machine's {tmp_path}/out/described" in note


@pytest.mark.parametrize("key", ["overlay", "scratch"])
def test_a_writable_folder_cannot_hold_one_whose_changes_are_thrown_away(checkout, key):
    (checkout / "e2e-harness.yaml").write_text(f"writable: [.]\n{key}: [{checkout}/src]")
    with pytest.raises(BadInput, match=f"the {key} folder .*/src lies in"):
        simulate("no-gpu", settings=find_settings(checkout))


def test_toolchains_are_found_and_not_changed(tmp_path, monkeypatch):
    home = tmp_path / "home"
    for folder in (".rustup", ".cargo", ".cache/go-build", ".config/go", "modules"):
        (home / folder).mkdir(parents=True)
        (home / folder / "mine").write_text(f"{folder}\n")
    (home / ".config/go/env").write_text(f"GOMODCACHE={home}/modules\nGOFLAGS=-tags=gpu\n")
    for name in list(os.environ):
        if name.startswith(("RUSTUP_", "CARGO_", "GO", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("E2E_CACHE_DIR", str(cache_folder()))
    monkeypatch.setenv("HOME", str(home))
    (home / ".cache/go-build/old/object").mkdir(parents=True)
    before = contents(home)
    script = """
        for folder in "$RUSTUP_HOME" "$CARGO_HOME" "$GOCACHE" "$GOMODCACHE"; do
          cat "$folder/mine"; touch "$folder/new" 2> /dev/null || echo read-only
        done; echo "$GOFLAGS $HOME"
    """
    suite = Settings(tmp_path / "suite")
    replace_folder = 'cd "$GOCACHE"; rm -r old; mkdir old; ls old'
    for overlay in ((), (str(home / ".config"),)):  # with none, the changes stay in memory
        settings = suite._replace(build_caches=True, overlay=overlay)
        with simulate("no-gpu", settings=settings) as host:
            assert host.run(["sh", "-c", script]).stdout.splitlines() == [
                *(".rustup", "read-only", ".cargo", ".cache/go-build", "modules"),
                f"-count=1 -tags=gpu {host.machine.user.home}",
            ]
            replaced = host.run(["sh", "-ec", replace_folder])
            assert (replaced.exit_status, replaced.stdout, replaced.stderr) == (0, "", "")
    assert contents(home) == before
    monkeypatch.setenv("GOCACHE", str(tmp_path / "not-made-yet"))
    with simulate("no-gpu", settings=suite) as host:  # a subject's own caches start empty
        assert host.env["GOFLAGS"] == "-count=1"
        assert "RUSTUP_HOME" in host.env and "CARGO_HOME" not in host.env
