"""Calling a model through its provider's SDK, within an episode's budget."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from taskmine.agents.messages import Json, Message, Reply
from taskmine.agents.meter import Meter
from taskmine.agents.models.api_format import WRONG_SHAPE_ERRORS
from taskmine.agents.models.endpoint import Endpoint
from taskmine.agents.models.failures import ModelCallFailed, UnusableReply
from taskmine.agents.models.providers import PROVIDERS
from taskmine.agents.models.retrying import call_with_retries
from taskmine.core.agent_settings import Budget, Sampling

_POLL_SECONDS = 0.1


class ModelClient:
    """A connection to one model, which several threads may share. Creating it loads the provider's SDK."""

    def __init__(self, endpoint: Endpoint) -> None:
        provider = PROVIDERS[endpoint.api]
        self.endpoint = endpoint
        self._format = provider.client_format
        self._send = provider.connect(endpoint)

    def complete(
        self,
        history: Sequence[Message],
        sampling: Sampling,
        tools: Sequence[Mapping[str, Any]] = (),
        meter: Meter | None = None,
    ) -> Reply:
        """Send `history` to the model, and return its reply.

        The call's turn and tokens are charged to `meter`. If `meter` is None, a new one with the default budget is
        used. Raise BudgetSpent if the budget has run out, and RunStopped if the whole run is over. If the provider
        gives no reply even after retries, raise ContextOverflow, InputError or MachineryError, according to the cause.
        """
        meter = meter or Meter(Budget())
        request = self._format.build_request(history, tools)
        request = self._format.with_sampling(request, meter.start_turn(sampling))
        request["model"] = self.endpoint.model
        try:
            reply = call_with_retries(partial(self._call_once, request, meter), meter)
        except ModelCallFailed as failure:
            raise failure.to_error(self.endpoint) from None
        return meter.charge(reply, request)

    def _call_once(self, request: Json, meter: Meter) -> Reply:
        try:
            return self._format.parse_reply(self._send_within_time(request, meter))
        except WRONG_SHAPE_ERRORS as error:
            raise UnusableReply(f"its reply is not this API's: {error!r}") from None

    def _send_within_time(self, request: Json, meter: Meter) -> Any:
        """Send `request`, and return the response's decoded JSON.

        Raise BudgetSpent if the agent's time runs out first, and RunStopped if the run is aborted. An SDK's call cannot
        be interrupted, so it is made on a background thread, which is abandoned in those cases.
        """
        response: Future[Any] = Future()

        def send() -> None:
            try:
                response.set_result(self._send(request))
            except Exception as error:
                response.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        while not wait([response], _POLL_SECONDS).done:
            meter.check_time()
        return response.result()
