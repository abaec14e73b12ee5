"""The operating system and its GPU driver."""

import os
import re
import subprocess
import sys
from pathlib import Path

OS = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
TOOL_SECONDS = 20


def path(name: str) -> Path:
    """A system file. ROCM_CLI_TEST_HOST_ROOT names another tree to read it from."""
    return Path(os.environ.get("ROCM_CLI_TEST_HOST_ROOT") or "/", name.lstrip("/"))


def read(file: Path) -> str:
    """A file's text, or nothing if it cannot be read."""
    try:
        return file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def ask(*argv: str) -> str:
    """A tool's output, or nothing if it is missing, fails or hangs."""
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def distro() -> str | None:
    found = re.search(r'^PRETTY_NAME="?([^"\n]*)', read(path("/etc/os-release")), re.MULTILINE)
    return found[1] if found else None


def is_wsl() -> bool:
    return path("/dev/dxg").exists() or "microsoft" in read(path("/proc/version")).lower()


def linux_driver_status() -> str:
    if not is_wsl():
        return "amdgpu_available" if path("/sys/module/amdgpu").exists() else "not_detected"
    if not (path("/dev/dxg").exists() and path("/usr/lib/wsl/lib/libdxcore.so").exists()):
        return "wsl_gpu_plumbing_missing"
    if path("/opt/rocm/lib/librocdxg.so").exists() and "librocdxg.so" in ask("ldconfig", "-p"):
        return "wsl_rocdxg_ready"
    return "wsl_rocdxg_missing"
