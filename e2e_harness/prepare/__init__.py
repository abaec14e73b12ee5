"""Make a real runner ready: preflight, reclaim, prewarm, versions."""
