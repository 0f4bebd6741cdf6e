"""The exceptions for a failed call to a model, and their conversion to the errors that a user sees."""

import re
from collections.abc import Mapping

from taskmine.agents.models.endpoint import Endpoint
from taskmine.core.errors import InputError, MachineryError, TaskmineError, one_line

# Each server has its own words, such as "prompt is too long" or "the request exceeds the available context size".
_CONTEXT_OVERFLOW = re.compile(
    r"(?i)context_length_exceeded|exceed_context_size|maximum context length|prompt is too long|request_too_large|"
    r"exceeds? (the )?(available )?context"
)
_NO_CREDIT = re.compile("insufficient_quota|credit balance is too low")


class ContextOverflow(MachineryError):
    """The conversation is too long for the model's context window."""


class ModelCallFailed(Exception):
    """A request to a model's server failed.

    `status` is the HTTP status, or None if no complete response came. `text` is the error's body or message.
    """

    def __init__(self, status: int | None, text: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.text = text
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}

    @property
    def is_transient(self) -> bool:
        """Tell whether the same request might succeed later, as after a rate limit or a dropped connection."""
        if self._is_context_overflow or self._is_out_of_credit:
            return False
        return self.status is None or self.status in (408, 409, 429) or self.status >= 500

    @property
    def _is_context_overflow(self) -> bool:
        if self.status == 413:
            return True
        return self.status in (400, 422, 500) and bool(_CONTEXT_OVERFLOW.search(self.text))

    @property
    def _is_out_of_credit(self) -> bool:
        return bool(_NO_CREDIT.search(self.text))

    def to_error(self, endpoint: Endpoint) -> TaskmineError:
        """Return the error to report for this failure, with the API key masked in its message.

        The error is a ContextOverflow if the request was too long, an InputError if the user must mend the key, the
        model's name or the account, and otherwise a MachineryError.
        """
        cause = one_line(endpoint.redact_key(self.text), 200)
        if self._is_context_overflow:
            return ContextOverflow(f"The request is too long for the model {endpoint.model} ({cause}).")
        if self.status in (401, 403, 404) or self._is_out_of_credit:
            return InputError(
                f"The server refuses the model {endpoint.model} ({cause}); check its name, the key and --base-url."
            )
        return MachineryError(f"The model {endpoint.model} did not answer ({cause}); try again.")


class UnusableReply(ModelCallFailed):
    """The server accepted a request, but its reply has the wrong shape, or is a stream that ended in an error."""

    def __init__(self, text: str) -> None:
        super().__init__(500, text)

    @property
    def is_transient(self) -> bool:
        """Return False, because a retry cannot help.

        A server with the wrong API would give the same reply again. And if a stream failed midway, the agent has
        already received part of the reply.
        """
        return False
