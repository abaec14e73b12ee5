"""What every package manager does, and what DKMS makes of a driver's package."""

import re
import shlex
from dataclasses import replace
from random import Random

import pytest

from e2e_harness.base.errors import BadInput
from e2e_harness.fake_tools.answers import respond, stand_in_names
from e2e_harness.fake_tools.outcomes import Blocked, KnownGap
from e2e_harness.fake_tools.registry import BUILT_INS
from e2e_harness.inputs.located import parse_yaml
from e2e_harness.machine import repository, software
from e2e_harness.machine.description import tables
from e2e_harness.machine.description.load import describe, load_machine
from e2e_harness.machine.faults import PACKAGE_MANAGERS
from e2e_harness.machine.model import DriverState
from e2e_harness.machine.render.host_root import observe

AVAILABLE = {
    "mytool": {"version": "1.2-1", "depends": ["mylib"], "files": {"/usr/share/mytool/x": "x"}},
    "mylib": {"version": "1.2-1"},
    "gone": "absent",
}
# By OS: its tools, and how to install, agree, remove and query.
COMMANDS = {
    "ubuntu-24.04": ("apt-get apt dpkg", "apt-get install", "-y", "apt-get autoremove", "dpkg -s"),
    "rhel-9": ("dnf yum rpm", "yum install", "-y", "dnf remove", "rpm -q"),
    "azurelinux-3": ("tdnf rpm", "tdnf install", "-y", "tdnf remove", "tdnf list installed"),
    "sles-15": ("zypper rpm", "zypper in", "-y", "zypper rm -u", "zypper se -i"),
    "arch": ("pacman", "pacman -S", "--noconfirm", "pacman -Rs", "pacman -Q"),
}
VERBS = """
    install remove autoremove upgrade update list search show policy hold module status build
    -i -r -e -S -Ss -Si -R -Qs -Qi -U -Syu --configure devices
"""
WORDS = shlex.split("mytool gone dkms * ^( [ -y -o -s nvidia/1 a=1 x.deb http://a/x.rpm : -- ''")
# The exit status for a plain user, no such package, no input, no network, and a failed build.
STATUSES = {
    "ubuntu-24.04": (100, 100, 1, 100, 100),
    "rhel-9": (1, 1, 1, 1, 0),
    "azurelinux-3": (65, 243, 8, 183, 0),
    "sles-15": (5, 104, 4, 8, 107),
    "arch": (1, 1, 1, 1, 0),
}


@pytest.mark.parametrize("system", COMMANDS)
def test_a_manager_installs_queries_removes_and_refuses(system, session):
    tools, install, yes, remove, query = COMMANDS[system]
    not_root, no_package, no_input, offline, _ = STATUSES[system]
    box = session(os=system, available=AVAILABLE)
    before = box.installed
    assert set(stand_in_names(box.machine)) & set(PACKAGE_MANAGERS) == set(tools.split())

    assert box.run(f"{install} {yes} mytool").exit == not_root
    assert box.run(f"sudo {install} {yes} gone").exit == no_package
    assert box.run(f"sudo {install} mytool").exit == no_input
    gap = box.run(f"sudo {install} {yes} mytool nobody-knows")
    assert isinstance(gap, KnownGap) and "available:\n    nobody-knows:" in gap.remedy
    assert box.run(f"{query} nobody-knows").exit != 0

    box.change(faults={tools.split()[-1]: "download-fails"})
    assert box.run(f"sudo {install} {yes} mytool").exit == offline
    box.change(faults={tools.split()[-1]: "locked"})
    locked = box.run(f"sudo {install} {yes} mytool")
    assert isinstance(locked, Blocked) or "lock" in locked.stderr
    box.change(faults={tools.split()[-1]: None})
    box.run(f"sudo {install} mytool", "no")
    assert box.installed == before and box.run(f"{query} mytool").exit != 0

    assert box.run(f"sudo {install} mytool", "yes").exit == 0
    assert box.installed - before == {"mytool", "mylib"} and box.run(f"{query} mytool").exit == 0
    assert load_machine(describe(box.machine)) == box.machine
    assert box.run(f"sudo {remove} {yes} mytool").exit == 0
    assert box.installed == before


@pytest.mark.parametrize("system", COMMANDS)
def test_a_driver_is_installed_only_if_its_module_is_built(system, session):
    _, install, yes, remove, _ = COMMANDS[system]
    name = {"ubuntu-24.04": "nvidia-driver-580", "arch": "nvidia-dkms"}.get(system, "cuda-drivers")
    box = session(os=system, gpus=["l40s"], driver="absent", faults={"dkms": "build-fails"})
    failed = box.run(f"sudo {install} {yes} {name}")
    assert failed.exit == STATUSES[system][-1]
    assert "Bad return status" in failed.stdout + failed.stderr
    assert box.machine.drivers["nvidia"].state is DriverState.ABSENT
    module, _, state = box.run("dkms status").stdout.partition(": ")
    assert state == "added\n" and box.run(f"sudo dkms install {module}").exit == 10
    assert "couldn't communicate" in box.run("nvidia-smi").stdout

    box.change(faults={"dkms": None})
    assert box.run(f"dkms install {module}").exit == 1
    assert box.run(f"sudo dkms install {module}").exit == 0
    assert box.machine.drivers["nvidia"].state is DriverState.NOT_LOADED
    assert box.run("dkms status nvidia").stdout.endswith("x86_64: installed\n")

    assert box.run(f"sudo {remove} {yes} {name}").exit == 0
    assert box.machine.drivers["nvidia"].state is DriverState.ABSENT
    assert not {"nvidia-smi", "dkms"} & set(stand_in_names(box.machine))


def test_without_headers_the_install_succeeds_and_builds_nothing_until_they_come(session):
    headers = "linux-headers-6.8.0-45-generic"
    box = session(extends="driver-absent", packages={headers: None})
    done = box.run("sudo apt-get install -y amdgpu-dkms")
    assert done.exit == 0 and "was skipped" in done.stdout
    assert box.machine.drivers["amd"].state is DriverState.ABSENT
    assert "headers" in box.run("sudo dkms autoinstall").stderr
    assert box.run(f"sudo apt-get install {headers}").exit == 0
    assert box.machine.drivers["amd"].state is DriverState.NOT_LOADED
    assert "/updates/dkms/amdgpu.ko" in box.run("modinfo -n amdgpu").stdout


def test_rocm_comes_package_by_package_and_goes_with_its_core(session):
    box = session(extends="driver-absent")
    box.run("sudo apt-get install -y rocminfo")
    assert {"rocminfo", "rocm-smi"} & set(stand_in_names(box.machine)) == {"rocminfo"}
    box.run("sudo apt-get install -y rocm")
    assert software.tools(box.machine)["rocm-smi"] == "/opt/rocm-6.4.1/bin/rocm-smi"
    box.run("sudo apt-get purge -y 'rocm-co*'")
    assert box.machine.rocm is None and not [name for name in box.installed if "roc" in name]


@pytest.mark.parametrize("system", ["ubuntu-24.04", "rhel-9", "sles-15"])
def test_amdgpu_install_installs_the_release_that_its_package_names(system, session, tmp_path):
    box = session(extends="driver-absent", os=system)
    is_deb = box.machine.os.packaging == "deb"
    name = "_7.2.4.70204-1_all.deb" if is_deb else "-7.2.4.70204-1.el9.noarch.rpm"
    (file := tmp_path / f"amdgpu-install{name}").write_text("a package")
    assert box.run(f"sudo {'dpkg' if is_deb else 'rpm'} -i {file}").exit == 0
    assert "not supported" in box.run("amdgpu-install --usecase=nothing").stderr
    assert box.run("amdgpu-install -y --usecase=rocm --no-dkms").exit == 0
    assert box.machine.rocm == "7.2.4" and "amdgpu-dkms" not in box.installed
    assert box.run("amdgpu-install --usecase=rocm", "yes").exit == 0
    assert box.machine.drivers["amd"].state is DriverState.NOT_LOADED
    assert box.run("sudo amdgpu-uninstall -y").exit == 0
    assert box.machine.rocm is None and box.machine.drivers["amd"].state is DriverState.ABSENT


def test_ubuntu_drivers_installs_one_driver_at_a_time(session):
    box = session(gpus=["l40s"], driver="absent")
    assert "-570 - distro non-free recommended" in box.run("ubuntu-drivers devices").stdout
    assert box.run("ubuntu-drivers install").exit == 100
    box.run("sudo ubuntu-drivers autoinstall")
    assert "already installed" in box.run("sudo ubuntu-drivers install").stdout
    box.run("sudo ubuntu-drivers install --gpgpu nvidia:535-server")
    assert [name for name in box.installed if "nvidia" in name] == ["nvidia-driver-535-server"]
    assert box.machine.drivers["nvidia"].version.startswith("535.")


def test_a_package_may_be_named_with_its_version(session):
    box = session(os="rhel-9", packages={"kernel-devel": None})
    name = f"kernel-devel-{box.machine.kernel}"
    assert box.run(f"dnf list available {name}").exit == 0
    assert isinstance(box.run("sudo dnf install -y kernel-devel-1.0"), KnownGap)
    box.run(f"sudo dnf install -y {name}")
    assert box.run(f"rpm -q {name}").stdout == f"{name}\n"
    box.run(f"sudo dnf remove -y {name}")
    assert "kernel-devel" not in box.installed


def test_wsl_has_no_headers_to_install_and_gets_no_driver(session):
    box = session(extends="wsl2")
    assert box.run(f"sudo apt-get install -y linux-headers-{box.machine.kernel}").exit == 100
    assert "was skipped" in box.run("sudo apt-get install -y amdgpu-dkms").stdout


def test_whatever_a_table_needs_is_in_a_table():
    machine = load_machine({})
    for system in tables.table("systems"):
        other = load_machine({"os": system})
        offers = repository.offers(replace(machine, os=other.os, kernel=other.kernel))
        assert {need for offer in offers.values() for need in offer.needs} <= offers.keys(), system


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("available:\n  a: gone", "absent"),
        ("available:\n  a: {verison: 1}", "version"),
        ("available:\n  a: {files: {/etc/hostname/x: y}}", "not a folder"),
        ("urls:\n  example.org/x: y", "not a URL"),
        ("urls:\n  http://a/x: {status: 302}", "redirect"),
        ("urls:\n  http://a/x: {text: a, base64: YQ==}", "one thing"),
        ("dkms:\n  amdgpu: {state: added}", "version"),
        ("faults:\n  dnf: locked", "no tool"),
        ("faults:\n  lspci: locked", "cannot have"),
    ],
)
def test_a_mistake_is_told_with_its_line(text, said):
    with pytest.raises(BadInput, match=rf"(?s)m\.yaml:2.*{said}"):
        load_machine(parse_yaml(text, "m.yaml"))


@pytest.mark.parametrize("system", COMMANDS)
def test_no_words_crash_a_package_tool(system):
    added = ("amdgpu-install", "software-properties-common", "yum-utils")
    machine = load_machine(
        {"os": system, "user": "root", "gpus": ["l40s"], "available": AVAILABLE}
        | {"packages": dict.fromkeys(added, "1")}
    )
    seen, chance = observe(machine), Random(0)
    ours = re.compile(r"packages\.|amdgpu_install|ubuntu_drivers")
    built_in = (name for name in stand_in_names(machine) if name in BUILT_INS)
    for tool in (name for name in built_in if ours.search(BUILT_INS[name].function)):
        for verb in VERBS.split():
            respond(seen, tool, [verb, *chance.sample(WORDS, chance.randrange(3))], {})


@pytest.mark.parametrize(
    ("command", "content", "status"),
    [
        ("apt-get install -y ./mylib_1_amd64.deb", "a package", 0),
        ("apt-get install -y mylib_1_amd64.deb", "a package", 100),
        ("apt-get install -y https://example.org/mylib_1_amd64.deb", "", 100),
        ("dpkg -i https://example.org/mylib_1_amd64.deb", "", 2),
        ("dpkg -i mylib_1_amd64.deb", "Not found", 1),
        ("dpkg -i mylib_1_arm64.deb", "a package", None),
        ("apt-get install -y ./mylib-1.noarch.rpm", "a package", None),
    ],
)
def test_an_archive_that_a_real_machine_refuses_is_not_installed(
    command, content, status, session, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / command.split()[-1].rpartition("/")[2]).write_text(content)
    urls = {"https://example.org/gone": {"status": 404, "text": "Not found"}}
    box = session(available=AVAILABLE, urls=urls)
    done = box.run(f"sudo {command}")
    assert (None if isinstance(done, KnownGap) else done.exit) == status
    assert ("mylib" in box.installed) == (status == 0)


@pytest.mark.parametrize(
    ("gpu", "names", "doubt"),
    [
        ("l40s", "nvidia-driver-570 nvidia-driver-580", "different branches"),
        ("l40s", "nvidia-driver-570 nvidia-utils-535", "different branches"),
        ("l40s", "nvidia-driver-570 nvidia-utils-570", None),
        ("b200", "nvidia-driver-550-open", "Blackwell"),
        ("b200", "nvidia-driver-580", "Blackwell"),
        ("b200", "nvidia-open", None),
    ],
)
def test_a_driver_that_would_not_work_is_a_gap(gpu, names, doubt, session):
    done = session(gpus=[gpu], driver="absent").run(f"sudo apt-get install -y {names}")
    assert doubt in done.remedy if doubt else done.exit == 0


@pytest.mark.parametrize(
    ("machine", "package", "module", "error"),
    [
        ("no-gpu", "nvidia-driver-570", "nvidia", "No such device"),
        ("driver-in-tree", "amdgpu-dkms", "amdgpu", "Key was rejected"),
    ],
)
def test_a_module_that_was_built_may_still_be_refused(machine, package, module, error, session):
    box = session(extends=machine, secure_boot="Key" in error)
    box.run(f"sudo modprobe -r {module}")
    assert box.run(f"sudo apt-get install -y {package}").exit == 0
    assert error in box.run(f"sudo modprobe {module}").stderr


def test_ubuntu_drivers_picks_the_open_driver_for_blackwell(session):
    box = session(gpus=["b200"], driver="absent")
    assert box.run("sudo ubuntu-drivers install").exit == 0
    assert "nvidia-driver-570-open" in box.installed


@pytest.mark.parametrize("url", ["https://example.org:8443/key", "https://example.org?key"])
def test_a_download_that_fails_names_only_the_host(url, session):
    box = session(urls={url: "text"}, faults={"curl": "download-fails"})
    assert box.run(f"curl {url}").stderr == "curl: (6) Could not resolve host: example.org\n"


@pytest.mark.parametrize(
    ("os", "package", "command", "usual", "changed"),
    [
        ("ubuntu-24.04", "apt", "apt-get -v", "apt 2.7.14 (amd64)", "apt 2.4.12 (amd64)"),
        ("ubuntu-24.04", "sudo", "sudo -V", "Sudo version 1.9.15p5", "Sudo version 2.4.12"),
        ("ubuntu-24.04", "dkms", "dkms --version", "dkms-3.0.11", "dkms-2.4.12"),
        ("ubuntu-22.04", "sudo", "sudo -V", "Sudo version 1.9.9", "Sudo version 2.4.12"),
        ("ubuntu-22.04", "dkms", "dkms --version", "dkms-2.8.7", "dkms-2.4.12"),
        ("debian-12", "apt", "apt-get -v", "apt 2.6.1 (amd64)", "apt 2.4.12 (amd64)"),
        ("rhel-9", "sudo", "sudo -V", "Sudo version 1.9.5p2", "Sudo version 2.4.12"),
        ("sles-15", "zypper", "zypper --version", "zypper 1.14.89", "zypper 2.4.12"),
        ("rhel-9", "dnf", "dnf --version", "4.14.0", "2.4.12"),
        ("rhel-9", "pciutils", "lspci --version", "lspci version 3.10.0", "lspci version 2.4.12"),
    ],
)
def test_a_tool_has_the_version_of_its_package(session, os, package, command, usual, changed):
    box = session(gpus=["a100"], os=os)
    assert box.run(command).stdout == f"{usual}\n"
    box.change(packages={package: "1:2.4.12-3"}, available={package: {"version": "9.9"}})
    assert box.run(command).stdout == f"{changed}\n"
