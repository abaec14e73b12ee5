"""Steps for AMD's rocm CLI."""
