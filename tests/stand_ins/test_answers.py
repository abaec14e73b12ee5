"""What the stand-ins say on hard machines, and that they say nothing they do not understand."""

import json
import random
import re

import pytest

from e2e_harness.fake_tools.answers import answer, known_calls, respond
from e2e_harness.fake_tools.registry import BUILT_INS
from e2e_harness.machine.description.catalog import catalog_names
from e2e_harness.machine.render.host_root import render

CSV = "--format=csv,noheader"
MI300X_IN = "{extends: mi300x-x1, %s}"
RHEL = "{os: rhel-9, gpus: [mi210]}"
OLDER_LOST = "{extends: nvidia-lost, driver: {nvidia: {version: 535.183.01}}}"
L40S_IN = "{extends: l40s, %s}"
ADAPTERS = "Get-CimInstance -ClassName Win32_VideoController"


@pytest.mark.parametrize("name", catalog_names())
def test_every_usual_call_has_an_answer(machine_of, name):
    machine = machine_of(name)
    assert [call for call in known_calls(machine) if answer(machine, *call) is None] == []


@pytest.mark.parametrize(
    "name",
    ["mi300x-dpx-qpx", "scheduler-one-gpu", "container-some-gpus", "igpu-first", "mi300x-vf"],
)
def test_the_amd_tools_list_the_kfd_nodes_that_can_be_read(ask, machine_of, name):
    files = {entry.path: entry for entry in render(machine_of(name))}
    nodes = {
        int(path.split("/")[-2]): int(entry.content)
        for path, entry in files.items()
        if path.endswith("/gpu_id") and not entry.read_fault and int(entry.content)
    }
    listed = json.loads(ask(name, "amd-smi list --json").stdout)
    cards = json.loads(ask(name, "rocm-smi --showproductname --json").stdout).values()
    assert nodes and {gpu["node_id"]: gpu["kfd_id"] for gpu in listed} == nodes
    assert {int(card["Node ID"]): int(card["GUID"]) for card in cards} == nodes
    assert len(re.findall("Device Type: +GPU", ask(name, "rocminfo").stdout)) == len(nodes)
    assert len(ask(name, "rocm_agent_enumerator").stdout.split()) == len(nodes)


@pytest.mark.parametrize("name", ["mi300x-x1", "driver-built-in", "three-vendors", "wsl2"])
def test_the_kernel_tools_agree_with_proc(ask, machine_of, name):
    files = {entry.path: entry.content.decode("latin-1") for entry in render(machine_of(name))}
    banner = files["/proc/version"]
    assert banner.split()[2] + "\n" == ask(name, "uname -r").stdout
    assert banner.endswith(ask(name, "uname -v").stdout) and banner in ask(name, "dmesg").stdout
    listed = [row.split()[:3] for row in ask(name, "lsmod").stdout.splitlines()[1:]]
    assert listed == [row.split()[:3] for row in files["/proc/modules"].splitlines()]
    head, *libraries = ask(name, "ldconfig -p").stdout.splitlines()
    assert int(head.split()[0]) == len(libraries) > 0


@pytest.mark.parametrize(
    ("machine", "command", "status", "pattern"),
    [
        ("mi300x-x1", "uname -m --kernel-name", 0, r"^Linux x86_64\n$"),
        ("mi300x-x1", "id --groups -n", 0, r"^tester video render\n$"),
        ("mi300x-x1", "stat -c %A|%U|%G /dev/dri/renderD128", 0, r"^crw-rw----\|root\|render\n$"),
        ("no-gpu", "stat /dev/kfd", 1, "No such file"),
        ("mi300x-x1", "modinfo -F version amdgpu", 0, r"^\d+\.\d+\.\d+\n$"),
        ("driver-in-tree", "modinfo -F version amdgpu", 0, "^$"),
        ("driver-built-in", "modinfo -n amdgpu", 0, r"^\(builtin\)\n$"),
        ("driver-absent", "modinfo amdgpu", 1, "Module amdgpu not found"),
        ("driver-in-tree", "rocminfo", 0, "ROCk module is loaded"),
        ("driver-built-in", "rocminfo", 0, r"^=====.*Device Type: +GPU"),
        ("driver-not-loaded", "rocminfo", 1, "ROCk module is NOT loaded"),
        ("driver-not-loaded", "rocm-smi", 0, "Driver not initialized"),
        ("driver-not-loaded", "amd-smi list", 255, "not found in modules"),
        ("no-render-group", "rocminfo", 1, "Permission denied.*tester is not member of .render"),
        ("no-render-group", "amd-smi list --json", 0, "^WARNING: User is missing"),
        ("suspended", "rocm-smi -u", 0, "GPU use Unsupported"),
        ("suspended", "rocm-smi --showmeminfo vram", 0, r"VRAM Total Memory \(B\): \d{11}"),
        ("suspended", "amd-smi metric -u --json", 0, '"gfx_activity": "N/A"'),
        (
            "{gpus: [{model: mi210, state: lost}], rocm: 6.4.1}",
            "amd-smi monitor -pv",
            0,
            "N/A +0 MB",
        ),
        ("first-gpu-busy", "rocm-smi -u --csv", 0, "card0,100\ncard1,0\n"),
        ("first-gpu-busy", "amd-smi process --json", 0, '"pid".*No running processes'),
        ("first-gpu-busy", "amd-smi monitor -v --csv", 0, "^gpu,vram_used,vram_total\r\n0,"),
        ("first-gpu-busy", "rocm-smi --showtopo", 0, "GPU0 +0 +XGMI"),
        ("orders-disagree", "rocm-smi --showbus -d 0", 0, "0000:03:00.0"),
        ("strix-halo", "amd-smi metric -m", 0, r"TOTAL_VRAM: 512 MB.*TOTAL_GTT: 1\d{5} MB"),
        ("strix-halo", "rocminfo", 0, r"gfx1151.*Size: +1\d{8}\("),
        ("mi300x-x1", "amd-smi static -g 1", 253, "Can not find a device"),
        ("wsl2", "rocminfo", 0, "^WSL environment.*gfx1151"),
        ("wsl2-nvidia-x2", f"nvidia-smi --query-gpu=driver_version {CSV}", 0, "^(572.60\n){2}$"),
        ("gb10", "nvidia-smi", 0, r"0000000F:01:00.0.*Not Supported"),
        ("gb10", f"nvidia-smi --query-gpu memory.total {CSV}", 0, r"^\[N/A\]\n$"),
        (
            "a100-mig-container",
            f"nvidia-smi --query-gpu=utilization.gpu,memory.free {CSV},nounits",
            0,
            r"^\[N/A\], \[Insufficient Permissions\]\n$",
        ),
        ("nvidia-mismatch", "nvidia-smi -L", 18, "^Failed to .* mismatch\nNVML library version"),
        (OLDER_LOST, "nvidia-smi", 15, "^Unable to determine the device handle.*GPU is lost"),
        (OLDER_LOST, "nvidia-smi -L", 15, "^GPU 0.*for gpu 0000:2F:00.0: Unknown Error\n$"),
        (
            "nvidia-lost",
            f"nvidia-smi --query-gpu=index {CSV}",
            15,
            "^Unable to determine the device handle for GPU1: 0000:2F:00.0: Unknown Error\n0\n$",
        ),
        ("nvidia-lost", "nvidia-smi -i 1", 6, "Unknown Error\nNo devices were found\n$"),
        ("mi300x-x1", "dmesg", 0, r"Initialized amdgpu 3\.61\.0 20150101 for 0000:"),
        ("mi300x-x1", "modinfo -F vermagic amdgpu", 0, " SMP preempt mod_unload modversions \n$"),
        (
            "{gpus: [{model: mi300x, unique_id: 0xfedcba9876543210, partition: dpx}], rocm: 6.4.1}",
            "amd-smi list -g 1",
            0,
            "UUID: feff74a1-0000-1000-80dc-ba9876543210",
        ),
        (
            RHEL,
            "rpm -q amdgpu-dkms-6.12.12 amdgpu-dkms.x86_64",
            0,
            "^(amdgpu-dkms-6.12.12-1.x86_64\n){2}$",
        ),
        (RHEL, "rpm -qi amdgpu-dkms rpm", 0, "dkms\nEpoch       : 1\nVersion.*: rpm\nVersion"),
        (RHEL, "rpm -ql amdgpu-dkms", 0, r"^\(contains no files\)\n$"),
        ("{os: sles-15}", "rpm -E %{?rhel}", 0, "^\n$"),
        ("nvidia-lost", "nvidia-smi -i 0 -q -d memory", 0, "Total +: 81559 MiB"),
        ("nvidia-lost", "journalctl -kb -p warning -g Xid", 0, "79, GPU has fallen off the bus"),
        ("h100-x8", f"nvidia-smi {CSV} -i 7,1 --query-gpu=index,count", 0, "^7, 8\n1, 8\n$"),
        ("h100-x8", "nvidia-smi -i 8", 6, "^No devices were found"),
        ("h100-x8", "nvidia-smi topo -m", 0, "GPU1\tNV18\t X \tNV18"),
        ("h100-x8", f"nvidia-smi --query-gpu=cuda_version {CSV}", 2, "not a valid field"),
        ("scheduler-one-gpu", "rpm -q rocm-core nothing", 1, r"x86_64\npackage nothing is not"),
        ("scheduler-one-gpu", "rpm -qa --qf '%{NAME} ' 'rocm-c*'", 0, "^rocm-core $"),
        ("mi300x-x1", "dmesg -a", 1, "invalid option -- 'a'"),
        ("container-some-gpus", "dmesg", 1, "Operation not permitted"),
        ("mi300x-x1", "usermod -aG nobodys tester", 6, "group 'nobodys' does not exist"),
        ("wsl2", "cmd.exe /c echo %USERPROFILE%", 0, r"^C:\\Users\\tester\r\n$"),
        # What a description does to the files, the tools show.
        (MI300X_IN % "faults: {/dev/kfd: denied}", "rocminfo", 1, "read-write: Permission denied"),
        (MI300X_IN % "files: {/sys/module/amdgpu/version: '9.9'}", "rocminfo", 0, "version 9.9 "),
        (
            MI300X_IN % "faults: {/sys/class/drm/*/device/gpu_busy_percent: EIO}",
            "rocm-smi -u",
            0,
            "Unsupported",
        ),
        (MI300X_IN % "faults: {rocminfo: driver-not-loaded}", "rocminfo", 1, "NOT loaded"),
        (
            MI300X_IN % "faults: {amd-smi: {not-available: [power]}}",
            "amd-smi metric",
            0,
            "SOCKET_POWER: N/A.*HOTSPOT: 3",
        ),
        (MI300X_IN % "rocm: 6.4.1", "amd-smi metric --json", 0, r"^\["),
        (MI300X_IN % "rocm: 7.0.0", "amd-smi metric --json", 0, r'^\{\s+"gpu_data"'),
        (L40S_IN % "faults: {nvidia-smi: driver-not-loaded}", "nvidia-smi", 9, "couldn't communi"),
        (L40S_IN % "faults: {/dev/nvidiactl: denied}", "nvidia-smi", 4, "Insufficient Perm"),
        (L40S_IN % "faults: {nvidia-smi: not-available}", "nvidia-smi", 0, "N/A /   N/A"),
        (
            L40S_IN % "gpus: [{model: l40s, count: 2, granted: [false, true]}]",
            "nvidia-smi -L",
            0,
            "^GPU 0[^\n]*\n$",
        ),
    ],
)
def test_hard_machines(ask, machine, command, status, pattern):
    said = ask(machine, command)
    assert said.exit == status and re.search(pattern, said.stdout + said.stderr, re.DOTALL), said


def test_masks_act_only_on_rocminfo(ask):
    masks = {f"{name}_VISIBLE_DEVICES": "" for name in ("ROCR", "HIP", "CUDA")}
    for command in ("amd-smi list", "rocm-smi", "rocm_agent_enumerator", "lspci", "nvidia-smi -L"):
        assert ask("three-vendors", command, **masks) == ask("three-vendors", command) is not None
    assert "gfx" not in ask("three-vendors", "rocminfo", **masks).stdout


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (f"({ADAPTERS}).DriverVersion", "32.0.15.7260\r\n" * 2),
        ("gwmi win32_videocontroller | select -First 1 -ExpandProperty status", "OK\r\n"),
        (f"{ADAPTERS} | Where-Object {{ $_.Name -like '*AMD*' }}", ""),
        (
            f"$all = {ADAPTERS} -Property Name,Status | ? {{ $_.Name -match 'a|b' -or"
            " $_.Status -eq 'x' }; foreach ($one in $all) { \"GPU`t$($one.Status)\" }",
            "GPU\tOK\r\n" * 2,
        ),
        (f"{ADAPTERS} | select -First 1 Status | ConvertTo-Json -Compress", '{"Status":"OK"}\r\n'),
        (
            "gcim Win32_Processor | select NumberOfCores",
            f"\r\nNumberOfCores\r\n{'-' * 13}\r\n{8:>13}\r\n\r\n\r\n",
        ),
        (f"{ADAPTERS} | Remove-CimInstance", None),
        (f"{ADAPTERS} | % {{ $_.Colour }}", None),
        ("Get-Process", None),
    ],
)
def test_powershell(ask, script, expected):
    said = ask("wsl2-nvidia-x2", ["powershell.exe", "-NoProfile", "-Command", script])
    assert (said and said.stdout) == expected


@pytest.mark.parametrize(
    "tool", sorted(BUILT_INS.keys() - {"arch", "curl", "groups", "id", "stat", "wget"})
)
def test_an_unknown_option_never_gets_the_bare_answer(observed_of, tool):
    for usual in BUILT_INS[tool].usual or [""]:
        assert (
            respond(observed_of("three-vendors"), tool, ["--no-such", *usual.split()], {}) is None
        )


def test_what_would_change_the_machine_is_not_understood(ask):
    for command in ("nvidia-smi -pm 1", "rocm-smi --gpureset -d 0", "amd-smi reset"):
        assert ask("three-vendors", command) is None


def test_no_arguments_crash_a_stand_in(observed_of):
    dice = random.Random(2)
    odd = "-- - = --= -d -s -i -l -g -c -n -u -p -F -f -E 0 -1 99 : % %9 ( { } | ; $_ \\ * [ /c é"
    pieces = [*odd.split(), "", " ", "\n", "'", '"', ADAPTERS, "--showmeminfo", "--json", "--csv"]
    machines = [observed_of(name) for name in ("three-vendors", "wsl2", "no-gpu", "suspended")]
    for tool, built_in in BUILT_INS.items():
        own = " ".join(built_in.usual).split() or [ADAPTERS]
        for _ in range(120):
            args = [dice.choice(dice.choice([own, pieces])) for _ in range(dice.randint(0, 4))]
            outcome = respond(dice.choice(machines), tool, args, {})
            assert outcome is None or isinstance(outcome, tuple), (tool, args)
