"""OpenAI's chat completions API, which most other servers speak too."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from taskmine.agents.models import Json, Message, Reply, ToolCall, replaced, text_of
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/chat/completions"


def _encoded(message: Message) -> Json:
    encoded: Json = {"role": message.role, "content": message.text}
    if message.call_id:
        encoded["tool_call_id"] = message.call_id
    if message.calls:  # servers refuse a history that holds malformed arguments, so those go back empty
        functions = ((call.id, {"name": call.name, "arguments": json.dumps(call.arguments)}) for call in message.calls)
        encoded["tool_calls"] = [{"id": key, "type": "function", "function": function} for key, function in functions]
    return encoded


def request(messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json:
    functions = [{"type": "function", "function": tool} for tool in tools]
    return {"messages": [*map(_encoded, messages)], **({"tools": functions} if tools else {})}


def on_terms(request: Json, sampling: Sampling) -> Json:
    limited = replaced(request, max_tokens=None, **sampling.model_dump(exclude={"reply_tokens"}))
    if request.get("stream"):  # or a stream would not say what it cost
        limited["stream_options"] = {"include_usage": True}
    return limited | {"max_completion_tokens": sampling.reply_tokens}


def reply(body: Json) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    said = choice["message"]
    calls = [
        ToolCall.parsed(call.get("id") or f"call_{uuid.uuid4().hex}", asked.get("name") or "", asked.get("arguments"))
        for call in said.get("tool_calls") or ()
        for asked in [call.get("function") or call.get("custom") or {}]
    ]
    return Reply(
        Message("assistant", text_of(said.get("content") or said.get("refusal")), calls),
        choice.get("finish_reason") in ("length", "content_filter"),
        body.get("model"),
        Usage(
            input_tokens=usage.get("prompt_tokens"),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            output_tokens=usage.get("completion_tokens"),
        ),
        text_of(said.get("reasoning_content") or said.get("reasoning")),
    )


def assembled(events: Iterable[Json]) -> Json:
    body: Json = {}
    choice: Json = {"message": (said := {"content": "", "reasoning_content": ""})}
    calls: dict[int, Json] = {}
    for event in events:
        body |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        for part in (event.get("choices") or ())[:1]:
            delta = part.get("delta") or {}
            choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
            for key in said:
                said[key] += delta.get(key) or ""
            for piece in delta.get("tool_calls") or ():
                call = calls.setdefault(piece.get("index", 0), {"id": piece.get("id"), "function": {}})
                for key, text in (piece.get("function") or {}).items():
                    call["function"][key] = call["function"].get(key, "") + (text or "")
    return body | {"choices": [choice | {"message": {**said, "tool_calls": [*calls.values()]}}]}


def shown(request: Json) -> Iterator[Message]:
    for message in (message for message in request["messages"] if message["role"] != "assistant"):
        role = message["role"] if message["role"] in ("user", "tool") else "system"
        yield Message(role, text_of(message.get("content")), call_id=message.get("tool_call_id", ""))  # type: ignore[arg-type]


def server_tools(request: Json) -> Iterator[str]:
    yield from (
        str(tool.get("type")) for tool in request.get("tools") or () if tool.get("type") not in ("function", "custom")
    )
    yield from request.keys() & {"web_search_options", "search_parameters", "plugins"}
