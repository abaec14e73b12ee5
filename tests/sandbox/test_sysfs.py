"""/sys looks the same however the cache has put it together."""

import pytest

from e2e_harness.host.image import OneOff
from e2e_harness.machine.render.entries import digest


@pytest.mark.parametrize(
    ("overrides", "mounts"),
    [
        ("faults: {/sys/class/drm/card0/device/vendor: missing, /sys/module/amdgpu: denied}", 2),
        ("faults: {/sys/class/drm/card0/device/hwmon: empty, /dev/dri: missing}", 2),
        ("files: {/sys/kernel/new/file: a, /sys/kernel/mm: null, /sys/class/kfd: {text: b}}", 2),
        ("faults: {/sys/class: missing}", 0),
        ("faults: {/sys/devices/system/cpu/cpu*/cache/*/size: garbage}", 0),
    ],
)
def test_a_base_with_a_patch_is_the_same_as_a_whole_tree(simulate, overrides, mounts):
    variant = f"{{extends: w7900, {overrides}}}"
    listing = "find /sys -xdev -printf '%p %y %m %s %l\\n' -type f -exec md5sum {} +"
    patched, whole = simulate(variant), simulate(OneOff(variant))
    assert len(patched._image.sysfs.to_mount().patched) == mounts
    lines, expected = (sorted(host.run(listing).stdout.splitlines()) for host in (patched, whole))
    assert len(lines) > 1000 and lines == expected
    assert digest(sorted(patched._image.entries())) == digest(sorted(whole._image.entries()))


def test_a_folder_in_sys_is_not_listed_in_order(simulate):
    names = simulate("w7900").run("ls -U /sys/class/drm/card0/device/").stdout.split()
    assert names not in (sorted(names), sorted(names, reverse=True))
