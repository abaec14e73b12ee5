"""Each refusal names its line, its cause and a remedy; files as people save them are accepted."""

import copy
import random

import pytest

from e2e_harness.base.errors import BadInput
from e2e_harness.machine.description.load import describe, load_machine
from e2e_harness.machine.render.host_root import render


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu: []", 'Did you mean "gpus"?'),
        ("gpus: [{model: h10O}]", 'Did you mean "h100"?'),
        ("gpus: [{model: h100, cuont: 2}]", 'Did you mean "count"?'),
        ("gpus: [{count: 2}]", "has no model"),
        ("extends: mi300x-8", 'Did you mean "mi300x-x8"?'),
        ("extends: ./gone.yaml", "there is no file"),
        ("format: 2", "format 2 is newer"),
        ("os: ubuntu-2404", 'Did you mean "ubuntu-24.04"?'),
        ("driver: dkm", 'Did you mean "dkms"?'),
        ("{gpus: [t4], driver: {nvidia: {unloaded: nvidia-drm}}}", 'Did you mean "nvidia_drm"?'),
        ("{gpus: [t4], driver: {nvidia: {unloaded: nvidia}}}", "state: not-loaded"),
        ("driver: {amdgpu: dkms}", 'Did you mean "amd"?'),
        ("memory: 64", "Give a unit"),
        ("rocm: ../../x", "is not a version"),
        ("user: {name: 'a:b'}", "is not a user or group name"),
        ("cpu: {cores: 2, numa_nodes: 4}", "more NUMA nodes than cores"),
        ("{platform: container, wsl: {dxg: false}}", "has no meaning on container"),
        ("gpus: [{model: t4, pci: '3:0.0'}, {model: t4, pci: '0000:03:00.0'}]", "two devices"),
        ("gpus: [{model: t4, count: 2, pci: '03:00.0'}]", "the PCI address 0000:03:00.0"),
        ("{displays: [intel-uhd], gpus: [{model: t4, pci: '00:02.0'}]}", "two devices"),
        ("gpus: [{model: t4, card: 3}, {model: t4, card: 3}]", "the card number 3"),
        ("gpus: [{model: t4, pci: '03:20.0'}]", "is not a PCI address"),
        ("gpus: [{model: t4, render: 5}]", "The least is 128"),
        ("gpus: [{model: t4, count: 3, granted: [yes, no]}]", "Give 3, or just one"),
        ("gpus: [{model: mi210, kfd_node: 0}]", "is a CPU's"),
        ("gpus: [{model: mi300x, partition: dpx, kfd_node: [2, 1]}]", "in a row"),
        (f"files: {{/x: {{link: {'a' * 300}}}}}", "cannot be a path"),
        ("gpus: [{model: mi210, vram_used: 65 GiB}]", "has only 65520 MiB"),
        ("gpus: [{model: w7900, partition: cpx}]", "has no partition modes"),
        ("gpus: [{model: mi300x, partition: tpx}]", "Accepted: spx, dpx, qpx, cpx"),
        ("gpus: [{model: mi300x, memory_partition: nps4}]", "needs a multiple of 4"),
        ("gpus: [{model: mi300x, mig: [1g.10gb]}]", "is for NVIDIA GPUs"),
        ("gpus: [{model: l40s, mig: [1g.10gb]}]", "has no MIG"),
        ("gpus: [{model: h100, mig: [4g.40gb, 4g.40gb]}]", "does not fit"),
        ("gpus: [{model: h100, mig: [3g.40gb, 3g.40gb, 1g.10gb]}]", "does not fit"),
        ("models: {x: {vendor: amd}}", 'has no "device_id"'),
        ("tools: {../x: absent}", "is not a plain name"),
        ("tools: {x: [{args: ['...', a]}]}", "nothing can follow"),
        ("files: {etc/x: a}", "is not absolute"),
        ("files: {/etc/../../x: a}", "could leave the machine's root"),
        ("files: {/etc/x: {link: ../../y}}", "leads out of the machine's root"),
        ("files: {/a: {link: b}, /b: {link: a}}", "round in links"),
        ("files: {/etc/up: {link: ..}, /etc/x: {link: up/..}}", "leads out"),
        ("files: {/etc/passwd/x: a}", "which is not a folder"),
        ("files: {/x: {text: a, link: b}}", "Give one of"),
        ("files: {/x: {base64: '!'}}", "not valid base64"),
        ("files: {/x: {text: a, mode: 999}}", "is not a file mode"),
        ("faults: {/dev/kfd: denied}", "matches nothing"),
        ("faults: {/proc/cpuinf: EIO}", 'Did you mean "cpuinfo"'),
        ("faults: {/sys/class/drm/card*/x: EIO}", "matches nothing"),
        ("faults: {/proc/cpuinfo: EOI}", 'Did you mean "EIO"?'),
        ("faults: {nvidia-smi: hung}", "matches nothing"),
        ("{tools: {lspci: absent}, faults: {lspci: slow}}", "matches nothing"),
        ("faults: {lspci: version-mismatch}", "Only nvidia-smi can"),
        ("{gpus: [t4], faults: {nvidia-smi: {not-available: [power.drew]}}}", 'mean "power.draw"'),
        ("{extends: w7900, faults: {amd-smi: {not-available: [power.draw]}}}", "field of amd-smi"),
        ("faults: {vllm: cut-off}", "no answer to cut off"),
        ("{gpus: [t4], faults: {gpu 1: lost}}", "Its GPUs are 0 to 0"),
        ("gpus: [{model: mi300x, count: 1000000}]", "over the limit of 512"),
        ("gpus: [{model: mi300x, count: 65, partition: cpx}]", "over the limit of 512"),
        ("cpu: {sockets: 4096, cores: 4096}", "over the limit of 4096"),
    ],
)
def test_a_refusal_gives_the_line_and_the_way_out(refusal, text, expected):
    message = refusal(f"# a comment\n{text}")
    assert message.startswith("m.yaml:2: ")
    assert expected in message


def test_a_fault_in_an_extended_file_is_blamed_on_that_file(tmp_path):
    (tmp_path / "base.yaml").write_text("\n\nmemory: lots\n", encoding="utf-8")
    with pytest.raises(BadInput, match=r"base\.yaml:3: expected a size"):
        load_machine({"extends": "base.yaml"}, base=tmp_path)


@pytest.mark.parametrize(("files", "cause"), [(2, "loop: 0.yaml -> 1.yaml -> 0"), (40, "limit")])
def test_extends_cannot_go_on_for_ever(tmp_path, files, cause):
    for n in range(files):
        (tmp_path / f"{n}.yaml").write_text(f"extends: {(n + 1) % files}.yaml", encoding="utf-8")
    with pytest.raises(BadInput, match=cause):
        load_machine(tmp_path / "0.yaml")


CLEAN = """\
extends: w7900
rocm: "6.10"
memory: 192 GiB
os: {extends: debian-12, release: {PRETTY_NAME: Système}}
gpus:
  - {model: mi300x, pci: "0000:03:00.0", partition: dpx}
"""
SLOPPY = """\
extends: W7900
rocm: 6.10
memory: 192GB
os: {extends: Debian-12, release: {PRETTY_NAME: Système}}
gpus:
  - model: MI300X
    pci: 0000:03:00.0
    partition: DPX
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_as_people_save_it_means_the_same(tmp_path, machine, encoding, newline):
    path = tmp_path / "ma bécane.yaml"
    path.write_text(SLOPPY, encoding=encoding, newline=newline)
    assert load_machine(path) == machine(CLEAN)
    assert load_machine(path).rocm == "6.10"


ODD_VALUES = [
    *(None, True, False, 0, 1, 2, 7, 129, -1, 2**70, 1.5, "", " ", "x", "a\nb", "\0", "\ud800"),
    *("..", "/", "/etc", "*", "é", "{{ 1 }}", "1 GiB", "0000:00:00.0", "cpx", "lost", "mi308x"),
    *([], {}, [None], [1, 2], [[1]], {"x": None}, {"extends": "h100"}, {"link": "/"}),
]


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])


def test_a_mangled_description_is_refused_or_renders_and_loads_back(machine):
    seed = describe(
        machine("""
        cpu: {cores: 2, numa_nodes: 2}
        os: {release: {ID: mine}}
        rocm: 7.0.0
        displays: [aspeed]
        gpus:
          - {model: {extends: mi308x, compute_units: 8}, partition: dpx}
          - {model: {extends: a100, vbios: x}, mig: [1g.10gb]}
        env: {A: b}
        packages: {a: "1"}
        tools: {git: [{args: [a]}]}
        files: {/etc/a: b, /etc/l: {link: /sys}, /etc/d: {dir: true, mode: 700}}
        faults: {/etc/l/module/*/initstate: EIO, lspci: {slow: 1}}
        """)
    )
    generator = random.Random(2)
    accepted = 0
    for _ in range(400):
        data = copy.deepcopy(seed)
        holder, key = generator.choice(list(_places(data)))
        if isinstance(holder, dict) and generator.random() < 0.15:
            holder[str(generator.choice(ODD_VALUES))] = holder.pop(key)
        else:
            holder[key] = generator.choice(ODD_VALUES)
        try:
            loaded = load_machine(data)
        except BadInput as error:
            assert error.remedy, data
            continue
        accepted += 1
        assert load_machine(describe(loaded)) == loaded, data
        assert render(loaded)
    assert 40 < accepted < 360
