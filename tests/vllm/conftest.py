"""Real fake-vllm processes, outside any scenario."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

PATIENCE = 60  # seconds


class Vllm:
    """One `fake-vllm serve` on a free port, in a process group of its own."""

    def __init__(self, log, args, env):
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("fake-vllm"), "serve", *args, "--port=0"],
                env=os.environ | env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_for(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = self.process.poll() is not None
            text = self.log.read_text(encoding="utf-8")
            if found := re.search(pattern, text):
                return found
            assert not ended and time.monotonic() < deadline, text
            time.sleep(0.02)

    @property
    def port(self):
        self.wait_for("HTTP server started")
        return int(self.wait_for(r"Starting vLLM server on http://.*:(\d+)")[1])

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


@pytest.fixture(scope="module")
def start_vllm(tmp_path_factory):
    started = []

    def start(*args, **env):
        started.append(Vllm(tmp_path_factory.mktemp("vllm") / "log", args, env))
        return started[-1]

    yield start
    for server in started:
        with suppress(ProcessLookupError):
            os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()
