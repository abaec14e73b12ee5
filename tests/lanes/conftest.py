"""A project that is not ours, with its own lanes.yaml, and just enough of GitHub to judge by."""

import os
import re
import textwrap
from types import SimpleNamespace

import pytest
import yaml

from e2e_harness.cli.main import main

LANES = """\
install: uv pip install ./tools/e2e-harness
gpu_defaults:
  changes: ["src/**"]
lanes:
  linux:
    runs_on: ubuntu-24.04
  mi300x:
    runs_on: [self-hosted, linux, mi300x]
    hardware: mi300x
  halo-wsl:
    runs_on: [self-hosted, windows, strix-halo, wsl]
    hardware: strix-halo
    env: {MODEL: small}
    secrets: [HF_TOKEN]
"""
FEATURE = """\
Feature: Start
  Scenario: Anywhere
    Given this real machine
    When I run `true`
    Then the exit status should be 0
"""


class Project:
    def __init__(self, root, capsys):
        self.root = root
        self._capsys = capsys

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")

    def add_lanes(self, text):
        self.write("lanes.yaml", LANES + textwrap.indent(textwrap.dedent(text).lstrip("\n"), "  "))

    def harness(self, *args):
        """The command, in this process, since these tests call it some hundred times."""
        self._capsys.readouterr()
        status = main(list(args))
        return SimpleNamespace(status=status, said="".join(self._capsys.readouterr()))

    def generate(self):
        done = self.harness("lanes", "generate")
        assert done.status == 0, done.said

    def check(self):
        return self.harness("lanes", "check")

    def workflow(self, kind):
        """Read as GitHub reads it, where `on` is a word and not true."""
        return yaml.load(self.read(f".github/workflows/lanes-{kind}.yml"), yaml.BaseLoader)

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def project(suite, monkeypatch, capsys):
    root = suite({"lanes.yaml": LANES, "features/start.feature": FEATURE})
    monkeypatch.chdir(root)
    monkeypatch.setenv("E2E_RUNS_DIR", str(root / "runs"))
    before = dict(os.environ)
    yield Project(root, capsys)
    os.environ.clear()
    os.environ.update(before)


class GitHub:
    """Evaluates the part of GitHub's expression language that the workflows use."""

    def __init__(self, event, *, fork=False, changed=True, platform="", needs=None, **more):
        self.context = {
            "github.event_name": event,
            "github.repository": "us/project",
            "github.ref": "refs/heads/main",
            "github.run_id": "1",
            "inputs.platform": platform,
            "needs.changes.outputs.paths1": "true" if changed else "false",
            "needs.*.result": list((needs or {}).values()),
            **{f"needs.{job}.result": result for job, result in (needs or {}).items()},
            **{name.replace("__", "."): value for name, value in more.items()},
        }
        if event == "pull_request":
            head = "stranger/project" if fork else "us/project"
            self.context["github.event.pull_request.head.repo.full_name"] = head

    def evaluate(self, expression):
        operators = {"&&": " and ", "||": " or ", "!": " not "}

        def translate(token):
            text = token[0]
            return operators.get(text) or (text if text[0] == "'" else f"get({text!r}, '')")

        tokens = r"'[^']*'|&&|\|\||!(?!=)|[a-z]+\.[\w.*-]+"
        names = {
            "get": self.context.get,
            "contains": lambda items, item: item in items,
            "always": lambda: True,
            "cancelled": lambda: False,
        }
        return eval(f"({re.sub(tokens, translate, expression)})", names)

    def expand(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(self.evaluate(found[1])), text)

    def runs(self, job):
        return bool(self.evaluate(job.get("if", "always()").removeprefix("${{").removesuffix("}}")))

    def env(self, *holders):
        return {k: self.expand(v) for holder in holders for k, v in holder.get("env", {}).items()}


@pytest.fixture
def github():
    return GitHub
