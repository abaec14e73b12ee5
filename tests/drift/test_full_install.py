"""Real machines differ in which parts of a full install they have. That is no drift, and a replay
has the same parts."""

import json
import sys

import pytest

from e2e_harness import simulate
from e2e_harness.machine import software
from e2e_harness.machine.description.load import load_machine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulation needs Linux")

AMD = {"gpus": ["w7900"], "rocm": "6.4.1", "cpu": {"cores": 2}}
KERNELS = "/opt/rocm-6.4.1/lib/rocblas/library/TensileLibrary_lazy_{}.dat"
OTHER_TARGETS = {KERNELS.format("gfx908"): None, KERNELS.format("gfx1031"): "AMD's code"}


@pytest.mark.parametrize(
    "difference",
    [
        {"libraries": {"libhipblas": "absent", "libMIOpen": "absent"}, "files": OTHER_TARGETS},
        {"libraries": {"librocblas": "absent"}},
    ],
)
def test_a_partial_rocm_is_no_drift_and_its_replay_has_the_same_files(difference, tmp_path):
    listing = ["sh", "-c", "find /opt/rocm/lib/ | sort"]
    with simulate(AMD | difference) as host:
        live = host.run(listing).stdout
        drift = host.run(["e2e-harness", "drift", "--json"])
        capture = host.run(["e2e-harness", "capture", "--out", "-"]).stdout
    assert json.loads(drift.stdout)["drift"] == []
    assert "AMD's code" not in capture
    (file := tmp_path / "capture.json").write_text(capture, encoding="utf-8")
    with simulate(file) as host:
        assert host.run(listing).stdout == live
    assert "librccl.so.1" in live


@pytest.mark.parametrize(
    ("listed", "has", "lacks"),
    [
        ("libamdhip64.so libamdhip64.so.6 librccl.so.1", "librccl libamdocl64", "libMIOpen"),
        ("libamdhip64.so libamdhip64.so.5", "libMIOpen libnvcuvid", ""),  # another ROCm's
        ("libcuda.so.1 libnvidia-ml.so.1", "libcuda libMIOpen", "libnvcuvid"),
    ],
)
def test_a_recorded_ldconfig_speaks_only_for_the_packages_that_it_lists(listed, has, lacks):
    rows = "".join(f"\t{name} (libc6,x86-64) => /lib/{name}\n" for name in listed.split())
    tools = {"ldconfig": [{"args": ["-p"], "stdout": rows}]}
    found = software.gpu_libraries(load_machine(AMD | {"gpus": ["w7900", "t4"], "tools": tools}))
    assert found.keys() & f"{has} {lacks}".split() == set(has.split())
