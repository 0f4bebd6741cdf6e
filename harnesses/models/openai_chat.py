"""OpenAI's chat completions API, and the servers that speak it."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import openai

from harnesses.models import RETRIES, Reply, failure


class Client:
    def __init__(self, name: str, key: str, base_url: str | None) -> None:
        self._name, self._sdk = name, openai.OpenAI(api_key=key, base_url=base_url, max_retries=RETRIES)

    def complete(self, system: str, turns: Sequence[str], max_tokens: int) -> Reply:
        messages: list[Any] = [{"role": "system", "content": system}]
        messages += ({"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), turns))
        try:
            answer = self._sdk.chat.completions.create(
                model=self._name, messages=messages, max_completion_tokens=max_tokens
            )
            choice = answer.choices[0]
        except (openai.OpenAIError, AttributeError, IndexError, TypeError) as error:  # the others: not this API's reply
            raise failure(self._name, error, self._sdk.api_key) from None
        return Reply(choice.message.content or "", choice.finish_reason in ("length", "content_filter"))
