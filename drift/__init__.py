"""Capture a live machine, or compare it with a simulated one."""
