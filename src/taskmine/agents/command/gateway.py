"""An agent's one way out: model calls to the named endpoint, on the shared terms, with the key added here."""

import asyncio
import json
import logging
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import ClientError, ClientResponse, ClientSession, ClientTimeout, web

from taskmine.agents.agent import ModelChoice
from taskmine.agents.meter import BudgetSpent, Meter, Stopped
from taskmine.agents.models import Json, Wire, chat, messages, responses
from taskmine.agents.models.client import NOT_THIS_API
from taskmine.agents.models.refusals import ContextOverflow, failure, wait_before
from taskmine.agents.trace import Trace
from taskmine.core.errors import MachineryError, TaskmineError

PORT = 47821
ADDRESS = f"127.0.0.1:{PORT}"
_ROUTES: dict[str, dict[str, Wire]] = {
    "openai": {"/v1/chat/completions": chat, "/v1/responses": responses},
    "anthropic": {"/v1/messages": messages},
}
_PASSED_ON = ("anthropic-version", "anthropic-beta", "openai-beta")
_QUIET = logging.Logger("gateway", logging.CRITICAL)  # an agent's bad HTTP is no news for the user
_MAX_REQUEST = 64 << 20


def _fetched(value: object) -> Iterator[str]:
    """Images and files that the provider would fetch. A tool's own input and schema are only text."""
    if isinstance(value, list):
        yield from (address for item in value for address in _fetched(item))
    elif isinstance(value, dict) and value.get("type") != "tool_use":
        for key, item in value.items():
            if key.endswith("url") and isinstance(item, str) and not item.startswith("data:"):
                yield "a file by its address"
            yield from _fetched(item) if key != "tools" else ()


def _events(stream: bytes) -> Iterator[Json]:
    for event in re.split(rb"\r?\n\r?\n", stream):
        with suppress(ValueError):  # the end marker, or an event that was cut short
            yield json.loads(b"\n".join(re.findall(rb"(?m)^data: ?(.*)", event)))


class Gateway:
    def __init__(self, model: ModelChoice, meter: Meter, trace: Trace) -> None:
        self._model, self._endpoint, self._meter, self._trace = model, model.endpoint, meter, trace
        self._seen: set[tuple[str, str, str]] = set()
        self._one_at_a_time = asyncio.Lock()  # or several calls could each spend what is left
        self.over: BudgetSpent | Stopped | None = None
        self.problem: TaskmineError | None = None  # why the latest call got no reply
        self.refused: list[str] = []

    def __enter__(self) -> "Gateway":
        self._folder, self._loop = tempfile.TemporaryDirectory(), asyncio.new_event_loop()
        self.socket_path = f"{self._folder.name}/gateway"
        self._loop.run_until_complete(self._open())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._folder.cleanup()

    async def _open(self) -> None:
        address = urlsplit(self._endpoint.base_url)  # `trust_env` would also put a login from .netrc over the key
        proxy = None if proxy_bypass(address.netloc) else getproxies().get(address.scheme)
        self._upstream = ClientSession(timeout=ClientTimeout(sock_connect=30, sock_read=600), proxy=proxy)
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None, logger=_QUIET), shutdown_timeout=0.2)
        await self._runner.setup()
        await web.UnixSite(self._runner, self.socket_path).start()

    async def _close(self) -> None:
        await self._runner.cleanup()
        await self._upstream.close()

    def should_stop(self) -> bool:
        try:
            self._meter.check_time()
        except (BudgetSpent, Stopped) as over:
            self.over = self.over or over
        return bool(self.over or (self.problem and not isinstance(self.problem, ContextOverflow)))

    def _refuse(self, status: int, why: str) -> web.Response:
        self.refused = [*self.refused, why[:200]][-20:]
        return web.json_response({"type": "error", "error": {"type": "gateway_refusal", "message": why}}, status=status)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            return await self._serve(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:  # the agent would give up, and that must not count against it
            self.problem = MachineryError(f"The gateway failed ({error!r}).")
            raise

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        wire = _ROUTES[self._endpoint.api].get(request.raw_path.partition("?")[0])
        if not wire or request.method != "POST" or request.host not in (ADDRESS, f"localhost:{PORT}"):
            return self._refuse(403, f"Only model calls pass, not {request.method} {request.host} {request.raw_path}.")
        try:
            body = json.loads(await request.clone(client_max_size=_MAX_REQUEST).read())
            if asked := [*wire.server_tools(body), *_fetched(body)]:
                return self._refuse(403, f"The provider may not run or fetch anything, such as {asked[0]}.")
            shown = list(wire.shown(body))
        except NOT_THIS_API:
            return self._refuse(400, "The request is not this API's JSON.")
        async with self._one_at_a_time:
            for message in shown:
                if (key := (message.role, message.call_id, message.text)) not in self._seen:
                    self._seen.add(key)
                    self._trace.show(message)
            try:
                body = wire.on_terms(body, self._meter.next_turn(self._model.sampling)) | {
                    "model": self._endpoint.model
                }
            except (BudgetSpent, Stopped) as over:
                self.over = over
                return self._refuse(403, "The budget is spent.")
            return await self._forward(request, wire, body)

    async def _forward(self, request: web.BaseRequest, wire: Wire, body: Json) -> web.StreamResponse:
        endpoint, headers = self._endpoint, {key: request.headers[key] for key in _PASSED_ON if key in request.headers}
        headers |= {"x-api-key": endpoint.key} if wire is messages else {"Authorization": f"Bearer {endpoint.key}"}
        for attempt in count():
            asked_at, status, said, hints = self._meter.seconds, None, "", {}
            try:
                call = self._upstream.post(
                    endpoint.base_url + wire.PATH, json=body, headers=headers, allow_redirects=False
                )
                async with call as answer:
                    if answer.status == 200:
                        return await self._pass_back(request, answer, wire, body, asked_at)
                    status, said = answer.status, await answer.text(errors="replace")
                    hints = {key.lower(): value for key, value in answer.headers.items()}
            except (ClientError, OSError) as error:
                said = str(error)
            if (seconds := wait_before(attempt, status, hints, said)) is None:
                break
            self._meter.pause(seconds, since=asked_at)
            await asyncio.sleep(seconds)
        self._meter.take_back_turn()
        self.problem = failure(endpoint, status, said)
        passed = status if status and status >= 400 else 502
        return web.Response(status=passed, text=endpoint.scrubbed(said), content_type="application/json")

    async def _pass_back(
        self, request: web.BaseRequest, answer: ClientResponse, wire: Wire, body: Json, asked_at: float
    ) -> web.StreamResponse:
        response, received = web.StreamResponse(headers={"Content-Type": answer.content_type}), bytearray()
        try:
            async for chunk in answer.content.iter_any():
                received += chunk
                with suppress(ConnectionError):  # a call is paid for even if the agent hangs up
                    await response.prepare(request)
                    await response.write(chunk)
            events = list(_events(bytes(received))) if answer.content_type == "text/event-stream" else None
            if events and (events[-1].get("error") or events[-1].get("type") in ("error", "response.failed")):
                raise ValueError(json.dumps(events[-1]))
            reply = wire.reply(json.loads(received) if events is None else wire.assembled(events))
        except (ClientError, *NOT_THIS_API) as error:
            self.problem = failure(self._endpoint, 500, f"its reply broke off or is not this API's: {error}")
        else:
            self.problem = None
            self._trace.replied(self._meter.charge(reply, body), self._meter.seconds - asked_at)
        return response
