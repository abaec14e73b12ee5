"""Progress on a terminal and off one."""

import io
import threading

from e2e_harness.report.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_off_a_terminal_each_result_is_a_plain_line(result):
    stream = io.StringIO()
    with Progress(3, stream) as progress:
        progress.finished(result("a", line=4, seconds=1.5, notes=("drift",)))
        progress.finished(result("b", "skipped", reason="no GPU", notes=("drift",)))
        progress.finished(result("c", "timeout", reason="over 2 s", output="so far", seconds=2))
    assert stream.getvalue().splitlines() == [
        "[1/3] passed  a (features/gpus.feature:4, 1.5 s)",
        "note from a:",
        "  | drift",
        "[2/3] skipped b (features/gpus.feature): no GPU",
        "[3/3] timeout c (features/gpus.feature, 2.0 s)",
        "  | over 2 s",
        "  |",
        "  | Output:",
        "  | so far",
        "",
    ]


def test_hostile_output_cannot_drive_the_terminal_or_the_ci_system(hostile_result):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii", newline="\n")
    with Progress(1, stream) as progress:
        progress.finished(hostile_result)
    printed = stream.buffer.getvalue().decode("ascii")
    assert r"\x1b[2J" in printed and "  | ::error::boom" in printed
    assert all(line.isprintable() for line in printed.split("\n"))
    assert not any(line.lstrip().startswith("::") for line in printed.split("\n"))


def test_a_terminal_gets_a_bar_and_failures_but_no_thread(result, hostile_result, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    stream = Terminal()
    threads = threading.active_count()
    with Progress(2, stream) as progress:
        progress.started("slow [bold]one")
        assert threading.active_count() == threads
        progress.finished(result("quiet"))
        progress.finished(hostile_result)
    shown = stream.getvalue()
    assert "0/2" in shown and "slow [bold]one" in shown
    assert r"[red]\x00\x07\x1b[2J" in shown
    assert "quiet" not in shown
