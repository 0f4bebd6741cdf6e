"""The built-in client and the gateway treat a provider's failures alike."""

import http.client
import json
import socket
from contextlib import closing, suppress

import pytest

from taskmine.agents.agent import ModelChoice
from taskmine.agents.command.gateway import ADDRESS, Gateway
from taskmine.agents.messages import Message
from taskmine.agents.meter import Meter
from taskmine.agents.models.endpoint import Endpoint
from taskmine.agents.models.failures import ContextOverflow
from taskmine.agents.trace import Trace
from taskmine.core.agent_settings import Budget
from taskmine.core.errors import InputError, MachineryError, TaskmineError
from tests.support.model_server import ModelServer, RawResponse, Refuse, event_stream

BROKEN_OFF = RawResponse(b'{"choices": [', breaks_off=True)


def ask_client(model, meter, trace):
    """Make one call through the built-in client, and return its error, or None."""
    client = model.client
    meter.start()
    try:
        client.complete([Message("user", "Hello.")], model.sampling, meter=meter)
    except TaskmineError as error:
        return error
    return None


def ask_gateway(model, meter, trace):
    """Make one call through a gateway, as an agent would, and return the gateway's error, or None."""
    with Gateway(model, meter, trace) as gateway, closing(http.client.HTTPConnection(ADDRESS)) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(gateway.socket_path)
        connection.request("POST", "/v1/chat/completions", json.dumps({"messages": []}))
        with suppress(http.client.HTTPException):
            connection.getresponse().read()
    return gateway.error


def call_model(ask, replies, trace_path):
    """Ask a server that has these replies, and return the error, the meter and how many requests the server got."""
    meter = Meter(Budget())
    with ModelServer() as server:
        server.replies = list(replies)
        model = ModelChoice(Endpoint("openai", "m", server.url(), "made-up-key"))
        error = ask(model, meter, Trace(trace_path, "session", {}, {}))
    return error, meter, len(server.requests)


BOTH_WAYS = pytest.mark.parametrize("ask", [ask_client, ask_gateway])


@BOTH_WAYS
@pytest.mark.parametrize("failures", [[429] * 12, [500] * 5, [408, 409, 529], [BROKEN_OFF]])
def test_a_call_is_repeated_after_transient_failures_and_counts_once(tmp_path, ask, failures):
    error, meter, requests = call_model(ask, [*failures, "Hello."], tmp_path / "trace.json")
    assert (error, requests, meter.turns, meter.usage.input_tokens) == (None, len(failures) + 1, 1, 100)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("failures", "error_type"),
    [
        ([429] * 13, MachineryError),
        ([500] * 6, MachineryError),
        ([400], MachineryError),
        ([RawResponse(b'{"another": "API"}')], MachineryError),
        ([Refuse(401, "Wrong key made-up-key")], InputError),
        ([Refuse(429, "insufficient_quota")], InputError),
        ([Refuse(500, "This exceeds the available context")], ContextOverflow),
    ],
)
def test_a_call_that_is_given_up_is_no_turn(tmp_path, ask, failures, error_type):
    error, meter, requests = call_model(ask, [*failures, "Too late."], tmp_path / "trace.json")
    assert (type(error), requests, meter.turns) == (error_type, len(failures), 0)
    assert "made-up-key" not in str(error)


@pytest.mark.parametrize("breaks_off", [True, False])
def test_a_stream_that_has_reached_the_agent_is_not_sent_again(tmp_path, breaks_off):
    events = [{"choices": [{"delta": {"content": "Hel"}}]}]
    if not breaks_off:
        events.append({"error": {"message": "overloaded"}})
    stream = event_stream(events)
    stream.breaks_off = breaks_off
    error, meter, requests = call_model(ask_gateway, [stream, "Hello."], tmp_path / "trace.json")
    assert (type(error), requests, meter.turns) == (MachineryError, 1, 0)


def test_a_trace_that_cannot_be_saved_is_no_reason_to_pay_for_the_call_again(tmp_path):
    (tmp_path / "file").touch()
    error, _, requests = call_model(ask_gateway, ["Hello."] * 4, tmp_path / "file" / "trace.json")
    assert requests == 1
    assert "The gateway failed" in str(error)
