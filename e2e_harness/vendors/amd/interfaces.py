"""Which release of amdgpu a machine has, and the versions of its KFD and DRM interfaces."""

from typing import NamedTuple

from e2e_harness.base.releases import Release, latest_in, numbers
from e2e_harness.machine.model import DriverState, Machine


class AmdgpuInterfaces(NamedTuple):
    kfd: tuple[int, int]
    drm: tuple[int, int, int]


# The minor version of DRM 3 by release of Linux, as its amdgpu_drv.c has it.
_DRM_MINORS = """35, 36 since 5.6, 37 since 5.7, 38 since 5.8, 39 since 5.9, 40 since 5.10,
    41 since 5.13, 42 since 5.14, 44 since 5.16, 46 since 5.18, 47 since 5.19, 48 since 6.0,
    49 since 6.1, 52 since 6.3, 54 since 6.5, 56 since 6.7, 57 since 6.8, 58 since 6.11,
    59 since 6.12, 61 since 6.14, 63 since 6.15, 64 since 6.16"""
# The same for KFD 1. Those of 6.1 and 6.12 are from kfd_ioctl.h. The others are inferred: each is
# the version whose feature, in that header's history, came with that release.
_KFD_MINORS = """1, 3 since 5.9, 5 since 5.14, 7 since 5.18, 9 since 6.0, 11 since 6.1,
    12 since 6.4, 14 since 6.5, 16 since 6.10, 17 since 6.12, 18 since 6.15, 19 since 7.0"""
# AMD numbers a DKMS driver after the Linux that it builds on, but its amdgpu is that of a later
# one. Which one is inferred from the KFD header and the metrics of the ROCm that it came with.
_DKMS_IS_LIKE = "0, 6.5 since 6.2, 6.10 since 6.8, 6.14 since 6.12, 6.16 since 6.14"


def amdgpu_release(machine: Machine) -> Release:
    """The release of Linux whose amdgpu the machine has, or is most like."""
    driver = machine.drivers["amd"]
    if driver.state is not DriverState.DKMS:
        return numbers(machine.kernel)
    version = numbers(driver.version)
    return max(version, numbers(latest_in(version, _DKMS_IS_LIKE)))


def interfaces(machine: Machine) -> AmdgpuInterfaces:
    release = amdgpu_release(machine)
    kfd, drm = (int(latest_in(release, table)) for table in (_KFD_MINORS, _DRM_MINORS))
    return AmdgpuInterfaces((1, kfd), (3, drm, 0))
