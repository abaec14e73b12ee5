"""Our own probe, run inside each hard machine shape, reaches the right conclusion."""

import base64
import pickle
import sys
from functools import cache

import pytest

from e2e_harness import simulate
from e2e_harness.machine.gpu import GIB, MIB
from e2e_harness.machine.vendor import vendors
from e2e_harness.vendors.amd.topology import gpu_links

PROBE = """
import base64, os, pickle
from e2e_harness.probe.runner import probe_runner
found = [probe_runner(tool_seconds={seconds}), dict(os.environ), None]
if {whole}:
    from e2e_harness.probe.machine import probe_machine
    found[2] = probe_machine()
print(base64.b64encode(pickle.dumps(found)).decode())
"""


@cache
def probed(name, *, whole=False, seconds=60):
    """The Runner, the variables, and if `whole` the Machine, as seen from inside."""
    with simulate(name) as host:
        result = host.run([sys.executable, "-c", PROBE.format(whole=whole, seconds=seconds)])
        assert (result.exit_status, result.stderr) == (0, "")
        return pickle.loads(base64.b64decode(result.stdout))


def runner(name, **options):
    return probed(name, **options)[0]


def machine(name):
    return probed(name, whole=True)[2]


def test_01_more_than_ten_kfd_nodes():
    gpus = runner("mi210-x8-numa4", whole=True).gpus
    by_node = {gpu.kfd_node: str(gpu.pci) for gpu in machine("mi210-x8-numa4").gpus}
    assert [(gpu.index, gpu.pci) for gpu in gpus] == [(n, by_node[n + 4]) for n in range(8)]
    assert [gpu.pci for gpu in gpus] == sorted(by_node.values())


def test_02_sparse_card_numbers_and_a_bmc():
    found = machine("mi350x-x8-bmc")
    assert [(gpu.index, gpu.card) for gpu in found.gpus] == [(n, 1 + 8 * n) for n in range(8)]
    assert [(display.card, display.driver) for display in found.displays] == [(0, "ast")]


def test_03_integrated_gpu_first():
    found = runner("igpu-first")
    assert (found.gpus[0].gfx, found.gfx) == ("gfx1036", "gfx1100")


def test_04_discrete_gpu_first():
    gpus = runner("dgpu-first").gpus
    assert [(gpu.index, gpu.model) for gpu in gpus if not gpu.integrated] == [(0, "rx7900xt")]


@pytest.mark.parametrize(("name", "count"), [("mi300x-cpx", 64), ("mi300x-cpx-63", 63)])
def test_05_cpx_partitions(name, count):
    gpus = runner(name).usable_gpus
    assert (len(gpus), len({gpu.pci for gpu in gpus})) == (count, 8)


def test_06_a_scheduler_limits_the_devices():
    assert [(gpu.index, gpu.usable) for gpu in runner("scheduler-one-gpu").gpus] == [(0, True)]


def test_07_wsl_with_two_nvidia_cards():
    found = runner("wsl2-nvidia-x2", whole=True)
    assert (found.wsl, found.bare_metal, len(found.usable_gpus)) == (True, False, 2)
    assert machine("wsl2-nvidia-x2").drivers["nvidia"].version == "572.60"


def test_08_where_the_gfx_target_lives():
    assert runner("mi300x-x1").gfx == "gfx942"


def test_09_two_agents_have_two_targets():
    assert [gpu.gfx for gpu in runner("dgpu-first").gpus] == ["gfx1100", "gfx1036"]


def test_10_a_visibility_mask():
    found, variables, _ = probed("masked")
    assert len(found.gpus) == 4
    assert [gpu.index for gpu in vendors()["amd"].visible(found.gpus, variables)] == [1, 3]


def test_11_orders_disagree():
    buses = [gpu.pci[5:7] for gpu in runner("orders-disagree", whole=True).gpus]
    assert buses == ["c7", "83", "43", "03"]
    assert 0 not in [gpu.card for gpu in machine("orders-disagree").gpus]


def test_12_a_virtual_function_without_a_name():
    assert [gpu.name for gpu in runner("mi300x-vf").usable_gpus] == ["AMD Instinct MI300X VF"]


@pytest.mark.parametrize("state", ["in-tree", "built-in"])
def test_13_and_14_a_driver_with_no_version_or_no_module(state):
    assert len(runner(f"driver-{state}", whole=True).usable_gpus) == 1
    driver = machine(f"driver-{state}").drivers["amd"]
    assert (driver.state, driver.loaded) == (state, True)


def test_15_the_driver_is_not_loaded():
    assert runner("driver-not-loaded", whole=True).gpus == ()
    assert machine("driver-not-loaded").drivers["amd"].state == "not-loaded"


def test_16_no_access_to_kfd():
    found = runner("no-render-group")
    assert [gpu.usable for gpu in found.gpus] == [False]
    assert ["/dev/kfd: join the group" in problem for problem in found.problems] == [True]


def test_17_a_suspended_card():
    assert len(runner("suspended", whole=True).usable_gpus) == 1
    assert [gpu.state for gpu in machine("suspended").gpus] == ["suspended"]


def test_18_a_container_with_some_render_nodes():
    gpus = runner("container-some-gpus", whole=True).usable_gpus
    granted = [gpu for gpu in machine("container-some-gpus").gpus if gpu.granted]
    assert [gpu.pci for gpu in gpus] == [str(gpu.pci) for gpu in granted]
    assert granted[1].index - granted[0].index > 1
    direct, _ = gpu_links(machine("container-some-gpus"), granted[0])
    assert granted[1].kfd_node in [link.to for link in direct]


def test_19_an_apu_with_a_small_carve_out():
    (gpu,) = runner("strix-halo", whole=True).usable_gpus
    assert gpu.memory == 108 * GIB
    assert machine("strix-halo").gpus[0].vram == 512 * MIB


def test_20_mig_in_an_unprivileged_container():
    (gpu,) = runner("a100-mig-container").gpus
    assert (gpu.model, gpu.memory, bool(gpu.mig)) == ("a100", None, True)


def test_a_board_in_mig_mode_with_no_instances_is_not_usable():
    found = runner("{cpu: {cores: 1}, gpus: [{model: a30, mig: enabled}, a30]}")
    assert [gpu.usable for gpu in found.gpus] == [False, True]
    assert found.problems == ("GPU 0 is in MIG mode, and has no MIG device",)


def test_21_unified_memory_with_no_figure():
    (gpu,) = runner("gb10").usable_gpus
    assert (gpu.pci, gpu.integrated, gpu.memory) == ("000f:01:00.0", True, None)


def test_22_driver_and_library_mismatch():
    found = runner("nvidia-mismatch")
    assert found.gpus == ()
    assert "exited 18: Failed to initialize NVML: Driver/library version" in found.problems[0]


def test_23_a_hung_driver():
    found = runner("nvidia-hung", seconds=0.5)
    assert (found.gpus, found.problems) == ((), ("nvidia-smi timed out after 0.5 s",))


@pytest.mark.parametrize(("name", "usable"), [("wsl2", True), ("wsl2-not-ready", False)])
def test_amd_on_wsl_is_usable_only_with_its_bridge(name, usable):
    assert [(gpu.gfx, gpu.usable) for gpu in runner(name).gpus] == [("gfx1151", usable)]


def test_a_lost_gpu_is_told_and_the_other_is_kept():
    found = runner("nvidia-lost")
    assert [gpu.index for gpu in found.usable_gpus] == [0]
    assert "device handle for GPU1: 0000:2F:00.0" in found.problems[0]
