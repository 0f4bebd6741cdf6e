"""What a provider's refusal means, and how long to wait before asking again."""

import random
import re
from collections.abc import Mapping

from taskmine.agents.models import Endpoint
from taskmine.core.errors import InputError, MachineryError, TaskmineError, one_line

_OVERFLOW = re.compile(
    r"(?i)context_length_exceeded|exceed_context_size|maximum context length|prompt is too long|request_too_large|"
    r"exceeds? (the )?(available )?context"
)
_NO_CREDIT = re.compile("insufficient_quota|credit balance is too low")
_LONGEST_WAIT = 300


class ContextOverflow(MachineryError):
    """The conversation no longer fits the model."""


def overflows(status: int | None, said: str) -> bool:
    return status == 413 or (status in (400, 422, 500) and bool(_OVERFLOW.search(said)))


def wait_before(attempt: int, status: int | None, headers: Mapping[str, str], said: str) -> float | None:
    """Seconds, or None if it is no use asking again. With no status, no answer came."""
    passes = status is None or status in (408, 409, 429) or status >= 500
    tries = 3 if status is None else 12 if status in (429, 529) else 5
    if not passes or attempt >= tries or overflows(status, said) or _NO_CREDIT.search(said):
        return None
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", asked := headers.get(name, "")):
            return min(float(asked) * unit, _LONGEST_WAIT)
    return min(0.5 * 2.0**attempt, 60) * random.uniform(0.75, 1)


def failure(endpoint: Endpoint, status: int | None, said: str) -> TaskmineError:
    short = one_line(endpoint.scrubbed(said), 200)
    if overflows(status, said):
        return ContextOverflow(f"The request is too long for the model {endpoint.model} ({short}).")
    if status in (401, 403, 404) or _NO_CREDIT.search(said):
        return InputError(
            f"The server refuses the model {endpoint.model} ({short}); check its name, the key and --base-url."
        )
    return MachineryError(f"The model {endpoint.model} did not answer ({short}); try again.")
