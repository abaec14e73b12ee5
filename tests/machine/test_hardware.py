"""NUMA nodes, cgroups, twin devices, vGPUs, MIG and Jetsons: described, refused and probed."""

import pytest

from e2e_harness.fake_tools.answers import answer
from e2e_harness.fake_tools.programs.nvidia.status import NvmlStatus
from e2e_harness.fake_tools.programs.nvidia.values import gpu_values
from e2e_harness.machine.description.load import describe, load_machine
from e2e_harness.machine.description.tables import gpu_models
from e2e_harness.machine.render.host_root import observe
from e2e_harness.vendors.nvidia.visibility import visible_devices

SPARSE = """
cpu: {sockets: 2, cores: 2, numa_nodes: [{id: 1}, {id: 8}, {id: 250-251, cores: 0, memory: 2 GiB}]}
memory: 8 GiB
gpus: [{model: mi210, count: 2}, {model: v100, memory_node: 251}]
"""
MIG_MODELS = {name: model for name, model in gpu_models().items() if model.mig_profiles}


@pytest.mark.parametrize(
    "text",
    [
        SPARSE,
        "cgroup: {version: 1, cpus: 250m, cpuset: '0,2-3', pids: 9, path: /a/b, limits_at: /a}",
        "{platform: container, cgroup: {}}",
        "displays: [{model: rtx4090, driver: vfio-pci, iommu_group: 0}]",
        "{cpu: {numa_nodes: 2}, gpus: [{model: t4, numa_node: -1}]}",
        "gpus: [a16, {model: mi250, count: 2}]",
        "gpus: [{model: {extends: mi210, device_id: 0x740c, dies: 2}}]",
        "gpus: [{model: a30, mig: [[1c.2g.12gb], [1c.2g.12gb]]}]",
        "gpus: [{model: a30, mig: [1c.2g.12gb+me, 1g.6gb]}, {model: h100, mig: enabled}]",
        "{gpus: [orin], jetson: {l4t: 35.4.1}}",
    ],
)
def test_it_loads_back(machine, text):
    assert load_machine(describe(machine(text))) == machine(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cpu: {numa_nodes: [{id: 0-2}, {id: 2}]}", "two NUMA nodes have the id 2"),
        ("cpu: {numa_nodes: [{id: 0, cores: 0}]}", "no NUMA node has a core"),
        ("gpus: [{model: arc-b580, module: i915}]", "only xe drives arc-b580"),
        ("gpus: [{model: t4, mig: enabled}]", "t4 has no MIG"),
        ("gpus: [{model: h100, mig: 3g.40gb}]", "Write a list such as"),
        ("gpus: [{model: h100, mig: [1g.20gb+me]}]", "unknown MIG profile"),
        ("gpus: [{model: a30, mig: [1g.6gb+me, 2g.12gb+me]}]", "only one set of media engines"),
        ("cpu: {numa_nodes: []}", "no NUMA node has a core"),
        ("cpu: {numa_nodes: [{cores: 8}]}", "has no id"),
        ("cpu: {numa_nodes: [3-1]}", "Ids run upwards"),
        ("cpu: {numa_nodes: [0-64]}", "over the limit of 64"),
        ("cpu: {numa_nodes: [{id: 0, cores: 7}]}", "state 7 as their cores, and the machine has 8"),
        ("cpu: {numa_nodes: [0, {id: 1, cores: 0, memory: 1 TiB}]}", "the machine has 64 GiB"),
        ("{cpu: {numa_nodes: [0, 8]}, gpus: [{model: t4, numa_node: 1}]}", "with CPUs are 0, 8"),
        ("gpus: [{model: gh200, memory_node: 0}]", "no NUMA node 0 without CPUs"),
        ("cgroup: {memroy: 1 GiB}", 'Did you mean "memory"?'),
        ("cgroup: {cpus: 0}", "For no limit, leave it out"),
        ("cgroup: {memory: 1 GiB, cache: 2 GiB}", "more memory is in use than this limit"),
        ("cgroup: {memory_used: 1 GiB, cache: 2 GiB}", "more cache than memory in use"),
        ("cgroup: {cpuset: 4-8}", "CPUs are 0 to 7"),
        ("cgroup: {cpuset: 4-2}", "Write each range upwards"),
        ("cgroup: {path: /a/../../etc}", "is not a cgroup's path"),
        ("cgroup: {path: /a/memory.max}", "is not a cgroup's path"),
        ("cgroup: {path: /a/b, limits_at: /c}", "do not run within this group"),
        ("gpus: [{model: h100, mig: [3c.4g.40gb]}]", "MIG profile for h100"),
        ("gpus: [{model: h100, mig: [[2c.3g.40gb, 2c.3g.40gb]]}]", "fit in this GPU instance"),
        ("gpus: [{model: a30, mig: [4g.24gb, 1g.6gb]}]", "has 4 compute slices"),
        ("gpus: [{model: mi250, count: 1, pci: ['03:00.0']}]", "Give 2"),
        ("gpus: [{model: orin, pci: '03:00.0'}]", "is not on the PCI bus"),
        ("gpus: [orin, t4]", "cannot have other GPUs beside it"),
        ("{gpus: [orin], platform: wsl2}", "WSL"),
        ("displays: [rtx4090]", "rtx4090 is a GPU"),
        ("jetson: {l4t: 36.4.3}", "needs a GPU that is not on PCI"),
    ],
)
def test_a_machine_that_cannot_be_is_refused(refusal, text, expected):
    said = refusal(text)
    assert said.startswith("m.yaml:1")
    assert expected in said


def test_kfd_numbers_sparse_nodes_without_gaps(root):
    tree = root(SPARSE)
    assert [gpu.numa_node for gpu in tree.machine.gpus] == [1, 1, 8]
    assert [tree.properties(node)["cpu_cores_count"] for node in range(4)] == [2, 2, 0, 0]
    assert tree.properties(2, "/io_links/0")["node_to"] == 0
    assert tree.properties(0, "/mem_banks/0")["size_in_bytes"] == 2 * 2**30
    assert tree.text("/sys/devices/system/node/has_cpu") == "1,8\n"
    assert tree.text("/sys/devices/system/node/node8/distance") == "32 10 80 80\n"


@pytest.mark.parametrize(
    ("driver", "nodes"),
    [("vfio-pci", ["7", "vfio"]), ("nvgrace_gpu_vfio_pci", ["7", "vfio"]), ("pci-stub", [])],
)
def test_a_device_kept_for_a_guest_has_no_drm_nodes(machine, driver, nodes):
    ids = "vendor_id: 0x10de, device_id: 0x2684, card: 0, render: 128, iommu_group: 7"
    seen = observe(machine(f"displays: [{{{ids}, driver: {driver}}}]"))
    assert sorted(seen.nodes) == [f"/dev/vfio/{name}" for name in nodes]
    assert f"{driver.replace('-', '_')} " in seen.read("/proc/modules").text


def values_of(machine):
    found = observe(machine).stacks["nvidia"].monitored
    return [gpu_values(machine, each, number) for number, each in enumerate(found)]


def test_the_devices_of_an_nvidia_board_share_its_serial(machine):
    values = values_of(machine("gpus: [{model: a16, count: 2}]"))
    for name in ("serial", "board_id"):
        column = [each[name] for each in values]
        assert [column.index(value) for value in column] == [0] * 4 + [4] * 4
    assert len({each["uuid"] for each in values}) == 8


def test_only_the_first_device_of_an_amd_board_has_power(machine):
    seen = observe(machine("gpus: [{model: {extends: mi210, device_id: 0x740c, dies: 2}}]"))
    assert [found.read("power") for found in seen.stacks["amd"].monitored] == [51, None]


def test_any_nvidia_model_can_be_a_vgpu(machine):
    model = "{extends: h100, product: NVIDIA H100-4Q, virtual_function: true}"
    [values] = values_of(machine(f"gpus: [{{model: {model}}}]"))
    refused = ("power.draw", "temperature.gpu", "clocks.current.sm", "nvlink.state")
    assert {values[name] for name in refused} == {NvmlStatus.NOT_SUPPORTED}
    assert (values["virtualization"], values["brand"]) == ("VGPU", "NVIDIA RTX Virtual Workstation")


@pytest.mark.parametrize("name", MIG_MODELS)
def test_every_mig_model_splits_into_compute_instances(machine, name):
    whole = max(MIG_MODELS[name].mig_profiles)
    slices = int(whole[0])
    [gpu] = machine(f"gpus: [{{model: {name}, mig: {[f'1c.{whole}'] * slices}}}]").gpus
    assert [(s.gpu_instance, s.compute_instance) for s in gpu.mig] == [
        (0, n) for n in range(slices)
    ]
    assert sum(piece.multiprocessors for piece in gpu.mig) <= gpu.model.multiprocessors
    assert [device.piece for device in visible_devices([gpu], {}, 570)] == [gpu.mig[0]]
    mask = {"CUDA_VISIBLE_DEVICES": f"MIG-{gpu.uuid}/0/2"}
    assert [device.piece for device in visible_devices([gpu], mask, 570)] == [gpu.mig[2]]


def test_mig_mode_with_no_instances_gives_cuda_no_device(machine):
    described = machine("gpus: [{model: h100, mig: enabled}]")
    assert visible_devices(described.gpus, {}, 570) == []
    for args, status, text in [
        ("", 0, "|  No MIG devices found"),
        ("--query-gpu=mig.mode.current,utilization.gpu --format=csv", 0, "Enabled, [N/A]"),
        ("mig -lgi", 6, "No GPU instances found: Not Found"),
    ]:
        said = answer(described, "nvidia-smi", tuple(args.split()))
        assert said.exit == status and text in said.stdout, said


def test_a_jetsons_gpu_needs_the_video_group_and_its_release_decides_on_nvml(machine):
    assert observe(machine("{gpus: [orin], user: {groups: []}}")).usable("nvidia") == ()
    old = observe(machine("{gpus: [orin], jetson: {l4t: 35.4.1}}"))
    assert len(old.usable("nvidia")) == 1
    assert "libnvidia-ml.so.1" not in old.libraries


def test_gpu_metrics_gives_a_boards_power_once(root):
    tree = root("{cpu: {cores: 1}, gpus: [mi250x]}")
    files = (tree.entry(f"/sys/class/drm/card{n}/device/gpu_metrics").content for n in (0, 1))
    assert [int.from_bytes(data[22:24], "little") for data in files] == [95, 0]


def test_a_cpuset_reads_as_the_kernel_prints_it(root):
    tree = root("{container: docker, cgroup: {cpuset: '5,1,0,1-2'}}")
    assert tree.text("/sys/fs/cgroup/cpuset.cpus.effective") == "0-2,5\n"


def test_vfio_has_its_group_in_a_guest_too(machine):
    held = "{model: t4, driver: vfio-pci, iommu_group: 7}"
    assert "/dev/vfio/7" in observe(machine(f"{{gpus: [a100-vgpu], displays: [{held}]}}")).nodes


@pytest.mark.parametrize(
    ("nodes", "stated", "affinity", "cpus"), [(1, 0, -1, "0-1"), (2, -1, -1, "0-1"), (2, 1, 1, "1")]
)
def test_files_and_tools_agree_on_numa_affinity(root, nodes, stated, affinity, cpus):
    cpu, gpu = f"{{cores: 2, numa_nodes: {nodes}}}", f"{{model: mi210, numa_node: {stated}}}"
    tree = root(f"{{cpu: {cpu}, gpus: [{gpu}], rocm: 6.4.1}}")
    assert tree.text("/sys/class/drm/card0/device/numa_node") == f"{affinity}\n"
    assert tree.text("/sys/class/drm/card0/device/local_cpulist") == f"{cpus}\n"
    said = answer(tree.machine, "rocm-smi", ("--showtoponuma",)).stdout
    assert f"Numa Node: {max(stated, 0)}\n" in said
    assert f"Numa Affinity: {affinity}\n" in said
    said = answer(tree.machine, "amd-smi", ("static",)).stdout
    assert f"AFFINITY: {'NONE' if affinity < 0 else affinity}\n" in said


def test_lspci_names_the_class_that_a_search_for_vga_finds(machine):
    hub = machine("displays: [{vendor_id: 0x8086, device_id: 0xa135, pci_class: 0, driver: false}]")
    assert "02:00.0 Non-VGA unclassified device: Intel" in answer(hub, "lspci", ()).stdout
