"""Messages, tool calls and replies, in a form that does not depend on the model's provider."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from taskmine.tasks.records.episodes import Usage

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run one tool."""

    id: str
    name: str
    arguments: Json
    malformed: str | None = None  # What the model wrote as arguments, if that was not a JSON object.

    @classmethod
    def parse(cls, call_id: str, name: str, raw_arguments: object) -> "ToolCall":
        """Build a ToolCall from `raw_arguments`, which should be a dict or the JSON text of an object.

        If it is anything else, the call gets no arguments, and `malformed` holds what the model wrote.
        """
        arguments = raw_arguments
        if isinstance(raw_arguments, str):
            try:
                arguments = json.loads(raw_arguments or "{}")
            except ValueError:
                arguments = None
        if isinstance(arguments, dict):
            return cls(call_id, name, arguments)
        return cls(call_id, name, {}, malformed=str(raw_arguments))


@dataclass(frozen=True)
class Message:
    """One message of a conversation with a model."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: Sequence[ToolCall] = ()
    call_id: str = ""  # In a tool's message, the id of the call that it answers.
    thinking: Sequence[Json] = ()  # The provider's reasoning blocks, which must be sent back unchanged.


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request, with the tokens that the request used."""

    message: Message
    cut_off: bool  # A length limit or a content filter ended the reply early.
    model_id: str | None
    usage: Usage = field(default_factory=Usage)
    reasoning: str = ""
