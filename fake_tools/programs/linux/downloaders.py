"""curl and wget. The host's programs do the work, and fetch each of `urls` from the loopback."""

from urllib.parse import urlsplit

from e2e_harness.fake_tools.options import Args, Env
from e2e_harness.fake_tools.outcomes import Answer, HandOver, refused
from e2e_harness.machine.faults import ToolFaultKind
from e2e_harness.machine.model import Download, Machine
from e2e_harness.machine.observed import Observed

_HTTPS_ONLY = ("--proto", "--proto-redir")


def curl(seen: Observed, args: Args, env: Env) -> Answer | HandOver:
    served = _served(seen.machine, args)
    if served and seen.machine.fault_of("curl") is ToolFaultKind.DOWNLOAD_FAILS:
        return refused(f"curl: (6) Could not resolve host: {_host(served)}", exit=6)
    if served:  # the loopback speaks plain HTTP
        pairs = zip(["", *args], args, strict=False)
        args = ["all" if before in _HTTPS_ONLY else word for before, word in pairs]
    return HandOver(args, served)


def wget(seen: Observed, args: Args, env: Env) -> Answer | HandOver:
    served = _served(seen.machine, args)
    if served and seen.machine.fault_of("wget") is ToolFaultKind.DOWNLOAD_FAILS:
        return refused(f"wget: unable to resolve host address '{_host(served)}'", exit=4)
    return HandOver(args, served)


def _served(machine: Machine, args: Args) -> dict[str, Download]:
    """The described URLs among the arguments. One described without a query matches any query."""
    found = {w: machine.urls.get(w) or machine.urls.get(w.partition("?")[0]) for w in args}
    return {url: download for url, download in found.items() if download}


def _host(served: dict[str, Download]) -> str | None:
    return urlsplit(next(iter(served))).hostname
