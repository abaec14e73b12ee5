"""The e2e-harness command: one module per subcommand."""

import gc
import sys

from e2e_harness.base import interrupts

interrupts.watch()  # before the slower imports
if sys.argv[1:2] == ["exec"]:
    gc.disable()  # it makes little garbage, and every millisecond of its start counts
