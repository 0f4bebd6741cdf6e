"""Building and parsing the JSON of OpenAI's chat completions API, which most other model servers imitate."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from taskmine.agents.messages import Json, Message, Reply, ToolCall
from taskmine.agents.models.api_format import text_of, with_fields
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/chat/completions"
_CLIENT_TOOL_TYPES = ("function", "custom")
_HOSTED_FEATURE_FIELDS = ("web_search_options", "search_parameters", "plugins")


def build_request(history: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json:
    """Return a request for the model's next message, without the model's name or the sampling settings."""
    request: Json = {"messages": [_message_json(message) for message in history]}
    if tools:
        request["tools"] = [{"type": "function", "function": tool} for tool in tools]
    return request


def _message_json(message: Message) -> Json:
    encoded: Json = {"role": message.role, "content": message.text}
    if message.call_id:
        encoded["tool_call_id"] = message.call_id
    if message.calls:
        encoded["tool_calls"] = [_tool_call_json(call) for call in message.calls]
    return encoded


def _tool_call_json(call: ToolCall) -> Json:
    # Servers refuse a history that holds malformed arguments, so those go back as an empty object.
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def with_sampling(request: Json, sampling: Sampling) -> Json:
    """Return a copy of `request` whose temperature, reply length and so on are replaced with those in `sampling`.

    A streaming request is also changed to ask for token counts.
    """
    changed = with_fields(request, max_tokens=None, **sampling.model_dump(exclude={"reply_tokens"}))
    if request.get("stream"):
        changed["stream_options"] = {"include_usage": True}  # Without this, a stream carries no token counts.
    changed["max_completion_tokens"] = sampling.reply_tokens
    return changed


def parse_reply(body: Json) -> Reply:
    """Read the model's message and the token counts from the body of a response."""
    choice = body["choices"][0]
    message = choice["message"]
    calls = [_parse_tool_call(call) for call in message.get("tool_calls") or ()]
    usage = body.get("usage") or {}
    return Reply(
        message=Message("assistant", text_of(message.get("content") or message.get("refusal")), calls),
        cut_off=choice.get("finish_reason") in ("length", "content_filter"),
        model_id=body.get("model"),
        usage=Usage(
            input_tokens=usage.get("prompt_tokens"),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
            output_tokens=usage.get("completion_tokens"),
        ),
        reasoning=text_of(message.get("reasoning_content") or message.get("reasoning")),
    )


def _parse_tool_call(call: Json) -> ToolCall:
    function = call.get("function") or call.get("custom") or {}
    call_id = call.get("id") or f"call_{uuid.uuid4().hex}"  # Some servers give no id, but a result must name one.
    return ToolCall.parse(call_id, function.get("name") or "", function.get("arguments"))


def join_stream(events: Iterable[Json]) -> Json:
    """Combine the events of a streamed response into the body that an unstreamed response would have had.

    The SDK's ChatCompletionStreamState is not used, because it only suits OpenAI's own server. It fails on a tool call
    that has no index. It concatenates an id that is sent twice. And it loses the token counts unless the very last
    event has them.
    """
    body: Json = {}
    texts = {"content": "", "reasoning_content": ""}
    calls: dict[int, Json] = {}
    finish_reason = None
    for event in events:
        body |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        if not event.get("choices"):
            continue
        choice = event["choices"][0]
        finish_reason = choice.get("finish_reason") or finish_reason
        delta = choice.get("delta") or {}
        for key in texts:
            texts[key] += delta.get(key) or ""
        for fragment in delta.get("tool_calls") or ():
            _add_call_fragment(calls, fragment)
    message = {**texts, "tool_calls": list(calls.values())}
    return body | {"choices": [{"message": message, "finish_reason": finish_reason}]}


def _add_call_fragment(calls: dict[int, Json], fragment: Json) -> None:
    """Merge `fragment`, one streamed piece of a tool call, into `calls`, which maps each call's index to the call.

    The fragment's text is appended to the call's name or arguments. A new index starts a new call.
    """
    call = calls.setdefault(fragment.get("index", 0), {"id": fragment.get("id"), "function": {}})
    for key, text in (fragment.get("function") or {}).items():
        call["function"][key] = call["function"].get(key, "") + (text or "")


def input_messages(request: Json) -> Iterator[Message]:
    """Yield the system, user and tool messages in `request`, skipping the model's own earlier replies."""
    for message in request["messages"]:
        role = message["role"]
        if role == "assistant":
            continue
        if role not in ("user", "tool"):
            role = "system"  # Newer clients call it "developer".
        yield Message(role, text_of(message.get("content")), call_id=message.get("tool_call_id", ""))


def hosted_features(request: Json) -> Iterator[str]:
    """Yield the name of each tool or feature, such as web search, that a request asks the provider to run."""
    for tool in request.get("tools") or ():
        if tool.get("type") not in _CLIENT_TOOL_TYPES:
            yield str(tool.get("type"))
    for name in _HOSTED_FEATURE_FIELDS:
        if name in request:
            yield name
