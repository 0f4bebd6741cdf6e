"""The two ways a command can fail. Each message is one sentence with the cause and the cure."""

import re


class TaskmineError(Exception):
    exit_status = 3


class InputError(TaskmineError):
    """Bad usage or input: the user can put it right."""

    exit_status = 2


class MachineryError(TaskmineError):
    """Our machinery failed. This is never a verdict on a candidate or an attempt."""


class WorkerLost(BaseException):
    """A cluster's worker is gone. No handler makes a verdict of this, so the whole job is done again elsewhere."""


def one_line(text: str, limit: int = 300) -> str:
    """Another program's words, shortened to fit inside one of our sentences."""
    flat = " ".join(text.split())
    return flat if len(flat) <= limit else flat[: limit - 1] + "…"


def last_error(output: str) -> str:
    """The line of another program's output that most likely names what went wrong."""
    errors = re.findall(r"(?m)^(?:E\s+)?(.{0,200}\b(?:\w*Error|error|ERROR|\w*Exception|\w+Configured):.*)", output)
    return errors[-1] if errors else output.strip()[-300:] if len(output) > 2000 else output.strip()
