"""Building and parsing the JSON requests and responses of Anthropic's messages API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from taskmine.agents.messages import Json, Message, Reply, ToolCall
from taskmine.agents.models.api_format import text_of, with_fields
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/v1/messages"
_CLIENT_TOOL_PREFIXES = ("custom", "bash_", "text_editor_", "memory_", "computer_")
_HOSTED_FEATURE_FIELDS = ("mcp_servers", "container")
_MIN_THINKING_TOKENS = 1024  # The API refuses a smaller budget.
# Each field of a streamed delta, and the field of the content block that its text is appended to.
_DELTA_FIELDS = {"text": "text", "thinking": "thinking", "partial_json": "input"}


def build_request(history: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json:
    """Return a request for the model's next message, without the model's name or the sampling settings."""
    request: Json = {"messages": _alternating_turns(history)}
    system_prompt = "\n\n".join(message.text for message in history if message.role == "system")
    if system_prompt:
        request["system"] = system_prompt
    if tools:
        request["tools"] = [
            {"name": tool["name"], "description": tool.get("description", ""), "input_schema": tool["parameters"]}
            for tool in tools
        ]
        # A loop with tools sends its history again and again, and this API only caches when it is asked to.
        request["cache_control"] = {"type": "ephemeral"}
    return request


def _alternating_turns(history: Sequence[Message]) -> list[Json]:
    """Convert `history` to the API's `messages` list, in which user and assistant turns alternate.

    System messages are left out, a tool's result counts as the user's, and adjacent messages of one role are merged.
    """
    dialogue = [message for message in history if message.role != "system"]
    turns = []
    for role, messages in groupby(dialogue, lambda message: "user" if message.role == "tool" else message.role):
        blocks: list[Json] = []
        for message in messages:
            blocks += _content_blocks(message)
        turns.append({"role": role, "content": blocks})
    return turns


def _content_blocks(message: Message) -> Iterator[Json]:
    yield from message.thinking
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
    elif message.text.strip():
        yield {"type": "text", "text": message.text}
    elif not message.calls:
        yield {"type": "text", "text": "(nothing)"}  # The API refuses an empty message, and an empty block.
    for call in message.calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def with_sampling(request: Json, sampling: Sampling) -> Json:
    """Return a copy of `request` whose temperature, reply length and so on are replaced with those in `sampling`.

    If the request's thinking budget would use up the whole reply length, that budget is lowered too.
    """
    changed = with_fields(request, temperature=sampling.temperature, top_p=sampling.top_p)
    if sampling.reasoning_effort:
        changed["output_config"] = {**(request.get("output_config") or {}), "effort": sampling.reasoning_effort}
    thinking_tokens = (request.get("thinking") or {}).get("budget_tokens", 0)
    if thinking_tokens >= sampling.reply_tokens:
        changed["thinking"] = _thinking_within(sampling.reply_tokens)
    changed["max_tokens"] = sampling.reply_tokens
    return changed


def _thinking_within(reply_tokens: int) -> Json:
    """Return a value for a request's `thinking` field. The value allows half of `reply_tokens` for reasoning.

    Thinking is turned off if that half is below the API's minimum of 1024 tokens.
    """
    thinking_tokens = reply_tokens // 2
    if thinking_tokens < _MIN_THINKING_TOKENS:
        return {"type": "disabled"}
    return {"type": "enabled", "budget_tokens": thinking_tokens}


def parse_reply(body: Json) -> Reply:
    """Read the model's message and the token counts from the body of a response."""
    blocks = body["content"]
    text = text_of([block for block in blocks if block["type"] == "text"])
    tool_uses = [block for block in blocks if block["type"] == "tool_use"]
    calls = [ToolCall.parse(block["id"], block["name"], block.get("input")) for block in tool_uses]
    thinking = [block for block in blocks if block["type"].endswith("thinking")]
    return Reply(
        message=Message("assistant", text, calls, thinking=thinking),
        cut_off=body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"),
        model_id=body.get("model"),
        usage=_parse_usage(body.get("usage") or {}),
        reasoning="".join(block.get("thinking", "") for block in thinking),
    )


def _parse_usage(counts: Json) -> Usage:
    """Convert the `usage` object of an Anthropic response to a Usage.

    The result's `input_tokens` includes prompt-cache reads and writes, which Anthropic counts separately.
    """
    input_tokens = counts.get("input_tokens")
    cached_tokens = counts.get("cache_read_input_tokens")
    if input_tokens is not None:
        input_tokens += (cached_tokens or 0) + (counts.get("cache_creation_input_tokens") or 0)
    return Usage(input_tokens=input_tokens, cached_tokens=cached_tokens, output_tokens=counts.get("output_tokens"))


def join_stream(events: Iterable[Json]) -> Json:
    """Combine the events of a streamed response into the body that an unstreamed response would have had.

    The SDK's own code for this is not used, because it mishandles a model's mistakes. It fails on malformed tool
    arguments, and drops the unfinished part of arguments that were cut off. It also fails if the server gives no token
    counts.
    """
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if event["type"] == "message_start":
            body = dict(event["message"])
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            _append_delta(blocks[event["index"]], event["delta"])
        elif event["type"] == "message_delta":
            # These counts are totals so far, so they replace the earlier ones.
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            body |= event["delta"] | {"usage": (body.get("usage") or {}) | counts}
    return body | {"content": list(blocks.values())}


def _append_delta(block: Json, delta: Json) -> None:
    for delta_field, block_field in _DELTA_FIELDS.items():
        if delta.get(delta_field):
            block[block_field] = (block.get(block_field) or "") + delta[delta_field]


def input_messages(request: Json) -> Iterator[Message]:
    """Yield the system, user and tool messages in `request`, skipping the model's own earlier replies."""
    if request.get("system"):
        yield Message("system", text_of(request["system"]))
    for turn in request["messages"]:
        if turn["role"] == "assistant":
            continue
        blocks = turn["content"]
        if isinstance(blocks, str):
            blocks = [{"text": blocks}]
        for block in blocks:
            call_id = block.get("tool_use_id", "")
            yield Message("tool" if call_id else "user", text_of([block]), call_id=call_id)


def hosted_features(request: Json) -> Iterator[str]:
    """Yield the name of each tool or feature, such as web search, that a request asks the provider to run."""
    for tool in request.get("tools") or ():
        tool_type = str(tool.get("type") or "custom")
        if not tool_type.startswith(_CLIENT_TOOL_PREFIXES):
            yield tool_type
    for name in _HOSTED_FEATURE_FIELDS:
        if request.get(name):
            yield name
