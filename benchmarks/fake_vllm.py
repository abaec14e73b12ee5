"""fake-vllm's time to its first 200, beside guidellm's mock server.

guidellm brings torch along, so keep it in an environment of its own and name it:

    python -m venv ~/guidellm && ~/guidellm/bin/pip install guidellm
    GUIDELLM=~/guidellm/bin/guidellm python benchmarks/fake_vllm.py
"""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from pathlib import Path

from measure import Row, Work, interleave, main, program

HOST = "127.0.0.1"
POLL_SECONDS = 0.005
PATIENCE_SECONDS = 120


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def is_healthy(port: int) -> bool:
    with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as client:
        client.request("GET", "/health")
        return client.getresponse().status == HTTPStatus.OK
    return False


def first_200(argv: list[str], servers: ExitStack) -> Work:
    """Work that starts a server and waits for it. `servers` stops it later, off the clock."""

    def work() -> None:
        port = free_port()
        server = subprocess.Popen(
            [*argv, "--host", HOST, "--port", str(port)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        servers.callback(server.wait)
        servers.callback(server.terminate)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_healthy(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{argv[0]} never answered 200.")
            time.sleep(POLL_SECONDS)

    return work


def rows(scratch: Path) -> Iterator[Row]:
    fake_vllm = [str(Path(sys.executable).with_name("fake-vllm")), "serve", "a/model"]
    guidellm = [program(os.environ.get("GUIDELLM", "guidellm")), "mock-server"]
    with ExitStack() as servers:
        works = first_200(fake_vllm, servers), first_200(guidellm, servers)
        ours, peer = interleave(*works, rounds=5)
    yield Row("fake-vllm, from start to the first 200", ours, peer, "guidellm's mock server", 0.1)


if __name__ == "__main__":
    main(rows)
