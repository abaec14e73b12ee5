"""The parallel runner: a process per scenario, and one result for each."""
