import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import e2e_harness
import e2e_harness.fake_tools
from e2e_harness import HarnessError
from e2e_harness.base import cache, memory_cache
from e2e_harness.base.folders import remove_tree, temporary_folder
from e2e_harness.host import image
from e2e_harness.host.image import image_for
from e2e_harness.inputs.settings import HostRoot, Settings
from e2e_harness.machine.description.load import load_machine
from e2e_harness.machine.render import host_root


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("E2E_CACHE_DIR", str(tmp_path / "cache"))
    yield (folder := cache.cache_folder())
    if (identity := folder / "identity").is_symlink():
        for tree in memory_cache.MEMORY_FOLDER.glob(f"{identity.readlink()}-*"):
            remove_tree(tree)


def fill(text):
    return lambda draft: (draft / "file").write_text(text)


def test_concurrent_first_runs_all_get_the_whole_machine(cli, own_cache):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: cli("exec", "w7900", "--", "ls", "/dev/dri"), range(3)))
    assert [(run.returncode, run.stdout) for run in runs] == [
        (0, "by-path\ncard0\nrenderD128\n")
    ] * 3
    assert not list(own_cache.glob(".*"))


def test_a_killed_builder_leaves_nothing_that_is_used_or_kept(own_cache):
    script = (
        "import os; from e2e_harness.base import cache\n"
        "def die(draft): (draft / 'file').write_text('half'); os.kill(os.getpid(), 9)\n"
        "cache.find_or_build('key', die)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    (draft,) = own_cache.iterdir()
    os.utime(draft, (0, 0))
    assert (cache.find_or_build("key", fill("whole")).folder / "file").read_text() == "whole"
    assert not draft.exists()


def test_a_full_disk_is_one_message_and_spoils_nothing(own_cache):
    def run_out(draft):
        (draft / "file").write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(HarnessError, match=r"No space left on device\n.*E2E_CACHE_DIR"):
        cache.find_or_build("key", run_out)
    assert list(own_cache.iterdir()) == []


@pytest.mark.parametrize("bound", [("MOST_BYTES", 250_000), ("MOST_ENTRIES", 2)])
def test_the_least_recently_used_go_first_but_never_one_in_use(own_cache, monkeypatch, bound):
    monkeypatch.setattr(cache, *bound)
    in_use = cache.find_or_build("in-use", fill("x" * 100_000))
    os.utime(in_use.folder, (0, 0))
    for age, key in enumerate(["old", "newer", "newest"], 1):
        cache.find_or_build(key, fill("x" * 100_000)).release()
        os.utime(own_cache / key, (age, age))
    assert sorted(folder.name for folder in own_cache.iterdir()) == ["in-use", "newer", "newest"]


def unpack(key, **contents):
    def write(draft, files):
        for name, content in contents.items():
            files.write(f"{draft}/{name}", content, 0o644 if name == "writable" else 0o444)

    return memory_cache.find_or_unpack(key, len(contents), write)


def test_trees_share_read_only_files_until_the_last_is_pruned(own_cache, monkeypatch):
    monkeypatch.setenv("E2E_CACHE_IN_MEMORY", "0")
    first, second = unpack("1", a=b"same", b=b"own"), unpack("2", a=b"same", writable=b"same")
    assert (first.folder / "a").samefile(second.folder / "a")
    assert (second.folder / "writable").stat().st_nlink == 1
    first.release()
    cache.prune(own_cache, 0)
    assert [file.read_bytes() for file in own_cache.glob(f"*-files/*-{0o444}")] == [b"same"]
    second.release()
    cache.prune(own_cache, 0)
    assert [path.name for path in own_cache.iterdir()] == ["identity"]


def test_a_tree_goes_to_the_disk_when_memory_fills_or_it_is_huge(own_cache):
    def write(draft, files):
        if draft.parent != own_cache:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    assert memory_cache.find_or_unpack("key", 1, write).folder.parent == own_cache
    assert memory_cache.find_or_unpack("huge", 10**6, lambda *_: None).folder.parent == own_cache


def test_an_emptied_cache_finds_nothing_in_memory(own_cache):
    old = unpack("key", file=b"old")
    shutil.rmtree(own_cache)
    assert (unpack("key", file=b"new").folder / "file").read_bytes() == b"new"
    remove_tree(old.folder)
    remove_tree(str(old.folder).replace("-key", "-files"))


def remove_older_than_its_own_files(tree):
    """As a cleaner that goes by age does. The files that it shares with an earlier tree go."""
    folder = min(tree.glob("root/**/"), key=lambda each: each.stat().st_mtime_ns)
    subprocess.run(["find", tree, "-type", "f", "!", "-newer", folder, "-delete"], check=True)
    assert (tree / "size").exists()


@pytest.mark.parametrize(
    "remove", [remove_tree, lambda tree: (tree / "size").unlink(), remove_older_than_its_own_files]
)
def test_a_removed_sys_is_an_error_while_in_use_and_is_unpacked_again(simulate, remove):
    def listing(host):
        return sorted(host.run("find /sys -type f").stdout.split())

    simulate("{extends: no-gpu, cpu: {cores: 1}}").close()
    whole = listing(host := simulate("no-gpu"))
    remove(Path(host._image.sysfs.whole()).parent)
    assert listing(simulate("no-gpu")) == whole
    with pytest.raises(HarnessError, match="were removed while it ran"):
        host.close()


def test_a_removed_folder_of_path_is_an_error(simulate):
    remove_tree((host := simulate("no-gpu"))._path.leases[0].folder)
    with pytest.raises(HarnessError, match="were removed while it ran"):
        host.close()


FILL_MEMORY = """if True:
    import os, sys
    from e2e_harness.base import memory_cache
    def write(draft, files):
        for number in range(300):
            files.write(f"{draft}/{number}", b"same", 0o444)
    stores = set()
    for number in range(20):
        os.environ["E2E_CACHE_DIR"] = f"{sys.argv[1]}/{number}"
        for lease in (memory_cache.find_or_unpack("key", 300, write),
                      memory_cache.build_for_one_use(lambda draft: None)):
            stores.add(lease.folder.parent.name.startswith("e2e-harness"))
            lease.release()
    room = os.statvfs("/dev/shm")
    print(stores, room.f_files - room.f_ffree < 1500)
"""
OURS = "/dev/shm/e2e-harness-0"


@pytest.mark.parametrize(
    ("options", "prepare", "in_memory"),
    [
        ("nr_inodes=5000", "true", True),
        ("nr_inodes=200", "seq -f /dev/shm/%g 160 | xargs touch", False),
        ("size=64m", "true", False),
        ("rw", f"mkdir {OURS}; mount -o remount,bind,ro /dev/shm", False),
        ("rw", f"mkdir -m 777 {OURS}", False),
        ("rw", f"ln -s . {OURS}", False),
    ],
)
def test_many_caches_take_a_quarter_of_memorys_inodes_or_none(
    need_program, tmp_path, options, prepare, in_memory
):
    script = f'mount -t tmpfs -o size=4g,{options} none /dev/shm; {prepare}; exec "$@"'
    argv = [need_program("unshare"), "-rm", "sh", "-ec", script, "sh"]
    said = subprocess.check_output([*argv, sys.executable, "-c", FILL_MEMORY, tmp_path], text=True)
    assert said == f"{{{in_memory}}} True\n"


def test_a_cache_takes_a_quarter_of_its_disks_inodes(monkeypatch, own_cache):
    disk = list(os.statvfs(own_cache))
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result([*disk[:5], 10_000, *disk[6:]]))

    def link(draft):
        for number in range(1000):
            (draft / str(number)).symlink_to("x")

    for key in "abcd":
        cache.find_or_build(key, link).release()
    assert len(list(own_cache.iterdir())) == 2


@pytest.mark.parametrize("change", ["chmod u+w $f; echo 9 > $f", "rm $f", "sed -i s/0/9/ $f"])
def test_a_write_to_sys_in_host_root_mode_reaches_no_later_machine(simulate, tmp_path, change):
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    options = {"settings": Settings(tmp_path, host_root=canary), "isolation": "host-root"}
    online = "/sys/devices/system/cpu/online"
    before = (other := simulate("no-gpu")).path(online).read_text()
    host = simulate("no-gpu", **options)
    host.run(["sh", "-ec", f"f=$E2E_HOST_ROOT{online}; {change}"])
    beside = simulate("no-gpu", **options)  # it starts before anyone has noticed the change
    with pytest.raises(HarnessError, match="a program changed /sys/devices/system/cpu"):
        beside.close()
    with pytest.raises(HarnessError):
        host.close()
    assert simulate("no-gpu", **options).path(online).read_text() == before
    assert other.path(online).read_text() == before


def test_a_writable_file_in_sys_is_the_scenarios_own_in_host_root_mode(simulate, tmp_path):
    settings = Settings(tmp_path, host_root=HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-*'"))
    for _ in range(2):
        host = simulate(
            "{extends: no-gpu, files: {/sys/knob: a}}", settings=settings, isolation="host-root"
        )
        assert host.run(["sh", "-c", "cd $E2E_HOST_ROOT/sys; cat knob; >knob"]).stdout == "a"


def test_a_variant_runs_no_template_and_shares_an_equal_sys(tmp_path, monkeypatch):
    variant = "{extends: w7900, faults: {/dev/kfd: denied}, files: {/opt/rocm-1/a: b}}"
    monkeypatch.setattr(host_root, "_latest", {})
    expected = host_root.render(machine := load_machine(variant))
    base = image_for("w7900", tmp_path)
    host_root._latest.clear()
    monkeypatch.setattr(host_root, "run_templates", None)
    assert host_root.render(machine) == expected
    assert image_for(variant, tmp_path).sysfs.whole() == base.sysfs.whole()


def test_machines_that_differ_in_the_order_of_their_files_are_two_machines(simulate):
    files = [("/srv/a", None), ("/srv/a/b", "x")]
    hosts = [simulate({"extends": "no-gpu", "files": dict(each)}) for each in (files, files[::-1])]
    assert [host.run("cat /srv/a/b").stdout for host in hosts] == ["x", ""]
    hosts[0].change({"files": {"/srv/a": None}})
    assert hosts[0].run("cat /srv/a/b").stdout == ""


def test_work_whose_fork_is_killed_is_done_here_and_ctrl_c_leaves_no_fork(tmp_path):
    script = """if True:
        import os, time
        from e2e_harness.processes.parallel import in_parallel
        from e2e_harness.processes.trees import has_children
        parent = os.getpid()
        def work(): print("done") if os.getpid() == parent else os.kill(os.getpid(), 9)
        with in_parallel(work):
            pass
        try:
            with in_parallel(lambda: time.sleep(60)):
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            print(has_children())
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert done.stdout == b"done\nFalse\n"


def test_a_folder_that_another_user_prepared_is_refused(own_cache, tmp_path, monkeypatch):
    (tmp_path / own_cache.name).symlink_to(own_cache)
    monkeypatch.setenv("E2E_CACHE_DIR", str(tmp_path))
    with pytest.raises(HarnessError, match="belongs to another user"):
        cache.cache_folder()


def test_a_temporary_folder_that_is_taken_has_a_way_round(tmp_path, monkeypatch):
    (tmp_path / f"e2e-harness-{os.getuid()}").symlink_to(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with pytest.raises(HarnessError, match="set TMPDIR"):
        temporary_folder()


def test_an_edited_description_or_parent_is_never_served_stale(cli, tmp_path):
    (tmp_path / "m.yaml").write_text("extends: parent.yaml")
    for kernel in ("6.1.0", "6.2.0"):
        (tmp_path / "parent.yaml").write_text(f"kernel: {kernel}")
        assert cli("exec", "m.yaml", "--", "uname", "-r").stdout == f"{kernel}\n"


def test_a_description_that_is_edited_while_it_renders_is_read_again(tmp_path, monkeypatch):
    (file := tmp_path / "m.yaml").write_text("kernel: 6.1.0")
    build = image._built

    def edit_and_build(machine):
        file.write_text("kernel: 6.2.0")
        return build(machine)

    monkeypatch.setattr(image, "_built", edit_and_build)
    first, second = (image_for("m.yaml", tmp_path).machine() for _ in range(2))
    assert first != second == load_machine(file)


def test_an_edited_template_is_never_served_stale(tmp_path):
    copy = tmp_path / "copy" / "e2e_harness"
    shutil.copytree(e2e_harness.__path__[0], copy)
    shutil.copytree(e2e_harness.fake_tools.__path__[0], copy / "fake_tools", dirs_exist_ok=True)

    def version():
        argv = [sys.executable, "-m", "e2e_harness", "exec", "no-gpu", "--", "cat", "/proc/version"]
        return subprocess.run(argv, cwd=copy.parent, capture_output=True, text=True).stdout

    assert version().startswith("Linux version")
    for file in (copy / "machine").rglob("*"):
        if file.is_file() and file.suffix != ".pyc" and "Linux version" in file.read_text():
            file.write_text(file.read_text().replace("Linux version", "Linux edition"))
    assert version().startswith("Linux edition")


def test_a_hit_imports_no_heavy_library(cli, suite):
    suite({"e2e-harness.yaml": "env: {A: b}"})
    cli("exec", "no-gpu", "--", "true")
    imported = cli("exec", "no-gpu", "--", "true", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    names = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "e2e_harness.sandbox.supervisor.client" in names
    assert names.isdisjoint(
        {"yaml", "jinja2", "rich", "behave", "requests", "psutil", "dataclasses"}
    )
