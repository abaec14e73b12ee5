"""Show a host root to real programs, and end all that they start."""
