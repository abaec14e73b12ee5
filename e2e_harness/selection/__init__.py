"""Whether a scenario runs, is skipped or is expected to fail, and why."""
