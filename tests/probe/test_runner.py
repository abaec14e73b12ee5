"""The runner's probe on other systems, and the time limits that it rests on."""

import os
import sys
import threading

import psutil
import pytest

from e2e_harness.probe.deadline import Tools
from e2e_harness.probe.disk import MAX_HANGS, DiskTree
from e2e_harness.probe.runner import probe_runner

ADAPTERS = (
    r"GPU\tMicrosoft Remote Display Adapter\t10.0\tSWD\\REMOTEDISPLAYENUM\r\n"
    r"GPU\tAMD Radeon(TM) 8060S Graphics\t32.0.1\tPCI\\VEN_1002&DEV_1586&SUBSYS_1\r\n"
)


def program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n", encoding="utf-8")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.defpath}"}


def test_windows_lists_its_adapters(tmp_path, monkeypatch):
    environ = program(tmp_path, "powershell.exe", f"printf '{ADAPTERS}'")
    monkeypatch.setattr("e2e_harness.probe.runner._OS_NAMES", {sys.platform: "windows"})
    found = probe_runner(environ)
    assert (found.os, found.wsl) == ("windows", False)
    assert [(gpu.model, gpu.gfx) for gpu in found.gpus if gpu.vendor == "amd"] == [
        ("strix-halo", "gfx1151")
    ]


def test_a_machine_with_nothing_has_no_gpu_and_no_thread_is_left(tmp_path):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/version").touch()
    threads = threading.active_count()
    found = probe_runner({"E2E_HOST_ROOT": str(tmp_path), "PATH": "", "WSL_DISTRO_NAME": "x"})
    assert (found.wsl, found.gpus, found.problems) == (False, (), ())
    assert threading.active_count() == threads


def test_a_hung_tool_is_ended_with_its_children_and_not_started_again(tmp_path):
    tools = Tools(program(tmp_path, "smi", f"sleep 600 & echo $! >> {tmp_path}/pids; wait"), 1)
    for args in (["-L"], ["-q"]):
        with pytest.raises(TimeoutError, match="smi timed out after 1 s"):
            tools.run("smi", args)
    (pid,) = map(int, (tmp_path / "pids").read_text(encoding="utf-8").split())
    children = [p for p in psutil.process_iter(["status"]) if p.pid == pid]
    _, alive = psutil.wait_procs([p for p in children if p.info["status"] != "zombie"], timeout=5)
    assert [process for process in alive if process.status() != "zombie"] == []


def test_a_folder_whose_files_hang_is_given_up(tmp_path):
    for number in range(MAX_HANGS + 1):
        os.mkfifo(tmp_path / f"sensor{number}")
    with DiskTree(tmp_path, seconds=0.05) as tree:
        errors = [str(tree.error(path)) for path in tree.glob("/sensor*")]
    for number in range(MAX_HANGS):  # lets the readers that were left behind end
        os.close(os.open(tmp_path / f"sensor{number}", os.O_WRONLY))
    assert errors[0] == "no answer in 0.05 s"
    assert errors[-1].startswith("not tried")


def test_links_never_lead_out_of_a_tree(tmp_path):
    (tmp_path / "root/etc").mkdir(parents=True)
    (tmp_path / "outside").write_text("outside", encoding="utf-8")
    (tmp_path / "root/outside").write_text("inside", encoding="utf-8")
    for name, target in {"up": "../../outside", "absolute": "/outside", "loop": "loop"}.items():
        (tmp_path / "root/etc" / name).symlink_to(target)
    with DiskTree(tmp_path / "root") as tree:
        assert [tree.text(path) for path in tree.glob("/etc/*")] == ["inside", "", "inside"]
