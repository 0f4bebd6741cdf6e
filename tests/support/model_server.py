"""A loopback server that speaks OpenAI's and Anthropic's APIs from a script, in whole responses or in streams."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_IDS = count()
_CACHED_TOKENS = 40


@dataclass
class Say:
    """A scripted reply of the model."""

    text: str = ""
    calls: tuple = ()  # Each is a tool's name and its arguments, which may be malformed text.
    cut_off: bool = False
    model: str = "scripted-1"
    usage: tuple | None = (100, 10)  # These are the input and output tokens. With None, the server gives no counts.


@dataclass
class Refuse:
    """A scripted HTTP error, which asks the client to wait `wait_ms` before it tries again."""

    status: int
    message: str = "no"
    wait_ms: int = 1


@dataclass
class RawResponse:
    """A scripted HTTP response, byte for byte. With `breaks_off`, the connection closes before the body is complete."""

    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    breaks_off: bool = False


def call(name, **arguments):
    """Return a scripted reply that calls one tool."""
    return Say(calls=((name, arguments),))


def turn_of(request):
    """Return how many times the model has already spoken in a request's conversation."""
    items = request.get("messages", request.get("input"))
    return sum(item.get("role") == "assistant" or item.get("type", "").endswith("_call") for item in items)


def event_stream(events):
    """Return a response that holds the given events as server-sent events."""
    stream = ""
    for event in events:
        if "type" in event:
            stream += f"event: {event['type']}\n"
        stream += f"data: {_as_text(event)}\n\n"
    return RawResponse(stream.encode(), headers={"Content-Type": "text/event-stream"})


def _as_text(value):
    return value if isinstance(value, str) else json.dumps(value)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _stop_reason(say, cut_off, called_tools, finished):
    """Choose among an API's three words for why a reply ended."""
    if say.cut_off:
        return cut_off
    return called_tools if say.calls else finished


def _token_counts(say, input_name, output_name):
    """Return a reply's counts under the names that one of OpenAI's APIs uses, or None if it has none."""
    if say.usage is None:
        return None
    return {input_name: say.usage[0], output_name: say.usage[1], "total_tokens": sum(say.usage)}


def _chat_reply(say):
    """Return a reply in the chat completions API, both as one body and as a stream's events."""
    calls = [
        {"id": f"call_{next(_IDS)}", "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
        for name, arguments in say.calls
    ]
    reason = _stop_reason(say, "length", "tool_calls", "stop")
    head = {"id": "chat", "object": "chat.completion", "created": 1, "model": say.model}
    usage = _token_counts(say, "prompt_tokens", "completion_tokens")
    message = {"role": "assistant", "content": say.text or None}
    if calls:
        message["tool_calls"] = calls
    body = {**head, "choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}

    deltas = [{"content": half} for half in _halves(say.text)]
    for index, tool_call in enumerate(calls):
        first, second = _halves(tool_call["function"]["arguments"])
        function = {**tool_call["function"], "arguments": first}
        deltas.append({"tool_calls": [{**tool_call, "index": index, "function": function}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    events = [{**head, "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    events.append({**head, "choices": [], "usage": usage})
    return body, [*events, "[DONE]"]


def _messages_reply(say):
    """Return a reply in Anthropic's messages API, both as one body and as a stream's events."""
    blocks = []
    if say.text:
        blocks.append({"type": "text", "text": say.text})
    for name, arguments in say.calls:
        blocks.append({"type": "tool_use", "id": f"toolu_{next(_IDS)}", "name": name, "input": arguments})
    reason = _stop_reason(say, "max_tokens", "tool_use", "end_turn")
    usage = opening_usage = closing_usage = None
    if say.usage:
        # This API leaves cached tokens out of `input_tokens`.
        input_counts = {"input_tokens": say.usage[0] - _CACHED_TOKENS, "cache_read_input_tokens": _CACHED_TOKENS}
        opening_usage = {**input_counts, "output_tokens": 1}
        closing_usage = {"output_tokens": say.usage[1]}
        usage = input_counts | closing_usage
    head = {"id": "msg", "type": "message", "role": "assistant", "model": say.model}
    body = {**head, "content": blocks, "stop_reason": reason, "usage": usage}

    events = [{"type": "message_start", "message": {**head, "content": [], "usage": opening_usage}}]
    for index, block in enumerate(blocks):
        events += _content_block_events(index, block)
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": closing_usage})
    return body, [*events, {"type": "message_stop"}]


def _content_block_events(index, block):
    """Return the events that stream one block of Anthropic's messages API in two pieces."""
    if block["type"] == "text":
        empty_block = {**block, "text": ""}
        deltas = [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
    else:
        empty_block = {**block, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(_as_text(block["input"]))]
    return [
        {"type": "content_block_start", "index": index, "content_block": empty_block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _responses_reply(say):
    """Return a reply in OpenAI's responses API, both as one body and as a stream's events."""
    items = []
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant", "content": content})
    for name, arguments in say.calls:
        call_id = f"call_{next(_IDS)}"
        items.append({"type": "function_call", "call_id": call_id, "name": name, "arguments": _as_text(arguments)})
    status = _stop_reason(say, "incomplete", "completed", "completed")
    body = {
        "id": f"resp_{next(_IDS)}",
        "object": "response",
        "model": say.model,
        "status": status,
        "output": items,
        "usage": _token_counts(say, "input_tokens", "output_tokens"),
    }
    events = [{"type": "response.created", "response": {**body, "output": [], "usage": None}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return body, [*events, {"type": f"response.{status}", "response": body}]


REPLY_BUILDERS = {
    "/v1/chat/completions": _chat_reply,
    "/v1/messages": _messages_reply,
    "/v1/responses": _responses_reply,
}


class _ModelRequestHandler(BaseHTTPRequestHandler):
    """The HTTP side of a ModelServer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        response = self.server.respond(self.path.partition("?")[0], self.headers, request)
        headers = {"Content-Type": "application/json", "Content-Length": len(response.body), **response.headers}
        if response.breaks_off:
            headers["Content-Length"] += 1
            self.close_connection = True
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(response.body)

    def log_message(self, *_):
        pass


class ModelServer:
    """A server that answers each request with `script(request)`, or else with the next item of `replies`.

    An answer is a Say, a Refuse, a RawResponse, a text for the model to say, or an HTTP status to refuse with. The
    text `CUT_OFF` is marked as cut off. `requests` and `headers` keep what the server was sent.
    """

    CUT_OFF = "A long and telling description of several numbers that stops halfway through"

    def __init__(self, script=None):
        self.replies = []
        self.requests = []
        self.headers = []
        self.script = script or (lambda request: self.replies.pop(0))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _ModelRequestHandler)
        self._server.respond = self._respond
        self._server.handle_error = lambda *_: None

    def url(self, provider="openai"):
        """Return the base URL that the provider's SDK needs in order to reach this server."""
        root = f"http://127.0.0.1:{self._server.server_port}"
        return f"{root}/v1" if provider == "openai" else root

    def _respond(self, path, headers, request):
        self.requests.append(request)
        self.headers.append({name.lower(): value for name, value in headers.items()})
        reply = self.script(request)
        if isinstance(reply, int):
            reply = Refuse(reply)
        elif isinstance(reply, str):
            reply = Say(reply, cut_off=reply == self.CUT_OFF)
        if isinstance(reply, RawResponse):
            return reply
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "scripted", "message": reply.message}}
            return RawResponse(json.dumps(error).encode(), reply.status, {"retry-after-ms": reply.wait_ms})
        body, events = REPLY_BUILDERS[path](reply)
        if request.get("stream"):
            return event_stream(events)
        return RawResponse(json.dumps(body).encode())

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
