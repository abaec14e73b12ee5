"""fake-vllm reads a command line as vLLM does."""

import random

import pytest

from e2e_harness.fake_tools.vllm.arguments import UnsimulatedUse, flag_names, flag_table, parse
from e2e_harness.fake_tools.vllm.cli import main


def serve(line):
    return parse(["serve", *line.split()])


@pytest.mark.parametrize(
    ("line", "flag", "value"),
    [
        ("m --port=9", "port", 9),
        ("m --tensor_parallel_size 2", "tensor-parallel-size", 2),
        ("m --tensor-parallel 2", "tensor-parallel-size", 2),
        ("m -tp 2 -tp=4", "tensor-parallel-size", 4),
        ("--port 1 --model=a_b", "model", "a_b"),
        ("--port 1 --model a", "model", "a"),
        ("m --served_model_name a_1 b", "served-model-name", ["a_1", "b"]),
        ("m --no-enforce-eager", "enforce-eager", False),
        ("m --max-model-len 32k", "max-model-len", 32000),
        ("m --max-model-len 32K", "max-model-len", 32768),
        ("m --max-model-len 1.5k", "max-model-len", 1500),
        ("m --max-model-len AUTO", "max-model-len", -1),
        ("m --max-model-len -1", "max-model-len", -1),
        ("m -O3", "optimization-level", "3"),
        ("m -O 2", "optimization-level", "2"),
        ("m --moe-backend Deep-Gemm", "moe-backend", "deep_gemm"),
        ("m --hf-token", "hf-token", True),
        ("m --middleware a --middleware b", "middleware", ["a", "b"]),
        ("m --gpu-memory-utilization=0.5", "gpu-memory-utilization", 0.5),
        ("m --eplb_config.a_b.c 1", "eplb-config", {"a_b": {"c": 1}}),
        ("m -cc.a=2k -cc.b true", "compilation-config", {"a": 2000, "b": True}),
        ("m -cc.x+ a,b -cc.x+=c", "compilation-config", {"x": ["a", "b", "c"]}),
        ('m --pooler-config.a x --pooler-config {"b":1}', "pooler-config", {"a": "x"}),
        ('m --kv-transfer-config {"1k":80m}', "kv-transfer-config", {"1k": 80_000_000}),
    ],
)
def test_accepted_spellings(line, flag, value):
    assert serve(line)[flag] == value


def test_a_list_flag_swallows_a_model_placed_after_it():
    assert serve("--api-key k my/model") == {"api-key": ["k", "my/model"]}


def test_none_unsets_an_optional_flag():
    assert serve("m --max-num-seqs None") == {"model": "m"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m --foo", "vllm: error: unrecognized arguments: --foo"),
        ("m --disable-log-requests", "unrecognized arguments"),
        ("m --swap-space 4", "unrecognized arguments"),
        ("m --no-disable-log-stats", "unrecognized arguments"),
        ("m --enforce-eager true", "unrecognized arguments: true"),
        ("m --max-num 4", "ambiguous option"),
        ("m --port http", "invalid int value"),
        ("m --port None", "invalid int value"),
        ("m --port", "expected one argument"),
        ("m --dtype int8", "invalid choice"),
        ("m --max-model-len 1.5K", "--max-model-len"),
        ("m --pooler-config {", "--pooler-config"),
    ],
)
def test_what_the_parser_refuses_exits_2(line, message, capsys):
    with pytest.raises(SystemExit) as stop:
        serve(line)
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("m --config absent.yaml", "FileNotFoundError"),
        ("m --config x.json", "must be of a yaml/yml type"),
        ("m --enable-auto-tool-choice", "TypeError: Error: --enable-auto-tool-choice requires"),
        ("m --enable-log-outputs", "requires --enable-log-requests"),
        ("--served-model-name a", "first positional argument"),
    ],
)
def test_what_escapes_as_an_exception_exits_1(line, message, capfd):
    assert main(["serve", *line.split()]) == 1
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("line", ["bench serve", "serve m --grpc", "serve m --ssl-certfile c"])
def test_what_is_not_simulated_exits_127(line, capfd):
    assert main(line.split()) == 127
    assert "not simulated" in capfd.readouterr().err


def test_version(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert (stop.value.code, capsys.readouterr().out) == (0, "0.27.0\n")


def test_a_config_file_loses_to_the_command_line(tmp_path, capfd):
    config = tmp_path / "serve.yaml"
    config.write_text(
        "model: from-file\nport: 1\nseed: 0\nenforce_eager: true\ntrust-remote-code: false\n"
        "api-key: [a, b]\npooler-config: {x: 1}\n",
        encoding="utf-8",
    )
    assert serve(f"m --port 2 --config {config}") == {
        "model": "m",
        "port": 2,
        "seed": 0,
        "enforce-eager": True,
        "api-key": ["a", "b"],
        "pooler-config": {"x": 1},
    }
    assert "Found duplicate keys --port" in capfd.readouterr().out
    assert serve(f"--config {config}")["model"] == "from-file"
    assert "port" not in serve(f"m --config={config}")


def test_every_spelling_of_a_number_flag_means_the_same():
    chance = random.Random(1)
    for name in flag_table()["takes"]["integer"]:
        number = chance.randrange(10**6)
        flag = "--" + "".join(chance.choice("-_") if c == "-" else c for c in name)
        assert serve(f"m {flag} {number}") == serve(f"m {flag}={number}")
        assert serve(f"m {flag} {number}") == {"model": "m", name: number}


def test_any_words_are_parsed_or_refused_in_one_of_vllms_ways():
    chance = random.Random(2)
    flags = [f"--{name}" for name in flag_names() if name != "config"]
    scraps = ["", "-", "--", "=", ".", "+", "_", "-O", "-tp", "-cc", "1", "-1", "2k", "1.5K", "a"]
    scraps += ["{", "{}", '{"a":[1]}', "None", "é", "٣", "\n", "%s", "1e999", "--model"]
    deliberate = ("list index out of range", "first positional argument", " requires --")
    outcomes = set()
    for _ in range(1500):
        words = [
            "".join(chance.choices(chance.choice([flags, scraps])) + chance.choices(scraps, k=more))
            for more in chance.choices([0, 0, 0, 1, 3], k=chance.randrange(5))
        ]
        try:
            assert parse(["serve", *words]).keys() <= set(flag_names()), words
            outcomes.add("parsed")
        except SystemExit as stop:
            assert stop.code == 2, words
            outcomes.add("refused")
        except UnsimulatedUse:
            pass
        except (IndexError, TypeError, ValueError) as error:
            assert any(text in str(error) for text in deliberate), words
            outcomes.add("raised")
    assert outcomes == {"parsed", "refused", "raised"}
