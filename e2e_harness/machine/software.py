"""What is installed on a machine: packages, libraries, tools, groups and variables.

A library or a tool comes with its package, so `packages: {openmpi-bin: null}` takes
`mpirun` and libmpi away together.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import DriverState, Machine

WSL_LIB = "/usr/lib/wsl/lib"
_SYSTEM32 = "/mnt/c/Windows/System32"
_COREUTILS = "bin/arch bin/groups bin/id bin/stat bin/uname"
_GROUP_IDS = {"root": 0, "adm": 4, "wheel": 10, "sudo": 27, "video": 44, "render": 992}
_FIRST_FREE_GROUP_ID = 2000


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    summary: str = ""
    libraries: tuple[str, ...] = ()  # paths
    tools: tuple[str, ...] = ()  # paths


def packages(machine: Machine) -> dict[str, Package]:
    """Installed packages by name, in order: those that the machine implies, then `packages:`."""
    found = {p.name: p for p in (*_system(machine), *_drivers(machine), *_rocm(machine))}
    for name, version in machine.packages.items():
        if version is None:
            found.pop(name, None)
        else:
            found[name] = replace(found.get(name) or Package(name, version, name), version=version)
    return dict(sorted(found.items()))


def libraries(machine: Machine) -> dict[str, str]:
    """What the linker's cache holds: soname to path, in order."""
    paths = [path for package in packages(machine).values() for path in package.libraries]
    if machine.wsl and machine.wsl.dxg:
        names = ["libd3d12.so", "libd3d12core.so", "libdxcore.so"]
        if machine.gpus_of("nvidia"):
            names += ["libcuda.so.1", "libnvidia-ml.so.1"]
        paths += [f"{WSL_LIB}/{name}" for name in names]
    return dict(sorted((_name(path), path) for path in paths))


def tools(machine: Machine) -> dict[str, str]:
    """The tools that the machine has, name to usual path: stand-ins and `real` ones alike."""
    paths = [path for package in packages(machine).values() for path in package.tools]
    if machine.wsl and machine.wsl.dxg and machine.gpus_of("nvidia"):
        paths.append(f"{WSL_LIB}/nvidia-smi")
    if machine.wsl and machine.wsl.interop:
        paths += [f"{_SYSTEM32}/cmd.exe", f"{_SYSTEM32}/WindowsPowerShell/v1.0/powershell.exe"]
    found = {name: f"/usr/bin/{name}" for name in machine.tools}
    found |= {_name(path): path for path in paths}
    absent = {name for name, tool in machine.tools.items() if tool.mode == "absent"}
    absent |= {name for name, f in machine.tool_faults.items() if f.kind is ToolFaultKind.ABSENT}
    return {name: found[name] for name in sorted(found.keys() - absent)}


def groups(machine: Machine) -> dict[str, int]:
    """Every group in /etc/group with its id, whether or not the user is in it."""
    user = machine.user
    found = {name: gid for name, gid in _GROUP_IDS.items() if gid != user.gid}
    found[primary_group(machine)] = user.gid
    others = [name for name in user.groups if name not in found]
    return found | {name: gid for gid, name in enumerate(others, _FIRST_FREE_GROUP_ID)}


def primary_group(machine: Machine) -> str:
    user = machine.user
    return next((name for name, gid in _GROUP_IDS.items() if gid == user.gid), user.name)


def environment(machine: Machine) -> dict[str, str]:
    """The variables that the machine sets for every program: its platform's, then `env:`."""
    found = {}
    if machine.wsl:
        found["WSL_DISTRO_NAME"] = machine.wsl.distro
    if machine.container == "podman":
        found["container"] = "podman"
    if machine.container == "kubernetes":
        found |= {"KUBERNETES_SERVICE_HOST": "10.96.0.1", "KUBERNETES_SERVICE_PORT": "443"}
    return found | machine.env


def library_folder(machine: Machine) -> str:
    folders = {"deb": f"/usr/lib/{machine.arch}-linux-gnu", "rpm": "/usr/lib64"}
    return folders.get(machine.os.packaging, "/usr/lib")


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _under(folder: str, names: str) -> tuple[str, ...]:
    return tuple(f"{folder}/{name}" for name in names.split())


def _system(machine: Machine) -> Iterator[Package]:
    lib = library_folder(machine)
    deb = machine.os.packaging == "deb"
    # Debian's name, the others' name, version, summary, libraries, tools below /usr
    rows = [
        ("coreutils", "coreutils", "9.4", "GNU core utilities", "", _COREUTILS),
        ("kmod", "kmod", "31", "Kernel module tools", "", "sbin/lsmod sbin/modinfo"),
        ("libatomic1", "libatomic", "14.2.0", "Atomic operations library", "libatomic.so.1", ""),
        ("libc6", "glibc", "2.39", "GNU C library", "libc.so.6 libm.so.6", "sbin/ldconfig"),
        ("libnuma1", "numactl-libs", "2.0.18", "NUMA policy library", "libnuma.so.1", ""),
        ("libstdc++6", "libstdc++", "14.2.0", "GNU C++ library", "libstdc++.so.6", ""),
        ("openmpi-bin", "openmpi", "4.1.6", "Message passing", "libmpi.so.40", "bin/mpirun"),
        ("passwd", "shadow-utils", "4.13", "Account tools", "", "sbin/usermod"),
        ("pciutils", "pciutils", "3.10.0", "PCI utilities", "libpci.so.3", "bin/lspci"),
        ("sudo", "sudo", "1.9.15", "Run commands as another user", "", "bin/sudo"),
        ("util-linux", "util-linux", "2.39.3", "System utilities", "", "bin/dmesg"),
    ]
    if deb:
        rows.append(("dpkg", "", "1.22.6", "Package manager", "", "bin/dpkg bin/dpkg-query"))
    if machine.os.packaging == "rpm":
        rows.append(("", "rpm", "4.16.1.3", "Package manager", "", "bin/rpm"))
    if not machine.container:
        rows.append(("systemd", "systemd", "255.4", "Service manager", "", "bin/journalctl"))
    if not machine.container and not machine.wsl:
        rows.append(("mokutil", "mokutil", "0.6.0", "Secure Boot key tool", "", "bin/mokutil"))
    for deb_name, name, version, summary, sonames, programs in rows:
        files = _under(lib, sonames), _under("/usr", programs)
        yield Package(deb_name if deb else name, f"{version}-1", summary, *files)


def _drivers(machine: Machine) -> Iterator[Package]:
    amd, nvidia = machine.drivers["amd"], machine.drivers["nvidia"]
    if amd.state is DriverState.DKMS and not machine.container:
        yield Package("amdgpu-dkms", f"1:{amd.version}-1", "amdgpu driver in DKMS format")
    if nvidia.state is not DriverState.ABSENT:
        branch = nvidia.version.partition(".")[0]
        yield Package(
            f"nvidia-driver-{branch}" if machine.os.packaging == "deb" else "nvidia-driver",
            f"{nvidia.version}-1",
            "NVIDIA driver",
            _under(library_folder(machine), "libcuda.so.1 libnvidia-ml.so.1"),
            ("/usr/bin/nvidia-smi",),
        )


def _rocm(machine: Machine) -> Iterator[Package]:
    if not machine.rocm:
        return
    hip = f"libamdhip64.so libamdhip64.so.{machine.rocm.partition('.')[0]}"
    hsa = "libhsa-runtime64.so libhsa-runtime64.so.1"
    rows = [
        ("rocm-core", "ROCm release information", "librocm-core.so.1", ""),
        ("hsa-rocr", "HSA runtime", hsa, ""),
        ("rocm-hip-runtime", "HIP runtime", hip, ""),
        ("rocminfo", "ROCm agent listing", "", "rocminfo rocm_agent_enumerator"),
    ]
    if not machine.wsl:  # both need the kernel driver, and AMD leaves them out on WSL
        rows.append(("rocm-smi-lib", "ROCm system management", "librocm_smi64.so", "rocm-smi"))
        rows.append(("amd-smi-lib", "AMD system management", "libamd_smi.so", "amd-smi"))
    elif machine.wsl.rocdxg:
        rows.append(("rocdxg-roct", "ROCm over /dev/dxg", "librocdxg.so", ""))
    root = machine.rocm_path
    for name, summary, sonames, programs in rows:
        files = _under(f"{root}/lib", sonames), _under(f"{root}/bin", programs)
        yield Package(name, f"{machine.rocm}-1", summary, *files)
