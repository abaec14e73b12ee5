"""Which of the caller's variables a scenario inherits."""

import os
from collections.abc import Mapping
from fnmatch import fnmatchcase

from e2e_harness.inputs.settings import Settings
from e2e_harness.inputs.variables import expand
from e2e_harness.machine.running import HOST_ROOT
from e2e_harness.machine.vendor import vendors

# They describe the caller's machine, and so would contradict a simulated one.
_MACHINE_PREFIXES = (
    *("WSL", "KUBERNETES_"),
    *(prefix for vendor in vendors().values() for prefix in vendor.variable_prefixes),
)
_MACHINE_NAMES = {
    *("ZE_AFFINITY_MASK", "container", "HOSTNAME", HOST_ROOT),
    *(name for vendor in vendors().values() for name in vendor.variables),
}
# They lead to the caller's own folders and session.
_CALLERS_NAMES = frozenset(
    {"PWD", "OLDPWD", "DBUS_SESSION_BUS_ADDRESS", "E2E_CACHE_DIR", "E2E_RUNS_DIR"}
)
MACHINE = "E2E_MACHINE"
TEMPORARY = ("TMPDIR", "TEMP", "TMP")


def inherited(
    settings: Settings, toolchains: Mapping[str, str], *, simulated: bool
) -> dict[str, str]:
    unset = settings.unset_env
    return {
        name: value
        for name, value in {**os.environ, **toolchains}.items()
        if not (name in _CALLERS_NAMES or name in TEMPORARY or name.startswith("XDG_"))
        and not (simulated and _describes_machine(name))
        and not (unset and any(fnmatchcase(name, pattern) for pattern in unset))
    }


def of_home(home: str, runtime: str) -> dict[str, str]:
    variables = {
        "HOME": home,
        "XDG_CACHE_HOME": os.path.join(home, ".cache"),
        "XDG_CONFIG_HOME": os.path.join(home, ".config"),
        "XDG_DATA_HOME": os.path.join(home, ".local", "share"),
        "XDG_STATE_HOME": os.path.join(home, ".local", "state"),
        "XDG_RUNTIME_DIR": runtime,
    }
    if os.name == "nt":
        variables["PYTHONIOENCODING"] = "utf-8"  # to a file, Python would write the ANSI code page
        variables["USERPROFILE"] = home
        variables["APPDATA"] = os.path.join(home, "AppData", "Roaming")
        variables["LOCALAPPDATA"] = os.path.join(home, "AppData", "Local")
    return variables


def of_suite(settings: Settings, scenario: Mapping[str, str]) -> dict[str, str]:
    known = {**os.environ, **scenario} if settings.env else {}
    return {name: expand(node.text(), known, node.where) for name, node in settings.env.items()}


def _describes_machine(name: str) -> bool:
    by_form = name.startswith(_MACHINE_PREFIXES) or name.endswith("_VISIBLE_DEVICES")
    return by_form or name in _MACHINE_NAMES
