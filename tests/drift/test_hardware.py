"""Unusual hardware survives the probe, a capture and its replay."""

import tarfile

import pytest

from e2e_harness import simulate
from e2e_harness.drift.capture import make_capture
from e2e_harness.drift.compare import find_drift
from e2e_harness.machine.description.load import load_machine
from e2e_harness.probe.live import open_live


def replayed(side, folder):
    file = folder / "capture.json"
    file.write_text(make_capture(side).dumps(), encoding="utf-8")
    return file


def facts(machine):
    gpus = [
        (g.name, g.model.virtual_function, g.numa_node, g.memory_node, g.first_on_board)
        for g in machine.gpus
    ]
    slices = [(s.profile, s.gpu_instance, s.compute_instance) for g in machine.gpus for s in g.mig]
    kept = [(d.driver, d.card, d.audio_id, d.iommu_group) for d in machine.displays]
    return gpus, slices, kept, machine.cpu.nodes, machine.cgroup, machine.jetson


@pytest.mark.parametrize(
    "spec",
    [
        "{cpu: {numa_nodes: [0, 8, {id: 9, memory: 0}, {id: 255, cores: 0, memory: 4 GiB}]},"
        " gpus: [{model: mi250, numa_node: 8}, {model: v100, memory_node: 255}]}",
        "{cpu: {numa_nodes: 2}, gpus: [{model: mi210, numa_node: -1}, {model: t4, numa_node: -1}]}",
        "{displays: [{model: rx7600, driver: vfio-pci, iommu_group: 31}]}",
        "{container: docker, cgroup: {version: 1, memory: 2 GiB, cpus: 1.5, pids: 64, cpuset: 1}}",
        "{cpu: {cores: 4}, container: docker, cgroup: {cpuset: '0,2-3'}}",
        "{gpus: [{model: a30, mig: [1c.2g.12gb, 1c.2g.12gb, 1g.6gb]}]}",
        "{gpus: [{model: {extends: a10, product: NVIDIA A10-4Q, virtual_function: true}}]}",
        "{gpus: [orin], jetson: {model: My board, compatible: ['acme,one'], l4t: 35.4.1}}",
    ],
)
def test_a_capture_keeps_the_shape(live, tmp_path, spec):
    assert find_drift(live(spec)).drift == []
    assert facts(load_machine(replayed(live(spec), tmp_path))) == facts(load_machine(spec))


def test_a_host_that_only_computes_has_no_drm_nodes_and_neither_has_its_replay(live, tmp_path):
    spec = "{gpus: [h200], driver: {nvidia: {unloaded: [nvidia_drm, nvidia_modeset]}}}"
    assert find_drift(live(spec)).drift == []
    for machine in (spec, replayed(live(spec), tmp_path)):
        with simulate(machine) as host:
            assert "NVIDIA H200" in host.run("nvidia-smi -L").stdout
            assert "nvidia_drm" not in host.run("lsmod").stdout
            assert host.run("find /dev /sys -name 'renderD*' -o -name card0").stdout == ""


def test_other_limits_are_drift_only_from_a_machine_that_names_some(live):
    pod = live("{container: docker, cgroup: {memory: 2 GiB}}")
    assert find_drift(pod, "{container: docker}").drift == []
    [found] = find_drift(pod, "{container: docker, cgroup: {memory: 4 GiB}}").drift
    assert (found.path, found.key) == ("cgroup", "memory")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("model: a30", "model: a30, mig: enabled"),
        ("model: a30, mig: enabled", "model: a30"),
        ("model: a30, mig: [1g.6gb]", "model: a30, mig: [2g.12gb]"),
        ("model: arc-a770", "model: arc-a770, module: xe"),
    ],
)
def test_a_board_in_another_mode_is_drift_though_the_cpus_differ_too(live, ours, theirs):
    side = live(f"{{cpu: {{cores: 1}}, gpus: [{{{theirs}}}]}}")
    [found] = find_drift(side, f"{{cpu: {{cores: 2}}, gpus: [{{{ours}}}]}}").drift
    assert found.path == "gpus"


def test_the_power9_recording_replays_with_its_own_nodes(real_machines, need_program, tmp_path):
    lscpu, lstopo = need_program("lscpu"), need_program("lstopo-no-graphics")
    with tarfile.open(real_machines / "numa/power9-gpu-nodes.tar.bz2") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = tmp_path / "tree" / member.name.partition("/")[2]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    with open_live(tmp_path / "tree") as side:
        file = replayed(side, tmp_path)
    with simulate(file) as host:
        rows = [line.split(":") for line in host.run([lscpu]).stdout.splitlines()]
        topology = host.run([lstopo, "--of", "console", "-s"])
    assert {key: value.strip() for key, value, *_ in rows if key.startswith("NUMA")} == {
        "NUMA node(s)": "8",
        "NUMA node0 CPU(s)": "0-15",
        "NUMA node8 CPU(s)": "88-103",
        **{f"NUMA node{node} CPU(s)": "" for node in range(250, 256)},
    }
    assert topology.stderr == ""
    assert all(part in topology.stdout for part in (" 2 Package ", " 32 PU ", " 2 NUMANode "))
