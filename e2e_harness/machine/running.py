"""The paths at which a running scenario keeps its `Observed`, its stand-ins and its logs."""

import _pickle as pickle
import os
from typing import TYPE_CHECKING, NamedTuple

from e2e_harness.base.folders import read_file
from e2e_harness.machine.vendor import mask_variables

if TYPE_CHECKING:
    from e2e_harness.machine.observed import Observed

FOLDER = "/run/e2e-harness"
BIN = f"{FOLDER}/bin"
SECURE_BIN = f"{FOLDER}/secure-bin"  # on WSL, the stand-ins that are on the PATH that sudo sets
STATE = f"{FOLDER}/state"
OBSERVED = f"{FOLDER}/observed.pickle"
LIBRARY_PATH = f"{FOLDER}/lib"  # a link to each library that is found by its name alone
LOADERS = f"{LIBRARY_PATH}/loaders"  # gaps, for a host that lacks the loader of Vulkan or the like
LIBRARY_SOCKET = f"{FOLDER}/store/libraries"
LIBRARY_MARK = b"e2e-harness: a library call"  # each library that we write holds these words
# The loaders of OpenCL, Vulkan and EGL find their drivers through the files in these folders.
OPENCL_DRIVERS = "/etc/OpenCL/vendors"
VULKAN_DRIVERS = "/etc/vulkan/icd.d"
EGL_DRIVERS = "/etc/glvnd/egl_vendor.d"
ROOTS_FOLDERS = ("/etc", "/opt", "/usr", "/var")  # which root may write
AS_ROOT = "E2E_AS_ROOT"  # sudo sets this variable to 1
FOR_ROOT = f"{FOLDER}/store/root"  # made when root first needs it
WRITABLE = f"{FOR_ROOT}/writable"  # holds each of ROOTS_FOLDERS
OWN_PROCESSES = f"{FOR_ROOT}/proc"  # a writable /proc, with nothing but the processes
IDENTITY = f"{FOLDER}/identity.pickle"
LOGIN_PATH = f"{STATE}/login-path.sh"  # a login shell runs this, to get the scenario's PATH back
HOST_ROOT = "E2E_HOST_ROOT"  # in host-root mode, this variable holds the prefix of those paths
SCRIPT_START = "#!/bin/sh\n# An e2e-harness stand-in.\n"
LOGGED_VARIABLES = sorted({*mask_variables(), "GPU_DEVICE_ORDINAL"})  # with each call to a tool


class CgroupMount(NamedTuple):
    folder: str
    file_system: str
    options: str
    root: str = "/"  # the part of the hierarchy that it shows


class AllowedCpus(NamedTuple):
    """A cpuset."""

    mask: int
    total: int  # how many CPUs the machine has, which decides how long a mask is


class KernelIdentity(NamedTuple):
    """What the kernel says of itself. It is kept apart from `Observed`, which is slow to load."""

    hostname: str
    release: str
    build: str
    arch: str
    memory: int  # bytes
    cgroups: str = ""  # the text of /proc/self/cgroup, if the machine decides it
    cgroup_mounts: tuple[CgroupMount, ...] = ()
    cpuset: AllowedCpus | None = None
    devices: tuple[tuple[str, int, int], ...] = ()  # each node's path, major and minor


def identity_in(root: str = "") -> KernelIdentity:
    identity: KernelIdentity = pickle.loads(read_file(root + IDENTITY))
    return identity


def observed_in(root: str = "") -> "Observed":
    """Load what programs can see now of the machine whose tree is at `root`."""
    with open(root + OBSERVED, "rb") as file:
        seen: Observed = pickle.load(file)
    return seen


def host_root() -> str:
    """What comes before a simulated path: nothing in namespaces, the tree in host-root mode."""
    return os.environ.get(HOST_ROOT, "")


def observed() -> "Observed | None":
    """What programs can see of the machine now, or None outside a scenario."""
    try:
        return observed_in(host_root())
    except FileNotFoundError:
        return None
