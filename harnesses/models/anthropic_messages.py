"""Anthropic's messages API."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import anthropic

from harnesses.models import RETRIES, Reply, failure


class Client:
    def __init__(self, name: str, key: str, base_url: str | None) -> None:
        self._name, self._key = name, key
        self._sdk = anthropic.Anthropic(api_key=key, base_url=base_url, max_retries=RETRIES)

    def complete(self, system: str, turns: Sequence[str], max_tokens: int) -> Reply:
        messages: list[Any] = [
            {"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), turns)
        ]
        try:
            answer = self._sdk.messages.create(
                model=self._name, system=system, messages=messages, max_tokens=max_tokens
            )
            text = "".join(block.text for block in answer.content if block.type == "text")
        except (anthropic.AnthropicError, AttributeError, TypeError) as error:  # the others: not this API's reply
            raise failure(self._name, error, self._key) from None
        return Reply(text, answer.stop_reason not in ("end_turn", "stop_sequence"))
