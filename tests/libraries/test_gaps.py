"""On a running machine, each GPU library is simulated, a gap, or absent. None is a silent zero."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from e2e_harness import BadInput, NotSimulated, Unsupported, simulate
from e2e_harness.fake_tools.libraries import files
from e2e_harness.fake_tools.libraries.ld_cache import CachedLibrary, read_cache
from e2e_harness.inputs.settings import HostRoot, Settings
from e2e_harness.machine import software
from e2e_harness.machine.description.load import describe, load_machine
from e2e_harness.machine.render.entries import Kind
from e2e_harness.machine.render.host_root import observe
from e2e_harness.machine.running import LOADERS

NVIDIA = {"gpus": ["h100", "h100"]}
AMD = {"gpus": ["mi210"], "rocm": "6.4.1"}
LOAD = """
import ctypes, sys
for name in sys.argv[1:]:
    try: ctypes.CDLL(name)
    except OSError: continue
    print(name)
"""
COUNT = """
import ctypes, sys
nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint()
nvml.nvmlInit_v2()
print(nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)), count.value)
"""
PYTHON = [sys.executable, "-S", "-c"]


@pytest.fixture(autouse=True)
def _away_from_the_checkouts_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(host, *names):
    return host.run([*PYTHON, LOAD, *names]).stdout.split()


@pytest.mark.parametrize("machine", [NVIDIA, AMD, NVIDIA | {"os": "rhel-9"}, NVIDIA | {"wsl": {}}])
def test_each_listed_library_is_simulated_or_a_gap(machine, tmp_path):
    with simulate(machine, settings=Settings(tmp_path, allow_gaps=("*",))) as host:
        libraries = software.gpu_libraries(host.machine)
        libraries = {name: own for name, own in libraries.items() if LOADERS not in own[0]}
        paths = [path for own in libraries.values() for path in own]
        listed = host.run("ldconfig -p").stdout
        assert len(paths) > 5
        assert [path for path in paths if f"=> {path}\n" not in listed] == []
        assert loaded(host, *paths) == paths
        assert {event.name.partition(".")[0] for event in host.events()} == {"ldconfig", *libraries}
        names = list(map(os.path.basename, paths))
        assert loaded(host, *names) == names


@pytest.mark.parametrize(
    ("rocm", "hipblas", "rocblas", "has_gfx950"),
    [("5.7.1", 1, 3, False), ("6.4.1", 2, 4, False), ("7.0.2", 3, 5, True)],
)
def test_rocm_has_the_math_libraries_that_programs_look_for(rocm, hipblas, rocblas, has_gfx950):
    names = [f"libhipblas.so.{hipblas}", f"librocblas.so.{rocblas}"]
    with pytest.raises(NotSimulated, match=names[0]), simulate(AMD | {"rocm": rocm}) as host:
        kernels = host.run("ls /opt/rocm/lib/rocblas/library").stdout.split()
        assert "TensileLibrary_lazy_gfx90a.dat" in kernels
        assert ("TensileLibrary_lazy_gfx950.dat" in kernels) == has_gfx950
        assert ("TensileLibrary_lazy_gfx906.dat" in kernels) == (rocm < "6.4")
        assert loaded(host, *names) == names
        host.change({"libraries": {"libhipblas": "absent", "librocblas": "absent"}})
        assert "blas.so" not in host.run("ls /opt/rocm/lib").stdout


@pytest.mark.parametrize(
    ("rocm", "present", "absent"),
    [
        ("5.2.3", "hipsparse.so.0 roctx64.so.1", "hipblaslt.so hipsparselt.so roctx64.so.4"),
        ("6.4.1", "hipblaslt.so.0 hipsolver.so.0 hipsparse.so.1", "hipsparse.so.4"),
        ("6.2.4", "amd_comgr.so.2 rocprofiler-register.so.0 rocprofiler-sdk.so.0", ""),
        ("7.2.0", "amd_comgr.so.3 rocprofiler-sdk.so.1", "rocprofiler-sdk.so.0"),
        ("7.0.2", "hipblaslt.so.1 hipsolver.so.1 hipsparse.so.4 hiprtc.so.7", "hipsparse.so.1"),
    ],
)
def test_what_frameworks_load_from_rocm_is_a_gap_under_the_releases_soname(rocm, present, absent):
    present += " MIOpen.so.1 MIOpen.so hipfft.so rocrand.so rccl.so.1 migraphx_c.so.3"
    names, others = ([f"/opt/rocm/lib/lib{n}" for n in each.split()] for each in (present, absent))
    with pytest.raises(NotSimulated) as gap, simulate(AMD | {"rocm": rocm}) as host:
        assert loaded(host, *names, *others) == names
    assert [name for name in names if os.path.basename(name) not in str(gap.value)] == []


def test_a_gap_names_the_library_and_the_remedy():
    with pytest.raises(NotSimulated) as gap, simulate(NVIDIA) as host:
        assert loaded(host, "libnvcuvid.so") == ["libnvcuvid.so"]
    for part in ("libnvcuvid.so.1", "libraries: {libnvcuvid: absent}", "allow_gaps: [libnvcuvid]"):
        assert part in str(gap.value)


def test_a_program_that_the_loader_refuses_is_still_a_gap(need_program, tmp_path):
    (tmp_path / "lib.c").write_text("int decode(void) { return 0; }")
    (tmp_path / "main.c").write_text("int decode(void); int main(void) { return decode(); }")
    for args in ("-shared lib.c -Wl,-soname,libnvcuvid.so.1 -o x.so", "main.c x.so -Wl,-z,now"):
        subprocess.run([need_program("gcc"), *args.split()], check=True)
    with pytest.raises(NotSimulated, match="libnvcuvid"), simulate(NVIDIA) as host:
        assert "undefined symbol: decode" in host.run([str(tmp_path / "a.out")]).stderr


def test_a_library_that_the_machine_lacks_is_no_gap():
    for machine in (AMD, NVIDIA | {"libraries": {"libcuda": "absent"}}):
        with simulate(machine) as host:
            assert loaded(host, "libcuda.so.1", "libcuda.so") == []
            assert "libcuda.so" not in host.run("sh -c 'ldconfig -p; /sbin/ldconfig -p'").stdout


def test_the_hosts_runtime_loads_by_name_and_where_it_is_asked_for(need_program):
    need_program("rocm-smi")
    with simulate(AMD) as host:
        assert len(loaded(host, "libhsa-runtime64.so.1", "libdrm.so.2")) == 2
        host.change({"libraries": {"librocm_smi64": "real"}})
        code = "import ctypes; print(ctypes.CDLL('/opt/rocm/lib/librocm_smi64.so').rsmi_init(0))"
        assert host.run([*PYTHON, code]).stdout == "0\n"
    with pytest.raises(Unsupported, match="librocm-core, which is not installed"):
        simulate(AMD | {"libraries": {"librocm-core": "real"}})


def test_the_loaders_cache_keeps_the_hosts_rows():
    with simulate(NVIDIA | {"wsl": {}}) as host:
        inside = host.run("/sbin/ldconfig -p").stdout.splitlines()[1:]
    outside = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True).splitlines()[1:]
    plain = [row for row in outside if "=>" in row and "hwcap" not in row]
    assert [row for row in inside if "/usr/lib/wsl/" not in row and LOADERS not in row] == plain


def test_the_hosts_driver_never_shows(monkeypatch, tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    (tmp_path / "libother.so").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with simulate(AMD) as host:
        assert host.run(["ls", str(tmp_path)]).stdout == "libother.so\n"

    rows = [CachedLibrary(name, f"/srv/{name}", 0x303) for name in ("libz.so", "libnvidia-ml.so.1")]
    monkeypatch.setattr(files, "_hosts_libraries", lambda: rows)
    monkeypatch.setattr(files, "_hidden_libraries", files._hidden_libraries.__wrapped__)
    entries = {e.path: e for e in files.library_entries(observe(load_machine("no-gpu")), [])}
    assert read_cache(entries["/etc/ld.so.cache"].content) == rows[:1]
    assert entries["/srv/libnvidia-*.so*"].kind is Kind.ABSENT
    assert entries["/run/e2e-harness/lib/libnvidia-ml.so.1"].content == b""


def test_functions_fail_hang_and_heal_part_way():
    def fault(error):
        host.change({"libraries": {"libnvidia-ml": {"nvmlDeviceGetCount": error}}})

    with simulate(NVIDIA) as host:
        assert not host.called("nvmlInit")
        assert host.run([*PYTHON, COUNT]).stdout == "0 2\n"
        assert host.called("nvmlInit") and host.called("nvmlInit_v2")
        assert not host.called("nvmlShutdown")
        fault("NO_PERMISSION")
        assert host.run([*PYTHON, COUNT]).stdout == "4 0\n"
        fault("hung")
        waiting = host.start([*PYTHON, COUNT])
        assert waiting.wait(0.3) is None
        fault(None)
        assert (waiting.wait(60), waiting.stdout) == (0, "0 2\n")
        host.change({"libraries": {"libnvidia-ml": "absent"}})
        assert loaded(host, "libnvidia-ml.so.1") == []
        host.change({"libraries": {"libnvidia-ml": None}})
        assert host.run([*PYTHON, COUNT]).stdout == "0 2\n"


def test_host_root_mode_has_the_same_libraries(tmp_path):
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    settings = Settings(tmp_path, host_root=canary, allow_gaps=("libnvcuvid",))
    with simulate(NVIDIA, settings=settings, isolation="host-root") as host:
        assert host.run([*PYTHON, COUNT]).stdout == "0 2\n"
        host.change({"gpus": ["h100"], "driver": {"nvidia": {"version": "535.54.03"}}})
        assert host.run([*PYTHON, COUNT]).stdout == "0 1\n"
        loaded(host, "libnvcuvid.so.1")
        assert host.notes[-1].endswith("`allow_gaps` lets it pass: libnvcuvid.so.1")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("libcudda: absent", 'unknown GPU library of this machine "libcudda"'),
        ("libcuda: gone", 'unknown library setting "gone"'),
        ("libnvcuvid: {decode: hung}", "libnvcuvid is not simulated"),
        ("libnvidia-ml: {nvmlInnit: hung}", 'Did you mean "nvmlInit"'),
        ("libnvidia-ml: {nvmlInit: NO_PERMISION}", 'Did you mean "NO_PERMISSION"'),
        ("libnvidia-ml: {nvmlErrorString: UNKNOWN}", "Accepted: hung."),
    ],
)
def test_a_bad_setting_names_its_line(setting, message, tmp_path):
    (tmp_path / "m.yaml").write_text(f"gpus: [h100]\nlibraries:\n  {setting}\n")
    with pytest.raises(BadInput, match=r"m\.yaml:3: ") as error:
        simulate("m.yaml")
    assert message in str(error.value)


def test_the_settings_survive_a_dump():
    said = {"libcuda": "absent", "libnvcuvid": "real", "libnvidia-ml": {"nvmlInit": "hung"}}
    machine = load_machine(NVIDIA | {"libraries": said})
    assert describe(machine)["libraries"] == said
    assert load_machine(describe(machine)) == machine


def test_allow_gaps_covers_tools_and_only_what_it_matches(tmp_path):
    settings = Settings(tmp_path, allow_gaps=("lsmod --odd*",))
    with suppress(NotSimulated), simulate(AMD, settings=settings) as host:
        host.run("sh -c 'uname --bogus; lsmod --oddly; ldconfig --bogus'")
    assert [gap.asked for gap in host.gaps() if not gap.is_error] == ["lsmod --oddly"]
    assert "ldconfig --bogus" in [gap.asked for gap in host.gaps() if gap.is_error]


def test_every_command_tells_of_a_gap(cli, suite, behave):
    load = "import ctypes; ctypes.CDLL('libnvcuvid.so.1')"
    done = cli("exec", json.dumps(NVIDIA), "--", *PYTHON, load)
    assert (done.returncode, "libnvcuvid.so.1" in done.stderr) == (125, True)
    done = cli("sweep", "--json", "--machine", json.dumps(NVIDIA), "--", *PYTHON, load)
    [group] = json.loads(done.stdout)["groups"]
    assert group["outcome"] == "not-simulated" and "`libnvcuvid.so.1`" in group["summary"]
    feature = f"""
        Feature: F
          Scenario: S
            Given a simulated machine with 2 "h100" GPUs
            When I run `{sys.executable} -c "{load}; ctypes.CDLL('libnvidia-ml.so.1').nvmlInit()"`
            Then the function "nvmlInit" should have been called
            And the function "nvmlShutdown" should not have been called
    """
    suite({"features/f.feature": feature})
    done = behave()
    assert done.returncode == 1 and "allow_gaps: [libnvcuvid]" in done.stdout + done.stderr
    suite({"e2e-harness.yaml": "allow_gaps: [libnvcu*]"})
    done = behave()
    assert done.returncode == 0 and "lets it pass: libnvcuvid.so.1" in done.stdout + done.stderr


@pytest.mark.parametrize(("status", "outcome"), [(0, "ok"), (1, "not-simulated")])
def test_a_sweep_blames_a_driver_call_only_for_a_failure(status, outcome, cli):
    code = (
        "import fcntl, os\ntry: fcntl.ioctl(os.open('/dev/kfd', 2), 0x4B7F)\n"
        f"finally: os._exit({status})"
    )
    done = cli("sweep", "--json", "--machine", json.dumps(AMD), "--", *PYTHON, code)
    found = json.loads(done.stdout)
    assert [group["outcome"] for group in found["groups"]] == [outcome]
    assert "ioctl 0x00004b7f" in found["notes"][-1]


@pytest.mark.parametrize(
    "cutting_off",
    [
        "resource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))",
        "ctypes.CDLL(None).unshare(0x50000000); os.chroot('.')",  # a new user and network
    ],
    ids=["no free file", "no /run"],
)
def test_a_call_that_cannot_reach_the_simulation_is_a_gap(cutting_off):
    start = "import ctypes, os, resource; nvml = ctypes.CDLL('libnvidia-ml.so.1')"
    told = "libnvidia-ml.so.1: a call had a bad pointer, or could not reach"
    with pytest.raises(NotSimulated, match=told), simulate(NVIDIA) as host:
        done = host.run([*PYTHON, f"{start}; {cutting_off}; print(nvml.nvmlInit_v2())"])
    assert done.stdout == "999\n"


@pytest.mark.parametrize(
    ("machine", "program", "driver"),
    [
        (NVIDIA, "clinfo", "libnvidia-opencl.so.1"),
        (AMD, "clinfo", "libamdocl64.so"),
        ("arc-b580", "clinfo", "libigdrcl.so"),
        (NVIDIA, "vulkaninfo", "libGLX_nvidia.so.0"),
        ("jetson-orin", "vulkaninfo", "libGLX_nvidia.so.0"),
        ("arc-b580", "vulkaninfo", "libvulkan_intel.so"),
        ({"gpus": ["mi210", "r9700"]}, "vulkaninfo", "libvulkan_radeon.so"),
    ],
)
def test_opencl_and_vulkan_end_in_a_gap(machine, program, driver, need_program, monkeypatch):
    for name in ("OCL_ICD_VENDORS", "VK_ICD_FILENAMES", "VK_DRIVER_FILES"):
        monkeypatch.setenv(name, "/nowhere")  # as a host's own choice of driver would
    with pytest.raises(NotSimulated, match=driver), simulate(machine) as host:
        host.run([need_program(program)])


@pytest.mark.parametrize(
    ("program", "driver"), [("clinfo", "libnvidia-opencl"), ("vulkaninfo", "libGLX_nvidia")]
)
@pytest.mark.parametrize("part_way", [False, True])
def test_the_loaders_end_in_a_gap_in_host_root_mode(
    tmp_path, need_program, program, driver, part_way
):
    canary = HostRoot(canary='sh -c "cat $E2E_HOST_ROOT/etc/os-release"')
    how = {"settings": Settings(tmp_path, host_root=canary), "isolation": "host-root"}
    with (
        pytest.raises(NotSimulated, match=driver),
        simulate("no-gpu" if part_way else NVIDIA, **how) as host,
    ):
        if part_way:
            assert "OCL_ICD_VENDORS" not in host.env
            host.change(NVIDIA | {"driver": {"nvidia": "dkms"}})
        host.run([need_program(program)])


OPENGL = "libGL.so.1 libEGL.so.1"
MESA = f"{OPENGL} libEGL_mesa.so.0 libva.so.2 libva-drm.so.2"
DRM = "libdrm.so.2 libdrm_amdgpu.so.1"
ALL_LOADERS = f"libOpenCL.so.1 libvulkan.so.1 {MESA} {DRM}"


def pretend_that_the_host_lacks(sonames, monkeypatch, tmp_path):
    rows = [row for row in files._hosts_libraries() if row.name not in sonames.split()]
    monkeypatch.setattr(files, "_hosts_libraries", lambda: rows)
    monkeypatch.setenv("E2E_CACHE_DIR", str(tmp_path / "cache"))  # no other test may get these


@pytest.mark.parametrize("isolation", ["namespaces", "syscalls", "host-root"])
@pytest.mark.parametrize(
    ("machine", "gaps"),
    [
        (NVIDIA, f"libOpenCL.so.1 libvulkan.so.1 {OPENGL}"),
        (NVIDIA | {"libraries": {"libGLX_nvidia": "absent"}}, f"libOpenCL.so.1 {OPENGL}"),
        (NVIDIA | {"libraries": {"libOpenCL": "absent"}}, f"libvulkan.so.1 {OPENGL}"),
        (NVIDIA | {"wsl": {}}, MESA),
        ("wsl2", f"libOpenCL.so.1 {MESA}"),
        (AMD, f"libOpenCL.so.1 {MESA} {DRM}"),
        ("arc-b580", f"libOpenCL.so.1 libvulkan.so.1 {MESA}"),
        ("no-gpu", ""),
    ],
)
def test_a_loader_that_the_host_lacks_is_a_gap(machine, gaps, isolation, monkeypatch, tmp_path):
    pretend_that_the_host_lacks(ALL_LOADERS, monkeypatch, tmp_path)
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    settings = Settings(tmp_path, host_root=canary, allow_gaps=("*",))
    with simulate(machine, settings=settings, isolation=isolation) as host:
        loaded(host, *ALL_LOADERS.split())
        assert [gap.asked for gap in host.gaps()] == gaps.split()


@pytest.mark.parametrize("isolation", ["namespaces", "syscalls", "host-root"])
def test_a_programs_own_loader_wins_and_a_search_finds_the_gap(
    isolation, need_program, monkeypatch, tmp_path
):
    pretend_that_the_host_lacks(ALL_LOADERS, monkeypatch, tmp_path)
    (tmp_path / "va.c").write_text("int vaOwn(void) { return 7; }")
    subprocess.run([need_program("gcc"), "-shared", "va.c", "-o", "libva.so.2"], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    settings = Settings(tmp_path, host_root=canary, allow_gaps=("libva-drm",))
    start = "from ctypes import CDLL, util"
    with simulate(AMD, settings=settings, isolation=isolation) as host:
        assert host.run([*PYTHON, f"{start}; print(CDLL('libva.so.2').vaOwn())"]).stdout == "7\n"
        host.run([*PYTHON, f"{start}; CDLL(util.find_library('va-drm') or 'libva-drm.so')"])
        assert [gap.asked for gap in host.gaps()] == ["libva-drm.so.2"]


def test_egl_with_no_mesa_on_the_host_is_a_gap(monkeypatch, tmp_path):
    pretend_that_the_host_lacks("libEGL_mesa.so.0", monkeypatch, tmp_path)
    with pytest.raises(NotSimulated, match="libEGL_mesa"), simulate("w7900") as host:
        host.env["__EGL_VENDOR_LIBRARY_DIRS"] = "/etc/glvnd/egl_vendor.d"  # and not the host's
        host.run([*PYTHON, "import ctypes; ctypes.CDLL('libEGL.so.1').eglGetDisplay(None)"])


def test_the_hosts_loader_is_no_gap_and_can_be_made_absent(need_program):
    need_program("vulkaninfo")
    with simulate(NVIDIA) as host:
        assert loaded(host, "libvulkan.so.1")
        host.change({"libraries": {"libvulkan": "absent"}})
        assert not loaded(host, "libvulkan.so.1")


@pytest.mark.parametrize("machine", ["no-gpu", "driver-absent", "mi300x-x1", AMD])
def test_vulkan_is_no_gap_where_no_driver_would_find_a_gpu(machine, need_program):
    only_the_machines = ["env", "XDG_DATA_DIRS=/nowhere"]  # and not the host's Mesa
    with simulate(machine) as host:
        done = host.run([*only_the_machines, need_program("vulkaninfo")])
    assert "ERROR_INCOMPATIBLE_DRIVER" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("machine", "cuda", "nvml"),
    [
        (NVIDIA, "570.172.08", "570.172.08"),
        (NVIDIA | {"faults": {"nvidia-smi": "version-mismatch"}}, "570.182", "570.182"),
        ("jetson-orin", "1.1", "1"),
        (NVIDIA | {"wsl": {}}, "1", "1"),
    ],
)
def test_the_drivers_files_have_its_version_in_their_names(machine, cuda, nvml):
    with simulate(machine) as host:
        rows = host.run("ldconfig -p").stdout.splitlines()
        paths = [row.split()[-1] for row in rows if row.endswith(("libcuda.so.1", "-ml.so.1"))]
        found = host.run(["readlink", "-e", *sorted(paths)]).stdout.split()
        assert list(map(os.path.basename, found)) == [
            f"libcuda.so.{cuda}",
            f"libnvidia-ml.so.{nvml}",
        ]
        assert loaded(host, *found) == found
        assert f"\tlibcuda.so.1 -> libcuda.so.{cuda}\n" in host.run("ldconfig -vN").stdout


def test_the_drivers_files_follow_an_upgrade():
    with simulate(NVIDIA | {"user": "root"}) as host:
        host.run("apt-get install -y nvidia-driver-580")
        found = host.run("find /usr/lib -maxdepth 2 -name 'libcuda.so.*.*' -printf %f").stdout
        assert found == "libcuda.so.580.95.05"
        assert host.run("nvidia-smi").stdout.endswith("NVML library version: 580.95\n")


def test_a_description_can_replace_or_remove_the_drivers_file():
    file = "/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.570.172.08"
    with simulate(NVIDIA | {"files": {file: ""}}) as host:
        assert host.run([*PYTHON, COUNT]).stdout == "0 2\n"
    with simulate(NVIDIA | {"files": {file: None}}) as host:
        assert loaded(host, "libnvidia-ml.so.1") == []
        assert "libnvidia-ml.so" in host.run("nvidia-smi").stdout


@pytest.mark.parametrize("isolation", ["namespaces", "syscalls", "host-root"])
def test_a_programs_own_copy_of_the_driver_is_a_gap(isolation, need_program, tmp_path):
    (tmp_path / "stub.c").write_text("int cuInit(int flags) { return 100; }")
    copy = str(tmp_path / "libcuda.so.570.86")
    subprocess.run([need_program("gcc"), "-shared", "stub.c", "-o", copy], check=True)
    canary = HostRoot(canary="sh -c 'cat $E2E_HOST_ROOT/etc/os-release'")
    how = {"settings": Settings(tmp_path, host_root=canary), "isolation": isolation}
    with pytest.raises(NotSimulated, match=f"own copy, {copy}"), simulate(NVIDIA, **how) as host:
        assert loaded(host, "libcuda.so.1") and not host.gaps()
        loaded(host, copy)
    with simulate("no-gpu", **how) as host:
        assert loaded(host, copy)
