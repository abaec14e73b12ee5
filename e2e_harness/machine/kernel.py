"""The running kernel: its banner, its command line and its modules."""

from dataclasses import replace

from e2e_harness.machine import cgroups
from e2e_harness.machine.model import BuildState, DriverState, Machine
from e2e_harness.machine.passthrough import is_vfio, module_of, vfio_modules
from e2e_harness.machine.pci import pci_devices
from e2e_harness.machine.running import KernelIdentity
from e2e_harness.machine.stack import Module, stacks
from e2e_harness.machine.vendor import vendors

_WSL_COMPILER = "gcc (GCC) 11.2.0, GNU ld (GNU Binutils) 2.37"
_WSL_BUILD = "#1 SMP PREEMPT_DYNAMIC Thu Jun  5 18:30:46 UTC 2025"
_DKMS_FOLDER = "updates/dkms"
_BUILT_IN_DRIVERS = ("pcieport", "dxgkrnl")


def kernel_build(machine: Machine) -> str:
    """What `uname -v` prints."""
    return _WSL_BUILD if machine.wsl else machine.os.build


def identity(machine: Machine) -> KernelIdentity:
    names = machine.hostname, machine.kernel, kernel_build(machine), machine.arch
    groups = cgroups.membership(machine), cgroups.mounts(machine), cgroups.allowed_cpus(machine)
    return KernelIdentity(*names, machine.memory, *groups)


def kernel_banner(machine: Machine) -> str:
    """The line in /proc/version, which is also the first of the kernel's log."""
    compiler = _WSL_COMPILER if machine.wsl else machine.os.compiler
    build = kernel_build(machine)
    return f"Linux version {machine.kernel} (builder@buildhost) ({compiler}) {build}"


def command_line(machine: Machine) -> str:
    """/proc/cmdline: what any boot has, then the description's `cmdline`."""
    usual = f"BOOT_IMAGE=/boot/vmlinuz-{machine.kernel} root=/dev/nvme0n1p2 ro"
    if machine.wsl:
        usual = rf"initrd=\initrd.img WSL_ROOT_INIT=1 panic=-1 nr_cpus={machine.cpu.count}"
    return f"{usual} {machine.cmdline}".rstrip()


def modules(machine: Machine) -> list[Module]:
    """The loaded modules, as /proc/modules orders them. A built-in driver is not among them."""
    loaded = [s for s in stacks(machine).values() if s.driver.loaded and s.driver.has_module_file]
    found = [module for stack in reversed(loaded) for module in stack.modules()]  # newest first
    known = {each.name for each in found} | {gpu.module for gpu in machine.gpus}
    known.update(_BUILT_IN_DRIVERS)
    gone = {name for stack in loaded for name in stack.driver.unloaded}
    found = [
        replace(module, used_by=tuple(name for name in module.used_by if name not in gone))
        for module in found
        if module.name not in gone
    ]
    others = {device.driver for device in pci_devices(machine) if device.driver} - known
    found += [Module(module_of(name), 118784) for name in sorted(others)]
    if of_vfio := tuple(module_of(name) for name in sorted(others) if is_vfio(name)):
        found += vfio_modules(of_vfio)
    return [*found, Module("ip_tables", 32768), Module("x_tables", 65536, ("ip_tables",))]


def is_built_by_dkms(machine: Machine, vendor: str) -> bool:
    """Whether a vendor's modules come from DKMS, and not with the kernel."""
    stack = stacks(machine)[vendor]
    is_built = stack.build().state is BuildState.INSTALLED
    return (
        is_built or stack.driver.state is DriverState.DKMS or stack.in_tree_folder == _DKMS_FOLDER
    )


def module_file(machine: Machine, vendor: str, module: str) -> str | None:
    """Where one of a vendor's modules is installed, loaded or not."""
    driver = machine.drivers[vendor]
    if not driver.has_module_file:
        return None
    by_dkms = is_built_by_dkms(machine, vendor)
    folder = _DKMS_FOLDER if by_dkms else stacks(machine)[vendor].in_tree_folder
    return f"{modules_folder(machine)}/{folder.format(module=module)}/{module}.ko"


def modules_folder(machine: Machine) -> str:
    return f"/lib/modules/{machine.kernel}"


def module_files(machine: Machine) -> dict[str, str]:
    """The path of every installed module that the machine has a use for, by the module's name."""
    top = modules_folder(machine)
    found = {
        each.name: f"{top}/{_DKMS_FOLDER if each.out_of_tree else 'kernel/drivers'}/{each.name}.ko"
        for each in modules(machine)
    }
    for name, vendor in vendors().items():
        found |= {m: path for m in vendor.modules if (path := module_file(machine, name, m))}
    return found


def aliases(machine: Machine, module: str) -> list[str]:
    """The patterns by which a module claims the machine's PCI devices."""
    ids = sorted({(d.vendor_id, d.device_id) for d in pci_devices(machine) if module in d.modules})
    return [f"pci:v{vendor:08X}d{device:08X}sv*sd*bc*sc*i*" for vendor, device in ids]
