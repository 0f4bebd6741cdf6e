"""A loopback server that speaks OpenAI's and Anthropic's APIs from a script, whole or as streams."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

_IDS = count()


@dataclass
class Say:
    """`calls` are pairs of a tool's name and its arguments, which may be malformed text."""

    text: str = ""
    calls: tuple = ()
    cut_off: bool = False
    model: str = "scripted-1"
    usage: tuple | None = (100, 10)


@dataclass
class Refuse:
    status: int
    message: str = "no"
    wait_ms: int = 1


def call(name, **arguments):
    return Say(calls=((name, arguments),))


def turn_of(request):
    """How many times the model has spoken in this conversation."""
    items = request.get("messages", request.get("input"))
    return sum(item.get("role") == "assistant" or item.get("type", "").endswith("_call") for item in items)


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(say):
    calls = [
        {"id": f"call_{next(_IDS)}", "type": "function", "function": {"name": name, "arguments": _text(arguments)}}
        for name, arguments in say.calls
    ]
    reason = "length" if say.cut_off else "tool_calls" if calls else "stop"
    head = {"id": "chat", "object": "chat.completion", "created": 1, "model": say.model}
    usage = say.usage and {
        "prompt_tokens": say.usage[0],
        "completion_tokens": say.usage[1],
        "total_tokens": sum(say.usage),
    }
    message = {"role": "assistant", "content": say.text or None, **({"tool_calls": calls} if calls else {})}
    deltas = [{"content": half} for half in _halves(say.text)]
    for index, made in enumerate(calls):
        first, second = _halves(made["function"]["arguments"])
        deltas.append({"tool_calls": [{**made, "index": index, "function": {**made["function"], "arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": second}}]})
    choices = [*({"index": 0, "delta": delta} for delta in deltas), {"index": 0, "delta": {}, "finish_reason": reason}]
    events = [*({**head, "choices": [choice]} for choice in choices), {**head, "choices": [], "usage": usage}, "[DONE]"]
    return {**head, "choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}, events


def _messages(say):
    blocks = [{"type": "text", "text": say.text}] * bool(say.text)
    blocks += [{"type": "tool_use", "id": f"toolu_{next(_IDS)}", "name": n, "input": a} for n, a in say.calls]
    reason = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
    # This API leaves cached tokens out of `input_tokens`.
    usage = say.usage and {
        "input_tokens": say.usage[0] - 40,
        "cache_read_input_tokens": 40,
        "output_tokens": say.usage[1],
    }
    head = {"id": "msg", "type": "message", "role": "assistant", "model": say.model}
    events = [
        {"type": "message_start", "message": {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}}
    ]
    for index, block in enumerate(blocks):
        key, kind, spelt = (
            ("text", "text_delta", "text") if "text" in block else ("input", "input_json_delta", "partial_json")
        )
        events.append(
            {"type": "content_block_start", "index": index, "content_block": {**block, key: type(block[key])()}}
        )
        events += [
            {"type": "content_block_delta", "index": index, "delta": {"type": kind, spelt: half}}
            for half in _halves(_text(block[key]))
        ]
        events.append({"type": "content_block_stop", "index": index})
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage and {"output_tokens": say.usage[1]}}
    )
    return {**head, "content": blocks, "stop_reason": reason, "usage": usage}, [*events, {"type": "message_stop"}]


def _responses(say):
    content = [{"type": "output_text", "text": say.text, "annotations": []}]
    items = [{"type": "message", "id": f"msg_{next(_IDS)}", "role": "assistant", "content": content}] * bool(say.text)
    items += [
        {"type": "function_call", "call_id": f"call_{next(_IDS)}", "name": n, "arguments": _text(a)}
        for n, a in say.calls
    ]
    usage = say.usage and {"input_tokens": say.usage[0], "output_tokens": say.usage[1], "total_tokens": sum(say.usage)}
    body = {
        "id": f"resp_{next(_IDS)}",
        "object": "response",
        "model": say.model,
        "status": "completed",
        "output": items,
        "usage": usage,
    }
    events = [{"type": "response.created", "response": {**body, "output": [], "usage": None}}]
    events += [{"type": "response.output_item.done", "output_index": at, "item": item} for at, item in enumerate(items)]
    return body, [*events, {"type": "response.completed", "response": body}]


_APIS = {"/v1/chat/completions": _chat, "/v1/messages": _messages, "/v1/responses": _responses}


class ModelServer:
    """Answers from `script(request)`, or else from `replies`: with a text, an HTTP status, a Say or a Refuse."""

    CUT_OFF = "A long and telling description of several numbers that stops halfway through"

    def __init__(self, script=None):
        self.replies, self.requests, self.headers = [], [], []
        self.script = script or (lambda request: self.replies.pop(0))
        server = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                server.requests.append(request)
                server.headers.append({name.lower(): value for name, value in self.headers.items()})
                status, headers, body = server._answer(self.path.partition("?")[0], request)
                with suppress(ConnectionError):
                    self.send_response(status)
                    for header in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
                        self.send_header(*map(str, header))
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None

    def url(self, provider="openai"):
        return f"http://127.0.0.1:{self._server.server_port}" + "/v1" * (provider == "openai")

    def _answer(self, path, request):
        reply = self.script(request)
        reply = (
            Refuse(reply)
            if isinstance(reply, int)
            else Say(reply, cut_off=reply == self.CUT_OFF)
            if isinstance(reply, str)
            else reply
        )
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "scripted", "message": reply.message}}
            return reply.status, {"retry-after-ms": reply.wait_ms}, json.dumps(error).encode()
        body, events = _APIS[path](reply)
        if not request.get("stream"):
            return 200, {}, json.dumps(body).encode()
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        stream = "".join(f"{name}data: {_text(event)}\n\n" for name, event in zip(names, events, strict=True))
        return 200, {"Content-Type": "text/event-stream"}, stream.encode()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
