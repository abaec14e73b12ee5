"""The registry of GPU vendors. Shared code asks it, and names no vendor itself.

Each folder of `e2e_harness/vendors/` is one vendor, and its `VENDOR` is the object below.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import e2e_harness.vendors
from e2e_harness.machine.masks import D


class Vendor:
    """A vendor's plain facts. Every command reads them, so this class imports nothing heavy.

    What needs a Machine is in two more modules of its folder: `stack.py` has its `Stack`, and
    `description.py` its `VendorRules`. Its rows of the GPU table are in `gpus.yaml`.
    """

    name: str  # as descriptions spell it, and the name of its folder
    title: str  # as sentences spell it
    pci_id: int
    pci_name: str  # as pci.ids spells it
    module: str  # its kernel module
    other_modules: tuple[str, ...] = ()  # those that drive some of its GPUs in that one's place
    optional_modules: tuple[str, ...] = ()  # those that a working machine need not have loaded
    drm_module = ""  # the one of them that makes the nodes in /dev/dri
    loads_without_gpu = True  # whether its module stays in a kernel that has none of its GPUs
    usual_state = "dkms"  # of its driver, on a machine with its GPUs
    driver_version: str  # where a description gives none
    windows_driver_version: str  # the same, on WSL
    is_default = False  # `driver: STATE` means this vendor on a machine with no GPU
    usual_software: tuple[tuple[str, str], ...] = ()  # an ordinary server's, as description keys
    ioctl_letters = ""  # the types of the ioctls that its module `driver_calls` answers
    memory_bar = 0  # the PCI address range that maps a board's memory
    is_counted = True  # False: tags, masks and lanes pass over its GPUs, as over displays

    mask_variables: tuple[str, ...] = ()  # in the order in which its runtime applies them
    variables: tuple[str, ...] = ()  # they describe the caller's GPUs, so simulations drop them
    variable_prefixes: tuple[str, ...] = ()  # and so do all that start with these

    tools: tuple[str, ...] = ()  # they only read, so capture and drift may run them
    monitors: tuple[str, ...] = ()  # the tools that report sensor readings
    version_checkers: tuple[str, ...] = ()  # the tools that refuse a driver of another version

    software_names: tuple[str, ...] = ()  # its folders in /opt and /usr/local start with these
    hidden_paths: tuple[str, ...] = ()  # globs: the host's copies of its software
    driver_libraries: tuple[str, ...] = ()  # globs: the host's libraries that need a real GPU
    opencl_driver = vulkan_driver = egl_driver = ""  # the sonames to which these loaders are led
    drm_libraries: tuple[str, ...] = ()  # the distribution's, through which programs list its GPUs
    repository_names: tuple[str, ...] = ()  # the host's apt and yum sources with these are hidden
    captured_files: tuple[str, ...] = ()  # regular expressions: what a capture may hold beyond /sys
    templates: tuple[str, ...] = ()  # in its `templates/`, in the order in which they run

    @property
    def modules(self) -> tuple[str, ...]:
        return (self.module, *self.other_modules)

    @property
    def folder(self) -> str:
        return os.path.join(e2e_harness.vendors.__path__[0], self.name)

    def visible(self, gpus: Sequence[D], env: Mapping[str, str]) -> list[D]:
        """Which of these GPUs its runtime shows under the masks in `env`, and in what order."""
        return list(gpus)

    def modules_for(self, device_id: int, module: str, kernel: str) -> tuple[str, ...]:
        """Every module of that kernel that claims a device, which `module` drives."""
        return (module,)

    def part(self, name: str) -> Any:
        """A module of this vendor's folder, imported on first use so that start-up stays fast."""
        return import_module(f"{e2e_harness.vendors.__name__}.{self.name}.{name}")


@cache
def vendors() -> dict[str, Vendor]:
    """Every vendor, by name, in alphabetical order."""
    package = e2e_harness.vendors
    names = sorted(name for name in os.listdir(package.__path__[0]) if name[0].isalpha())
    return {name: import_module(f"{package.__name__}.{name}").VENDOR for name in names}


def counted_vendors() -> list[str]:
    """The names of the vendors whose GPUs count for tags, masks and lanes."""
    return [name for name, vendor in vendors().items() if vendor.is_counted]


def mask_variables() -> tuple[str, ...]:
    """The variables that hide GPUs from any vendor's runtime."""
    return tuple(dict.fromkeys(name for v in vendors().values() for name in v.mask_variables))


def ioctl_letters() -> str:
    """Every vendor's, since a GPU may be added while a command runs, whose traps are then fixed."""
    return "".join(vendor.ioctl_letters for vendor in vendors().values())


def driver_libraries() -> list[str]:
    """Globs for the names of the host's libraries that must never load in a simulation."""
    return [glob for vendor in vendors().values() for glob in vendor.driver_libraries]
