"""Model clients, on the providers' own SDKs. They run on the host, so a key never enters a sandbox."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from workspace.errors import InputError, MachineryError, TaskmineError, one_line

PROVIDERS = {"openai": "harnesses.models.openai_chat", "anthropic": "harnesses.models.anthropic_messages"}
RETRIES = 5  # the SDKs wait as the provider asks, and back off otherwise


@dataclass(frozen=True)
class Reply:
    text: str
    cut_off: bool


class Client(Protocol):
    def complete(self, system: str, turns: Sequence[str], max_tokens: int) -> Reply:
        """`turns` alternate between the user and the model, from the user."""


def connect(model: str, base_url: str | None = None) -> Client:
    provider, _, name = model.partition("/")
    if provider not in PROVIDERS or not name:
        raise InputError(f"{model!r} names no model; write openai/NAME or anthropic/NAME.")
    if base_url and not base_url.startswith(("http://", "https://")):
        raise InputError("--base-url must start with http:// or https://; give the server's whole address.")
    variable = f"{provider.upper()}_API_KEY"
    if not (key := os.environ.get(variable, "").strip()) and not base_url:
        raise InputError(f"{variable} is not set; set it, or name a server of your own with --base-url.")
    return import_module(PROVIDERS[provider]).Client(name, key or "none", base_url)  # type: ignore[no-any-return]


def failure(model: str, error: Exception, key: str) -> TaskmineError:
    said = one_line(str(error).replace(key, "****") if len(key) > 8 else str(error), 200)
    if getattr(error, "status_code", None) in (401, 403, 404):
        return InputError(f"The server refuses the model {model} ({said}); check its name, the key and --base-url.")
    return MachineryError(f"The model {model} did not answer ({said}); try again.")
