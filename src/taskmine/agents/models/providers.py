"""The model providers that taskmine can call. The prefix of a model's name, as in `openai/NAME`, selects one."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from taskmine.agents.messages import Json
from taskmine.agents.models import anthropic_messages, openai_chat, openai_responses
from taskmine.agents.models.api_format import ApiFormat, ConversationFormat
from taskmine.agents.models.endpoint import Endpoint
from taskmine.agents.models.failures import ModelCallFailed
from taskmine.core.agent_settings import Api

# It sends one request and returns the decoded response, or raises ModelCallFailed.
SendRequest = Callable[[Json], Any]


class ModelProvider(Protocol):
    """The interface for calling one provider of models, such as OpenAI."""

    client_format: ConversationFormat  # The built-in client writes its requests in this format.
    gateway_formats: Sequence[ApiFormat]  # An off-the-shelf agent may use any of these.
    base_path: str  # The provider's SDK expects a base URL to end in this.

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the HTTP headers that carry an API key."""

    def connect(self, endpoint: Endpoint) -> SendRequest:
        """Import the provider's SDK, and return a function that sends one JSON request and returns the response.

        The import waits until now because SDKs are slow to load. The SDK's automatic retries must be turned off, since
        their waits would count against the agent's time budget.
        """


class OpenAiProvider:
    """OpenAI, and the many servers that imitate its API."""

    client_format: ConversationFormat = openai_chat
    gateway_formats: Sequence[ApiFormat] = (openai_chat, openai_responses)
    base_path = "/v1"

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the HTTP header that carries an API key."""
        return {"Authorization": f"Bearer {key}"}

    def connect(self, endpoint: Endpoint) -> SendRequest:
        """Load OpenAI's SDK, and return a function that sends one chat completions request with no retries."""
        import openai

        sdk = openai.OpenAI(api_key=endpoint.key, base_url=endpoint.base_url, max_retries=0)

        def send(request: Json) -> object:
            try:
                return sdk.post(openai_chat.PATH, body=request, cast_to=object)
            except openai.APIStatusError as error:
                raise ModelCallFailed(error.status_code, error.response.text, error.response.headers) from None
            except openai.APIError as error:
                raise ModelCallFailed(None, str(error)) from None

        return send


class AnthropicProvider:
    """Anthropic, and servers that imitate its API."""

    client_format: ConversationFormat = anthropic_messages
    gateway_formats: Sequence[ApiFormat] = (anthropic_messages,)
    base_path = ""

    def key_headers(self, key: str) -> dict[str, str]:
        """Return the HTTP header that carries an API key."""
        return {"x-api-key": key}

    def connect(self, endpoint: Endpoint) -> SendRequest:
        """Load Anthropic's SDK, and return a function that sends one messages request with no retries."""
        import anthropic

        sdk = anthropic.Anthropic(api_key=endpoint.key, base_url=endpoint.base_url, max_retries=0)

        def send(request: Json) -> object:
            try:
                return sdk.post(anthropic_messages.PATH, body=request, cast_to=object)
            except anthropic.APIStatusError as error:
                raise ModelCallFailed(error.status_code, error.response.text, error.response.headers) from None
            except anthropic.APIError as error:
                raise ModelCallFailed(None, str(error)) from None

        return send


PROVIDERS: dict[Api, ModelProvider] = {"openai": OpenAiProvider(), "anthropic": AnthropicProvider()}
