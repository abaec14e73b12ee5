"""`python benchmarks [NAME...]`: run the benchmarks, and print one table."""

from __future__ import annotations

import importlib
import sys

from measure import main

ALL = (
    "scenarios",
    "sandbox",
    "syscalls",
    "stand_in",
    "libraries",
    "render",
    "cold",
    "sweep",
    "hunt",
    "tracing",
    "drift",
    "soak",
    "against_behavex",
    "fake_vllm",
)

if unknown := set(sys.argv[1:]).difference(ALL):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. They are: {', '.join(ALL)}.")
main(*(importlib.import_module(name).rows for name in sys.argv[1:] or ALL))
