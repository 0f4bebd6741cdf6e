"""Reading and adjusting the JSON of OpenAI's responses API.

Only off-the-shelf agents, such as Codex, use this API. taskmine's own agent loop does not.
"""

from collections.abc import Iterable, Iterator

from taskmine.agents.messages import Json, Message, Reply, ToolCall
from taskmine.agents.models.api_format import text_of, with_fields
from taskmine.core.agent_settings import Sampling
from taskmine.tasks.records.episodes import Usage

PATH = "/responses"
_CLIENT_TOOL_TYPES = ("function", "custom", "local_shell", "apply_patch", "namespace")
# A stored prompt can bring tools of its own, and a background call would be billed where the gateway cannot see it.
_HOSTED_FEATURE_FIELDS = ("prompt", "background")
_MIN_OUTPUT_TOKENS = 16  # The API refuses a lower limit.


def with_sampling(request: Json, sampling: Sampling) -> Json:
    """Return a copy of `request` whose temperature, reply length and so on are replaced with those in `sampling`."""
    changed = with_fields(request, temperature=sampling.temperature, top_p=sampling.top_p)
    if sampling.reasoning_effort:
        changed["reasoning"] = {**(request.get("reasoning") or {}), "effort": sampling.reasoning_effort}
    changed["max_output_tokens"] = max(sampling.reply_tokens, _MIN_OUTPUT_TOKENS)
    return changed


def parse_reply(body: Json) -> Reply:
    """Read the model's message and the token counts from the body of a response."""
    items = body["output"]
    text = text_of([item for item in items if item["type"] == "message"])
    calls = [_parse_tool_call(item) for item in items if item.get("call_id")]
    reasoning_items = [item for item in items if item["type"] == "reasoning"]
    usage = body.get("usage") or {}
    return Reply(
        message=Message("assistant", text, calls),
        cut_off=body.get("status") == "incomplete",
        model_id=body.get("model"),
        usage=Usage(
            input_tokens=usage.get("input_tokens"),
            cached_tokens=(usage.get("input_tokens_details") or {}).get("cached_tokens"),
            output_tokens=usage.get("output_tokens"),
        ),
        reasoning="".join(text_of(item.get("content") or item.get("summary")) for item in reasoning_items),
    )


def _parse_tool_call(item: Json) -> ToolCall:
    # Only function calls have `arguments`. Custom, shell and patch tools each put their input in another field.
    other_input = {key: item[key] for key in ("input", "action", "operation") if key in item}
    return ToolCall.parse(item["call_id"], item.get("name") or item["type"], item.get("arguments", other_input))


def join_stream(events: Iterable[Json]) -> Json:
    """Combine the events of a streamed response into the body that an unstreamed response would have had.

    The last event usually holds the whole body. Some servers leave that body's `output` list empty, and the list is
    then rebuilt from the earlier events.

    The SDK's ResponseStreamState is not used, because it loses the token counts of a truncated reply.
    """
    body: Json = {}
    finished_items = []
    for event in events:
        body = event.get("response") or body
        if event["type"] == "response.output_item.done":
            finished_items.append(event["item"])
    return body | {"output": body.get("output") or finished_items}


def input_messages(request: Json) -> Iterator[Message]:
    """Yield the system, user and tool messages in `request`, skipping the model's own earlier replies."""
    if request.get("instructions"):
        yield Message("system", text_of(request["instructions"]))
    for item in _input_items(request):
        role = item.get("role", "assistant")  # Tool calls and reasoning have no role, and are the model's own.
        if "output" in item:
            yield Message("tool", text_of(item["output"]), call_id=item.get("call_id", ""))
        elif role == "user":
            yield Message("user", text_of(item.get("content")))
        elif role != "assistant":
            yield Message("system", text_of(item.get("content")))


def _input_items(request: Json) -> list[Json]:
    """Return the request's `input` as a list of items. A plain string becomes a single user message."""
    items = request.get("input") or []
    if isinstance(items, str):
        return [{"role": "user", "content": items}]
    return items


def hosted_features(request: Json) -> Iterator[str]:
    """Yield the name of each tool or feature, such as web search, that a request asks the provider to run."""
    yield from _hosted_tool_types(request)
    for item in _input_items(request):
        yield from _hosted_tool_types(item)
    for name in _HOSTED_FEATURE_FIELDS:
        if request.get(name):
            yield name


def _hosted_tool_types(holder: Json) -> Iterator[str]:
    """Yield the type of each tool, such as web search, that would run on the provider's servers.

    `holder` is any JSON object that may have a "tools" list, such as a request. Nested tools are included.
    """
    for tool in holder.get("tools") or ():
        runs_locally = tool.get("execution") == "client" or (tool.get("environment") or {}).get("type") == "local"
        if tool.get("type") not in _CLIENT_TOOL_TYPES and not runs_locally:
            yield str(tool.get("type"))
        yield from _hosted_tool_types(tool)
