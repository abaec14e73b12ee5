"""`python -m e2e_harness`, the same as the `e2e-harness` command."""

import sys

from e2e_harness.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
