"""The Python API: a running machine, simulated or real."""
