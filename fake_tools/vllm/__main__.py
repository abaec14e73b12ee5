"""`python -m e2e_harness.fake_tools.vllm`."""

from e2e_harness.fake_tools.vllm.cli import main

raise SystemExit(main())
