"""The errors that a taskmine command can end with, and helpers that quote other programs' output in their messages.

Each message is one sentence that gives the cause and, after a semicolon, what to do about it.
"""

import re

# This matches a line that names an error, such as `ValueError: bad`, `npm error: gone` or Django's
# `ImproperlyConfigured: no settings`. The `E` that pytest puts before such a line is left out of the group.
_ERROR_LINE = re.compile(r"(?m)^(?:E\s+)?(.{0,200}\b(?:\w*Error|error|ERROR|\w*Exception|\w+Configured):.*)")


class TaskmineError(Exception):
    """The base of the errors that are shown to the user as one sentence, with no traceback."""

    exit_status = 3


class InputError(TaskmineError):
    """Bad usage or bad input, which the user can put right."""

    exit_status = 2


class MachineryError(TaskmineError):
    """A failure of taskmine or of something that it relies on, such as the sandbox or a package index.

    It says nothing about the code being tested, so it must never be recorded as a rejected commit or a failed attempt.
    """


class WorkerLost(BaseException):
    """The exception raised when the cluster worker that runs the current job's sandboxes stops answering.

    It derives from `BaseException`, so that no `except Exception` inside the job can record it as a pass or a failure.
    The whole job is run again on another worker.
    """


def one_line(text: str, limit: int = 300) -> str:
    """Flatten text to one line of at most `limit` characters, so that it can be quoted inside a message."""
    flat = " ".join(text.split())
    if len(flat) <= limit:
        return flat
    return flat[: limit - 1] + "…"


def last_error(output: str) -> str:
    """Return the last line of a program's output that names an error, such as `ValueError: bad`.

    If no line does, return the whole output, or only its last 300 characters if it has over 2,000.
    """
    errors: list[str] = _ERROR_LINE.findall(output)
    if errors:
        return errors[-1]
    if len(output) > 2000:
        return output.strip()[-300:]
    return output.strip()
