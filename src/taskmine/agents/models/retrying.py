"""Retrying failed calls to a model, with one policy for both taskmine's own loop and off-the-shelf agents.

A provider's trouble is not the agent's fault. So failed tries and waits do not count against the agent's time budget,
and a call that never gets a usable reply does not count as a turn.
"""

import random
import re
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from tenacity import AsyncRetrying, RetryCallState, Retrying, retry_if_exception_type

from taskmine.agents.messages import Reply
from taskmine.agents.meter import Meter
from taskmine.agents.models.failures import ModelCallFailed

_RETRIES_WHEN_UNREACHABLE = 3
_RETRIES_WHEN_BUSY = 12
_RETRIES_OTHERWISE = 5
_BUSY_STATUSES = (429, 529)  # These mean "rate limited" and "overloaded".
_SECONDS_PER_UNIT = {"retry-after-ms": 0.001, "retry-after": 1}
_MAX_REQUESTED_SECONDS = 300
_MAX_BACKOFF_SECONDS = 60


def call_with_retries(call: Callable[[], Reply], meter: Meter) -> Reply:
    """Run `call`, which sends one request to a model, and retry it after temporary failures. Return the reply.

    The caller must already have counted the turn on `meter`. If the call fails for good, that turn is refunded and the
    last ModelCallFailed is raised. Raise RunStopped if the run is aborted during a wait.
    """
    return Retrying(sleep=meter.sleep, **_retry_policy(meter))(call)


async def call_with_retries_async(call: Callable[[], Awaitable[Reply]], meter: Meter) -> Reply:
    """Await `call`, which sends one request to a model, and retry it after temporary failures. Return the reply.

    This is the async form of `call_with_retries`. To interrupt a wait between tries, cancel the asyncio task.
    """
    return await AsyncRetrying(**_retry_policy(meter))(call)


def _retry_policy(meter: Meter) -> dict[str, Any]:
    """Return the keyword arguments for tenacity's `Retrying`. Call this just before the first try of a model call.

    With these arguments, `meter` does not count the time spent on retried calls or on waiting. If every try fails,
    `meter` does not count the call as a turn either.
    """
    clock_at_start = meter.seconds

    def hold_clock(state: RetryCallState) -> None:
        meter.hold_clock(at=clock_at_start, seconds=state.upcoming_sleep)

    def give_up(state: RetryCallState) -> NoReturn:
        meter.take_back_turn()
        raise _last_failure(state)

    return {
        "retry": retry_if_exception_type(ModelCallFailed),
        "stop": _should_give_up,
        "wait": _seconds_to_wait,
        "before_sleep": hold_clock,
        "retry_error_callback": give_up,
    }


def _last_failure(state: RetryCallState) -> ModelCallFailed:
    assert state.outcome
    failure = state.outcome.exception()
    assert isinstance(failure, ModelCallFailed)
    return failure


def _should_give_up(state: RetryCallState) -> bool:
    failure = _last_failure(state)
    if not failure.is_transient:
        return True
    if failure.status is None:
        return state.attempt_number > _RETRIES_WHEN_UNREACHABLE
    if failure.status in _BUSY_STATUSES:
        return state.attempt_number > _RETRIES_WHEN_BUSY
    return state.attempt_number > _RETRIES_OTHERWISE


def _seconds_to_wait(state: RetryCallState) -> float:
    """Return the seconds to wait before retrying a failed model call.

    The server's `retry-after-ms` or `retry-after` header sets the wait, up to 300 seconds. Without a header, the wait
    doubles with each try, from 0.5 to 60 seconds. That wait is then cut at random by up to 25%.
    """
    headers = _last_failure(state).headers
    for name, unit in _SECONDS_PER_UNIT.items():
        requested = headers.get(name, "")
        # This takes "2" and "0.5", but not the date that `retry-after` may also hold.
        if re.fullmatch(r"\d+(\.\d+)?", requested):
            return min(float(requested) * unit, _MAX_REQUESTED_SECONDS)
    backoff = min(0.5 * 2.0 ** (state.attempt_number - 1), _MAX_BACKOFF_SECONDS)
    return backoff * random.uniform(0.75, 1)  # Parallel episodes should not all come back at once.
