"""As much of the `rocm` CLI as prewarm uses. It reads its index from a port on loopback.

The lines of `update` are those of render_update_report in ROCm/rocm-cli at f57c95f2.
SCRIPTED_FAILS names a subcommand that exits 1, and SCRIPTED_INSTALLS a version to install instead.
"""

import json
import os
import re
import socket
import sys
from pathlib import Path

ARGS = sys.argv[1:]
REGISTRY = Path(os.environ["ROCM_CLI_DATA_DIR"], "runtimes", "registry")
CONFIG = Path(os.environ["ROCM_CLI_CONFIG_DIR"], "config.json")


def option(name):
    return ARGS[ARGS.index(name) + 1] if name in ARGS else None


def published(channel):
    with socket.create_connection(("127.0.0.1", int(os.environ["SCRIPTED_INDEX_PORT"]))) as link:
        link.sendall(b"GET /whl/rocm/ HTTP/1.0\r\n\r\n")
        versions = re.findall(r">rocm-(\S+?)\.tar\.gz<", link.makefile(encoding="utf-8").read())
    return [version for version in versions if ("a" in version) == (channel == "nightly")]


def activate(key):
    CONFIG.write_text(json.dumps({"active_runtime_key": key}), "utf-8")


def install(channel):
    day = (option("--build-date") or "").replace("-", "")
    fitting = [v for v in published(channel) if v == (option("--version") or v) and day in v]
    version = os.environ.get("SCRIPTED_INSTALLS", fitting[-1])
    if version:
        key = f"{channel}-wheel-gfx94x-dcgpu-{version.replace('.', '-')}"
        REGISTRY.mkdir(parents=True, exist_ok=True)
        (REGISTRY / f"{key}.json").write_text(json.dumps([channel, version]), "utf-8")
        activate(key)


def shown(version):
    return re.sub(r"a(\d{4})(\d\d)(\d\d)", r"\g<0> (build \1-\2-\3)", version)


def report():
    print("update")
    entries = sorted(REGISTRY.glob("*.json"))
    for entry in entries:
        channel, version = json.loads(entry.read_text("utf-8"))
        try:
            latest = published(channel)[-1]
        except OSError as error:
            print(f"  runtime {entry.stem} format=wheel status=error message={error}")
            continue
        print(
            f"  runtime {entry.stem} format=wheel channel={channel} family=gfx94X-dcgpu",
            f"installed={shown(version)} latest={shown(latest)}",
            f"status={'up_to_date' if version == latest else 'update_available'}",
        )
    if not entries:
        print("  managed runtimes: none")
    print("  update_surfaces:\n    runtimes: status=none_configured")


with Path(__file__).with_name("calls").open("a", encoding="utf-8") as log:
    print(json.dumps(ARGS), file=log)
if ARGS[0] == os.environ.get("SCRIPTED_FAILS"):
    sys.exit(1)
match ARGS:
    case ["update"]:
        report()
    case ["update", "--apply", "--runtime", key, "--activate"]:
        install(key.partition("-")[0])
    case ["install", "sdk", "--channel", channel, *_]:
        install(channel)
    case ["runtimes", "activate", key]:
        activate(key)
    case ["storage", "remove-old-installs", "--keep", _, "--yes"]:
        pass
    case _:
        sys.exit(2)
