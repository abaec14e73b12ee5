"""A package index on loopback, and a scripted `rocm` that installs from it."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


class Index(ThreadingHTTPServer):
    """Lists `versions` of rocm, after first giving each of `replies`: a status, or a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/whl"
        self.versions = ["7.11.0", "7.12.0", "7.12.2", "7.13.0", "7.14.0a20260605"]
        self.page = None
        self.replies = []
        self.requests = []
        self.closing = threading.Event()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that gives up is part of some tests."""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.requests.append((self.path, self.headers["Accept"]))
        reply = index.replies.pop(0) if index.replies else 200
        if callable(reply):
            return reply(self)
        links = (f'<a href="../rocm-{v}.tar.gz">rocm-{v}.tar.gz</a>' for v in index.versions)
        self.send_response(reply if self.path == "/whl/rocm/" else 404)
        self.end_headers()
        return self.wfile.write((index.page or "\n".join(links)).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def index(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = Index()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.stop()


class Rocm:
    """The scripted CLI's side of things: what it was called with, and what it is to get wrong."""

    def __init__(self, folder):
        self.program = folder / "rocm"
        self._log = folder / "calls"
        script = Path(__file__).with_name("scripted_rocm.py")
        self.program.write_text(f"#!{sys.executable} -IS\n{script.read_text('utf-8')}", "utf-8")
        self.program.chmod(0o755)

    def calls(self):
        """Those since the last look."""
        lines = self._log.read_text("utf-8").splitlines() if self._log.exists() else []
        self._log.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]


@pytest.fixture
def rocm(tmp_path, index, monkeypatch):
    (tmp_path / "bin").mkdir()
    scripted = Rocm(tmp_path / "bin")
    monkeypatch.setenv("ROCM_CLI_BINARY", str(scripted.program))
    monkeypatch.setenv("E2E_PREWARM_DIR", str(tmp_path / "shared tree"))
    monkeypatch.setenv("SCRIPTED_INDEX_PORT", str(index.server_port))
    return scripted
