"""Notice that PYTHONOPTIMIZE has taken the checks out of a program that uses the Python API."""

import ast
import inspect
import linecache
import sys
import warnings

from e2e_harness.base.errors import BadInput, Location


def refuse_dropped_asserts() -> None:
    """Raise if the calling module has an `assert`. If not, warn, since another module may."""
    outer = inspect.stack(context=0)[2:]  # past this function, and ours that called it
    caller = next(each for each in outer if "importlib" not in each.filename)
    # pytest rewrites a test's asserts so that they stay, and a run of behave is refused as a whole.
    is_seen_to = "@pytest_ar" in caller.frame.f_globals or "behave" in sys.modules
    if not is_seen_to and (line := _first_assert(caller.filename)):
        cause = "PYTHONOPTIMIZE or python -O is on, so this `assert` checks nothing"
        remedy = "Unset it. To give it to the program alone, pass it to `run` in `env`."
        raise BadInput(cause, remedy, Location(caller.filename, line))
    warnings.warn("PYTHONOPTIMIZE or -O is on, so your `assert` checks nothing", stacklevel=3)


def _first_assert(file: str) -> int | None:
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    return min((node.lineno for node in nodes if isinstance(node, ast.Assert)), default=None)
