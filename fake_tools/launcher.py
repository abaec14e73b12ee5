"""The command that starts `fake-host-tool` from a stand-in's script."""

import site
import sys
from functools import cache
from pathlib import Path

import e2e_harness


@cache
def launcher() -> tuple[str, ...]:
    """Its words. Cached stand-ins are stale when they change.

    The scenario's variables must not sway the interpreter, hence -I. That also forgets
    PYTHONPATH and the user's site, either of which may be where the harness is installed.
    """
    code = f"import sys; sys.path.append({str(Path(e2e_harness.__file__).parent.parent)!a}); "
    if site.USER_SITE in sys.path:
        code += f"import site; site.addsitedir({site.USER_SITE!a}); "
    code += "from e2e_harness.fake_tools.host_tool import main; sys.exit(main())"
    return sys.executable, "-I", "-X", "utf8", "-c", code
