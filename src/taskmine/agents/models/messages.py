"""Anthropic's messages API."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from taskmine.agents.models import Json, Message, Reply, ToolCall, replaced, text_of
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/v1/messages"
_CLIENT_TOOLS = ("custom", "bash_", "text_editor_", "memory_", "computer_")
_LEAST_THINKING = 1024


def _blocks(message: Message) -> Iterator[Json]:
    yield from message.thinking
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
    elif message.text.strip() or not message.calls:  # an empty block is refused
        yield {"type": "text", "text": message.text if message.text.strip() else "(nothing)"}
    yield from ({"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.calls)


def request(messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json:
    turns = groupby((m for m in messages if m.role != "system"), lambda m: m.role.replace("tool", "user"))
    body: Json = {"messages": [{"role": role, "content": [b for m in run for b in _blocks(m)]} for role, run in turns]}
    if system := "\n\n".join(message.text for message in messages if message.role == "system"):
        body["system"] = system
    if tools:  # a loop sends its history again and again, and this API only caches when asked
        body["tools"] = [
            {"name": tool["name"], "description": tool.get("description", ""), "input_schema": tool["parameters"]}
            for tool in tools
        ]
        body["cache_control"] = {"type": "ephemeral"}
    return body


def on_terms(request: Json, sampling: Sampling) -> Json:
    limited = replaced(request, temperature=sampling.temperature, top_p=sampling.top_p)
    if sampling.reasoning_effort:
        limited["output_config"] = {**(request.get("output_config") or {}), "effort": sampling.reasoning_effort}
    if (request.get("thinking") or {}).get("budget_tokens", 0) >= sampling.reply_tokens:  # it must leave room to answer
        room = sampling.reply_tokens // 2
        limited["thinking"] = (
            {"type": "enabled", "budget_tokens": room} if room >= _LEAST_THINKING else {"type": "disabled"}
        )
    return limited | {"max_tokens": sampling.reply_tokens}


def reply(body: Json) -> Reply:
    blocks, usage = body["content"], body.get("usage") or {}
    calls = [ToolCall.parsed(b["id"], b["name"], b.get("input")) for b in blocks if b["type"] == "tool_use"]
    thinking = [block for block in blocks if block["type"].endswith("thinking")]
    cached, written = usage.get("cache_read_input_tokens"), usage.get("cache_creation_input_tokens") or 0
    fresh = usage.get("input_tokens")
    return Reply(
        Message("assistant", text_of([block for block in blocks if block["type"] == "text"]), calls, thinking=thinking),
        body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"),
        body.get("model"),
        Usage(
            input_tokens=None if fresh is None else fresh + written + (cached or 0),
            cached_tokens=cached,
            output_tokens=usage.get("output_tokens"),
        ),
        "".join(block.get("thinking", "") for block in thinking),
    )


def assembled(events: Iterable[Json]) -> Json:
    body: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if event["type"] == "message_start":
            body = dict(event["message"])
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for spelt, key in (("text", "text"), ("thinking", "thinking"), ("partial_json", "input")):
                if event["delta"].get(spelt):
                    block[key] = (block.get(key) or "") + event["delta"][spelt]
        elif event["type"] == "message_delta":  # its counts are totals so far
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            body |= event["delta"] | {"usage": (body.get("usage") or {}) | counts}
    return body | {"content": [*blocks.values()]}


def shown(request: Json) -> Iterator[Message]:
    if request.get("system"):
        yield Message("system", text_of(request["system"]))
    for content in (turn["content"] for turn in request["messages"] if turn["role"] != "assistant"):
        for block in [{"text": content}] if isinstance(content, str) else content:
            answers = block.get("tool_use_id", "")
            yield Message("tool" if answers else "user", text_of([block]), call_id=answers)


def server_tools(request: Json) -> Iterator[str]:
    kinds = (str(tool.get("type") or "custom") for tool in request.get("tools") or ())
    yield from (kind for kind in kinds if not kind.startswith(_CLIENT_TOOLS))
    yield from (key for key in ("mcp_servers", "container") if request.get(key))
