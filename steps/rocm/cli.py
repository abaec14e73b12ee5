"""The rocm CLI

These steps work with AMD's `rocm` CLI, and with the example program that imitates it. The checks
are about the last command.
"""

import re
from collections import Counter

from behave.runner import Context

from e2e_harness.base.errors import BadInput, NothingToCheck, quoted
from e2e_harness.host.base import Host
from e2e_harness.steps import calls, checks
from e2e_harness.steps.checks import expect, finished, last_command
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.json_output import json_at
from e2e_harness.steps.phrases import doc_string, text_of
from e2e_harness.steps.rocm import install

_LAUNCH_SECONDS = 1.0  # for an engine that a detached helper starts after the CLI has exited
_VERDICTS = ("ok", "no-amd-gpu", "degraded", "wsl", "unsupported-os")
_BARE_METAL_FIXES = tuple(f"fix-{number}-" for number in (3, 4, 5, 7, 10, 11, 12))


@action("the rocm CLI is newly installed")
def newly_installed(context: Context) -> None:
    """Give the CLI empty folders and none of your settings, and turn off its update check."""
    install.isolate(context.host)


@action("a managed runtime is active")
def managed_runtime(context: Context) -> None:
    """Set the CLI up as newly installed, and give it a ROCm SDK with vLLM.

    On a simulated machine, the SDK is a stub with fake-vllm. On a real one, it is the SDK that
    `prewarm` installed. If the scenario fails, the report shows the service's log.
    """
    install.isolate(context.host)
    install.activate_runtime(context.host)


@then('rocm should report "{line}"')
@then("rocm should report:")
def reports(context: Context, line: str | None = None) -> None:
    """Look for whole `key: value` lines in stdout. No other line may give the key another value."""
    text = doc_string(context) if line is None else text_of(context.host, line)
    for each in checks.something(text.strip()).splitlines():
        key, colon, value = each.strip().partition(": ")
        if not colon:
            raise BadInput(f"{quoted(each)} is no field", "Write it as `key: value`.")
        _expect_field(context.host, key, {value})


@then("rocm should report the machine's GPU target")
def reports_target(context: Context) -> None:
    """Check `detected_gfx_target` against the machine's AMD GPUs. This fails if it has none.

    On a real machine, the harness detects the targets itself.
    """
    targets = _facts(context.host)[0]
    if not targets:
        raise NothingToCheck(
            "there is nothing to check: the machine has no AMD GPU of a known target"
        )
    _expect_field(context.host, "detected_gfx_target", targets)


@then("rocm should report that the driver is ready")
def reports_driver(context: Context) -> None:
    """Check that `driver_status` has the value for a working driver on Linux, WSL or Windows."""
    _expect_field(context.host, "driver_status", {_facts(context.host)[1]})


@then("rocm should list each of the machine's GPUs once")
def lists_gpus(context: Context) -> None:
    """Check that the JSON's `gpus` has each AMD GPU's target and PCI address, and no others."""
    planted = Counter(f"{gpu.gfx} at {gpu.pci}" for gpu in context.host.machine.gpus_of("amd"))
    if not planted:
        raise NothingToCheck("there is nothing to check: the machine has no AMD GPU")
    amd = [gpu for gpu in _objects(context.host, "gpus") if gpu.get("is_amd")]
    listed = Counter(f"{gpu.get('gfx_target')} at {gpu.get('pci_id')}" for gpu in amd)
    missing, extra = (
        ", ".join(c.elements()) or "none" for c in (planted - listed, listed - planted)
    )
    expect(
        listed == planted,
        f"expected {planted.total()} AMD GPUs, got {len(amd)}\nmissing: {missing}\nextra: {extra}",
    )


@then("rocm should name no cause that only bare metal has")
def names_no_bare_metal_cause(context: Context) -> None:
    """Check that the JSON's `matched` has none of the fixes 3, 4, 5, 7, 10, 11 and 12."""
    causes = [str(cause.get("id")) for cause in _objects(context.host, "matched")]
    wrong = [cause for cause in causes if cause.startswith(_BARE_METAL_FIXES)]
    expect(not wrong, f"expected no bare-metal cause, got {', '.join(wrong)}")


@then("rocm should give its verdict on the machine")
def gives_verdict(context: Context) -> None:
    """Check that the JSON's `status` is one of the CLI's five verdicts."""
    status = json_at(context.host, "status")
    expect(status in _VERDICTS, f"expected one of {', '.join(_VERDICTS)} as status, got {status!r}")


@then("rocm should plan to verify the package before installing it")
def plans_verified_install(context: Context) -> None:
    """Check that stdout has `sha256sum -c -` before the first `apt-get install` of a .deb file."""
    plan = finished(last_command(context.host)).stdout
    installs = re.search(r"apt-get install .*\.deb", plan)
    if not installs:
        raise AssertionError("expected the plan to install a .deb file")
    verified = "sha256sum -c -" in plan[: installs.start()]
    expect(verified, "expected `sha256sum -c -` before the package is installed")


@then("rocm should say that GPU {index:Count} is unavailable")
def says_unavailable(context: Context, index: int) -> None:
    """Look for a line with that number and "out of range", "not available" or "not present"."""
    command = finished(last_command(context.host))
    line = rf"^(?=.*\b{index}\b).*(out of range|not available|not present)"
    said = re.search(line, f"{command.stdout}\n{command.stderr}", re.MULTILINE)
    expect(said, f"expected it to say that GPU {index} is out of range or not available")


@then("no engine should have started")
def no_engine_started(context: Context) -> None:
    """Check that `vllm` has not been called, and is not called in the next second.

    On a real machine, check instead that the CLI has recorded no service.
    """
    host = context.host
    finished(last_command(host))
    if host.simulated:
        calls.is_not_called_within(context, "vllm", _LAUNCH_SECONDS)
        return
    records = host.path(install.folder(host, "DATA", "services")).glob("*.json")
    services = ", ".join(record.stem for record in records)
    expect(not services, f"expected no service on record, got {services}")


def _expect_field(host: Host, key: str, accepted: set[str]) -> None:
    stdout = finished(last_command(host)).stdout
    found = set(re.findall(rf"^[ \t]*{re.escape(key)}: (.*?)\s*$", stdout, re.MULTILINE))
    wanted, got = (" or ".join(map(quoted, sorted(values))) for values in (accepted, found))
    expect(
        found and found <= accepted, f"expected {key} to be {wanted}, got {got or 'no such line'}"
    )


def _objects(host: Host, path: str) -> list[dict[str, object]]:
    found = json_at(host, path)
    is_list = isinstance(found, list) and all(isinstance(item, dict) for item in found)
    expect(is_list, f'expected a list of objects at "{path}"')
    return list(found)


def _facts(host: Host) -> tuple[set[str], str]:
    """The machine's AMD targets, and the `driver_status` that it has when all is well."""
    from e2e_harness.probe.runner import probe_runner

    machine = host.machine if host.simulated else probe_runner()
    targets = {gpu.gfx for gpu in machine.gpus if gpu.gfx}
    if machine.os == "windows":
        return targets, "amd_display_driver_detected"
    return targets, "wsl_rocdxg_ready" if machine.wsl else "amdgpu_available"
