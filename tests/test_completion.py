"""Tab completes in a real, interactive bash."""

import os
import select
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

# Ctrl-T prints the line as it stands, and clears it.
START_UP = r"""
eval "$(e2e-harness completion bash)"
bind -x '"\C-t": printf "<%s>\n" "$READLINE_LINE" >&3; READLINE_LINE='
"""
COMPLETED = {
    "sw": "sweep ",
    "exec h100-x": "exec h100-x8 ",
    "show my-": "show my-lab.yaml ",
    "exec w7900 --over": "exec w7900 --overlay ",
    "trace --isolation sys": "trace --isolation syscalls ",
    "sweep -m w7900,jets": "sweep -m w7900,jetson-orin ",
    "lanes gen": "lanes generate ",
    "schema d": "schema description ",
    "run feat": "run features/",
    "exec no-such": "exec no-such",
}


def test_tab_completes_commands_flags_machines_and_files(tmp_path, need_program):
    (tmp_path / "my-lab.yaml").touch()
    (tmp_path / "features").mkdir()
    (tmp_path / "rc").write_text(f"exec 3>lines\n{START_UP}")
    keyboard, terminal = pty.openpty()
    argv = [need_program("bash"), "--noprofile", "--rcfile", "rc", "-i"]
    env = os.environ | {"HOME": str(tmp_path), "TERM": "dumb", "INPUTRC": os.devnull}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    bash = subprocess.Popen(argv, cwd=tmp_path, env=env, start_new_session=True, **streams)
    try:
        keys = "".join(f"e2e-harness {typed}\t\x14" for typed in COMPLETED)
        os.write(keyboard, f"{keys}exit\n".encode())
        while bash.poll() is None:
            if select.select([keyboard], [], [], 0.1)[0]:
                os.read(keyboard, 4096)
    finally:
        bash.kill()
        os.close(keyboard)
        os.close(terminal)
    expected = [f"<e2e-harness {line}>" for line in COMPLETED.values()]
    assert (tmp_path / "lines").read_text().splitlines() == expected


def test_no_other_start_imports_the_library():
    script = "import sys, e2e_harness.cli.main as cli; cli.main(['machines']); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "argparse" in imported and "argcomplete" not in imported
