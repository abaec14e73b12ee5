"""AMD's tools and interfaces follow the described ROCm and driver."""

import json
import re

import pytest

from e2e_harness.machine.description.load import load_machine
from e2e_harness.vendors.amd.interfaces import interfaces


def on(rocm):
    return f"{{rocm: {rocm}, gpus: [{{model: mi300x, state: busy}}, mi300x]}}"


@pytest.mark.parametrize(
    ("rocm", "firmware", "partition", "limits"),
    [
        ("6.4.1", "vbios", "compute_partition", "max_power"),
        ("7.0.2", "vbios", "accelerator_partition", "max_power"),
        ("7.1.0", "ifwi", "accelerator_partition", "max_power"),
        ("7.2.0", "ifwi", "accelerator_partition", "ppt0"),
    ],
)
def test_static_has_the_keys_of_its_release(ask, rocm, firmware, partition, limits):
    found = json.loads(ask(on(rocm), "amd-smi static -V -p -l --json").stdout)
    gpu = (found["gpu_data"] if rocm >= "7" else found)[0]
    assert list(gpu) == ["gpu", firmware, "limit", "partition"]
    assert next(iter(gpu["partition"])) == partition and next(iter(gpu["limit"])) == limits
    assert len(gpu["limit"].get("ppt0", gpu["limit"])) == 3


@pytest.mark.parametrize(
    ("command", "text", "lacks", "has"),
    [
        ("list", '"kfd_id"', "6.2.4", "6.3.0"),
        ("static -a", '"target_graphics_version"', "6.2.4", "6.3.0"),
        ("static -v", '"vram_size_mb": 196592', "6.1.0", "6.0.2"),
        ("metric -c", '"gfx_0"', "6.1.0", "6.1.1"),
        ("metric -c", '"cur_clk": 2100', "6.1.0", "6.0.2"),
        ("process", '"process_list"', "6.1.2", "6.2.0"),
        ("version", '"amd_hsmp_driver_version"', "6.3.3", "6.4.0"),
    ],
)
def test_a_key_belongs_to_its_releases(ask, command, text, lacks, has):
    without, within = (ask(on(rocm), f"amd-smi {command} --json").stdout for rocm in (lacks, has))
    assert without and text not in without and text in within


# The headings are those of AMD's changelog and of published runs.
@pytest.mark.parametrize(
    ("rocm", "flags", "headings"),
    [
        ("6.1.0", "-ptv", "GPU  POWER  GPU_TEMP  MEM_TEMP  VRAM_USED  VRAM_TOTAL"),
        ("6.1.0", "-r", "GPU   PCIE_TX   PCIE_RX"),
        ("6.2.0", "-ur", "GPU  GFX_UTIL  GFX_CLOCK   PCIE_BW"),
        ("6.4.0", "-putm", "GPU  POWER   GPU_T   MEM_T   GFX_CLK   GFX%   MEM%  MEM_CLOCK"),
        (
            "6.4.1",
            "",
            "GPU  POWER   GPU_T   MEM_T   GFX_CLK   GFX%   MEM%   ENC%   DEC%      VRAM_USAGE",
        ),
        ("7.2.0", "-pt", "GPU  XCP  POWER  PWR_CAP   GPU_T   MEM_T"),
    ],
)
def test_monitor_has_the_columns_of_its_release(ask, rocm, flags, headings):
    head, *rows = ask(on(rocm), f"amd-smi monitor {flags}").stdout.splitlines()
    assert head == headings and [len(row) for row in rows] == [len(head)] * 2


@pytest.mark.parametrize(
    ("rocm", "flags", "last"),
    [
        ("6.0.2", "-v", {"vram_total": 196592}),
        ("6.3.3", "-v", {"vram_total": {"value": 196592, "unit": "MB"}}),
        ("6.4.1", "", {"vram_total": {"value": 192.0, "unit": "GB"}}),
        ("6.4.1", "-e", {"pcie_replay": 0}),
        ("7.0.2", "-p", {"max_power": {"value": 750, "unit": "W"}}),
    ],
)
def test_monitor_has_the_keys_and_units_of_its_release(ask, rocm, flags, last):
    gpu = json.loads(ask(on(rocm), f"amd-smi monitor {flags} --json").stdout)[0]
    assert dict([gpu.popitem()]) == last


@pytest.mark.parametrize(
    ("rocm", "keys"),
    [
        ("5.7.1", {"GPU ID", "Card series", "GPU memory use (%)", "NPS Mode"}),
        ("6.1.0", {"Device ID", "Card series", "GPU memory use (%)", "Memory Partition"}),
        ("6.1.1", {"Device ID", "Card Series", "GPU memory use (%)", "Memory Partition"}),
        ("6.1.2", {"Device ID", "Card Series", "GPU Memory Allocated (VRAM%)", "Memory Partition"}),
    ],
)
def test_rocm_smi_has_the_keys_of_its_release(ask, rocm, keys):
    card = json.loads(ask(on(rocm), "rocm-smi -a --json").stdout)["card0"]
    varying = "GPU ID|Device ID|Card .eries|GPU memory use.*|.*VRAM%.|NPS Mode|Memory Partition"
    assert {key for key in card if re.fullmatch(varying, key)} == keys


@pytest.mark.parametrize(("rocm", "status"), [("6.4.1", 253), ("7.2.0", 3)])
def test_an_unknown_gpu(ask, rocm, status):
    answer = ask(on(rocm), "amd-smi static -g 9 --json")
    assert (answer.exit, json.loads(answer.stdout)["code"]) == (status, -3)


def test_no_arguments_give_the_help_and_later_a_summary(ask):
    assert ask(on("6.4.1"), "amd-smi") == ask(on("6.4.1"), "amd-smi --help")
    rows = ask(on("7.0.2"), "amd-smi").stdout.splitlines()
    assert {len(row) for row in rows} == {80} and sum("SPX/NPS1" in row for row in rows) == 2


def test_xgmi_lists_the_links(ask):
    first, _ = json.loads(ask(on("6.4.1"), "amd-smi xgmi --json").stdout)
    assert first["link_metrics"]["link_type"] == "XGMI"
    assert [link["read"] == "N/A" for link in first["link_metrics"]["links"]] == [True, False]


def test_rocm_smi_has_help_and_the_version_of_its_release(ask):
    assert "--showpower" in ask(on("6.4.1"), "rocm-smi --help").stdout
    assert "LIB version: 7.4.0" in ask(on("6.3.2"), "rocm-smi --version").stdout


def test_the_interfaces_are_those_of_the_kernel_or_of_the_dkms_driver():
    def of(driver):
        described = {"gpus": ["mi300x"], "kernel": "6.1.0-18-amd64", "driver": {"amd": driver}}
        return interfaces(load_machine(described))

    assert of({"state": "in-tree"}) == ((1, 11), (3, 49, 0))
    assert of({"state": "dkms", "version": "6.8.5"}).kfd == (1, 16)  # as ROCm 6.2's header has it
