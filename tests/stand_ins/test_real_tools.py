"""The stand-ins beside the real programs, which read the same simulated machine."""

import json
import os
import re
import subprocess

import pytest

from e2e_harness import simulate
from e2e_harness.machine import software
from e2e_harness.machine.description.catalog import catalog_names
from e2e_harness.machine.render.entries import write_tree
from e2e_harness.machine.render.host_root import render

LSPCI_FORMS = ["-n", "-nD", "-nmm", "-nvmm", "-tvn", "-nv", "-n -d 1002:", "-n -d ::03xx -s .0"]
# Lines that need root or the host's modules, and a bridge's windows, which are not simulated.
NOT_COMPARED = re.compile(r"\t(Capabilities|Kernel modules|.* behind bridge).*\n")


def output(*argv):
    return subprocess.run(argv, capture_output=True, encoding="utf-8", env={"LC_ALL": "C"})


@pytest.mark.parametrize("name", catalog_names())
def test_lspci_agrees_with_the_real_one(name, ask, machine_of, need_program, tmp_path):
    lspci = need_program("lspci")
    kept = ("/sys/bus/pci", "/sys/devices/pci", "/sys/kernel/iommu_groups")
    write_tree((e for e in render(machine_of(name)) if e.path.startswith(kept)), tmp_path)
    (tmp_path / "sys/bus/pci/devices").mkdir(parents=True, exist_ok=True)
    for form in LSPCI_FORMS:
        real = output(lspci, "-Alinux-sysfs", f"-Osysfs.path={tmp_path}/sys/bus/pci", *form.split())
        assert real.returncode == 0, real.stderr
        ours = ask(name, f"lspci {form}").stdout
        assert NOT_COMPARED.sub("", ours) == NOT_COMPARED.sub("", real.stdout), form


def both(host, need_program, tool, *args, **options):
    """The stand-in's output, and that of the host's program, which an absolute path runs."""
    return [host.run([program, *args], **options).stdout for program in (tool, need_program(tool))]


@pytest.mark.parametrize("name", ["orders-disagree", "scheduler-one-gpu", "first-gpu-busy"])
def test_rocm_smi_agrees_with_the_real_one(name, need_program):
    args = "--showbus --showuse --showuniqueid --showmaxpower --showmeminfo vram gtt --json"
    with simulate(name) as host:
        ours, real = map(json.loads, both(host, need_program, "rocm-smi", *args.split()))
    # Debian's older rocm-smi numbers the cards as DRM does, and later ones by bus.
    by_bus = sorted(real.values(), key=lambda values: values["PCI Bus"])
    assert real and list(ours) == list(real)
    for values, theirs in zip(ours.values(), by_bus, strict=True):
        assert len(values) == 8 and values.items() <= theirs.items()


@pytest.mark.parametrize(
    "args", ["", "--showhw", "-i -c -f -P -t --showmemuse --showserial --json"]
)
def test_the_rocm_smi_of_5_2_is_that_of_debian(args, need_program):
    with simulate({"cpu": {"cores": 1}, "gpus": ["rx6700xt"], "rocm": "5.2.3"}) as host:
        ours, real = both(host, need_program, "rocm-smi", *args.split())
    if "--json" in args:
        assert json.loads(ours)["card0"].items() <= json.loads(real)["card0"].items()
    else:
        assert ours == real


@pytest.mark.parametrize("mask", [{}, {"ROCR_VISIBLE_DEVICES": "3,1"}, {"HIP_VISIBLE_DEVICES": ""}])
def test_rocminfo_agrees_with_the_real_one(mask, need_program):
    labels = "Name|Uuid|Node|Internal Node ID|Device Type|Chip ID|BDFID"
    labels += "|Compute Unit|SIMDs per CU|Wavefront Size"
    with simulate("mi210-x8-numa4") as host:
        listings = both(host, need_program, "rocminfo", env=mask)
    ours, real = (re.findall(rf"^  (?:{labels}):.*", text, re.MULTILINE) for text in listings)
    assert "gfx90a" in "".join(real) and ours == real


def test_rocm_agent_enumerator_agrees_with_the_real_one(need_program):
    with simulate({"gpus": [{"model": "mi210", "count": 9}, "w7900"], "rocm": "5.2.3"}) as host:
        ours, real = both(host, need_program, "rocm_agent_enumerator")
    assert ours == real and real.split()[:2] == ["gfx000", "gfx90a"]


def test_dpkg_query_agrees_with_the_real_one(ask, machine_of, need_program, tmp_path):
    names = " ".join(software.packages(machine_of("mi300x-x1")))
    (tmp_path / "status").write_text(ask("mi300x-x1", f"dpkg -s {names}").stdout, encoding="utf-8")
    for args in (
        ["-l"],
        ["-l", "rocm*", "nothing"],
        ["--list", "rocm-hip-runtime"],
        ["-W", "amdgpu-dkms"],
        ["-W", "-f=${Status} ${Version}\\n", "rocm-core"],
        ["--show", "--showformat", "${db:Status-Abbrev}${binary:Package}\\n", "*roc*"],
    ):
        real = output(need_program("dpkg-query"), f"--admindir={tmp_path}", *args)
        ours = ask("mi300x-x1", ["dpkg-query", *args])
        assert (ours.stdout, ours.exit) == (real.stdout, real.returncode), args


def test_stat_lays_a_node_out_as_the_real_one_does(ask, need_program):
    def shape(text):
        return [re.findall(r"[A-Z][\w ]*?:", line) for line in text.splitlines()]

    real = output(need_program("stat"), os.devnull).stdout
    assert shape(ask("mi300x-x1", "stat /dev/kfd").stdout) == shape(real)
