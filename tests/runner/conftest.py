"""A small suite whose steps are lines of Python, and ways to run it and read what it left."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

STEPS = '''
import ctypes, json, os, signal, subprocess, sys, threading, time
from pathlib import Path
from behave import step

RECORDS = Path(os.environ.get("E2E_RECORDS", "records"))
MASKS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")

def record(name, value=""):
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f".{name}").write_text(json.dumps(value))
    (RECORDS / f".{name}").rename(RECORDS / name)

def recorded(name):
    return (RECORDS / name).exists()

def wait_for(name):
    while not recorded(name):
        time.sleep(0.01)

def daemon(name):
    """Orphaned, in its own session, with no environment, and deaf to SIGTERM."""
    script = "trap '' TERM; /bin/sleep 600 >/dev/null 2>&1 & echo $!"
    shell = subprocess.run(script, shell=True, env={}, start_new_session=True, capture_output=True)
    record(name, int(shell.stdout))

def hold_gpus(context):
    began = time.monotonic()
    time.sleep(0.03)
    record(os.environ["E2E_SCENARIO_KEY"], {
        "name": context.case.name, "device": context.device, "home": os.environ["HOME"],
        "masks": {name: os.environ[name] for name in MASKS if name in os.environ},
        "began": began, "ended": time.monotonic(),
    })

@step("python: {code}")
def python(context, code):
    exec(code, {**globals(), "context": context})
'''


class Project:
    def __init__(self, root, suite, cli):
        self.root = root
        self._suite = suite
        self._cli = cli

    def write(self, scenarios, files=None):
        """`scenarios` maps "@tag @tag name" to the Python of its one step."""
        lines = ["Feature: f"]
        for heading, code in scenarios.items():
            *tags, name = heading.split()
            lines += [" ".join(tags), f"Scenario: {name}", f"Then python: {code}"]
        feature = {"features/a.feature": "\n".join(lines)} if scenarios else {}
        self._suite({"features/steps/python.py": STEPS, **feature, **(files or {})})

    def run(self, *args, **options):
        return self._cli("run", *args, **options)

    def start(self, *args, env=None):
        return subprocess.Popen(
            [Path(sys.executable).with_name("e2e-harness"), "run", *map(str, args)],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    @property
    def document(self):
        return json.loads((self.root / "e2e-results/results.json").read_text(encoding="utf-8"))

    @property
    def results(self):
        """By name, which must be enough to tell them apart."""
        scenarios = self.document["scenarios"]
        by_name = {each["name"]: each for each in scenarios}
        assert len(by_name) == len(scenarios)
        return by_name

    @property
    def statuses(self):
        return {name: each["status"] for name, each in self.results.items()}

    def record(self, name):
        """What a step recorded, once it has."""
        path = self.root / "records" / name
        self.until(path.exists)
        return json.loads(path.read_text(encoding="utf-8"))

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 90
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)
        return value

    @staticmethod
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False


@pytest.fixture
def project(tmp_path, suite, cli):
    return Project(tmp_path, suite, cli)
