"""The network

Addresses are on the scenario's own loopback interface. In namespaces, several scenarios can
therefore use the same port at the same time.
"""

from behave.runner import Context

from e2e_harness.base.errors import quoted
from e2e_harness.steps.checks import eventually, expect, last_command, something
from e2e_harness.steps.declare import action, then
from e2e_harness.steps.paths import literal_path
from e2e_harness.steps.phrases import port_of, text_of

_SHORTEST_TRY_SECONDS = 1.0


@action('the directory "{path}" is served on port {port:Count}')
def serve_directory(context: Context, path: str, port: int) -> None:
    """Serve the directory over HTTP, with listings, until the scenario ends."""
    context.host.serve(literal_path(context, path), port_of(port))


@action("port {port:Count} is taken")
def take_port(context: Context, port: int) -> None:
    """Occupy the port with a listener that never answers."""
    context.host.listen(port_of(port))


@action("port {port:Count} is forwarded")
def forward_port(context: Context, port: int) -> None:
    """Let the scenario reach a server that listens on that port of the host's loopback."""
    context.host.forward(port_of(port))


@then('"{url}" should answer {status:Count} within {seconds:Seconds} seconds')
@then('"{url}" should answer {status:Count} within {seconds:Seconds} second')
@then('"{url}" should answer {status:Count}')
def answers(context: Context, url: str, status: int, seconds: float = 0) -> None:
    """Send a GET request and check its status. With a time, keep trying until the time is up."""
    outcomes: list[str] = []

    def answered() -> bool:
        try:
            timeout = max(seconds, _SHORTEST_TRY_SECONDS)
            response = context.host.http(context.host.expand(url), timeout=timeout)
        except OSError as error:
            outcomes[:] = [error.strerror or str(error)]
            return False
        outcomes[:] = [f"{response.status} {quoted(response.text)}"]
        return bool(response.status == status)

    held = eventually(answered, seconds)
    expect(held, f"expected {url} to answer {status}; the last try gave: {outcomes[0]}")


@then('the answer of "{url}" should contain "{text:Text}"')
def answer_contains(context: Context, url: str, text: str) -> None:
    """Send one GET request, and look for the text in the response's body."""
    wanted = something(text_of(context.host, text))
    try:
        body = context.host.http(context.host.expand(url)).text
    except OSError as error:
        raise AssertionError(f"{url} does not answer: {error.strerror or error}") from None
    expect(wanted in body, f"expected {quoted(wanted)} from {url}, got {quoted(body)}")


@then("port {port:Count} should be closed within {seconds:Seconds} seconds")
@then("port {port:Count} should be closed")
def port_is_closed(context: Context, port: int, seconds: float = 0) -> None:
    """Check that connections are refused. With a time, keep trying until the time is up."""

    def refused() -> bool:
        try:
            context.host.connect(port_of(port)).close()
        except OSError as error:
            return isinstance(error, ConnectionRefusedError)
        return False

    last_command(context.host)
    expect(eventually(refused, seconds), f"expected nothing to listen on port {port}")
