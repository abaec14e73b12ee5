"""Sweeps need namespaces."""

import json
import sys

import pytest


@pytest.fixture
def sweep(cli):
    """Run `sweep --json` on some machines; return its exit status and its groups."""
    if sys.platform != "linux":
        pytest.skip("machines are simulated only on Linux")

    def run(machines, *command, options=()):
        done = cli("sweep", "--json", "--machine", machines, *options, "--", *command)
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)["groups"]

    return run
