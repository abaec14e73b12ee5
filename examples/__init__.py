"""Example subjects and suites."""
