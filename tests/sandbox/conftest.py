import time

import psutil
import pytest

from e2e_harness import simulate


@pytest.fixture(autouse=True)
def _away_from_the_checkouts_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def host():
    with simulate("mi300x-x1") as running:
        yield running


@pytest.fixture
def sh():
    """The stdout of a shell line that must succeed."""

    def run(host, line, **options):
        command = host.run(["sh", "-c", line], timeout=60, **options)
        assert command.exit_status == 0, command.stderr
        return command.stdout.strip()

    return run


@pytest.fixture
def until():
    def wait(holds):
        deadline = time.monotonic() + 30
        while not holds():
            assert time.monotonic() < deadline, "it never came true"
            time.sleep(0.02)

    return wait


@pytest.fixture
def sleeper():
    """A `sleep` argument that no other process has, and a way to find those that do."""

    class Sleeper:
        seconds = f"600.{time.time_ns()}"

        def running(self):
            return [
                p
                for p in psutil.process_iter(["cmdline"])
                if p.info["cmdline"] == ["sleep", self.seconds]
            ]

    return Sleeper()
