"""OpenAI's responses API, which only off-the-shelf agents speak here."""

from collections.abc import Iterable, Iterator

from taskmine.agents.models import Json, Message, Reply, ToolCall, replaced, text_of
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/responses"
_CLIENT_TOOLS = ("function", "custom", "local_shell", "apply_patch", "namespace")
_LEAST_OUTPUT = 16


def on_terms(request: Json, sampling: Sampling) -> Json:
    limited = replaced(request, temperature=sampling.temperature, top_p=sampling.top_p)
    if sampling.reasoning_effort:
        limited["reasoning"] = {**(request.get("reasoning") or {}), "effort": sampling.reasoning_effort}
    return limited | {"max_output_tokens": max(sampling.reply_tokens, _LEAST_OUTPUT)}


def _call(item: Json) -> ToolCall:
    free_form = {key: item[key] for key in ("input", "action", "operation") if key in item}
    return ToolCall.parsed(item["call_id"], item.get("name") or item["type"], item.get("arguments", free_form))


def reply(body: Json) -> Reply:
    items, usage = body["output"], body.get("usage") or {}
    said = text_of([item for item in items if item["type"] == "message"])
    thought = (item.get("content") or item.get("summary") for item in items if item["type"] == "reasoning")
    return Reply(
        Message("assistant", said, [_call(item) for item in items if item.get("call_id")]),
        body.get("status") == "incomplete",
        body.get("model"),
        Usage(
            input_tokens=usage.get("input_tokens"),
            cached_tokens=(usage.get("input_tokens_details") or {}).get("cached_tokens"),
            output_tokens=usage.get("output_tokens"),
        ),
        "".join(map(text_of, thought)),
    )


def assembled(events: Iterable[Json]) -> Json:
    body: Json = {}
    items = []
    for event in events:
        body = event.get("response") or body
        if event["type"] == "response.output_item.done":
            items.append(event["item"])
    return body | {"output": body.get("output") or items}


def shown(request: Json) -> Iterator[Message]:
    if request.get("instructions"):
        yield Message("system", text_of(request["instructions"]))
    given = request.get("input") or []
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        if "output" in item:
            yield Message("tool", text_of(item["output"]), call_id=item.get("call_id", ""))
        elif item.get("role", "assistant") != "assistant":
            yield Message("user" if item["role"] == "user" else "system", text_of(item.get("content")))


def _hosted(tools: Iterable[Json]) -> Iterator[str]:
    for tool in tools:
        runs_here = tool.get("execution") == "client" or (tool.get("environment") or {}).get("type") == "local"
        if tool.get("type") not in _CLIENT_TOOLS and not runs_here:
            yield str(tool.get("type"))
        yield from _hosted(tool.get("tools") or ())


def server_tools(request: Json) -> Iterator[str]:
    items = request["input"] if isinstance(request.get("input"), list) else []
    yield from _hosted(tool for holder in (request, *items) for tool in holder.get("tools") or ())
    # A stored prompt can bring tools of its own, and a background call would be billed out of our sight.
    yield from (key for key in ("prompt", "background") if request.get(key))
