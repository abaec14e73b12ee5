"""fake-vllm takes the flags of the version that the machine has."""

import pytest

from e2e_harness import NotSimulated, simulate
from e2e_harness.fake_tools.vllm.arguments import UnsimulatedUse, flag_names, parse


@pytest.mark.parametrize(
    ("flags", "refuses", "takes"),
    [
        ("--calculate-kv-scales", "0.28.0", "0.27.1"),
        ("--max-num-queued-tokens 8k", "0.28.0", "0.29.0"),
        ("--max-num-partial-prefills 2", "0.27.0", "0.26.0"),
        ("--linear-backend auto", "0.21.0", "0.22.0"),
        ("--mamba-cache-mode all", "0.32.0", "0.31.0"),
        ("--mamba-cache-mode none", "0.35.0", "0.34.0"),
        ("--kv-cache-dtype of-a-plugin", "0.32.0", "0.33.0"),
        ("--enable-prefill-hold", "0.35.0", "0.36.0+rocm720"),
    ],
)
def test_a_flag_belongs_to_its_versions(flags, refuses, takes):
    words = ["serve", "m", *flags.split()]
    assert flags.split()[0].removeprefix("--") in parse(words, takes)
    with pytest.raises(SystemExit, match="2"):
        parse(words, refuses)


@pytest.mark.parametrize("version", ["0.9.2", "0.19.1", "0.37.0", "1.0", "nightly"])
def test_a_version_beyond_the_table_takes_only_lasting_flags(version):
    assert parse(["serve", "m", "--port=9", "-tp", "2", "--max_model_len", "-1"], version)
    for flag in ("--enable-lora", "--no-such-flag", "--tensor-parallel"):
        with pytest.raises(UnsimulatedUse, match=f"`{flag}` of vLLM {version}, outside 0.20 to"):
            parse(["serve", "m", flag], version)


def test_the_table_ends_where_the_gaps_begin():
    assert flag_names("0.20") != flag_names("0.21") and flag_names("0.35") != flag_names("0.36")
    assert flag_names("0.19") == flag_names("0.20") and flag_names("0.36") == flag_names("9.0")


def test_a_flag_of_an_unknown_version_is_a_gap():
    described = {"extends": "mi300x-x1", "packages": {"vllm": "0.11.0"}}
    with pytest.raises(NotSimulated, match="--enable-lora"), simulate(described) as host:
        host.run("vllm serve m --enable-lora", timeout=60)


def test_a_second_name_sets_the_same_option():
    options = parse(["serve", "--device-memory-utilization", "0.5"], "0.36.0")
    assert options == {"gpu-memory-utilization": 0.5}


def test_the_machine_names_the_version():
    with simulate({"extends": "mi300x-x1", "packages": {"vllm": "0.36.0"}}) as host:
        assert host.run("vllm --version", timeout=60).stdout == "0.36.0\n"
        assert host.run("vllm serve m --calculate-kv-scales", timeout=60).exit_status == 2
