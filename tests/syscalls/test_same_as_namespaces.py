"""Namespaces are the judge: there the kernel itself resolves each path."""

import hashlib
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from e2e_harness import simulate
from e2e_harness.inputs.settings import find_settings

FILE_CALLS = str(Path(__file__).with_name("file_calls.py"))
MANY = 300  # files, whose long names take more than one call to list
BUSYBOX = (
    "cd /sys/class/drm && find -L card0/device/ -maxdepth 1 | sort; cat /etc/os-release; id -u"
)
# The machine, the program and its arguments, and something that only the machine has.
REAL_PROGRAMS = [
    ("mi300x-x1", ["lspci", "-nnvv"], "1002:74a1"),
    ("w7900", ["lstopo-no-graphics"], "PCI 03:00.0"),
    ("mi300x-x1", ["rocm-smi", "-a"], "0x74a1"),
    ({"gpus": [{"model": "mi210", "count": 2}]}, ["rocminfo"], "gfx90a"),
    ("w7900", ["busybox", "sh", "-c", BUSYBOX], "mem_info_vram_total"),
    ("h100-x8", ["gpustat", "--no-header", "--no-color"], "H100"),
]


@pytest.fixture
def in_both_modes(in_docker):
    """Do the work on a machine in each mode, require the same result, and return it."""

    def compare(machine, work, settings=""):
        Path("e2e-harness.yaml").write_text(settings)

        def boot_and_work():
            with simulate(machine, settings=find_settings()) as host:
                return host.isolation, work(host)

        (first, expected), (second, found) = boot_and_work(), in_docker(boot_and_work)
        assert (first, second) == ("namespaces", "syscalls")
        assert found == expected
        return found

    return compare


def printed(host, argv, **options):
    command = host.run(argv, timeout=120, **options)
    return [f"status {command.exit_status}", *(command.stdout + command.stderr).splitlines()]


@pytest.mark.parametrize(
    ("machine", "argv", "sign"), REAL_PROGRAMS, ids=lambda each: str(each)[:16]
)
def test_a_real_program_prints_the_same(in_both_modes, need_program, machine, argv, sign):
    argv = [need_program(argv[0]), *argv[1:]]
    assert sign in "\n".join(in_both_modes(machine, lambda host: printed(host, argv)))


def test_a_listing_gives_device_nodes_as_devices(in_both_modes):
    """find(1) takes each type from the listing, and `test -c` asks the file itself."""

    def devices(host):
        paths = "/dev/null /dev/kfd /dev/dri/[cr]*"
        stated = host.run(["sh", "-c", f"for p in {paths}; do test -c $p && echo $p; done"])
        found = host.run(["find", "/dev", "-type", "c"]).stdout.split()
        listed = {path for path in found if path.startswith(("/dev/null", "/dev/kfd", "/dev/dri/"))}
        assert listed == set(stated.stdout.split())
        return sorted(listed)

    def work(host):
        seen = [devices(host)]
        for change in (
            {"faults": {"gpu 0": "lost"}},
            {"faults": {"gpu 0": "ok", "/dev/dri/renderD129": "denied"}},
            {"files": {"/dev/kfd": "a plain file", "/dev/dri/new": "another"}},
        ):
            host.change(change)
            seen.append(devices(host))
        return seen

    at_boot, lost, back, edited = in_both_modes({"gpus": [{"model": "mi210", "count": 2}]}, work)
    nodes = [f"/dev/dri/{name}" for name in ("card0", "card1", "renderD128", "renderD129")]
    assert at_boot == back == [*nodes, "/dev/kfd", "/dev/null"]
    assert lost == [nodes[1], nodes[3], "/dev/kfd", "/dev/null"]
    assert edited == [*nodes, "/dev/null"]


def test_a_walk_finds_the_machines_files_behind_a_link_of_the_hosts(in_both_modes):
    """/lib is a link to /usr/lib on most hosts."""
    line = "find /lib/modules -name 'amdgpu.ko*'; cd /lib/modules && /bin/pwd -P && ls * ../modules"
    lines = in_both_modes("w7900", lambda host: printed(host, ["sh", "-c", line]))
    assert lines[0] == "status 0"
    assert "amdgpu.ko" in lines[1]


def test_the_machine_and_the_host_are_read_only(in_both_modes):
    argv = [sys.executable, FILE_CALLS, "reading"]
    lines = in_both_modes("w7900", lambda host: printed(host, argv))
    assert lines[0] == "status 0"
    assert 'open("/etc/new", "w") -> EROFS' in lines


@pytest.mark.parametrize("setting", ["overlay", "writable", "scratch"])
def test_a_folder_can_be_written(in_both_modes, tmp_path, setting):
    project, original = tmp_path / "project", tmp_path / "original"
    for path in (
        "old/file",
        "old/deep/file",
        *(f"many/{number:0{1 if number < 9 else 200}}" for number in range(MANY)),
    ):
        (original / path).parent.mkdir(parents=True, exist_ok=True)
        (original / path).write_text(path)
    (original / "old/link").symlink_to("file")
    shutil.copytree(original, project, symlinks=True)

    def write(host):
        if setting == "scratch":
            host.run(["cp", "-a", f"{original}/.", str(project)])
        lines = printed(host, [sys.executable, FILE_CALLS, "writing"], cwd=project)
        is_kept = (project / "made").exists()
        if is_kept:
            shutil.rmtree(project)
            shutil.copytree(original, project, symlinks=True)
        return lines, is_kept

    lines, is_kept = in_both_modes("w7900", write, f"{setting}: [{project}]")
    assert lines[0] == "status 0"
    assert 'Path("old/link").read_text() -> old/file and more' in lines
    assert is_kept == (setting == "writable")
    assert digest(project) == digest(original)


def test_an_overlay_loses_nothing_and_spares_what_is_writable(in_both_modes, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "locked").write_text("content\n")
    (project / "locked").chmod(0o444)

    def work(host):
        line = "echo new > locked; cat locked; touch .; echo kept > out/file"
        stdout = host.run(["sh", "-c", line], cwd=project).stdout
        kept = (project / "out/file").read_text()
        (project / "out/file").unlink()
        return stdout, kept

    settings = f"overlay: [{project}]\nwritable: [{project}/out]"
    assert in_both_modes("no-gpu", work, settings) == ("content\n", "kept\n")


def test_an_overlay_obeys_the_mode_of_a_folder(in_both_modes, tmp_path):
    (locked := tmp_path / "project/locked").mkdir(parents=True)
    (locked / "file").touch()
    locked.chmod(0o555)
    tries = "for c in 'touch new' 'mkdir new' 'rm file' 'mv file ..'; do $c 2>/dev/null; done; ls"

    def work(host):
        line = f"echo edited > file; {tries}; cat file; chmod u+w .; touch new; ls"
        return host.run(["sh", "-c", line], cwd=locked).stdout.split()

    found = in_both_modes("no-gpu", work, f"overlay: {locked.parent}")
    assert found == ["file", "edited", "file", "new"]


@pytest.mark.parametrize("replaced", ["/dev/shm", "/var/tmp"])
def test_an_overlay_keeps_its_contents_below_a_folder_that_is_replaced(in_both_modes, replaced):
    with TemporaryDirectory(dir=replaced) as project:
        Path(project, "file").write_text("old\n")
        Path(project, "docs").mkdir()

        def work(host):
            return printed(host, ["sh", "-c", "echo new >> file; cat file"], cwd=project)

        settings = f"overlay: {project}\nreadable: {project}/docs\nscratch: {project}/target"
        assert in_both_modes("no-gpu", work, settings) == ["status 0", "old", "new"]
        assert Path(project, "file").read_text() == "old\n"


def test_an_overlay_keeps_its_contents_in_a_scratch_folder_of_another(in_both_modes, tmp_path):
    (inner := tmp_path / "project/target/kept").mkdir(parents=True)
    (inner / "file").write_text("old\n")

    def work(host):
        return printed(host, ["sh", "-c", f"cd {inner} && echo new >> file && cat file"])

    settings = f"overlay: [{inner.parent.parent}, {inner}]\nscratch: {inner.parent}"
    assert in_both_modes("no-gpu", work, settings) == ["status 0", "old", "new"]
    assert (inner / "file").read_text() == "old\n"


def test_a_reboot_keeps_a_checkout_that_lies_in_memory(in_both_modes, monkeypatch):
    def work(host):
        host.reboot()
        return printed(host, ["ls", project])

    with TemporaryDirectory(dir="/dev/shm") as project:
        monkeypatch.chdir(project)
        assert in_both_modes("no-gpu", work) == ["status 0", "e2e-harness.yaml"]


@pytest.mark.parametrize("setting", ["overlay", "writable"])
def test_a_folder_can_be_written_through_a_link_that_the_machine_hides(in_both_modes, setting):
    with TemporaryDirectory(dir="/var/tmp") as folder:
        Path(folder, "project").mkdir()
        Path(folder, "link").symlink_to("project")

        def work(host):
            return printed(host, ["sh", "-c", "cd link && touch new && ls"], cwd=folder)

        assert in_both_modes("no-gpu", work, f"{setting}: {folder}/link") == ["status 0", "new"]
        assert Path(folder, "project/new").exists() == (setting == "writable")


def digest(top):
    files = sorted(path for path in top.rglob("*") if path.is_file())
    facts = [(str(p.relative_to(top)), p.read_text(), p.stat()[0], p.stat()[8]) for p in files]
    facts += [(str(p.relative_to(top)), p.stat()[0]) for p in sorted(top.rglob("*/"))]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def test_faults_and_changes_part_way(in_both_modes):
    device = "/sys/class/drm/card0/device"
    changes = [
        {"faults": {f"{device}/vendor": "EIO", f"{device}/device": "denied"}},
        {"faults": {f"{device}/hwmon": "missing", "/dev/kfd": "denied"}},
        {"files": {"/opt/new/file": "new", "/etc/hostname": "other", "/tmp/planted": "own"}},
        {"tools": {"lspci": "absent"}, "faults": {"/dev/dri": "denied"}},
    ]
    look = (
        f"cd {device}; cat vendor device /opt/new/file /etc/hostname /tmp/planted; ls . /dev/dri;"
        "head -c1 /dev/kfd | wc -c; lspci | wc -l"
    )

    def change_and_look(host):
        seen = []
        for change in changes:
            host.change(change)
            seen += printed(host, ["sh", "-c", look])
            seen += sorted(path.name for path in host.path(device).iterdir())
        return seen + [event.name for event in host.events() if event.kind == "read"]

    seen = in_both_modes("w7900", change_and_look)
    assert "cat: vendor: Input/output error" in seen
    assert "ls: cannot open directory '/dev/dri': Permission denied" in seen


def test_the_harness_answers_a_stand_in_that_has_no_room_for_python(in_both_modes):
    script = "ulimit -v 8000; nvidia-smi --query-gpu=index --format=csv -i 3; dpkg-query -W none"

    def work(host):
        return printed(host, ["sh", "-c", script]), [call.tool for call in host.calls()]

    said = ["status 1", "index", "3", "dpkg-query: no packages found matching none"]
    assert in_both_modes("h100-x8", work) == (said, ["nvidia-smi", "dpkg-query"])


AFFINITY = """
import os, re, subprocess, threading
def listed(task):
    return re.search(r"Cpus_allowed_list:.(.*)", open(f"/proc/{task}/status").read())[1]
earlier = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
os.sched_setaffinity(0, {0, 3, 70})
print(sorted(os.sched_getaffinity(0)), listed("self"), listed(os.getpid()), listed(earlier.pid))
def pin():
    inherited = listed("thread-self")
    os.sched_setaffinity(0, {4})
    print(inherited, listed(f"self/task/{threading.get_native_id()}"), listed("self"))
(thread := threading.Thread(target=pin)).start()
thread.join()
print(int(subprocess.check_output(["nproc"])))
earlier.communicate()
try:
    os.sched_getaffinity(earlier.pid)
except ProcessLookupError:
    print("ended")
"""


def test_an_affinity_within_the_cpuset_is_kept_and_inherited(in_both_modes):
    machine = {"cpu": {"cores": 36, "threads": 2}, "cgroup": {"cpuset": "2-4,70"}}
    found = in_both_modes(machine, lambda host: printed(host, [sys.executable, "-c", AFFINITY]))
    assert found == ["status 0", "[3, 70] 3,70 3,70 2-4,70", "3,70 4 3,70", "2", "ended"]


def test_stand_ins_follow_what_root_writes_to_the_accounts(in_docker):
    def work():
        with simulate({"extends": "no-gpu", "user": "root"}) as host:
            assert host.isolation == "syscalls"
            host.run(["sed", "-i", "s/^root:/renamed:/", "/etc/group"])
            calls = "id -gn; id --group --name; fake-host-tool id -gn"
            return host.run(["sh", "-c", calls]).stdout

    assert in_docker(work) == "renamed\n" * 3
