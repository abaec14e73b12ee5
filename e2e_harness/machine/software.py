"""What is installed on a machine: packages, libraries, tools, groups and variables.

A library or a tool comes with its package, so `packages: {openmpi-bin: null}` takes
`mpirun` and libmpi away together.
"""

from collections.abc import Container, Iterator
from dataclasses import replace
from posixpath import basename, dirname

from e2e_harness.machine import repository
from e2e_harness.machine.faults import DOWNLOADERS, ToolFaultKind
from e2e_harness.machine.model import BuildState, DriverState, File, Machine, Tool
from e2e_harness.machine.running import LOADERS
from e2e_harness.machine.stack import Package, stacks
from e2e_harness.machine.vendor import vendors

WSL_LIB = "/usr/lib/wsl/lib"
MESA_EGL = "libEGL_mesa.so.0"
_SYSTEM32 = "/mnt/c/Windows/System32"
_COREUTILS = "bin/arch bin/groups bin/id bin/stat bin/uname"
_KMOD = "sbin/depmod sbin/lsmod sbin/modinfo sbin/modprobe sbin/rmmod"
_ACCOUNT_TOOLS = "bin/gpasswd sbin/groupadd sbin/usermod"
_INITRAMFS = {  # by packaging: the package, its version and its tool
    "deb": ("initramfs-tools", "0.142", "sbin/update-initramfs"),
    "rpm": ("dracut", "057", "bin/dracut"),
    "pacman": ("mkinitcpio", "39.2", "bin/mkinitcpio"),
}
# By package manager: each of its packages, with a version and the tools in /usr/bin.
_MANAGERS = {
    "apt": [("apt", "{apt}", "apt apt-cache apt-get apt-mark")],
    "dnf": [("dnf", "4.14.0", "dnf"), ("yum", "4.14.0", "yum")],
    "tdnf": [("tdnf", "3.5.8", "tdnf")],
    "zypper": [("zypper", "1.14.89", "zypper"), ("suseconnect-ng", "1.13.0", "SUSEConnect")],
    "pacman": [("pacman", "7.0.0", "pacman")],
}
_GROUP_IDS = {"root": 0, "adm": 4, "wheel": 10, "sudo": 27, "video": 44, "render": 992}
_FIRST_FREE_GROUP_ID = 2000


def packages(machine: Machine) -> dict[str, Package]:
    """Installed packages by name, in order: those that the machine implies, then `packages:`."""
    found = implied_packages(machine)
    added = [name for name, version in machine.packages.items() if version and name not in found]
    offers = repository.offers(machine) if added else {}
    for offer in filter(None, map(offers.get, added)):
        found[offer.name] = Package(offer.name, offer.version, offer.summary, tools=offer.tools)
    for name, version in machine.packages.items():
        if version is None:
            found.pop(name, None)
        else:
            found[name] = replace(found.get(name) or Package(name, version, name), version=version)
    return dict(sorted(found.items()))


def implied_packages(machine: Machine) -> dict[str, Package]:
    """The packages that follow from the rest of the description."""
    found = {package.name: package for package in (*_system(machine), *_for_installs(machine))}
    return found | {p.name: p for stack in stacks(machine).values() for p in stack.packages()}


def has_headers(machine: Machine) -> bool:
    return repository.headers_package(machine) in packages(machine)


def package_files(machine: Machine) -> dict[str, File]:
    """The files of the installed packages that `available` describes."""
    installed = [said for name, said in machine.available.items() if machine.packages.get(name)]
    return {path: file for said in installed if said for path, file in said.files.items()}


def paths_of(machine: Machine, package: Package) -> list[str]:
    """The files that a package owns."""
    described = machine.available.get(package.name)
    return [*package.tools, *package.libraries, *(described.files if described else ())]


def unconfigured(machine: Machine) -> dict[str, str]:
    """dpkg's state of each package that a failed build has left unfinished."""
    modules = [name for name, build in machine.dkms.items() if build.state is BuildState.FAILED]
    failed = [vendor for vendor, driver in machine.drivers.items() if driver.module in modules]
    if not failed or machine.os.packaging != "deb":
        return {}
    offers = repository.offers(machine)
    installed = list(filter(None, map(offers.get, packages(machine))))
    found = {o.name: "half-configured" for o in installed if o.builds and o.vendor in failed}
    while more := [o for o in installed if o.name not in found and found.keys() & set(o.needs)]:
        found |= {offer.name: "unpacked" for offer in more}
    return found


def libraries(machine: Machine) -> dict[str, str]:
    """What the linker's cache holds: soname to path, in order."""
    paths = [path for package in packages(machine).values() for path in package.libraries]
    paths += [*_wsl_libraries(machine), *optional_libraries(machine)]
    return dict(sorted((basename(p), p) for p in paths if not is_absent(machine, p)))


def is_absent(machine: Machine, library: str) -> bool:
    """Whether `libraries:` takes away the library with this soname or path."""
    setting = machine.libraries.get(library_name(library))
    return bool(setting and setting.mode == "absent")


def optional_libraries(machine: Machine) -> list[str]:
    """The libraries that only a full install has. Drift does not report them as missing."""
    answers = machine.tools.get("ldconfig", Tool()).answers
    listed = {word for each in answers if each.args == ("-p",) for word in each.stdout.split()}
    paths = [path for package in packages(machine).values() for path in _extras(package, listed)]
    for stack in stacks(machine).values():
        if stack.driver.state is not DriverState.ABSENT:
            paths += [f"{library_folder(machine)}/{name}" for name in stack.mesa_drivers()]
    return paths + _wsl_libraries(machine, optional=True)


def _extras(package: Package, listed: set[str]) -> list[str]:
    """The package's optional libraries, less those that a recorded `ldconfig -p` shows it to lack.

    A listing says nothing of a package that it leaves out, or of a library that has no version.
    """
    paths = package.optional_libraries
    if not (package.libraries and listed.issuperset(map(basename, package.libraries))):
        return list(paths)
    lacking = {library_name(path) for path in paths if ".so." in basename(path)}
    lacking -= set(map(library_name, listed))
    return [path for path in paths if library_name(path) not in lacking]


def library_files(machine: Machine) -> dict[str, str]:
    """For each library whose soname is only a link, the path of its file. ldconfig lists none."""
    names = {k: v for stack in stacks(machine).values() for k, v in stack.library_files().items()}
    paths = libraries(machine)
    return {name: f"{dirname(paths[name])}/{names[name]}" for name in names if name in paths}


def gpu_libraries(machine: Machine) -> dict[str, tuple[str, ...]]:
    """The libraries that reach a GPU, by name. Each has its file, and then the links to that."""
    system = {path for package in _system(machine) for path in package.libraries}
    optional = optional_libraries(machine)
    present = libraries(machine)
    loaders = (name for name in _loaders(machine, present) if not is_absent(machine, name))
    paths = [path for path in present.values() if path not in system]
    paths += [f"{LOADERS}/{name}" for name in loaders]
    found: dict[str, tuple[str, ...]] = {}
    for path in sorted(paths, key=lambda path: (path in optional, -len(path))):
        found[library_name(path)] = (*found.get(library_name(path), ()), path)
    return dict(sorted(found.items()))


def _loaders(machine: Machine, present: Container[str]) -> set[str]:
    """The distribution's libraries that lead to the machine's drivers for its GPUs."""
    found: set[str] = set()
    has_mesa = "libd3d12.so" in present  # Mesa draws through that on WSL
    for name, stack in stacks(machine).items():
        vendor = vendors()[name]
        drivers = {
            "libOpenCL.so.1": vendor.opencl_driver,
            "libvulkan.so.1": vendor.vulkan_driver,
            "libEGL.so.1": vendor.egl_driver,
        }
        found.update(loader for loader, driver in drivers.items() if driver in present)
        if stack.gpus and stack.driver.state is not DriverState.ABSENT and not vendor.egl_driver:
            has_mesa = True
            found.update(() if machine.wsl else vendor.drm_libraries)
    if has_mesa:
        found |= {"libEGL.so.1", MESA_EGL, "libva.so.2", "libva-drm.so.2"}
    if "libEGL.so.1" in found:
        found.add("libGL.so.1")  # a program that misses it never gets as far as EGL
    return found


def library_name(path: str) -> str:
    """A library's name without its folder and version, such as libz for /usr/lib/libz.so.1."""
    return basename(path).partition(".so")[0]


def tools(machine: Machine) -> dict[str, str]:
    """The tools that the machine has, name to usual path: stand-ins and `real` ones alike."""
    paths = [path for package in packages(machine).values() for path in package.tools]
    if machine.wsl and machine.wsl.dxg:
        paths += [f"{WSL_LIB}/{t}" for s in stacks(machine).values() if s.gpus for t in s.wsl_tools]
    if machine.wsl and machine.wsl.interop:
        paths += [f"{_SYSTEM32}/cmd.exe", f"{_SYSTEM32}/WindowsPowerShell/v1.0/powershell.exe"]
    names = [*machine.tools, *(DOWNLOADERS if machine.urls else ())]
    found = {name: f"/usr/bin/{name}" for name in names}
    found |= {basename(path): path for path in paths}
    absent = {name for name, tool in machine.tools.items() if tool.mode == "absent"}
    absent |= {name for name, f in machine.tool_faults.items() if f.kind is ToolFaultKind.ABSENT}
    return {name: found[name] for name in sorted(found.keys() - absent)}


def lent_by_windows(machine: Machine) -> set[str]:
    """The tools that WSL adds to a user's PATH. They are not on the PATH that sudo sets."""
    return {name for name, path in tools(machine).items() if path.startswith((WSL_LIB, _SYSTEM32))}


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


def paths_in(folder: str, names: str) -> tuple[str, ...]:
    """The path in `folder` of each of the words in `names`."""
    return tuple(f"{folder}/{name}" for name in names.split())


def _wsl_libraries(machine: Machine, *, optional: bool = False) -> list[str]:
    if not (machine.wsl and machine.wsl.dxg):
        return []
    names = [] if optional else ["libd3d12.so", "libd3d12core.so", "libdxcore.so"]
    for stack in stacks(machine).values():
        if stack.gpus:
            names += stack.optional_wsl_libraries if optional else stack.wsl_libraries
    return [f"{WSL_LIB}/{name}" for name in names]


def _for_installs(machine: Machine) -> Iterator[Package]:
    versions = repository.versions(machine)
    for name, version, programs in _MANAGERS[repository.manager(machine)]:
        version = f"{version.format_map(versions)}-1"
        yield Package(name, version, "Package manager", (), paths_in("/usr/bin", programs))
    if not machine.container and not machine.wsl:
        name, version = repository.headers_package(machine), repository.kernel_version(machine)
        yield Package(name, version, "Headers of the running kernel")
    if any(stack.build().state is not BuildState.ABSENT for stack in stacks(machine).values()):
        version = f"{versions['dkms']}-1"
        yield Package("dkms", version, "Dynamic Kernel Module System", (), ("/usr/sbin/dkms",))


def _system(machine: Machine) -> Iterator[Package]:
    lib = library_folder(machine)
    deb = machine.os.packaging == "deb"
    sudo_version = repository.versions(machine)["sudo"]
    # Debian's name, the others' name, version, summary, libraries, tools below /usr
    rows = [
        ("coreutils", "coreutils", "9.4", "GNU core utilities", "", _COREUTILS),
        ("kmod", "kmod", "31", "Kernel module tools", "", _KMOD),
        ("libatomic1", "libatomic", "14.2.0", "Atomic operations library", "libatomic.so.1", ""),
        ("libc6", "glibc", "2.39", "GNU C library", "libc.so.6 libm.so.6", "sbin/ldconfig"),
        ("libnuma1", "numactl-libs", "2.0.18", "NUMA policy library", "libnuma.so.1", ""),
        ("libstdc++6", "libstdc++", "14.2.0", "GNU C++ library", "libstdc++.so.6", ""),
        ("openmpi-bin", "openmpi", "4.1.6", "Message passing", "libmpi.so.40", "bin/mpirun"),
        ("passwd", "shadow-utils", "4.13", "Account tools", "", _ACCOUNT_TOOLS),
        ("pciutils", "pciutils", "3.10.0", "PCI utilities", "libpci.so.3", "bin/lspci"),
        ("sudo", "sudo", sudo_version, "Run commands as another user", "", "bin/sudo"),
        ("util-linux", "util-linux", "2.39.3", "System utilities", "", "bin/dmesg"),
    ]
    if deb:
        rows.append(("dpkg", "", "1.22.6", "Package manager", "", "bin/dpkg bin/dpkg-query"))
    if machine.os.packaging == "rpm":
        rows.append(("", "rpm", "4.16.1.3", "Package manager", "", "bin/rpm"))
    if not machine.container:
        programs = "bin/journalctl sbin/reboot"
        rows.append(("systemd", "systemd", "255.4", "Service manager", "", programs))
    if not machine.container and not machine.wsl:
        rows.append(("mokutil", "mokutil", "0.6.0", "Secure Boot key tool", "", "bin/mokutil"))
        name, version, tool = _INITRAMFS[machine.os.packaging]
        rows.append((name, name, version, "Initramfs generator", "", tool))
    for deb_name, name, version, summary, sonames, programs in rows:
        files = paths_in(lib, sonames), paths_in("/usr", programs)
        yield Package(deb_name if deb else name, f"{version}-1", summary, *files)
