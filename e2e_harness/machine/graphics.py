"""Notice that a program asks for its GPU through Vulkan, OpenGL or VA-API, with the host's drivers.

They cannot start on a simulated GPU, so the program would be left with a software renderer or
with nothing, and carry on.
"""

import re
from contextlib import suppress
from pathlib import Path

from e2e_harness.base.events import MISLED, Event, log_event
from e2e_harness.machine.running import STATE

# lvp is Mesa's software renderer, which asks no GPU.
_DRIVER = re.compile(rb"/(libgallium|libvulkan_(?!lvp)|\w+_(dri|drv_video)\.so)")
# These ask for the kernel driver's name before they map one of the above.
_LOADER = re.compile(rb"/(libva-drm|lib(EGL|GLX)_mesa)\.so")
_TOLD = (
    "the host's drivers for Vulkan, OpenGL and video cannot use a simulated GPU",
    "Test that part of the program on a real GPU.",
)


def check_graphics(process: Path, root: str, runtimes_library: bytes | None = None) -> None:
    """`process` is the folder in /proc of one that asks a node in /dev/dri about its GPU.

    A program may load libva or EGL and never use it. So those do not count in one that has
    `runtimes_library`, through which the vendor's compute runtime asks the same question.
    """
    with suppress(OSError):  # the process has ended
        maps = (process / "maps").read_bytes()
        computes = runtimes_library and runtimes_library in maps
        if _DRIVER.search(maps) or (_LOADER.search(maps) and not computes):
            log_event(root + STATE, Event(MISLED, "graphics", _TOLD, False, {}))
