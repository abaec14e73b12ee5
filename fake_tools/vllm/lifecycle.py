"""`vllm serve` from start to end, in vLLM's order: bind, check, load, listen, shut down."""

import signal
import socket
import sys
import time
from collections.abc import Callable

from e2e_harness.fake_tools.vllm import transport
from e2e_harness.fake_tools.vllm.api import Api
from e2e_harness.fake_tools.vllm.config import Config
from e2e_harness.fake_tools.vllm.control import Behaviour
from e2e_harness.fake_tools.vllm.engine import TICK, Engine
from e2e_harness.fake_tools.vllm.hardware import Hardware
from e2e_harness.fake_tools.vllm.log import api_server as log

WATCHDOG_SECONDS = 5  # how often vLLM looks for a dead engine


class Service:
    """One server and its engine. `hardware` is None outside a scenario: then any size fits."""

    def __init__(
        self, config: Config, hardware: Hardware | None, behaviour: Callable[[], Behaviour]
    ) -> None:
        self._config = config
        self._hardware = hardware
        self._behaviour = behaviour
        self._engine = Engine(behaviour)
        self._serving = False
        self._stopping = False

    def run(self, *, own_network: bool) -> None:
        """Return once a server that was ready has stopped. Raise if it never gets that far."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        listener = transport.bind(self._config, own_network=own_network)
        self._config.check()
        if self._hardware:
            self._hardware.check(self._config)
        try:
            self._engine.start(self._claim_gpus, listener)
            log.info(f"Starting vLLM server on {transport.address(self._config, listener)}")
            self._listen(listener)
            self._watch()
        finally:
            if not self._behaviour().leave_orphan:
                self._engine.stop()

    def _claim_gpus(self) -> None:
        if self._hardware:
            self._hardware.claim(self._config)

    def _listen(self, listener: socket.socket) -> None:
        api = Api(self._config, self._engine)
        log.info("Available routes are:")
        for method, paths in (("GET", api.gets), ("POST", api.posts)):
            for path in paths:
                log.info(f"Route: {path}, Methods: {method}")
        talkative = self._config["uvicorn-log-level"] in ("info", "debug", "trace")
        if talkative:
            log.uvicorn("Application startup complete.", sys.stderr)
        access_log = talkative and not self._config["disable-uvicorn-access-log"]
        self._serving = True
        transport.Server(listener, api, access_log=access_log).start()
        log.info("API server: HTTP server started")

    def _watch(self) -> None:
        """Wait for a signal, or for the watchdog to find the engine dead."""
        outlives_engine = self._config.is_on("VLLM_KEEP_ALIVE_ON_ENGINE_DEATH")
        last_alive = time.monotonic()
        while not self._stopping:
            if self._engine.is_alive() or outlives_engine:
                last_alive = time.monotonic()
            elif time.monotonic() - last_alive > WATCHDOG_SECONDS:
                return
            time.sleep(TICK)
        log.info("[shutdown] API server: shutdown triggered")

    def _on_signal(self, number: int, _frame: object) -> None:
        if number == signal.SIGTERM and self._behaviour().ignore_sigterm:
            return
        if not self._serving:
            raise KeyboardInterrupt("terminated")
        self._stopping = True
