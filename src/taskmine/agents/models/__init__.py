"""Models, whatever API they speak. Clients run on the host, so a key never enters a sandbox."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, cast, get_args
from urllib.parse import urlsplit

from taskmine.core.agent_settings import Api, Sampling
from taskmine.core.errors import InputError
from taskmine.tasks.records.episodes import Usage

Json = dict[str, Any]
_ADDRESSES = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json
    malformed: str | None = None  # what the model wrote, if that was not a JSON object

    @classmethod
    def parsed(cls, call_id: str, name: str, written: object) -> "ToolCall":
        try:
            arguments = json.loads(written or "{}") if isinstance(written, str) else written
        except ValueError:
            arguments = None
        return cls(call_id, name, arguments) if isinstance(arguments, dict) else cls(call_id, name, {}, str(written))


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: Sequence[ToolCall] = ()
    call_id: str = ""  # of the call that a tool's message answers
    thinking: Sequence[Json] = ()  # the provider's own blocks, which it wants back as they were


@dataclass(frozen=True)
class Reply:
    message: Message
    cut_off: bool
    model_id: str | None
    usage: Usage = field(default_factory=Usage)
    reasoning: str = ""


class Wire(Protocol):
    """A module that knows one API's JSON. The clients and the gateway share it."""

    PATH: str  # after the base address

    def reply(self, body: Json) -> Reply: ...

    def assembled(self, events: Iterable[Json]) -> Json:
        """The body that a stream of events amounts to."""

    def shown(self, request: Json) -> Iterator[Message]:
        """All in a request that the model did not write."""

    def server_tools(self, request: Json) -> Iterator[str]:
        """What a request asks the provider itself to run."""

    def on_terms(self, request: Json, sampling: Sampling) -> Json:
        """The request with the shared settings in place of its own."""


class Dialogue(Wire, Protocol):
    """An API that our own loop speaks."""

    def request(self, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Json: ...


@dataclass(frozen=True)
class Endpoint:
    api: Api
    model: str
    base_url: str
    key: str = field(repr=False)

    @classmethod
    def named(cls, model: str, base_url: str | None = None, needs_key: bool = True) -> "Endpoint":
        api, _, name = model.partition("/")
        if api not in get_args(Api) or not name:
            raise InputError(f"{model!r} names no model; write openai/NAME or anthropic/NAME.")
        base_url = base_url or os.environ.get(f"{api.upper()}_BASE_URL")
        if base_url and not (base_url.startswith(("http://", "https://")) and urlsplit(base_url).hostname):
            raise InputError("--base-url must start with http:// or https://; give the server's whole address.")
        variable = f"{api.upper()}_API_KEY"
        if not (key := os.environ.get(variable, "").strip()) and not base_url and needs_key:
            raise InputError(f"{variable} is not set; set it, or name a server of your own with --base-url.")
        address = (base_url or _ADDRESSES[api]).rstrip("/")
        return cls(cast(Api, api), name, address.removesuffix("/v1") if api == "anthropic" else address, key or "none")

    def __str__(self) -> str:
        return f"{self.api}/{self.model}"

    def scrubbed(self, text: str) -> str:
        return text.replace(self.key, "****") if len(self.key) > 8 else text


def replaced(request: Json, **values: object) -> Json:
    """None takes a key out."""
    return {key: value for key, value in (request | values).items() if value is not None or key not in values}


def text_of(content: object) -> str:
    """A message's content, which each API allows as a string or as a list of parts."""
    if isinstance(content, list):
        return "".join(text_of(part.get("text") or part.get("refusal") or part.get("content")) for part in content)
    return "" if content is None else content if isinstance(content, str) else json.dumps(content)
