"""What Windows, macOS and GitHub do differently, as far as a Linux host can show it."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from e2e_harness.base import folders
from e2e_harness.base.errors import Unsupported
from e2e_harness.processes import trees
from e2e_harness.sandbox import portable
from e2e_harness.sandbox.launch import Launch


def test_a_launcher_is_passed_over_so_that_no_shell_reads_the_arguments(tmp_path):
    launcher = tmp_path / "mycli.CMD"
    launcher.write_text("#!/bin/sh\necho the launcher ran")
    launcher.chmod(0o755)
    sandbox = portable.Portable({tmp_path / "mycli": ["/bin/echo", "direct"]})
    launch = Launch([launcher.name, "a=1&b=2"], {"PATH": str(tmp_path)}, "/")
    with open(os.devnull) as nothing, open(tmp_path / "out", "w") as out:
        sandbox.start(launch, [nothing.fileno(), out.fileno(), out.fileno()]).wait(None)
    assert (tmp_path / "out").read_text() == "direct a=1&b=2\n"


def test_a_program_is_looked_for_from_the_commands_folder_and_not_from_ours(tmp_path, monkeypatch):
    for folder in ("ours", "commands"):
        (program := tmp_path / folder / "bin/mycli").parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho {folder}")
        program.chmod(0o755)
    monkeypatch.chdir(tmp_path / "ours")
    launch = Launch(["mycli"], {"PATH": f"{tmp_path}/commands/bin"}, str(tmp_path / "commands"))
    assert portable._find("mycli", launch) == f"{tmp_path}/commands/bin/mycli"
    relative = launch._replace(env={"PATH": "bin"})
    assert portable._find("mycli", relative) == f"{tmp_path}/commands/bin/mycli"
    with pytest.raises(FileNotFoundError):
        portable._find("mycli", relative._replace(cwd=str(tmp_path)))


def test_a_batch_file_gets_its_arguments_as_text_or_not_at_all(monkeypatch):
    monkeypatch.setattr(portable, "os", SimpleNamespace(name="nt"))
    words = [r"C:\my tools\x.bat", "--list", "a=1&b=2", "rocm>=6.4", "", "C:\\a b\\"]
    line = r'"C:\my tools\x.bat" --list "a=1&b=2" "rocm>=6.4" "" "C:\a b\\"'
    assert portable._command(words) == line
    assert portable._command(["x.exe", "%PATH%"]) == ["x.exe", "%PATH%"]
    assert portable._command(["x.bat. ", "a&b"]) == '"x.bat. " "a&b"'
    for unsafe in ("%PATH%", 'a"&b', "a\nb"):
        with pytest.raises(Unsupported, match="batch file"):
            portable._command(["x.cmd", unsafe])


def test_windows_adds_an_ending_to_a_program(monkeypatch, tmp_path):
    (tmp_path / "mycli.exe").touch()
    assert folders.program_file(f"{tmp_path}/mycli") == f"{tmp_path}/mycli"
    monkeypatch.setattr(folders, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("PATHEXT", ".COM;.EXE")
    assert folders.program_file(f"{tmp_path}/mycli") == f"{tmp_path}/mycli.exe"
    assert folders.program_file(f"{tmp_path}/mycli.exe") == f"{tmp_path}/mycli.exe"


def test_a_process_whose_variables_raise_a_system_error_is_passed_over(monkeypatch):
    mark = {"MARK": os.urandom(8).hex()}
    waits = [sys.executable, "-c", "print(flush=True); input()"]
    environ = psutil.Process.environ
    with subprocess.Popen(waits, env=mark, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:

        def as_on_macos(process):
            if process.pid != child.pid:
                raise SystemError
            return environ(process)

        child.stdout.readline()
        monkeypatch.setattr(psutil.Process, "environ", as_on_macos)
        assert trees.with_variables(mark) == [child.pid]
        child.communicate(b"\n")


def test_on_github_an_artifact_gets_a_name_that_uploads(suite, cli, tmp_path):
    make = "cd $E2E_ARTIFACTS; mkdir 03:00; echo one > 03:00/a:b; echo two > 03:00/a%3Ab"
    steps = f"Given the simulated machine \"no-gpu\"\nWhen I run `sh -c '{make}'`\n"
    suite(
        {"features/f.feature": f"Feature: F\nScenario: S\n{steps}Then the exit status should be 0"}
    )
    assert cli("run", env={"GITHUB_ACTIONS": "true"}).returncode == 0
    kept = {
        file.name: file.read_text() for file in tmp_path.glob("e2e-results/artifacts/*/03%3A00/*")
    }
    assert kept == {"_a%3Ab": "one\n", "a%3Ab": "two\n"}
    assert "so that GitHub uploads it" in (tmp_path / "e2e-results/results.json").read_text()


def test_an_artifact_in_a_read_only_folder_is_renamed_too(tmp_path):
    (tmp_path / "devices/0000:03:00.0").mkdir(parents=True)
    (tmp_path / "devices").chmod(0o555)
    as_a_plain_user = """if True:
        from e2e_harness.base import linux
        from e2e_harness.runner import placement
        linux.drop_capabilities()
        list(placement.rename_for_upload("devices"))
    """
    subprocess.run([sys.executable, "-c", as_a_plain_user], cwd=tmp_path, check=True)
    assert os.listdir(tmp_path / "devices") == ["0000%3A03%3A00.0"]
