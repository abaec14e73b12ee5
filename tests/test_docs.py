"""The manual's examples work, and its links lead somewhere.

A page's blocks run in order in one empty folder. A block with `title="NAME"` is written to that
file, a `python` block is run, and in a `console` block each `$` line must exit 0 (or as a closing
`# exits N` says) and print the lines below it, where `...` stands for anything.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from e2e_harness.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(INDEX.parent.glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
BLOCK = re.compile(r"^```(\w*)(?: title=\"(\S+)\")?\n(.*?)^```$", re.M | re.S)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def runnable(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [block for block in blocks if block[1] or block[0] in ("console", "python")]


def run(argv, folder):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(argv, cwd=folder, encoding="utf-8", timeout=300, **streams)


def check_console(text, folder):
    for line, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        done = run(["bash", "-c", line], folder)
        status = re.search(r"# exits (\d+)$", line)
        assert done.returncode == (int(status[1]) if status else 0), f"$ {line}\n{done.stdout}"
        rest = " ".join(done.stdout.split())
        for part in re.split(r"\.\.\.|\n", expected):
            if words := " ".join(part.split()):
                assert words in rest, f"$ {line}\nlacks {words!r}:\n{done.stdout}"
                rest = rest.partition(words)[2]


@pytest.mark.parametrize("page", [p for p in PAGES if runnable(p)], ids=name_of)
def test_the_examples_work(page, tmp_path):
    for language, title, text in runnable(page):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(text, "utf-8")
            if text.startswith("#!"):
                (tmp_path / title).chmod(0o755)
        elif language == "console":
            check_console(text, tmp_path)
        else:
            done = run([sys.executable, "-c", text], tmp_path)
            assert done.returncode == 0, f"{text}\n{done.stdout}"


def test_a_wrong_example_is_caught(tmp_path):
    for wrong in ("$ false\n", "$ echo a b\nb\na\n"):
        with pytest.raises(AssertionError):
            check_console(wrong, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_index_lists_every_page():
    listed = INDEX.read_text("utf-8")
    assert [page.name for page in MANUAL if f"({page.name})" not in listed and page != INDEX] == []


@pytest.mark.parametrize("command", [name for group in COMMANDS.values() for name in group])
def test_every_command_explains_itself_and_each_option(command):
    import argparse
    import importlib

    module = importlib.import_module(f"e2e_harness.cli.{command}")
    module.configure(parser := argparse.ArgumentParser(description=module.__doc__))
    assert len(module.__doc__.splitlines()) > 1
    assert parser.format_help()
    assert [each.dest for each in parser._actions if not each.help and not each.choices] == []
