"""A model's name, the address of its server and the key for that server."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from taskmine.core.agent_settings import Api
from taskmine.core.errors import InputError

_DEFAULT_URLS: dict[Api, str] = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


_LONGEST_DUMMY_KEY = 8


@dataclass(frozen=True)
class Endpoint:
    """A model, the server that offers it, and the API key for that server."""

    api: Api
    model: str
    base_url: str
    key: str = field(repr=False)

    @classmethod
    def from_model_name(cls, model: str, base_url: str | None = None, needs_key: bool = True) -> "Endpoint":
        """Build the endpoint for a name such as `openai/NAME`, with the API key from the environment.

        The server is `base_url`, or else the one in a variable such as `OPENAI_BASE_URL`, or else the provider's own.
        Raise InputError if the name or the URL is malformed, or if the provider's own server is used and no key is set.
        `needs_key=False` skips the check for a key, as a dry run does.
        """
        api, name = _split_model_name(model)
        base_url = base_url or os.environ.get(f"{api.upper()}_BASE_URL")
        if base_url and not (base_url.startswith(("http://", "https://")) and urlsplit(base_url).hostname):
            raise InputError("--base-url must start with http:// or https://; give the server's whole address.")
        key_variable = f"{api.upper()}_API_KEY"
        key = os.environ.get(key_variable, "").strip()
        if needs_key and not key and not base_url:
            raise InputError(f"{key_variable} is not set; set it, or name a server of your own with --base-url.")
        url = (base_url or _DEFAULT_URLS[api]).rstrip("/")
        if api == "anthropic":
            url = url.removesuffix("/v1")  # This API's paths start with /v1 themselves.
        return cls(api, name, url, key or "none")

    def __str__(self) -> str:
        return f"{self.api}/{self.model}"

    def redact_key(self, text: str) -> str:
        """Return `text` with the API key replaced by "****".

        A key of up to eight characters, such as "none", is taken for a dummy, and is not replaced.
        """
        if len(self.key) <= _LONGEST_DUMMY_KEY:
            return text
        return text.replace(self.key, "****")


def _split_model_name(model: str) -> tuple[Api, str]:
    """Split `API/NAME` into its two parts. Raise InputError if the API is unknown or the name is missing."""
    prefix, _, name = model.partition("/")
    for api in _DEFAULT_URLS:
        if prefix == api and name:
            return api, name
    raise InputError(f"{model!r} names no model; write openai/NAME or anthropic/NAME.")
