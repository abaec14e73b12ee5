"""What the harness does around each behave scenario."""
