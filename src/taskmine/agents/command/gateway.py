"""The gateway: a proxy on the host through which a sandboxed command-line agent calls its model.

It is the agent's only way out of the sandbox, and lets nothing but model calls through.
"""

import asyncio
import json
import logging
import tempfile
import threading
from collections.abc import Iterable
from functools import partial

from aiohttp import web

from taskmine.agents.agent import ModelChoice
from taskmine.agents.command.upstream import ProviderConnection, RelayedResponse
from taskmine.agents.messages import Json, Message
from taskmine.agents.meter import BudgetSpent, Meter, RunStopped
from taskmine.agents.models.api_format import WRONG_SHAPE_ERRORS, ApiFormat
from taskmine.agents.models.failures import ContextOverflow, ModelCallFailed
from taskmine.agents.models.providers import PROVIDERS
from taskmine.agents.models.retrying import call_with_retries_async
from taskmine.agents.trace import Trace
from taskmine.core.errors import MachineryError, TaskmineError

PORT = 47821
ADDRESS = f"127.0.0.1:{PORT}"  # The agent finds the gateway here, on the sandbox's own loopback.
_MAX_REQUEST_BYTES = 64 << 20
_MAX_KEPT_REFUSALS = 20
_SILENT_LOGGER = logging.Logger("gateway", logging.CRITICAL)  # The user need not hear of an agent's bad HTTP.


class Gateway:
    """An HTTP proxy on the host that forwards a sandboxed agent's model calls to the model's real server.

    The gateway adds the API key to each call, and takes the model name and sampling settings from `model`. Calls are
    charged to `meter` and logged in `trace`. Inside a `with` block, a background thread listens on the Unix socket
    `self.socket_path`.
    """

    def __init__(self, model: ModelChoice, meter: Meter, trace: Trace) -> None:
        self._endpoint = model.endpoint
        self._sampling = model.sampling
        self._meter = meter
        self._trace = trace
        provider = PROVIDERS[model.endpoint.api]
        self._format_by_path = {
            provider.base_path + api_format.PATH: api_format for api_format in provider.gateway_formats
        }
        self._traced_messages: set[Message] = set()
        self._call_lock = asyncio.Lock()  # Calls that ran side by side could each spend all that is left of the budget.
        self.stop_reason: BudgetSpent | RunStopped | None = None  # Why the agent may make no more calls.
        self.error: TaskmineError | None = None  # Why the latest call got no reply.
        self.refusals: list[str] = []  # The reason for each of the most recently refused requests.

    def __enter__(self) -> "Gateway":
        self._folder = tempfile.TemporaryDirectory()
        self.socket_path = f"{self._folder.name}/gateway"
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._start_server())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop_server(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._folder.cleanup()

    def should_stop(self) -> bool:
        """Return True if the budget is spent, the whole run was stopped, or the latest model call failed.

        A call that failed for being too long does not count, because the agent may shorten its messages and try again.
        If time is up or the run was aborted, this method also sets `self.stop_reason`.
        """
        try:
            self._meter.check_time()
        except (BudgetSpent, RunStopped) as reason:
            if self.stop_reason is None:
                self.stop_reason = reason
        if self.stop_reason:
            return True
        return self.error is not None and not isinstance(self.error, ContextOverflow)

    async def _start_server(self) -> None:
        self._provider = ProviderConnection(self._endpoint)
        server = web.Server(self._handle_request, access_log=None, logger=_SILENT_LOGGER)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.2)
        await self._runner.setup()
        await web.UnixSite(self._runner, self.socket_path).start()

    async def _stop_server(self) -> None:
        await self._runner.cleanup()
        await self._provider.close()

    async def _handle_request(self, request: web.BaseRequest) -> web.StreamResponse:
        """Serve one HTTP request from the agent. On an unexpected exception, set `self.error` and re-raise it."""
        try:
            return await self._check_and_forward(request)
        except (web.HTTPException, ConnectionError):
            raise
        except Exception as error:
            # The agent would give up, and that must not count as its failure.
            self.error = MachineryError(f"The gateway failed ({error!r}).")
            raise

    async def _check_and_forward(self, request: web.BaseRequest) -> web.StreamResponse:
        """Forward the agent's request to the model's server, or return an error response.

        Refuse anything but a well-formed model call within the budget. Also refuse a call that asks the provider to run
        a tool or fetch a URL.

        Before forwarding, log any new messages in the trace. Replace the request's model name and sampling settings
        with the ones that the user chose.
        """
        api_format = self._format_by_path.get(request.raw_path.partition("?")[0])
        if not api_format or request.method != "POST" or request.host not in (ADDRESS, f"localhost:{PORT}"):
            return self._refuse(403, f"Only model calls pass, not {request.method} {request.host} {request.raw_path}.")
        try:
            body = json.loads(await request.clone(client_max_size=_MAX_REQUEST_BYTES).read())
            forbidden = list(api_format.hosted_features(body))
            if _holds_file_url(body):
                forbidden.append("a file by its address")
            if forbidden:
                return self._refuse(403, f"The provider may not run or fetch anything, such as {forbidden[0]}.")
            messages = list(api_format.input_messages(body))
        except WRONG_SHAPE_ERRORS:
            return self._refuse(400, "The request is not this API's JSON.")
        async with self._call_lock:
            self._trace_new_messages(messages)
            try:
                sampling = self._meter.start_turn(self._sampling)
            except (BudgetSpent, RunStopped) as reason:
                self.stop_reason = reason
                return self._refuse(403, "The budget is spent.")
            body = api_format.with_sampling(body, sampling) | {"model": self._endpoint.model}
            return await self._forward(request, api_format, body)

    def _refuse(self, status: int, reason: str) -> web.Response:
        """Add `reason` to `self.refusals`, and return an error response that OpenAI's and Anthropic's SDKs can read."""
        self.refusals = [*self.refusals, reason[:200]][-_MAX_KEPT_REFUSALS:]
        error = {"type": "gateway_refusal", "message": reason}
        return web.json_response({"type": "error", "error": error}, status=status)

    def _trace_new_messages(self, messages: Iterable[Message]) -> None:
        """Add each message to the trace only once, because every request repeats the earlier messages."""
        for message in messages:
            if message not in self._traced_messages:
                self._traced_messages.add(message)
                self._trace.add_input(message)

    async def _forward(self, request: web.BaseRequest, api_format: ApiFormat, body: Json) -> web.StreamResponse:
        """Send `body` to the model's server, with retries, and return the HTTP response for the agent.

        On success, charge the reply to the budget, log it in the trace, and clear `self.error`. On failure, set
        `self.error`.
        """
        relay = RelayedResponse(request)
        call = partial(self._provider.forward, api_format, body, request.headers, relay)
        asked_at = self._meter.seconds
        try:
            reply = await call_with_retries_async(call, self._meter)
        except ModelCallFailed as failure:
            self.error = failure.to_error(self._endpoint)
            if not relay.response.prepared:
                return self._failure_response(failure)
        else:
            self.error = None
            self._trace.add_reply(self._meter.charge(reply, body), self._meter.seconds - asked_at)
        return relay.response

    def _failure_response(self, failure: ModelCallFailed) -> web.Response:
        """Turn a failed model call into an HTTP error response for the agent, and mask the API key.

        The response keeps the provider's HTTP status. A missing status, or one below 400, becomes 502.
        """
        status = failure.status
        if status is None or status < 400:
            status = 502
        text = self._endpoint.redact_key(failure.text)
        return web.Response(status=status, text=text, content_type="application/json")


def _holds_file_url(value: object) -> bool:
    """Tell whether `value`, all or part of a request's JSON, has an image or file URL that the provider would fetch.

    URLs in tool schemas and in the arguments of tool calls do not count, since the provider treats them as plain text.
    """
    if isinstance(value, list):
        return any(_holds_file_url(item) for item in value)
    if not isinstance(value, dict) or value.get("type") == "tool_use":
        return False
    for key, item in value.items():
        if key.endswith("url") and isinstance(item, str) and not item.startswith("data:"):
            return True
        if key != "tools" and _holds_file_url(item):
            return True
    return False
