"""The `ApiFormat` interface for reading and writing one model API's JSON, and helpers for its implementations.

The modules `openai_chat`, `openai_responses` and `anthropic_messages` implement it. They work on plain JSON, not on SDK
types, for two reasons. The gateway (the proxy for sandboxed agents) must pass on fields that no SDK knows. And servers
that imitate an API leave out fields that its SDK relies on.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from taskmine.agents.messages import Json, Message, Reply
from taskmine.core.agent_settings import Sampling

# The functions of an ApiFormat raise one of these when the JSON does not have the shape that the API prescribes.
WRONG_SHAPE_ERRORS = (AttributeError, LookupError, TypeError, ValueError)


class ApiFormat(Protocol):
    """The functions that inspect and adjust one model API's JSON requests, and parse its responses.

    They are all that the gateway (the proxy through which sandboxed agents call a model) needs to know of an API.
    """

    PATH: str  # The path that is appended to the server's base URL, such as "/chat/completions".

    def with_sampling(self, request: Json, sampling: Sampling) -> Json:
        """Return a copy of `request` with its temperature, reply length and so on taken from `sampling`."""

    def parse_reply(self, body: Json) -> Reply:
        """Read the model's message and the token counts from the body of a response."""

    def join_stream(self, events: Iterable[Json]) -> Json:
        """Combine the events of a streamed response into the body that an unstreamed response would have had."""

    def input_messages(self, request: Json) -> Iterator[Message]:
        """Yield the system, user and tool messages in `request`, skipping the model's own earlier replies."""

    def hosted_features(self, request: Json) -> Iterator[str]:
        """Yield the name of each tool or feature, such as web search, that a request asks the provider to run."""


class ConversationFormat(ApiFormat, Protocol):
    """An ApiFormat that can also build a request from a list of messages, which taskmine's own agent loop needs."""

    def build_request(self, history: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json:
        """Return a request for the model's next message, without the model's name or the sampling settings."""


def with_fields(request: Json, **fields: object) -> Json:
    """Return a copy of `request`, updated with `fields`. A value of None removes that field."""
    changed = request | fields
    for name, value in fields.items():
        if value is None:
            del changed[name]
    return changed


def text_of(content: object) -> str:
    """Return a message's `content` as plain text. The content may be a string, a list of parts or None."""
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "".join(text_of(part.get("text") or part.get("refusal") or part.get("content")) for part in content)
    return json.dumps(content)
