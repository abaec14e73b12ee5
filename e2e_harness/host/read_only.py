"""Notice that a command failed on the read-only host, and name the flag that helps."""

import os
from collections.abc import Iterator, Sequence

from e2e_harness.host.base import Host
from e2e_harness.inputs.settings import Settings

COMPLAINT = "ead-only file system"  # Go and Node.js begin it in lower case
ADVICE = (
    "The host is read-only inside a simulated machine. `--overlay PATH` lets a command change a "
    "folder and throws the changes away, so a build needs `--overlay .`. `--writable PATH` keeps "
    "them, and `--scratch PATH` gives an empty folder. e2e-harness.yaml has the same three keys."
)
_WRITE_TO_THE_CHECKOUT = ("cargo", "cmake", "make", "mvn", "ninja", "npm", "tox", "uv")


def lacks_a_place_to_build(argv: Sequence[str], settings: Settings) -> bool:
    """Whether it is a build with nowhere to write. Used when we cannot read its output."""
    may_write = settings.overlay or settings.writable or settings.scratch
    return not may_write and os.path.basename(argv[0]) in _WRITE_TO_THE_CHECKOUT


def advice_on(host: Host) -> Iterator[str]:
    """The advice, if the host's last command failed with that complaint."""
    last = host.last
    if not (host.simulated and last and not last.fault and last.exit_status):
        return
    if any(COMPLAINT in spool.excerpt(2**20) for spool in (last.err, last.out)):
        yield ADVICE
