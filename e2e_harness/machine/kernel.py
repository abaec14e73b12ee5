"""The running kernel: its banner, its command line and its modules."""

from collections.abc import Iterator
from dataclasses import dataclass

from e2e_harness.machine.model import DriverState, Machine
from e2e_harness.machine.pci import pci_devices

_WSL_COMPILER = "gcc (GCC) 11.2.0, GNU ld (GNU Binutils) 2.37"
_WSL_BUILD = "#1 SMP PREEMPT_DYNAMIC Thu Jun  5 18:30:46 UTC 2025"
_BUILT_IN_DRIVERS = ("pcieport", "dxgkrnl")


@dataclass(frozen=True)
class Module:
    name: str
    size: int
    used_by: tuple[str, ...] = ()
    version: str | None = None  # an in-tree module has none
    out_of_tree: bool = False


def kernel_build(machine: Machine) -> str:
    """`uname -v`."""
    return _WSL_BUILD if machine.wsl else machine.os.build


def kernel_banner(machine: Machine) -> str:
    """The line in /proc/version, which is also the first of the kernel's log."""
    compiler = _WSL_COMPILER if machine.wsl else machine.os.compiler
    return (
        f"Linux version {machine.kernel} (builder@buildhost) ({compiler}) {kernel_build(machine)}"
    )


def nvidia_banner(machine: Machine) -> str:
    """How NVIDIA's module names itself, in /proc/driver/nvidia/version and in the kernel's log."""
    module = f"NVIDIA UNIX Open Kernel Module for {machine.arch}"
    build = "Release Build  (builder@buildhost)  Tue Jul  8 18:08:21 UTC 2025"
    return f"{module}  {machine.drivers['nvidia'].version}  {build}"


def command_line(machine: Machine) -> str:
    """/proc/cmdline: what any boot has, then the description's `cmdline`."""
    usual = f"BOOT_IMAGE=/boot/vmlinuz-{machine.kernel} root=/dev/nvme0n1p2 ro"
    if machine.wsl:
        usual = rf"initrd=\initrd.img WSL_ROOT_INIT=1 panic=-1 nr_cpus={machine.cpu.count}"
    return f"{usual} {machine.cmdline}".rstrip()


def modules(machine: Machine) -> list[Module]:
    """The loaded modules, as /proc/modules orders them. A built-in driver is not among them."""
    found = [*_nvidia(machine), *_amdgpu(machine)]
    known = {driver.module for driver in machine.drivers.values()} | set(_BUILT_IN_DRIVERS)
    others = {device.driver for device in pci_devices(machine) if device.driver} - known
    found += [Module(name, 118784) for name in sorted(others)]
    return [*found, Module("ip_tables", 32768), Module("x_tables", 65536, ("ip_tables",))]


def module_file(machine: Machine, vendor: str) -> str | None:
    """Where a vendor's module is installed, loaded or not."""
    driver = machine.drivers[vendor]
    if not driver.has_module_file:
        return None
    in_tree = vendor == "amd" and driver.state is not DriverState.DKMS
    folder = "kernel/drivers/gpu/drm/amd/amdgpu" if in_tree else "updates/dkms"
    return f"/lib/modules/{machine.kernel}/{folder}/{driver.module}.ko"


def _amdgpu(machine: Machine) -> Iterator[Module]:
    driver = machine.drivers["amd"]
    if driver.state is DriverState.DKMS:
        yield Module("amdgpu", 19730432, version=driver.version, out_of_tree=True)
        for name in ("amdxcp", "amdttm", "amd_sched", "amdkcl"):
            yield Module(name, 61440, ("amdgpu",), out_of_tree=True)
    elif driver.state is DriverState.IN_TREE:
        yield Module("amdgpu", 17133568)
        for name in ("amdxcp", "ttm", "gpu_sched"):
            yield Module(name, 61440, ("amdgpu",))


def _nvidia(machine: Machine) -> Iterator[Module]:
    driver = machine.drivers["nvidia"]
    if driver.loaded and driver.has_module_file:
        for name, size, used_by in (
            ("nvidia_uvm", 2097152, ()),
            ("nvidia_drm", 131072, ()),
            ("nvidia_modeset", 1716224, ("nvidia_drm",)),
            ("nvidia", 11636736, ("nvidia_uvm", "nvidia_modeset")),
        ):
            yield Module(name, size, used_by, driver.version, out_of_tree=True)
