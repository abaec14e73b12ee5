"""fake-vllm as a process: its address, its checks, its signals and its child."""

import json
import signal

import psutil
import pytest


def engine_of(server):
    assert server.port
    (engine,) = psutil.Process(server.process.pid).children()
    return engine


@pytest.mark.parametrize("host", [(), ("--host", "0.0.0.0"), ("--host", "")])
def test_outside_a_scenario_it_listens_on_loopback_only(start_vllm, host):
    server = start_vllm("m", *host)
    port = server.port
    listening = psutil.Process(server.process.pid).net_connections()
    assert [tuple(socket.laddr) for socket in listening] == [("127.0.0.1", port)]


def test_sigterm_stops_the_server_and_its_engine(start_vllm):
    server = start_vllm("m")
    engine = engine_of(server)
    assert engine.cmdline()[0] == "VLLM::EngineCore"
    server.process.terminate()
    assert server.process.wait() == 0
    assert not engine.is_running()
    server.wait_for(r"\(APIServer pid=\d+\) INFO \d\d-\d\d [\d:]{8} \[.*shutdown triggered")


def test_sigkill_orphans_the_engine_which_holds_no_port(start_vllm):
    server = start_vllm("m")
    engine = engine_of(server)
    server.process.kill()
    assert server.process.wait() == -signal.SIGKILL
    assert engine.status() != psutil.STATUS_ZOMBIE
    assert engine.net_connections() == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--gpu-memory-utilization 90", "less than or equal to 1"),
        ("-tp 0", "greater than or equal to 1"),
        ("-tp 4", r"attention heads \(14\) must be divisible by tensor parallel size \(4\)"),
        ("--max-model-len 4K", r"max_model_len \(4096\) is greater than the derived"),
        ("--enable-auto-tool-choice --tool-call-parser hermez", "invalid tool call parser: hermez"),
    ],
)
def test_options_that_parse_but_cannot_work(start_vllm, tmp_path, line, message):
    facts = {"num_attention_heads": 14, "max_position_embeddings": 2048}
    (tmp_path / "config.json").write_text(json.dumps(facts), encoding="utf-8")
    server = start_vllm(str(tmp_path), *line.split())
    server.wait_for(message)
    assert server.process.wait() == 1
