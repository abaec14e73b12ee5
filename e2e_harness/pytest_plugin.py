"""pytest's marker and fixtures for simulated machines, and device scopes as parameters.

Every pytest run on a host that has the harness loads this, so the rest is imported on first use.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from e2e_harness.fakefs import InProcess
    from e2e_harness.host.base import Host
    from e2e_harness.selection.selector import Selector


_HOSTS = pytest.StashKey["list[Host]"]()  # the machines that a test has started
_PACKAGE = os.path.dirname(__file__) + os.sep


def pytest_configure(config: pytest.Config) -> None:
    meaning = "run the test once on each of these simulated machines, which its `host` then is"
    config.addinivalue_line("markers", f"machines(*machines): {meaning}")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if not (marker := metafunc.definition.get_closest_marker("machines")):
        return
    from e2e_harness.base.errors import HarnessError

    try:
        if "host" not in metafunc.fixturenames:
            raise HarnessError("it takes no `host`, so no machine would be used. Add the argument.")
        metafunc.parametrize("host", _machines(marker, metafunc.definition), indirect=True)
        return
    except HarnessError as error:
        cause = f"{metafunc.definition.nodeid}: @pytest.mark.machines: {error}"
    pytest.fail(cause, pytrace=False)


def _machines(marker: pytest.Mark, test: pytest.Item) -> list[str]:
    """The marker's machines. Paths start at the test's settings file, or else beside the test."""
    import json

    from e2e_harness.base.errors import BadInput
    from e2e_harness.explore.machines import choose_machines
    from e2e_harness.inputs.settings import find_settings

    if marker.kwargs or not all(isinstance(m, str | os.PathLike | dict) for m in marker.args):
        remedy = 'Write it like machines("w7900", "mi3*").'
        raise BadInput("each argument must be a name, a pattern, a file or a dict", remedy)
    wanted = [json.dumps(m) if isinstance(m, dict) else os.fspath(m) for m in marker.args]
    return choose_machines(wanted, base=find_settings(test.path).root)


@pytest.fixture(name="host")
def _host(request: pytest.FixtureRequest) -> Iterator[Host]:
    """The simulated machine of this run of a test that has `@pytest.mark.machines(...)`."""
    from e2e_harness.inputs.settings import find_settings

    if not hasattr(request, "param"):
        remedy = 'Mark the test, as in @pytest.mark.machines("w7900", "no-gpu").'
        pytest.fail(f"`host` has no machine. {remedy}", pytrace=False)
    settings = find_settings(request.path)
    with _starting_machines(request.node) as start:
        yield start(request.param, settings=settings, base=settings.root)


@pytest.fixture(name="simulate")
def _simulate(request: pytest.FixtureRequest) -> Iterator[Callable[..., Host]]:
    """`simulate(MACHINE)` starts a simulated machine that lasts until the test ends.

    An unplanted call to a stand-in is an error at teardown. Off Linux the test is skipped.
    """
    with _starting_machines(request.node) as start:
        yield start


@contextmanager
def _starting_machines(test: pytest.Item) -> Iterator[Callable[..., Host]]:
    import e2e_harness
    from e2e_harness.base.errors import NotLinux

    with ExitStack() as closing:

        def start(machine: Any, **options: Any) -> Host:
            try:
                host = closing.enter_context(e2e_harness.simulate(machine, **options))
            except NotLinux as error:
                pytest.skip(str(error))
            test.stash.setdefault(_HOSTS, []).append(host)
            return host

        yield start


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    if item.get_closest_marker("machines") and not item.stash.get(_HOSTS, None):
        cause = "@pytest.mark.machines started no machine: `host` must be the harness's own fixture"
        pytest.fail(f"{cause}, and the test a plain function or method.", pytrace=False)


@pytest.hookimpl(specname="pytest_runtest_call", trylast=True)
def pytest_refuse_an_unused_machine(item: pytest.Function) -> None:
    """Fail a marked test that has passed without its machine, and so only on the real computer."""
    if not item.get_closest_marker("machines") or "in_process" in item.fixturenames:
        return
    if not any(host.is_used for host in item.stash[_HOSTS]):
        pytest.fail(
            "the test ran no command on `host` and read none of its files. Its own Python code "
            "runs on this computer, so the machine was not tested.\n"
            "Call host.run(...), or put pytest itself on the machine: "
            "e2e-harness sweep --strict -m MACHINE -- pytest",
            pytrace=False,
        )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, None]:
    """Show the evidence of a failure in place of our own frames.

    It goes into the failure's own text, which is what xdist passes on and JUnit keeps.
    """
    report = (yield).get_result()
    hosts = item.stash.get(_HOSTS, [])
    if call.when == "teardown":
        item.stash[_HOSTS] = []  # their output is deleted once nothing refers to them
    if hasattr(report, "wasxfail") and _is_the_simulations_failure(call):
        report.outcome = "failed"
        del report.wasxfail
    if report.failed and call.excinfo and (hosts or item.get_closest_marker("machines")):
        report.longrepr = _without_our_frames(item, call.excinfo) or report.longrepr
        for host in hosts:
            _add_evidence(report, item, host)


def _is_the_simulations_failure(call: pytest.CallInfo[None]) -> bool:
    """Whether a machine did not start or had a gap. That says nothing of the expected failure."""
    from e2e_harness.base.errors import HarnessError, NotSimulated

    failure = call.excinfo if call.when != "call" else None
    return bool(failure and failure.errisinstance((HarnessError, NotSimulated)))


def _without_our_frames(item: pytest.Item, failure: pytest.ExceptionInfo[BaseException]) -> Any:
    """Format one of our own errors without our frames. Any other failure gives None."""
    from e2e_harness.base.errors import HarnessError, NotSimulated

    if not failure.errisinstance((HarnessError, NotSimulated, TimeoutError)):
        return None
    if not any(entry.path == item.path for entry in failure.traceback):
        return str(failure.value)
    from_the_test = failure.traceback.cut(path=item.path)
    failure.traceback = from_the_test.filter(lambda frame: _PACKAGE not in str(frame.path))
    return failure.getrepr(style="short", tbfilter=False, chain=False)


def _add_evidence(report: Any, item: pytest.Item, host: Host) -> None:
    from e2e_harness.host.evidence import evidence_of

    file = os.path.relpath(item.path, item.config.invocation_params.dir)
    again = shlex.join(["pytest", f"{file}::{item.nodeid.partition('::')[2]}"])
    text = "\n".join([*evidence_of(host), f"this test: {again}"])
    if hasattr(report.longrepr, "addsection"):
        report.longrepr.addsection("e2e-harness", text)
    else:
        report.longrepr = f"{report.longrepr}\n\n{text}"


@pytest.fixture(name="in_process")
def _in_process() -> Iterator[Callable[[Any], InProcess]]:
    """`in_process(MACHINE)` lays a machine's files into pyfakefs until the test ends."""
    from e2e_harness.fakefs import in_process

    with ExitStack() as machines:
        yield lambda machine: machines.enter_context(in_process(machine))


def test_devices(scope: str = "all") -> list[Any]:
    """The devices in both `scope` and E2E_TEST_DEVICES, for `pytest.mark.parametrize`.

    They are "cpu" and "gpu:N". With none, the test is skipped, and the skip gives the reason.
    """
    from e2e_harness.selection.scopes import parse_scope

    devices, why_none = _selector().devices(parse_scope(scope))
    if why_none:
        return [pytest.param(None, id="no-device", marks=pytest.mark.skip(reason=why_none))]
    return [str(device) for device in devices]


test_devices.__test__ = False  # type: ignore[attr-defined]


@cache
def _selector() -> Selector:
    """Share one selector, so that the runner is probed once however many tests ask."""
    from pathlib import Path

    from e2e_harness.inputs.settings import Settings
    from e2e_harness.selection.selector import Selector

    return Selector(Settings(Path.cwd()))
