import e2e_harness.steps  # noqa: F401
