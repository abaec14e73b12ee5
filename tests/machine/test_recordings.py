"""Our KFD trees beside those recorded on real machines."""

import tarfile

import pytest

# What differs from one machine to the next of the same kind, and what newer kernels add.
INCIDENTAL = {"hive_id", "unique_id", "simd_id_base", "capability2", "cwsr_size", "ctl_stack_size"}


def recorded(path):
    """Each node's properties, and those of its direct links."""
    with tarfile.open(path) as archive:
        texts = {
            member.name.partition("nodes/")[2].removesuffix("/properties"): archive.extractfile(
                member
            ).read()
            for member in archive
            if member.name.endswith("/properties") and "/caches/" not in member.name
        }
    return {
        name: {key: int(value) for key, value in map(str.split, text.decode().splitlines())}
        for name, text in texts.items()
    }


@pytest.mark.parametrize(
    ("name", "archive", "also_differs"),
    [
        ("mi300x-cpx-63", "mi300-cpx", set()),
        ("mi308x-cpx", "mi308", {"caches_count"}),  # it depends on which units are fused off
        ("laptop-apu", "laptop-apu", set()),
    ],
)
def test_gpu_nodes_match(root, real_machines, name, archive, also_differs):
    tree, real = root(name), recorded(real_machines / "kfd" / f"{archive}.tar.gz")
    nodes = sorted(int(n) for n in real if n.isdigit() and real[n]["simd_count"])
    assert [gpu.kfd_node for gpu in tree.machine.gpus] == nodes
    for node in nodes:
        theirs, ours = real[str(node)], tree.properties(node)
        keys = [key for key in theirs if key not in INCIDENTAL | also_differs]
        assert [(key, value) for key, value in ours.items() if key in keys] == [
            (key, theirs[key]) for key in keys
        ]
        for link in range(theirs["io_links_count"]):
            theirs, ours = (
                real[f"{node}/io_links/{link}"],
                tree.properties(node, f"/io_links/{link}"),
            )
            for key in ("type", "node_to", "weight", "max_bandwidth", "flags"):
                assert ours[key] == theirs[key], (node, link, key)


@pytest.mark.parametrize(
    ("system", "recording"),
    [
        ("ubuntu-24.04", "ubuntu_2404"),
        ("ubuntu-22.04", "ubuntu_2204"),
        ("debian-12", "debian_12"),
        ("linuxmint-22", "linuxmint_22"),
        ("rhel-9", "redhat_9"),
        ("sles-15", "sles_15"),
        ("azurelinux-3", "azurelinux_3"),
        ("arch", "arch"),
    ],
)
def test_os_release_says_nothing_that_the_real_one_does_not(root, real_machines, system, recording):
    real = (real_machines / "os-release" / recording).read_text(encoding="utf-8")
    ours = root(f"os: {system}").text("/etc/os-release")
    assert set(ours.replace('"', "").splitlines()) <= set(real.replace('"', "").splitlines())
    assert "ID=" in ours
