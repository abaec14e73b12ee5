"""Run unmodified programs on simulated GPU machines."""

from __future__ import annotations

__version__ = "0.1.0"
