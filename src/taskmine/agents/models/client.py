"""Calling a model through its provider's own SDK."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from importlib import import_module
from itertools import count
from typing import Any

from taskmine.agents.meter import Meter
from taskmine.agents.models import Dialogue, Endpoint, Json, Message, Reply, chat, messages
from taskmine.agents.models.refusals import failure, wait_before
from taskmine.core.agent_settings import Budget, Sampling

_APIS: dict[str, tuple[str, Dialogue]] = {"openai": ("OpenAI", chat), "anthropic": ("Anthropic", messages)}
NOT_THIS_API = (AttributeError, LookupError, TypeError, ValueError)


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self._library = endpoint, import_module(endpoint.api)
        maker, self._wire = _APIS[endpoint.api]
        # The SDKs' own retries would wait on the agent's clock.
        self._sdk = getattr(self._library, maker)(api_key=endpoint.key, base_url=endpoint.base_url, max_retries=0)

    def _post(self, body: Json, meter: Meter) -> Any:
        """A call cannot be interrupted, so it is made on a thread that can be left behind when the time is up."""
        answer = Future[Any]()

        def post() -> None:
            try:
                answer.set_result(self._sdk.post(self._wire.PATH, body=body, cast_to=object))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=post, daemon=True).start()
        while not wait([answer], 0.1).done:
            meter.check_time()
        return answer.result()

    def complete(
        self,
        history: Sequence[Message],
        sampling: Sampling,
        tools: Sequence[Mapping[str, Any]] = (),
        meter: Meter | None = None,
    ) -> Reply:
        """One turn, charged to the meter. Raises Spent when that has run out."""
        meter = meter or Meter(Budget())
        body = self._wire.on_terms(self._wire.request(history, tools), meter.next_turn(sampling))
        body["model"] = self.endpoint.model
        for attempt in count():
            asked_at = meter.seconds
            try:
                return meter.charge(self._wire.reply(self._post(body, meter)), body)
            except self._library.APIStatusError as error:
                status, headers, said = error.status_code, error.response.headers, error.response.text
            except self._library.APIError as error:
                status, headers, said = None, {}, str(error)
            except NOT_THIS_API as error:
                raise failure(self.endpoint, None, f"its reply is not this API's: {error!r}") from None
            if (seconds := wait_before(attempt, status, headers, said)) is None:
                break
            meter.wait(seconds, since=asked_at)
        raise failure(self.endpoint, status, said)
