"""Sending a sandboxed agent's request on to the model's provider with the real API key, and relaying the response."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, web

from taskmine.agents.messages import Json, Reply
from taskmine.agents.models.api_format import WRONG_SHAPE_ERRORS, ApiFormat
from taskmine.agents.models.endpoint import Endpoint
from taskmine.agents.models.failures import ModelCallFailed, UnusableReply
from taskmine.agents.models.providers import PROVIDERS

_FORWARDED_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")
_UNUSABLE = "its reply broke off or is not this API's"


class RelayedResponse:
    """A streaming HTTP response that passes the provider's bytes on to the agent as they arrive."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self.response = web.StreamResponse()

    async def write(self, data: bytes, content_type: str) -> None:
        """Send `data` to the agent. The first call also sends the response's headers.

        A disconnected agent causes no error, because the caller must still read the whole reply and count its tokens.
        """
        with suppress(ConnectionError):
            if not self.response.prepared:
                self.response.content_type = content_type
                await self.response.prepare(self._request)
            await self.response.write(data)


class ProviderConnection:
    """An HTTP session with the model's server at `endpoint`. It must be created inside a running event loop."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # aiohttp's `trust_env` would find the proxy too, but it would also put a login from .netrc over the API key.
        url = urlsplit(endpoint.base_url)
        proxy = None if proxy_bypass(url.netloc) else getproxies().get(url.scheme)
        self._session = ClientSession(timeout=ClientTimeout(sock_connect=30, sock_read=600), proxy=proxy)

    async def close(self) -> None:
        """Close the connections to the server."""
        await self._session.close()

    async def forward(
        self, api_format: ApiFormat, body: Json, agent_headers: Mapping[str, str], relay: RelayedResponse
    ) -> Reply:
        """Send `body` to the model's server, and return the parsed reply.

        A successful response also goes to the agent through `relay`. Of `agent_headers`, only the headers that choose
        an API version or beta features are sent on.

        Raise ModelCallFailed if there is no usable reply. If the error's `is_transient` is true, the agent has received
        nothing yet, so a retry is safe.
        """
        headers = {name: agent_headers[name] for name in _FORWARDED_HEADERS if name in agent_headers}
        headers |= PROVIDERS[self._endpoint.api].key_headers(self._endpoint.key)
        url = self._endpoint.base_url + api_format.PATH
        try:
            async with self._session.post(url, json=body, headers=headers, allow_redirects=False) as answer:
                if answer.status != 200:
                    raise ModelCallFailed(answer.status, await answer.text(errors="replace"), answer.headers)
                is_stream = answer.content_type == "text/event-stream"
                if is_stream:
                    data = await _relay_stream(answer, relay)
                else:
                    data = await answer.read()
                    await relay.write(data, answer.content_type)
        except (ClientError, OSError) as error:
            if relay.response.prepared:
                raise UnusableReply(f"{_UNUSABLE}: {error}") from None
            raise ModelCallFailed(None, str(error)) from None
        return _parse_reply(api_format, data, is_stream)


async def _relay_stream(answer: ClientResponse, relay: RelayedResponse) -> bytes:
    """Write each chunk of the provider's `answer` to `relay` without delay, and return the whole body."""
    received = bytearray()
    async for chunk in answer.content.iter_any():
        received += chunk
        await relay.write(chunk, answer.content_type)
    return bytes(received)


def _parse_reply(api_format: ApiFormat, data: bytes, is_stream: bool) -> Reply:
    """Read the model's reply from a response. Raise UnusableReply if it is malformed or ends in an error event."""
    try:
        if not is_stream:
            return api_format.parse_reply(json.loads(data))
        events = _parse_events(data)
        if events and _is_error_event(events[-1]):
            raise UnusableReply(f"{_UNUSABLE}: {json.dumps(events[-1])}")
        return api_format.parse_reply(api_format.join_stream(events))
    except WRONG_SHAPE_ERRORS as error:
        raise UnusableReply(f"{_UNUSABLE}: {error}") from None


def _parse_events(stream: bytes) -> list[Json]:
    """Return the JSON data of each server-sent event, skipping the end marker and any event that was cut short."""
    events = []
    # A blank line ends an event, and its data is on lines such as `data: {"type": "ping"}`.
    for event in re.split(rb"\r?\n\r?\n", stream):
        data = b"\n".join(re.findall(rb"(?m)^data: ?(.*)", event))
        with suppress(ValueError):
            events.append(json.loads(data))
    return events


def _is_error_event(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")
